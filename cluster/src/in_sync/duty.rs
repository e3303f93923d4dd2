//! The role that the server's replication is to take.

use std::mem::take;
use std::time::Duration;

use replication::in_sync::{Record, Stance, Term};
use replication::{Address, Node, Refusal};

use crate::{Cluster, NodeId};

/// What [`Action::Adopt`](crate::Action::Adopt) asks of the server's replication.
#[derive(Debug)]
pub struct Duty {
    name: NodeId,
    master: Option<Address>,
    appointment: Option<Record>,
    resigns: bool,
    ends_promise: bool,
    is_mixed: bool,
}

impl Cluster {
    /// Whether there is a duty to take, even if the [standing](Self::standing) is as it was.
    pub fn has_duty(&self) -> bool {
        self.in_sync.has_duty
    }

    /// Call it with [`Self::standing`], once the server has loaded its data.
    pub fn take_duty(&mut self) -> Duty {
        let has_left_shard = take(&mut self.in_sync.has_left_shard);
        self.pending.save_later |= has_left_shard;
        self.in_sync.has_duty = false;
        self.in_sync.answers.clear();
        let (master, stance) = (self.source_of_data(), self.stance());
        // A master's held replies must be given up before the promise that holds them ends.
        let resigns = self.is_stranded() && stance == Some(Stance::Outbid);
        Duty {
            name: self.id(),
            master: master.map(|it| Address {
                host: it.host.to_string(),
                port: it.client_port(self.config.is_replication_tls),
            }),
            appointment: self.failover.mandate.appointment.take(),
            resigns,
            ends_promise: has_left_shard || (self.is_stranded() && !resigns),
            is_mixed: !self.keeps_records(),
        }
    }

    pub(crate) fn note_duty(&mut self) {
        (self.in_sync.has_duty, self.pending.adopt) = (true, true);
    }

    /// This node's data is no longer to count in the shard that it was in.
    pub(crate) fn leave_promise(&mut self) {
        (self.in_sync.has_left_shard, self.in_sync.legacy) = (true, None);
        self.note_duty();
    }

    pub(super) fn must_end_promise(&self, server: &Node) -> bool {
        let is_on_its_own = || !server.standing(Duration::ZERO).is_link_up;
        self.is_stranded() || (self.is_bound() && !self.keeps_records() && is_on_its_own())
    }

    /// Where nobody has slots, a master has no election to wait for.
    fn is_stranded(&self) -> bool {
        let needs_term = matches!(self.stance(), Some(Stance::Waiting | Stance::Outbid));
        needs_term && self.me().is_master() && !self.has_arbiters()
    }
}

impl Duty {
    /// No write may run between this and the server's going by the node's new role.
    pub fn carry_out(self, node: &mut Node, now: Duration) -> Result<(), Refusal> {
        node.set_name(self.name.to_string());
        if self.resigns {
            node.follow_in_term(Address { host: String::new(), port: 0 }, Term::MAX, now)?;
        }
        if let Some(master) = &self.master {
            node.follow_in_term(master.clone(), Term::MAX, now)?;
        } else if self.appointment.is_none_or(|record| node.lead(record).is_err()) {
            node.detach_from_master()?;
        }
        // A replica that is in touch hears of the promise's end from its master.
        let is_on_its_own = !node.standing(now).is_link_up;
        if self.is_mixed && is_on_its_own {
            node.release();
        } else if self.ends_promise {
            match self.master {
                Some(master) => _ = node.follow(master, now)?,
                None => node.promote()?,
            }
        }
        Ok(())
    }
}
