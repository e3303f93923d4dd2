//! What a client has queued since `MULTI`, and the keys that it watches.

use std::sync::atomic::Ordering;

use store_core::DbIndex;

use super::Client;
use crate::Engine;
use crate::words::Words;

/// A queue up to this size keeps its room for the next transaction.
const KEPT_BYTES: usize = 1024;

#[derive(Default)]
pub struct Transaction {
    pub is_open: bool,
    /// A command was refused instead of queued, so `EXEC` will run none.
    pub is_spoiled: bool,
    /// `EXEC` found that it needs the gate to itself, and is coming back for it.
    pub needs_all: bool,
    pub queue: Queue,
    pub watched: Vec<Watched>,
    /// The memory that watching those takes.
    pub watched_bytes: usize,
}

pub struct Watched {
    pub db: DbIndex,
    pub name: Box<[u8]>,
    pub existed: bool,
}

#[derive(Default)]
pub struct Queue {
    pub words: Words,
    /// How many words each command has.
    pub lengths: Vec<usize>,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, words: &[&[u8]]) {
        words.iter().for_each(|word| self.words.push(word));
        self.lengths.push(words.len());
    }

    /// The memory that it takes.
    #[inline]
    pub fn size(&self) -> usize {
        self.words.size() + size_of_val(&self.lengths[..])
    }

    pub fn clear(&mut self) {
        if self.size() > KEPT_BYTES {
            *self = Self::default();
        }
        self.words.clear();
        self.lengths.clear();
    }
}

impl Client {
    /// Drops the transaction, if there is one, and stops watching.
    pub fn discard(&mut self, engine: &Engine) {
        let Transaction { is_open, is_spoiled, needs_all, queue, .. } = &mut self.transaction;
        (*is_open, *is_spoiled, *needs_all) = (false, false, false);
        queue.clear();
        self.unwatch(engine);
    }

    pub fn unwatch(&mut self, engine: &Engine) {
        let Engine { interests, keyspace, .. } = engine;
        for Watched { db, name, .. } in std::mem::take(&mut self.transaction.watched) {
            interests.visit(keyspace, keyspace.key(&name), |interest| {
                interest.watchers.remove(&(db, self.handle.id));
            });
        }
        self.transaction.watched_bytes = 0;
        self.handle.is_watch_tripped.store(false, Ordering::Relaxed);
    }
}
