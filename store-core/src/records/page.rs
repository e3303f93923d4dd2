//! The records of one range of hashes: the unit that is shared between clones, and rebuilt.

use std::sync::Arc;

use super::record::{self, Record, SHORT_MAX_BYTES, STUB_BYTES, Stub};
use super::segment::{BUCKETS, SEGMENT_MAX_BYTES, SEGMENT_MAX_LEN, Segment, Span};
use crate::defrag::{Defragment, Progress, Walk};
use crate::size_class::{COUNTS_BYTES, size_class};
use crate::snapshot::Chunk;
use crate::table::Hasher;
use crate::{Element, Millis, sharing, short};

/// Every page has this many segments, unless it is the only one.
pub const PAGE_SEGMENTS: usize = if cfg!(test) { 4 } else { 64 };

#[derive(Debug, Clone)]
pub struct Page {
    /// The lowest hash, and the bits of a hash below those that choose a bucket.
    start: u64,
    shift: u32,
    segments: Arc<[Segment]>,
    len: usize,
    /// The bytes that the segments have allocated.
    segment_bytes: usize,
    spills: Option<Arc<Spills>>,
    deadlines: Option<Arc<Deadlines>>,
}

/// The names and values of long records, which stubs refer to by index.
#[derive(Debug, Clone, Default)]
struct Spills {
    contents: Vec<Option<Arc<[u8]>>>,
    vacant: Vec<u16>,
    content_bytes: usize,
}

impl Spills {
    fn add(&mut self, content: Arc<[u8]>) -> u16 {
        self.content_bytes += size_class(COUNTS_BYTES + content.len());
        let spill = self.vacant.pop().unwrap_or_else(|| {
            self.contents.push(None);
            (self.contents.len() - 1) as u16
        });
        self.contents[usize::from(spill)] = Some(content);
        spill
    }

    fn remove(&mut self, spill: u16) {
        let content = self.contents[usize::from(spill)].take().expect("a stub has a spill");
        self.content_bytes -= size_class(COUNTS_BYTES + content.len());
        self.vacant.push(spill);
    }

    fn heap_bytes(&self) -> usize {
        let lists = self.contents.capacity() * size_of::<Arc<[u8]>>() + self.vacant.capacity() * 2;
        COUNTS_BYTES + size_of::<Self>() + lists + self.content_bytes
    }
}

/// Times that no deadline precedes: in the page, and in each of its segments.
#[derive(Debug, Clone, Default)]
struct Deadlines {
    earliest: Millis,
    by_segment: Box<[Millis]>,
}

/// Reading.
impl Page {
    /// The only page of an empty table.
    pub fn empty() -> Self {
        Self::new(0, u64::BITS - BUCKETS.ilog2(), [Segment::default()].into())
    }

    fn new(start: u64, shift: u32, segments: Arc<[Segment]>) -> Self {
        let len = segments.iter().map(Segment::len).sum();
        let segment_bytes = segments.iter().map(Segment::heap_bytes).sum();
        Self { start, shift, segments, len, segment_bytes, spills: None, deadlines: None }
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// The leading bits that all its hashes share.
    pub fn depth(&self) -> u32 {
        u64::BITS - self.shift - (self.segments.len() * BUCKETS).ilog2()
    }

    /// Whether the page that it was split from also gave the range before it.
    pub fn is_upper_half(&self) -> bool {
        self.start.rotate_left(self.depth()) & 1 == 1
    }

    #[inline]
    pub fn holds(&self, hash: u64) -> bool {
        hash.wrapping_sub(self.start) >> self.shift < (self.segments.len() * BUCKETS) as u64
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, name: Element<'_>) -> Span {
        let bucket = self.bucket_of(hash);
        self.segments[bucket / BUCKETS].find(bucket, |body| match Stub::read(body) {
            None => name.starts(body),
            Some(stub) => stub.hash == hash && self.spill_is_of(stub, name),
        })
    }

    #[inline(never)]
    fn spill_is_of(&self, stub: Stub, name: Element<'_>) -> bool {
        name.starts(self.spill(stub))
    }

    #[inline]
    pub fn nth(&self, segment: usize, rank: usize) -> Option<Span> {
        self.segments[segment].nth(segment, rank)
    }

    #[inline]
    pub fn record(&self, span: Span) -> Record<'_> {
        self.read(self.segments[span.segment()].body(span))
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.bodies().map(|body| self.read(body))
    }

