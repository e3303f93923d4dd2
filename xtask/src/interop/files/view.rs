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
/// No more of a fact than this is shown.
const SHOWN_BYTES: usize = 200;

type Fact = Vec<u8>;

pub struct View {
    /// What both servers have.
    pub shared: Needs,
    /// Whether it went as commands, which do not say when a consumer was last seen.
    pub was_replayed: bool,
}

impl View {
    /// The first fact about `key` on which the servers differ.
    pub fn difference(
        &self,
        from: &mut Client,
        to: &mut Client,
        key: &str,
    ) -> Result<Option<String>> {
        let (sent, received) = (self.facts(from, key)?, self.facts(to, key)?);
        let at = sent.iter().zip(&received).take_while(|(a, b)| a == b).count();
        let shown = |facts: &[Fact]| match facts.get(at) {
            Some(fact) => fact[..fact.len().min(SHOWN_BYTES)].escape_ascii().to_string(),
            None => "nothing".into(),
        };
        Ok((sent != received).then(|| format!("{} became {}", shown(&sent), shown(&received))))
    }

    fn facts(&self, client: &mut Client, key: &str) -> Result<Vec<Fact>> {
        let kind = String::from_utf8(bulk(client.ask(&["TYPE", key])?)?)?;
        let mut facts = vec![kind.clone().into(), fact([&client.ask(&["PEXPIRETIME", key])?])];
        let mut is_ordered = true;
        if kind != "none" {
            let encoding = String::from_utf8(bulk(client.ask(&["OBJECT", "ENCODING", key])?)?)?;
            let is_alike = self.shared == Needs::Newest && !self.was_replayed;
            is_ordered = is_alike && encoding != "hashtable";
            facts.extend(is_alike.then_some(encoding.into()));
        }
        let (command, width, is_ordered): (&[&str], _, _) = match &kind[..] {
            "list" => (&["LRANGE", key, "0", "-1"], 1, true),
            "set" => (&["SMEMBERS", key], 1, is_ordered),
            "hash" => (&["HGETALL", key], 2, is_ordered),
            "zset" => (&["ZRANGE", key, "0", "-1", "WITHSCORES"], 2, true),
            "stream" => {
                let info = client.ask(&["XINFO", "STREAM", key, "FULL", "COUNT", "0"])?;
                self.add_stream_facts(&info, &mut facts);
                return Ok(facts);
            }
            _ => (&["MGET", key], 1, true),
        };
        let reply = client.ask(command)?;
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
            let mut command = ["HPEXPIRETIME", key, "FIELDS", &count].map(str::as_bytes).to_vec();
            command.extend(elements.iter().step_by(2).filter_map(|name| name.as_bytes()));
            for (item, deadline) in items.iter_mut().zip(children(&client.ask(&command)?)) {
                item.extend(fact([deadline]));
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
                // Redis 7.0 does not journal how many entries a group has read.
                "entries-read" | "lag" if self.was_replayed => self.shared > Needs::Nothing,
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
