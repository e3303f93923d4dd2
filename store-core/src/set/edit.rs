//! Changing a set, and moving it between its forms.

use std::ops::Range;

use super::{Form, NewSet, Set, SetEncoding, SetLimits, integers, packed};
use crate::{Element, LengthClass, Object, Packing, RecordTable, Slot, Type, ValueMut, WrongType};

/// A table that has shrunk to this many members is packed again.
const REPACK_AT_LEN: usize = 16;

/// A set to change. A missing key is an empty set, and a set that is emptied deletes its key.
pub struct SetMut<'a> {
    slot: Slot<'a>,
    limits: SetLimits,
}

impl<'a> Slot<'a> {
    /// The value, as a set to change.
    #[inline(always)]
    pub fn edit_set(mut self, limits: SetLimits) -> Result<SetMut<'a>, WrongType> {
        self.begin_edit(LengthClass::new(Type::Set, self.set()?.map_or(0, Set::len)));
        Ok(SetMut { slot: self, limits })
    }
}

impl SetMut<'_> {
    /// The set as it now is.
    #[inline(always)]
    pub fn view(&self) -> Set<'_> {
        self.slot.set().ok().flatten().unwrap_or_default()
    }

    /// Adds `texts`, and says how many were new.
    #[inline]
    pub fn add(&mut self, texts: &[impl AsRef<[u8]>]) -> usize {
        let Some(first) = texts.first() else { return 0 };
        self.expect(texts.len(), first.as_ref());
        let added = texts.iter().filter(|text| self.add_one(text.as_ref().into())).count();
        if added > 0 {
            self.recount(self.view().len());
        }
        added
    }

    /// Removes `member`, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, member: Element<'_>) -> bool {
        let range = match (self.view().0, member) {
            (Form::Integers(set), Element::Int(value)) => {
                set.search(value).ok().map(|index| set.range_of(index))
            }
            (Form::Integers(_), Element::Bytes(_)) => None,
            (Form::Packed(set), _) => set.find(member),
            (Form::Table(_), _) => return self.remove_from_table(|table| table.remove(member)),
        };
        range.map(|range| self.remove_packed(range)).is_some()
    }

    /// Removes a random member, once `see` has seen it, and says whether there was one.
    #[inline]
    pub fn pop(&mut self, rng: &mut fastrand::Rng, see: impl FnOnce(Element<'_>)) -> bool {
        let set = self.view();
        if let Form::Table(_) = set.0 {
            return self.remove_from_table(|table| {
                table.remove_random(rng, |record| see(record.name)).is_some()
            });
        }
        let Some(mut index) = rng.choice(0..set.len()) else { return false };
        let range = match set.0 {
            Form::Integers(set) => {
                see(Element::Int(set.get(index)));
                set.range_of(index)
            }
            Form::Packed(set) => {
                let is_chosen = |_| index.checked_sub(1).map(|left| index = left).is_none();
                let range = set.first(is_chosen).expect("the index is below the length");
                see(Element::read(&set.run[range.start - packed::HEADER_BYTES..]).0);
                range
            }
            Form::Table(_) => unreachable!("a table has been dealt with"),
        };
        self.remove_packed(range);
        true
    }

    /// Removes every member. Many are freed in the background.
    pub fn clear(&mut self) {
        self.slot.delete();
    }

    /// Takes the encoding that Redis would on hearing of `count` members, even if they then turn
    /// out not to be new. The caller must go on to add `first`.
    #[inline]
    fn expect(&mut self, count: usize, first: &[u8]) {
        let is_outgrown = count > self.limits.listpack_len;
        let is_outgrown = match self.view().encoding() {
            SetEncoding::IntSet if !self.slot.exists() => {
                match (first.into(), self.limits.allow_intset(count)) {
                    (Element::Int(value), true) => {
                        self.slot.set_packed(Packing::IntSet, &integers::header(value), None);
                    }
                    _ => self.slot.set_packed(Packing::Set, &packed::header(0, is_outgrown), None),
                }
                false
            }
            SetEncoding::IntSet => !self.limits.allow_intset(count),
            SetEncoding::Listpack => is_outgrown,
            SetEncoding::HashTable => false,
        };
        if is_outgrown {
            self.rebuild(None, |_| SetEncoding::HashTable);
        }
    }

    #[inline]
    fn add_one(&mut self, member: Element<'_>) -> bool {
        let limits = self.limits;
        match (self.view().0, member) {
            (Form::Integers(set), Element::Int(value)) => {
                let Err(index) = set.search(value) else { return false };
                if set.can_hold(value) && limits.allow_intset(set.len() + 1) {
                    let Range { start, end } = set.range_of(index);
                    let place = self.slot.splice_packed(Packing::IntSet, start..start, end - start);
                    integers::write(value, place);
                } else {
                    self.rebuild(Some(member), |members| limits.arrange(members));
                }
            }
            (Form::Integers(_), Element::Bytes(_)) => {
                self.rebuild(Some(member), |members| limits.without_intset(members));
            }
            (Form::Packed(set), _) if set.find(member).is_some() => return false,
            (Form::Packed(set), _) => {
                let (len, run_bytes) = (set.len + 1, set.run.len() + member.packed_len());
                let is_outgrown = set.is_outgrown || !limits.allow_listpack(len, &[member]);
                if packed::can_hold(len, run_bytes, is_outgrown) {
                    let old_bytes = set.run.len();
                    let bytes =
                        self.slot.resize_packed(Packing::Set, packed::HEADER_BYTES + run_bytes);
                    let (header, run) = bytes.split_at_mut(packed::HEADER_BYTES);
                    header.copy_from_slice(&packed::header(len, is_outgrown));
                    member.write(&mut run[old_bytes..]);
                } else {
                    self.rebuild(Some(member), |_| SetEncoding::HashTable);
                }
            }
            (Form::Table(_), _) => return self.table().add(member.into()),
        }
        true
    }

    #[inline(always)]
    fn recount(&mut self, len: usize) {
        self.slot.recount(LengthClass::new(Type::Set, len));
    }

    /// Removes the member at `range` of the entry's bytes.
    #[inline]
    fn remove_packed(&mut self, range: Range<usize>) {
        let set = self.view();
        let len = set.len();
        match set.0 {
            _ if len == 1 => self.clear(),
            Form::Packed(set) => {
                let header = packed::header(set.len - 1, set.is_outgrown);
                if let Some(ValueMut::Packed(_, bytes)) = self.slot.value_mut() {
                    bytes[..packed::HEADER_BYTES].copy_from_slice(&header);
                }
                self.slot.splice_packed(Packing::Set, range, 0);
            }
            _ => _ = self.slot.splice_packed(Packing::IntSet, range, 0),
        }
        self.recount(len - 1);
    }

    #[inline]
    fn remove_from_table(&mut self, remove: impl FnOnce(&mut RecordTable) -> bool) -> bool {
        let table = self.table();
        let is_removed = remove(table);
        let len = table.len();
        if len == 0 {
            self.clear();
        } else if is_removed && len == REPACK_AT_LEN {
            let bytes = table.iter().map(|record| record.name.packed_len()).sum();
            if packed::can_hold(REPACK_AT_LEN, bytes, true) {
                self.rebuild(None, |_| SetEncoding::HashTable);
            }
        }
        self.recount(len);
        is_removed
    }

    #[inline]
    fn table(&mut self) -> &mut RecordTable {
        match self.slot.value_mut() {
            Some(ValueMut::Object(Object::Set(table))) => table,
            _ => unreachable!("the set is a table"),
        }
    }

    /// Stores the members afresh, with a `new` one last, in the encoding that `choose` gives.
    #[cold]
    fn rebuild(
        &mut self,
        new: Option<Element<'_>>,
        choose: impl FnOnce(&mut [Element<'_>]) -> SetEncoding,
    ) {
        let mut members: Vec<_> = self.view().iter().chain(new).collect();
        let encoding = choose(&mut members);
        let set = NewSet::of(&members, encoding);
        self.slot.store_set(set, self.slot.deadline());
    }
}
