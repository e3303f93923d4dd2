//! The listpack: Redis's run of strings and integers.
//!
//! ```text
//! listpack  bytes: u32 | count: u16 | (element | its length, to be read backwards)... | 0xff
//! element   0xxxxxxx: 7-bit number     10xxxxxx: string   110xxxxx + 1: 13-bit number
//!           1110xxxx + 1: string       0xf0 + 4: string   0xf1 to 0xf4: 2, 3, 4 or 8-byte number
//! ```

use store_core::{Element, short};

use super::packed::{END, signed, take, unsigned};

const HEADER_BYTES: usize = 6;
/// The most that an element takes beside its text.
const MAX_FRAMING_BYTES: usize = 10;

/// Takes one element off `rest`, if it starts with a sound one, and shows it to `see`.
#[inline(always)]
pub fn read<'a, R>(rest: &mut &'a [u8], mut see: impl FnMut(Element<'a>) -> R) -> Option<R> {
    let before = rest.len();
    let first = take(rest, 1)?[0];
    let low = usize::from(first);
    if let 0x80..0xc0 = first {
        // With a call of its own, `see` is compiled for what is known of short text.
        let text = take(rest, low & 0x3f)?;
        take_back_length(rest, 1 + text.len())?;
        return Some(match Element::from(text) {
            Element::Bytes(_) => see(Element::Bytes(text)),
            Element::Int(value) => see(Element::Int(value)),
        });
    }
    let element = match first {
        ..0x80 => Element::Int(first.into()),
        0xc0..0xe0 => {
            Element::Int((i16::from_be_bytes([first, take(rest, 1)?[0]]) << 3 >> 3).into())
        }
        0xe0..=0xf0 => {
            std::hint::cold_path();
            let (high, more) = if first == 0xf0 { (0, 4) } else { ((low & 0xf) << 8, 1) };
            let len = high | unsigned(take(rest, more)?);
            Element::from(take(rest, len)?)
        }
        0xf1..=0xf3 => Element::Int(signed(take(rest, low - 0xef)?)),
        0xf4 => Element::Int(signed(take(rest, 8)?)),
        _ => return None,
    };
    take_back_length(rest, before - rest.len())?;
    Some(see(element))
}

/// Takes what follows an element of `len` bytes, if it says so.
#[inline(always)]
fn take_back_length(rest: &mut &[u8], len: usize) -> Option<()> {
    match len {
        ..0x80 => (usize::from(take(rest, 1)?[0]) == len).then_some(()),
        _ => after_long_back_length(rest, len).map(|after| *rest = after),
    }
}

#[cold]
fn after_long_back_length(bytes: &[u8], len: usize) -> Option<&[u8]> {
    // Older versions of Redis give a byte too many to lengths that just fill their groups.
    let is_padded = (len + 1).is_power_of_two() && bytes.first() == Some(&0);
    let groups = group_count(len) + usize::from(is_padded);
    let (stored, rest) = bytes.split_at_checked(groups)?;
    stored.iter().copied().eq(back_length(len, groups)).then_some(rest)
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

/// Gives how many bytes it took.
#[cold]
fn put_long_back_length(len: usize, out: &mut [u8]) -> usize {
    out.iter_mut().zip(back_length(len, group_count(len))).for_each(|(place, byte)| *place = byte);
    group_count(len)
}

/// Builds one listpack after another in the same buffer.
#[derive(Debug, Default)]
pub struct Builder {
    /// The first `len` bytes are written, and the others are room.
    bytes: Vec<u8>,
    len: usize,
    count: usize,
}

impl Builder {
    pub fn buffer_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn start(&mut self) -> &mut Self {
        (self.len, self.count) = (HEADER_BYTES, 0);
        self
    }

    #[inline(always)]
    pub fn push(&mut self, element: Element<'_>) {
        let text = if let Element::Bytes(text) = element { text } else { &[] };
        let out = self.room(text.len() + MAX_FRAMING_BYTES);
        let mut head = |first: u8, number: [u8; 8], number_len: usize| {
            out[0] = first;
            out[1..9].copy_from_slice(&number);
            1 + number_len
        };
        let text_at = match element {
            Element::Int(value) => match (value, value.to_le_bytes()) {
                (0..0x80, bytes) => head(bytes[0], bytes, 0),
                (-0x1000..0x1000, bytes) => head(0xc0 | bytes[1] & 0x1f, bytes, 1),
                (-0x8000..0x8000, bytes) => head(0xf1, bytes, 2),
                (-0x80_0000..0x80_0000, bytes) => head(0xf2, bytes, 3),
                (-0x8000_0000..0x8000_0000, bytes) => head(0xf3, bytes, 4),
                (_, bytes) => head(0xf4, bytes, 8),
            },
            Element::Bytes(_) => match (text.len(), (text.len() as u64).to_le_bytes()) {
                (..0x40, bytes) => head(0x80 | bytes[0], bytes, 0),
                (..0x1000, bytes) => head(0xe0 | bytes[1], bytes, 1),
                (_, bytes) => head(0xf0, bytes, 4),
            },
        };
        let len = text_at + text.len();
        short::copy(text, &mut out[text_at..len]);
        let groups = if len < 0x80 {
            out[len] = len as u8;
            1
        } else {
            put_long_back_length(len, &mut out[len..])
        };
        self.len += len + groups;
        self.count += 1;
    }

    /// At least so many `bytes` after those that are written.
    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        if self.len + bytes > self.bytes.len() {
            self.grow(bytes);
        }
        &mut self.bytes[self.len..][..bytes]
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        const STEP_BYTES: usize = 1024;
        self.bytes.resize(self.len + bytes + STEP_BYTES, 0);
    }

    #[inline]
    pub fn push_int(&mut self, value: i64) {
        self.push(Element::Int(value));
    }

    pub fn finish(&mut self) -> &[u8] {
        self.room(1)[0] = END;
        self.len += 1;
        let len = u32::try_from(self.len).expect("what is packed has about 1 GB at most");
        let count = u16::try_from(self.count).unwrap_or(u16::MAX);
        self.bytes[..4].copy_from_slice(&len.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        &self.bytes[..self.len]
    }
}
