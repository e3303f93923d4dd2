//! The forms that a value takes. A small one is *packed*: plain bytes in its entry's own
//! allocation. A large one is an [`Object`] that the entry points to.

use std::sync::Arc;

/// The key holds another type than the one asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the key holds another type of value")]
pub struct WrongType;

/// A value's type, as users know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// Bytes.
    String,
    /// Values by name.
    Hash,
    /// Entries under rising ids.
    Stream,
    /// Elements in a row.
    List,
    /// Distinct members.
    Set,
    /// Members in order of score.
    SortedSet,
}

/// What packed bytes mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// A string that was stored whole.
    String,
    /// A string that was changed in place, which Redis reports as another encoding.
    EditedString,
    /// A printed float, which Redis never reports as an integer.
    FloatString,
    /// A small hash.
    Hash,
    /// A small hash whose fields may have deadlines.
    HashWithDeadlines,
    /// A small list.
    List,
    /// A small set of integers.
    IntSet,
    /// Any other small set.
    Set,
    /// A small sorted set.
    SortedSet,
}

impl Packing {
    /// In the order of declaration: an entry stores the index.
    pub(crate) const ALL: &[Self] = &[
        Self::String,
        Self::EditedString,
        Self::FloatString,
        Self::Hash,
        Self::HashWithDeadlines,
        Self::List,
        Self::IntSet,
        Self::Set,
        Self::SortedSet,
    ];
}

/// A value that lives outside its entry.
#[derive(Debug, Clone)]
pub enum Object {
    /// Shared with copies of the key and with unsent replies; a write copies it if need be.
    String(Arc<Vec<u8>>),
    /// A large hash.
    Hash(crate::RecordTable),
    /// A stream, of any size.
    Stream(Box<crate::stream::Stream>),
    /// A large list.
    List(crate::ChunkedList),
    /// A large set.
    Set(crate::RecordTable),
    /// A large sorted set.
    SortedSet(Box<crate::LargeSortedSet>),
}

impl Object {
    /// Whether freeing this could pause a client, and so belongs in the background.
    pub(crate) fn is_heavy(&self) -> bool {
        match self {
            Self::String(bytes) => bytes.len() > 1 << 20,
            Self::Hash(table) => table.is_heavy(),
            Self::Stream(stream) => stream.is_heavy(),
            Self::List(list) => list.is_heavy(),
            Self::SortedSet(set) => set.is_heavy(),
            Self::Set(table) => table.is_heavy(),
        }
    }
}

/// A view of an entry's value.
#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    /// Bytes in the entry.
    Packed(Packing, &'a [u8]),
    /// A value outside it.
    Object(&'a Object),
}

/// A view of an entry's value that can change it, though not the length of packed bytes.
#[derive(Debug)]
pub enum ValueMut<'a> {
    /// Bytes in the entry.
    Packed(Packing, &'a mut [u8]),
    /// A value outside it.
    Object(&'a mut Object),
}

impl Value<'_> {
    /// The type that users see.
    pub fn value_type(self) -> Type {
        match self {
            Self::Packed(Packing::String | Packing::EditedString | Packing::FloatString, _)
            | Self::Object(Object::String(_)) => Type::String,
            Self::Packed(Packing::Hash | Packing::HashWithDeadlines, _)
            | Self::Object(Object::Hash(_)) => Type::Hash,
            Self::Object(Object::Stream(_)) => Type::Stream,
            Self::Packed(Packing::List, _) | Self::Object(Object::List(_)) => Type::List,
            Self::Packed(Packing::SortedSet, _) | Self::Object(Object::SortedSet(_)) => {
                Type::SortedSet
            }
            Self::Packed(Packing::IntSet | Packing::Set, _) | Self::Object(Object::Set(_)) => {
                Type::Set
            }
        }
    }
}
