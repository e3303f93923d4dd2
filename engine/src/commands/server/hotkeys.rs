//! `HOTKEYS`: finding the keys that take the most time and traffic.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use resp_proto::SLOTS;

use crate::Route;
use crate::commands::prelude::*;
use crate::hot_keys::{Cost, Request, Survey, Totals};

pub const COMMANDS: &[Spec] = &[HOTKEYS];

const HOTKEYS: Spec = Spec::container("hotkeys", &[GET, RESET, START, STOP, HELP]).doc(
    "8.6.0",
    "",
    "Finds the keys that take the most time and traffic.",
);

const fn steering(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity)
        .flags(&[Flag::Admin, Flag::NoScript])
        .scope(Scope::All)
        .tips(&["request_policy:special"])
}

const START: Spec = steering(Spec::new("start", start), -2).doc(
    "8.6.0",
    "METRICS count:int [CPU] [NET] [COUNT keys:int] [DURATION seconds:int] [SAMPLE ratio:int] \
     [SLOTS count:int slot:int...]",
    "Starts to measure keys, and forgets what was measured before.",
);

fn start(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if is_running(cx) {
        return Err(CmdError::new("ERR hotkey tracking session already in progress"));
    }
    let (by_time, by_bytes) = read_metrics(&mut args)?;
    let (count, duration, sample_ratio, slots) = (10, None, 1, BTreeSet::new());
    let mut request = Request { by_time, by_bytes, count, duration, sample_ratio, slots };
    while args.len() >= 2 {
        if args.flag("COUNT") {
            request.count = up_to(&mut args, 64, "ERR COUNT must be between 1 and 64")?;
        } else if args.flag("DURATION") {
            let seconds =
                up_to(&mut args, 1_000_000, "ERR DURATION must be between 1 and 1000000")?;
            request.duration = Some(Duration::from_secs(seconds as u64));
        } else if args.flag("SAMPLE") {
            let ratio = up_to(&mut args, i32::MAX as usize, "ERR SAMPLE ratio must be positive")?;
            request.sample_ratio = ratio as u32;
        } else if args.flag("SLOTS") {
            read_slots(cx, &mut args, &mut request.slots)?;
        } else {
            break;
        }
    }
    args.end()?;
    cx.engine.restart_hot_keys(Some(request));
    out.ok();
    Ok(())
}

fn is_running(cx: &Cx<'_>) -> bool {
    cx.engine.hot_keys_survey().is_some_and(|survey| survey.end.is_none())
}

/// A number from 1 to `most`.
fn up_to(args: &mut Args<'_>, most: usize, error: &'static str) -> Result<usize, CmdError> {
    let number = args.int().ok().and_then(|number| usize::try_from(number).ok());
    number.filter(|number| (1..=most).contains(number)).ok_or(CmdError::new(error))
}

/// Whether `CPU` and `NET` are asked for. Like Redis, it passes over an unknown word beside a known one.
fn read_metrics(args: &mut Args<'_>) -> Result<(bool, bool), CmdError> {
    const TOO_FEW: CmdError =
        CmdError::new("ERR METRICS count does not match number of metric types provided");
    if args.len() < 2 || !args.flag("METRICS") {
        return Err(CmdError::new("ERR METRICS parameter is required"));
    }
    let count = up_to(args, 2, "ERR METRICS count must be > 0 and <= 2")?;
    let words = args.take(count).ok_or(TOO_FEW)?;
    let has = |name: &str| match words
        .iter()
        .filter(|word| word.eq_ignore_ascii_case(name.as_bytes()))
        .count()
    {
        2.. => Err(CmdError::from(format!("ERR METRICS {name} defined more than once!"))),
        times => Ok(times == 1),
    };
    match (has("CPU")?, has("NET")?) {
        (false, false) => {
            Err(CmdError::new("ERR METRICS no valid metrics passed. Supported: CPU|NET"))
        }
        metrics => Ok(metrics),
    }
}

fn read_slots(cx: &Cx<'_>, args: &mut Args<'_>, slots: &mut BTreeSet<u16>) -> Result<(), CmdError> {
    if !cx.settings().cluster_enabled {
        return Err(CmdError::new("ERR SLOTS parameter cannot be used in non-cluster mode"));
    } else if !slots.is_empty() {
        return Err(CmdError::new("ERR SLOTS parameter already specified"));
    }
    let count = up_to(args, SLOTS, "ERR SLOTS count must be between 1 and 16384")?;
    if args.len() < count {
        return Err(CmdError::new("ERR not enough slot numbers provided"));
    }
    let own = own_slots(cx);
    for _ in 0..count {
        let slot = args.int().ok().and_then(|slot| u16::try_from(slot).ok());
        let slot = slot.filter(|&slot| usize::from(slot) < SLOTS);
        let slot = slot.ok_or(CmdError::new("ERR Invalid or out of range slot"))?;
        if !own.contains(&slot) {
            return Err(format!("ERR slot {slot} not handled by this node").into());
        } else if !slots.insert(slot) {
            return Err(CmdError::new("ERR duplicate slot number"));
        }
    }
    Ok(())
}

