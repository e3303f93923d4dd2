//! A client's side of pub/sub: joining, leaving, and the confirmations of both.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use resp_proto::ReplyBuf;

use super::{Hub, Kind, namespace};
use crate::client::{Client, Names};
use crate::exec::Caller;
use crate::{Cx, Engine};

/// The names that a client has subscribed to, by [`Kind`].
#[derive(Default)]
pub struct Subscriptions([Names; 3]);

impl Subscriptions {
    /// The memory that they take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.iter().map(Names::bytes).sum()
    }
}

impl Cx<'_> {
    /// Subscribes to `names`, and confirms each with `verb`.
    pub(crate) fn subscribe(
        &mut self,
        kind: Kind,
        verb: &str,
        names: &[&[u8]],
        out: &mut ReplyBuf,
    ) {
        for &name in names {
            if self.client.subscriptions.0[kind as usize].insert(name) {
                self.with_hub(|hub, cx| hub.add(kind, name, &cx.client.handle));
            }
            self.confirm(kind, verb, Some(name), out);
        }
    }

    /// Undoes [`Self::subscribe`]. No names stand for all.
    pub(crate) fn unsubscribe(
        &mut self,
        kind: Kind,
        verb: &str,
        names: &[&[u8]],
        out: &mut ReplyBuf,
    ) {
        let mut leave = |cx: &mut Self, name: &[u8]| {
            cx.client.subscriptions.0[kind as usize].remove(name);
            cx.with_hub(|hub, cx| hub.remove(kind, name, cx.client.handle.id));
            cx.confirm(kind, verb, Some(name), out);
        };
        if !names.is_empty() {
            names.iter().for_each(|name| leave(self, name));
        } else if self.client.subscriptions.0[kind as usize].is_empty() {
            self.confirm(kind, verb, None, out);
        } else {
            while let Some(name) = self.client.subscriptions.0[kind as usize].first().cloned() {
                leave(self, &name);
            }
        }
    }

    /// Outside a transaction a confirmation goes through the mailbox. That puts it in order with the
    /// client's messages, and out of the reach of `CLIENT REPLY`.
    fn confirm(&mut self, kind: Kind, verb: &str, name: Option<&[u8]>, out: &mut ReplyBuf) {
        let Client { subscriptions, activity, .. } = &mut *self.client;
        activity.subscriptions = subscriptions.0.each_ref().map(|names| names.len() as u32);
        activity.classify();
        let (class, [channels, patterns, shard_channels]) =
            (activity.class, activity.subscriptions);
        let count = if kind == Kind::ShardChannel { shard_channels } else { channels + patterns };
        out.set_limit(class.max_bytes(self.settings()));
        self.client.handle.push(self.engine, self.settings(), |mailbox| {
            mailbox.class = class;
            let out = if self.caller == Caller::Client { &mut mailbox.out } else { out };
            write_confirmation(out, verb, name, count);
        });
    }
}

fn write_confirmation(out: &mut ReplyBuf, verb: &str, name: Option<&[u8]>, count: u32) {
    out.push(3);
    out.bulk(verb);
    out.bulk_or_null(name);
    out.int(count.into());
}

impl Hub {
    /// Unsubscribes everyone from the shard channels that are lost, and tells them.
    pub fn close_shard_channels(&mut self, engine: &Engine, is_lost: impl Fn(&[u8]) -> bool) {
        let channels = &mut self.channels[namespace(Kind::ShardChannel)];
        let lost: Vec<_> = channels.extract_if(|name, _| is_lost(name)).collect();
        if lost.is_empty() {
            return;
        }
        let mut counts = BTreeMap::<i64, u32>::new();
        for listeners in channels.values().chain(lost.iter().map(|(_, listeners)| listeners)) {
            listeners.keys().for_each(|&id| *counts.entry(id).or_default() += 1);
        }
        let settings = engine.settings.load();
        for (name, listeners) in lost {
            for client in listeners.values() {
                let count = counts.entry(client.id).or_default();
                *count -= 1;
                client.status.lock().lost_channels.push(name.clone());
                client.has_lost_channels.store(true, Ordering::Release);
                client.push(engine, &settings, |mailbox| {
                    write_confirmation(&mut mailbox.out, "sunsubscribe", Some(&name), *count);
                });
            }
        }
    }
}

impl Client {
    /// Catches up with [`Hub::close_shard_channels`].
    #[inline]
    pub fn forget_lost_channels(&mut self) {
        let has_lost = &self.handle.has_lost_channels;
        if has_lost.load(Ordering::Relaxed) && has_lost.swap(false, Ordering::AcqRel) {
            let names = &mut self.subscriptions.0[Kind::ShardChannel as usize];
            let lost = std::mem::take(&mut self.handle.status.lock().lost_channels);
            lost.iter().for_each(|name| names.remove(name));
            self.activity.subscriptions[Kind::ShardChannel as usize] = names.len() as u32;
            self.activity.classify();
            self.handle.post(|mailbox| mailbox.class = self.activity.class);
        }
    }

    /// Ends its subscriptions, its monitoring and its tracking, without a word. It must not hold
    /// the [`Hub`].
    pub fn stop_listening(&mut self, engine: &Engine) {
        if self.activity.is_subscribed() || self.activity.is_monitor {
            self.leave(engine, &mut engine.hub.lock());
        }
        self.stop_tracking(engine);
    }

    fn leave(&mut self, engine: &Engine, hub: &mut Hub) {
        self.forget_lost_channels();
        let Subscriptions(names) = std::mem::take(&mut self.subscriptions);
        for (kind, names) in Kind::ALL.into_iter().zip(names) {
            names.iter().for_each(|name| hub.remove(kind, name, self.handle.id));
        }
        hub.remove_monitor(engine, self.handle.id);
        (self.activity.subscriptions, self.activity.is_monitor) = ([0; 3], false);
        self.activity.classify();
    }
}
