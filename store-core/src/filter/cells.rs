//! A fixed number of bytes, all zero at first, that take memory only where they are written.
//!
//! A few are one allocation. More are shared *chunks*, listed in shared *pages*, so that making or
//! cloning a gigabyte handles about a thousand pointers, and a write allocates or copies one chunk.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use crate::defrag::{Defragment, Progress, Walk};
use crate::sharing;
use crate::size_class::{COUNTS_BYTES, size_class};

/// With their counts, a chunk and a page each fill a size class. One item of a new filter writes to
/// some twenty chunks for the first time, and each 4 KB of those costs a page fault.
const CHUNK_BYTES: usize = 4096 - COUNTS_BYTES;
const WHOLE_MAX_BYTES: usize = CHUNK_BYTES;
const PAGE_CHUNKS: usize = 255;
const PAGE_BYTES: usize = PAGE_CHUNKS * CHUNK_BYTES;

static ZEROS: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];

type Chunk = Option<Arc<[u8]>>;
type Page = Option<Arc<[Chunk]>>;

#[derive(Debug, Clone)]
pub struct Cells {
    len: usize,
    heap_bytes: usize,
    store: Store,
}

#[derive(Debug, Clone)]
enum Store {
    Whole(Option<Box<[u8]>>),
    Paged(Box<[Page]>),
}

impl Cells {
    pub fn new(len: usize) -> Self {
        if len <= WHOLE_MAX_BYTES {
            return Self { len, heap_bytes: 0, store: Store::Whole(None) };
        }
        let pages: Box<[Page]> = repeat_n(None, len.div_ceil(PAGE_BYTES)).collect();
        Self { len, heap_bytes: size_of_val(&*pages), store: Store::Paged(pages) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    #[inline]
    pub fn get(&self, at: usize) -> u8 {
        self.chunk(at).map_or(0, |chunk| chunk[at % CHUNK_BYTES])
    }

    #[inline]
    pub fn get_mut(&mut self, at: usize) -> &mut u8 {
        &mut self.chunk_mut(at)[at % CHUNK_BYTES]
    }

    /// The bytes of `range`, a chunk's worth at a time.
    #[inline]
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        spans(range).map(|(at, within)| &self.chunk(at).unwrap_or(&ZEROS)[within])
    }

    /// The first place in `range` that does not hold zero.
    pub fn next_nonzero(&self, range: Range<usize>) -> Option<usize> {
        spans(range).find_map(|(at, within)| {
            Some(at + self.chunk(at)?[within].iter().position(|&byte| byte != 0)?)
        })
    }

    /// Overwrites the bytes from `start` on. Zeros leave an unwritten chunk as it is.
    pub fn write(&mut self, start: usize, bytes: &[u8]) {
        for (at, within) in spans(start..start + bytes.len()) {
            let new = &bytes[at - start..][..within.len()];
            if self.chunk(at).is_some() || new != &ZEROS[..new.len()] {
                self.chunk_mut(at)[within].copy_from_slice(new);
            }
        }
    }

    #[inline]
    fn chunk(&self, at: usize) -> Option<&[u8]> {
        let index = at / CHUNK_BYTES;
        match &self.store {
            Store::Whole(bytes) => bytes.as_deref(),
            Store::Paged(pages) => {
                pages[index / PAGE_CHUNKS].as_ref()?[index % PAGE_CHUNKS].as_deref()
            }
        }
    }

    #[inline]
    fn chunk_mut(&mut self, at: usize) -> &mut [u8] {
        let Self { len, heap_bytes, store } = self;
        let index = at / CHUNK_BYTES;
        match store {
            Store::Whole(bytes) => bytes.get_or_insert_with(|| {
                *heap_bytes = size_class(*len);
                vec![0; *heap_bytes].into()
            }),
            Store::Paged(pages) => {
                let page = pages[index / PAGE_CHUNKS].get_or_insert_with(|| {
                    let chunks = (*len - at / PAGE_BYTES * PAGE_BYTES).div_ceil(CHUNK_BYTES);
                    blank(chunks.min(PAGE_CHUNKS), heap_bytes)
                });
                let chunk = Arc::make_mut(page)[index % PAGE_CHUNKS].get_or_insert_with(|| {
                    blank((*len - index * CHUNK_BYTES).min(CHUNK_BYTES), heap_bytes)
                });
                sharing::bytes_mut(chunk)
            }
        }
    }
}

/// At least `len` blank items, as many as fill a size class, whose cost goes on `heap_bytes`.
#[cold]
fn blank<T: Clone + Default>(len: usize, heap_bytes: &mut usize) -> Arc<[T]> {
    let bytes = size_class(COUNTS_BYTES + len * size_of::<T>());
    *heap_bytes += bytes;
    repeat_n(T::default(), (bytes - COUNTS_BYTES) / size_of::<T>()).collect()
}

/// Cuts `range` where chunks end. Each part is its start, and its range within its chunk.
#[inline]
fn spans(mut range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    std::iter::from_fn(move || {
        let (at, within) = (range.start, range.start % CHUNK_BYTES);
        let len = range.len().min(CHUNK_BYTES - within);
        range.start += len;
        (len > 0).then_some((at, within..within + len))
    })
}

impl Defragment for Cells {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        match &mut self.store {
            Store::Whole(bytes) => walk.blocks(bytes),
            Store::Paged(pages) => {
                walk.each(pages.iter_mut().flatten(), |page, walk| {
                    walk.shared(page, |chunks, walk| walk.blocks(chunks.iter_mut().flatten()))
                })?;
                walk.block(pages);
                Progress::Continue(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acts_like_a_vector_and_leaves_clones_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes = |cells: &Cells| cells.runs(0..cells.len()).collect::<Vec<_>>().concat();
        for len in [1, WHOLE_MAX_BYTES, WHOLE_MAX_BYTES + 1, 2 * CHUNK_BYTES, PAGE_BYTES + 9] {
            let (mut cells, mut model) = (Cells::new(len), vec![0; len]);
            let mut clones = Vec::new();
            for step in 0..100 {
                // Near the end, where chunks and pages meet.
                let at = len - 1 - rng.usize(..len.min(3 * CHUNK_BYTES));
                let range = at..len.min(at + rng.usize(..2 * CHUNK_BYTES));
                let nonzero = range.clone().find(|&at| model[at] != 0);
                assert_eq!(
                    (cells.get(at), cells.next_nonzero(range.clone())),
                    (model[at], nonzero)
                );
                if rng.bool() {
                    model[at] = rng.u8(..);
                    *cells.get_mut(at) = model[at];
                } else {
                    model[range.clone()].fill(rng.u8(..2));
                    cells.write(at, &model[range]);
                }
                if step % 33 == 0 {
                    clones.push((cells.clone(), model.clone()));
                }
            }
            assert!(clones.iter().all(|(cells, model)| bytes(cells) == *model), "{len} bytes");
        }
    }

    #[test]
    fn only_written_chunks_take_memory() {
        let mut cells = Cells::new(1 << 30);
        cells.write(12345, &[0; 100_000]);
        let blank = cells.heap_bytes();
        assert!(blank < 20_000);
        *cells.get_mut(1 << 29) = 1;
        assert_eq!(cells.heap_bytes() - blank, 4096 + 4096);
    }
}