/// The slots whose keys are here: outside a cluster, all.
fn own_slots(cx: &Cx<'_>) -> BTreeSet<u16> {
    let routes = cx.engine.routing.as_ref().map(|routes| routes.load());
    let is_own = |&slot: &u16| {
        let route = routes.as_ref().map_or(Route::Mine, |it| it.table.slots[usize::from(slot)]);
        matches!(route, Route::Mine | Route::MigratingTo(_) | Route::MyMasters(_))
    };
    (0..SLOTS as u16).filter(is_own).collect()
}

const STOP: Spec = steering(Spec::new("stop", stop), 2).doc(
    "8.6.0",
    "",
    "Stops measuring, and keeps the results.",
);

fn stop(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if cx.engine.end_hot_keys() {
        out.ok()
    } else {
        out.null()
    }
    Ok(())
}

const RESET: Spec = steering(Spec::new("reset", reset), 2).doc(
    "8.6.0",
    "",
    "Frees the results, once measuring has stopped.",
);

fn reset(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if is_running(cx) {
        return Err(CmdError::new("ERR hotkey tracking session in progress, stop tracking first"));
    }
    cx.engine.restart_hot_keys(None);
    out.ok();
    Ok(())
}

// The shared gate keeps a new survey from starting meanwhile.
const GET: Spec = steering(Spec::new("get", get), 2)
    .scope(Scope::Walk)
    .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
    .doc("8.6.0", "", "Gives the hottest keys so far, and the totals to compare them with.");

fn get(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let Some(survey) = cx.engine.hot_keys_survey() else {
        out.null();
        return Ok(());
    };
    let (hot_keys, request) = (&cx.engine.hot_keys, &survey.request);
    let figures = figures(cx, &survey, hot_keys.totals());
    out.array(1);
    out.map(3 + figures.len() + usize::from(request.by_time) + usize::from(request.by_bytes));
    out.bulk("tracking-active");
    out.int(survey.end.is_none().into());
    out.bulk("sample-ratio");
    out.int(request.sample_ratio.into());
    out.bulk("selected-slots");
    reply_ranges(
        out,
        &if request.slots.is_empty() { own_slots(cx) } else { request.slots.clone() },
    );
    for (name, figure) in figures {
        out.bulk(name);
        out.count(figure as usize);
    }
    if request.by_time {
        reply_keys(out, "by-cpu-time-us", &hot_keys.by_time(request.count), 1000);
    }
    if request.by_bytes {
        reply_keys(out, "by-net-bytes", &hot_keys.by_bytes(request.count), 1);
    }
    Ok(())
}

fn figures(cx: &Cx<'_>, survey: &Survey, totals: Totals) -> Vec<(&'static str, u64)> {
    let (Survey { request, start, end }, Totals { all, selected, sampled, .. }) = (survey, totals);
    let end = end.unwrap_or_else(|| cx.engine.moment());
    let has_slots = !request.slots.is_empty();
    let is_sampled = has_slots && request.sample_ratio > 1;
    let micros = |cost: Cost| cost.nanos / 1000;
    let millis = |from: Duration, to: Duration| to.saturating_sub(from).as_millis() as u64;
    let (before, after) = (start.processor, end.processor);
    [
        (is_sampled, "sampled-commands-selected-slots-us", micros(sampled)),
        (has_slots, "all-commands-selected-slots-us", micros(selected)),
        (true, "all-commands-all-slots-us", micros(all)),
        (is_sampled, "net-bytes-sampled-commands-selected-slots", sampled.bytes),
        (has_slots, "net-bytes-all-commands-selected-slots", selected.bytes),
        (true, "net-bytes-all-commands-all-slots", all.bytes),
        (true, "collection-start-time-unix-ms", start.time.as_millis() as u64),
        (true, "collection-duration-ms", millis(start.time, end.time)),
        (request.by_time, "total-cpu-time-user-ms", millis(before.user, after.user)),
        (request.by_time, "total-cpu-time-sys-ms", millis(before.system, after.system)),
        (request.by_bytes, "total-net-bytes", sampled.bytes),
    ]
    .into_iter()
    .filter_map(|(is_shown, name, figure)| is_shown.then_some((name, figure)))
    .collect()
}

