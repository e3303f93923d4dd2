//! The [tips](crate::Spec::tips) that many commands give to cluster clients and proxies.

/// The same data may give another reply.
pub const VARIES: &[&str] = &["nondeterministic_output"];
/// The same data may give the reply in another order.
pub const ANY_ORDER: &[&str] = &["nondeterministic_output_order"];
/// It goes to every node, and must succeed on each.
pub const ON_ALL_NODES: &[&str] = &["request_policy:all_nodes", "response_policy:all_succeeded"];
/// It goes to every master, and must succeed on each.
pub const ON_ALL_SHARDS: &[&str] = &["request_policy:all_shards", "response_policy:all_succeeded"];
