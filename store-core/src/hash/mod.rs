//! Hashes: fields packed into their entry while few, and in a [`RecordTable`] once many.
//!
//! A field may have a deadline. Views show a field that is due like any other, so reach a hash
//! through [`Access::hash_slot`](crate::Access::hash_slot), which first removes those that matter.

mod build;
mod expiry;
mod packed;
mod write;

pub use build::HashBuilder;
pub use expiry::{ExpiredFields, Reach};
use packed::Packed;
pub use write::{FieldDeadline, HashLimits, HashMut};

use crate::{Element, Entry, Millis, Object, Packing, Record, RecordTable, Slot, Value, WrongType};

/// A field of a hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field<'a> {
    /// Its name.
    pub name: Element<'a>,
    /// Its value.
    pub value: Element<'a>,
    /// When it expires, if it does.
    pub deadline: Option<Millis>,
}

impl<'a> Field<'a> {
    /// The field that a record of a hash's table stands for.
    #[inline(always)]
    pub fn of(Record { name, value, deadline }: Record<'a>) -> Self {
        Self { name, value: value.expect("a hash's records have values"), deadline }
    }

    #[inline(always)]
    fn record(self) -> Record<'a> {
        Record { name: self.name, value: Some(self.value), deadline: self.deadline }
    }
}

/// What a hash has been through, which Redis reports as its encoding. It never goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HashStage {
    /// It has kept within its [`HashLimits`]. Fields are in the order in which they were added.
    Small,
    /// The same, and it is ready for deadlines. Fields that have one come first, earliest first.
    SmallWithDeadlines,
    /// It has passed a limit. Fields are in no particular order.
    Outgrown,
}

/// A stored hash.
#[derive(Debug, Clone, Copy)]
pub struct HashRef<'a>(Form<'a>);

#[derive(Debug, Clone, Copy)]
enum Form<'a> {
    Packed(Packed<'a>),
    Table(&'a RecordTable),
}

impl<'a> HashRef<'a> {
    /// How many fields it has.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "a stored hash is never empty")]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(packed) => packed.header.len,
            Form::Table(table) => table.len(),
        }
    }

    /// The field called `name`.
    #[inline]
    pub fn get(self, name: Element<'_>) -> Option<Field<'a>> {
        match self.0 {
            Form::Packed(packed) => packed.find(name).0,
            Form::Table(table) => table.get(name).map(Field::of),
        }
    }

    /// Every field. `for_each` is quicker than a loop.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Field<'a>> {
        let (packed, table) = match self.0 {
            Form::Packed(packed) => (packed.fields(), None),
            Form::Table(table) => (packed::Fields::default(), Some(table)),
        };
        packed.chain(table.into_iter().flat_map(RecordTable::iter).map(Field::of))
    }

    /// As [`RecordTable::scan`]. A packed hash is visited whole, whatever the cursor.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Field<'a>)) -> u64 {
        match self.0 {
            Form::Packed(packed) => {
                packed.fields().for_each(visit);
                0
            }
            Form::Table(table) => table.scan(cursor, count, |record| visit(Field::of(record))),
        }
    }

    /// A field, each as likely as any other.
    pub fn random(self, rng: &mut fastrand::Rng) -> Field<'a> {
        let field = match self.0 {
            Form::Packed(packed) => packed.fields().nth(rng.usize(..packed.header.len)),
            Form::Table(table) => table.random(rng).map(Field::of),
        };
        field.expect("a stored hash is never empty")
    }

    /// What it has been through.
    pub fn stage(self) -> HashStage {
        match self.0 {
            Form::Packed(Packed { header, .. }) if !header.is_outgrown => match header.timed {
                None => HashStage::Small,
                Some(_) => HashStage::SmallWithDeadlines,
            },
            _ => HashStage::Outgrown,
        }
    }
}

impl Entry {
    /// The value, as a hash.
    #[inline(always)]
    pub fn hash(&self) -> Result<HashRef<'_>, WrongType> {
        Ok(HashRef(match self.value() {
            Value::Packed(packing @ (Packing::Hash | Packing::HashWithDeadlines), bytes) => {
                Form::Packed(Packed::new(packing, bytes))
            }
            Value::Object(Object::Hash(table)) => Form::Table(table),
            _ => return Err(WrongType),
        }))
    }
}

impl Slot<'_> {
    /// The value, as a hash, if there is one.
    #[inline(always)]
    pub fn hash(&self) -> Result<Option<HashRef<'_>>, WrongType> {
        self.entry().map(Entry::hash).transpose()
    }
}

#[cfg(test)]
mod tests;
