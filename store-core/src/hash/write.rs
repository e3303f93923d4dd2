//! Changing a hash, and moving it from one form to the other as it grows.

use super::packed::{self, Header, Packed};
use super::{Field, Form, HashRef};
use crate::{
    Element, Entry, LengthClass, Millis, Object, Packing, RecordTable, Slot, Type, ValueMut,
    WrongType,
};

/// A hash that is outgrown only for a long name or value stays packed up to these sizes, below
/// which a table would be neither quicker nor smaller.
const OUTGROWN_MAX_LEN: usize = 64;
const OUTGROWN_MAX_BYTES: usize = 4000;
/// No limit keeps more than this packed.
const PACKED_MAX_BYTES: usize = 1 << 30;
/// The longest text of an integer.
const INT_MAX_BYTES: usize = 20;

/// How large a hash may be and still count as small.
#[derive(Debug, Clone, Copy)]
pub struct HashLimits {
    /// The most fields. More than 32,767 counts as that.
    pub max_len: usize,
    /// The longest name or value.
    pub max_element_bytes: usize,
}

impl HashLimits {
    /// Whether `len` fields that take `bytes` stay packed.
    #[inline]
    pub(super) fn can_pack(self, len: usize, bytes: usize, is_outgrown: bool) -> bool {
        match is_outgrown {
            true => len <= self.max_len.min(OUTGROWN_MAX_LEN) && bytes <= OUTGROWN_MAX_BYTES,
            false => len <= self.max_len && bytes <= PACKED_MAX_BYTES,
        }
    }

    #[inline]
    pub(super) fn allow(self, element: Element<'_>) -> bool {
        match element {
            Element::Bytes(bytes) => bytes.len() <= self.max_element_bytes,
            Element::Int(_) if self.max_element_bytes >= INT_MAX_BYTES => true,
            Element::Int(_) => element.with_text(<[u8]>::len) <= self.max_element_bytes,
        }
    }
}

/// What becomes of a field's deadline when its value is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldDeadline {
    /// It stays as it is.
    Keep,
    /// It is replaced or removed.
    Set(Option<Millis>),
}

/// A key that holds a hash or is missing. It is created with its first field and deleted with its
/// last.
pub struct HashMut<'a> {
    slot: Slot<'a>,
    limits: HashLimits,
}

impl<'a> Slot<'a> {
    /// The value, as a hash to change.
    #[inline(always)]
    pub fn into_hash(mut self, limits: HashLimits) -> Result<HashMut<'a>, WrongType> {
        self.begin_edit(LengthClass::new(Type::Hash, self.hash()?.map_or(0, HashRef::len)));
        let limits = HashLimits { max_len: limits.max_len.min(packed::MAX_LEN), ..limits };
        Ok(HashMut { slot: self, limits })
    }
}

