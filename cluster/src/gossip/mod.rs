//! Heartbeats, and what nodes learn from them: who is in the cluster, and who has failed.

mod failure;
mod heartbeat;
mod membership;
mod receive;
