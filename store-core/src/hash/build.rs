//! Building a whole hash, a field at a time.

use super::packed::{self, Header};
use super::{Field, HashLimits};
use crate::build::{TABLE_STEP_BYTES, require_distinct};
use crate::{Elements, Millis, NewValue, Object, RecordTable, Repeated};

/// A hash that is being built.
#[derive(Debug)]
pub struct HashBuilder {
    limits: HashLimits,
    expects_deadlines: bool,
    is_outgrown: bool,
    /// The fields that are in no table yet: names and values in turn, and their deadlines.
    staged: Vec<u8>,
    deadlines: Vec<Option<Millis>>,
    table: Option<RecordTable>,
}

impl HashBuilder {
    /// An empty hash. If it `expects_deadlines` and stays small, it ends as
    /// [`HashStage::SmallWithDeadlines`](super::HashStage) even if no field has one.
    pub fn new(limits: HashLimits, expects_deadlines: bool) -> Self {
        let limits = HashLimits { max_len: limits.max_len.min(packed::MAX_LEN), ..limits };
        let (staged, deadlines) = Default::default();
        Self { limits, expects_deadlines, is_outgrown: false, staged, deadlines, table: None }
    }

    /// Adds a field. A repeat is reported here or by [`Self::finish`].
    #[inline]
    pub fn push(&mut self, field: Field<'_>) -> Result<(), Repeated> {
        let Field { name, value, deadline } = field;
        self.is_outgrown |= !self.limits.allow(name) || !self.limits.allow(value);
        self.expects_deadlines |= deadline.is_some();
        name.append_to(&mut self.staged);
        value.append_to(&mut self.staged);
        self.deadlines.push(deadline);
        let can_wait = match self.table {
            Some(_) => self.staged.len() <= TABLE_STEP_BYTES,
            None => self.limits.can_pack(self.deadlines.len(), self.staged.len(), self.is_outgrown),
        };
        if can_wait { Ok(()) } else { self.move_to_table() }
    }

    fn move_to_table(&mut self) -> Result<(), Repeated> {
        let mut table = self.table.take().unwrap_or_default();
        let are_new = table.add_all(self.staged_fields().map(Field::record));
        self.table = Some(table);
        self.staged.clear();
        self.deadlines.clear();
        are_new.then_some(()).ok_or(Repeated)
    }

    /// The hash, unless it has no field.
    pub fn finish(mut self) -> Result<Option<NewValue<'static>>, Repeated> {
        if self.table.is_some() {
            self.move_to_table()?;
            return Ok(self.table.map(|table| NewValue::object(Object::Hash(table))));
        }
        let len = self.deadlines.len();
        require_distinct(Elements(&self.staged).step_by(2), len)?;
        let timed = self.expects_deadlines.then(|| self.deadlines.iter().flatten().count());
        let header = Header { len, is_outgrown: self.is_outgrown, timed };
        let mut bytes = vec![0; header.bytes()];
        header.write(&mut bytes);
        if timed.is_none() {
            bytes.extend_from_slice(&self.staged);
        } else {
            let mut fields: Vec<_> = self.staged_fields().collect();
            fields.sort_by_key(|field| (field.deadline.is_none(), field.deadline));
            for Field { name, value, deadline } in fields {
                name.append_to(&mut bytes);
                value.append_to(&mut bytes);
                bytes.extend(deadline.iter().flat_map(|at| at.0.to_le_bytes()));
            }
        }
        Ok((len > 0).then(|| NewValue::packed(header.packing(), bytes)))
    }

    fn staged_fields(&self) -> impl Iterator<Item = Field<'_>> {
        let mut elements = Elements(&self.staged);
        self.deadlines.iter().map_while(move |&deadline| {
            Some(Field { name: elements.next()?, value: elements.next()?, deadline })
        })
    }
}
