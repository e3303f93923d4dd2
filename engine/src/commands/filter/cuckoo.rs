//! Making cuckoo filters, adding to them, asking them and deleting from them.

use std::ops::RangeInclusive;

use resp_proto::{Protocol, parse_int};
use store_core::{Cuckoo, CuckooShape, Filter, FilterError};

use super::options::{EXPANSIONS, MAX_CAPACITY, after, in_range, items, next_option, next_word};
use super::{Kind, add_to, adding, exists, filter_if_any, mexists, reading, writing};
use crate::commands::prelude::*;
use crate::settings::Settings;

pub const COMMANDS: &[Spec] =
    &[RESERVE, ADD, ADDNX, INSERT, INSERTNX, EXISTS, MEXISTS, COUNT, DEL, COMPACT];

const BAD_CAPACITY: CmdError = CmdError::new("Bad capacity");

impl Kind for Cuckoo {
    const LOADCHUNK: &str = "CF.LOADCHUNK";
    const CANNOT_CREATE: CmdError = CmdError::new("ERR Could not create filter");
}

fn usual_shape(settings: &Settings) -> CuckooShape {
    CuckooShape {
        bucket_size: settings.cf_bucket_size,
        max_moves: settings.cf_max_iterations,
        expansion: settings.cf_expansion_factor,
    }
}

/// A capacity must make two buckets; an error names that as `least`.
fn checked_capacity(capacity: i64, bucket_size: u16, least: &str) -> Result<u64, CmdError> {
    if (2 * i64::from(bucket_size)..=MAX_CAPACITY).contains(&capacity) {
        return Ok(capacity as u64);
    }
    Err(format!("Capacity must be in the range [{least}, {MAX_CAPACITY}]").into())
}

const RESERVE: Spec = adding(Spec::new("cf.reserve", reserve), -3).flags(&[Flag::Fast]).doc(
    "1.0.0",
    "key capacity:int [BUCKETSIZE bucketsize:int] [MAXITERATIONS maxiterations:int] \
     [EXPANSION expansion:int]",
    "Makes an empty cuckoo filter.",
);

fn reserve(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if !args.len().is_multiple_of(2) {
        return Err(args.wrong_arity());
    }
    let (key, usual) = (args.key()?, usual_shape(cx.settings()));
    let capacity = parse_int(args.bytes()?).ok_or(BAD_CAPACITY)?;
    let option = |name: &str, range: RangeInclusive<i64>, usual: u16| {
        let Some(words) = after(args.rest(), name) else { return Ok(usual) };
        let value = words.first().and_then(|word| parse_int(word));
        let value = value.ok_or_else(|| format!("Couldn't parse {name}"))?;
        in_range(value, range, &format!("{name}: value")).map(|value| value as u16)
    };
    let shape = CuckooShape {
        max_moves: option("MAXITERATIONS", 1..=65535, usual.max_moves)?,
        bucket_size: option("BUCKETSIZE", 1..=255, usual.bucket_size)?,
        expansion: option("EXPANSION", EXPANSIONS, usual.expansion)?,
    };
    let capacity = checked_capacity(capacity, shape.bucket_size, "2 * BUCKETSIZE")?;
    super::reserve(cx, key, Cuckoo::new(capacity, shape), out)
}

/// What to do with an item that the filter seems to hold already.
#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    Add,
    Skip,
}

/// Says whether `item` was added.
#[inline]
fn add_item(filter: &mut Cuckoo, item: &[u8], repeats: Repeats) -> Result<bool, FilterError> {
    if repeats == Repeats::Skip && filter.contains(item) {
        return Ok(false);
    }
    filter.add(item).map(|()| true)
}

/// As in Redis, a filter with that many layers takes nothing more, even where it has room.
fn check_layers(filter: &Cuckoo, max_layers: usize) -> Result<(), CmdError> {
    let may_add = filter.layer_count() < max_layers;
    may_add.then_some(()).ok_or(CmdError::new("Maximum expansions reached"))
}

const ADD: Spec = adding(Spec::new("cf.add", |cx, args, out| add(cx, args, out, Repeats::Add)), 3)
    .doc("1.0.0", "key item", "Adds an item to a cuckoo filter, even if it is there already.");

const ADDNX: Spec = adding(
    Spec::new("cf.addnx", |cx, args, out| add(cx, args, out, Repeats::Skip)),
    3,
)
.doc("1.0.0", "key item", "Adds an item to a cuckoo filter that certainly lacks it.");

fn add(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    repeats: Repeats,
) -> Result<(), CmdError> {
    let (item, max_layers) = (args.rest()[1], cx.settings().cf_max_expansions);
    let new = |settings: &Settings| {
        Some(Cuckoo::new(settings.cf_initial_size.into(), usual_shape(settings)))
    };
    add_to(cx, args, new, |filter| {
        check_layers(filter, max_layers)?;
        add_item(filter, item, repeats).inspect(|&is_added| out.bool(is_added)).map_err(|error| {
            let is_full = error == FilterError::Full;
            CmdError::new(if is_full { "Filter is full" } else { "ERR Insufficient memory" })
        })
    })
}

