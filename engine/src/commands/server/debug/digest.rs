//! Digests of the data, equal to Redis's so that servers can be compared.
//!
//! They depend on contents alone, not on how those are stored. Of a deadline, only its presence
//! counts; of a stream, only its entries. Keys and fields that are due count as gone.

use std::collections::BTreeSet;
use std::fmt;

use resp_proto::print_shortest;
use sha1::{Digest as _, Sha1};
use store_core::stream::StreamId;
use store_core::{Bloom, Cuckoo, Element, Entry, Field, Filter, Type, WrongType};

use super::Subcommand;
use crate::commands::prelude::*;

pub const DIGEST: Subcommand = Subcommand {
    name: "DIGEST",
    syntax: "",
    summary: "Gives a digest of every database, or zeros if all are empty.",
    arguments: 0..=0,
    handler: digest,
};

fn digest(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (now, keyspace, access) = (cx.now(), &cx.engine.keyspace, cx.everything());
    let mut dbs = BTreeSet::new();
    keyspace.shards().for_each(|shard| dbs.extend(access.sizes(shard).map(|(db, _)| db)));
    let mut whole = Digest::default();
    for db in dbs {
        let mut keys = None::<Digest>;
        for shard in keyspace.shards() {
            for entry in access.entries(shard, db).filter(|entry| is_live(entry, now)) {
                let mut digest = Digest::default();
                digest.chain(entry.key());
                digest.add_value(entry, now)?;
                keys.get_or_insert_default().toggle(&digest.0);
            }
        }
        if let Some(keys) = keys {
            whole.chain(&db.to_be_bytes());
            whole.xor(keys.0);
        }
    }
    out.status(whole.to_string());
    Ok(())
}

pub const DIGEST_VALUE: Subcommand = Subcommand {
    name: "DIGEST-VALUE",
    syntax: "[key...]",
    summary: "Gives a digest of the value of each key, or zeros if it is missing.",
    arguments: 0..=usize::MAX,
    handler: digest_value,
};

fn digest_value(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len());
    for key in args.keys() {
        let (now, mut digest) = (cx.now(), Digest::default());
        if let Some(entry) = cx.slot_unnoticed(key).entry().filter(|entry| is_live(entry, now)) {
            digest.add_value(entry, now)?;
        }
        out.status(digest.to_string());
    }
    Ok(())
}

fn is_live(entry: &Entry, now: Millis) -> bool {
    entry.hash().map_or(true, |hash| hash.iter().any(|field| is_live_field(&field, now)))
}

fn is_live_field(field: &Field<'_>, now: Millis) -> bool {
    field.deadline.is_none_or(|deadline| !deadline.is_due(now))
}

#[derive(Default)]
struct Digest([u8; 20]);

impl Digest {
    fn xor(&mut self, bits: [u8; 20]) {
        self.0.iter_mut().zip(bits).for_each(|(byte, other)| *byte ^= other);
    }

    /// Adds a part whose order among its neighbours does not matter.
    fn toggle(&mut self, part: &[u8]) {
        self.xor(Sha1::digest(part).into());
    }

    /// Adds a part whose place matters.
    fn chain(&mut self, part: &[u8]) {
        self.toggle(part);
        self.0 = Sha1::digest(self.0).into();
    }

    fn chain_all<'a>(&mut self, elements: impl IntoIterator<Item = Element<'a>>) {
        elements.into_iter().for_each(|element| element.with_text(|text| self.chain(text)));
    }

    fn of_pair(first: Element<'_>, second: Element<'_>) -> Self {
        let mut pair = Self::default();
        pair.chain_all([first, second]);
        pair
    }

    fn add_value(&mut self, entry: &Entry, now: Millis) -> Result<(), WrongType> {
        let value_type = entry.value().value_type();
        self.chain(&type_number(value_type).to_be_bytes());
        match value_type {
            Type::String => self.chain(&entry.string()?),
            Type::List => self.chain_all(entry.list()?.iter()),
            Type::Set => {
                entry.set()?.iter().for_each(|member| member.with_text(|text| self.toggle(text)))
            }
            Type::SortedSet => {
                for (member, score) in entry.sorted_set()?.iter() {
                    let score = print_shortest(score);
                    self.toggle(&Self::of_pair(member, Element::from(&score[..])).0);
                }
            }
            Type::Hash => {
                for field in entry.hash()?.iter().filter(|field| is_live_field(field, now)) {
                    let mut pair = Self::of_pair(field.name, field.value);
                    if field.deadline.is_some() {
                        pair.toggle(b"!!hexpire!!");
                    }
                    self.toggle(&pair.0);
                }
            }
            Type::Stream => {
                for item in entry.stream()?.log.entries_from(StreamId::MIN) {
                    self.chain(format!("{}.{}", item.id.ms, item.id.seq).as_bytes());
                    self.chain_all(item.fields().flat_map(<[_; 2]>::from));
                }
            }
            Type::Bloom => self.add_filter(entry.filter::<Bloom>()?),
            Type::Cuckoo => self.add_filter(entry.filter::<Cuckoo>()?),
        }
        if entry.deadline().is_some() {
            self.toggle(b"!!expire!!");
        }
        Ok(())
    }

    fn add_filter(&mut self, filter: &impl Filter) {
        let (mut piece, mut offset) = (filter.header(), 0);
        while !piece.is_empty() {
            self.chain(&piece);
            piece = filter.piece(offset);
            offset += piece.len();
        }
    }
}

/// Redis's number for a type. Filters are of its type for modules.
fn type_number(value_type: Type) -> u32 {
    match value_type {
        Type::String => 0,
        Type::List => 1,
        Type::Set => 2,
        Type::SortedSet => 3,
        Type::Hash => 4,
        Type::Bloom | Type::Cuckoo => 5,
        Type::Stream => 6,
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}
