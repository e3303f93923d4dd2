//! Elements packed end to end in plain bytes: the stuff of small collections, and of the chunks of
//! large ones.
//!
//! | First byte | Element |
//! |---|---|
//! | `0..=191` | that many bytes follow |
//! | `192..=199` | an integer follows, in 1 to 8 little-endian bytes |
//! | `200`, `201` | a length follows, in 2 or 4 little-endian bytes, and then that many bytes |
//! | `202..=255` | is itself an integer from 0 to 53 |
//!
//! Text that is a canonical decimal integer is always stored as one, so equal elements have equal
//! encodings.

use crate::short;

const SHORT_MAX: u8 = 191;
const INT_OF_1: u8 = 192;
const INT_OF_8: u8 = 199;
const MEDIUM: u8 = 200;
pub(crate) const LONG: u8 = 201;
const TINY_ZERO: u8 = 202;

/// A member, field or value of a collection.
///
/// One that comes back from a call goes through memory, and copying it from there stalls for longer
/// than most work on it takes. That is why so much that handles one is always inlined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element<'a> {
    /// Never the text of an `Int`: build it with [`Element::from`].
    Bytes(&'a [u8]),
    /// Stands for its decimal text.
    Int(i64),
}

impl<'a> From<&'a [u8]> for Element<'a> {
    #[inline(always)]
    fn from(text: &'a [u8]) -> Self {
        let int = match text {
            [b'0'] => Some(0),
            [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if text.len() <= 20 => parse_int(text),
            _ => None,
        };
        match int {
            Some(value) => Self::Int(value),
            None => Self::Bytes(text),
        }
    }
}

impl<'a> Element<'a> {
    /// Calls `read` with the bytes that the user stored.
    #[inline(always)]
    pub fn with_text<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let mut digits = itoa::Buffer::new();
        read(match self {
            Self::Bytes(bytes) => bytes,
            Self::Int(value) => digits.format(value).as_bytes(),
        })
    }

    /// A copy of the bytes that the user stored.
    pub fn to_vec(self) -> Vec<u8> {
        self.with_text(<[u8]>::to_vec)
    }

    /// The bytes that [`Self::write`] takes.
    #[inline(always)]
    pub fn packed_len(self) -> usize {
        let (_, _, number_len) = self.header();
        1 + number_len + self.body().len()
    }

    /// Packs the element at the start of `out`, and gives the rest of `out`.
    #[inline(always)]
    pub fn write(self, out: &mut [u8]) -> &mut [u8] {
        let ((first, number, number_len), body) = (self.header(), self.body());
        let (packed, rest) = out.split_at_mut(1 + number_len + body.len());
        packed[0] = first;
        if number_len > 0 {
            short::copy(&number[..number_len], &mut packed[1..=number_len]);
        }
        short::copy(body, &mut packed[1 + number_len..]);
        rest
    }

    /// Packs the element at the end of `out`.
    #[inline(always)]
    pub(crate) fn append_to(self, out: &mut Vec<u8>) {
        let (first, number, number_len) = self.header();
        out.push(first);
        if number_len > 0 {
            out.extend_from_slice(&number);
            out.truncate(out.len() - number.len() + number_len);
        }
        short::append(self.body(), out);
    }

    /// Unpacks the element that `packed` starts with, and gives the rest.
    ///
    /// # Panics
    /// If [`Self::write`] did not put it there.
    #[inline(always)]
    pub fn read(packed: &'a [u8]) -> (Self, &'a [u8]) {
        let (first, rest) = (packed[0], &packed[1..]);
        let (len, rest) = match first {
            ..=SHORT_MAX => (first.into(), rest),
            INT_OF_1..=INT_OF_8 => {
                let (bytes, rest) = rest.split_at(usize::from(first - INT_OF_1) + 1);
                return (Self::Int(read_int(bytes)), rest);
            }
            MEDIUM => (little_endian(&rest[..2]) as usize, &rest[2..]),
            LONG => (little_endian(&rest[..4]) as usize, &rest[4..]),
            TINY_ZERO.. => return (Self::Int((first - TINY_ZERO).into()), rest),
        };
        let (bytes, rest) = rest.split_at(len);
        (Self::Bytes(bytes), rest)
    }

    /// Like `==`, but makes no call for most names.
    #[inline(always)]
    pub(crate) fn is(self, other: Element<'_>) -> bool {
        match (self, other) {
            (Self::Bytes(a), Element::Bytes(b)) => short::same(a, b),
            (Self::Int(a), Element::Int(b)) => a == b,
            _ => false,
        }
    }

    /// Whether it is the first of some `packed` elements.
    #[inline(always)]
    pub(crate) fn starts(self, packed: &[u8]) -> bool {
        self.is(Element::read(packed).0)
    }

    /// The first byte, and a number of which so many bytes follow.
    #[inline(always)]
    fn header(self) -> (u8, [u8; 8], usize) {
        let (first, number, number_len) = match self {
            Self::Bytes(bytes) => match bytes.len() as u64 {
                len if len <= SHORT_MAX.into() => (len as u8, 0, 0),
                len => {
                    std::hint::cold_path();
                    assert!(len <= u32::MAX.into(), "an element is under 4 GB");
                    if len <= 0xffff { (MEDIUM, len, 2) } else { (LONG, len, 4) }
                }
            },
            Self::Int(value @ 0..=53) => (TINY_ZERO + value as u8, 0, 0),
            Self::Int(value) => {
                let len = int_width(value);
                (INT_OF_1 + len - 1, value as u64, len.into())
            }
        };
        (first, number.to_le_bytes(), number_len)
    }

    #[inline(always)]
    fn body(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Int(_) => &[],
        }
    }
}

