//! `LATENCY`: the slowest moments, and how long each command takes.

use std::collections::{BTreeMap, BTreeSet};

use crate::commands::prelude::*;
use crate::latency::{Histogram, Series};

pub const COMMANDS: &[Spec] = &[LATENCY];

const LATENCY: Spec = Spec::container(
    "latency",
    &[DOCTOR, GRAPH, HISTOGRAM, HISTORY, LATEST, RESET, HELP],
)
.doc("2.8.13", "", "Tells what has been slow.");

const ADMIN: &[Flag] = &[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale];

const fn report(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(ADMIN).tips(&[
        "nondeterministic_output",
        "request_policy:all_nodes",
        "response_policy:special",
    ])
}

const LATEST: Spec = report(Spec::new("latest", latest), 2).doc(
    "2.8.13",
    "",
    "Gives for each event the time and milliseconds of its last spike, and its worst.",
);

fn latest(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let events = cx.engine.stats.spikes.lock();
    out.array(events.len());
    for (event, series) in events.iter() {
        let (second, ms) = series.samples.back().copied().unwrap_or_default();
        out.array(4);
        out.bulk(event);
        [second, ms, series.worst_ms].into_iter().for_each(|number| out.count(number as usize));
    }
    Ok(())
}

const HISTORY: Spec = report(Spec::new("history", history), 3).doc(
    "2.8.13",
    "event",
    "Gives the time and milliseconds of an event's last 160 spikes.",
);

fn history(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (events, none) = (cx.engine.stats.spikes.lock(), Series::default());
    let samples = &find(&events, args.bytes()?).unwrap_or(&none).samples;
    out.array(samples.len());
    for &(second, ms) in samples {
        out.array(2);
        out.count(second as usize);
        out.count(ms as usize);
    }
    Ok(())
}

fn find<'a>(events: &'a BTreeMap<&str, Series>, name: &[u8]) -> Option<&'a Series> {
    events.get(str::from_utf8(name).ok()?)
}

const RESET: Spec = Spec::new("reset", reset)
    .arity(-2)
    .flags(ADMIN)
    .tips(&["request_policy:all_nodes", "response_policy:agg_sum"])
    .doc("2.8.13", "[event...]", "Forgets the spikes of those events, or all, and counts them.");

fn reset(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut events = cx.engine.stats.spikes.lock();
    let before = events.len();
    let is_named =
        |event: &str| args.rest().iter().any(|it| it.eq_ignore_ascii_case(event.as_ref()));
    events.retain(|event, _| !args.is_empty() && !is_named(event));
    out.count(before - events.len());
    Ok(())
}

const GRAPH: Spec = report(Spec::new("graph", graph), 3).doc(
    "2.8.13",
    "event",
    "Draws an event's spikes as bars of text.",
);

const LONGEST_BAR: u64 = 50;

fn graph(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (name, now) = (args.bytes()?, cx.clock_reading.as_secs());
    let events = cx.engine.stats.spikes.lock();
    let missing = || CmdError::quoting("ERR No samples available for event '", name, "'");
    let Series { samples, worst_ms } = find(&events, name).ok_or_else(missing)?;
    let all_ms = samples.iter().map(|&(_, ms)| ms);
    let (high, low) = (all_ms.clone().max().unwrap_or(1), all_ms.min().unwrap_or(1));
    let name = name.escape_ascii();
    let mut text = format!("{name} - high {high} ms, low {low} ms (all time high {worst_ms} ms)\n");
    for &(second, ms) in samples {
        let bar = "#".repeat((ms * LONGEST_BAR).div_ceil(high) as usize);
        text += &format!("{:>7} s ago {ms:>6} ms {bar}\n", now.saturating_sub(second));
    }
    out.verbatim(b"txt", text);
    Ok(())
}

const DOCTOR: Spec =
    report(Spec::new("doctor", doctor), 2).doc("2.8.13", "", "Sums up the spikes in words.");