    /// The records in the bucket of `hash`, and the first hash after them, or 0.
    pub fn bucket(&self, hash: u64) -> (impl Iterator<Item = Record<'_>>, u64) {
        let bucket = self.bucket_of(hash);
        let segment = &self.segments[bucket / BUCKETS];
        let records = segment.bodies(segment.range_of(bucket)).map(|body| self.read(body));
        (records, (hash | ((1 << self.shift) - 1)).wrapping_add(1))
    }

    /// Starts to load what [`Self::prefetch`] has to read.
    #[inline]
    pub fn prefetch_index(&self, hash: u64) {
        crate::prefetch::for_read(&self.segments[self.bucket_of(hash) / BUCKETS]);
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        let bucket = self.bucket_of(hash);
        let segment = &self.segments[bucket / BUCKETS];
        segment.prefetch(segment.range_of(bucket));
    }

    pub fn earliest(&self) -> Millis {
        self.deadlines.as_ref().map_or(Millis::NEVER, |deadlines| deadlines.earliest)
    }

    /// What its long records take.
    #[inline]
    pub fn spilled_bytes(&self) -> usize {
        self.spills.as_ref().map_or(0, |spills| spills.content_bytes)
    }

    pub fn heap_bytes(&self) -> usize {
        let index = size_class(align_of::<Segment>() + size_of_val(&*self.segments));
        let spills = self.spills.as_deref().map_or(0, Spills::heap_bytes);
        let deadlines = self.deadlines.as_deref().map_or(0, |deadlines| {
            COUNTS_BYTES + size_of::<Deadlines>() + size_of_val(&*deadlines.by_segment)
        });
        index + self.segment_bytes + spills + deadlines
    }

    fn bodies(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.segments.iter().enumerate().flat_map(|(index, segment)| {
            if let Some(next) = self.segments.get(index + 1) {
                next.prefetch(0..next.used_bytes());
            }
            segment.bodies(0..segment.used_bytes())
        })
    }

    #[inline(always)]
    pub fn read<'a>(&'a self, body: &'a [u8]) -> Record<'a> {
        match Stub::read(body) {
            None => Record::read(body),
            Some(stub) => self.read_long(stub, body),
        }
    }

    #[inline(never)]
    fn read_long(&self, stub: Stub, body: &[u8]) -> Record<'_> {
        let deadline = record::read_deadline(&body[STUB_BYTES..]);
        Record { deadline, ..Record::read(self.spill(stub)) }
    }

    fn spill(&self, stub: Stub) -> &Arc<[u8]> {
        let content = self.spills.as_ref().map(|spills| &spills.contents[usize::from(stub.spill)]);
        content.and_then(Option::as_ref).expect("a stub has a spill")
    }

    #[inline]
    fn bucket_of(&self, hash: u64) -> usize {
        ((hash - self.start) >> self.shift) as usize
    }
}

/// Writing.
impl Page {
    #[inline]
    pub fn put(&mut self, hash: u64, span: Span, record: Record<'_>) {
        debug_assert!(record.value.is_some() || record.deadline.is_none());
        self.release_spill(span);
        self.len += usize::from(!span.is_record());
        let (stub, len) = self.prepare(hash, record);
        self.edit(span, |segment| write_body(record, stub, segment.resize_body(span, len)));
    }

    /// Spills `record` if it is long. Gives the stub for that, and the length of its body.
    #[inline(always)]
    pub fn prepare(&mut self, hash: u64, record: Record<'_>) -> (Option<Stub>, usize) {
        let content_len = record.content_len();
        let stub = (content_len > SHORT_MAX_BYTES).then(|| {
            let mut content: Arc<[u8]> = std::iter::repeat_n(0, content_len).collect();
            record.write_content(Arc::make_mut(&mut content));
            Stub { hash, spill: self.spills_mut().add(content) }
        });
        (stub, stub.map_or(content_len, |_| STUB_BYTES) + record::deadline_len(record.deadline))
    }

    pub fn set_deadline(&mut self, span: Span, deadline: Option<Millis>) {
        let kept = span.len - 1 - record::deadline_len(self.record(span).deadline);
        self.edit(span, |segment| {
            let body = segment.resize_body(span, kept + record::deadline_len(deadline));
            record::write_deadline(deadline, &mut body[kept..]);
        });
    }

