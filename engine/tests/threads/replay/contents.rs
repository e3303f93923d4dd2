//! Reads all that a key holds, in a form that is the same on any server that holds the same.

use resp_proto::Frame;

use crate::support::{Client, items, text};

/// Facts about a stream that tell of the server's own work, and that the journal does not carry.
const LOCAL_FACTS: &[&str] =
    &["seen-time", "active-time", "iids-duplicates", "radix-tree-keys", "radix-tree-nodes"];

/// The type, the deadline and the value of `key`.
pub fn of(client: &mut Client, key: &str) -> Option<Vec<Frame>> {
    let mut facts = client.pipeline(format!("TYPE {key}\nPEXPIRETIME {key}\n"));
    let Frame::Status(kind) = facts[0].clone() else { panic!("TYPE gave {:?}", facts[0]) };
    match &kind[..] {
        b"string" => facts.push(client.call(&format!("GET {key}"))),
        b"list" => facts.push(client.call(&format!("LRANGE {key} 0 -1"))),
        b"set" => facts.extend(sorted(client.call(&format!("SMEMBERS {key}")))),
        b"zset" => facts.push(client.call(&format!("ZRANGE {key} 0 -1 WITHSCORES"))),
        b"hash" => {
            for name in sorted(client.call(&format!("HKEYS {key}"))) {
                let field = text(&name);
                let asked = format!("HGET {key} {field}\nHPEXPIRETIME {key} FIELDS 1 {field}\n");
                facts.extend(client.pipeline(asked).into_iter().chain([name]));
            }
            // A hash whose fields are all due is as good as gone.
            if facts.len() == 2 {
                return None;
            }
        }
        b"stream" => {
            facts.push(shared_facts(client.call(&format!("XINFO STREAM {key} FULL COUNT 0"))))
        }
        b"MBbloom--" => facts.extend(dump(client, "BF", key)),
        b"MBbloomCF" => facts.extend(dump(client, "CF", key)),
        other => panic!("no way to read a {}", other.escape_ascii()),
    }
    Some(facts)
}

fn sorted(reply: Frame) -> Vec<Frame> {
    let mut names = items(reply);
    names.sort_by(|a, b| text(a).cmp(text(b)));
    names
}

fn shared_facts(reply: Frame) -> Frame {
    let Frame::Array(parts) = reply else { return reply };
    let (mut parts, mut kept) = (parts.into_iter(), Vec::new());
    while let Some(part) = parts.next() {
        match part {
            Frame::Bulk(name) if LOCAL_FACTS.iter().any(|local| name == local) => {
                drop(parts.next())
            }
            part => kept.push(shared_facts(part)),
        }
    }
    Frame::Array(kept)
}

fn dump(client: &mut Client, family: &str, key: &str) -> Vec<Frame> {
    let (mut pieces, mut position) = (vec![client.call(&format!("{family}.DEBUG {key}"))], 0);
    while let [Frame::Int(next @ 1..), piece] =
        &items(client.call(&format!("{family}.SCANDUMP {key} {position}")))[..]
    {
        position = *next;
        pieces.push(piece.clone());
    }
    pieces
}
