//! When two replies to one command count as the same.

use std::time::Duration;

use anyhow::{Result, bail};
use resp_proto::Frame;
use testbed::reply::children;
use testbed::{Client, Reply};

use super::words::{FIXED_DATES_MS, Word};

/// The fields of `CLIENT INFO` that a client's own commands decide.
const CLIENT_FIELDS: &[&str] =
    &["name", "flags", "db", "cmd", "user", "resp", "lib-name", "lib-ver"];
/// A server may act on a reading of the clock that is a little old.
const CLOCK_SLACK: Duration = Duration::from_millis(20);
const MAX_SCAN_CALLS: usize = 100_000;

/// Under every rule, errors must be equal to the byte.
#[derive(Clone, Copy)]
pub enum Rule {
    Exact,
    /// The same elements in any order.
    Unordered,
    /// The same names and values in any order.
    UnorderedPairs,
    /// The same names and values, but for the values of these names.
    Except(&'static [&'static str]),
    /// The same type, holding the same types.
    Shape,
    /// Times, one or an array of them, that differ by no more than the case has taken so far.
    Clock {
        unit_ms: i64,
    },
    /// Exact at any depth, but for the times in what is said of a stream's groups, and the number
    /// of nodes in its index. Of those, only the sign counts.
    StreamTimes,
    /// The same set of elements from a whole iteration.
    Scan {
        cursor_at: usize,
    },
    /// Exact, once a scan has removed the keys that are past their deadline.
    AfterExpiry,
    /// Exact, but a list that has shrunk may be a listpack while Redis has it in several nodes.
    Encoding,
    /// The same items of `width` elements, and in the same order unless the key is a hash table.
    StoredOrder {
        width: usize,
    },
    /// As many members, all from the set, with as many left. The set is then put back as it was.
    SetDraw,
    /// The same [`CLIENT_FIELDS`].
    ClientFields,
    /// Exact, but for subcommands and the notes of key specifications.
    CommandInfo,
}

impl Rule {
    /// Sends `command`, with whatever other calls this rule needs.
    pub fn ask(self, client: &mut Client, command: &[Word]) -> Result<Reply> {
        match self {
            Self::Scan { cursor_at } => scan(client, command.to_vec(), cursor_at),
            Self::AfterExpiry => {
                scan(client, ["SCAN", "0", "COUNT", "1000"].map(Word::from).into(), 1)?;
                client.call(command)
            }
            Self::StoredOrder { width } => stored_order(client, command, width),
            Self::SetDraw => set_draw(client, command),
            _ => client.call(command),
        }
    }

    /// Whether the replies agree, when the case has run for `elapsed`.
    pub fn agree(self, ours: &Reply, redis: &Reply, elapsed: Duration) -> bool {
        match (self, &ours.frame, &redis.frame) {
            (Self::Clock { unit_ms }, a @ (Frame::Int(_) | Frame::Array(_)), b) => {
                times_agree(a, b, unit_ms, elapsed)
            }
            (Self::Encoding, Frame::Bulk(a), Frame::Bulk(b)) if b == "quicklist" => {
                a == b || a == "listpack"
            }
            _ => self.view(ours) == self.view(redis),
        }
    }

    /// What this rule sees of a reply, as text.
    pub fn view(self, reply: &Reply) -> String {
        let frame = &reply.frame;
        let sorted = |width: usize| {
            let mut items: Vec<String> = children(frame).chunks(width).map(show_all).collect();
            items.sort();
            items
        };
        let items = match (self, frame) {
            (Self::Exact | Self::AfterExpiry | Self::Clock { .. }, _)
            | (Self::Encoding | Self::StoredOrder { .. } | Self::SetDraw, _)
            | (_, Frame::Error(_)) => {
                return reply.bytes.escape_ascii().to_string();
            }
            (Self::StreamTimes, _) => return show_without_stream_times(frame),
            (Self::Shape, _) => {
                let mut kinds: Vec<String> = children(frame).into_iter().map(kind).collect();
                kinds.sort();
                kinds.dedup();
                kinds
            }
            (Self::ClientFields, _) if let Some(line) = frame.as_bytes() => {
                let line = String::from_utf8_lossy(line);
                let chosen = |field: &&str| {
                    field.split_once('=').is_some_and(|(name, _)| CLIENT_FIELDS.contains(&name))
                };
                line.split_whitespace().filter(chosen).map(Into::into).collect()
            }
            _ if children(frame).is_empty() => return show(frame),
            (Self::Unordered, _) => sorted(1),
            (Self::UnorderedPairs, _) => sorted(2),
            (Self::Scan { .. }, _) => {
                let mut items = sorted(1);
                items.dedup();
                items
            }
            (Self::Except(names), _) => {
                let show_pair = |pair: &[&Frame]| match pair {
                    [name, value] if is_one_of(name, names) => show(name) + " " + &kind(value),
                    _ => show_all(pair),
                };
                children(frame).chunks(2).map(show_pair).collect()
            }
            (Self::CommandInfo, _) => children(frame).into_iter().map(show_command).collect(),
            (Self::ClientFields, _) => return show(frame),
        };
        format!("{}[{}]", kind(frame), items.join(", "))
    }
}