const fn inserting(spec: Spec, summary: &'static str) -> Spec {
    adding(spec, -4).doc("1.0.0", "key [CAPACITY capacity:int] [NOCREATE] ITEMS item...", summary)
}

const INSERT: Spec = inserting(
    Spec::new("cf.insert", |cx, args, out| insert(cx, args, out, Repeats::Add)),
    "Is CF.ADD for several items, with a capacity for a filter that is missing.",
);

const INSERTNX: Spec = inserting(
    Spec::new("cf.insertnx", |cx, args, out| insert(cx, args, out, Repeats::Skip)),
    "Is CF.ADDNX for several items, with a capacity for a filter that is missing.",
);

#[derive(Clone, Copy)]
enum InsertOption {
    Capacity,
    NoCreate,
    Items,
}

fn insert(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    repeats: Repeats,
) -> Result<(), CmdError> {
    use InsertOption::*;
    let (shape, max_layers) = (usual_shape(cx.settings()), cx.settings().cf_max_expansions);
    let (mut capacity, mut may_create) = (cx.settings().cf_initial_size.into(), true);
    let mut options = args.clone();
    options.key()?;
    let items = loop {
        match next_option(&mut options, &[("I", Items), ("C", Capacity), ("N", NoCreate)])? {
            Capacity => {
                let asked = parse_int(next_word(&mut options)?).ok_or(BAD_CAPACITY)?;
                // In a journal the filter exists by now, and may have had other settings.
                let bucket_size = if cx.is_replay() { 1 } else { shape.bucket_size };
                capacity = checked_capacity(asked, bucket_size, "cf-bucket-size * 2")?;
            }
            NoCreate => may_create = false,
            Items => break items(&options)?,
        }
    };
    let new = |_: &Settings| may_create.then(|| Cuckoo::new(capacity, shape));
    add_to(cx, args, new, |filter| {
        check_layers(filter, max_layers)?;
        let answers_in_booleans = repeats == Repeats::Add && out.protocol() == Protocol::Resp3;
        let mut has_changed = false;
        out.array(items.len());
        for item in items {
            let outcome = add_item(filter, item, repeats);
            has_changed |= outcome == Ok(true);
            if answers_in_booleans {
                out.bool(outcome.is_ok());
            } else {
                out.int(outcome.map_or(-1, i64::from));
            }
        }
        Ok(has_changed)
    })
}

const EXISTS: Spec = reading(Spec::new("cf.exists", exists::<Cuckoo>), 3)
    .flags(&[Flag::Brief])
    .doc("1.0.0", "key item", "Says whether a cuckoo filter may hold an item.");

const MEXISTS: Spec = reading(Spec::new("cf.mexists", mexists::<Cuckoo>), -3)
    .flags(&[Flag::Brief])
    .doc("1.0.0", "key item...", "Is CF.EXISTS for several items.");

const COUNT: Spec = reading(Spec::new("cf.count", count), 3).flags(&[Flag::Brief]).doc(
    "1.0.0",
    "key item",
    "Counts the copies of an item in a cuckoo filter, or more.",
);

fn count(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, item) = (args.key()?, args.bytes()?);
    out.count(filter_if_any::<Cuckoo>(cx, key).map_or(0, |filter| filter.count(item)));
    Ok(())
}

const DEL: Spec = writing(Spec::new("cf.del", del), 3).flags(&[Flag::Brief]).doc(
    "1.0.0",
    "key item",
    "Deletes one copy of an item that was added to a cuckoo filter.",
);

fn del(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, item, reclaimer) = (args.key()?, args.bytes()?, cx.engine.keyspace.reclaimer());
    let mut slot = cx.slot(key);
    let Ok(Some(filter)) = slot.edit_filter::<Cuckoo>() else {
        return Err(CmdError::new("Not found"));
    };
    let is_deleted = filter.delete(item, reclaimer);
    if is_deleted {
        cx.changed(key, Event::Filter);
    }
    out.bool(is_deleted);
    Ok(())
}

/// Redis calls this a read, though it changes the filter and is replicated.
const COMPACT: Spec = writing(Spec::new("cf.compact", compact), 2).doc(
    "1.0.0",
    "key",
    "Moves a cuckoo filter's items into as few of its sub-filters as will take them.",
);

fn compact(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, reclaimer) = (args.key()?, cx.engine.keyspace.reclaimer());
    let mut slot = cx.slot(key);
    let Ok(Some(filter)) = slot.edit_filter::<Cuckoo>() else {
        return Err(CmdError::new("Cuckoo filter was not found"));
    };
    filter.compact(reclaimer);
    cx.changed(key, Event::Filter);
    out.ok();
    Ok(())
}
