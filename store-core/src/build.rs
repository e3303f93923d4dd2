//! Values that are built whole and apart from any key, as when they are loaded from a file.
//!
//! Each collection has a builder that takes its elements one at a time, is told no length in
//! advance, and ends in the form that Redis gives a loaded value under the same limits.

use std::borrow::Cow;

use crate::stream::Stream;
use crate::{Element, Entry, Filter, Millis, Object, Packing, Stamp};

/// The room that a builder starts with, which saves most small values from growing it.
pub(crate) const STAGED_FIRST_BYTES: usize = 512;

/// A builder was given one member or field name twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a member or field is repeated")]
pub struct Repeated;

/// A value that awaits its key: see [`Entry::new`].
#[derive(Debug)]
pub struct NewValue<'a>(Form<'a>);

#[derive(Debug)]
enum Form<'a> {
    Packed(Packing, Cow<'a, [u8]>),
    Object(Object),
}

impl<'a> NewValue<'a> {
    /// A stream.
    pub fn stream(stream: Stream) -> Self {
        Self::object(Object::Stream(Box::new(stream)))
    }

    /// A Bloom or cuckoo filter.
    pub fn filter(filter: impl Filter) -> Self {
        Self::object(filter.into())
    }

    #[inline]
    pub(crate) fn packed(packing: Packing, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self(Form::Packed(packing, bytes.into()))
    }

    pub(crate) fn object(object: Object) -> Self {
        Self(Form::Object(object))
    }
}

impl Entry {
    /// An entry that is in no keyspace yet.
    ///
    /// # Panics
    /// If `key` has 4 GB or more.
    #[inline]
    pub fn new(key: &[u8], value: NewValue<'_>, deadline: Option<Millis>, stamp: Stamp) -> Self {
        match value.0 {
            Form::Packed(packing, bytes) => Self::packed(key, packing, &bytes, deadline, stamp),
            Form::Object(object) => Self::object(key, object, deadline, stamp),
        }
    }
}

#[inline]
pub(crate) fn require_distinct<'a>(
    mut names: impl Iterator<Item = Element<'a>> + Clone,
    len: usize,
) -> Result<(), Repeated> {
    /// Up to here, comparing every pair is quicker than hashing.
    const FEW: usize = 16;
    let is_distinct = if len <= FEW {
        // Names mostly differ at their ends, and only those that do not are read again.
        let (all, mut endings) = (names.clone(), [0; FEW]);
        names.enumerate().all(|(at, name)| {
            endings[at] = match name {
                Element::Int(value) => value as u32,
                Element::Bytes([.., a, b, c, d]) => u32::from_le_bytes([*a, *b, *c, *d]),
                Element::Bytes(few) => few.iter().fold(0, |all, &byte| all << 8 | u32::from(byte)),
            };
            endings[..at].iter().all(|&other| other != endings[at])
                || !all.clone().take(at).any(|other| other.is(name))
        })
    } else {
        let mut seen = ahash::AHashSet::with_capacity(len);
        names.all(|name| seen.insert(name))
    };
    is_distinct.then_some(()).ok_or(Repeated)
}
