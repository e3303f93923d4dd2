//! Which changes are durable, and the replies that wait until theirs are. One save runs at a time,
//! and takes in every change made before it began.

use resp_proto::Frame;

use crate::{Action, Millis, Ticket};

const RETRY_PERIOD: Millis = 1000;

/// Counts the changes to the saved state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u64);

#[derive(Debug, Default)]
pub struct Saves {
    latest: Version,
    durable: Version,
    running: Option<Version>,
    /// A failing disk is not tried again before this, unless a reply waits.
    retry_at: Millis,
    held: Vec<HeldReply>,
}

#[derive(Debug)]
pub struct HeldReply {
    pub ticket: Ticket,
    pub needs: Version,
    pub if_saved: Frame,
    pub if_failed: Frame,
}

impl Saves {
    pub fn note_change(&mut self) -> Version {
        self.latest.0 += 1;
        self.latest
    }

    pub fn is_durable(&self, version: Version) -> bool {
        version <= self.durable
    }

    pub fn hold(&mut self, reply: HeldReply) {
        self.held.push(reply);
    }

    /// Whether to start a save now.
    pub fn begin(&mut self, now: Millis) -> bool {
        let is_wanted = self.durable < self.latest && self.running.is_none();
        let begins = is_wanted && (now >= self.retry_at || !self.held.is_empty());
        if begins {
            self.running = Some(self.latest);
        }
        begins
    }

    /// Gives the replies that waited for the save that has ended.
    pub fn end(&mut self, is_saved: bool, now: Millis) -> impl Iterator<Item = Action> {
        let version = self.running.take().unwrap_or(self.durable);
        if is_saved {
            self.durable = version;
        }
        self.retry_at = if is_saved { now } else { now + RETRY_PERIOD };
        self.held.extract_if(.., move |reply| reply.needs <= version).map(move |reply| {
            Action::Reply(reply.ticket, if is_saved { reply.if_saved } else { reply.if_failed })
        })
    }
}
