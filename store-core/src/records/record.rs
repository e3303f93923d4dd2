//! A record, and the bytes that stand for it in a segment.
//!
//! ```text
//! short  name | value? | deadline?                     all of them packed elements
//! long   STUB | hash (8) | spill (2) | deadline?       the name and value are in a spill
//! ```

use crate::table::Hasher;
use crate::{Element, Elements, Millis, pack};

/// Starts only elements that are far too long for a segment.
const STUB: u8 = pack::LONG;
pub const STUB_BYTES: usize = 11;
/// The longest name and value that stay in a segment: with a deadline, their length fits a byte.
pub const SHORT_MAX_BYTES: usize = u8::MAX as usize - 9;

/// A set's member, or a hash's field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    /// What it is found by.
    pub name: Element<'a>,
    /// A field's value.
    pub value: Option<Element<'a>>,
    /// When it expires. Only a record with a value can have one.
    pub deadline: Option<Millis>,
}

impl<'a> From<Element<'a>> for Record<'a> {
    /// A record that is only a name.
    #[inline]
    fn from(name: Element<'a>) -> Self {
        Self { name, value: None, deadline: None }
    }
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(super) fn read(packed: &'a [u8]) -> Self {
        let (name, rest) = Element::read(packed);
        let mut rest = Elements(rest);
        Self { name, value: rest.next(), deadline: read_deadline(rest.0) }
    }

    /// The bytes that [`Self::write_content`] takes.
    #[inline(always)]
    pub(super) fn content_len(self) -> usize {
        self.name.packed_len() + self.value.map_or(0, Element::packed_len)
    }

    /// Packs the name and the value at the start of `out`, and gives the rest of `out`.
    #[inline(always)]
    pub(super) fn write_content(self, out: &mut [u8]) -> &mut [u8] {
        let out = self.name.write(out);
        match self.value {
            Some(value) => value.write(out),
            None => out,
        }
    }
}

/// What a segment holds of a long record.
#[derive(Clone, Copy)]
pub struct Stub {
    /// Kept so that neither a search for another name nor a rebuild has to read the spill.
    pub hash: u64,
    pub spill: u16,
}

impl Stub {
    #[inline(always)]
    pub fn read(body: &[u8]) -> Option<Self> {
        let (hash, rest) = body.strip_prefix(&[STUB])?.split_first_chunk()?;
        let spill = u16::from_le_bytes(*rest.first_chunk()?);
        Some(Self { hash: u64::from_le_bytes(*hash), spill })
    }

    /// Writes the stub at the start of `out`, and gives the rest of `out`.
    pub fn write(self, out: &mut [u8]) -> &mut [u8] {
        let (stub, rest) = out.split_at_mut(STUB_BYTES);
        stub[0] = STUB;
        stub[1..9].copy_from_slice(&self.hash.to_le_bytes());
        stub[9..].copy_from_slice(&self.spill.to_le_bytes());
        rest
    }
}

/// The bytes that a deadline takes at the end of a record.
#[inline]
pub fn deadline_len(deadline: Option<Millis>) -> usize {
    deadline.map_or(0, |at| Element::Int(at.0).packed_len())
}

#[inline]
pub fn write_deadline(deadline: Option<Millis>, out: &mut [u8]) {
    if let Some(at) = deadline {
        Element::Int(at.0).write(out);
    }
}

#[inline(always)]
pub fn read_deadline(tail: &[u8]) -> Option<Millis> {
    match Elements(tail).next()? {
        Element::Int(at) => Some(Millis(at)),
        Element::Bytes(_) => unreachable!("a deadline is an integer"),
    }
}

/// Hashes are twice as dense at one end of their range as at the other, so that pages are at every
/// stage between two splits. Were they even, all segments would outgrow each size class together,
/// and leave the allocator holding blocks that nothing reuses.
#[inline(always)]
pub fn hash_of(name: Element<'_>, hasher: &Hasher) -> u64 {
    let even = match name {
        Element::Bytes(bytes) => hasher.hash(bytes).bits(),
        Element::Int(value) => hasher.hash(&value.to_le_bytes()).bits(),
    };
    // x + x(1 - x) / 3, whose slope falls from 4/3 to 2/3.
    even + ((u128::from(even) * u128::from(!even)) >> u64::BITS) as u64 / 3
}
