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

const SHORT_MAX: u8 = 191;
const INT_OF_1: u8 = 192;
const INT_OF_8: u8 = 199;
const MEDIUM: u8 = 200;
pub(crate) const LONG: u8 = 201;
const TINY_ZERO: u8 = 202;

/// A member, field or value of a collection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element<'a> {
    /// Never the text of an `Int`: build it with [`Element::from`].
    Bytes(&'a [u8]),
    /// Stands for its decimal text.
    Int(i64),
}

impl<'a> From<&'a [u8]> for Element<'a> {
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        let int = match text {
            [b'0'] => Some(0),
            [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if text.len() <= 20 => {
                str::from_utf8(text).ok().and_then(|text| text.parse().ok())
            }
            _ => None,
        };
        int.map_or(Self::Bytes(text), Self::Int)
    }
}

impl<'a> Element<'a> {
    /// Calls `read` with the bytes that the user stored.
    #[inline]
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
    #[inline]
    pub fn packed_len(self) -> usize {
        let (_, header_len) = self.header();
        header_len + self.body().len()
    }

    /// Packs the element at the start of `out`, and gives the rest of `out`.
    #[inline]
    pub fn write(self, out: &mut [u8]) -> &mut [u8] {
        let ((header, header_len), body) = (self.header(), self.body());
        let (packed, rest) = out.split_at_mut(header_len + body.len());
        match header_len {
            1 => packed[0] = header[0],
            _ => packed[..header_len].copy_from_slice(&header[..header_len]),
        }
        packed[header_len..].copy_from_slice(body);
        rest
    }

    /// Packs the element at the end of `out`.
    #[inline]
    pub(crate) fn append_to(self, out: &mut Vec<u8>) {
        let (header, header_len) = self.header();
        match header_len {
            1 => out.push(header[0]),
            _ => out.extend_from_slice(&header[..header_len]),
        }
        out.extend_from_slice(self.body());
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

    /// Like `==`, but quick to say no when many names share their length and their start.
    #[inline(always)]
    pub(crate) fn is(self, other: Element<'_>) -> bool {
        match (self, other) {
            (Self::Bytes(a), Element::Bytes(b)) => a.last() == b.last() && a == b,
            (Self::Int(a), Element::Int(b)) => a == b,
            _ => false,
        }
    }

    #[inline]
    fn header(self) -> ([u8; 9], usize) {
        let (first, number, number_len) = match self {
            Self::Bytes(bytes) => match bytes.len() as u64 {
                len if len <= SHORT_MAX.into() => (len as u8, 0, 0),
                len @ ..=0xffff => (MEDIUM, len, 2),
                len @ ..=0xffff_ffff => (LONG, len, 4),
                _ => panic!("an element is under 4 GB"),
            },
            Self::Int(value @ 0..=53) => (TINY_ZERO + value as u8, 0, 0),
            Self::Int(value) => {
                let len = int_width(value);
                (INT_OF_1 + len - 1, value as u64, len.into())
            }
        };
        let mut header = [first; 9];
        header[1..].copy_from_slice(&number.to_le_bytes());
        (header, 1 + number_len)
    }

    #[inline]
    fn body(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Int(_) => &[],
        }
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
