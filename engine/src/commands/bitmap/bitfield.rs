//! Integers of any width, packed into a string.

use resp_proto::parse_int;
use smallvec::SmallVec;
use store_core::bitmap::{Field, Overflow};

use super::{bit_offset, edit_bits};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[BITFIELD, BITFIELD_RO];

const BAD_TYPE: CmdError = CmdError::new(
    "ERR Invalid bitfield type. Use something like i16 u8. \
     Note that u64 is not supported but i64 is.",
);
const BAD_OVERFLOW: CmdError = CmdError::new("ERR Invalid OVERFLOW type specified");
const ONLY_GET: CmdError = CmdError::new("ERR BITFIELD_RO only supports the GET subcommand");

const BITFIELD: Spec = Spec::new("bitfield", bitfield)
    .arity(-2)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Brief])
    .keys(KeySpec::at(1, KeyUse::READ_WRITE).usage_by(bitfield_usage))
    .doc(
        "3.2.0",
        "key [GET encoding offset:int | [OVERFLOW (WRAP | SAT | FAIL)] \
         (SET encoding offset:int value:int | INCRBY encoding offset:int increment:int)]...",
        "Reads, sets and adds to integers of any width within a string.",
    );

fn bitfield_usage(words: &[&[u8]]) -> KeyUse {
    let mut rest = &words[2..];
    loop {
        rest = match rest {
            [] => return KeyUse::READ,
            [word, _, _, later @ ..] if word.eq_ignore_ascii_case(b"GET") => later,
            [word, _, later @ ..] if word.eq_ignore_ascii_case(b"OVERFLOW") => later,
            _ => return KeyUse::READ_WRITE,
        }
    }
}

fn bitfield(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut steps) = (args.key()?, Steps::new());
    let Some(written_bits) = parse(cx, args, &mut steps)? else {
        return read_fields(cx, key, &steps, out);
    };
    let mut slot = cx.slot(key);
    let (bytes, has_grown) = edit_bits(&mut slot, written_bits)?;
    let mut has_changed = false;
    out.array(steps.len());
    for &Step { verb, field, offset, operand, overflow } in &steps {
        let old = field.get(bytes, offset);
        let new = match verb {
            Verb::Get => Some(old),
            Verb::Set => field.fit(value_to_set(field, operand), overflow),
            Verb::IncrBy => field.fit(i128::from(old) + i128::from(operand), overflow),
        };
        let Some(new) = new else {
            out.null();
            continue;
        };
        if new != old || (has_grown && verb != Verb::Get) {
            field.set(bytes, offset, new);
            has_changed = true;
        }
        out.int(if verb == Verb::Set { old } else { new });
    }
    if has_changed || has_grown {
        cx.changed(key, if has_changed { Event::SetBit } else { Event::Unannounced });
    }
    Ok(())
}

/// Redis takes some negative values as too large for the field: all of them if it is unsigned, and
/// otherwise those whose distance from its maximum overflows.
fn value_to_set(field: Field, value: i64) -> i128 {
    let (min, max) = field.range().into_inner();
    let is_too_large = value < min && (min == 0 || max.checked_sub(value).is_none());
    if is_too_large { value.cast_unsigned().into() } else { value.into() }
}

const BITFIELD_RO: Spec = Spec::new("bitfield_ro", bitfield_ro)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc(
        "6.0.0",
        "key [GET encoding offset:int]...",
        "Reads integers of any width within a string.",
    );

fn bitfield_ro(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut steps) = (args.key()?, Steps::new());
    match parse(cx, args, &mut steps)? {
        Some(_) => Err(ONLY_GET),
        None => read_fields(cx, key, &steps, out),
    }
}

fn read_fields(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    steps: &[Step],
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let slot = cx.slot_to_read(key);
    let bytes = slot.string()?.map_or(&[][..], |value| value.bytes());
    out.array(steps.len());
    steps.iter().for_each(|step| out.int(step.field.get(bytes, step.offset)));
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Get,
    Set,
    IncrBy,
}

struct Step {
    verb: Verb,
    field: Field,
    offset: usize,
    operand: i64,
    overflow: Overflow,
}

type Steps = SmallVec<[Step; 8]>;

/// Fills `steps`. If any writes, gives how many bits the string needs.
fn parse(cx: &Cx<'_>, mut args: Args<'_>, steps: &mut Steps) -> Result<Option<usize>, CmdError> {
    const VERBS: &[(&str, Verb)] =
        &[("GET", Verb::Get), ("SET", Verb::Set), ("INCRBY", Verb::IncrBy)];
    const OVERFLOWS: &[(&str, Overflow)] =
        &[("WRAP", Overflow::Wrap), ("SAT", Overflow::Saturate), ("FAIL", Overflow::Fail)];

    let (mut overflow, mut written_bits) = (Overflow::Wrap, None);
    while !args.is_empty() {
        if args.len() > 1 && args.flag("OVERFLOW") {
            overflow = args.one_of(OVERFLOWS).ok_or(BAD_OVERFLOW)?;
            continue;
        }
        let verb = args.one_of(VERBS).ok_or(CmdError::SYNTAX)?;
        let writes = verb != Verb::Get;
        if args.len() < 2 + usize::from(writes) {
            return Err(CmdError::SYNTAX);
        }
        let field = parse_field(args.bytes()?).ok_or(BAD_TYPE)?;
        let offset = match args.bytes()? {
            [b'#', index @ ..] => bit_offset(cx, index, field.bits())?,
            word => bit_offset(cx, word, 1)?,
        };
        let operand = if writes { args.int()? } else { 0 };
        written_bits = written_bits.max(writes.then_some(offset + field.bits()));
        steps.push(Step { verb, field, offset, operand, overflow });
    }
    Ok(written_bits)
}

fn parse_field(word: &[u8]) -> Option<Field> {
    let [sign @ (b'i' | b'u'), bits @ ..] = word else { return None };
    Field::new(parse_int(bits)?.try_into().ok()?, *sign == b'i')
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn steps_run_in_order_under_the_latest_overflow_rule() {
        check(
            r"
            a> BITFIELD k SET u8 #1 250 INCRBY u8 8 10 GET i4 12       | *3 :0 :4 :4
            a> BITFIELD k OVERFLOW SAT INCRBY i8 8 -999 SET u8 8 -1    | *2 :-128 :128
            a> BITFIELD k OVERFLOW FAIL INCRBY u8 8 1 GET u16 8        | *2 $-1 :65280
            a> BITFIELD_RO k GET i8 8                                  | *1 :-1
            a> BITFIELD_RO k SET u8 0 1 | -ERR BITFIELD_RO only supports the GET subcommand
            a> BITFIELD k SET u8 0 1 GET u64 0                         | -ERR Invalid bitfield type...
            a> GET k                                                   | $2 \x00\xff
            ",
        );
    }

    #[test]
    fn a_failed_write_that_pads_the_string_is_journalled() {
        check(
            r"
            a> BITFIELD k GET u8 0                  | *1 :0
            a> BITFIELD k OVERFLOW FAIL SET u1 20 5 | *1 $-1
            a> BITFIELD k SET u1 20 0               | *1 :0
            a> STRLEN k                             | :3
            journal                                 | SELECT 0; BITFIELD k OVERFLOW FAIL SET u1 20 5
            ",
        );
    }
}
