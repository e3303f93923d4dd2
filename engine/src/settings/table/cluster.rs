//! Settings without effect: the details of cluster mode.

use super::*;
use crate::settings::forms;

table! {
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
