//! Making Bloom filters, adding to them and asking them.

use resp_proto::parse_int;
use store_core::{Bloom, FilterError};

use super::options::{
    EXPANSIONS, MAX_CAPACITY, after, in_range, int_within, items, next_option, next_word,
};
use super::{Kind, add_to, adding, exists, mexists, reading};
use crate::commands::prelude::*;
use crate::number::parse_double;
use crate::settings::{ErrorRate, Settings};

pub const COMMANDS: &[Spec] = &[RESERVE, ADD, MADD, INSERT, EXISTS, MEXISTS, CARD];

impl Kind for Bloom {
    const LOADCHUNK: &str = "BF.LOADCHUNK";
    const CANNOT_CREATE: CmdError = CmdError::new("ERR could not create filter");
}

/// What a new filter is to be like.
struct Plan {
    error_rate: ErrorRate,
    capacity: u64,
    expansion: u32,
    scales: bool,
}

impl Plan {
    fn usual(settings: &Settings) -> Self {
        Self {
            error_rate: settings.bf_error_rate,
            capacity: settings.bf_initial_size.into(),
            expansion: settings.bf_expansion_factor,
            scales: settings.bf_expansion_factor > 0,
        }
    }

    fn build(&self) -> Result<Bloom, FilterError> {
        Bloom::new(self.capacity, self.error_rate.get(), self.expansion, self.scales)
    }
}

const RESERVE: Spec = adding(Spec::new("bf.reserve", reserve), -4).flags(&[Flag::Fast]).doc(
    "1.0.0",
    "key error_rate:float capacity:int [EXPANSION expansion:int] [NONSCALING]",
    "Makes an empty Bloom filter with a chosen rate of false positives.",
);

fn reserve(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 6 {
        return Err(args.wrong_arity());
    }
    let (key, mut plan) = (args.key()?, Plan::usual(cx.settings()));
    let rate = parse_double(args.bytes()?).ok_or(CmdError::new("ERR bad error rate"))?;
    plan.error_rate = ErrorRate::new(rate)
        .ok_or(CmdError::new("ERR error rate must be in the range (0.000000, 1.000000)"))?;
    let capacity = parse_int(args.bytes()?).ok_or(CmdError::new("ERR bad capacity"))?;
    plan.capacity = in_range(capacity, 1..=MAX_CAPACITY, "ERR capacity")? as u64;
    plan.scales &= after(args.rest(), "NONSCALING").is_none();
    if let Some(words) = after(args.rest(), "EXPANSION") {
        let word = words.first().ok_or(CmdError::new("ERR no expansion"))?;
        let expansion = parse_int(word).ok_or(CmdError::new("ERR bad expansion"))?;
        if expansion != 0 && !plan.scales {
            return Err(CmdError::new("Nonscaling filters cannot expand"));
        }
        plan.expansion = in_range(expansion, EXPANSIONS, "ERR expansion")? as u32;
    }
    super::reserve(cx, key, plan.build(), out)
}

const ADD: Spec = adding(Spec::new("bf.add", add), 3).doc(
    "1.0.0",
    "key item",
    "Adds an item to a Bloom filter, and says whether it was certainly new.",
);

fn add(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let item = args.rest()[1];
    let new = |settings: &Settings| Some(Plan::usual(settings).build());
    add_to(cx, args, new, |filter| {
        filter.add(item).inspect(|&is_new| out.bool(is_new)).map_err(refusal)
    })
}

const MADD: Spec = adding(Spec::new("bf.madd", madd), -3).doc(
    "1.0.0",
    "key item...",
    "Is BF.ADD for several items.",
);

fn madd(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let items = &args.rest()[1..];
    let new = |settings: &Settings| Some(Plan::usual(settings).build());
    add_to(cx, args, new, |filter| Ok(add_each(filter, items, out)))
}

const INSERT: Spec = adding(Spec::new("bf.insert", insert), -4).doc(
    "1.0.0",
    "key [CAPACITY capacity:int] [ERROR error:float] [EXPANSION expansion:int] [NOCREATE] \
     [NONSCALING] ITEMS item...",
    "Is BF.MADD, with the options of BF.RESERVE for a filter that is missing.",
);

#[derive(Clone, Copy)]
enum InsertOption {
    Capacity,
    Error,
    Expansion,
    NoCreate,
    NonScaling,
    Items,
}

fn insert(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    use InsertOption::*;
    const STARTS: &[(&str, InsertOption)] = &[
        ("I", Items),
        ("C", Capacity),
        ("ER", Error),
        ("E", Expansion),
        ("NOC", NoCreate),
        ("N", NonScaling),
    ];
    let (mut options, mut plan, mut may_create) = (args.clone(), Plan::usual(cx.settings()), true);
    options.key()?;
    let items = loop {
        match next_option(&mut options, STARTS)? {
            Capacity => {
                let capacity = int_within(next_word(&mut options)?, 1..=MAX_CAPACITY);
                plan.capacity = capacity.ok_or(CmdError::new("Bad capacity"))? as u64;
            }
            Error => {
                let rate = parse_double(next_word(&mut options)?).and_then(ErrorRate::new);
                plan.error_rate = rate.ok_or(CmdError::new("Bad error rate"))?;
            }
            Expansion => {
                let expansion = int_within(next_word(&mut options)?, EXPANSIONS);
                plan.expansion = expansion.ok_or(CmdError::new("Bad expansion"))? as u32;
            }
            NoCreate => may_create = false,
            NonScaling => plan.scales = false,
            Items => break items(&options)?,
        }
    };
    add_to(
        cx,
        args,
        |_| may_create.then(|| plan.build()),
        |filter| Ok(add_each(filter, items, out)),
    )
}

/// Says whether any item was new. The reply ends early, with an error, at one that finds no room.
fn add_each(filter: &mut Bloom, items: &[&[u8]], out: &mut ReplyBuf) -> bool {
    let (start, mut answered, mut has_changed) = (out.mark(), 0, false);
    for item in items {
        let outcome = filter.add(item);
        match outcome {
            Ok(is_new) => out.bool(is_new),
            Err(error) => out.error(refusal(error).as_bytes()),
        }
        answered += 1;
        has_changed |= outcome == Ok(true);
        if outcome == Err(FilterError::Full) {
            break;
        }
    }
    out.array_at(start, answered);
    has_changed
}

fn refusal(error: FilterError) -> CmdError {
    CmdError::new(match error {
        FilterError::Full => "ERR non scaling filter is full",
        _ => "ERR problem inserting into filter",
    })
}

const EXISTS: Spec = reading(Spec::new("bf.exists", exists::<Bloom>), 3).flags(&[Flag::Brief]).doc(
    "1.0.0",
    "key item",
    "Says whether an item may have been added to a Bloom filter.",
);

const MEXISTS: Spec = reading(Spec::new("bf.mexists", mexists::<Bloom>), -3)
    .flags(&[Flag::Brief])
    .doc("1.0.0", "key item...", "Is BF.EXISTS for several items.");

const CARD: Spec = reading(Spec::new("bf.card", card), 2).flags(&[Flag::Fast]).doc(
    "2.4.4",
    "key",
    "Counts the items that a Bloom filter took as new.",
);

fn card(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let items = cx.read(args.key()?).map_or(Ok(0), |entry| entry.filter().map(Bloom::items))?;
    out.int(items as i64);
    Ok(())
}
