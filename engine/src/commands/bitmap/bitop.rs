//! Logic between whole strings.

use smallvec::SmallVec;
use store_core::Entry;
use store_core::bitmap::Operation;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[BITOP];

const ONE_SOURCE: CmdError =
    CmdError::new("ERR BITOP NOT must be called with a single source key.");

const OPERATIONS: &[(&str, Operation)] = &[
    ("AND", Operation::And),
    ("OR", Operation::Or),
    ("XOR", Operation::Xor),
    ("NOT", Operation::Not),
    ("DIFF", Operation::Diff),
    ("DIFF1", Operation::Diff1),
    ("ANDOR", Operation::AndOr),
    ("ONE", Operation::One),
];

const BITOP: Spec = Spec::new("bitop", bitop)
    .arity(-4)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(2, KeyUse::OVERWRITE)
    .keys(KeySpec::range(3, -1, KeyUse::READ))
    .doc(
        "2.6.0",
        "(AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE) destkey:key key...",
        "Combines strings bit by bit, and stores the result.",
    );

fn bitop(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let word = args.rest()[0];
    let operation = args.one_of(OPERATIONS).ok_or(CmdError::SYNTAX)?;
    let destination = args.key()?;
    match (operation, args.len()) {
        (Operation::Not, 2..) => return Err(ONE_SOURCE),
        (Operation::Diff | Operation::Diff1 | Operation::AndOr, 1) => {
            let advice = " must be called with at least two source keys.";
            return Err(CmdError::quoting("ERR BITOP ", &word.to_ascii_uppercase(), advice));
        }
        _ => {}
    }
    let (mut len, mut reads_destination) = (0, false);
    for key in args.clone().keys() {
        len = len.max(bytes_of(cx.read(key))?.len());
        reads_destination |= key.name() == destination.name();
    }

    if len > 0 {
        let old_room = (!reads_destination).then(|| cx.slot(destination).take_string_room(len));
        let mut result = old_room.flatten().unwrap_or_else(|| vec![0; len]);
        let sources = args.keys().map(|key| bytes_of(cx.peek(key)).expect("its type was checked"));
        let mut sources: SmallVec<[_; 8]> = sources.collect();
        operation.combine(sources[0], &mut sources[1..], &mut result);
        drop(sources);
        cx.slot(destination).set_edited_string(result, None);
        cx.changed(destination, Event::Set);
    } else if cx.slot(destination).delete() {
        cx.changed(destination, Event::Del);
    }
    out.count(len);
    Ok(())
}

fn bytes_of(entry: Option<&Entry>) -> Result<&[u8], CmdError> {
    Ok(entry.map(Entry::string).transpose()?.map_or(&[], |value| value.bytes()))
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn the_result_replaces_the_destination_and_an_empty_one_deletes_it() {
        check(
            r"
            a> MSET x ab y c         | +OK
            a> SET d old PX 5        | +OK
            a> BITOP AND d x y       | :2
            clock +6ms
            a> GET d                 | $2 a\x00
            a> BITOP ONE d d x none  | :2
            a> GET d                 | $2 \x00b
            journal                  | ...; BITOP AND d x y; BITOP ONE d d x none
            a> BITOP NOT d none      | :0
            a> BITOP OR d none       | :0
            a> GET d                 | $-1
            journal                  | BITOP NOT d none
            a> BITOP NOT d x y       | -ERR BITOP NOT must be called with a single source key.
            a> BITOP diff1 d x       | -ERR BITOP DIFF1 must be called with at least two source keys.
            ",
        );
    }

    #[test]
    fn a_large_destination_keeps_nothing_of_its_old_value_unless_it_is_a_source() {
        check(
            r"
            a> SETBIT x 79999 1 | :0
            a> BITOP NOT d x    | :10000
            a> BITOP NOT d d    | :10000
            a> BITCOUNT d       | :1
            a> BITOP NOT d x    | :10000
            a> BITOP AND d x y  | :10000
            a> BITCOUNT d       | :0
            ",
        );
    }
}
