//! Whole records that have been cut from a file, for any thread to decode.

use store_core::{DbIndex, Entry};

use super::head::Head;
use super::source::{Slice, Source};
use super::value::Decoder;
use super::{ReadOptions, skim};
use crate::rdb::error::{Error, Result};
use crate::rdb::{Usage, Version};

/// A key of a file.
#[derive(Debug)]
pub struct Record {
    /// Its database, which may be any number.
    pub db: DbIndex,
    /// The key and its value. Its deadline, or some of its fields', may have passed. Its stamp is
    /// as `usage` says, if that is what is tracked, or else new.
    pub entry: Entry,
    /// How it has been used, if the file says.
    pub usage: Option<Usage>,
    /// Where it is in the file.
    pub offset: u64,
    /// How many bytes it takes there.
    pub len: u64,
}

/// Some neighbouring keys of a file. Iterating decodes them.
#[derive(Debug)]
pub struct Batch(Records);

impl Batch {
    /// The whole records in `bytes`, which lie at `offset` and start out in `db`.
    pub(super) fn undecoded(
        bytes: Vec<u8>,
        offset: u64,
        db: DbIndex,
        version: Version,
        options: ReadOptions,
    ) -> Self {
        let decoder = Decoder::new(version, options.limits);
        Self(Records { ready: None, bytes, at: 0, offset, db, decoder, options })
    }

    /// One key, which was too large to be held undecoded as well.
    pub(super) fn decoded(record: Record, version: Version, options: ReadOptions) -> Self {
        let Self(empty) = Self::undecoded(Vec::new(), record.offset, record.db, version, options);
        Self(Records { ready: Some(record), ..empty })
    }
}

impl IntoIterator for Batch {
    type Item = Result<Record, Error>;
    type IntoIter = Records;

    fn into_iter(self) -> Records {
        self.0
    }
}

/// The keys of a [`Batch`]. An error stands for one key, and the others follow it.
#[derive(Debug)]
pub struct Records {
    ready: Option<Record>,
    bytes: Vec<u8>,
    at: usize,
    offset: u64,
    db: DbIndex,
    decoder: Decoder,
    options: ReadOptions,
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        const SKIMMED: &str = "the reader has been through these bytes";
        while self.at < self.bytes.len() {
            let (rest, offset) = (&self.bytes[self.at..], self.offset + self.at as u64);
            let (mut source, version) = (Slice::new(rest, offset), self.decoder.version);
            let (mut decoded, mut usage) = (Ok(None), None);
            match Head::read(&mut source, version).expect(SKIMMED) {
                Head::Key(head) => {
                    decoded = self.decoder.entry(&mut source, &head, offset, &self.options);
                    usage = head.usage;
                }
                Head::Select(db) => self.db = db,
                Head::Sizes | Head::Other(_) => {}
            }
            if decoded.is_err() {
                source = Slice::new(rest, offset);
                skim(&mut source, version).expect(SKIMMED);
            }
            let (db, len) = (self.db, source.offset() - offset);
            self.at += len as usize;
            if let Some(decoded) = decoded.transpose() {
                return Some(decoded.map(|entry| Record { db, entry, usage, offset, len }));
            }
        }
        self.ready.take().map(Ok)
    }
}
