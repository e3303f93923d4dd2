//! The rules that the promise rests on. Only this crate's tests can take one away, to show that the
//! model check then finds a loss.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Safeguard {
    /// An arbiter that has voted stores no record of an older term.
    VotesFence,
    /// A master waits for a member until a record without it counts.
    RecordBeforeDropping,
    /// A replica is recorded only once it has every acknowledged write.
    CatchUpBeforeRecord,
    /// Only a member is promoted.
    PromoteMembers,
    /// A new master serves nobody until its record counts.
    RecordBeforeServing,
    /// A restart ends membership, unless the files are complete.
    RestartEndsMembership,
    /// A replica takes nothing from a master of an older term.
    RefuseOlderMasters,
    /// A change of arbiters needs a majority of the old ones too.
    BothMajorities,
}

#[cfg(test)]
thread_local! {
    pub static REMOVED: std::cell::Cell<Option<Safeguard>> = const { std::cell::Cell::new(None) };
}

impl Safeguard {
    #[cfg(not(test))]
    pub const fn holds(self) -> bool {
        true
    }

    #[cfg(test)]
    pub fn holds(self) -> bool {
        REMOVED.get() != Some(self)
    }
}
