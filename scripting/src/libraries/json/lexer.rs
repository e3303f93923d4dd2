//! Splitting JSON into tokens, as leniently as Redis does.
//!
//! Strings may hold any byte but NUL, which ends the text. Numbers are whatever C's `strtod` takes.

use memchr::memchr3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    ObjectStart,
    ObjectEnd,
    ArrayStart,
    ArrayEnd,
    Colon,
    Comma,
    Null,
    Bool(bool),
    Number(f64),
    /// A hexadecimal number, an infinity or NaN, as text.
    OddNumber(&'a [u8]),
    String(&'a [u8]),
    /// A string that had escapes, and is now in [`Lexer::unescaped`].
    Unescaped,
    End,
    Invalid(&'static str),
}

impl Token<'_> {
    /// What an error calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ObjectStart => "T_OBJ_BEGIN",
            Self::ObjectEnd => "T_OBJ_END",
            Self::ArrayStart => "T_ARR_BEGIN",
            Self::ArrayEnd => "T_ARR_END",
            Self::Colon => "T_COLON",
            Self::Comma => "T_COMMA",
            Self::Null => "T_NULL",
            Self::Bool(_) => "T_BOOLEAN",
            Self::Number(_) | Self::OddNumber(_) => "T_NUMBER",
            Self::String(_) | Self::Unescaped => "T_STRING",
            Self::End => "T_END",
            Self::Invalid(why) => why,
        }
    }
}

const INVALID_NUMBER: Token<'_> = Token::Invalid("invalid number");
const INVALID_TOKEN: Token<'_> = Token::Invalid("invalid token");

pub struct Lexer<'a> {
    len: usize,
    rest: &'a [u8],
    /// How many bytes were left at the start of the last token, or at the fault in it.
    left_at_token: usize,
    allows_odd_numbers: bool,
    pub unescaped: &'a mut Vec<u8>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], allows_odd_numbers: bool, unescaped: &'a mut Vec<u8>) -> Self {
        let len = text.len();
        Self { len, rest: text, left_at_token: len, allows_odd_numbers, unescaped }
    }

    /// Where the last token or its fault is; the first character is 1.
    pub fn position(&self) -> usize {
        self.len - self.left_at_token + 1
    }

    /// Takes the next token if it is the punctuation `byte`.
    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.skip_space() == byte;
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline]
    pub fn next(&mut self) -> Token<'a> {
        let first = self.skip_space();
        self.left_at_token = self.rest.len();
        let (token, len) = match first {
            b'"' => return self.string(),
            b'-' | b'0'..=b'9' => return self.number(),
            b'{' => (Token::ObjectStart, 1),
            b'}' => (Token::ObjectEnd, 1),
            b'[' => (Token::ArrayStart, 1),
            b']' => (Token::ArrayEnd, 1),
            b':' => (Token::Colon, 1),
            b',' => (Token::Comma, 1),
            0 => (Token::End, 0),
            b't' if self.rest.starts_with(b"true") => (Token::Bool(true), 4),
            b'f' if self.rest.starts_with(b"false") => (Token::Bool(false), 5),
            b'n' if self.rest.starts_with(b"null") => (Token::Null, 4),
            _ if self.allows_odd_numbers && (first == b'+' || name_len(self.rest) > 0) => {
                return self.number();
            }
            _ => (INVALID_TOKEN, 0),
        };
        self.rest = &self.rest[len..];
        token
    }

    /// Gives the byte after the space, or NUL at the end.
    #[inline]
    fn skip_space(&mut self) -> u8 {
        loop {
            match self.rest {
                [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] => self.rest = rest,
                [byte, ..] => return *byte,
                [] => return 0,
            }
        }
    }

    #[inline]
    fn string(&mut self) -> Token<'a> {
        self.rest = &self.rest[1..];
        let plain = self.take_plain();
        match self.rest {
            [b'"', rest @ ..] => {
                self.rest = rest;
                Token::String(plain)
            }
            _ => self.unescape(plain),
        }
    }

    /// Takes the bytes of a string that stand for themselves.
    #[inline]
    fn take_plain(&mut self) -> &'a [u8] {
        let len = memchr3(b'"', b'\\', 0, self.rest).unwrap_or(self.rest.len());
        let plain;
        (plain, self.rest) = self.rest.split_at(len);
        plain
    }

    /// Reads the rest of a string that began with `plain`.
    fn unescape(&mut self, mut plain: &'a [u8]) -> Token<'a> {
        self.unescaped.clear();
        let fault = loop {
            self.unescaped.extend_from_slice(plain);
            let (character, len) = match self.rest {
                [b'"', rest @ ..] => {
                    self.rest = rest;
                    return Token::Unescaped;
                }
                [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', b'u', ..] => match unicode_escape(self.rest) {
                    Some(character) => (character, 6 * character.len_utf16()),
                    None => break "invalid unicode escape code",
                },
                [b'\\', ..] => break "invalid escape code",
                _ => break "unexpected end of string",
            };
            self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.rest = &self.rest[len..];
            plain = self.take_plain();
        };
        self.left_at_token = self.rest.len();
        Token::Invalid(fault)
    }

    fn number(&mut self) -> Token<'a> {
        let sign_len = usize::from(matches!(self.rest[0], b'-' | b'+'));
        let unsigned = &self.rest[sign_len..];
        let (len, is_odd) = match unsigned {
            [b'0', b'x' | b'X' | b'0'..=b'9', ..] | [b'A'..=b'z', ..]
                if !self.allows_odd_numbers =>
            {
                return INVALID_NUMBER;
            }
            [b'0', b'x' | b'X', digits @ ..] => match float_len(digits, 16, b'p') {
                0 => (1, false),
                len => (2 + len, true),
            },
            [b'A'..=b'z', ..] => (name_len(unsigned), true),
            _ => (float_len(unsigned, 10, b'e'), false),
        };
        if len == 0 {
            return INVALID_NUMBER;
        }
        let text;
        (text, self.rest) = self.rest.split_at(sign_len + len);
        if is_odd { Token::OddNumber(text) } else { Token::Number(parse_decimal(text)) }
    }
}

