//! Reading a list.

use super::{end_by_sign, list, place};
use crate::commands::collection::{
    at_least, index_range, negatable, reply_element, reply_element_or_null,
};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[LLEN, LINDEX, LRANGE, LPOS];

const ZERO_RANK: CmdError = CmdError::new(
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use \
     negative to start from the end of the list",
);
const BAD_COUNT: CmdError = CmdError::new("ERR COUNT can't be negative");
const BAD_MAXLEN: CmdError = CmdError::new("ERR MAXLEN can't be negative");

const LLEN: Spec = Spec::new("llen", llen)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("1.0.0", "key", "Counts the elements of a list.");

fn llen(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(list(cx, args.key()?)?.len());
    Ok(())
}

const LINDEX: Spec = Spec::new("lindex", lindex)
    .arity(3)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc("1.0.0", "key index:int", "Gives the element at an index of a list.");

fn lindex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let list = list(cx, args.key()?)?;
    // A missing key outranks a bad index.
    let element = if list.is_empty() { None } else { list.get(place(args.int()?, list.len())) };
    reply_element_or_null(out, element);
    Ok(())
}

const LRANGE: Spec = Spec::new("lrange", lrange)
    .arity(4)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .doc(
        "1.0.0",
        "key start:int stop:int",
        "Gives a list's elements from one index through another.",
    );

fn lrange(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, first, last) = (args.key()?, args.int()?, args.int()?);
    let list = list(cx, key)?;
    let range = index_range(first, last, list.len());
    out.array(range.len());
    for element in list.iter_from(range.start).take(range.len()) {
        reply_element(out, element);
    }
    Ok(())
}

const LPOS: Spec =
    Spec::new("lpos", lpos).arity(-3).flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ).doc(
        "6.0.6",
        "key element [RANK rank:int] [COUNT num-matches:int] [MAXLEN len:int]",
        "Finds the indexes at which a list has an element.",
    );

fn lpos(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, text) = (args.key()?, args.bytes()?);
    let (mut rank, mut count, mut within) = (1, None, usize::MAX);
    let zero_is_all = |limit| if limit == 0 { usize::MAX } else { limit };
    while !args.is_empty() {
        if args.flag("RANK") {
            rank = Some(negatable(&mut args)?).filter(|&rank| rank != 0).ok_or(ZERO_RANK)?;
        } else if args.flag("COUNT") {
            count = Some(zero_is_all(at_least(&mut args, 0, BAD_COUNT)?));
        } else if args.flag("MAXLEN") {
            within = zero_is_all(at_least(&mut args, 0, BAD_MAXLEN)?);
        } else {
            return Err(CmdError::SYNTAX);
        }
    }
    let positions = list(cx, key)?.positions(text.into(), end_by_sign(rank), within);
    let mut positions = positions.skip(rank.unsigned_abs() as usize - 1);
    if let Some(count) = count {
        let start = out.mark();
        let found = positions.take(count).map(|index| out.count(index)).count();
        out.array_at(start, found);
    } else if let Some(index) = positions.next() {
        out.count(index);
    } else {
        out.null();
    }
    Ok(())
}
