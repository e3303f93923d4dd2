//! Storing several strings at one instant.

use resp_proto::parse_int;

use super::write::{Presence, Write, overwrite};
use crate::commands::deadline::Expiry;
use crate::commands::deadline::Lifetime;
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
    let lifetime = expiry.unwrap_or(Expiry::Persist).lifetime(cx.present(), &args)?;
    let is_allowed =
        presence.is_none_or(|presence| pairs.clone().all(|(key, _)| presence.holds(&cx.slot(key))));
    if is_allowed {
        let is_timed = matches!(lifetime, Lifetime::Until(_));
        let event = if is_timed { Event::SetAfterExpire } else { Event::Set };
        pairs.for_each(|(key, value)| Write { key, value, lifetime }.perform(cx, event));
    }
    out.int(is_allowed.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn all_keys_are_written_or_none() {
        check(
            r"
            a> MSET k 1 j 2 k 3    | +OK
            a> MSETNX i 1 k 1      | :0
            a> MSETEX 2 k 1 i 1 XX | :0
            a> MSETEX 2 i 1 k 1 NX | :0
            a> MGET i j k          | *3 $-1 $1 2 $1 3
            a> MSETNX i 1 i 2      | :1
            journal                | SELECT 0; MSET k 1 j 2 k 3; MSETNX i 1 i 2
            ",
        );
    }

    #[test]
    fn msetex_journals_each_key_with_its_deadline() {
        check(
            r"
            a> MSETEX 2 k 1 j 2 PX 5 NX | :1
            journal                     | MULTI; SELECT 0; SET k 1 PXAT 1700000000005; SET j 2 PXAT ...5; EXEC
            a> MSETEX 1 k 3 KEEPTTL     | :1
            a> MSETEX 2 j 1 i 1 PXAT 1  | :1
            journal                     | SET k 3 KEEPTTL; DEL j
            clock +6ms
            a> MGET i j k               | *3 $-1 $-1 $-1
            ",
        );
    }

    #[test]
    fn malformed_pairs_are_refused() {
        check(
            r"
            a> MSET k 1 j            | -ERR wrong number of arguments for 'mset' command
            a> MSETEX 0 k 1          | -ERR invalid numkeys value
            a> MSETEX 2147483648 k 1 | -ERR invalid numkeys value
            a> MSETEX 2147483647 k 1 | -ERR wrong number of key-value pairs
            a> MSETEX 2 k 1 j        | -ERR wrong number of key-value pairs
            a> MSETEX 1 k 1 GET      | -ERR syntax error
            a> MSETEX 1 k 1 XX EX 0  | -ERR invalid expire time in 'msetex' command
            journal |
            ",
        );
    }
}
