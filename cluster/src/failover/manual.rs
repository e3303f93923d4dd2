//! `CLUSTER FAILOVER`: the master holds its writes, the replica catches up, and then it is elected.

use replication::in_sync::Record;

use crate::bus::{Body, Header};
use crate::{Cluster, Millis, NodeId, Refusal};

const REQUEST_TIMEOUT: Millis = 5000;
/// Longer, so that a replica that wins at its last moment is heard of before writes go on.
const HANDOVER_TIMEOUT: Millis = 2 * REQUEST_TIMEOUT;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// With the master's help, which loses no write.
    Agreed,
    /// Without the master.
    Force,
    /// Without a vote either.
    Takeover,
}

/// The replica's side.
#[derive(Debug)]
pub(super) struct Request {
    until: Millis,
    /// The offset to reach first, once the master has said.
    offset: Option<u64>,
    is_agreed: bool,
}

/// The master's side.
#[derive(Debug)]
pub(super) struct Handover {
    until: Millis,
    replica: NodeId,
}

impl Cluster {
    pub(crate) fn fail_over(&mut self, manner: Manner) -> Result<(), Refusal> {
        if self.me().is_master() {
            let is_forced = manner != Manner::Agreed && self.force_mandate();
            return if is_forced { Ok(()) } else { Err(Refusal::FailoverOfMaster) };
        }
        let master = self.master_of(self.me()).ok_or(Refusal::MasterUnknown)?;
        let until = self.now + REQUEST_TIMEOUT;
        match manner {
            Manner::Agreed => {
                let link = self.open_link(master).filter(|_| !master.has_failed());
                self.send(vec![link.ok_or(Refusal::MasterDown)?], Body::StartManualFailover);
                self.failover.request = Some(Request { until, offset: None, is_agreed: true });
            }
            Manner::Force => {
                self.failover.request = Some(Request { until, offset: Some(0), is_agreed: false })
            }
            Manner::Takeover => {
                let epoch = self.start_term();
                self.take_over(epoch, false);
                self.seize_mandate(epoch);
            }
        }
        self.failover.election = None;
        Ok(())
    }

    pub(super) fn may_force_election(&self) -> bool {
        let request = self.failover.request.as_ref().filter(|request| self.now < request.until);
        // Without a link the two offsets may be of different streams.
        let is_linked = self.has_followed_master() && self.progress.cut_off_for.is_none();
        let request = request.filter(|request| is_linked || !request.is_agreed);
        request.and_then(|request| request.offset).is_some_and(|offset| self.offset() >= offset)
    }

    /// Whether the election may promote this replica although it is no member. An agreed one has all
    /// that its master has, unless that has restarted, and so is in a later term, unnoticed.
    pub(super) fn may_overrule(&self, record: Option<&Record>) -> bool {
        self.may_force_election()
            && (!self.is_agreed() || record.is_none_or(|it| it.term <= self.term()))
    }

    pub(super) fn is_agreed(&self) -> bool {
        self.failover.request.as_ref().is_some_and(|request| request.is_agreed)
    }

    pub(crate) fn hear_pause(&mut self, header: &Header) {
        if self.master() == Some(header.sender)
            && let Some(request) = &mut self.failover.request
        {
            request.offset.get_or_insert(header.offset);
            // Writes are waiting, so the stream is watched closely.
            self.tick_by(self.now + 1);
        }
    }

    pub(crate) fn hear_handover_request(&mut self, replica: NodeId) {
        if self.me().is_master()
            && !self.lacks_term()
            && self.nodes[&replica].master() == Some(self.id())
        {
            tracing::info!("holding writes, for {} to take over", self.nodes[&replica]);
            self.failover.handover = Some(Handover { until: self.now + HANDOVER_TIMEOUT, replica });
            self.pending.adopt = true;
        }
    }

    pub(crate) fn is_handing_over(&self) -> bool {
        self.failover.handover.is_some()
    }

    /// Gives up on either side when the time is over, and repeats the final offset until then.
    pub(crate) fn tend_handover(&mut self) {
        let now = self.now;
        if self.failover.request.take_if(|request| now >= request.until).is_some()
            || self.failover.handover.take_if(|handover| now >= handover.until).is_some()
        {
            tracing::warn!("the manual failover has timed out");
            self.pending.adopt = true;
        }
        if let Some(Handover { replica, .. }) = self.failover.handover {
            self.tell(|node| node.id == replica, &[]);
        } else if let Some(Request { offset: Some(offset), .. }) = self.failover.request
            && self.offset() < offset
        {
            self.tick_by(now + 5);
        }
    }
}