fn parse_decimal(text: &[u8]) -> f64 {
    resp_proto::parse_int(text).map(|int| int as f64).unwrap_or_else(|| {
        let text = str::from_utf8(text).expect("a number is ASCII");
        text.parse().expect("`float_len` takes only what Rust reads too")
    })
}

/// The length of the digits, point and exponent that `text` starts with; 0 without a digit.
#[inline]
fn float_len(text: &[u8], radix: u32, exponent_mark: u8) -> usize {
    let digits_at = |start: usize, radix| {
        text[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
    };
    let whole = digits_at(0, radix);
    let fraction = (text.get(whole) == Some(&b'.')).then(|| digits_at(whole + 1, radix));
    if whole + fraction.unwrap_or(0) == 0 {
        return 0;
    }
    let len = whole + fraction.map_or(0, |digits| 1 + digits);
    if !text.get(len).is_some_and(|byte| byte.eq_ignore_ascii_case(&exponent_mark)) {
        return len;
    }
    let exponent_start = len + 1 + usize::from(matches!(text.get(len + 1), Some(b'-' | b'+')));
    match digits_at(exponent_start, 10) {
        0 => len,
        digits => exponent_start + digits,
    }
}

/// The length of the `inf`, `infinity`, `nan` or `nan(payload)` that `text` starts with, or 0.
fn name_len(text: &[u8]) -> usize {
    let starts_with = |name: &str| {
        text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()))
    };
    if starts_with("nan(") {
        let is_payload = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let end = 4 + text[4..].iter().take_while(is_payload).count();
        if text.get(end) == Some(&b')') {
            return end + 1;
        }
    }
    ["infinity", "inf", "nan"].into_iter().find(|name| starts_with(name)).map_or(0, str::len)
}

/// The character of the `\uXXXX`, or of the pair of them, that `text` starts with.
fn unicode_escape(text: &[u8]) -> Option<char> {
    let units = text.as_chunks::<6>().0.iter().map_while(|escape| {
        let add = |unit: u16, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        escape.strip_prefix(b"\\u")?.iter().try_fold(0, add)
    });
    char::decode_utf16(units).next()?.ok()
}
