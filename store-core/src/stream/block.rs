//! A run of neighbouring entries, packed into one allocation that clones share.
//!
//! ```text
//! block   the first id (16 bytes) | names | entry...
//! entry   tag | ms step, seq? | body length? | body
//! body    names? | value...
//! names   count | bytes | name...
//! ```
//!
//! All but the first id and the tag are [`Element`]s. The tag holds the usual steps from the id
//! before, and says when the body is as long as the one before and has the block's names. So the
//! usual entry costs one byte more than its values, and a search passes it without reading them.

use std::sync::Arc;

use super::StreamId;
use super::node_size::{NodeLimits, NodeSize};
use super::sorted::{Keyed, Weight};
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::{Element, Elements, prefetch, sharing, short};

const REMOVED: u8 = 1;
const OWN_NAMES: u8 = 2;
const NEW_LENGTH: u8 = 4;
const STEP_SHIFT: u32 = 3;
/// The next number of the same millisecond. Higher steps are that many milliseconds, at number 0.
const NEXT_SEQ: u8 = 0;
/// The step and the number follow the tag.
const FAR_STEP: u8 = 31;
const NAMES_AT: usize = size_of::<u128>();

/// A field's name and value.
pub type Field<'a> = [Element<'a>; 2];

/// One entry of a stream.
#[derive(Debug, Clone, Copy)]
pub struct StreamEntry<'a> {
    /// Its id.
    pub id: StreamId,
    names: Names<'a>,
    values: &'a [u8],
}

impl<'a> StreamEntry<'a> {
    /// How many fields it has.
    pub fn field_count(&self) -> usize {
        self.names.count
    }

    /// Whether the two have the same fields in the same order, whatever their values.
    #[inline]
    pub fn has_names_of(&self, other: &Self) -> bool {
        short::same(self.names.packed, other.names.packed)
    }

    /// The name and the value of each field, in the order in which they were given.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (Element<'a>, Element<'a>)> + use<'a> {
        Elements(self.names.packed).zip(Elements(self.values))
    }
}

#[derive(Debug, Clone, Copy)]
struct Names<'a> {
    count: usize,
    packed: &'a [u8],
}

impl<'a> Names<'a> {
    #[inline]
    fn read(mut bytes: &'a [u8]) -> (Self, &'a [u8]) {
        let (count, len) = (read_number(&mut bytes), read_number(&mut bytes));
        let (packed, rest) = bytes.split_at(len as usize);
        (Self { count: count as usize, packed }, rest)
    }

