//! Settings without effect: expiry, freeing and the allocator.

use super::*;
use crate::settings::forms;

table! {
    /// How hard to look for expired keys.
    int("active-expire-effort", 1, 10, "1");
    /// Lets `SCAN` and `RANDOMKEY` delete expired keys inside a transaction or script.
    switch("lazyexpire-nested-arbitrary-keys", "yes").hidden();
    /// Resizes tables in idle time.
    switch("activerehashing", "yes");

    /// Frees evicted values in the background. Large ones always are.
    switch("lazyfree-lazy-eviction", "no");
    /// Frees expired values in the background. Large ones always are.
    switch("lazyfree-lazy-expire", "no");
    /// Makes `DEL` free as `UNLINK` does. It always does.
    switch("lazyfree-lazy-user-del", "no");

    /// Elements above which a value is moved in several steps.
    int("active-defrag-max-scan-fields", 1, LONG_MAX, "1000");
    /// Returns free pages from a thread of the allocator.
    switch("jemalloc-bg-thread", "yes");
    /// Whether to steer the kernel's out-of-memory killer.
    choice("oom-score-adj", &["no", "yes", "relative", "absolute"], "no").refine(forms::oom_score_mode);
    /// Out-of-memory scores of a master, a replica and a child process.
    list("oom-score-adj-values", "three numbers, -2000 to 2000", "0 200 800").refine(forms::oom_scores);
}