fn reply_ranges(out: &mut ReplyBuf, slots: &BTreeSet<u16>) {
    let slots = Vec::from_iter(slots.iter().copied());
    let runs = slots.chunk_by(|slot, next| slot + 1 == *next);
    let ranges: Vec<RangeInclusive<u16>> = runs.map(|run| run[0]..=run[run.len() - 1]).collect();
    out.array(ranges.len());
    for (first, last) in ranges.into_iter().map(RangeInclusive::into_inner) {
        let ends = &[first, last][..if first == last { 1 } else { 2 }];
        out.array(ends.len());
        ends.iter().for_each(|&slot| out.int(slot.into()));
    }
}

fn reply_keys(out: &mut ReplyBuf, title: &str, keys: &[(Vec<u8>, u64)], unit: u64) {
    out.bulk(title);
    out.array(2 * keys.len());
    for (key, weight) in keys {
        out.bulk(key);
        out.count((weight / unit) as usize);
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;
    use crate::transcript::{Rig, check};
    use crate::{Route, Routing};

    #[test]
    fn traffic_is_shared_among_the_keys_of_each_command() {
        check(
            r#"
            a> HOTKEYS GET                                | $-1
            a> HOTKEYS STOP                               | $-1
            a> HOTKEYS START METRICS 1 NET COUNT 4        | +OK
            a> HOTKEYS RESET                              | -ERR hotkey tracking session in progress, stop tracking first
            b> SET a 1                                    | +OK
            b> GET a                                      | $1 1
            b> MSET b 1 c 2                               | +OK
            b> GET nokey                                  | $-1
            b> PING                                       | +PONG
            clock +7ms
            a> HOTKEYS GET | *1 *18 $15 tracking-active :1 $12 sample-ratio :1 $14 selected-slots *1 *2 :0 :16383 $25 all-commands-all-slots-us :0 $32 net-bytes-all-commands-all-slots :135 $29 collection-start-time-unix-ms :1700000000000 $22 collection-duration-ms :7 $15 total-net-bytes :135 $12 by-net-bytes *8 $1 a :59 $5 nokey :29 $1 b :23 $1 c :23
            b> EVAL "return redis.call('get','inner')" 1 declared | $-1
            a> HOTKEYS STOP                               | +OK
            b> GET a                                      | $1 1
            a> HOTKEYS GET | *1 *18 $15 tracking-active :0 ... *8 $8 declared :79 $1 a :59 $5 nokey :29 $1 b :23
            a> INFO hotkeys                               | $... hotkeys-tracking-active:0 hotkeys-cmd-cpu-time:0
            a> HOTKEYS RESET                              | +OK
            a> HOTKEYS GET                                | $-1
            a> INFO hotkeys                               | $11 # Hotkeys
            "#,
        );
    }

    #[test]
    fn it_ends_by_itself_after_its_duration() {
        check(
            r"
            a> HOTKEYS START METRICS 2 CPU NET DURATION 2 | +OK
            a> GET early                                  | $-1
            clock +2500ms
            a> GET late                                   | $-1
            a> HOTKEYS GET | *1 *24 $15 tracking-active :0 ... collection-duration-ms :2000 ... by-cpu-time-us *2 $5 early :0 $12 by-net-bytes *2 $5 early :29
            a> HOTKEYS STOP                               | $-1
            ",
        );
    }

    #[test]
    fn in_a_cluster_it_can_keep_to_some_slots() {
        let mut settings = Settings::default();
        settings.cluster_enabled = true;
        let (mut rig, mut routing) = (Rig::new(settings), Routing::default());
        routing.is_down = false;
        routing.slots[..16000].fill(Route::Mine);
        rig.engine.alone(|cx| cx.set_routing(routing));
        rig.check(
            r"
            a> HOTKEYS START METRICS 1 NET SLOTS 1 16383        | -ERR slot 16383 not handled by this node
            a> HOTKEYS START METRICS 1 NET SLOTS 2 1 1          | -ERR duplicate slot number
            a> HOTKEYS START METRICS 1 NET SLOTS 2 1            | -ERR not enough slot numbers provided
            a> HOTKEYS START METRICS 1 NET SLOTS 4 15495 2 1 3  | +OK
            a> GET a                                            | $-1
            a> GET b                                            | $-1
            a> HOTKEYS GET | *1 *22 ... selected-slots *2 *2 :1 :3 *1 :15495 ... net-bytes-all-commands-selected-slots :25 $32 net-bytes-all-commands-all-slots :50 ... by-net-bytes *2 $1 a :25
            a> HOTKEYS STOP                                     | +OK
            a> HOTKEYS START METRICS 1 CPU                      | +OK
            a> HOTKEYS GET                                      | *1 *20 ... selected-slots *1 *2 :0 :15999 ...
            ",
        );
    }
}
