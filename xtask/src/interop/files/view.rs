//! All that two servers should say alike of a key that went from one to the other.

use anyhow::Result;
use resp_proto::Frame;
use testbed::Client;
use testbed::reply::children;

use super::bulk;
use super::samples::Needs;

/// The fields of `XINFO STREAM FULL` that every peer has. Those of `pending` have no names.
const STREAM_FIELDS: &str = "length last-generated-id max-deleted-entry-id entries-added \
    recorded-first-entry-id entries groups name last-delivered-id entries-read lag pel-count \
    pending consumers";
const LAST_FIELD_DEADLINE: i64 = (1 << 46) - 1;
/// No more of a fact than this is shown.
const SHOWN_BYTES: usize = 200;

type Fact = Vec<u8>;

pub struct View {
    /// What both servers have.
    pub shared: Needs,
    /// Whether it went as commands, which do not say when a consumer was last seen.
    pub was_replayed: bool,
    /// Whether both agree on how many entries a consumer group has read.
    pub compares_lag: bool,
}

impl View {
    /// The first fact about `key` on which the servers differ.
    pub fn difference(
        &self,
        from: &mut Client,
        to: &mut Client,
        key: &[u8],
    ) -> Result<Option<String>> {
        let (sent, received) = (self.facts(from, key)?, self.facts(to, key)?);
        let at = sent.iter().zip(&received).take_while(|(a, b)| a == b).count();
        let shown = |facts: &[Fact]| match facts.get(at) {
            Some(fact) => fact[..fact.len().min(SHOWN_BYTES)].escape_ascii().to_string(),
            None => "nothing".into(),
        };
        Ok((sent != received).then(|| format!("{} became {}", shown(&sent), shown(&received))))
    }

    fn facts(&self, client: &mut Client, key: &[u8]) -> Result<Vec<Fact>> {
        let mut read = |before: &str, after: &str| {
            let (before, after) = (before.split(' '), after.split_whitespace());
            let words = before.map(str::as_bytes).chain([key]).chain(after.map(str::as_bytes));
            client.ask(&words.collect::<Vec<_>>())
        };
        let kind = String::from_utf8(bulk(read("TYPE", "")?)?)?;
        let mut facts = vec![kind.clone().into(), fact([&read("PEXPIRETIME", "")?])];
        let mut is_ordered = true;
        if kind != "none" {
            let encoding = String::from_utf8(bulk(read("OBJECT ENCODING", "")?)?)?;
            let is_alike = self.shared == Needs::Newest && !self.was_replayed;
            is_ordered = is_alike && encoding != "hashtable";
            facts.extend(is_alike.then_some(encoding.into()));
        }
        let (reply, width, is_ordered) = match &kind[..] {
            "list" => (read("LRANGE", "0 -1")?, 1, true),
            "set" => (read("SMEMBERS", "")?, 1, is_ordered),
            "hash" => (read("HGETALL", "")?, 2, is_ordered),
            "zset" => (read("ZRANGE", "0 -1 WITHSCORES")?, 2, true),
            "stream" => {
                let info = read("XINFO STREAM", "FULL COUNT 0")?;
                self.add_stream_facts(&info, &mut facts);
                return Ok(facts);
            }
            _ => (read("MGET", "")?, 1, true),
        };
        let elements = children(&reply);
        let mut items: Vec<_> =
            elements.chunks(width).map(|item| fact(item.iter().copied())).collect();
        if kind == "zset" {
            // Versions print one score with different digits.
            let score = |it: &Frame| str::from_utf8(it.as_bytes()?).ok()?.parse::<f64>().ok();
            items = elements
                .chunks(2)
                .map(|it| fact([it[0], &score(it[1]).map_or(Frame::Null, Frame::Double)]))
                .collect();
        } else if kind == "hash" && self.shared >= Needs::FieldDeadlines {
            let count = items.len().to_string();
            let mut command = vec![b"HPEXPIRETIME", key, b"FIELDS", count.as_bytes()];
            command.extend(elements.iter().step_by(2).filter_map(|name| name.as_bytes()));
            for (item, deadline) in items.iter_mut().zip(children(&client.ask(&command)?)) {
                // Valkey's deadlines can be later than Redis's format holds.
                item.extend(match *deadline {
                    Frame::Int(ms) => fact([&Frame::Int(ms.min(LAST_FIELD_DEADLINE))]),
                    _ => fact([deadline]),
                });
            }
        }
        if !is_ordered {
            items.sort();
        }
        facts.extend(items);
        Ok(facts)
    }

    fn add_stream_facts(&self, info: &Frame, facts: &mut Vec<Fact>) {
        for field in children(info).chunks(2) {
            let name = String::from_utf8_lossy(field[0].as_bytes().unwrap_or_default());
            let is_compared = match &name[..] {
                "radix-tree-keys" | "radix-tree-nodes" => false,
                "seen-time" | "active-time" if self.was_replayed => false,
                "seen-time" => true,
                "entries-read" | "lag" => self.compares_lag,
                name => {
                    self.shared == Needs::Newest || STREAM_FIELDS.split(' ').any(|it| it == name)
                }
            };
            match (&name[..], field[1]) {
                _ if !is_compared => {}
                ("groups" | "consumers", list) => {
                    children(list).into_iter().for_each(|item| self.add_stream_facts(item, facts));
                }
                (_, Frame::Array(items)) => {
                    facts.extend(items.iter().map(|it| fact([field[0], it])))
                }
                (_, value) => facts.push(fact([field[0], value])),
            }
        }
    }
}

fn fact<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> Fact {
    let show = |frame: &Frame| match frame {
        Frame::Bulk(bytes) => [&bytes[..], b" "].concat(),
        Frame::Array(items) => [&b"["[..], &fact(items), b"] "].concat(),
        other => format!("{other:?} ").into(),
    };
    frames.into_iter().map(show).collect::<Vec<_>>().concat()
}
