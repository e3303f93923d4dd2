//! A paced client, which appends unique numbers to a list, takes locks, and notes what it is told.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use resp_proto::Frame;
use testbed::{eventually, reply};

use super::history::{Grant, History, LOCK_LIFE, Outcome, Write};
use super::route::{Answer, Route, Tag};
use super::timeline::Timeline;

/// How long the clients of each host wait for a reply. The last outwait a paused master.
pub const TIMEOUTS: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(2), Duration::from_secs(10)];
const LOCKS_PER_TAG: usize = 32;
/// Client `n` counts from `n` times this.
const IDS_PER_CLIENT: u64 = 1_000_000_000;

pub fn work(
    number: usize,
    mut route: Route<'_>,
    tag: &Tag,
    timeline: &Timeline,
    stop: &AtomicBool,
) -> History {
    let (mut history, mut rng) = (History::default(), fastrand::Rng::with_seed(number as u64));
    let (list, life) = (list_key(tag), LOCK_LIFE.as_millis().to_string());
    let mut id = number as u64 * IDS_PER_CLIENT;
    while !stop.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(rng.u64(50..150)));
        let sent = timeline.now();
        if rng.u8(..4) == 0 {
            let lock = format!("{{{}}}:lock{}", tag.name, rng.usize(..LOCKS_PER_TAG));
            let answer = route.send(&["SET", &lock, &number.to_string(), "NX", "PX", &life]);
            if matches!(answer, Answer::Reply(frame) if reply::text(&frame) == "OK") {
                history.grants.push(Grant { lock, sent, answered: timeline.now() });
            }
            continue;
        }
        let outcome = match route.send(&["RPUSH", &list, &id.to_string()]) {
            Answer::Reply(Frame::Int(length)) => Outcome::Acknowledged { length },
            Answer::Reply(_) => Outcome::Acknowledged { length: 0 },
            Answer::Unknown(_) => Outcome::Unknown,
            // The same number is sent again, so a refusal that was untrue leaves a duplicate.
            Answer::Refused(_) => continue,
        };
        history.writes.push(Write { list: tag.index, id, sent, ended: timeline.now(), outcome });
        id += 1;
    }
    history
}

pub fn await_service(mut route: Route<'_>, tag: &Tag) -> Result<()> {
    let key = format!("{{{}}}:probe", tag.name);
    eventually(&format!("a write to {key}"), || route.ask(&["SET", &key, "1"]).map(drop))
}

pub fn read_list(mut route: Route<'_>, tag: &Tag) -> Result<Vec<u64>> {
    let key = list_key(tag);
    let items =
        eventually(&format!("a read of {key}"), || route.ask(&["LRANGE", &key, "0", "-1"]))?;
    let parse = |item| reply::text(item).parse().with_context(|| format!("{key} holds {item:?}"));
    reply::children(&items).into_iter().map(parse).collect()
}

fn list_key(tag: &Tag) -> String {
    format!("{{{}}}:list", tag.name)
}
