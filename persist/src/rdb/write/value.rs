//! Encoding an entry. Strings and the four plain collections are here.
//!
//! A collection that Redis would hold packed is written so, which keeps its encoding and its order.
//! A sorted set needs no such care, and is quicker with its scores in binary.

use std::io::{Result, Write};

use store_core::{
    Bloom, Collection, Cuckoo, Element, Elements, Entry, Field, HashRef, HashStage, List, ListRun,
    Members, Millis, Scored, Set, SetEncoding, SortedSet, Type,
};

use super::output::{Compression, Output, put_prefixed};
use super::{filter, stream};
use crate::rdb::format::{kind, node, opcode};
use crate::rdb::{Usage, listpack};

/// The most in an average node of a list, to stay within Redis's default of 8 KB.
const NODE_BYTES: usize = 8000;
const TYPED: &str = "the entry has this type";

/// Encodes one entry after another. Once its buffers have grown it allocates nothing, and it
/// passes a large value on in pieces.
#[derive(Debug)]
pub struct Encoder {
    compression: Option<Compression>,
    listpack: listpack::Builder,
    pub(super) is_for_valkey: bool,
}

impl Encoder {
    /// An encoder that compresses the strings that gain by it, or none.
    pub fn new(compression: bool) -> Self {
        let compression = compression.then(Default::default);
        Self { compression, listpack: Default::default(), is_for_valkey: false }
    }

    /// Writes the record of `entry` in many small pieces, so `out` should be a vector or buffered.
    /// Only `out` can make it fail.
    #[inline]
    pub fn entry(
        &mut self,
        entry: &Entry,
        usage: Option<Usage>,
        out: &mut impl Write,
    ) -> Result<()> {
        put_prelude(out, entry.deadline(), usage)?;
        self.record(Some(entry.key()), out).value(entry)
    }

    /// Like [`Self::entry`], for a huge collection of a snapshot.
    pub fn collection(
        &mut self,
        collection: Collection,
        usage: Option<Usage>,
        out: &mut impl Write,
    ) -> Result<()> {
        put_prelude(out, collection.deadline, usage)?;
        self.record(Some(&collection.key), out).members(collection.members)
    }

    /// How far its buffers have grown.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.listpack.buffer_bytes()
            + self.compression.as_ref().map_or(0, Compression::buffer_bytes)
    }

    /// Writes a type and a value, as a payload has them.
    pub(crate) fn keyless(&mut self, entry: &Entry, out: &mut impl Write) -> Result<()> {
        self.record(None, out).value(entry)
    }

    pub(crate) fn library(&mut self, code: &[u8], out: &mut impl Write) -> Result<()> {
        self.record(Some(code), out).start(opcode::LIBRARY)
    }

    pub(super) fn aux(&mut self, name: &[u8], value: &[u8], out: &mut impl Write) -> Result<()> {
        let mut record = self.record(Some(name), out);
        record.start(opcode::AUX)?;
        record.out.string(value)
    }

    #[inline]
    fn record<'a, W>(&'a mut self, name: Option<&'a [u8]>, out: &'a mut W) -> RecordWriter<'a, W> {
        let out = Output { out, compression: self.compression.as_mut() };
        RecordWriter { out, listpack: &mut self.listpack, name, is_for_valkey: self.is_for_valkey }
    }
}

pub struct RecordWriter<'a, W> {
    pub out: Output<'a, W>,
    pub listpack: &'a mut listpack::Builder,
    /// What follows the first byte: usually a key.
    name: Option<&'a [u8]>,
    is_for_valkey: bool,
}

