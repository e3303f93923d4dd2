//! A hash in its entry's own bytes.
//!
//! ```text
//! Packing::Hash               count | (name value)...
//! Packing::HashWithDeadlines  count | timed | (name value deadline)... | (name value)...
//! ```
//!
//! Counts take 16 bits and deadlines 64; names and values are elements. The `timed` fields that have
//! a deadline come first, in the order in which they fall due, which is the order that Redis shows.

use std::ops::Range;

use super::Field;
use crate::{Element, Entry, Millis, Packing, ValueMut};

/// The top bit of the count says that the hash has passed a limit, though it is still packed.
const OUTGROWN: usize = 1 << 15;
pub const MAX_LEN: usize = OUTGROWN - 1;
/// The bytes of a [`Packing::Hash`] with no fields.
pub const EMPTY: &[u8] = &[0, 0];

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub len: usize,
    pub is_outgrown: bool,
    /// How many fields have a deadline, if the packing allows any.
    pub timed: Option<usize>,
}

impl Header {
    #[inline(always)]
    pub fn bytes(self) -> usize {
        if self.timed.is_some() { 4 } else { 2 }
    }

    #[inline]
    pub fn packing(self) -> Packing {
        if self.timed.is_some() { Packing::HashWithDeadlines } else { Packing::Hash }
    }

    /// Replaces the header `old` with this one.
    #[inline]
    pub fn store(self, entry: &mut Entry, old: Self) {
        self.write(entry.splice_packed(self.packing(), 0..old.bytes(), self.bytes()));
    }

    /// Fills `out`, which has [`Self::bytes`] bytes.
    #[inline]
    pub fn write(self, out: &mut [u8]) {
        let count = self.len | if self.is_outgrown { OUTGROWN } else { 0 };
        out[..2].copy_from_slice(&(count as u16).to_le_bytes());
        if let Some(timed) = self.timed {
            out[2..].copy_from_slice(&(timed as u16).to_le_bytes());
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Packed<'a> {
    pub header: Header,
    pub bytes: &'a [u8],
}

impl<'a> Packed<'a> {
    #[inline(always)]
    pub fn new(packing: Packing, bytes: &'a [u8]) -> Self {
        let number = |at: usize| usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
        let timed = (packing == Packing::HashWithDeadlines).then(|| number(2));
        let header = Header { len: number(0) & MAX_LEN, is_outgrown: number(0) > MAX_LEN, timed };
        Self { header, bytes }
    }

    #[inline(always)]
    pub fn fields(self) -> Fields<'a> {
        Fields { rest: &self.bytes[self.header.bytes()..], timed: self.header.timed.unwrap_or(0) }
    }

    /// The field called `name` and its bytes, or else the place for a new one.
    #[inline(always)]
    pub fn find(self, name: Element<'_>) -> (Option<Field<'a>>, Range<usize>) {
        self.first(|other, _| name.is(other))
    }

    /// The first field that `is_wanted` for its name and deadline, and its bytes, or else the end of the fields.
    #[inline(always)]
    pub fn first(
        self,
        mut is_wanted: impl FnMut(Element<'a>, Option<Millis>) -> bool,
    ) -> (Option<Field<'a>>, Range<usize>) {
        let mut fields = self.fields();
        loop {
            let mut from_here = fields.clone();
            // Reading the one that is found again spares decoding the values of all the others.
            if fields.next().is_none_or(|field| is_wanted(field.name, field.deadline)) {
                let offset = |fields: &Fields<'_>| self.bytes.len() - fields.rest.len();
                let range = offset(&from_here)..offset(&fields);
                return (from_here.next(), range);
            }
        }
    }

    /// The field called `name`, as it must be known in order to change it.
    #[inline(always)]
    pub fn place_of(self, name: Element<'_>) -> (Option<Field<'a>>, Place) {
        let (field, range) = self.find(name);
        (field, Place { header: self.header, range, deadline: field.and_then(|f| f.deadline) })
    }
}

#[derive(Clone, Default)]
pub struct Fields<'a> {
    rest: &'a [u8],
    timed: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (name, rest) = Element::read(self.rest);
        let (value, mut rest) = Element::read(rest);
        let mut deadline = None;
        if self.timed > 0 {
            self.timed -= 1;
            let (bytes, after) = rest.split_first_chunk().expect("a timed field has a deadline");
            (deadline, rest) = (Some(Millis(i64::from_le_bytes(*bytes))), after);
        }
        self.rest = rest;
        Some(Field { name, value, deadline })
    }
}

