//! Settings without effect: eviction, expiry, freeing and the allocator.

use super::*;
use crate::settings::forms;

table! {
    /// How many keys are compared to pick one to evict.
    int("maxmemory-samples", 1, 64, "5");
    /// How long eviction may hold up commands.
    int("maxmemory-eviction-tenacity", 0, 100, "10");
    /// How slowly a key's use counter rises.
    int("lfu-log-factor", 0, INT_MAX, "10");
    /// Idle minutes for each fall of a key's use counter.
    int("lfu-decay-time", 0, INT_MAX, "1");
    /// How hard to look for expired keys.
    int("active-expire-effort", 1, 10, "1");
    /// Lets `SCAN` and `RANDOMKEY` delete expired keys inside a transaction or script.
    switch("lazyexpire-nested-arbitrary-keys", "yes").hidden();
    /// Resizes tables in idle time.
    switch("activerehashing", "yes");

    /// Frees evicted values in the background.
    switch("lazyfree-lazy-eviction", "no");
    /// Frees expired values in the background.
    switch("lazyfree-lazy-expire", "no");
    /// Frees replaced values in the background.
    switch("lazyfree-lazy-server-del", "no");
    /// Makes `DEL` free as `UNLINK` does.
    switch("lazyfree-lazy-user-del", "no");
    /// Makes `ASYNC` the default of `FLUSHALL` and `FLUSHDB`.
    switch("lazyfree-lazy-user-flush", "no");

    /// Elements above which a value is moved in several steps.
    int("active-defrag-max-scan-fields", 1, LONG_MAX, "1000");
    /// Returns free pages from a thread of the allocator.
    switch("jemalloc-bg-thread", "yes");
    /// Whether to steer the kernel's out-of-memory killer.
    choice("oom-score-adj", &["no", "yes", "relative", "absolute"], "no").refine(forms::oom_score_mode);
    /// Out-of-memory scores of a master, a replica and a child process.
    list("oom-score-adj-values", "three numbers, -2000 to 2000", "0 200 800").refine(forms::oom_scores);
}