impl<W: Write> RecordWriter<'_, W> {
    /// Writes the type of value or the opcode, and the name.
    #[inline]
    pub fn start(&mut self, first: u8) -> Result<()> {
        self.out.bytes(&[first])?;
        self.name.map_or(Ok(()), |name| self.out.string(name))
    }

    #[inline]
    fn value(&mut self, entry: &Entry) -> Result<()> {
        match entry.value().value_type() {
            Type::String => {
                self.start(kind::STRING)?;
                self.out.string(&entry.string().expect(TYPED))
            }
            Type::List => self.list(entry.list().expect(TYPED)),
            Type::Set => self.set(entry.set().expect(TYPED)),
            Type::SortedSet => self.sorted_set(entry.sorted_set().expect(TYPED)),
            Type::Hash => self.hash(entry.hash().expect(TYPED), entry.field_deadline()),
            Type::Stream => stream::write(self, entry.stream().expect(TYPED)),
            Type::Bloom => filter::write_bloom(self, entry.filter::<Bloom>().expect(TYPED)),
            Type::Cuckoo => filter::write_cuckoo(self, entry.filter::<Cuckoo>().expect(TYPED)),
        }
    }

    fn list(&mut self, list: List<'_>) -> Result<()> {
        self.start(kind::LIST_OF_NODES)?;
        if list.is_compact()
            || list.runs().map(|run| run.listpack_bytes).sum::<usize>() <= NODE_BYTES
        {
            self.out.count(1)?;
            self.out.number(node::LISTPACK)?;
            return self.packed(&mut list.iter(), list.len());
        }
        // The number of nodes comes first, so each run is divided evenly, which needs no look at it.
        let nodes_of = |run: &ListRun<'_>| run.listpack_bytes.div_ceil(NODE_BYTES).min(run.len);
        self.out.count(list.runs().map(|run| nodes_of(&run)).sum())?;
        for mut run in list.runs() {
            for nodes_left in (1..=nodes_of(&run)).rev() {
                let len = run.len / nodes_left;
                run.len -= len;
                self.node(&mut run.elements, len)?;
            }
        }
        Ok(())
    }

    /// Writes the next `len` of `elements`.
    fn node(&mut self, elements: &mut Elements<'_>, len: usize) -> Result<()> {
        match elements.clone().next().filter(|first| len == 1 && first.packed_len() > NODE_BYTES) {
            Some(large) => {
                elements.next();
                self.out.number(node::ONE_ELEMENT)?;
                self.out.element(large)
            }
            None => {
                self.out.number(node::LISTPACK)?;
                self.packed(elements, len)
            }
        }
    }

    fn set(&mut self, set: Set<'_>) -> Result<()> {
        match set.encoding() {
            SetEncoding::IntSet => {
                self.start(kind::SET_INTSET)?;
                self.intset(set)
            }
            SetEncoding::Listpack => {
                self.start(kind::SET_LISTPACK)?;
                self.packed(&mut set.iter(), set.len())
            }
            SetEncoding::HashTable => {
                self.start(kind::SET)?;
                self.out.count(set.len())?;
                set.iter().try_for_each(|member| self.out.element(member))
            }
        }
    }

    fn intset(&mut self, set: Set<'_>) -> Result<()> {
        let values = set.iter().filter_map(|member| match member {
            Element::Int(value) => Some(value),
            Element::Bytes(_) => None,
        });
        let width = match values.clone().fold(0, |bits, value| bits | (value ^ (value >> 63))) {
            ..0x8000 => 2,
            0x8000..0x8000_0000 => 4,
            _ => 8,
        };
        self.out.count(8 + width * set.len())?;
        self.out.bytes([width, set.len()].map(|it| (it as u32).to_le_bytes()).as_flattened())?;
        { values }.try_for_each(|value| self.out.bytes(&value.to_le_bytes()[..width]))
    }

    fn sorted_set(&mut self, set: SortedSet<'_>) -> Result<()> {
        self.start(kind::SORTED_SET)?;
        self.out.count(set.len())?;
        set.iter().try_for_each(|scored| self.scored(scored))
    }

    fn hash(&mut self, hash: HashRef<'_>, earliest: Option<Millis>) -> Result<()> {
        if hash.stage() == HashStage::Outgrown || (self.is_for_valkey && earliest.is_some()) {
            self.start_hash([kind::HASH, kind::TIMED_HASH], earliest)?;
            self.out.count(hash.len())?;
            return hash.iter().try_for_each(|field| self.field(field, earliest));
        }
        self.start_hash([kind::HASH_LISTPACK, kind::TIMED_HASH_LISTPACK], earliest)?;
        let listpack = self.listpack.start();
        hash.iter().for_each(|field| {
            listpack.push(field.name);
            listpack.push(field.value);
            if earliest.is_some() {
                listpack.push_int(field.deadline.map_or(0, |deadline| deadline.0));
            }
        });
        self.out.blob(listpack.finish())
    }

    fn start_hash(&mut self, [plain, timed]: [u8; 2], earliest: Option<Millis>) -> Result<()> {
        let Some(earliest) = earliest else { return self.start(plain) };
        if self.is_for_valkey {
            return self.start(kind::DRAFT_TIMED_HASH);
        }
        self.start(timed)?;
        self.out.time(earliest)
    }

    #[inline]
    fn field(&mut self, field: Field<'_>, earliest: Option<Millis>) -> Result<()> {
        if let Some(earliest) = earliest.filter(|_| !self.is_for_valkey) {
            self.out.number(field.deadline.map_or(0, |at| at.0.abs_diff(earliest.0) + 1))?;
        }
        self.out.element(field.name)?;
        self.out.element(field.value)?;
        if self.is_for_valkey && earliest.is_some() {
            self.out.time(field.deadline.unwrap_or(Millis(-1)))?;
        }
        Ok(())
    }

    #[inline]
    fn scored(&mut self, (member, score): Scored<'_>) -> Result<()> {
        self.out.element(member)?;
        self.out.bytes(&score.to_le_bytes())
    }

    fn members(&mut self, members: Members) -> Result<()> {
        match members {
            Members::Hash(fields) => {
                let earliest = fields.table().earliest();
                self.start_hash([kind::HASH, kind::TIMED_HASH], earliest)?;
                self.out.count(fields.table().len())?;
                fields.try_for_each(|record| self.field(Field::of(record), earliest))
            }
            Members::Set(members) => {
                self.start(kind::SET)?;
                self.out.count(members.table().len())?;
                members.try_for_each(|record| self.out.element(record.name))
            }
            Members::SortedSet(members) => {
                self.start(kind::SORTED_SET)?;
                self.out.count(members.count())?;
                members.try_for_each(|scored| self.scored(scored))
            }
        }
    }

    /// Writes the next `len` of `elements` as a listpack.
    #[inline(never)]
    fn packed<'e>(
        &mut self,
        elements: &mut impl Iterator<Item = Element<'e>>,
        len: usize,
    ) -> Result<()> {
        let listpack = self.listpack.start();
        for _ in 0..len {
            let Some(element) = elements.next() else { break };
            listpack.push(element);
        }
        self.out.blob(listpack.finish())
    }
}

/// Writes what comes before a key's type.
#[inline]
fn put_prelude(out: &mut impl Write, deadline: Option<Millis>, usage: Option<Usage>) -> Result<()> {
    if let Some(deadline) = deadline {
        put_prefixed(out, opcode::DEADLINE_MS, deadline.0.to_le_bytes())?;
    }
    match usage {
        Some(Usage::IdleSeconds(seconds)) => {
            out.write_all(&[opcode::IDLE])?;
            super::put_number(out, seconds)?;
        }
        Some(Usage::Frequency(count)) => out.write_all(&[opcode::FREQUENCY, count])?,
        None => {}
    }
    Ok(())
}
