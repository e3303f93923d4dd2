//! What a client can read of one key, in a form that every kind of server gives alike.

use anyhow::Result;
use resp_proto::Frame;

use crate::Client;
use crate::reply::{children, text};

/// Valkey's deadlines of fields can be later than this, which is all that Redis's format holds.
const LAST_FIELD_DEADLINE: i64 = (1 << 46) - 1;
/// No more of a differing fact than this is shown.
const SHOWN_CHARS: usize = 200;

/// Which facts are compared, beside a key's type, deadline and elements.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The encoding, and the order of a small set or hash.
    pub has_encodings: bool,
    /// The deadlines of a hash's fields.
    pub has_field_deadlines: bool,
    /// Chooses among the fields of `XINFO STREAM FULL`. It is also asked for `delivery-time`, which
    /// has no name there.
    pub has_stream_field: &'a dyn Fn(&str) -> bool,
}

impl View<'_> {
    /// What every replica has of its master's data.
    pub const CONTENTS: Self = Self {
        has_encodings: false,
        has_field_deadlines: true,
        has_stream_field: &|field| {
            let of_groups = ["groups", "name", "last-delivered-id", "pending", "consumers"];
            ["entries", "last-generated-id"].contains(&field) || of_groups.contains(&field)
        },
    };

    /// The first fact about `key` on which two servers differ.
    pub fn difference(
        &self,
        from: &mut Client,
        to: &mut Client,
        key: &[u8],
    ) -> Result<Option<String>> {
        let (sent, received) = (self.facts(from, key)?, self.facts(to, key)?);
        let at = sent.iter().zip(&received).take_while(|(a, b)| a == b).count();
        let shown = |facts: &[String]| -> String {
            facts.get(at).map_or("nothing", String::as_str).chars().take(SHOWN_CHARS).collect()
        };
        Ok((sent != received).then(|| format!("{} became {}", shown(&sent), shown(&received))))
    }

    pub(crate) fn facts(&self, client: &mut Client, key: &[u8]) -> Result<Vec<String>> {
        let mut read = |before: &str, after: &str| {
            let (before, after) = (before.split(' '), after.split_whitespace());
            let words = before.map(str::as_bytes).chain([key]).chain(after.map(str::as_bytes));
            client.ask(&words.collect::<Vec<_>>())
        };
        let kind = text(&read("TYPE", "")?);
        let mut facts = vec![kind.clone(), format!("until {}", text(&read("PEXPIRETIME", "")?))];
        let mut is_ordered = false;
        if self.has_encodings {
            let encoding = text(&read("OBJECT ENCODING", "")?);
            is_ordered = encoding != "hashtable";
            facts.push(encoding);
        }
        let (reply, width, is_ordered) = match &kind[..] {
            "string" | "none" => (read("MGET", "")?, 1, true),
            "list" => (read("LRANGE", "0 -1")?, 1, true),
            "set" => (read("SMEMBERS", "")?, 1, is_ordered),
            "hash" => (read("HGETALL", "")?, 2, is_ordered),
            "zset" => (read("ZRANGE", "0 -1 WITHSCORES")?, 2, true),
            "stream" => {
                self.add_stream_facts(&read("XINFO STREAM", "FULL COUNT 0")?, &mut facts);
                return Ok(facts);
            }
            _ => (read("DEBUG DIGEST-VALUE", "")?, 1, true),
        };
        let elements = children(&reply);
        let mut items = Vec::new();
        for item in elements.chunks(width) {
            items.push(match &kind[..] {
                // Versions print one score with different digits, and zero with or without a sign.
                "zset" => format!("{} {}", show(item[0]), text(item[1]).parse::<f64>()? + 0.0),
                _ => show_all(item),
            });
        }
        if kind == "hash" && self.has_field_deadlines {
            let count = items.len().to_string();
            let mut command = vec![b"HPEXPIRETIME", key, b"FIELDS", count.as_bytes()];
            command.extend(elements.iter().step_by(2).filter_map(|name| name.as_bytes()));
            for (item, deadline) in items.iter_mut().zip(children(&client.ask(&command)?)) {
                *item +=
                    &format!(" until {}", text(deadline).parse::<i64>()?.min(LAST_FIELD_DEADLINE));
            }
        }
        if !is_ordered {
            items.sort();
        }
        facts.extend(items);
        Ok(facts)
    }

    fn add_stream_facts(&self, info: &Frame, facts: &mut Vec<String>) {
        for &[name, value] in children(info).as_chunks().0 {
            match (&text(name)[..], children(value)) {
                (name, _) if !(self.has_stream_field)(name) => {}
                ("groups" | "consumers", items) => {
                    items.into_iter().for_each(|item| self.add_stream_facts(item, facts));
                }
                ("pending", items) => facts.extend(items.into_iter().map(|item| {
                    let mut parts = children(item);
                    if !(self.has_stream_field)("delivery-time") {
                        parts.remove(parts.len() - 2);
                    }
                    format!("pending {}", show_all(&parts))
                })),
                ("entries", items) => facts.extend(items.into_iter().map(show)),
                (name, _) => facts.push(format!("{name} {}", show(value))),
            }
        }
    }
}

fn show(frame: &Frame) -> String {
    match frame {
        Frame::Bulk(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        Frame::Array(_) => format!("[{}]", show_all(&children(frame))),
        other => format!("{other:?}"),
    }
}

fn show_all(frames: &[&Frame]) -> String {
    Vec::from_iter(frames.iter().copied().map(show)).join(" ")
}
