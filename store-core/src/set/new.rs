//! A set that is built in one go, apart from any key.

use super::limits::as_int;
use super::{SetEncoding, integers, packed};
use crate::{Element, Millis, NewValue, Object, Packing, Record, RecordTable, Slot};

/// A set that is ready to be stored.
#[derive(Debug)]
pub struct NewSet(Content);

#[derive(Debug)]
enum Content {
    Packed(Packing, Vec<u8>),
    Table(RecordTable),
}

impl NewSet {
    /// `members` are distinct, and in the order of `encoding`.
    pub(super) fn of(members: &[Element<'_>], encoding: SetEncoding) -> Self {
        if encoding == SetEncoding::IntSet {
            let values: Vec<_> = members.iter().filter_map(as_int).collect();
            return Self(Content::Packed(Packing::IntSet, integers::pack(&values)));
        }
        Self(match packed::pack(members, encoding == SetEncoding::HashTable) {
            Some(bytes) => Content::Packed(Packing::Set, bytes),
            None => Content::Table(members.iter().copied().map(Record::from).collect()),
        })
    }
}

impl From<NewSet> for NewValue<'_> {
    fn from(set: NewSet) -> Self {
        match set.0 {
            Content::Packed(packing, bytes) => Self::packed(packing, bytes),
            Content::Table(table) => Self::object(Object::Set(table)),
        }
    }
}

impl Slot<'_> {
    /// Replaces whatever is here, and its deadline, with a set that is not empty.
    pub fn store_set(&mut self, set: NewSet, deadline: Option<Millis>) {
        match set.0 {
            Content::Packed(packing, bytes) => self.set_packed(packing, &bytes, deadline),
            Content::Table(table) => self.set_object(Object::Set(table), deadline),
        }
    }
}
