//! The latest refusals, for `ACL LOG`.

use std::collections::VecDeque;

use store_core::Millis;

/// A repeat is counted with an earlier denial if that is among so many, and this recent.
const SEARCHED_ENTRIES: usize = 10;
const REPEAT_WINDOW_MS: i64 = 60_000;
/// Whoever is refused chooses the names, so they must not be able to take much memory.
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Command,
    Key,
    Channel,
    Auth,
    Certificate,
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["command", "key", "channel", "auth", "tls-cert"][self as usize]
    }
}

/// Where the command was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Context {
    TopLevel,
    Transaction,
    Script,
}

impl Context {
    pub fn name(self) -> &'static str {
        ["toplevel", "multi", "lua"][self as usize]
    }
}

#[derive(PartialEq, Eq)]
pub struct Denial {
    pub reason: Reason,
    pub context: Context,
    /// The command, the key or the channel.
    pub object: Vec<u8>,
    pub user: Vec<u8>,
}

impl Denial {
    pub fn new(reason: Reason, context: Context, object: &[u8], user: &[u8]) -> Self {
        let [object, user] = [object, user].map(|it| it[..it.len().min(MAX_NAME_BYTES)].to_vec());
        Self { reason, context, object, user }
    }
}

pub struct Entry {
    pub denial: Denial,
    pub id: i64,
    pub count: usize,
    pub first_at: Millis,
    pub last_at: Millis,
    /// Its line of `CLIENT LIST`, as of the last time.
    pub client: String,
}

#[derive(Default)]
pub struct Denials {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: i64,
}

impl Denials {
    pub fn add(&mut self, denial: Denial, client: String, now: Millis, max_len: usize) {
        let repeats = |it: &Entry| it.denial == denial && now.0 - it.last_at.0 <= REPEAT_WINDOW_MS;
        let earlier = self.entries.iter().take(SEARCHED_ENTRIES).position(repeats);
        let (id, count, first_at) = match earlier.and_then(|at| self.entries.remove(at)) {
            Some(earlier) => (earlier.id, earlier.count + 1, earlier.first_at),
            None => {
                self.next_id += 1;
                (self.next_id - 1, 1, now)
            }
        };
        self.entries.push_front(Entry { denial, id, count, first_at, last_at: now, client });
        self.entries.truncate(max_len);
    }
}
