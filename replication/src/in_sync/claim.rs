//! What a data node says of itself, each as one word: to arbiters, to its own disk and to its replicas.

use super::record::{parse_count, parse_promise, promise_name};
use super::{Run, Term};
use std::fmt::{self, Display};

/// Where a node's data comes from, the least complete first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holding {
    /// It started empty.
    Nothing,
    /// From an RDB file.
    Snapshot,
    /// From an AOF that may lack its end.
    Log,
    /// It has lost nothing since it was last a master or had a full sync.
    Everything,
}

/// What a node is to its arbiters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    /// It serves as a Redis master does, or replicates one that does.
    Free,
    /// It is a master like that, and `replication-ack` is `async`. It needs appointing only to undo
    /// a record's promise.
    Unwilling,
    /// It replicates under the promise.
    Following,
    /// It is a master without a term, and serves nobody.
    Waiting,
    /// It has been appointed.
    Leading,
    /// It has been appointed, but an arbiter refuses its record.
    Outbid,
}

/// What a node says of itself to whoever chooses a master.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    /// It is a member of the records that have this.
    pub run: Run,
    /// The latest that it has led or followed in. It can be appointed only in a later one.
    pub term: Term,
    /// What it is to its arbiters.
    pub stance: Stance,
    /// Where its data comes from.
    pub holding: Holding,
    /// How much of the stream it has, if it knows.
    pub offset: u64,
}

const STANCES: [(Stance, &str); 6] = [
    (Stance::Free, "free"),
    (Stance::Unwilling, "unwilling"),
    (Stance::Following, "following"),
    (Stance::Waiting, "waiting"),
    (Stance::Leading, "leading"),
    (Stance::Outbid, "outbid"),
];

const HOLDINGS: [(Holding, &str); 4] = [
    (Holding::Nothing, "nothing"),
    (Holding::Snapshot, "snapshot"),
    (Holding::Log, "log"),
    (Holding::Everything, "everything"),
];

impl Claim {
    /// Whether it goes by arbiters.
    pub fn is_bound(&self) -> bool {
        !matches!(self.stance, Stance::Free | Stance::Unwilling)
    }

    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let [run, term, stance, holding, offset] = Vec::from_iter(word.splitn(6, '/'))[..] else {
            return None;
        };
        Some(Self {
            run: Run::parse(run)?,
            term: parse_count(term)?,
            stance: STANCES.iter().find(|it| it.1 == stance)?.0,
            holding: HOLDINGS.iter().find(|it| it.1 == holding)?.0,
            offset: parse_count(offset)?,
        })
    }
}

impl Display for Claim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stance, holding) =
            (STANCES[self.stance as usize].1, HOLDINGS[self.holding as usize].1);
        write!(out, "{}/{}/{stance}/{holding}/{}", self.run, self.term, self.offset)
    }
}

/// What a node must remember across a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Memo {
    /// It keeps this only if its files are complete.
    pub run: Run,
    /// The latest that it has led or followed in.
    pub term: Term,
    /// It may hold writes that were promised to last.
    pub is_bound: bool,
}

impl Memo {
    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let (run, rest) = word.split_once('/')?;
        let Notice { term, is_bound } = Notice::parse(rest.as_bytes())?;
        Some(Self { run: Run::parse(run)?, term, is_bound })
    }
}

impl Display for Memo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.run, Notice { term: self.term, is_bound: self.is_bound })
    }
}

/// What a master tells its replicas. One that says nothing means the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Notice {
    pub term: Term,
    pub is_bound: bool,
}

impl Notice {
    /// It starts the line, which is no part of the stream and has no offset.
    pub const WORD: &str = "+TERM";

    pub fn line(self) -> String {
        format!("{} {self}\r\n", Self::WORD)
    }

    pub fn parse(word: &[u8]) -> Option<Self> {
        let (term, promise) = str::from_utf8(word).ok()?.split_once('/')?;
        Some(Self { term: parse_count(term)?, is_bound: !parse_promise(promise)? })
    }
}

impl Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.term, promise_name(!self.is_bound))
    }
}
