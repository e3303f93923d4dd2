//! Sets: sorted integers or a run of elements in their entry while small, and a
//! [`RecordTable`] once large.

mod algebra;
mod build;
mod edit;
mod integers;
mod limits;
mod new;
mod packed;
#[cfg(test)]
mod tests;

pub use algebra::Combination;
pub use build::SetBuilder;
pub use edit::SetMut;
use integers::Integers;
pub use limits::{SetEncoding, SetLimits};
pub use new::NewSet;
use packed::Packed;

use crate::{Element, Elements, Entry, Object, Packing, RecordTable, Slot, Value, WrongType};

/// A stored set. The default one is empty, as a missing key is.
#[derive(Debug, Clone, Copy)]
pub struct Set<'a>(Form<'a>);

#[derive(Debug, Clone, Copy)]
enum Form<'a> {
    Integers(Integers<'a>),
    Packed(Packed<'a>),
    Table(&'a RecordTable),
}

impl Default for Set<'_> {
    fn default() -> Self {
        Self(Form::Integers(Integers::EMPTY))
    }
}

impl<'a> Set<'a> {
    /// How many members it has.
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Integers(set) => set.len(),
            Form::Packed(set) => set.len,
            Form::Table(table) => table.len(),
        }
    }

    /// Whether it has no member, which is never so of a stored set.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// How Redis would hold it, by the [`SetLimits`] of its writes.
    #[inline]
    pub fn encoding(self) -> SetEncoding {
        match self.0 {
            Form::Integers(_) => SetEncoding::IntSet,
            Form::Packed(set) if !set.is_outgrown => SetEncoding::Listpack,
            _ => SetEncoding::HashTable,
        }
    }

    /// Whether it has `member`.
    #[inline]
    pub fn contains(self, member: Element<'_>) -> bool {
        match (self.0, member) {
            (Form::Integers(set), Element::Int(value)) => set.search(value).is_ok(),
            (Form::Integers(_), Element::Bytes(_)) => false,
            (Form::Packed(set), _) => set.find(member).is_some(),
            (Form::Table(table), _) => table.contains(member),
        }
    }

    /// The members: an `IntSet`'s in ascending order, and a `Listpack`'s as they were added.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Element<'a>> + Clone {
        match self.0 {
            Form::Integers(set) => Members::Integers(set.iter()),
            Form::Packed(set) => Members::Packed(Elements(set.run)),
            Form::Table(table) => Members::Table(table.iter().map(|record| record.name)),
        }
    }

    /// Like `iter().all()`, but chooses the form once, and not for each member.
    #[inline]
    fn all(self, mut holds: impl FnMut(Element<'a>) -> bool) -> bool {
        match self.0 {
            Form::Integers(set) => set.iter().map(Element::Int).all(holds),
            Form::Packed(set) => Elements(set.run).all(holds),
            Form::Table(table) => table.iter().all(|record| holds(record.name)),
        }
    }

    /// A member, each as likely as any other.
    #[inline]
    pub fn random(self, rng: &mut fastrand::Rng) -> Option<Element<'a>> {
        match self.0 {
            _ if self.is_empty() => None,
            Form::Integers(set) => Some(Element::Int(set.get(rng.usize(..set.len())))),
            Form::Packed(set) => Elements(set.run).nth(rng.usize(..set.len)),
            Form::Table(table) => table.random(rng).map(|record| record.name),
        }
    }

    /// A step of a scan, as in [`RecordTable::scan`]. A small set takes one step.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Element<'a>)) -> u64 {
        if let Form::Table(table) = self.0 {
            return table.scan(cursor, count, |record| visit(record.name));
        }
        self.iter().for_each(visit);
        0
    }
}

#[derive(Clone)]
enum Members<'a, I, T> {
    Integers(I),
    Packed(Elements<'a>),
    Table(T),
}

impl<'a, I: Iterator<Item = i64>, T: Iterator<Item = Element<'a>>> Iterator for Members<'a, I, T> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        match self {
            Self::Integers(values) => values.next().map(Element::Int),
            Self::Packed(members) => members.next(),
            Self::Table(members) => members.next(),
        }
    }

    /// Chooses the form once, and not for each member.
    #[inline]
    fn fold<B, F: FnMut(B, Element<'a>) -> B>(self, start: B, step: F) -> B {
        match self {
            Self::Integers(values) => values.map(Element::Int).fold(start, step),
            Self::Packed(members) => members.fold(start, step),
            Self::Table(members) => members.fold(start, step),
        }
    }
}

impl Entry {
    /// The value, as a set.
    #[inline(always)]
    pub fn set(&self) -> Result<Set<'_>, WrongType> {
        Ok(Set(match self.value() {
            Value::Packed(Packing::IntSet, bytes) => Form::Integers(Integers::new(bytes)),
            Value::Packed(Packing::Set, bytes) => Form::Packed(Packed::new(bytes)),
            Value::Object(Object::Set(table)) => Form::Table(table),
            _ => return Err(WrongType),
        }))
    }
}

impl Slot<'_> {
    /// The value, as a set, if there is one.
    #[inline(always)]
    pub fn set(&self) -> Result<Option<Set<'_>>, WrongType> {
        self.entry().map(Entry::set).transpose()
    }
}