fn doctor(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut text = match cx.settings().latency_monitor_threshold {
        0 => "Spikes are not being recorded: latency-monitor-threshold is 0.\n".to_owned(),
        ms => format!("Spikes of {ms} ms or more are being recorded.\n"),
    };
    for (event, Series { samples, worst_ms }) in cx.engine.stats.spikes.lock().iter() {
        let count = samples.len() as u64;
        let mean = samples.iter().map(|&(_, ms)| ms).sum::<u64>() / count;
        text += &format!("{event}: {count} kept, of {mean} ms on average; worst {worst_ms} ms.\n");
    }
    out.verbatim(b"txt", text);
    Ok(())
}

const HISTOGRAM: Spec = report(Spec::new("histogram", histogram), -2).doc(
    "7.0.0",
    "[command...]",
    "Counts the calls of those commands, or of all, that took up to 1, 2, 4 ... microseconds.",
);

fn histogram(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let table = &cx.engine.commands;
    let named = args.rest().iter().filter_map(|name| table.find_by_full_name(name));
    let named = named.flat_map(|command| table.subcommands(command).iter().chain([command]));
    let named: BTreeSet<usize> = named.map(|command| command.id).collect();
    let mut histograms = cx.engine.stats.histograms();
    histograms.retain(|id, _| args.is_empty() || named.contains(id));
    out.map(histograms.len());
    for (id, histogram) in histograms {
        out.bulk(&table.all()[id].full_name);
        reply_histogram(out, &histogram);
    }
    Ok(())
}

fn reply_histogram(out: &mut ReplyBuf, histogram: &Histogram) {
    // Redis's edges are a little over each power of two nanoseconds, from 1,024 up.
    let edge_usec = |nanos: u64| (nanos.max(1024).next_power_of_two() / 128 * 129 - 1) / 1000;
    let edges: BTreeMap<u64, u64> =
        histogram.cumulative().map(|(nanos, calls)| (edge_usec(nanos), calls)).collect();
    out.map(2);
    out.bulk("calls");
    out.count(histogram.total() as usize);
    out.bulk("histogram_usec");
    out.map(edges.len());
    edges.into_iter().flat_map(<[u64; 2]>::from).for_each(|number| out.count(number as usize));
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::settings::Settings;
    use crate::transcript::{Rig, check};

    fn spike(rig: &Rig, event: &'static str, ms: u64) {
        rig.engine.walk(|cx| cx.note_latency(event, Duration::from_millis(ms)));
    }

    #[test]
    fn spikes_over_the_threshold_are_kept_one_a_second() {
        let mut rig = Rig::new(Settings::default());
        spike(&rig, "command", 900);
        rig.check("a> CONFIG SET latency-monitor-threshold 10 | +OK");
        for (event, ms) in [("command", 20), ("command", 40), ("command", 30), ("other", 9)] {
            spike(&rig, event, ms);
        }
        rig.check("clock +1000ms");
        spike(&rig, "command", 10);
        rig.check(
            r"
            a> LATENCY LATEST          | *1 *4 $7 command :1700000001 :10 :40
            a> LATENCY HISTORY command | *2 *2 :1700000000 :40 *2 :1700000001 :10
            a> LATENCY HISTORY other   | *0
            a> LATENCY GRAPH command   | $... command - high 40 ms, low 10 ms (all time high 40 ms)...
            a> LATENCY GRAPH other     | -ERR No samples available for event 'other'
            a> LATENCY DOCTOR          | $...command: 2 kept, of 25 ms on average; worst 40 ms...
            a> LATENCY RESET other     | :0
            a> LATENCY RESET           | :1
            a> LATENCY LATEST          | *0
            ",
        );
    }

    #[test]
    fn histograms_count_calls_while_tracking_is_on() {
        check(
            r"
            a> SET k v                        | +OK
            a> SET k v                        | +OK
            a> CLIENT ID                      | :...
            a> LATENCY HISTOGRAM set get junk | *2 $3 set *4 $5 calls :2 $14 histogram_usec *2 :1 :2
            a> LATENCY HISTOGRAM client       | *2 $9 client|id *4 $5 calls :1 ...
            a> INFO latencystats              | $...latency_percentiles_usec_set:p50=0.000,p99=0.000,p99.9=0.000 ...
            a> CONFIG SET latency-tracking no | +OK
            a> CONFIG RESETSTAT               | +OK
            a> SET k v                        | +OK
            a> LATENCY HISTOGRAM              | *0
            ",
        );
    }
}
