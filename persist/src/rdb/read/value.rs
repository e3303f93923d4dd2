//! Decoding a value of any type. Strings and the four plain collections are here.

use store_core::stream::TokenLimits;
use store_core::{
    Element, Entry, Field, HashBuilder, HashLimits, ListBuilder, ListLimits, Millis, NewValue,
    SetBuilder, SetLimits, SortedSetBuilder, SortedSetLimits,
};

use super::head::{Head, KeyHead};
use super::skip::{skip_array, skip_value};
use super::source::Source;
use super::{filter, stream};
use crate::rdb::error::{Error, Fault, Result, require};
use crate::rdb::format::{MAX_FIELD_DEADLINE, USUAL_TOKEN_LIMITS, kind, node};
use crate::rdb::packed::{Packing, Unpacker};
use crate::rdb::{ReadOptions, Usage, Version};

/// A value, unless it is a collection with nothing in it.
type Decoded<'a> = Result<Option<NewValue<'a>>>;

/// The settings that shape a loaded value. The defaults are Redis's.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Of a small hash.
    pub hash: HashLimits,
    /// Of a compact list.
    pub list: ListLimits,
    /// Of a small set.
    pub set: SetLimits,
    /// Of a small sorted set.
    pub sorted_set: SortedSetLimits,
    /// For a stream that does not state its own.
    pub tokens: TokenLimits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            hash: HashLimits { max_len: 512, max_element_bytes: 64 },
            list: ListLimits::new(-2),
            set: SetLimits { intset_len: 512, listpack_len: 128, member_bytes: 64 },
            sorted_set: SortedSetLimits::default(),
            tokens: USUAL_TOKEN_LIMITS,
        }
    }
}

/// Decodes one value after another, with the same buffers.
#[derive(Debug)]
pub struct Decoder {
    pub version: Version,
    limits: Limits,
    key: Vec<u8>,
    name: Vec<u8>,
    text: Vec<u8>,
}

impl Decoder {
    pub fn new(version: Version, limits: Limits) -> Self {
        Self { version, limits, key: Vec::new(), name: Vec::new(), text: Vec::new() }
    }

    /// The key and the value that follow `head`, in the record at `offset`. An empty collection,
    /// which old servers could save, is no key at all.
    #[inline]
    pub fn entry(
        &mut self,
        source: &mut impl Source,
        head: &KeyHead,
        offset: u64,
        options: &ReadOptions,
    ) -> Result<Option<Entry>, Error> {
        source.name(&mut self.key).map_err(|fault| fault.at(offset))?;
        let stamp = Usage::stamp(head.usage, options.tracking, options.now);
        let key = std::mem::take(&mut self.key);
        let entry = match self.value(source, head) {
            Ok(value) => value.map(|value| Entry::new(&key, value, head.deadline, stamp)),
            Err(fault) => return Err(Error { offset, key: Some(key), fault }),
        };
        self.key = key;
        Ok(entry)
    }

    /// A type and a value, as a payload has them.
    pub fn keyless<'s>(&'s mut self, source: &'s mut impl Source) -> Decoded<'s> {
        match Head::read(source, self.version)? {
            Head::Key(head @ KeyHead { deadline: None, usage: None, .. }) => {
                self.value(source, &head)
            }
            _ => Err(Fault::Damaged("this is not a value")),
        }
    }

    #[inline]
    fn value<'s>(&'s mut self, source: &'s mut impl Source, head: &KeyHead) -> Decoded<'s> {
        if head.has_module_notes {
            skip_value(source, head.kind, self.version)?;
            return Err(Fault::Unsupported("a key with a module's metadata".into()));
        }
        match head.kind {
            kind::STRING => Ok(Some(NewValue::string(source.string(&mut self.text)?))),
            kind => self.object(source, kind),
        }
    }

