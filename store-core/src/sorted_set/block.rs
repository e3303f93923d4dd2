//! Members in order, with their scores, in plain bytes: a whole packed set, or a leaf of a large one.
//!
//! ```text
//! count (2 bytes) | width (1 byte) | count scores of that width | count elements
//! ```
//!
//! A width of 0 to 7 means signed little-endian integers, and 8 means doubles. One width for all
//! lets a search bisect the scores, and costs no byte for each to say what it is.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Scored, compare_text};
use crate::pack::{int_width, read_int};
use crate::{Element, Elements, short};

const HEADER_BYTES: usize = 3;
const DOUBLE_WIDTH: usize = 8;
pub const EMPTY: &[u8] = &[0; HEADER_BYTES];
pub const MAX_MEMBERS: usize = u16::MAX as usize;

#[derive(Debug, Clone, Copy)]
pub struct Block<'a> {
    len: usize,
    width: usize,
    /// The scores, and then the members.
    body: &'a [u8],
}

/// Where a member is or would be.
#[derive(Debug, Clone, Copy, Default)]
pub struct Seat {
    pub index: usize,
    /// Among the bytes of the members.
    offset: usize,
}

impl<'a> Block<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let (&[low, high, width], body) = bytes.split_first_chunk().expect("a block has a header");
        Self { len: u16::from_le_bytes([low, high]).into(), width: width.into(), body }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn size_bytes(self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    #[inline(always)]
    pub fn score(self, index: usize) -> f64 {
        read_score(&self.body[index * self.width..], self.width)
    }

    #[inline]
    pub fn members_from(self, seat: Seat) -> Elements<'a> {
        Elements(&self.body[self.len * self.width + seat.offset..])
    }

    #[inline]
    pub fn members(self) -> Elements<'a> {
        self.members_from(Seat::default())
    }

    #[inline]
    pub fn iter_from(self, index: usize) -> BlockIter<'a> {
        BlockIter { block: self, index, members: self.members_from(self.seat(index)) }
    }

    /// Calls `visit` with the members at `indexes`, last first.
    #[inline]
    pub fn visit_backwards(self, indexes: Range<usize>, mut visit: impl FnMut(Element<'a>, f64)) {
        let mut rest = self.members_from(self.seat(indexes.start)).0;
        let mut starts = SmallVec::<[&[u8]; 64]>::new();
        starts.extend(indexes.clone().map(|_| {
            let start = rest;
            rest = Element::read(rest).1;
            start
        }));
        for (start, index) in starts.iter().zip(indexes).rev() {
            visit(Element::read(start).0, self.score(index));
        }
    }

    #[inline]
    pub fn seat(self, index: usize) -> Seat {
        self.advance(Seat::default(), |at, _| at < index)
    }

    #[inline]
    pub fn find(self, member: Element<'_>) -> Option<Seat> {
        let seat = match member {
            // Names tend to differ at their ends, and a look at those needs no call.
            Element::Bytes(wanted) => self.advance(Seat::default(), |_, other| {
                !matches!(other, Element::Bytes(other)
                    if other.last_chunk::<4>() == wanted.last_chunk() && short::same(other, wanted))
            }),
            Element::Int(_) => self.advance(Seat::default(), |_, other| other != member),
        };
        (seat.index < self.len).then_some(seat)
    }

    /// Where a member with this score and text belongs.
    #[inline]
    pub fn seat_for(self, score: f64, text: &[u8]) -> Seat {
        let ties = self.seat(self.count_scores(|other| other < score));
        self.advance(ties, |index, other| {
            self.score(index) == score && compare_text(other, text) == Ordering::Less
        })
    }

    /// The number of scores that are low, which all come before the others.
    #[inline]
    pub fn count_scores(self, is_low: impl Fn(f64) -> bool) -> usize {
        let (mut low, mut size) = (0, self.len);
        while size > 1 {
            let middle = low + size / 2;
            low = std::hint::select_unpredictable(is_low(self.score(middle)), middle, low);
            size -= size / 2;
        }
        low + usize::from(size == 1 && is_low(self.score(low)))
    }

    /// The first seat from `seat` on whose index and member `passes` refuses, or the end.
    #[inline(always)]
    pub fn advance(self, seat: Seat, passes: impl Fn(usize, Element<'a>) -> bool) -> Seat {
        let (mut index, mut rest) = (seat.index, self.members_from(seat).0);
        let end = seat.offset + rest.len();
        while !rest.is_empty() {
            let (member, after) = Element::read(rest);
            if !passes(index, member) {
                break;
            }
            (index, rest) = (index + 1, after);
        }
        Seat { index, offset: end - rest.len() }
    }

    /// Whether the member at `index` could take `score` and stay put. `is_whole` says that no other
    /// block lies beyond this one's ends.
    #[inline]
    pub fn can_overwrite(self, index: usize, score: f64, is_whole: bool) -> bool {
        let follows = if index == 0 { is_whole } else { self.score(index - 1) < score };
        let precedes = if index + 1 == self.len { is_whole } else { score < self.score(index + 1) };
        follows && precedes && width_of(score) <= self.width
    }
}

#[derive(Debug, Clone)]
pub struct BlockIter<'a> {
    block: Block<'a>,
    index: usize,
    members: Elements<'a>,
}

