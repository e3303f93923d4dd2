//! The start of a record, which says what follows.

use store_core::{DbIndex, Millis};

use super::skip::skip_module_items;
use super::source::Source;
use crate::rdb::error::{Fault, Result, require};
use crate::rdb::format::opcode;
use crate::rdb::{Usage, Version};

pub enum Head {
    /// A key and its value follow.
    Key(KeyHead),
    Select(DbIndex),
    /// A hint of how many keys there are, which nobody should trust.
    Sizes,
    /// Any other opcode, whose body follows.
    Other(u8),
}

#[derive(Default, PartialEq)]
pub struct KeyHead {
    pub kind: u8,
    pub deadline: Option<Millis>,
    pub usage: Option<Usage>,
    pub has_module_notes: bool,
}

impl Head {
    #[inline]
    pub fn read(source: &mut impl Source, version: Version) -> Result<Self> {
        let mut key = KeyHead::default();
        loop {
            match source.byte()? {
                kind @ ..opcode::KEY_META => return Ok(Self::Key(KeyHead { kind, ..key })),
                opcode::DEADLINE_MS => key.deadline = deadline(source.time()?.0),
                opcode::DEADLINE_SECONDS => {
                    key.deadline = deadline(1000 * i64::from(i32::from_le_bytes(source.array()?)));
                }
                opcode::IDLE => key.usage = Some(Usage::IdleSeconds(source.number()?)),
                opcode::FREQUENCY => key.usage = Some(Usage::Frequency(source.byte()?)),
                opcode::KEY_META if version != Version::VALKEY => {
                    key.has_module_notes = true;
                    for _ in 0..source.number()? {
                        source.take(4)?;
                        skip_module_items(source)?;
                    }
                }
                other => {
                    require(key == KeyHead::default(), "a deadline or the like has no key")?;
                    return Self::read_keyless(source, other);
                }
            }
        }
    }

    fn read_keyless(source: &mut impl Source, first: u8) -> Result<Self> {
        let numbers = match first {
            opcode::SELECT => {
                let db = source.number()?.try_into().map(Self::Select);
                return db.map_err(|_| Fault::Damaged("a database's number is too large"));
            }
            opcode::DB_SIZES => 2,
            opcode::SLOT_SIZES => 3,
            _ => return Ok(Self::Other(first)),
        };
        (0..numbers).try_for_each(|_| source.number().map(drop))?;
        Ok(Self::Sizes)
    }
}

/// To Redis -1 is no deadline, and any other negative one has passed.
fn deadline(ms: i64) -> Option<Millis> {
    (ms != -1).then_some(Millis(ms.max(0)))
}
