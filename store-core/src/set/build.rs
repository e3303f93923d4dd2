//! Building a whole set, a member at a time.

use super::limits::as_int;
use super::{NewSet, SetLimits};
use crate::build::{TABLE_STEP_BYTES, require_distinct};
use crate::{Element, Elements, NewValue, Object, Record, RecordTable, Repeated};

/// Neither packed form holds more than these, whatever the limits.
const STAGED_MAX_LEN: usize = 1 << 17;
const STAGED_MAX_BYTES: usize = 2 << 20;

/// A set that is being built.
#[derive(Debug)]
pub struct SetBuilder {
    limits: SetLimits,
    /// The members that are in no table yet: all, for as long as the set could be packed.
    staged: Vec<u8>,
    staged_len: usize,
    table: Option<RecordTable>,
}

impl SetBuilder {
    /// An empty set.
    pub fn new(limits: SetLimits) -> Self {
        Self { limits, staged: Vec::new(), staged_len: 0, table: None }
    }

    /// Adds a member. A repeat is reported here or by [`Self::finish`].
    #[inline]
    pub fn push(&mut self, member: Element<'_>) -> Result<(), Repeated> {
        member.append_to(&mut self.staged);
        self.staged_len += 1;
        let max_bytes = if self.table.is_some() { TABLE_STEP_BYTES } else { STAGED_MAX_BYTES };
        if self.staged.len() > max_bytes || self.staged_len > STAGED_MAX_LEN {
            self.move_to_table()?;
        }
        Ok(())
    }

    fn move_to_table(&mut self) -> Result<(), Repeated> {
        let members = Elements(&self.staged).map(Record::from);
        self.table.get_or_insert_default().add_all(members).then_some(()).ok_or(Repeated)?;
        self.staged.clear();
        self.staged_len = 0;
        Ok(())
    }

    /// The set, unless it has no member.
    pub fn finish(mut self) -> Result<Option<NewValue<'static>>, Repeated> {
        if self.table.is_some() {
            self.move_to_table()?;
            return Ok(self.table.map(|table| NewValue::object(Object::Set(table))));
        }
        let mut members: Vec<_> = Elements(&self.staged).collect();
        require_distinct(members.iter().copied(), members.len())?;
        let encoding = match members.first().map(as_int) {
            None => return Ok(None),
            Some(Some(_)) if self.limits.intset_len > 0 => self.limits.arrange(&mut members),
            Some(_) => self.limits.without_intset(&members),
        };
        Ok(Some(NewSet::of(&members, encoding).into()))
    }
}
