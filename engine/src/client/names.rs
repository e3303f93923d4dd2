//! The names that a client has the server keep for it, and the memory that they take.

use std::collections::BTreeSet;
use std::ops::Deref;

/// About what the server's index takes for a name, beside its bytes.
const INDEX_BYTES: usize = 256;

/// What it takes to watch, subscribe to or track `name`. The client and the index each have a copy.
pub fn name_bytes(name: &[u8]) -> usize {
    2 * name.len() + INDEX_BYTES
}

/// A client's channels, patterns or prefixes, and the memory that they take.
#[derive(Default)]
pub struct Names {
    set: BTreeSet<Box<[u8]>>,
    bytes: usize,
}

impl Names {
    /// Says whether it is new.
    pub fn insert(&mut self, name: &[u8]) -> bool {
        let is_new = self.set.insert(name.into());
        self.bytes += if is_new { name_bytes(name) } else { 0 };
        is_new
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.bytes -= if self.set.remove(name) { name_bytes(name) } else { 0 };
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Deref for Names {
    type Target = BTreeSet<Box<[u8]>>;

    fn deref(&self) -> &Self::Target {
        &self.set
    }
}