fn times_agree(ours: &Frame, redis: &Frame, unit_ms: i64, elapsed: Duration) -> bool {
    match (ours, redis) {
        (Frame::Array(a), Frame::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| times_agree(a, b, unit_ms, elapsed))
        }
        // Negative times are codes.
        (&Frame::Int(a @ 0..), &Frame::Int(b @ 0..))
            if !FIXED_DATES_MS.contains(&b.saturating_mul(unit_ms)) =>
        {
            let slack_ms = (elapsed + CLOCK_SLACK).as_millis() as u64;
            a.abs_diff(b) <= slack_ms.div_ceil(unit_ms as u64)
        }
        _ => ours == redis,
    }
}

/// Follows the cursor to its end, and gives all the elements as one array.
fn scan(client: &mut Client, mut command: Vec<Word>, cursor_at: usize) -> Result<Reply> {
    let mut elements = Vec::new();
    for _ in 0..MAX_SCAN_CALLS {
        let reply = client.call(&command)?;
        let ([Frame::Bulk(cursor), Frame::Array(page)], Some(argument)) =
            (&children(&reply.frame)[..], command.get_mut(cursor_at))
        else {
            return Ok(reply);
        };
        elements.extend_from_slice(page);
        if cursor == "0" {
            return Ok(Reply { frame: Frame::Array(elements), ..reply });
        }
        *argument = cursor.to_vec();
    }
    bail!("the cursor did not return to 0 in {MAX_SCAN_CALLS} calls")
}

fn stored_order(client: &mut Client, command: &[Word], width: usize) -> Result<Reply> {
    let reply = client.call(command)?;
    // A draw of everything that has lost its count is a draw of one.
    if matches!(reply.frame, Frame::Bulk(_)) {
        return Ok(Reply { bytes: Rule::Shape.view(&reply).into(), ..reply });
    }
    let Some(key) = command.get(1) else { return Ok(reply) };
    let encoding = client.call(&[&b"OBJECT"[..], b"ENCODING", key])?.frame;
    if encoding.as_bytes() != Some(b"hashtable") {
        return Ok(reply);
    }
    let rule = if width == 2 { Rule::UnorderedPairs } else { Rule::Unordered };
    Ok(Reply { bytes: rule.view(&reply).into(), ..reply })
}

/// Gives, as the bytes of the reply, only what chance has no part in.
fn set_draw(client: &mut Client, command: &[Word]) -> Result<Reply> {
    const COPY: &[u8] = b"the set before the draw";
    let key = command.get(1).map_or(&[][..], |key| key);
    if !matches!(client.call(&[b"SCARD", key])?.frame, Frame::Int(1..)) {
        return client.call(command);
    }
    client.call(&[b"COPY", key, COPY])?;
    let reply = client.call(command)?;
    let drawn = children(&reply.frame).into_iter().chain([&reply.frame]).flat_map(Frame::as_bytes);
    let were_members: Vec<&[u8]> = [b"SMISMEMBER", COPY].into_iter().chain(drawn).collect();
    let (were_members, left) = (client.call(&were_members)?, client.call(&[b"SCARD", key])?);
    client.call(&[b"RENAME", COPY, key])?;
    let bytes = [Rule::Shape.view(&reply).into(), were_members.bytes, left.bytes].concat();
    Ok(Reply { bytes, ..reply })
}

/// One entry of `COMMAND INFO`.
fn show_command(entry: &Frame) -> String {
    let fields = children(entry);
    let [fixed @ .., key_specs, _subcommands] = &fields[..] else { return show(entry) };
    let show_spec = |spec: &Frame| {
        let fields = children(spec);
        let kept = fields.chunks(2).filter(|pair| !is_one_of(pair[0], &["notes"]));
        format!("{}[{}]", kind(spec), kept.map(show_all).collect::<Vec<_>>().join(" "))
    };
    let specs: Vec<String> = children(key_specs).into_iter().map(show_spec).collect();
    format!("{} {}[{}]", show_all(fixed), kind(key_specs), specs.join(" "))
}

