//! Building a whole list, from its head on.

use super::edit::has_room;
use super::limits::surplus;
use super::{ChunkedList, End, ListLimits};
use crate::{Element, Elements, NewValue, Object, Packing};

/// A list that is being built.
#[derive(Debug)]
pub struct ListBuilder {
    limits: ListLimits,
    /// The bytes of a packed list, for as long as it could be one.
    packed: Vec<u8>,
    chunked: Option<ChunkedList>,
}

impl ListBuilder {
    /// An empty list.
    pub fn new(limits: ListLimits) -> Self {
        Self { limits, packed: vec![0], chunked: None }
    }

    /// Adds an element at the tail.
    #[inline]
    pub fn push(&mut self, element: Element<'_>) {
        let (len, run) = (self.packed[0].into(), &self.packed[1..]);
        if self.chunked.is_none() && has_room(len, run, element) {
            self.packed[0] += 1;
            element.append_to(&mut self.packed);
        } else {
            self.chunked.get_or_insert_with(|| ChunkedList::of(run)).push(End::Tail, element);
        }
    }

    /// The list, unless it has no element.
    pub fn finish(self) -> Option<NewValue<'static>> {
        let (len, run) = (self.packed[0].into(), &self.packed[1..]);
        let listpack_bytes = || run.len() + Elements(run).map(surplus).sum::<usize>();
        let mut list = match self.chunked {
            Some(list) => list,
            None if len == 0 => return None,
            None if self.limits.allow(len, listpack_bytes()) => {
                return Some(NewValue::packed(Packing::List, self.packed));
            }
            None => ChunkedList::of(run),
        };
        list.is_compact = self.limits.allow(list.len(), list.listpack_bytes());
        Some(NewValue::object(Object::List(list)))
    }
}
