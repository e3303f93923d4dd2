//! Compares the data of two servers, of whatever kind, by what clients can read of it.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::reply::{children, fields, info_fields, words};
use crate::{Client, Server, View};

/// No more of a differing key than this is shown.
const SHOWN_CHARS: usize = 1000;

/// Fails with the first difference in keys, values, deadlines, consumer groups or functions.
pub fn ensure_equal(first: &Server, second: &Server) -> Result<()> {
    let read = |server: &Server| {
        let mut client = server.connect()?;
        // Without it, a replica in a cluster redirects. Other servers refuse it.
        client.call(&["READONLY"])?;
        let mut lines = contents(&mut client)?;
        let libraries = client.run("FUNCTION LIST WITHCODE")?;
        lines.extend(
            children(&libraries).into_iter().flat_map(|it| fields(it).remove("library_code")),
        );
        anyhow::Ok(lines)
    };
    match first_difference(&read(first)?, &read(second)?) {
        Some(difference) => bail!("{} and {} differ:\n  {difference}", first.name, second.name),
        None => Ok(()),
    }
}

/// A line of [`contents`] that only the first has, and one that only the second has.
pub fn first_difference(first: &BTreeSet<String>, second: &BTreeSet<String>) -> Option<String> {
    let only_in = |one: &BTreeSet<String>, other| match one.difference(other).next() {
        Some(line) => line.chars().take(SHOWN_CHARS).collect(),
        None => "nothing".to_owned(),
    };
    (first != second)
        .then(|| format!("had {}\n  got {}", only_in(first, second), only_in(second, first)))
}

/// A line for each key of each database. It leaves the client in any database.
pub fn contents(client: &mut Client) -> Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    for db in
        info_fields(&client.run("INFO keyspace")?).keys().filter_map(|it| it.strip_prefix("db"))
    {
        client.ask(&["SELECT", db])?;
        for key in words(&client.run("KEYS *")?) {
            let description = View::CONTENTS.facts(client, &key)?.join(", ");
            lines.insert(format!("{db} {} {description}", key.escape_ascii()));
        }
    }
    Ok(lines)
}
