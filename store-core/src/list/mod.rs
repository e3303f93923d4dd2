//! Lists: packed into their entry while small, and a deque of packed chunks once large.
//!
//! A packed list is its length, in one byte, and then its elements.

mod build;
mod chunk;
mod chunked;
mod edit;
mod limits;
mod run;
#[cfg(test)]
mod tests;

use std::collections::vec_deque;

pub use build::ListBuilder;
use chunk::Chunk;
pub use chunked::ChunkedList;
pub use edit::ListMut;
pub use limits::ListLimits;

use crate::{Element, Elements, Entry, Object, Packing, Slot, Value, WrongType};

/// One end of a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// Where index 0 is: the left.
    Head,
    /// The right.
    Tail,
}

/// A stored list. The default one is empty, as a missing key is.
#[derive(Debug, Clone, Copy)]
pub struct List<'a>(Form<'a>);

#[derive(Debug, Clone, Copy)]
enum Form<'a> {
    Packed { len: usize, run: &'a [u8] },
    Chunked(&'a ChunkedList),
}

impl Default for List<'_> {
    fn default() -> Self {
        Self(Form::Packed { len: 0, run: &[] })
    }
}

impl<'a> List<'a> {
    /// How many elements it has.
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed { len, .. } => len,
            Form::Chunked(list) => list.len(),
        }
    }

    /// Whether it has no element, which is never so of a stored list.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether Redis would keep it as one listpack, by the [`ListLimits`] of its last writes.
    pub fn is_compact(self) -> bool {
        !matches!(self.0, Form::Chunked(list) if !list.is_compact)
    }

    /// The element at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<Element<'a>> {
        self.iter_from(index).next()
    }

    /// The elements, from the head.
    #[inline]
    pub fn iter(self) -> ListIter<'a> {
        self.iter_from(0)
    }

    /// The elements from `index` on.
    #[inline]
    pub fn iter_from(self, index: usize) -> ListIter<'a> {
        let (run, later) = match self.0 {
            _ if index >= self.len() => Default::default(),
            Form::Packed { run, .. } => (&run[run::skip(run, index)..], Default::default()),
            Form::Chunked(list) => list.rest_from(index),
        };
        ListIter { run: Elements(run), later }
    }

    /// The elements from the head, in the runs of up to 32 KB in which they are stored. Only a
    /// run of one element is longer.
    pub fn runs(self) -> impl Iterator<Item = ListRun<'a>> {
        let (packed, chunks) = match self.0 {
            Form::Packed { len, run } => {
                let listpack_bytes = limits::listpack_bytes(run);
                (Some(ListRun { elements: Elements(run), len, listpack_bytes }), Default::default())
            }
            Form::Chunked(list) => (None, list.chunks()),
        };
        packed.into_iter().chain(chunks.map(|chunk: &Chunk| ListRun {
            elements: Elements(chunk.run()),
            len: chunk.len(),
            listpack_bytes: chunk.listpack_bytes(),
        }))
    }

    /// The elements, from the tail.
    pub fn iter_back(self) -> impl Iterator<Item = Element<'a>> {
        // Packed elements can only be read forwards, so this steps back a few at a time.
        const STEP: usize = 32;
        let (mut unread, mut read, mut ready) = (self.len(), [Element::Int(0); STEP], 0);
        std::iter::from_fn(move || {
            if ready == 0 {
                ready = unread.min(STEP);
                unread -= ready;
                for (place, element) in read[..ready].iter_mut().zip(self.iter_from(unread)) {
                    *place = element;
                }
            }
            ready = ready.checked_sub(1)?;
            Some(read[ready])
        })
    }

    /// The indexes at which `element` is, among the first `within` elements from `end`, in the
    /// order in which a walk from there meets them.
    #[inline]
    pub fn positions(
        self,
        element: Element<'a>,
        end: End,
        within: usize,
    ) -> impl Iterator<Item = usize> {
        let is_wanted = move |other| element.is(other);
        let (mut forwards, mut backwards) = (self.iter().take(within), None);
        let mut walked = 0;
        std::iter::from_fn(move || {
            walked += 1 + match end {
                End::Head => forwards.position(is_wanted)?,
                End::Tail => backwards
                    .get_or_insert_with(|| self.iter_back().take(within))
                    .position(is_wanted)?,
            };
            Some(if end == End::Head { walked - 1 } else { self.len() - walked })
        })
    }
}

/// Elements of a list that are stored together.
#[derive(Debug, Clone)]
pub struct ListRun<'a> {
    /// The elements.
    pub elements: Elements<'a>,
    /// How many they are.
    pub len: usize,
    /// What they take in Redis's format.
    pub listpack_bytes: usize,
}

/// The elements of a list, towards its tail.
#[derive(Debug, Clone)]
pub struct ListIter<'a> {
    run: Elements<'a>,
    later: vec_deque::Iter<'a, Chunk>,
}

impl<'a> Iterator for ListIter<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.run.0.is_empty() {
            self.run.0 = self.later.next()?.run();
        }
        self.run.next()
    }
}

impl Entry {
    /// The value, as a list.
    #[inline(always)]
    pub fn list(&self) -> Result<List<'_>, WrongType> {
        match self.value() {
            Value::Packed(Packing::List, [len, run @ ..]) => {
                Ok(List(Form::Packed { len: (*len).into(), run }))
            }
            Value::Object(Object::List(list)) => Ok(List(Form::Chunked(list))),
            _ => Err(WrongType),
        }
    }
}

impl Slot<'_> {
    /// The value, as a list, if there is one.
    #[inline(always)]
    pub fn list(&self) -> Result<Option<List<'_>>, WrongType> {
        self.entry().map(Entry::list).transpose()
    }
}
