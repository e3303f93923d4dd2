//! Who listens to which channel, and the delivery of messages to them.
//!
//! All of it is behind one lock, which a run of commands takes at first use and keeps until it
//! unlocks its shards. So subscribers agree on the order of messages, and those of one transaction
//! arrive together.

mod message;
mod monitor;
mod subscriptions;

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use message::Message;
pub use subscriptions::Subscriptions;

use crate::client::ClientHandle;
use crate::prefix_index::{PrefixIndex, remove_and_shrink};
use crate::settings::Settings;
use crate::{Engine, glob};

/// What a client can subscribe to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Channel,
    Pattern,
    /// A channel of a second namespace, which in a cluster belongs to a slot.
    ShardChannel,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

/// By client id.
type Listeners = BTreeMap<i64, Arc<ClientHandle>>;
type Channels = AHashMap<Box<[u8]>, Listeners>;

pub struct Hub {
    /// The plain ones, and then those of shards.
    channels: [Channels; 2],
    patterns: PrefixIndex<Listeners>,
    monitors: Listeners,
    /// Room to encode a message in.
    scratch: Vec<u8>,
}

impl Default for Hub {
    fn default() -> Self {
        let (channels, monitors, scratch) = Default::default();
        let patterns = PrefixIndex::new(glob::literal_start, glob::literal_end);
        Self { channels, patterns, monitors, scratch }
    }
}

impl Hub {
    /// Sends `payload` to those who listen to `channel`, and says how often it was delivered.
    #[inline]
    pub fn publish(
        &mut self,
        (engine, settings): (&Engine, &Settings),
        kind: Kind,
        channel: &[u8],
        payload: &[u8],
    ) -> usize {
        let mut message = Message::new(&mut self.scratch, payload);
        let mut deliver = |lead: &[&[u8]], listeners: &Listeners| {
            message.encode(lead);
            for client in listeners.values() {
                client.push(engine, settings, |mailbox| message.write(&mut mailbox.out));
            }
            listeners.len()
        };
        let listeners = self.channels[namespace(kind)].get(channel);
        if kind == Kind::ShardChannel {
            return listeners.map_or(0, |listeners| deliver(&[b"smessage", channel], listeners));
        }
        let mut count = listeners.map_or(0, |listeners| deliver(&[b"message", channel], listeners));
        for (pattern, listeners) in self.patterns.candidates(channel) {
            if glob::matches_channel(pattern, channel) {
                count += deliver(&[b"pmessage", pattern, channel], listeners);
            }
        }
        count
    }

    /// How many names of that kind have a subscriber.
    pub fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::Pattern => self.patterns.len(),
            _ => self.channels[namespace(kind)].len(),
        }
    }

    /// The channels of that kind that have a subscriber.
    pub fn channels(&self, kind: Kind) -> impl Iterator<Item = &[u8]> {
        self.channels[namespace(kind)].keys().map(|name| &**name)
    }

    /// Every subscription of every client.
    pub fn subscriptions(&self) -> impl Iterator<Item = (Kind, &[u8], &Arc<ClientHandle>)> {
        let channels = [Kind::Channel, Kind::ShardChannel].into_iter().flat_map(|kind| {
            self.channels[namespace(kind)].iter().map(move |(name, it)| (kind, &**name, it))
        });
        let patterns = self.patterns.iter().map(|(name, it)| (Kind::Pattern, name, it));
        channels.chain(patterns).flat_map(|(kind, name, listeners)| {
            listeners.values().map(move |client| (kind, name, client))
        })
    }

    pub fn count_subscribers(&self, kind: Kind, channel: &[u8]) -> usize {
        self.channels[namespace(kind)].get(channel).map_or(0, Listeners::len)
    }

    fn add(&mut self, kind: Kind, name: &[u8], client: &Arc<ClientHandle>) {
        let listeners = match kind {
            Kind::Pattern => self.patterns.entry(name),
            _ => self.channels[namespace(kind)].entry(name.into()).or_default(),
        };
        listeners.insert(client.id, client.clone());
    }

    fn remove(&mut self, kind: Kind, name: &[u8], client: i64) {
        let leave = |listeners: &mut Listeners| {
            listeners.remove(&client);
            listeners.is_empty()
        };
        let channels = &mut self.channels[namespace(kind)];
        if kind == Kind::Pattern {
            self.patterns.take_from(name, leave);
        } else if channels.get_mut(name).is_some_and(leave) {
            remove_and_shrink(channels, name);
        }
    }
}

fn namespace(kind: Kind) -> usize {
    usize::from(kind == Kind::ShardChannel)
}
