//! An arbiter's part: it stores records, and stops storing those of a term once it votes in a later.

use std::fmt;

use super::record::parse_count;
use super::safeguard::Safeguard;
use super::{Record, Term};

/// All that an arbiter knows of one group. It is also its answer to a master, and part of its vote.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Arbiter {
    term: Term,
    record: Option<Record>,
}

impl Arbiter {
    /// The latest in which it has voted or stored a record.
    pub fn term(&self) -> Term {
        self.term
    }

    /// The newest that it has stored.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    /// That record, if it promises anything.
    pub fn promise(&self) -> Option<&Record> {
        self.record().filter(|record| !record.is_async)
    }

    /// Stores a record unless it is out of date. Says whether there is a change to save.
    pub fn store(&mut self, record: &Record) -> bool {
        let is_fenced = record.term < self.term && Safeguard::VotesFence.holds();
        let follows = |old: &Record| {
            let is_rival = old.term == record.term && old.master.run != record.master.run;
            old.rank() < record.rank() && !is_rival
        };
        let is_news = !is_fenced && self.record().is_none_or(follows);
        if is_news {
            (self.term, self.record) = (self.term.max(record.term), Some(record.clone()));
        }
        is_news
    }

    /// Notes a vote in `term`. Says whether there is a change to save.
    pub fn vote(&mut self, term: Term) -> bool {
        let is_news = term > self.term;
        self.term = self.term.max(term);
        is_news
    }

    /// Takes the promise out of its record, since an arbiter that knows nothing of records may
    /// promote any replica. Says whether there is a change to save.
    pub fn void(&mut self) -> bool {
        self.record.as_mut().is_some_and(|record| !std::mem::replace(&mut record.is_async, true))
    }

    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let (term, record) = match word.split_once('/') {
            Some((term, record)) => (term, Some(Record::parse(record)?)),
            None => (word, None),
        };
        Some(Self { term: parse_count(term)?, record })
    }
}

impl fmt::Display for Arbiter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.term)?;
        self.record.iter().try_for_each(|record| write!(out, "/{record}"))
    }
}
