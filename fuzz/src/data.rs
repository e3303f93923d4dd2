//! What is in an RDB file, in a form that can be compared.

use std::collections::BTreeMap;

use persist::rdb::{Error, Part, ReadOptions, Reader, Record};
use store_core::{Entry, Type};

#[path = "../../persist/tests/rdb/model.rs"]
#[expect(dead_code, reason = "encodings are not compared here")]
mod model;

/// The lines of each value, by a text with its database, key and deadline; and those of `libraries`.
pub type Data = BTreeMap<String, Vec<String>>;

/// The keys of a file, and its libraries.
pub fn read(file: &[u8]) -> Result<(Vec<Record>, Vec<Vec<u8>>), Error> {
    let (mut records, mut libraries) = (Vec::new(), Vec::new());
    for part in Reader::new(file, ReadOptions::default())? {
        match part? {
            Part::Keys(batch) => {
                batch.into_iter().try_for_each(|it| it.map(|it| records.push(it)))?
            }
            Part::Library(code) => libraries.push(code),
            Part::Aux { .. } => {}
        }
    }
    Ok((records, libraries))
}

/// The data of a file that we wrote, and which therefore must load.
pub fn of_own(file: &[u8]) -> Data {
    let (records, libraries) = read(file).unwrap_or_else(|it| panic!("our own file: {it}"));
    let described = records.iter().map(|Record { db, entry, .. }| {
        (format!("{db} {} {:?}", entry.key().escape_ascii(), entry.deadline()), contents(entry))
    });
    let mut libraries = Vec::from_iter(libraries.iter().map(|it| it.escape_ascii().to_string()));
    libraries.sort();
    described.chain([("libraries".into(), libraries)]).collect()
}

/// All of a value, whatever its encoding. Also checks that lookups agree with it.
pub fn contents(entry: &Entry) -> Vec<String> {
    let mut lines = model::contents(entry);
    if matches!(entry.value().value_type(), Type::Set | Type::Hash) {
        lines.sort();
    }
    lines
}
