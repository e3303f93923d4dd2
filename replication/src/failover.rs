//! `FAILOVER`: a master holds its writes, waits for a replica to have all, and changes places with it.

use std::time::Duration;

use crate::link::Link;
use crate::refusal::integer;
use crate::{Address, Node, Refusal, Request};

/// The options of `FAILOVER`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FailoverRequest {
    /// The replica to promote. Otherwise it is the first to have all.
    pub target: Option<Address>,
    /// How long to wait for that.
    pub timeout: Option<Duration>,
    /// After the timeout, goes ahead rather than gives up.
    pub is_forced: bool,
}

impl FailoverRequest {
    /// From the command's arguments.
    pub fn parse(mut arguments: &[&[u8]]) -> Result<Self, Refusal> {
        let mut request = Self::default();
        while let [option, rest @ ..] = arguments {
            arguments = match (&option.to_ascii_lowercase()[..], rest) {
                (b"timeout", [ms, rest @ ..]) if request.timeout.is_none() => {
                    let ms @ 1.. = integer(ms)? else { return Err(Refusal::FailoverTimeout) };
                    request.timeout = Some(Duration::from_millis(ms as u64));
                    rest
                }
                (b"to", [host, port, rest @ ..]) if request.target.is_none() => {
                    let host = String::from_utf8_lossy(host).into_owned();
                    let port = integer(port)?.try_into().unwrap_or(0);
                    request.target = Some(Address { host, port });
                    rest
                }
                (b"force", _) if !request.is_forced => {
                    request.is_forced = true;
                    rest
                }
                _ => return Err(Refusal::Syntax),
            };
        }
        Ok(request)
    }
}

/// Once the node has a link as well, it is asking the target to take over.
pub(crate) struct Failover {
    request: FailoverRequest,
    started_at: Duration,
}

impl Node {
    /// Starts a failover. No write may run from here on: see [`crate::Standing::holds_writes`].
    pub fn fail_over(&mut self, request: FailoverRequest, now: Duration) -> Result<(), Refusal> {
        if self.failover.is_some() {
            return Err(Refusal::FailoverInProgress);
        } else if self.link.is_some() {
            return Err(Refusal::FailoverOfReplica);
        } else if self.replicas.is_empty() {
            return Err(Refusal::FailoverWithoutReplicas);
        } else if request.is_forced && (request.timeout.is_none() || request.target.is_none()) {
            return Err(Refusal::ForceNeedsTarget);
        }
        if let Some(target) = &request.target {
            let found = self.replicas.values().find(|replica| replica.address.is(target));
            if !found.ok_or(Refusal::TargetUnknown)?.is_online() {
                return Err(Refusal::TargetOffline);
            }
        }
        tracing::info!("FAILOVER requested");
        if self.find_successor(&request).is_none() {
            self.request_acks();
        }
        self.failover = Some(Failover { request, started_at: now });
        Ok(())
    }

    /// `FAILOVER ABORT`.
    pub fn abort_failover(&mut self) -> Result<(), Refusal> {
        self.failover.as_ref().ok_or(Refusal::NoFailover)?;
        self.give_up_failover("it was aborted");
        Ok(())
    }

    /// `PSYNC id offset FAILOVER`, by which a master asks this replica to take its place.
    pub fn take_over(&mut self, request: Request) -> Result<(), Refusal> {
        // The master may have chosen it for what it had before a restart.
        let has_restarted =
            self.link.as_ref().ok_or(Refusal::TakeOverByMaster)?.changed_at.is_none();
        match request {
            Request::Resume(id, offset) if id == self.history.id => {
                if has_restarted && self.offset < offset {
                    return Err(Refusal::TakeOverAfterRestart);
                }
                self.promote()
            }
            _ => Err(Refusal::TakeOverOfStranger),
        }
    }

    pub(crate) fn give_up_failover(&mut self, reason: &str) {
        tracing::warn!("FAILOVER is given up: {reason}");
        self.failover = None;
        if self.link.is_some() {
            self.become_master();
        }
    }

    fn find_successor(&self, request: &FailoverRequest) -> Option<&Address> {
        let level = self.replicas.values().filter(|it| it.applied >= Some(self.level_offset()));
        let mut addresses = level.map(|replica| &replica.address);
        addresses.find(|address| request.target.as_ref().is_none_or(|target| address.is(target)))
    }

    pub(crate) fn review_failover(&mut self, now: Duration) {
        let (Some(Failover { request, started_at }), None) = (&self.failover, &self.link) else {
            return;
        };
        let is_late = request.timeout.is_some_and(|it| now.saturating_sub(*started_at) >= it);
        let forced = request.target.as_ref().filter(|_| is_late && request.is_forced);
        if let Some(target) = self.find_successor(request).or(forced) {
            self.replace_link(Link::new(target.clone(), now), now);
            // The arbiters have no say in this.
            self.end_promise();
            self.tend_link(now);
        } else if is_late {
            self.give_up_failover("no replica caught up in time");
        }
    }
}
