//! How many keys of a table there are of each type and length, kept up as they change.
//!
//! Lengths go by powers of two, so most writes leave a key in its class and change nothing here.

use crate::{Entry, Type};

/// The types that are counted by length.
const TYPES: [Type; 5] = [Type::String, Type::List, Type::Set, Type::SortedSet, Type::Hash];
/// The bits of a class that hold those of a length. The type is above them.
const LENGTH_BITS: u32 = 6;
/// The bits of a word that hold a count. The class is above them.
const COUNT_BITS: u32 = 48;

/// A type, and the lengths from one power of two up to the next. A string's length is in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LengthClass(u16);

impl LengthClass {
    /// That of a missing key, and of the types that are not counted.
    pub(crate) const NONE: Self = Self(u16::MAX);
    /// Counts the hashes in which a field has a deadline, beside their own classes.
    pub(super) const EXPIRING_FIELDS: Self = Self(u16::MAX - 1);

    /// A collection of length 0 is a missing key.
    #[inline(always)]
    pub(crate) fn new(value_type: Type, len: usize) -> Self {
        match TYPES.iter().position(|&counted| counted == value_type) {
            Some(index) if len > 0 || value_type == Type::String => {
                Self((index as u16) << LENGTH_BITS | (usize::BITS - len.leading_zeros()) as u16)
            }
            _ => Self::NONE,
        }
    }

    #[inline(always)]
    pub(crate) fn of(entry: &Entry) -> Self {
        match entry.string() {
            Ok(string) => Self::new(Type::String, string.len()),
            Err(_) => Self::of_collection(entry),
        }
    }

    #[inline(never)]
    fn of_collection(entry: &Entry) -> Self {
        let value_type = entry.value().value_type();
        let len = match value_type {
            Type::List => entry.list().map(|list| list.len()),
            Type::Set => entry.set().map(|set| set.len()),
            Type::SortedSet => entry.sorted_set().map(|set| set.len()),
            Type::Hash => entry.hash().map(|hash| hash.len()),
            _ => Ok(0),
        };
        Self::new(value_type, len.unwrap_or(0))
    }

    /// The type of its keys.
    pub fn value_type(self) -> Type {
        TYPES[usize::from(self.0 >> LENGTH_BITS)]
    }

    /// The shortest length in it: 0, or a power of two.
    pub fn least(self) -> u64 {
        1 << (self.0 % (1 << LENGTH_BITS)) >> 1
    }
}

/// A word for each class that the table has ever had. Tables are many, and most meet few classes.
#[derive(Default)]
pub struct Tally(Box<[u64]>);

impl Tally {
    /// Moves one key between classes.
    #[inline(always)]
    pub fn shift(&mut self, from: LengthClass, to: LengthClass) {
        if from != to {
            self.add(from, -1);
            self.add(to, 1);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, class: LengthClass, keys: i64) {
        if class == LengthClass::NONE {
            return;
        }
        match self.0.iter_mut().find(|word| **word >> COUNT_BITS == class.0.into()) {
            Some(word) => *word = word.wrapping_add_signed(keys),
            None => self.open(class, keys),
        }
    }

    #[cold]
    fn open(&mut self, class: LengthClass, keys: i64) {
        debug_assert!(keys > 0, "a key leaves {class:?}, in which it was never counted");
        let word = (u64::from(class.0) << COUNT_BITS).wrapping_add_signed(keys);
        self.0 = self.0.iter().copied().chain([word]).collect();
    }

    pub fn count(&self, class: LengthClass) -> usize {
        self.all().find(|&(other, _)| other == class).map_or(0, |(_, count)| count)
    }

    /// The classes of length that have keys, in no order, and how many.
    pub fn lengths(&self) -> impl Iterator<Item = (LengthClass, usize)> {
        self.all().filter(|&(class, count)| count > 0 && class != LengthClass::EXPIRING_FIELDS)
    }

    fn all(&self) -> impl Iterator<Item = (LengthClass, usize)> {
        let split = |word: &u64| ((word >> COUNT_BITS) as u16, word % (1 << COUNT_BITS));
        self.0.iter().map(split).map(|(class, count)| (LengthClass(class), count as usize))
    }
}
