//! Which promise is in force and why, for `INFO` and the log.

use super::leader::Stage;
use super::record::{list, promise_name};
use super::*;
use crate::Node;

/// The field of `INFO` that has a node's [`Claim`]. A node without it knows nothing of records.
pub const CLAIM_FIELD: &str = "in_sync_claim";

impl Node {
    pub(super) fn log_promise(&mut self) {
        if self.in_sync.logged.is_empty() && self.leader().is_none() && !self.memo().is_bound {
            return;
        }
        let (promise, reason) = self.promise();
        let line = match self.leader() {
            Some(_) => format!("{promise}: {reason}; in sync: [{}]", self.member_names()),
            None => format!("{promise}: {reason}"),
        };
        if line != self.in_sync.logged {
            tracing::info!("acknowledgements are {line}");
            self.in_sync.logged = line;
        }
    }

    fn member_names(&self) -> String {
        let followers = self.leader().into_iter().flat_map(|leader| leader.followers.values());
        list(followers.filter(|it| it.stage != Stage::Joining).map(|it| it.member.name()))
    }

    /// Which promise is in force, and why.
    fn promise(&self) -> (&'static str, String) {
        let way_on = match self.is_known_by_address() {
            true => "to do without them send REPLICAOF NO ONE",
            false => "to go on once most masters are up send CLUSTER FAILOVER FORCE",
        };
        let closed = |why| (promise_name(false), format!("no data is served {why}; {way_on}"));
        let (counted_async, service) =
            (self.leader().and_then(|leader| leader.counted_async), self.in_sync.service());
        let (is_async, reason) = match self.claim().stance {
            Stance::Following => (false, "its master says so"),
            Stance::Free if self.link.is_some() => (true, "its master promises nothing"),
            Stance::Unwilling => (true, "replication-ack is async"),
            Stance::Free if self.in_sync.has_foreign_arbiters => {
                (true, "part of its group is Redis or Valkey")
            }
            Stance::Free => (true, "no arbiters have appointed this master"),
            Stance::Waiting => return closed("until the arbiters appoint a master"),
            _ if service == Service::Closed => {
                return closed("since most arbiters have not stored the record");
            }
            _ if service == Service::Starting => (false, "this master is taking over"),
            _ if counted_async == Some(false) => (false, "the arbiters have stored the record"),
            _ if self.config.is_async => (true, "replication-ack is async"),
            _ => (true, "the arbiters have yet to store the record"),
        };
        (promise_name(is_async), reason.into())
    }

    /// Its fields of `INFO replication`.
    pub(crate) fn promise_fields(&self) -> [(&'static str, String); 5] {
        let (promise, reason) = self.promise();
        [
            ("replication_ack", promise.into()),
            ("replication_ack_reason", reason),
            ("in_sync_replicas", self.member_names()),
            ("in_sync_record_pending", u8::from(self.proposal().is_some()).to_string()),
            (
                CLAIM_FIELD,
                if self.is_loading() { "loading".into() } else { self.claim().to_string() },
            ),
        ]
    }
}
