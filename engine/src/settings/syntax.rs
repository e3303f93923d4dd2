//! The plain kinds of value, read as Redis reads them and refused in Redis's words.

use std::fmt;

use resp_proto::parse_int;

use super::SettingError;

/// The kind and range of a setting's value.
pub(super) enum Syntax {
    Bool,
    Int {
        min: i64,
        max: i64,
    },
    /// A count of bytes, with an optional unit.
    Size {
        min: u64,
        max: u64,
    },
    Choice(&'static [&'static str]),
    /// One word, and what to call it.
    Word(&'static str),
    /// Any number of words, and what to call them.
    List(&'static str),
}

impl Syntax {
    /// Checks a value and returns its canonical spelling.
    pub(super) fn parse(&self, value: &[u8]) -> Result<Vec<u8>, SettingError> {
        match *self {
            Self::Bool => match choose(&["yes", "no"], value) {
                Ok(word) => Ok(word.into()),
                Err(_) => Err("argument must be 'yes' or 'no'".into()),
            },
            Self::Int { min, max } => {
                let n = parse_int(value).ok_or("argument couldn't be parsed into an integer")?;
                within(n, min, max)
            }
            Self::Size { min, max } => {
                within(parse_size(value).ok_or("argument must be a memory value")?, min, max)
            }
            Self::Choice(choices) => choose(choices, value).map(Vec::from),
            Self::Word(_) | Self::List(_) => Ok(value.to_vec()),
        }
    }
}

/// Describes the accepted values, for the reference page.
impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => f.write_str("yes, no"),
            Self::Int { min, max: i64::MAX } => write!(f, "{min} or more"),
            Self::Int { min, max } => write!(f, "{min} to {max}"),
            Self::Size { min: 0, .. } => f.write_str("size"),
            Self::Size { min, .. } => write!(f, "size, {min} or more"),
            Self::Choice(choices) => f.write_str(&choices.join(", ")),
            Self::Word(description) | Self::List(description) => f.write_str(description),
        }
    }
}

fn within<N: Ord + fmt::Display>(n: N, min: N, max: N) -> Result<Vec<u8>, SettingError> {
    if n < min || n > max {
        return Err(SettingError(format!("argument must be between {min} and {max} inclusive")));
    }
    Ok(n.to_string().into_bytes())
}

/// The choice that `word` names, in any letter case.
pub(super) fn choose(choices: &[&'static str], word: &[u8]) -> Result<&'static str, SettingError> {
    choices.iter().copied().find(|choice| choice.as_bytes().eq_ignore_ascii_case(word)).ok_or_else(
        || {
            SettingError(format!(
                "argument(s) must be one of the following: {}",
                choices.join(", ")
            ))
        },
    )
}

/// A number inside a longer value, where Redis also takes a plus sign and leading zeros.
pub(super) fn parse_number<N: std::str::FromStr>(word: &[u8]) -> Option<N> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Reads `1k` as 1000 and `1kb` as 1024. Redis lets a size overflow; we refuse it.
pub(super) fn parse_size(value: &[u8]) -> Option<u64> {
    let value = crate::error::until_nul(value);
    let (digits, unit) = value.split_at(value.iter().take_while(|b| b.is_ascii_digit()).count());
    let unit: u64 = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    if digits.is_empty() { Some(0) } else { unit.checked_mul(parse_number(digits)?) }
}

/// The words of a list. As in Redis, two spaces in a row have an empty word between them.
pub(super) fn words(list: &[u8]) -> Vec<&[u8]> {
    if list.is_empty() { Vec::new() } else { list.split(|&byte| byte == b' ').collect() }
}

/// The inverse of [`words`].
pub(super) fn join<T: ToString>(words: impl IntoIterator<Item = T>) -> Vec<u8> {
    words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" ").into_bytes()
}
