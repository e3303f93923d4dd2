//! Building a whole list, from its head on.

use super::chunk::{Chunk, Draft};
use super::edit::can_pack;
use super::{ChunkedList, End, ListLimits};
use crate::{Element, NewValue, Object, Packing};

/// A list that is being built.
#[derive(Debug)]
pub struct ListBuilder {
    limits: ListLimits,
    chunks: ChunkedList,
    /// The elements after those.
    draft: Draft,
}

impl ListBuilder {
    /// An empty list.
    pub fn new(limits: ListLimits) -> Self {
        Self { limits, chunks: ChunkedList::default(), draft: Draft::default() }
    }

    /// Adds an element at the tail.
    #[inline(always)]
    pub fn push(&mut self, element: Element<'_>) {
        if !self.draft.try_push(element) {
            self.start_chunk(element);
        }
    }

    /// The list, unless it has no element.
    pub fn finish(mut self) -> Option<NewValue<'static>> {
        let len = self.chunks.len() + self.draft.len();
        let is_compact =
            self.limits.allow(len, self.chunks.listpack_bytes() + self.draft.listpack_bytes());
        if is_compact && self.chunks.len() == 0 && can_pack(len, self.draft.run().len()) {
            let mut packed = self.draft.into_run();
            packed.insert(0, len as u8);
            return (len > 0).then(|| NewValue::packed(Packing::List, packed));
        }
        self.end_chunk();
        self.chunks.is_compact = is_compact;
        (len > 0).then(|| NewValue::object(Object::List(self.chunks)))
    }

    #[cold]
    fn start_chunk(&mut self, first: Element<'_>) {
        self.end_chunk();
        if !self.draft.try_push(first) {
            self.chunks.push_chunk(End::Tail, Chunk::of_one(first));
        }
    }

    fn end_chunk(&mut self) {
        if let Some(chunk) = self.draft.take() {
            self.chunks.push_chunk(End::Tail, chunk);
        }
    }
}
