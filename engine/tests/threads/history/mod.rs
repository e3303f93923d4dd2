//! What concurrent clients see equals some one-at-a-time order that respects real time.

mod model;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use engine::{Args, CmdError, CommandTable, Cx, Engine, Group, InProcess, Scope, Spec};
use model::{Model, Op};
use parking_lot::Mutex;
use resp_proto::{Frame, ReplyBuf};

use crate::support::{Client, in_parallel, settings};

const CLIENTS: usize = 4;
const PIPELINES: usize = 150;

/// An operation, with the moments between which it took effect.
#[derive(Debug)]
struct Record {
    op: Op,
    sent: u64,
    answered: u64,
    result: Frame,
}

/// Each client's operations, in its order.
type History = [Vec<Record>; CLIENTS];

fn record(seed: u64, get_all: &'static str) -> History {
    let mut commands = CommandTable::built_in();
    commands.add(Group::String, &[Spec::new("loose.mget", loose_mget).scope(Scope::Walk)]);
    let engine = Engine::with_host(settings(), commands, Arc::new(InProcess));
    Client::connect(&engine).call(&Op::SetAll(0).commands()[0]);

    let (history, clock) = (Arc::new(Mutex::new(History::default())), AtomicU64::new(0));
    let shared = history.clone();
    in_parallel(&engine, CLIENTS, move |number, client| {
        // RESP3 has only one null.
        client.call("HELLO 3");
        let (mut rng, mut records) = (fastrand::Rng::with_seed(seed * 99 + number as u64), vec![]);
        for _ in 0..PIPELINES {
            let ops: Vec<_> = (0..rng.usize(1..4)).map(|_| Op::random(&mut rng, get_all)).collect();
            let input = ops.iter().flat_map(Op::commands).collect::<Vec<_>>().join("\n") + "\n";
            let sent = clock.fetch_add(1, Ordering::SeqCst);
            let mut replies = client.pipeline(input).into_iter();
            let answered = clock.fetch_add(1, Ordering::SeqCst);
            records.extend(ops.into_iter().map(|op| {
                let result = replies.nth(op.commands().len() - 1).expect("a reply to each");
                Record { op, sent, answered, result }
            }));
        }
        shared.lock()[number] = records;
    });
    std::mem::take(&mut history.lock())
}

/// `MGET` with locks left out: it holds only the shard of the key that it is reading.
fn loose_mget(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len());
    for key in args.keys() {
        cx.in_shard(cx.shard_of(key), |access| {
            out.bulk_or_null(access.slot(0, key).string().unwrap().as_deref());
        });
        std::thread::sleep(Duration::from_micros(50));
    }
    Ok(())
}

/// Searches the orders in which each next operation was sent before any other was answered.
fn is_linearizable(history: &History) -> bool {
    let (mut open, mut seen) = (vec![([0; CLIENTS], Model::default())], HashSet::new());
    while let Some((done, model)) = open.pop() {
        let next =
            (0..CLIENTS).filter_map(|client| Some((client, history[client].get(done[client])?)));
        let Some(first_answer) = next.clone().map(|(_, record)| record.answered).min() else {
            return true;
        };
        for (client, record) in next.filter(|(_, record)| record.sent < first_answer) {
            let (mut done, mut model) = (done, model.clone());
            done[client] += 1;
            if model.apply(&record.op) == record.result && seen.insert((done, model.clone())) {
                open.push((done, model));
            }
        }
    }
    false
}

#[test]
fn every_history_is_linearizable() {
    for seed in 0..20 {
        let history = record(seed, "MGET");
        assert!(is_linearizable(&history), "{history:?}");
    }
}

#[test]
fn a_lock_left_out_is_noticed() {
    assert!((0..200).any(|seed| !is_linearizable(&record(seed, "LOOSE.MGET"))));
}
