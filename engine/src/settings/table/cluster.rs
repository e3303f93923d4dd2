//! Settings without effect: the details of cluster mode.

use super::*;
use crate::settings::forms;

table! {
    /// Where a node keeps its view of the cluster.
    word("cluster-config-file", "path", "nodes.conf").immutable();
    /// The port of the cluster bus; 0 for the client port plus 10000.
    port("cluster-port", "0").immutable();
    /// Milliseconds of silence after which a node is suspected.
    int("cluster-node-timeout", 0, LONG_MAX, "15000");
    /// Milliseconds between pings on the bus, for tests.
    int("cluster-ping-interval", 0, LONG_MAX, "0").hidden();
    /// How much unsent output a bus link may have.
    unsigned_size("cluster-link-sendbuf-limit", "0");
    /// Stops serving while any slot has no master.
    switch("cluster-require-full-coverage", "yes");
    /// Answers reads while the cluster is down.
    switch("cluster-allow-reads-when-down", "no");
    /// Serves shard channels while the cluster is down.
    switch("cluster-allow-pubsubshard-when-down", "yes");
    /// Lets a replica move to a master that has none.
    switch("cluster-allow-replica-migration", "yes");
    /// How many replicas must stay behind when one moves.
    int("cluster-migration-barrier", 0, INT_MAX, "1");
    /// Keeps this replica from taking over by itself.
    switch("cluster-replica-no-failover", "no").alias("cluster-slave-no-failover");
    /// Node timeouts after which a cut-off replica may not take over.
    int("cluster-replica-validity-factor", 0, INT_MAX, "10").alias("cluster-slave-validity-factor");

    /// The address that a node gives out.
    word("cluster-announce-ip", "address", "").refine(forms::announced_ip);
    /// The host name that a node gives out.
    word("cluster-announce-hostname", "host name", "").refine(forms::hostname);
    /// What to call this node in logs.
    word("cluster-announce-human-nodename", "name", "").refine(forms::node_name);
    /// The client port that a node gives out.
    port("cluster-announce-port", "0");
    /// The TLS port that a node gives out.
    port("cluster-announce-tls-port", "0");
    /// The bus port that a node gives out.
    port("cluster-announce-bus-port", "0");
    /// How redirections name a node.
    choice("cluster-preferred-endpoint-type", &["ip", "hostname", "unknown-endpoint"], "ip");

    /// The lag at which a slot's move pauses writes to finish.
    size("cluster-slot-migration-handoff-max-lag-bytes", 0, "1048576");
    /// The longest such pause, in milliseconds.
    int("cluster-slot-migration-write-pause-timeout", 0, LONG_MAX, "10000");
    /// Milliseconds that a slot's new owner has to catch up.
    int("cluster-slot-migration-sync-buffer-drain-timeout", 0, LONG_MAX, "60000").hidden();
    /// How many finished moves are remembered.
    int("cluster-slot-migration-max-archived-tasks", 1, INT_MAX, "32").hidden();
    /// Which statistics are kept for each slot.
    list("cluster-slot-stats-enabled", "yes, no, or any of cpu, net, mem", "no").refine(forms::slot_statistics);
    /// The percentage of commands checked for use across slots.
    int("cluster-compatibility-sample-ratio", 0, 100, "0");
}
