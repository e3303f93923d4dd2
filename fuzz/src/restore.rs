//! Whatever `RESTORE` accepts can be read, changed, replicated and saved like any other value.
//!
//! An input is a seed for the commands (2 bytes), a version (1) and a value. Zeros stand for the
//! checksum, as they may in Redis. With `FUZZ_SHOW` set, the commands are printed as an input of
//! [`commands`].

use fastrand::Rng;
use persist::rdb::{Limits, Payload, dump};
use resp_proto::join_words;
use store_core::{Entry, Stamp, Type};

use crate::commands::{self, grammar};
use crate::data;
pub use crate::rdb::edit;

#[path = "../../persist/tests/rdb/old_encodings.rs"]
mod old_encodings;

const COMMANDS: usize = 16;

pub fn check(input: &[u8]) {
    let [a, b, version, body @ ..] = input else { return };
    let payload = [body, &[*version, 0], &[0; 8]].concat();
    _ = Payload::open(&payload).map(Payload::libraries);
    let Some(entry) = decode(&payload) else { return };
    let again = decode(&dump(&entry, a % 2 == 0)).expect("our own payload loads");
    assert_eq!(data::contents(&entry), data::contents(&again));

    let rng = &mut Rng::with_seed(u16::from_le_bytes([*a, *b]).into());
    let family = grammar::family(family_of(&entry, rng));
    let first = join_words([b"RESTORE", family.key.as_bytes(), b"0", &payload]);
    let script = format!("{first}\n{}", grammar::lines(family, COMMANDS, rng));
    if std::env::var_os("FUZZ_SHOW").is_some() {
        eprintln!("{script}");
    }
    commands::check(script.as_bytes());
}

fn decode(payload: &[u8]) -> Option<Entry> {
    Payload::open(payload).ok()?.entry(b"k", None, Stamp::default(), Limits::default()).ok()
}

fn family_of(entry: &Entry, rng: &mut Rng) -> &'static str {
    match entry.value().value_type() {
        Type::String if entry.string().unwrap().starts_with(b"HYLL") => "hyperloglog",
        Type::String if rng.bool() => "bitmap",
        Type::String => "string",
        Type::List => "list",
        Type::Set => "set",
        Type::SortedSet if rng.u8(..4) == 0 => "geo",
        Type::SortedSet => "sorted-set",
        Type::Hash => "hash",
        Type::Stream => "stream",
        Type::Bloom => "bf",
        Type::Cuckoo => "cf",
    }
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    let (version, body) = sample_value(rng);
    [&[rng.u8(..), rng.u8(..), version], &body[..]].concat()
}

/// A version, and a value with its type: one that commands made, or one in an old encoding.
pub(crate) fn sample_value(rng: &mut Rng) -> (u8, Vec<u8>) {
    let (records, _) = data::read(&commands::sample_file(rng)).unwrap();
    let Some(record) = rng.choice(records).filter(|_| rng.u8(..4) > 0) else {
        let (version, body, _) = rng.choice(old_encodings::fixtures()).unwrap();
        return (version as u8, body);
    };
    let payload = dump(&record.entry, rng.u8(..8) == 0);
    let (body, footer) = payload.split_at(payload.len() - 10);
    (footer[0], body.into())
}