    fn object(&mut self, source: &mut impl Source, kind: u8) -> Decoded<'static> {
        match kind {
            kind::LIST | kind::LIST_ZIPLIST | kind::LIST_OF_ZIPLISTS | kind::LIST_OF_NODES => {
                self.list(source, kind)
            }
            kind::SET => self.set(source),
            kind::SET_INTSET => self.packed_set(source, Packing::IntSet),
            kind::SET_LISTPACK => self.packed_set(source, Packing::Listpack),
            kind::SORTED_SET | kind::SORTED_SET_TEXT => self.sorted_set(source, kind),
            kind::SORTED_SET_ZIPLIST => self.packed_sorted_set(source, Packing::Ziplist),
            kind::SORTED_SET_LISTPACK => self.packed_sorted_set(source, Packing::Listpack),
            kind::HASH | kind::DRAFT_TIMED_HASH | kind::TIMED_HASH => self.hash(source, kind),
            kind::HASH_ZIPMAP => self.packed_hash(source, Packing::Zipmap, false),
            kind::HASH_ZIPLIST => self.packed_hash(source, Packing::Ziplist, false),
            kind::HASH_LISTPACK => self.packed_hash(source, Packing::Listpack, false),
            kind::DRAFT_TIMED_HASH_LISTPACK => self.packed_hash(source, Packing::Listpack, true),
            kind::TIMED_HASH_LISTPACK => {
                let _earliest = source.time()?;
                self.packed_hash(source, Packing::Listpack, true)
            }
            kind::STREAM_1 | kind::STREAM_2 | kind::STREAM_3 | kind::STREAM_4 | kind::STREAM_5 => {
                let stream = stream::read(source, kind, self.limits.tokens, &mut self.text)?;
                Ok(Some(NewValue::stream(stream)))
            }
            kind::MODULE => filter::read(source).map(Some),
            kind::ARRAY => skip_array(source).and(Err(Fault::Unsupported("an array".into()))),
            _ => Err(unknown_kind(kind)),
        }
    }

    #[inline(never)]
    fn list(&mut self, source: &mut impl Source, kind: u8) -> Decoded<'static> {
        let mut list = ListBuilder::new(self.limits.list);
        let nodes = if kind == kind::LIST_ZIPLIST { 1 } else { source.number()? };
        for _ in 0..nodes {
            let packing = match kind {
                kind::LIST => None,
                kind::LIST_OF_NODES => match source.number()? {
                    node::ONE_ELEMENT => None,
                    node::LISTPACK => Some(Packing::Listpack),
                    _ => return Err(Fault::Damaged("a list has an unknown kind of node")),
                },
                _ => Some(Packing::Ziplist),
            };
            let Some(packing) = packing else {
                list.push(source.element(&mut self.text)?);
                continue;
            };
            let elements = Unpacker::new(packing, source.name(&mut self.text)?)?;
            elements.for_each(
                #[inline(always)]
                |element| list.push(element),
            )?;
        }
        Ok(list.finish())
    }

    fn set(&mut self, source: &mut impl Source) -> Decoded<'static> {
        let mut set = SetBuilder::new(self.limits.set);
        for _ in 0..source.number()? {
            set.push(source.element(&mut self.text)?)?;
        }
        Ok(set.finish()?)
    }

    /// As in Redis, whatever was saved packed stays so unless it has too many elements.
    fn packed_set(&mut self, source: &mut impl Source, packing: Packing) -> Decoded<'static> {
        let mut set = SetBuilder::new(match packing {
            Packing::IntSet => SetLimits { listpack_len: 0, ..self.limits.set },
            _ => SetLimits { intset_len: 0, member_bytes: usize::MAX, ..self.limits.set },
        });
        let mut members = Unpacker::new(packing, source.name(&mut self.text)?)?;
        while let Some(member) = members.next()? {
            set.push(member)?;
        }
        Ok(set.finish()?)
    }

    fn sorted_set(&mut self, source: &mut impl Source, kind: u8) -> Decoded<'static> {
        let mut set = SortedSetBuilder::new(self.limits.sorted_set);
        for _ in 0..source.number()? {
            let member = source.element(&mut self.text)?;
            let score = match kind {
                kind::SORTED_SET => Some(f64::from_le_bytes(source.array()?)),
                _ => text_score(source)?,
            };
            set.push(member, sound_score(score)?);
        }
        Ok(set.finish()?)
    }

    fn packed_sorted_set(
        &mut self,
        source: &mut impl Source,
        packing: Packing,
    ) -> Decoded<'static> {
        let limits = SortedSetLimits { member_bytes: usize::MAX, ..self.limits.sorted_set };
        let mut set = SortedSetBuilder::new(limits);
        let mut elements = Unpacker::new(packing, source.name(&mut self.text)?)?;
        while let Some(member) = elements.next()? {
            let score = match elements.element()? {
                Element::Int(score) => Some(score as f64),
                Element::Bytes(text) => parse_score(text),
            };
            set.push(member, sound_score(score)?);
        }
        Ok(set.finish()?)
    }

    fn hash(&mut self, source: &mut impl Source, kind: u8) -> Decoded<'static> {
        let is_valkeys = kind == kind::DRAFT_TIMED_HASH && self.version == Version::VALKEY;
        let starts_timed = kind != kind::HASH && !is_valkeys;
        // Deadlines count from the earliest as 1, which leaves 0 to mean none.
        let earliest = if kind == kind::TIMED_HASH { source.time()?.0 } else { 1 };
        let mut hash = HashBuilder::new(self.limits.hash, kind != kind::HASH);
        for _ in 0..source.number()? {
            let step = if starts_timed { source.number()? } else { 0 };
            let mut deadline = step.checked_sub(1).map(|ms| earliest.saturating_add_unsigned(ms));
            let (name, value) = (source.element(&mut self.name)?, source.element(&mut self.text)?);
            if is_valkeys {
                // Valkey allows deadlines past the year 10000, which Redis could not take back.
                deadline = Some(source.time()?.0.min(MAX_FIELD_DEADLINE)).filter(|&ms| ms != -1);
            }
            hash.push(Field { name, value, deadline: field_deadline(deadline)? })?;
        }
        Ok(hash.finish()?)
    }

    fn packed_hash(
        &mut self,
        source: &mut impl Source,
        packing: Packing,
        is_timed: bool,
    ) -> Decoded<'static> {
        let mut limits = self.limits.hash;
        if packing != Packing::Zipmap {
            limits.max_element_bytes = usize::MAX;
        }
        let mut hash = HashBuilder::new(limits, is_timed);
        let mut elements = Unpacker::new(packing, source.name(&mut self.text)?)?;
        while let Some(name) = elements.next()? {
            let value = elements.element()?;
            let deadline =
                if is_timed { Some(elements.int()?).filter(|&ms| ms != 0) } else { None };
            hash.push(Field { name, value, deadline: field_deadline(deadline)? })?;
        }
        Ok(hash.finish()?)
    }
}

pub fn unknown_kind(kind: u8) -> Fault {
    Fault::Damaged(match kind {
        kind::DRAFT_MODULE => "a module's value has the format of a Redis 4.0 release candidate",
        _ => "the type of value is unknown",
    })
}

/// A score in the oldest form: a length and digits, or one byte for what has none.
pub fn text_score(source: &mut impl Source) -> Result<Option<f64>> {
    Ok(match source.byte()? {
        253 => None,
        254 => Some(f64::INFINITY),
        255 => Some(f64::NEG_INFINITY),
        len => parse_score(source.take(len.into())?),
    })
}

fn parse_score(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

#[inline]
fn sound_score(score: Option<f64>) -> Result<f64> {
    require(score.is_some_and(|score| !score.is_nan()), "a score is not a number")?;
    Ok(score.unwrap_or_default())
}

#[inline]
fn field_deadline(ms: Option<i64>) -> Result<Option<Millis>> {
    let is_sound = ms.is_none_or(|ms| (0..=MAX_FIELD_DEADLINE).contains(&ms));
    require(is_sound, "a field's deadline is out of range")?;
    // A listpack could not tell 0 from none.
    Ok(ms.map(|ms| Millis(ms.max(1))))
}
