//! Splits a line into words by the quoting rules that inline commands and `redis.conf` share.

use nom::branch::alt;
use nom::bytes::complete::{tag, take, take_till, take_while};
use nom::combinator::{eof, map, map_opt, opt, peek, value, verify};
use nom::multi::many0;
use nom::number::complete::u8 as byte;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

/// A quote was never closed, or was closed in the middle of a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("unbalanced quotes")]
pub struct UnbalancedQuotes;

/// Splits `line` at white space. Double quotes take C escapes and `\xHH`; single quotes only `\'`.
///
/// ```
/// let words = resp_proto::split_words(br#"SET "a b" '\n'"#).unwrap();
/// assert_eq!(words, [&b"SET"[..], b"a b", b"\\n"]);
/// ```
pub fn split_words(line: &[u8]) -> Result<Vec<Vec<u8>>, UnbalancedQuotes> {
    let mut words = Vec::new();
    for_each_word(line, |bare, quoted| words.push([bare, quoted].concat()))?;
    Ok(words)
}

/// The inverse of [`split_words`]: one line of printable ASCII, whatever bytes the words hold.
///
/// ```
/// assert_eq!(resp_proto::join_words(["SET", "a b", "\n", ""]), r#"SET "a b" "\n" """#);
/// ```
pub fn join_words(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let is_plain = |b: &u8| b.is_ascii_graphic() && !b"\"'\\#".contains(b);
    let quote = |word: &[u8]| {
        let mark = if !word.is_empty() && word.iter().all(is_plain) { "" } else { "\"" };
        format!("{mark}{}{mark}", word.escape_ascii())
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Calls `each` with the two parts of every word: its bare start, and its unescaped quoted end.
pub(crate) fn for_each_word<'a>(
    mut line: &'a [u8],
    mut each: impl FnMut(&'a [u8], &[u8]),
) -> Result<(), UnbalancedQuotes> {
    while !line.iter().all(|&b| is_space(b)) {
        let (rest, (bare, quoted)) = word(line).map_err(|_| UnbalancedQuotes)?;
        each(bare, &quoted.unwrap_or_default());
        line = rest;
    }
    Ok(())
}

fn is_space(b: u8) -> bool {
    b.is_ascii_whitespace() || b == 0x0b
}

type Word<'a> = (&'a [u8], Option<Vec<u8>>);

fn word(input: &[u8]) -> IResult<&[u8], Word<'_>> {
    // A vertical tab or form feed separates words, but does not end a bare one.
    let bare = take_till(|b| b" \t\r\n\"'".contains(&b));
    let quoted = opt(alt((double_quoted, single_quoted)));
    let boundary = alt((eof, peek(verify(take(1u8), |next: &[u8]| is_space(next[0])))));
    delimited(take_while(is_space), (bare, quoted), boundary).parse(input)
}

fn double_quoted(input: &[u8]) -> IResult<&[u8], Vec<u8>> {
    let hex_digit = || map_opt(byte, |b| char::from(b).to_digit(16));
    let hex = map((tag("\\x"), hex_digit(), hex_digit()), |(_, high, low)| (high * 16 + low) as u8);
    let escape = map(preceded(tag("\\"), byte), |b| match b {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    });
    let body = many0(alt((hex, escape, verify(byte, |&b| b != b'"'))));
    terminated(preceded(tag("\""), body), tag("\"")).parse(input)
}

fn single_quoted(input: &[u8]) -> IResult<&[u8], Vec<u8>> {
    let body = many0(alt((value(b'\'', tag("\\'")), verify(byte, |&b| b != b'\''))));
    delimited(tag("'"), body, tag("'")).parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_redis_does() {
        let cases: [(&[u8], &[&[u8]]); 8] = [
            (b"  \t", &[]),
            (b" get  k\r", &[b"get", b"k"]),
            (br#"a"b c" """#, &[b"ab c", b""]),
            (br"'a\'b\n'", &[br"a'b\n"]),
            (br#""\x4g\x41\q\a\"""#, &[b"x4gAq\x07\""]),
            (b"a\x0bb", &[b"a\x0bb"]),
            (b"\x0ba \x0c\"b\"\x0b", &[b"a", b"b"]),
            (br"a\n", &[br"a\n"]),
        ];
        for (line, words) in cases {
            assert_eq!(split_words(line).unwrap(), words, "{}", line.escape_ascii());
        }
    }

    #[test]
    fn refuses_open_quotes_and_text_after_a_closing_one() {
        for line in [r#""a"#, "'a", r#""a"b"#, "'a''b'", r#"a "b\""#, "it's"] {
            assert_eq!(split_words(line.as_bytes()), Err(UnbalancedQuotes), "{line}");
        }
    }
}
