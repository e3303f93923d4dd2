//! Building a whole hash, a field at a time.

use super::packed::{self, Header};
use super::{Field, HashLimits};
use crate::build::require_distinct;
use crate::{Elements, Millis, NewValue, Object, RecordTable, Repeated};

/// A hash that is being built.
#[derive(Debug)]
pub struct HashBuilder {
    limits: HashLimits,
    expects_deadlines: bool,
    is_outgrown: bool,
    /// Names and values in turn, and their deadlines, for as long as the hash could be packed.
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
        if self.table.is_none() {
            let Field { name, value, deadline } = field;
            self.is_outgrown |= !self.limits.allow(name) || !self.limits.allow(value);
            let bytes = self.staged.len() + name.packed_len() + value.packed_len();
            if self.limits.can_pack(self.deadlines.len() + 1, bytes, self.is_outgrown) {
                name.append_to(&mut self.staged);
                value.append_to(&mut self.staged);
                self.deadlines.push(deadline);
                self.expects_deadlines |= deadline.is_some();
                return Ok(());
            }
            let table: RecordTable = self.staged_fields().map(Field::record).collect();
            if table.len() < self.deadlines.len() {
                return Err(Repeated);
            }
            self.table = Some(table);
        }
        self.table.get_or_insert_default().add(field.record()).then_some(()).ok_or(Repeated)
    }

    /// The hash, unless it has no field.
    pub fn finish(self) -> Result<Option<NewValue<'static>>, Repeated> {
        if let Some(table) = self.table {
            return Ok(Some(NewValue::object(Object::Hash(table))));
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