    #[inline]
    pub fn remove(&mut self, span: Span) {
        self.release_spill(span);
        self.len -= 1;
        self.edit(span, |segment| segment.remove(span));
    }

    /// Records that something in `segment` falls due at `deadline`.
    pub fn note_deadline(&mut self, segment: usize, deadline: Millis) {
        let deadlines = self.deadlines.get_or_insert_with(|| {
            let by_segment = vec![Millis::NEVER; self.segments.len()].into();
            Arc::new(Deadlines { earliest: Millis::NEVER, by_segment })
        });
        if deadline < deadlines.by_segment[segment] {
            let deadlines = Arc::make_mut(deadlines);
            deadlines.by_segment[segment] = deadline;
            deadlines.earliest = deadlines.earliest.min(deadline);
        }
    }

    /// Removes what is due, a segment at a time, until it has looked at `budget` records.
    pub fn remove_due(
        &mut self,
        now: Millis,
        budget: &mut usize,
        mut removed: impl FnMut(Element<'_>),
    ) {
        let Some(mut shared) = self.deadlines.take() else { return };
        let deadlines = Arc::make_mut(&mut shared);
        for (index, earliest) in deadlines.by_segment.iter_mut().enumerate() {
            if !earliest.is_due(now) || *budget == 0 {
                continue;
            }
            *budget = budget.saturating_sub(1 + self.segments[index].len());
            *earliest = Millis::NEVER;
            // From the end, so that what a removal moves is only what stays.
            for bucket in (index * BUCKETS..(index + 1) * BUCKETS).rev() {
                loop {
                    let span = self.segments[index].find(bucket, |body| {
                        let deadline = self.read(body).deadline.unwrap_or(Millis::NEVER);
                        if !deadline.is_due(now) {
                            *earliest = deadline.min(*earliest);
                        }
                        deadline.is_due(now)
                    });
                    if !span.is_record() {
                        break;
                    }
                    removed(self.record(span).name);
                    self.remove(span);
                }
            }
        }
        deadlines.earliest = deadlines.by_segment.iter().copied().min().unwrap_or(Millis::NEVER);
        self.deadlines = (deadlines.earliest != Millis::NEVER).then_some(shared);
    }

    #[inline]
    fn edit(&mut self, span: Span, change: impl FnOnce(&mut Segment)) {
        sharing::note_write(&self.segments, || self.segment_bytes + size_of_val(&*self.segments));
        let segment = &mut Arc::make_mut(&mut self.segments)[span.segment()];
        self.segment_bytes -= segment.heap_bytes();
        change(segment);
        self.segment_bytes += segment.heap_bytes();
    }

    #[inline]
    fn release_spill(&mut self, span: Span) {
        if self.spills.is_some()
            && span.is_record()
            && let Some(stub) = Stub::read(self.segments[span.segment()].body(span))
        {
            self.spills_mut().remove(stub.spill);
        }
    }

    fn spills_mut(&mut self) -> &mut Spills {
        Arc::make_mut(self.spills.get_or_insert_default())
    }
}

#[inline(always)]
pub fn write_body(record: Record<'_>, stub: Option<Stub>, body: &mut [u8]) {
    let tail = match stub {
        Some(stub) => stub.write(body),
        None => record.write_content(body),
    };
    record::write_deadline(record.deadline, tail);
}

impl Chunk for Page {
    fn unshared_bytes(&self) -> Option<usize> {
        let bytes = self.segment_bytes + size_of_val(&*self.segments);
        (Arc::strong_count(&self.segments) == 1).then_some(bytes)
    }
}

/// Resizing.
impl Page {
    #[inline]
    pub fn is_overfull_at(&self, hash: u64) -> bool {
        let segment = &self.segments[self.bucket_of(hash) / BUCKETS];
        segment.len() > SEGMENT_MAX_LEN || segment.used_bytes() > SEGMENT_MAX_BYTES
    }

    /// Whether half the segments would do, on average.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        let count = self.segments.len();
        count > 1
            && self.len < count * SEGMENT_MAX_LEN / 6
            && self.segment_bytes < count * SEGMENT_MAX_BYTES / 8
    }

