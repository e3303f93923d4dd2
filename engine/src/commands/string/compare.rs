//! Conditions on a string's present value or its digest, for optimistic updates.

use xxhash_rust::xxh3::xxh3_64;

use super::write::record_deletion;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[DIGEST, DELEX];

const BAD_DIGEST: CmdError = CmdError::new("ERR must be exactly 16 hexadecimal characters");
const BAD_CONDITION: CmdError =
    CmdError::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
const NOT_A_STRING: CmdError =
    CmdError::new("ERR Key should be of string type if conditions are specified");

const DIGEST_LEN: usize = 16;

/// The value's XXH3 hash, in hexadecimal.
fn digest_of(value: &[u8]) -> [u8; DIGEST_LEN] {
    let hash = xxh3_64(value);
    std::array::from_fn(|i| b"0123456789abcdef"[(hash >> (60 - 4 * i)) as usize & 15])
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Equal,
    Different,
    DigestEqual,
    DigestDifferent,
}

const TESTS: &[(&str, Test)] = &[
    ("IFEQ", Test::Equal),
    ("IFNE", Test::Different),
    ("IFDEQ", Test::DigestEqual),
    ("IFDNE", Test::DigestDifferent),
];

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub test: Test,
    operand: &'a [u8],
}

impl<'a> Comparison<'a> {
    /// Takes the next option if it is a comparison.
    #[inline(always)]
    pub fn take(args: &mut Args<'a>) -> Result<Option<Self>, CmdError> {
        let test = args.one_of(TESTS);
        test.map(|test| Ok(Self { test, operand: args.bytes()? })).transpose()
    }

    /// Whether any of `words` names a comparison.
    pub fn is_among(words: &[&[u8]]) -> bool {
        words
            .iter()
            .any(|word| TESTS.iter().any(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes())))
    }

    /// A missing value differs from everything. Of a digest, only the length is checked.
    pub fn holds(self, value: Option<&[u8]>) -> Result<bool, CmdError> {
        let is_equal = match (value, self.test) {
            (None, _) => false,
            (Some(value), Test::Equal | Test::Different) => value == self.operand,
            _ if self.operand.len() != DIGEST_LEN => return Err(BAD_DIGEST),
            (Some(value), _) => digest_of(value).eq_ignore_ascii_case(self.operand),
        };
        Ok(is_equal == matches!(self.test, Test::Equal | Test::DigestEqual))
    }
}

const DIGEST: Spec = Spec::new("digest", digest)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc("8.4.0", "key", "Gives a string's XXH3 hash, for use with IFDEQ and IFDNE.");

fn digest(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.bulk_or_null(cx.slot_to_read(args.key()?).string()?.as_deref().map(digest_of));
    Ok(())
}

const DELEX: Spec = Spec::new("delex", delex)
    .arity(-2)
    .flags(&[Flag::Write, Flag::Fast])
    .keys(KeySpec::at(1, KeyUse::REMOVE).usage_by(delex_usage))
    .doc(
        "8.4.0",
        "key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
        "Removes a key, perhaps only if its string passes a comparison.",
    );

fn delex_usage(words: &[&[u8]]) -> KeyUse {
    if Comparison::is_among(&words[2..]) { KeyUse::REMOVE } else { KeyUse::DELETE }
}

fn delex(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    let is_deleted = match args.len() {
        0 => cx.slot(key).delete(),
        2 => {
            let mut slot = cx.slot_to_read(key);
            let holds = match slot.string().map_err(|_| NOT_A_STRING)? {
                Some(value) => {
                    Comparison::take(&mut args)?.ok_or(BAD_CONDITION)?.holds(Some(&value))?
                }
                None => false,
            };
            holds && slot.delete()
        }
        _ => return Err(args.wrong_arity()),
    };
    if is_deleted {
        record_deletion(cx, key);
    }
    out.int(is_deleted.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn delex_removes_only_what_passes() {
        check(
            r"
            a> MSET k v j 123 i v             | +OK
            a> DIGEST j                       | $16 404a763b3f4c8c9a
            a> DIGEST none                    | $-1
            a> DELEX k IFNE v                 | :0
            a> DELEX k IFEQ v                 | :1
            a> DELEX k IFNE v                 | :0
            a> DELEX j IFDNE 404a763b3f4c8c9a | :0
            a> DELEX j IFDNE zzzzzzzzzzzzzzzz | :1
            a> DELEX i                        | :1
            journal                           | SELECT 0; MSET ...; DEL k; DEL j; DEL i
            ",
        );
    }

    #[test]
    fn a_condition_is_checked_only_against_a_key_that_exists() {
        check(
            r"
            a> DELEX k IF v    | :0
            a> DELEX k IFEQ    | -ERR wrong number of arguments for 'delex' command
            a> SET k v         | +OK
            a> DELEX k IF v    | -ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE
            a> DELEX k IFDEQ 1 | -ERR must be exactly 16 hexadecimal characters
            ",
        );
    }
}
