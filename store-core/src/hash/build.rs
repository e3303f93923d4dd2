//! Building a whole hash, a field at a time.

use super::packed::{self, Header};
use super::{Field, HashLimits};
use crate::build::{STAGED_FIRST_BYTES, require_distinct};
use crate::records::TableBuilder;
use crate::{Elements, Millis, NewValue, Object, Repeated};

/// A hash that is being built.
#[derive(Debug)]
pub struct HashBuilder {
    limits: HashLimits,
    expects_deadlines: bool,
    is_outgrown: bool,
    /// The fields, for as long as the hash could be packed: names and values in turn.
    staged: Vec<u8>,
    len: usize,
    /// Theirs, up to the last that has one.
    deadlines: Vec<Option<Millis>>,
    table: Option<Box<TableBuilder>>,
}

impl HashBuilder {
    /// An empty hash. If it `expects_deadlines` and stays small, it ends as
    /// [`HashStage::SmallWithDeadlines`](super::HashStage) even if no field has one.
    pub fn new(limits: HashLimits, expects_deadlines: bool) -> Self {
        let limits = HashLimits { max_len: limits.max_len.min(packed::MAX_LEN), ..limits };
        let (staged, deadlines) = (Vec::with_capacity(STAGED_FIRST_BYTES), Vec::new());
        Self {
            limits,
            expects_deadlines,
            is_outgrown: false,
            staged,
            len: 0,
            deadlines,
            table: None,
        }
    }

    /// Adds a field. A repeat is reported here or by [`Self::finish`].
    #[inline(always)]
    pub fn push(&mut self, field: Field<'_>) -> Result<(), Repeated> {
        if let Some(table) = &mut self.table {
            return table.push(field.record());
        }
        let Field { name, value, deadline } = field;
        self.is_outgrown |= !self.limits.allow(name) || !self.limits.allow(value);
        name.append_to(&mut self.staged);
        value.append_to(&mut self.staged);
        if deadline.is_some() {
            self.expects_deadlines = true;
            self.deadlines.resize(self.len, None);
            self.deadlines.push(deadline);
        }
        self.len += 1;
        let could_be_packed = self.limits.can_pack(self.len, self.staged.len(), self.is_outgrown);
        if could_be_packed { Ok(()) } else { self.move_to_table() }
    }

    #[cold]
    fn move_to_table(&mut self) -> Result<(), Repeated> {
        let mut table = Box::<TableBuilder>::default();
        self.staged_fields().try_for_each(|field| table.push(field.record()))?;
        (self.table, self.staged) = (Some(table), Vec::new());
        Ok(())
    }

    /// The hash, unless it has no field.
    pub fn finish(self) -> Result<Option<NewValue<'static>>, Repeated> {
        if let Some(table) = self.table {
            return Ok(Some(NewValue::object(Object::Hash(table.finish()?))));
        }
        let len = self.len;
        let mut elements = Elements(&self.staged);
        let next_name = move || elements.next().inspect(|_| _ = elements.next());
        require_distinct(std::iter::from_fn(next_name), len)?;
        let timed = self.expects_deadlines.then(|| self.deadlines.iter().flatten().count());
        let header = Header { len, is_outgrown: self.is_outgrown, timed };
        let mut bytes = Vec::with_capacity(header.bytes() + self.staged.len());
        bytes.resize(header.bytes(), 0);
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
        self.deadlines.iter().copied().chain(std::iter::repeat(None)).map_while(move |deadline| {
            Some(Field { name: elements.next()?, value: elements.next()?, deadline })
        })
    }
}