impl BlockIter<'_> {
    #[inline]
    pub fn is_done(&self) -> bool {
        self.members.0.is_empty()
    }
}

impl<'a> Iterator for BlockIter<'a> {
    type Item = Scored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Scored<'a>> {
        let member = self.members.next()?;
        self.index += 1;
        Some((member, self.block.score(self.index - 1)))
    }
}

/// Bytes that hold a block, and the changes to it.
pub trait Storage {
    fn bytes_mut(&mut self) -> &mut [u8];

    /// Cuts or pads the bytes to `len`.
    fn resize(&mut self, len: usize) -> &mut [u8];

    fn block(&self) -> Block<'_>;

    /// Replaces the block with `members`, which are in order.
    fn assign<'m>(&mut self, members: impl Iterator<Item = Scored<'m>> + Clone) {
        let (mut len, mut width, mut members_bytes) = (0, 0, 0);
        for (member, score) in members.clone() {
            (len, width) = (len + 1, width.max(width_of(score)));
            members_bytes += member.packed_len();
        }
        let bytes = self.resize(HEADER_BYTES + len * width + members_bytes);
        let (scores, mut rest) = write_header(bytes, len, width).split_at_mut(len * width);
        for (index, (member, score)) in members.enumerate() {
            write_score(scores, index, width, score);
            rest = member.write(rest);
        }
    }

    #[inline]
    fn insert(&mut self, seat: Seat, member: Element<'_>, score: f64) {
        let Block { len, width: old_width, body } = self.block();
        let (old_end, members_at) = (body.len(), len * old_width);
        let (width, member_bytes) = (old_width.max(width_of(score)), member.packed_len());
        let shift = (len + 1) * width - members_at;
        let bytes = self.resize(HEADER_BYTES + old_end + shift + member_bytes);
        let body = write_header(bytes, len + 1, width);

        let (score_at, member_at) = (seat.index * old_width, members_at + seat.offset);
        body.copy_within(member_at..old_end, member_at + shift + member_bytes);
        if width == old_width {
            body.copy_within(score_at..member_at, score_at + shift);
        } else {
            body.copy_within(members_at..member_at, members_at + shift);
            for index in (0..len).rev() {
                let score = read_score(&body[index * old_width..], old_width);
                write_score(body, index + usize::from(index >= seat.index), width, score);
            }
        }
        write_score(body, seat.index, width, score);
        member.write(&mut body[member_at + shift..]);
    }

    /// Removes `count` members from `start` on.
    #[inline]
    fn remove(&mut self, start: Seat, count: usize) {
        let block = self.block();
        let end = block.advance(start, |index, _| index < start.index + count);
        let (Block { len, width, .. }, old_end) = (block, block.body.len());
        let (members_at, shift) = (len * width, count * width);
        let body = write_header(self.bytes_mut(), len - count, width);
        body.copy_within(end.index * width..members_at + start.offset, start.index * width);
        body.copy_within(members_at + end.offset.., members_at + start.offset - shift);
        self.resize(HEADER_BYTES + old_end - shift - (end.offset - start.offset));
    }

    /// Changes a score for which [`Block::can_overwrite`] holds.
    #[inline]
    fn overwrite(&mut self, index: usize, score: f64) {
        let width = self.block().width;
        write_score(&mut self.bytes_mut()[HEADER_BYTES..], index, width, score);
    }
}

impl Storage for Vec<u8> {
    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }

    fn resize(&mut self, len: usize) -> &mut [u8] {
        Vec::resize(self, len, 0);
        self
    }

    fn block(&self) -> Block<'_> {
        Block::new(self)
    }
}

/// Gives the bytes after the header.
#[inline]
fn write_header(bytes: &mut [u8], len: usize, width: usize) -> &mut [u8] {
    let [low, high] = u16::try_from(len).expect("a block has at most MAX_MEMBERS").to_le_bytes();
    let (header, body) = bytes.split_at_mut(HEADER_BYTES);
    header.copy_from_slice(&[low, high, width as u8]);
    body
}

/// The fewest bytes that hold `score`, to the sign of a zero.
#[inline]
fn width_of(score: f64) -> usize {
    match score as i64 {
        int if (int as f64).to_bits() != score.to_bits() => DOUBLE_WIDTH,
        0 => 0,
        int => int_width(int).into(),
    }
}

#[inline(always)]
fn read_score(bytes: &[u8], width: usize) -> f64 {
    // Members follow the scores, so there is nearly always a whole word to load.
    match (width, bytes.first_chunk().copied()) {
        (0, _) => 0.0,
        (DOUBLE_WIDTH, Some(word)) => f64::from_le_bytes(word),
        (_, Some(word)) => {
            (i64::from_le_bytes(word) << (64 - 8 * width) >> (64 - 8 * width)) as f64
        }
        (_, None) => read_int(&bytes[..width]) as f64,
    }
}

#[inline]
fn write_score(scores: &mut [u8], index: usize, width: usize, score: f64) {
    let word = if width == DOUBLE_WIDTH { score.to_bits() } else { score as i64 as u64 };
    scores[index * width..][..width].copy_from_slice(&word.to_le_bytes()[..width]);
}