impl HashMut<'_> {
    /// Whether it has any field.
    #[inline]
    pub fn exists(&self) -> bool {
        self.slot.exists()
    }

    /// The field called `name`.
    #[inline]
    pub fn get(&self, name: Element<'_>) -> Option<Field<'_>> {
        HashRef(form(self.slot.entry()?)).get(name)
    }

    /// Sets each of `pairs`, a name and a value, and says how many fields are new.
    #[inline]
    pub fn set_all(&mut self, pairs: &[[&[u8]; 2]], deadline: FieldDeadline) -> usize {
        let mut added = 0;
        for &[name, value] in pairs {
            self.update(name.into(), deadline, |old| {
                added += usize::from(old.is_none());
                Some(value.into())
            });
            // As in Redis, so many pairs outgrow a hash even if their names are all the same.
            if pairs.len() > self.limits.max_len {
                self.slot.update(into_table);
            }
        }
        added
    }

    /// Shows `decide` the value of the field called `name`, and stores the one that it gives, if any.
    #[inline(always)]
    pub fn update<'v>(
        &mut self,
        name: Element<'_>,
        deadline: FieldDeadline,
        decide: impl FnOnce(Option<Element<'_>>) -> Option<Element<'v>>,
    ) {
        let limits = self.limits;
        self.edit(|entry| {
            let packed = match form(entry) {
                Form::Packed(packed) => packed,
                Form::Table(_) => return update_table(table_mut(entry), name, deadline, decide),
            };
            let (old, mut place) = packed.place_of(name);
            let Some(value) = decide(old.map(|old| old.value)) else { return };
            let (header, is_new) = (packed.header, old.is_none());
            let is_outgrown = header.is_outgrown || !limits.allow(name) || !limits.allow(value);
            let most_bytes = packed.bytes.len() + name.packed_len() + value.packed_len();
            if !limits.can_pack(header.len + usize::from(is_new), most_bytes, is_outgrown) {
                into_table(entry);
                return update_table(table_mut(entry), name, deadline, |_| Some(value));
            }
            place.set(entry, name, value);
            if let FieldDeadline::Set(deadline) = deadline {
                place.set_deadline(entry, deadline);
            }
            if is_outgrown != header.is_outgrown {
                change_header(entry, |header| Header { is_outgrown, ..header });
            }
        });
    }

    /// Shows `allow` the deadline of the field called `name`, and changes it if that agrees. Gives
    /// the answer, or `None` if there is no such field.
    #[inline]
    pub fn set_deadline_if(
        &mut self,
        name: Element<'_>,
        deadline: Option<Millis>,
        allow: impl FnOnce(Option<Millis>) -> bool,
    ) -> Option<bool> {
        self.slot.update(|entry| match form(entry) {
            Form::Packed(packed) => {
                let (old, place) = packed.place_of(name);
                let is_allowed = allow(old?.deadline);
                Some(is_allowed.then(|| place.set_deadline(entry, deadline)).is_some())
            }
            Form::Table(table) => {
                let place = table.find(name);
                let is_allowed = allow(table.at(place)?.deadline);
                Some(is_allowed.then(|| table_mut(entry).set_deadline(place, deadline)).is_some())
            }
        })?
    }

    /// Moves a small hash to [`HashStage::SmallWithDeadlines`](super::HashStage), as Redis does
    /// whenever it is asked to change a deadline, whether or not it then does.
    pub fn expect_deadlines(&mut self) {
        let timed = |header: Header| Header { timed: header.timed.or(Some(0)), ..header };
        self.slot.update(|entry| change_header(entry, timed));
    }

    /// Removes the field called `name`, after showing its value to `read`.
    #[inline]
    pub fn remove<R>(
        &mut self,
        name: Element<'_>,
        read: impl FnOnce(Element<'_>) -> R,
    ) -> Option<R> {
        self.slot.exists().then(|| self.edit(|entry| remove(entry, name, read)))?
    }

    #[inline(always)]
    fn edit<R>(&mut self, change: impl FnOnce(&mut Entry) -> R) -> R {
        if !self.slot.exists() {
            self.slot.set_packed(Packing::Hash, packed::EMPTY, None);
        }
        let outcome = self.slot.update(|entry| (change(entry), HashRef(form(entry)).len()));
        let (result, len) = outcome.expect("the key exists");
        self.slot.recount(LengthClass::new(Type::Hash, len));
        if len == 0 {
            self.slot.delete();
        }
        result
    }
}

#[inline(always)]
pub(super) fn form(entry: &Entry) -> Form<'_> {
    entry.hash().expect("the entry is known to be a hash").0
}

#[inline]
pub(super) fn table_mut(entry: &mut Entry) -> &mut RecordTable {
    match entry.value_mut() {
        ValueMut::Object(Object::Hash(table)) => table,
        _ => unreachable!("the hash is known to be a table"),
    }
}

#[inline]
pub(super) fn remove<R>(
    entry: &mut Entry,
    name: Element<'_>,
    read: impl FnOnce(Element<'_>) -> R,
) -> Option<R> {
    match form(entry) {
        Form::Packed(packed) => {
            let (old, place) = packed.place_of(name);
            let result = read(old?.value);
            place.remove(entry);
            Some(result)
        }
        Form::Table(table) => {
            let place = table.find(name);
            let result = read(Field::of(table.at(place)?).value);
            table_mut(entry).remove_at(place);
            Some(result)
        }
    }
}

#[inline]
fn update_table<'v>(
    table: &mut RecordTable,
    name: Element<'_>,
    deadline: FieldDeadline,
    decide: impl FnOnce(Option<Element<'_>>) -> Option<Element<'v>>,
) {
    let place = table.find(name);
    let old = table.at(place);
    let Some(value) = decide(old.and_then(|old| old.value)) else { return };
    let deadline = match deadline {
        FieldDeadline::Keep => old.and_then(|old| old.deadline),
        FieldDeadline::Set(deadline) => deadline,
    };
    table.put(place, Field { name, value, deadline }.record());
}

fn change_header(entry: &mut Entry, change: impl FnOnce(Header) -> Header) {
    if let Form::Packed(Packed { header, .. }) = form(entry) {
        change(header).store(entry, header);
    }
}

fn into_table(entry: &mut Entry) {
    if let Form::Packed(packed) = form(entry) {
        let table = Object::Hash(packed.fields().map(Field::record).collect());
        *entry = Entry::object(entry.key(), table, entry.deadline(), entry.stamp());
    }
}
