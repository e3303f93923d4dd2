//! The forms that a value takes. A small one is *packed*: plain bytes in its entry's own
//! allocation. A large one is an [`Object`] that the entry points to.

use std::sync::Arc;

use crate::size_class::{COUNTS_BYTES, size_class};

/// Freeing more than this could pause a client.
pub(crate) const HEAVY_BYTES: usize = 1 << 20;

/// The key holds another type than the one asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the key holds another type of value")]
pub struct WrongType;

/// A value's type, as users know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// Bytes.
    String,
    /// A Bloom filter.
    Bloom,
    /// A cuckoo filter.
    Cuckoo,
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

impl Type {
    /// What Redis calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Bloom => "MBbloom--",
            Self::Cuckoo => "MBbloomCF",
            Self::Hash => "hash",
            Self::Stream => "stream",
            Self::List => "list",
            Self::SortedSet => "zset",
            Self::Set => "set",
        }
    }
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
    /// A Bloom filter.
    Bloom(crate::Bloom),
    /// A cuckoo filter.
    Cuckoo(crate::Cuckoo),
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
    /// The memory that it has allocated, counting in full what it shares with its clones.
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::String(bytes) => {
                size_class(COUNTS_BYTES + size_of::<Vec<u8>>()) + bytes.capacity()
            }
            Self::Bloom(filter) => filter.heap_bytes(),
            Self::Cuckoo(filter) => filter.heap_bytes(),
            Self::Hash(table) | Self::Set(table) => table.heap_bytes(),
            Self::List(list) => list.heap_bytes(),
            Self::SortedSet(set) => set.heap_bytes(),
            Self::Stream(stream) => stream.heap_bytes(),
        }
    }

    /// Whether freeing this could pause a client, and so belongs in the background.
    pub(crate) fn is_heavy(&self) -> bool {
        match self {
            Self::String(bytes) => bytes.len() > HEAVY_BYTES,
            Self::Bloom(_) | Self::Cuckoo(_) => self.heap_bytes() > HEAVY_BYTES,
            Self::Hash(table) => table.is_heavy(),
            Self::Stream(stream) => stream.is_heavy(),
            Self::List(list) => list.is_heavy(),
            Self::SortedSet(set) => set.is_heavy(),
            Self::Set(table) => table.is_heavy(),
        }
    }
}

impl crate::Entry {
    /// Whether its value [is heavy](Object::is_heavy).
    #[inline]
    pub(crate) fn is_heavy(&self) -> bool {
        matches!(self.value(), Value::Object(object) if object.is_heavy())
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
            Self::Object(Object::Bloom(_)) => Type::Bloom,
            Self::Object(Object::Cuckoo(_)) => Type::Cuckoo,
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