fn show_without_stream_times(frame: &Frame) -> String {
    const NAMES: &[&str] = &["idle", "inactive", "seen-time", "active-time", "radix-tree-nodes"];
    let items = children(frame);
    // A pending entry ends in a time and a count.
    let time_at =
        matches!(items[..], [_, .., Frame::Int(_), Frame::Int(_)]).then(|| items.len() - 2);
    let show_item = |(at, item): (usize, &&Frame)| match item {
        Frame::Int(time) if Some(at) == time_at || at > 0 && is_one_of(items[at - 1], NAMES) => {
            if *time < 0 { "never" } else { "some" }.to_owned()
        }
        _ => show_without_stream_times(item),
    };
    let shown: Vec<String> = items.iter().enumerate().map(show_item).collect();
    if items.is_empty() { show(frame) } else { format!("{}[{}]", kind(frame), shown.join(" ")) }
}

fn is_one_of(frame: &Frame, names: &[&str]) -> bool {
    names.iter().any(|name| frame.as_bytes() == Some(name.as_bytes()))
}

/// The name of the frame's variant.
fn kind(frame: &Frame) -> String {
    format!("{frame:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn show(frame: &Frame) -> String {
    match frame {
        Frame::Status(text) => format!("+{}", text.escape_ascii()),
        Frame::Bulk(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        Frame::Int(value) => value.to_string(),
        Frame::Array(_) | Frame::Set(_) | Frame::Push(_) | Frame::Map(_) => {
            format!("{}[{}]", kind(frame), show_all(&children(frame)))
        }
        _ => format!("{frame:?}"),
    }
}

fn show_all(frames: &[&Frame]) -> String {
    frames.iter().map(|frame| show(frame)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::Rule::*;
    use super::*;

    /// Replies are written with spaces for line ends.
    fn agree(rule: Rule, ours: &str, redis: &str) -> bool {
        let reply = |text: &str| {
            let bytes = format!("{text} ").replace(' ', "\r\n").into_bytes();
            let frame = resp_proto::FrameParser::default().parse(&mut bytes[..].into());
            Reply { frame: frame.unwrap().unwrap(), bytes }
        };
        rule.agree(&reply(ours), &reply(redis), Duration::from_millis(30))
    }

    #[test]
    fn each_rule_forgives_one_kind_of_difference_and_no_other() {
        let ms = Clock { unit_ms: 1 };
        for (rule, redis, same, different) in [
            (Exact, "$-1", "$-1", "_"),
            (Unordered, "*2 :1 :2", "*2 :2 :1", "~2 :1 :2"),
            (Unordered, "*1 :1", "*1 :1", "*2 :1 :1"),
            (UnorderedPairs, "*4 +a :1 +b :2", "*4 +b :2 +a :1", "*4 +a :2 +b :1"),
            (Except(&["id"]), "%2 +id :1 +db :2", "%2 +id :7 +db :2", "%2 +id :1 +db :3"),
            (Shape, "*2 +a +b", "*1 +c", "*1 :1"),
            (Shape, "-ERR", "-ERR", "-NOAUTH"),
            (Encoding, "$9 quicklist", "$8 listpack", "$9 hashtable"),
            (Encoding, "$8 listpack", "$8 listpack", "$9 quicklist"),
            (ms, ":1000", ":1050", ":1051"),
            (ms, ":-1", ":-1", ":-2"),
            (Clock { unit_ms: 1000 }, ":7258118401", ":7258118401", ":7258118400"),
            (StreamTimes, "*1 *3 +id :5 :1", "*1 *3 +id :9 :1", "*1 *3 +id :5 :2"),
            (StreamTimes, "%1 +inactive :5", "%1 +inactive :0", "%1 +inactive :-1"),
            (Scan { cursor_at: 1 }, "*2 :1 :2", "*3 :2 :1 :2", "*1 :1"),
            (ClientFields, "+id=1\tdb=2", "+id=9\tdb=2", "+id=1\tdb=3"),
            (
                CommandInfo,
                "*1 *3 +get *1 *4 +notes +why +flags +RW *1 +sub",
                "*1 *3 +get *1 *2 +flags +RW *0",
                "*1 *3 +get *1 *2 +flags +RO *1 +sub",
            ),
        ] {
            assert!(agree(rule, same, redis), "{same} and {redis}");
            assert!(!agree(rule, different, redis), "{different} and {redis}");
        }
    }
}
