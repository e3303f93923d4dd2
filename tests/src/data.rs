//! Compares the data of two servers, of whatever kind, by what clients can read of it.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::reply::{children, fields, info_fields, words};
use crate::{Client, Server};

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
            let description = Key { client, name: &key }.describe()?;
            lines.insert(format!("{db} {} {description}", key.escape_ascii()));
        }
    }
    Ok(lines)
}

struct Key<'a> {
    client: &'a mut Client,
    name: &'a [u8],
}

impl Key<'_> {
    fn describe(&mut self) -> Result<String> {
        let kind = show(&self.read("TYPE", &[])?);
        let mut parts = match &kind[..] {
            "string" => vec![show(&self.read("GET", &[])?)],
            "list" => vec![show(&self.read("LRANGE", &[b"0", b"-1"])?)],
            "set" => self.read("SMEMBERS", &[])?.chunks(1).map(show).collect(),
            "zset" => self.sorted_set()?,
            "hash" => self.hash()?,
            "stream" => self.stream()?,
            _ => vec![show(&self.read("DEBUG DIGEST-VALUE", &[])?)],
        };
        parts.sort();
        Ok(format!("{kind} until {}: {}", show(&self.read("PEXPIRETIME", &[])?), parts.join(", ")))
    }

    fn sorted_set(&mut self) -> Result<Vec<String>> {
        let pairs = self.read("ZRANGE", &[b"0", b"-1", b"WITHSCORES"])?;
        let member = |pair: &[Vec<u8>]| {
            // Versions differ in how many digits they print.
            let score: f64 = str::from_utf8(&pair[1])?.parse()?;
            Ok(format!("{} {}", show(&pair[..1]), score + 0.0))
        };
        pairs.chunks(2).map(member).collect()
    }

    fn hash(&mut self) -> Result<Vec<String>> {
        let pairs = self.read("HGETALL", &[])?;
        let count = (pairs.len() / 2).to_string();
        let mut arguments = vec![&b"FIELDS"[..], count.as_bytes()];
        arguments.extend(pairs.iter().step_by(2).map(Vec::as_slice));
        let deadlines = self.read("HPEXPIRETIME", &arguments)?;
        let field = |(pair, deadline)| format!("{} {}", show(pair), show(deadline));
        Ok(pairs.chunks(2).zip(deadlines.chunks(1)).map(field).collect())
    }

    fn stream(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![show(&self.read("XRANGE", &[b"-", b"+"])?)];
        let stream = self.client.ask(&[b"XINFO", &b"STREAM"[..], self.name])?;
        parts.extend(fields(&stream).remove("last-generated-id"));
        for group in children(&self.client.ask(&[b"XINFO", &b"GROUPS"[..], self.name])?) {
            // Its name, consumers, pending entries and last id.
            let group = &words(group)[..8];
            let pending = self.read("XPENDING", &[&group[1], b"-", b"+", b"1000000000"])?;
            // All but the idle time.
            let pending = pending.chunks(4).map(|it| show(&it[..2]) + " " + &show(&it[3..]));
            parts.push(format!("{} {:?}", show(group), pending.collect::<Vec<_>>()));
        }
        Ok(parts)
    }

    fn read(&mut self, command: &str, arguments: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let start = command.split(' ').map(str::as_bytes).chain([self.name]);
        Ok(words(&self.client.ask(&start.chain(arguments.iter().copied()).collect::<Vec<_>>())?))
    }
}

fn show(words: &[Vec<u8>]) -> String {
    resp_proto::join_words(words)
}