    /// The elements that store the names of `fields`.
    fn of(fields: &[Field<'a>]) -> impl Iterator<Item = Element<'a>> + Clone {
        let names = fields.iter().map(|[name, _]| *name);
        let lengths = [fields.len(), packed_len(names.clone())];
        lengths.map(|len| Element::Int(len as i64)).into_iter().chain(names)
    }

    #[inline]
    fn match_those_of(self, fields: &[Field<'_>]) -> bool {
        self.count == fields.len()
            && Elements(self.packed).zip(fields).all(|(name, field)| name == field[0])
    }
}

/// A place between entries, with what must be known of the one before to read the next.
#[derive(Debug, Clone, Copy)]
struct Position {
    at: u32,
    body_len: u32,
    id: StreamId,
}

impl Position {
    /// Passes one entry, and gives its tag.
    #[inline(always)]
    fn step(&mut self, bytes: &[u8]) -> u8 {
        let (tag, mut rest) = (bytes[self.at as usize], &bytes[self.at as usize + 1..]);
        let StreamId { ms, seq } = self.id;
        self.id = match tag >> STEP_SHIFT {
            NEXT_SEQ => StreamId { ms, seq: seq + 1 },
            FAR_STEP => StreamId { ms: ms + read_number(&mut rest), seq: read_number(&mut rest) },
            step => StreamId { ms: ms + u64::from(step), seq: 0 },
        };
        if tag & NEW_LENGTH != 0 {
            self.body_len = read_number(&mut rest) as u32;
        }
        self.at = (bytes.len() - rest.len()) as u32 + self.body_len;
        tag
    }

    /// The entry that ends here, which has that `tag`.
    #[inline(always)]
    fn entry_before<'a>(self, bytes: &'a [u8], tag: u8, shared: Names<'a>) -> StreamEntry<'a> {
        let body = &bytes[(self.at - self.body_len) as usize..][..self.body_len as usize];
        let (names, values) = if tag & OWN_NAMES == 0 { (shared, body) } else { Names::read(body) };
        StreamEntry { id: self.id, names, values }
    }
}

/// What to do with an entry, in [`Block::sift`].
#[derive(Debug, Clone, Copy)]
pub enum Verdict {
    Keep,
    Remove,
    /// Keep it and all that follow.
    Stop,
}

/// Invariant: `start` is just before the first entry that is left, or at `end`.
#[derive(Debug, Clone)]
pub struct Block {
    /// What lies past `end` is room to grow.
    bytes: Arc<[u8]>,
    start: Position,
    end: Position,
    live: u32,
    /// The tag of the entry that ends at `end`.
    last_tag: u8,
    node_size: NodeSize,
}

impl Keyed for Block {
    type Key = StreamId;

    /// The id of the last entry, even if that was removed.
    #[inline]
    fn key(&self) -> StreamId {
        self.end.id
    }

    #[inline]
    fn weight(&self) -> Weight {
        Weight { entries: self.len(), bytes: self.heap_bytes() }
    }
}

/// Reading.
impl Block {
    pub fn len(&self) -> usize {
        self.live as usize
    }

    pub fn heap_bytes(&self) -> usize {
        COUNTS_BYTES + self.bytes.len()
    }

    #[inline]
    pub fn has_room(&self, text_bytes: usize, limits: NodeLimits) -> bool {
        self.node_size.has_room(self.live, text_bytes, limits)
    }

    /// The entries whose id is at least `first`.
    #[inline]
    pub fn entries_from(&self, first: StreamId) -> impl Iterator<Item = StreamEntry<'_>> {
        let (bytes, mut position) = (&self.bytes[..self.end.at as usize], self.start);
        let shared_names = self.shared_names();
        std::iter::from_fn(move || {
            while (position.at as usize) < bytes.len() {
                let tag = position.step(bytes);
                if position.id >= first && tag & REMOVED == 0 {
                    return Some(position.entry_before(bytes, tag, shared_names));
                }
            }
            None
        })
    }

    pub fn last(&self) -> Option<StreamEntry<'_>> {
        let (end, tag) = self.last_live()?;
        Some(end.entry_before(&self.bytes, tag, self.shared_names()))
    }

    /// Where the last entry that is left ends, and its tag.
    fn last_live(&self) -> Option<(Position, u8)> {
        if self.last_tag & REMOVED == 0 {
            return Some((self.end, self.last_tag));
        }
        let (mut position, mut last) = (self.start, None);
        while position.at < self.end.at {
            let tag = position.step(&self.bytes);
            last = (tag & REMOVED == 0).then_some((position, tag)).or(last);
        }
        last
    }

    #[inline]
    fn shared_names(&self) -> Names<'_> {
        Names::read(&self.bytes[NAMES_AT..]).0
    }
}

/// Writing.
impl Block {
    /// A block of one entry, in an allocation of at least `heap_bytes`. Its entries can share the
    /// names of `model`.
    pub fn new(id: StreamId, fields: &[Field<'_>], model: &[Field<'_>], heap_bytes: usize) -> Self {
        let names = Names::of(model);
        let at = NAMES_AT + packed_len(names.clone());
        let values = packed_len(fields.iter().map(|[_, value]| *value));
        let mut bytes = zeroed((at + values + 4).max(heap_bytes.saturating_sub(COUNTS_BYTES)));
        let (first_id, rest) = Arc::make_mut(&mut bytes).split_at_mut(NAMES_AT);
        first_id.copy_from_slice(&id.to_bits().to_le_bytes());
        write_all(names, rest);
        let before = id.previous().expect("no entry has the id 0-0");
        let start = Position { at: at as u32, body_len: 0, id: before };
        let node_size = NodeSize::new(model);
        let mut block = Self { bytes, start, end: start, live: 0, last_tag: REMOVED, node_size };
        block.push(id, fields);
        block
    }

