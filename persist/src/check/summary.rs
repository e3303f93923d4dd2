//! The keys of an RDB, by type and by the bytes that they take in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use store_core::DbIndex;

use crate::rdb::{Record, ShownKey, Version};

/// Where each class of size ends, but the last.
const SIZE_CLASSES: [u64; 2] = [1 << 10, 1 << 20];

#[derive(Debug)]
pub struct Summary {
    version: Version,
    /// The oldest version that could hold the keys.
    pub needed: Version,
    pub libraries: u64,
    databases: BTreeSet<DbIndex>,
    expiring: u64,
    types: BTreeMap<&'static str, Tally>,
}

#[derive(Debug, Default)]
struct Tally {
    keys_by_size: [u64; SIZE_CLASSES.len() + 1],
    bytes: u64,
    largest_bytes: u64,
    largest_key: String,
}

impl Summary {
    pub fn new(version: Version) -> Self {
        let (databases, types) = Default::default();
        Self { version, needed: Version::BASE, libraries: 0, databases, expiring: 0, types }
    }

    pub fn add_key(&mut self, Record { db, entry, len, .. }: &Record) {
        self.needed = self.needed.max(Version::needed_by(entry));
        self.databases.insert(*db);
        self.expiring += u64::from(entry.deadline().is_some());
        let tally = self.types.entry(entry.value().value_type().name()).or_default();
        tally.keys_by_size[SIZE_CLASSES.partition_point(|end| end <= len)] += 1;
        tally.bytes += len;
        if *len > tally.largest_bytes {
            (tally.largest_bytes, tally.largest_key) = (*len, ShownKey(entry.key()).to_string());
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { version, libraries, databases, expiring, types, .. } = self;
        let keys: u64 = types.values().flat_map(|tally| tally.keys_by_size).sum();
        writeln!(
            f,
            "  RDB version {}. Keys: {keys}, with a deadline: {expiring}, databases: {}, \
             function libraries: {libraries}",
            version.number(),
            databases.len()
        )?;
        let mut row = |[name, small, medium, large, bytes, largest]: [&dyn fmt::Display; 6]| {
            writeln!(f, "  {name:<9} {small:>10} {medium:>9} {large:>7} {bytes:>13}  {largest}")
        };
        if keys > 0 {
            row([&"Type", &"Under 1 KB", &"To 1 MB", &"Larger", &"Bytes", &"Largest key"])?;
        }
        types.iter().try_for_each(|(name, tally)| {
            let [small, medium, large] = &tally.keys_by_size;
            let largest = format!("{} ({} bytes)", tally.largest_key, tally.largest_bytes);
            row([name, small, medium, large, &tally.bytes, &largest])
        })
    }
}
