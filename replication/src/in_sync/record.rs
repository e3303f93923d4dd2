//! Who has every acknowledged write, as a master tells its arbiters.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::safeguard::Safeguard;

/// Numbers the elections of a group, from 1. It is below 2^63.
pub type Term = u64;

const MAX_NAME_BYTES: usize = 300;

/// Names one copy of the data. A node takes a new one whenever it may have lost a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Run(pub u64);

impl Run {
    pub(crate) fn parse(word: &str) -> Option<Self> {
        u64::from_str_radix(word, 16).ok().map(Self)
    }
}

impl Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}", self.0)
    }
}

/// Names an arbiter. One that has lost its disk must take a new id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArbiterId(pub u64);

impl ArbiterId {
    /// The short form of a Sentinel's or a cluster node's id.
    pub fn of(id: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(id))
    }

    pub(crate) fn parse(word: &str) -> Option<Self> {
        u64::from_str_radix(word, 16).ok().map(Self)
    }
}

impl Display for ArbiterId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:x}", self.0)
    }
}

/// All the arbiters of a group.
pub type Arbiters = BTreeSet<ArbiterId>;

/// A node that has every acknowledged write, for as long as it has this run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member {
    /// The copy of the data.
    pub run: Run,
    name: std::sync::Arc<str>,
}

impl Member {
    /// `name` outlives a restart and the loss of a disk: it is `host:port`, or a cluster node's id.
    pub fn new(name: &str, run: Run) -> Self {
        let safe = |it| if is_name_byte(it) { char::from(it) } else { '_' };
        Self { run, name: String::from_iter(name.bytes().take(MAX_NAME_BYTES).map(safe)).into() }
    }

    /// By which the arbiters know the node.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn parse(word: &str) -> Option<Self> {
        let (run, name) = word.split_once('@')?;
        Some(Self::new(name, Run::parse(run)?)).filter(|member| member.name() == name)
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b".:-_%".contains(&byte)
}

impl Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{}", self.run, self.name)
    }
}

/// One state of an in-sync set.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Record {
    /// In which its master was appointed.
    pub term: Term,
    /// Counts the records of that term.
    pub version: u64,
    /// Nothing is promised, so any replica may be promoted.
    pub is_async: bool,
    /// The member that made it.
    pub master: Member,
    /// The other members.
    pub replicas: BTreeSet<Member>,
    /// A majority of these must store it.
    pub arbiters: Arbiters,
    /// While the arbiters change, so must a majority of these, the old ones.
    pub outgoing: Arbiters,
}

impl Record {
    /// Appoints a master with no regard to any earlier record.
    pub fn first(term: Term, master: Member, arbiters: Arbiters) -> Self {
        let (replicas, outgoing) = Default::default();
        Self { term, version: 0, is_async: false, master, replicas, arbiters, outgoing }
    }

    /// The master and its replicas.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        [&self.master].into_iter().chain(&self.replicas)
    }

    /// The arbiters that are to store it.
    pub fn voters(&self) -> impl Iterator<Item = ArbiterId> {
        self.arbiters.union(&self.outgoing).copied()
    }

    /// A newer record has a higher one. One that was made void outranks the original.
    pub(crate) fn rank(&self) -> (Term, u64, bool) {
        (self.term, self.version, self.is_async)
    }

    /// Whether these arbiters are enough to make it count.
    pub fn is_quorum(&self, some: &Arbiters) -> bool {
        let needs_old = !self.outgoing.is_empty() && Safeguard::BothMajorities.holds();
        is_majority(some, &self.arbiters) && (!needs_old || is_majority(some, &self.outgoing))
    }

    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let mut fields = word.split('/');
        let mut next = || fields.next();
        let record = Self {
            term: parse_count(next()?)?,
            version: parse_count(next()?)?,
            is_async: parse_promise(next()?)?,
            master: Member::parse(next()?)?,
            replicas: parse_list(next()?, Member::parse)?,
            arbiters: parse_list(next()?, ArbiterId::parse)?,
            outgoing: parse_list(next()?, ArbiterId::parse)?,
        };
        (next().is_none() && !record.arbiters.is_empty()).then_some(record)
    }
}

impl Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { term, version, is_async, master, replicas, arbiters, outgoing } = self;
        write!(out, "{term}/{version}/{}/{master}/", promise_name(*is_async))?;
        write!(out, "{}/{}/{}", list(replicas), list(arbiters), list(outgoing))
    }
}

pub(super) fn is_majority(some: &Arbiters, all: &Arbiters) -> bool {
    2 * some.intersection(all).count() > all.len()
}

pub(super) fn promise_name(is_async: bool) -> &'static str {
    if is_async { "async" } else { "in-sync" }
}

/// Whether the word says `async`.
pub(super) fn parse_promise(word: &str) -> Option<bool> {
    [false, true].into_iter().find(|&is_async| word == promise_name(is_async))
}

pub(super) fn parse_count(word: &str) -> Option<u64> {
    crate::history::parse_offset(word.as_bytes())
}

pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(",")
}

pub(super) fn parse_list<T: Ord>(word: &str, item: fn(&str) -> Option<T>) -> Option<BTreeSet<T>> {
    word.split_terminator(',').map(item).collect()
}