/// The value of `text` if it is digits, perhaps after a minus sign, and in range.
fn parse_int(text: &[u8]) -> Option<i64> {
    let unsigned = text.strip_prefix(b"-");
    let magnitude = unsigned.unwrap_or(text).iter().try_fold(0u64, |value, byte| {
        let digit = byte.is_ascii_digit().then(|| byte - b'0')?;
        value.checked_mul(10)?.checked_add(digit.into())
    })?;
    if unsigned.is_some() {
        0i64.checked_sub_unsigned(magnitude)
    } else {
        magnitude.try_into().ok()
    }
}

/// The fewest bytes that hold `value` with its sign.
#[inline]
pub(crate) fn int_width(value: i64) -> u8 {
    (65 - (value ^ (value >> 63)).leading_zeros()).div_ceil(8) as u8
}

/// The integer in 1 to 8 little-endian `bytes`.
#[inline(always)]
pub(crate) fn read_int(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len();
    (little_endian(bytes) << unused_bits) as i64 >> unused_bits
}

#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The elements of packed bytes, in order.
#[derive(Debug, Clone)]
pub struct Elements<'a>(pub &'a [u8]);

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let (element, rest) = Element::read(self.0);
        self.0 = rest;
        Some(element)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn texts() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            (any::<i64>(), 0..64u32)
                .prop_map(|(value, shift)| (value >> shift).to_string().into_bytes()),
            "[-+]?[0-9]{0,20}".prop_map(String::into_bytes),
            prop_oneof![0..300usize, 65_530..65_540usize].prop_map(|len| vec![b'x'; len]),
        ]
    }

    #[test]
    fn only_the_text_that_an_integer_prints_as_is_one() {
        for value in [i64::MIN, -1, 0, 7, i64::MAX] {
            assert_eq!(Element::from(value.to_string().as_bytes()), Element::Int(value));
        }
        let too_large = ["9223372036854775808", "-9223372036854775809", "18446744073709551617"];
        for text in ["", "-", "-0", "+1", "01", "1 ", "1-1"].into_iter().chain(too_large) {
            assert_eq!(Element::from(text.as_bytes()), Element::Bytes(text.as_bytes()));
        }
    }

    proptest! {
        #[test]
        fn any_texts_come_back_as_they_were(texts in vec(texts(), 0..20)) {
            let elements = || texts.iter().map(|text| Element::from(&text[..]));
            let mut packed = vec![0; elements().map(Element::packed_len).sum()];
            prop_assert!(elements().fold(&mut packed[..], |out, element| element.write(out)).is_empty());
            prop_assert!(Elements(&packed).eq(elements()));
            prop_assert!(Elements(&packed).map(Element::to_vec).eq(texts.iter().cloned()));
        }
    }
}
