//! A few dozen records in one allocation, each a length byte and a body, grouped into buckets.

use std::ops::Range;

use crate::defrag::{Defragment, Progress, Walk};
use crate::prefetch;
use crate::size_class::size_class;

pub const BUCKETS: usize = 16;
/// A segment that holds more than either is overfull. They bound what a write has to move.
/// Tests use small segments, so that short runs split and merge often.
pub const SEGMENT_MAX_LEN: usize = if cfg!(test) { 12 } else { 80 };
pub const SEGMENT_MAX_BYTES: usize = if cfg!(test) { 1024 } else { 4096 };

/// The bytes of one record in a page or, if there are none, the place for a new one.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    /// Counted through the whole page.
    pub bucket: usize,
    pub start: usize,
    pub len: usize,
}

impl Span {
    #[inline]
    pub fn is_record(self) -> bool {
        self.len > 0
    }

    #[inline]
    pub fn segment(self) -> usize {
        self.bucket / BUCKETS
    }
}

#[derive(Debug, Clone, Default)]
#[repr(align(64))]
pub struct Segment {
    /// As long as its size class, so that most writes need no new allocation.
    bytes: Box<[u8]>,
    /// The bytes, and the records, in each bucket and those before it.
    ends: [u16; BUCKETS],
    counts: [u8; BUCKETS],
}

impl Segment {
    /// A segment whose buckets have room for exactly these bytes and records, to be written
    /// through [`Self::bytes_mut`].
    pub fn with_buckets(sizes: &[(u16, u8)]) -> Self {
        let (mut segment, mut end, mut count) = (Self::default(), 0, 0);
        for (bucket, size) in sizes.iter().enumerate() {
            (end, count) = (end + size.0, count + size.1);
            (segment.ends[bucket], segment.counts[bucket]) = (end, count);
        }
        segment.bytes = allocate(end.into());
        segment
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.counts[BUCKETS - 1].into()
    }

    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.ends[BUCKETS - 1].into()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Where a bucket of the page lies in this segment, which holds it.
    #[inline]
    pub fn range_of(&self, bucket: usize) -> Range<usize> {
        let start = (bucket % BUCKETS).checked_sub(1).map_or(0, |before| self.ends[before]);
        start.into()..self.ends[bucket % BUCKETS].into()
    }

    #[inline]
    pub fn bodies(&self, range: Range<usize>) -> Bodies<'_> {
        Bodies(&self.bytes[range])
    }

    #[inline]
    pub fn body(&self, span: Span) -> &[u8] {
        &self.bytes[span.start + 1..span.start + span.len]
    }

    /// The first record of `bucket` whose body `is_wanted`, or else the end of the bucket.
    #[inline(always)]
    pub fn find(&self, bucket: usize, mut is_wanted: impl FnMut(&[u8]) -> bool) -> Span {
        let range = self.range_of(bucket);
        let mut start = range.start;
        for body in self.bodies(range) {
            if is_wanted(body) {
                return Span { bucket, start, len: 1 + body.len() };
            }
            start += 1 + body.len();
        }
        Span { bucket, start, len: 0 }
    }

    /// The record of that `rank`, if there are so many. This is segment `index` of its page.
    #[inline]
    pub fn nth(&self, index: usize, rank: usize) -> Option<Span> {
        if rank >= self.len() {
            return None;
        }
        let bucket = self.counts.iter().filter(|&&count| count <= rank as u8).count();
        let mut ranks = bucket.checked_sub(1).map_or(0, |before| self.counts[before].into())..;
        Some(self.find(index * BUCKETS + bucket, |_| ranks.next() == Some(rank)))
    }

    /// Makes `span` a record with a body of `len` bytes, and gives those to be written. They start
    /// as the old body did.
    #[inline]
    pub fn resize_body(&mut self, span: Span, len: usize) -> &mut [u8] {
        if span.len != 1 + len {
            self.splice(span, 1 + len);
        }
        self.bytes[span.start] = u8::try_from(len).expect("a long record is a stub");
        &mut self.bytes[span.start + 1..][..len]
    }

    #[inline]
    pub fn remove(&mut self, span: Span) {
        self.splice(span, 0);
    }

    #[inline]
    pub fn prefetch(&self, range: Range<usize>) {
        prefetch::bytes(&self.bytes[range]);
    }

    fn splice(&mut self, span: Span, len: usize) {
        let (tail, new_tail) = (span.start + span.len..self.used_bytes(), span.start + len);
        let needed = new_tail + tail.len();
        if needed > self.bytes.len() || needed < self.bytes.len() / 3 * 2 {
            let (mut bytes, kept) = (allocate(needed), tail.start.min(new_tail));
            bytes[..kept].copy_from_slice(&self.bytes[..kept]);
            bytes[new_tail..needed].copy_from_slice(&self.bytes[tail]);
            self.bytes = bytes;
        } else {
            self.bytes.copy_within(tail, new_tail);
        }
        let more_bytes = (len as u16).wrapping_sub(span.len as u16);
        let more_records = u8::from(len > 0).wrapping_sub(span.is_record().into());
        // Over all buckets and without a branch, this takes a few vector instructions.
        let first = (span.bucket % BUCKETS) as u8;
        for bucket in 0..BUCKETS {
            let is_moved = bucket as u8 >= first;
            self.ends[bucket] = self.ends[bucket].wrapping_add(more_bytes * u16::from(is_moved));
            self.counts[bucket] =
                self.counts[bucket].wrapping_add(more_records * u8::from(is_moved));
        }
    }
}

fn allocate(bytes: usize) -> Box<[u8]> {
    if bytes == 0 { Box::default() } else { vec![0; size_class(bytes)].into() }
}

/// The bodies of records that lie end to end.
#[derive(Clone)]
pub struct Bodies<'a>(&'a [u8]);

impl<'a> Iterator for Bodies<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let len = *self.0.split_off_first()?;
        self.0.split_off(..usize::from(len))
    }
}

impl Defragment for Segment {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.block(&mut self.bytes);
        Progress::Continue(())
    }
}
