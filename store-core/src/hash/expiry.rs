//! Removing the fields that are due. To the keyspace, a hash is due when its earliest field is.

use super::write::{form, remove, table_mut};
use super::{Form, HashRef, packed};
use crate::{Element, Elements, Entry, Millis, Packing};

/// The fields of a hash that a caller is about to look at, none of which may be due.
#[derive(Debug, Clone, Copy)]
pub enum Reach<'a> {
    /// Those with these names. Words that name no field do no harm.
    Named(&'a [&'a [u8]]),
    /// Any of them.
    All,
}

/// Fields that were removed from one hash for being due. If they were its last, so was its key.
#[derive(Debug)]
pub struct ExpiredFields {
    /// The key, and then the names, as elements.
    packed: Vec<u8>,
}

impl ExpiredFields {
    /// The hash's key.
    pub fn key(&self) -> Element<'_> {
        Element::read(&self.packed).0
    }

    /// The fields' names.
    pub fn names(&self) -> Elements<'_> {
        Elements(Element::read(&self.packed).1)
    }

    fn of(entry: &Entry) -> Self {
        let mut fields = Self { packed: Vec::with_capacity(64) };
        fields.push(entry.key().into());
        fields
    }

    fn push(&mut self, element: Element<'_>) {
        element.append_to(&mut self.packed);
    }

    fn unless_empty(self) -> Option<Self> {
        self.names().next().is_some().then_some(self)
    }
}

impl Entry {
    /// If this is a hash and any of its fields has a deadline, a time that none of those precedes.
    #[inline(always)]
    pub fn field_deadline(&self) -> Option<Millis> {
        if self.may_have_field_deadline() { self.earliest_field() } else { None }
    }

    /// The earlier of the key's deadline and [`Self::field_deadline`].
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Millis> {
        match (self.deadline(), self.field_deadline()) {
            (Some(key), Some(field)) => Some(key.min(field)),
            (key, field) => key.or(field),
        }
    }

    /// Answers without touching the allocation.
    #[inline(always)]
    pub(crate) fn may_have_field_deadline(&self) -> bool {
        self.is_object_or(Packing::HashWithDeadlines)
    }

    #[inline(never)]
    fn earliest_field(&self) -> Option<Millis> {
        match self.hash().ok()?.0 {
            Form::Packed(packed) => packed.fields().next()?.deadline,
            Form::Table(table) => table.earliest(),
        }
    }

    /// Whether this is a hash that may have a field that is due.
    #[inline(always)]
    pub(crate) fn has_due_fields(&self, now: Millis) -> bool {
        self.field_deadline().is_some_and(|deadline| deadline.is_due(now))
    }

    /// Whether this hash, which [may have due fields](Self::has_due_fields), may have one within `reach`.
    pub(crate) fn has_due_fields_in(&self, reach: Reach<'_>, now: Millis) -> bool {
        let Reach::Named(names) = reach else { return true };
        names.iter().any(|&name| self.is_field_due(name.into(), now))
    }

    fn is_field_due(&self, name: Element<'_>, now: Millis) -> bool {
        let deadline = HashRef(form(self)).get(name).and_then(|field| field.deadline);
        deadline.is_some_and(|deadline| deadline.is_due(now))
    }

    /// Whether this is a hash that expiry has left without fields.
    pub(crate) fn is_empty_hash(&self) -> bool {
        self.hash().is_ok_and(|hash| hash.len() == 0)
    }

    /// Removes due fields from a hash, until it has looked at about `budget` fields.
    pub(crate) fn expire_fields(
        &mut self,
        now: Millis,
        budget: &mut usize,
    ) -> Option<ExpiredFields> {
        let mut expired = ExpiredFields::of(self);
        match form(self) {
            Form::Packed(packed::Packed { header, .. }) => {
                *budget = budget.saturating_sub(header.len);
                packed::remove_due(self, header, now, |name| expired.push(name));
            }
            Form::Table(_) => table_mut(self).remove_due(now, budget, |name| expired.push(name)),
        }
        expired.unless_empty()
    }

    /// Removes the due fields of a hash that are within `reach`, and others where that is cheap.
    pub(crate) fn expire_fields_in(
        &mut self,
        reach: Reach<'_>,
        now: Millis,
    ) -> Option<ExpiredFields> {
        let (Reach::Named(names), Form::Table(_)) = (reach, form(self)) else {
            return self.expire_fields(now, &mut { usize::MAX });
        };
        let mut expired = None;
        for name in names.iter().map(|&name| Element::from(name)) {
            if self.is_field_due(name, now) {
                remove(self, name, |_| ());
                expired.get_or_insert_with(|| ExpiredFields::of(self)).push(name);
            }
        }
        expired
    }
}
