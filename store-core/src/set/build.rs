//! Building a whole set, a member at a time.

use super::limits::as_int;
use super::{NewSet, SetLimits, packed};
use crate::build::{STAGED_FIRST_BYTES, require_distinct};
use crate::records::TableBuilder;
use crate::{Element, Elements, NewValue, Object, Repeated};

/// A set that is being built.
#[derive(Debug)]
pub struct SetBuilder {
    limits: SetLimits,
    /// The members, for as long as the set could be packed.
    staged: Vec<u8>,
    staged_len: usize,
    table: Option<Box<TableBuilder>>,
}

impl SetBuilder {
    /// An empty set.
    pub fn new(limits: SetLimits) -> Self {
        Self { limits, staged: Vec::with_capacity(STAGED_FIRST_BYTES), staged_len: 0, table: None }
    }

    /// Adds a member. A repeat is reported here or by [`Self::finish`].
    #[inline(always)]
    pub fn push(&mut self, member: Element<'_>) -> Result<(), Repeated> {
        if let Some(table) = &mut self.table {
            return table.push(member.into());
        }
        member.append_to(&mut self.staged);
        self.staged_len += 1;
        let (len, bytes) = (self.staged_len, self.staged.len());
        let could_be_packed = packed::can_hold(len, bytes, len > self.limits.listpack_len)
            || (self.limits.allow_intset(len)
                && bytes <= len * Element::Int(i64::MAX).packed_len());
        if could_be_packed { Ok(()) } else { self.move_to_table() }
    }

    #[cold]
    fn move_to_table(&mut self) -> Result<(), Repeated> {
        let (staged, table) = (std::mem::take(&mut self.staged), self.table.insert(Box::default()));
        Elements(&staged).try_for_each(|member| table.push(member.into()))
    }

    /// The set, unless it has no member.
    pub fn finish(self) -> Result<Option<NewValue<'static>>, Repeated> {
        if let Some(table) = self.table {
            return Ok(Some(NewValue::object(Object::Set(table.finish()?))));
        }
        let mut members = Vec::with_capacity(self.staged_len);
        for member in Elements(&self.staged) {
            members.push(member);
        }
        require_distinct(members.iter().copied(), members.len())?;
        let encoding = match members.first().map(as_int) {
            None => return Ok(None),
            Some(Some(_)) if self.limits.intset_len > 0 => self.limits.arrange(&mut members),
            Some(_) => self.limits.without_intset(&members),
        };
        Ok(Some(NewSet::of(&members, encoding).into()))
    }
}
