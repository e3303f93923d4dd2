//! The listpack: Redis's run of strings and integers.
//!
//! ```text
//! listpack  bytes: u32 | count: u16 | (element | its length, to be read backwards)... | 0xff
//! element   0xxxxxxx: 7-bit number     10xxxxxx: string   110xxxxx + 1: 13-bit number
//!           1110xxxx + 1: string       0xf0 + 4: string   0xf1 to 0xf4: 2, 3, 4 or 8-byte number
//! ```

use store_core::Element;

use super::packed::{END, signed, unsigned};

const HEADER_BYTES: usize = 6;

/// Takes one element off `rest`, if it starts with a sound one.
#[inline]
pub fn read<'a>(rest: &mut &'a [u8]) -> Option<Element<'a>> {
    let before = rest.len();
    let first = *rest.split_off_first()?;
    let mut take = |len: usize| rest.split_off(..len);
    let low = usize::from(first);
    let element = match first {
        ..0x80 => Element::Int(first.into()),
        0x80..0xc0 => take(low & 0x3f)?.into(),
        0xc0..0xe0 => Element::Int((i16::from_be_bytes([first, take(1)?[0]]) << 3 >> 3).into()),
        0xe0..0xf0 => take(1).and_then(|len| take((low & 0xf) << 8 | unsigned(len)))?.into(),
        0xf0 => take(4).and_then(|len| take(unsigned(len)))?.into(),
        0xf1..=0xf3 => Element::Int(signed(take(low - 0xef)?)),
        0xf4 => Element::Int(signed(take(8)?)),
        _ => return None,
    };
    let len = before - rest.len();
    // Older versions of Redis give a byte too many to lengths that just fill their groups.
    let is_padded = len > 0x7f && (len + 1).is_power_of_two() && rest.first() == Some(&0);
    let groups = group_count(len) + usize::from(is_padded);
    rest.split_off(..groups)?.iter().copied().eq(back_length(len, groups)).then_some(element)
}

#[inline]
fn group_count(len: usize) -> usize {
    len.ilog2() as usize / 7 + 1
}

/// A length in groups of seven bits, highest first. All but the first have their top bit set.
#[inline]
fn back_length(len: usize, groups: usize) -> impl Iterator<Item = u8> {
    let group = move |nth| (len >> (7 * nth)) as u8 & 0x7f | u8::from(nth + 1 < groups) << 7;
    (0..groups).rev().map(group)
}

/// Builds one listpack after another in the same buffer.
#[derive(Debug, Default)]
pub struct Builder {
    bytes: Vec<u8>,
    count: usize,
}

impl Builder {
    pub fn start(&mut self) -> &mut Self {
        self.bytes.clear();
        self.bytes.extend_from_slice(&[0; HEADER_BYTES]);
        self.count = 0;
        self
    }

    #[inline]
    pub fn push(&mut self, element: Element<'_>) {
        self.count += 1;
        let out = &mut self.bytes;
        let before = out.len();
        match element {
            Element::Int(value @ 0..0x80) => out.push(value as u8),
            Element::Int(value @ -0x1000..0x1000) => {
                out.extend_from_slice(&(0xc000 | value as u16 & 0x1fff).to_be_bytes());
            }
            Element::Int(value) => {
                let (first, width) = match value {
                    -0x8000..0x8000 => (0xf1, 2),
                    -0x80_0000..0x80_0000 => (0xf2, 3),
                    -0x8000_0000..0x8000_0000 => (0xf3, 4),
                    _ => (0xf4, 8),
                };
                out.push(first);
                out.extend_from_slice(&value.to_le_bytes()[..width]);
            }
            Element::Bytes(bytes) => {
                match bytes.len() {
                    len @ ..0x40 => out.push(0x80 | len as u8),
                    len @ ..0x1000 => out.extend_from_slice(&(0xe000 | len as u16).to_be_bytes()),
                    len => out.extend([0xf0].into_iter().chain((len as u32).to_le_bytes())),
                }
                out.extend_from_slice(bytes);
            }
        }
        match out.len() - before {
            len @ ..0x80 => out.push(len as u8),
            len => out.extend(back_length(len, group_count(len))),
        }
    }

    #[inline]
    pub fn push_int(&mut self, value: i64) {
        self.push(Element::Int(value));
    }

    pub fn finish(&mut self) -> &[u8] {
        self.bytes.push(END);
        let len = u32::try_from(self.bytes.len()).expect("what is packed has about 1 GB at most");
        let count = u16::try_from(self.count).unwrap_or(u16::MAX);
        self.bytes[..4].copy_from_slice(&len.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        &self.bytes
    }
}