    /// Whether it is sparse, and no two segments would be close to splitting again once joined.
    pub fn can_halve(&self) -> bool {
        self.is_sparse()
            && self.segments.as_chunks().0.iter().all(|[a, b]| {
                a.len() + b.len() <= SEGMENT_MAX_LEN * 3 / 4
                    && a.used_bytes() + b.used_bytes() <= SEGMENT_MAX_BYTES * 3 / 4
            })
    }

    /// The records of neighbouring pages, in that many `segments` of as many pages as they fill.
    pub fn rebuild(old: &[Self], segments: usize, hasher: &Hasher) -> Vec<Self> {
        let start = old[0].start;
        let shift = old[0].shift + (old.len() * old[0].segments.len()).ilog2() - segments.ilog2();

        let mut records = Vec::with_capacity(old.iter().map(|page| page.len).sum());
        for page in old {
            page.bodies().for_each(|body| {
                let rehash = || record::hash_of(Element::read(body).0, hasher);
                records.push((Stub::read(body).map_or_else(rehash, |stub| stub.hash), body, page));
            });
        }
        Self::spread(start, shift, segments, records.iter().copied())
    }

    /// Pages of that many `segments` in all. Each of the `records` is a hash, a body and the page
    /// that it comes from.
    pub fn spread<'a>(
        start: u64,
        shift: u32,
        segments: usize,
        records: impl Iterator<Item = (u64, &'a [u8], &'a Self)> + Clone,
    ) -> Vec<Self> {
        let records =
            records.map(|(hash, body, from)| (((hash - start) >> shift) as usize, body, from));
        let mut sizes = vec![(0, 0); segments * BUCKETS];
        for (bucket, body, _) in records.clone() {
            sizes[bucket] = (sizes[bucket].0 + 1 + body.len() as u16, sizes[bucket].1 + 1);
        }

        let page_buckets = PAGE_SEGMENTS * BUCKETS;
        let new_page = |(index, sizes): (usize, &[(u16, u8)])| {
            let segments = sizes.chunks(BUCKETS).map(Segment::with_buckets).collect();
            Self::new(start + (((index * page_buckets) as u64) << shift), shift, segments)
        };
        let mut new: Vec<_> = sizes.chunks(page_buckets).enumerate().map(new_page).collect();

        let mut targets: Vec<_> =
            new.iter_mut().flat_map(|page| Arc::make_mut(&mut page.segments)).collect();
        // The records that may have a spill or a deadline, and where they went.
        let mut special = Vec::new();
        for (bucket, body, page) in records {
            let (segment, unfilled) = (&mut targets[bucket / BUCKETS], &mut sizes[bucket].0);
            let start = segment.range_of(bucket).end - usize::from(*unfilled);
            *unfilled -= 1 + body.len() as u16;
            let out = &mut segment.bytes_mut()[start..][..1 + body.len()];
            out[0] = body.len() as u8;
            short::copy(body, &mut out[1..]);
            if page.spills.is_some() || page.deadlines.is_some() {
                special.push((page, body, bucket, start));
            }
        }
        for (page, body, bucket, start) in special {
            let span = Span { bucket: bucket % page_buckets, start, len: 1 + body.len() };
            new[bucket / page_buckets].adopt(span, body, page);
        }
        new
    }

    /// Takes over the spill and the deadline of a `body` that was copied to `span` from `old`.
    fn adopt(&mut self, span: Span, body: &[u8], old: &Self) {
        let deadline = match Stub::read(body) {
            None => Record::read(body).deadline,
            Some(stub) => {
                let stub = Stub { spill: self.spills_mut().add(old.spill(stub).clone()), ..stub };
                self.edit(span, |segment| _ = stub.write(segment.resize_body(span, body.len())));
                record::read_deadline(&body[STUB_BYTES..])
            }
        };
        if let Some(deadline) = deadline {
            self.note_deadline(span.segment(), deadline);
        }
    }
}

impl Defragment for Page {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.all::<dyn Defragment>([
            &mut self.segments as _,
            &mut self.spills as _,
            &mut self.deadlines as _,
        ])
    }
}

impl Defragment for Arc<[Segment]> {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.shared(self, |segments, walk| walk.all(segments))
    }
}

impl Defragment for Spills {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.blocks(self.contents.iter_mut().flatten())?;
        walk.block(&mut self.contents);
        walk.block(&mut self.vacant);
        Progress::Continue(())
    }
}

impl Defragment for Deadlines {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.blocks([&mut self.by_segment])
    }
}