/// Where a field is or would be, until the hash next changes by other means.
pub struct Place {
    header: Header,
    range: Range<usize>,
    deadline: Option<Millis>,
}

fn deadline_bytes(deadline: Option<Millis>) -> usize {
    deadline.map_or(0, |_| size_of::<Millis>())
}

impl Place {
    /// Writes the name and the value, and leaves the deadline.
    #[inline(always)]
    pub fn set(&mut self, entry: &mut Entry, name: Element<'_>, value: Element<'_>) {
        let Range { start, end } = self.range;
        let (len, tail) = (name.packed_len() + value.packed_len(), deadline_bytes(self.deadline));
        value.write(name.write(entry.splice_packed(self.header.packing(), start..end - tail, len)));
        self.range.end = start + len + tail;
        if start == end {
            self.store_header(entry, Header { len: self.header.len + 1, ..self.header });
        }
    }

    /// Gives the field a deadline or takes it away, and moves the field to its place in the order.
    pub fn set_deadline(mut self, entry: &mut Entry, deadline: Option<Millis>) {
        if deadline.is_none() && self.deadline.is_none() {
            return;
        }
        let timed = self.header.timed.unwrap_or(0);
        self.store_header(entry, Header { timed: Some(timed), ..self.header });
        let packed = Packed { header: self.header, bytes: bytes_mut(entry) };
        let goes_before = |_, other: Option<Millis>| {
            deadline.is_some_and(|new| other.is_none_or(|other| other >= new))
        };
        let (target, Range { start, end }) =
            (packed.first(goes_before).1.start, self.range.clone());
        let end = if target <= start {
            bytes_mut(entry)[target..end].rotate_right(end - start);
            target + (end - start)
        } else {
            bytes_mut(entry)[start..target].rotate_left(end - start);
            target
        };
        let (old, new) = (deadline_bytes(self.deadline), deadline_bytes(deadline));
        let out = entry.splice_packed(self.header.packing(), end - old..end, new);
        if let Some(Millis(at)) = deadline {
            out.copy_from_slice(&at.to_le_bytes());
        }
        let timed = timed + usize::from(new > 0) - usize::from(old > 0);
        self.store_header(entry, Header { timed: Some(timed), ..self.header });
    }

    #[inline]
    pub fn remove(self, entry: &mut Entry) {
        remove(entry, self.header, self.range, 1, self.deadline.is_some().into());
    }

    #[inline]
    fn store_header(&mut self, entry: &mut Entry, header: Header) {
        header.store(entry, self.header);
        let shift = header.bytes() - self.header.bytes();
        (self.header, self.range) = (header, self.range.start + shift..self.range.end + shift);
    }
}

/// Removes the fields that are due, after showing their names to `removed`.
pub fn remove_due(
    entry: &mut Entry,
    header: Header,
    now: Millis,
    mut removed: impl FnMut(Element<'_>),
) {
    let mut count = 0;
    let (_, first_kept) = Packed { header, bytes: bytes_mut(entry) }.first(|name, deadline| {
        let is_due = deadline.is_some_and(|deadline| deadline.is_due(now));
        if is_due {
            removed(name);
            count += 1;
        }
        !is_due
    });
    remove(entry, header, header.bytes()..first_kept.start, count, count);
}

/// Removes `range`, which holds `count` fields, `timed` of them with a deadline.
#[inline]
fn remove(entry: &mut Entry, old: Header, range: Range<usize>, count: usize, timed: usize) {
    entry.splice_packed(old.packing(), range, 0);
    Header { len: old.len - count, timed: old.timed.map(|all| all - timed), ..old }
        .store(entry, old);
}

fn bytes_mut(entry: &mut Entry) -> &mut [u8] {
    let ValueMut::Packed(_, bytes) = entry.value_mut() else { unreachable!("the hash is packed") };
    bytes
}
