//! Storing several strings at one instant.

use resp_proto::parse_int;

use super::write::{Presence, Write, overwrite};
use crate::commands::deadline::Expiry;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[MSET, MSETNX, MSETEX];

const BAD_KEY_COUNT: CmdError = CmdError::new("ERR invalid numkeys value");
const TOO_FEW_PAIRS: CmdError = CmdError::new("ERR wrong number of key-value pairs");

const SPLIT_BY_SHARD: &[&str] = &["request_policy:multi_shard", "response_policy:all_succeeded"];

/// The next `count` keys, each with its value.
#[inline]
fn pairs<'a>(
    args: &Args<'a>,
    count: usize,
) -> impl Iterator<Item = (Key<'a>, &'a [u8])> + Clone + use<'a> {
    let mut args = args.clone();
    (0..count).map_while(move |_| Some((args.key().ok()?, args.bytes().ok()?)))
}

/// The number of pairs in a command that has nothing else.
#[inline]
fn count_pairs(args: &Args<'_>) -> Result<usize, CmdError> {
    if args.len().is_multiple_of(2) { Ok(args.len() / 2) } else { Err(args.wrong_arity()) }
}

const MSET: Spec = Spec::new("mset", mset)
    .arity(-3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .keys(KeySpec::range(1, -1, KeyUse::OVERWRITE).step(2))
    .tips(SPLIT_BY_SHARD)
    .doc("1.0.1", "(key value)...", "Stores several strings at one instant.");

fn mset(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    pairs(&args, count_pairs(&args)?).for_each(|(key, value)| overwrite(cx, key, value));
    out.ok();
    Ok(())
}

const MSETNX: Spec = Spec::new("msetnx", msetnx)
    .arity(-3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .keys(KeySpec::range(1, -1, KeyUse::CREATE).step(2))
    .doc("1.0.1", "(key value)...", "Stores several strings, or none if any of the keys exists.");

fn msetnx(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let pairs = pairs(&args, count_pairs(&args)?);
    let is_allowed = pairs.clone().all(|(key, _)| !cx.slot(key).exists());
    if is_allowed {
        pairs.for_each(|(key, value)| overwrite(cx, key, value));
    }
    out.int(is_allowed.into());
    Ok(())
}

const MSETEX: Spec = Spec::new("msetex", msetex)
    .arity(-4)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .keys(KeySpec::counted(1, KeyUse::OVERWRITE).step(2))
    .tips(SPLIT_BY_SHARD)
    .doc(
        "8.4.0",
        "numkeys:int (key value)... [NX | XX] [EX seconds:int | PX milliseconds:int \
         | EXAT unix-time-seconds:time | PXAT unix-time-milliseconds:time | KEEPTTL]",
        "Stores several strings with one deadline, perhaps only if all or none of the keys exist.",
    );

fn msetex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let count = parse_int(args.bytes()?).filter(|count| (1..=i32::MAX.into()).contains(count));
    let count = count.ok_or(BAD_KEY_COUNT)? as usize;
    let pairs = pairs(&args, count);
    for _ in 0..count * 2 {
        args.bytes().map_err(|_| TOO_FEW_PAIRS)?;
    }
    let (mut presence, mut expiry) = (None, None);
    while !args.is_empty() {
        if !Presence::take(&mut presence, &mut args)? {
            expiry = Some(Expiry::take_after(expiry, &mut args, Expiry::KeepTtl)?);
        }
    }
    let lifetime = expiry.unwrap_or(Expiry::Persist).lifetime(cx.now(), &args)?;
    let is_allowed =
        presence.is_none_or(|presence| pairs.clone().all(|(key, _)| presence.holds(&cx.slot(key))));
    if is_allowed {
        pairs.for_each(|(key, value)| Write { key, value, lifetime }.perform(cx));
    }
    out.int(is_allowed.into());
    Ok(())
}
