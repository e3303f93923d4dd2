//! Failover that loses no acknowledged write, whoever the *arbiters* are: Sentinels, or the masters
//! of a cluster.
//!
//! A master holds each reply until every *member* of its in-sync set has the write. A [`Record`]
//! names the members, and *counts* once a majority of arbiters has stored it. An election reads the
//! newest record from a majority, which then stores none of an older term, and appoints a member.
//! Any two majorities meet, so a master that is replaced can neither get its acknowledgements nor
//! stop waiting for them.
//!
//! [`Node`](crate::Node) does all that passes between a master and its replicas. What passes between
//! nodes and arbiters is left to the integrator. [`Record`], [`Arbiter`] and [`Claim`] each travel
//! and are stored as one word, by `Display` and `parse`.
//!
//! # An arbiter
//! keeps an [`Arbiter`] for each group. **It shows that to nobody until it is on disk.**
//! 1. Given a master's record, it calls [`Arbiter::store`] and answers with the `Arbiter`.
//! 2. When it votes, it calls [`Arbiter::vote`] and sends the `Arbiter` with the vote.
//!
//! # A master
//! 1. While [`Node::proposal`](crate::Node::proposal) gives a record, sends it again and again to
//!    its [`Record::voters`], and passes the answers to
//!    [`Node::hear_arbiter`](crate::Node::hear_arbiter). An arbiter that has missed its
//!    [`Node::record`](crate::Node::record) should get that too, in time.
//! 2. Tells [`Node::set_arbiters`](crate::Node::set_arbiters) who the arbiters now are. If any is a
//!    Redis or a Valkey, it calls [`Node::release`](crate::Node::release), and each arbiter calls
//!    [`Arbiter::void`].
//! 3. If its [`Claim::stance`] is `Waiting` or `Outbid`, needs an election, which it may win itself.
//!    If it is `Free` and the group has no record, or none with a promise, [`Record::first`] appoints it without one, in the
//!    term in which it became the master.
//!
//! # An election
//! The integrator sees to it that **a term has at most one winner**. Terms start at 1.
//! 1. The winner adds each vote that it was granted to a [`Tally`].
//! 2. It asks [`Tally::choose`] who may be promoted, with [`Claim`]s made since those votes.
//! 3. It gives [`Tally::appoint`]'s record to that node's [`Node::lead`](crate::Node::lead), in place
//!    of `promote`. An operator's override gives it [`Record::first`] instead.
//! 4. Others follow by [`Node::follow_in_term`](crate::Node::follow_in_term). Plain `follow` and
//!    `promote` are the operator's: they end the promise.
//!
//! # The server
//! (`server-bin/src/replication` does all this, for both kinds of arbiter. An integrator reaches the
//! node by `Replication::update`, or `change` for a call that may alter the role.) It
//! saves [`Node::memo`](crate::Node::memo) before it acts on a call that changed it, gives it back to
//! [`Node::start_from`](crate::Node::start_from) at start-up, and goes by
//! [`Standing::service`](crate::Standing::service) and
//! [`Node::confirmed_position`](crate::Node::confirmed_position).

mod arbiter;
mod claim;
mod election;
mod guard;
mod leader;
#[cfg(test)]
mod model;
mod node;
mod order;
mod record;
mod report;
mod safeguard;
mod start;

pub use arbiter::Arbiter;
pub(crate) use claim::Notice;
pub use claim::{Claim, Holding, Memo, Stance};
pub use election::{Choice, Tally};
pub use guard::Service;
pub(crate) use node::InSync;
pub use order::Order;
pub use record::{ArbiterId, Arbiters, Member, Record, Run, Term};
pub use report::CLAIM_FIELD;
pub use start::Past;
