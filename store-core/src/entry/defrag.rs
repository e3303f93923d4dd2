//! The blocks of a key: its entry, the boxes that lead to its object, and what that owns.

use std::mem;
use std::ops::ControlFlow::Continue;

use super::Entry;
use crate::defrag::{Block, Defragment, Extent, Progress, Walk};
use crate::{Object, Value, ValueMut};

impl Defragment for Entry {
    #[inline]
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        walk.key(|walk| {
            if let ValueMut::Object(object) = self.value_mut() {
                object.defragment(walk)?;
            }
            walk.block(self);
            Continue(())
        })
    }
}

impl Defragment for Object {
    fn defragment(&mut self, walk: &mut Walk<'_>) -> Progress {
        match self {
            Self::String(bytes) => walk.shared(bytes, |bytes, walk| walk.blocks([bytes])),
            Self::Bloom(filter) => filter.defragment(walk),
            Self::Cuckoo(filter) => filter.defragment(walk),
            Self::Hash(table) | Self::Set(table) => table.defragment(walk),
            Self::List(list) => list.defragment(walk),
            Self::SortedSet(set) => set.defragment(walk),
            Self::Stream(stream) => stream.log.defragment(walk),
        }
    }
}

impl Block for Entry {
    #[inline]
    fn extents(&self) -> impl Iterator<Item = Extent> {
        let own = Extent { address: self.base().addr(), bytes: self.shape().layout().size() };
        let (object, boxed) = match self.value() {
            Value::Packed(..) => (None, None),
            Value::Object(object) => (Some(Extent::of(object)), inner_box(object)),
        };
        [Some(own), object, boxed].into_iter().flatten()
    }

    fn relocate(&mut self) -> bool {
        *self = match self.value_mut() {
            ValueMut::Packed(..) => self.clone(),
            ValueMut::Object(object) => {
                let object = match mem::replace(object, Object::List(Default::default())) {
                    Object::SortedSet(set) => Object::SortedSet(Box::new(*set)),
                    Object::Stream(stream) => Object::Stream(Box::new(*stream)),
                    unboxed => unboxed,
                };
                Self::object(self.key(), object, self.deadline(), self.stamp())
            }
        };
        true
    }
}

fn inner_box(object: &Object) -> Option<Extent> {
    match object {
        Object::SortedSet(set) => Some(Extent::of(&**set)),
        Object::Stream(stream) => Some(Extent::of(&**stream)),
        _ => None,
    }
}
