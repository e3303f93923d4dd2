//! `INFO`: the server's state as text, in Redis's sections and with Redis's field names.
//!
//! A field is given only if it has a true value here, so Redis's internals are left out.

mod activity;
mod data;
mod persistence;
mod process;
mod report;
#[cfg(test)]
mod tests;

use report::Report;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[INFO];

struct Section {
    title: &'static str,
    is_default: bool,
    write: fn(&mut Cx<'_>, &mut Report),
}

const fn section(title: &'static str, write: fn(&mut Cx<'_>, &mut Report)) -> Section {
    Section { title, is_default: true, write }
}

const fn on_request(title: &'static str, write: fn(&mut Cx<'_>, &mut Report)) -> Section {
    Section { is_default: false, ..section(title, write) }
}

const SECTIONS: &[Section] = &[
    section("Server", process::server),
    section("Clients", activity::clients),
    section("Memory", process::memory),
    section("Persistence", persistence::persistence),
    section("Threads", process::threads),
    section("Stats", activity::stats),
    section("Replication", data::replication),
    section("CPU", process::cpu),
    section("Hotkeys", activity::hot_keys),
    section("Modules", |_, _| {}),
    on_request("Commandstats", activity::commands),
    section("Errorstats", activity::errors),
    on_request("Latencystats", activity::latencies),
    section("Cluster", data::cluster),
    section("Keyspace", data::keyspace),
    section("Keysizes", data::key_sizes),
];

const SENTINEL_SECTIONS: &[Section] = &[
    section("Server", process::server),
    section("Clients", activity::clients),
    section("Stats", activity::stats),
    section("CPU", process::cpu),
    section("Sentinel", |cx, report| {
        cx.engine.host.sentinel_info().iter().for_each(|(name, value)| report.field(name, value));
    }),
];

const INFO: Spec = Spec::new("info", info)
    .flags(&[Flag::Loading, Flag::Stale])
    .scope(Scope::Walk)
    .categories(&["dangerous"])
    .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
    .doc("1.0.0", "[section...]", "Reports the server's state and statistics, by section.");

fn info(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let asks = |name: &str| args.rest().iter().any(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    let (all, default) = (asks("all") || asks("everything"), args.is_empty() || asks("default"));
    let depends = cx.client.depends;
    let report = report(cx, |it| all || (default && it.is_default) || asks(it.title));
    // Counts promise nothing, and Sentinels need `INFO` most when replies are being held.
    cx.client.depends = depends;
    out.verbatim(b"txt", report.text());
    Ok(())
}

/// The fields of every section but for those that take long and have little to say to a monitor.
pub fn describe_server(cx: &mut Cx<'_>) -> Vec<(String, String)> {
    report(cx, |section| !["Latencystats", "Keysizes"].contains(&section.title)).into_fields()
}

fn report(cx: &mut Cx<'_>, is_wanted: impl Fn(&Section) -> bool) -> Report {
    let mut report = Report::default();
    let sections = if cx.engine.host.is_sentinel() { SENTINEL_SECTIONS } else { SECTIONS };
    for section in sections.iter().filter(|section| is_wanted(section)) {
        report.open_section(section.title);
        (section.write)(cx, &mut report);
    }
    report
}