    /// Adds an entry whose id is greater than the block's key.
    #[inline]
    pub fn push(&mut self, id: StreamId, fields: &[Field<'_>]) {
        let (first_id, rest) = self.bytes.split_first_chunk().expect("a block has its first id");
        let shares_names = Names::read(rest).0.match_those_of(fields);
        let first_id = StreamId::from_bits(u128::from_le_bytes(*first_id));
        self.node_size.add(first_id, id, fields, shares_names);

        let own_names = (!shares_names).then(|| Names::of(fields));
        let values = fields.iter().map(|[_, value]| *value);
        let body_len = own_names.clone().map_or(0, packed_len) + packed_len(values.clone());
        let ms_step = id.ms - self.end.id.ms;
        let step = match (ms_step, id.seq) {
            (0, seq) if seq - 1 == self.end.id.seq => NEXT_SEQ,
            (1.., 0) if ms_step < FAR_STEP.into() => ms_step as u8,
            _ => FAR_STEP,
        };
        let is_new_length = body_len != self.end.body_len as usize;
        let numbers = [ms_step, id.seq, body_len as u64].map(|number| Element::Int(number as i64));
        let numbers =
            &numbers[if step == FAR_STEP { 0 } else { 2 }..2 + usize::from(is_new_length)];

        let len = 1 + packed_len(numbers.iter().copied()) + body_len;
        if self.end.at as usize + len > self.bytes.len() {
            self.grow(len);
        }
        let (at, end) = (self.end.at as usize, self.end.at as usize + len);
        let bytes = sharing::bytes_mut(&mut self.bytes);
        self.last_tag = step << STEP_SHIFT
            | if shares_names { 0 } else { OWN_NAMES }
            | if is_new_length { NEW_LENGTH } else { 0 };
        bytes[at] = self.last_tag;
        let mut rest = write_all(numbers.iter().copied(), &mut bytes[at + 1..]);
        if let Some(names) = own_names {
            rest = write_all(names, rest);
        }
        write_all(values, rest);
        self.end = Position { at: end as u32, body_len: body_len as u32, id };
        self.live += 1;
    }

    /// Shows `judge` the ids in order, and removes the entries that it says to. It frees nothing.
    #[inline]
    pub fn sift(&mut self, mut judge: impl FnMut(StreamId) -> Verdict) {
        let mut position = self.start;
        while position.at < self.end.at {
            let (tag_at, is_first) = (position.at as usize, position.at == self.start.at);
            if position.step(&self.bytes) & REMOVED == 0 {
                match judge(position.id) {
                    Verdict::Keep => continue,
                    Verdict::Stop => return,
                    Verdict::Remove => self.live -= 1,
                }
                if position.at == self.end.at {
                    self.last_tag |= REMOVED;
                }
                if !is_first {
                    sharing::bytes_mut(&mut self.bytes)[tag_at] |= REMOVED;
                }
            }
            if is_first {
                self.start = position;
            }
        }
    }

    /// Forgets the removed entries at the end, so that their ids can be used again.
    pub fn drop_removed_end(&mut self) {
        (self.end, self.last_tag) = self.last_live().unwrap_or((self.start, REMOVED));
    }

    pub fn shrink_to_fit(&mut self) {
        if size_class(COUNTS_BYTES + self.end.at as usize) < self.heap_bytes() {
            self.reallocate(0);
        }
    }

    /// Starts to load where the next entry is read from and where one is added.
    #[inline]
    pub fn prefetch(&self) {
        for at in [0, self.start.at, self.end.at] {
            prefetch::for_read(self.bytes.as_ptr().wrapping_add(at as usize));
        }
    }

    #[inline(never)]
    fn grow(&mut self, len: usize) {
        // A stream that is trimmed as it grows would otherwise move at every addition.
        let is_sliding = self.start.at as usize > self.header_len();
        let spare = if is_sliding { (self.end.at - self.start.at) as usize / 2 } else { 0 };
        self.reallocate(len + spare);
    }

    /// Moves to an allocation with `room` to spare, leaving behind what was removed from the start.
    fn reallocate(&mut self, room: usize) {
        let header = &self.bytes[..self.header_len()];
        let entries = &self.bytes[self.start.at as usize..self.end.at as usize];
        let (start, end) = (header.len(), header.len() + entries.len());
        let mut bytes = zeroed(end + room);
        let out = Arc::make_mut(&mut bytes);
        out[..start].copy_from_slice(header);
        out[start..end].copy_from_slice(entries);
        (self.bytes, self.start.at, self.end.at) = (bytes, start as u32, end as u32);
    }

    fn header_len(&self) -> usize {
        self.bytes.len() - Names::read(&self.bytes[NAMES_AT..]).1.len()
    }
}

/// At least `len` bytes: all that the allocator would hand out for them.
fn zeroed(len: usize) -> Arc<[u8]> {
    std::iter::repeat_n(0, size_class(COUNTS_BYTES + len) - COUNTS_BYTES).collect()
}

#[inline(always)]
fn read_number(bytes: &mut &[u8]) -> u64 {
    let (Element::Int(number), rest) = Element::read(bytes) else {
        unreachable!("a number was written here");
    };
    *bytes = rest;
    number as u64
}

#[inline]
fn packed_len<'a>(elements: impl Iterator<Item = Element<'a>>) -> usize {
    elements.map(Element::packed_len).sum()
}

#[inline]
fn write_all<'a>(elements: impl Iterator<Item = Element<'a>>, out: &mut [u8]) -> &mut [u8] {
    elements.fold(out, |out, element| element.write(out))
}

impl Defragment for Block {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.block(&mut self.bytes);
        Progress::Continue(())
    }
}
