//! Reaching a master that comes back without its files, before it serves clients.
//!
//! Such a master listens only for a moment. If its machine was away, the usual link is then still
//! half open, or waits for the system's next try. So while a master under the promise is silent,
//! new connections are tried side by side, and the first to open shows it the record.

use std::net::IpAddr;

use replication::in_sync::{Arbiters, Stance};
use resp_proto::Frame;

use super::Group;
use super::arbitration::read_answer;
use crate::context::Context;
use crate::link::{Link, Request};
use crate::{LinkId, Millis};

/// No machine is back sooner.
const SILENCE: Millis = 500;
const PERIOD: Millis = 100;
/// From then on the system would send its packets again, ever more seldom.
const LIFE: Millis = 1000;

#[derive(Debug, Default)]
pub struct Knocks {
    /// Each with the time at which it was begun.
    links: Vec<(Link, Millis)>,
    begun_at: Option<Millis>,
}

impl Knocks {
    fn find(&mut self, id: LinkId) -> Option<&mut Link> {
        self.links.iter_mut().map(|(link, _)| link).find(|link| link.is(id))
    }

    pub fn note_closed(&mut self, id: LinkId) {
        self.links.retain(|(link, _)| !link.is(id));
    }

    pub fn close(&mut self, cx: &mut Context) {
        self.links.drain(..).for_each(|(mut link, _)| link.restart(cx));
    }
}

impl Group {
    pub(super) fn knock(&mut self, cx: &mut Context) {
        let master = &self.members[self.current_master()];
        // A link that is refused is tried again as often as this, by itself.
        let is_wanted = self.promise().is_some()
            && master.commands.has_connection()
            && master.silent_since.is_some_and(|since| cx.is_due(since + SILENCE));
        let knocks = &mut self.knocks;
        if !is_wanted {
            return knocks.close(cx);
        }
        if knocks.links.first().is_some_and(|&(_, begun_at)| cx.is_due(begun_at + LIFE)) {
            knocks.links.remove(0).0.restart(cx);
            cx.is_due(cx.now + 1);
        }
        // A master that is only busy would find its queue of connections full of them.
        let is_one_open = knocks.links.iter().any(|(link, _)| link.is_up());
        if !is_one_open && cx.is_time_for(knocks.begun_at, PERIOD) {
            let mut link = Link::new(self.id);
            link.keep_open(cx, &master.address, PERIOD);
            knocks.links.push((link, cx.now));
            knocks.begun_at = Some(cx.now);
        }
    }

    pub(super) fn note_knock_open(&mut self, cx: &mut Context, id: LinkId, near_ip: IpAddr) {
        let poll = self.poll_order(cx, Arbiters::new());
        let login = self.members.master.login(cx, &self.policy);
        let Some(link) = self.knocks.find(id) else { return };
        let Some(poll) = poll else { return link.restart(cx) };
        link.note_open(near_ip);
        login.into_iter().for_each(|words| link.send(cx, Request::Other, words));
        let words = poll.words();
        let words = self.policy.command(&Vec::from_iter(words.iter().map(String::as_str)));
        link.send(cx, Request::Poll { config_epoch: self.config_epoch }, words);
    }

    pub(super) fn hear_knock(&mut self, cx: &mut Context, id: LinkId, reply: &Frame) {
        let Some(link) = self.knocks.find(id) else { return };
        if link.note_frame(cx.now) != Some(Request::Poll { config_epoch: self.config_epoch }) {
            return;
        }
        match read_answer(reply).0 {
            Some(claim) if claim.stance != Stance::Waiting => {}
            // It has restarted, so the usual links lead nowhere.
            Some(_) => {
                let master = self.current_master();
                self.restart_links(cx, |who| who == master);
            }
            // It may still be loading.
            None => link.restart(cx),
        }
    }
}
