//! Settings without effect: the process, its log and its monitoring.

use super::*;
use crate::settings::forms;

const SYSLOG_FACILITIES: &[Str] =
    &["user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"];

table! {
    /// How many times a second housekeeping runs.
    int("hz", 0, INT_MAX, "10").refine(|hz| forms::clamp(hz, 1, 500));
    /// Runs housekeeping more often when there are many clients.
    switch("dynamic-hz", "yes");
    /// Changes the name that `ps` shows.
    switch("set-proc-title", "yes").immutable();
    /// What that name is made of.
    word("proc-title-template", "template", "{title} {listen-addr} {server-mode}").refine(forms::title_template);
    /// Where the main and I/O threads run. Here, use `taskset`.
    word("server-cpulist", "CPU list", "").alias("server_cpulist").immutable();
    /// Where background threads run.
    word("bio-cpulist", "CPU list", "").alias("bio_cpulist").immutable();
    /// Where snapshots are written.
    word("bgsave-cpulist", "CPU list", "").alias("bgsave_cpulist").immutable();
    /// Where append-only files are rewritten.
    word("aof-rewrite-cpulist", "CPU list", "").alias("aof_rewrite_cpulist").immutable();

    /// Prints the logo even when the log is not a terminal.
    switch("always-show-logo", "no").immutable();
    /// Which checks of the machine may fail at start-up.
    word("ignore-warnings", "text", "");
    /// Keeps keys and values out of the log. Here they are never logged.
    switch("hide-user-data-from-log", "no");
    /// Copies the log to syslog.
    switch("syslog-enabled", "no").immutable();
    /// The program's name in syslog.
    word("syslog-ident", "name", "redis").immutable();
    /// The facility in syslog.
    choice("syslog-facility", SYSLOG_FACILITIES, "local0").immutable();
    /// Logs a report after a crash.
    switch("crash-log-enabled", "yes");
    /// Tests memory after a crash.
    switch("crash-memcheck-enabled", "yes");
    /// Exits after a crash rather than aborting.
    switch("use-exit-on-panic", "no").hidden();
    /// Milliseconds of stall after which a stack trace is logged.
    int("watchdog-period", 0, INT_MAX, "0").hidden();

    /// Keeps histograms of the memory that keys use.
    switch("key-memory-histograms", "no");
}
