//! The owners of allocations, and how each moves its own.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::size_class::COUNTS_BYTES;

/// A block or a page of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Where a page starts, or any address within a block.
    pub address: usize,
    /// Its whole size.
    pub bytes: usize,
}

impl Extent {
    /// That of a value that has an allocation to itself.
    #[inline]
    pub(crate) fn of<T: ?Sized>(value: &T) -> Self {
        Self { address: std::ptr::from_ref(value).addr(), bytes: size_of_val(value) }
    }

    #[inline]
    pub(crate) fn of_shared<T: ?Sized>(value: &Arc<T>) -> Self {
        let Self { address, bytes } = Self::of(&**value);
        Self { address: address - COUNTS_BYTES, bytes: bytes + COUNTS_BYTES }
    }
}

/// The owner of an allocation, or of a few small ones that move together.
pub trait Block {
    fn extents(&self) -> impl Iterator<Item = Extent>;

    /// Allocates anew, and only then frees, or the allocator would hand back the same place. What
    /// the contents own stays where it is, and so does a block that is shared. Says whether it moved.
    fn relocate(&mut self) -> bool;
}

impl<T> Block for Vec<T> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        let bytes = self.capacity() * size_of::<T>();
        [Extent { address: self.as_ptr().addr(), bytes }].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let mut old = mem::replace(self, Vec::with_capacity(self.capacity()));
        self.append(&mut old);
        true
    }
}

impl<T> Block for VecDeque<T> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        let bytes = self.capacity() * size_of::<T>();
        [Extent { address: self.as_slices().0.as_ptr().addr(), bytes }].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let mut old = mem::replace(self, VecDeque::with_capacity(self.capacity()));
        self.append(&mut old);
        true
    }
}

impl<T> Block for Box<[T]> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        [Extent::of(&**self)].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let mut items = mem::take(self).into_vec();
        items.relocate();
        *self = items.into_boxed_slice();
        true
    }
}

impl<T: Default> Block for Box<T> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        [Extent::of(&**self)].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let mut old = mem::take(self);
        mem::swap(&mut **self, &mut *old);
        true
    }
}

impl<T: Default> Block for Arc<[T]> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        [Extent::of_shared(self)].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let Some(items) = Arc::get_mut(self) else { return false };
        *self = items.iter_mut().map(mem::take).collect();
        true
    }
}

impl<T: Default> Block for Arc<T> {
    fn extents(&self) -> impl Iterator<Item = Extent> {
        [Extent::of_shared(self)].into_iter()
    }

    fn relocate(&mut self) -> bool {
        let Some(contents) = Arc::get_mut(self) else { return false };
        *self = Arc::new(mem::take(contents));
        true
    }
}
