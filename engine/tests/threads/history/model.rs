//! The commands that histories are made of, and what each does to a plain model.

use std::collections::VecDeque;

use fastrand::Rng;
use resp_proto::Frame;

const COUNTERS: usize = 3;
const LISTS: usize = 2;

/// It names no key, as scripts outside a cluster may.
const SCRIPT: &str = "local from, to = 'n' .. ARGV[1], 'n' .. ARGV[2] \
    local amount = redis.call('GETSET', from, 0) \
    redis.call('RPUSH', 'l' .. ARGV[3], amount) \
    return redis.call('INCRBY', to, amount)";

/// Counter `i` is the key `n{i}`, and list `i` is `l{i}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Model {
    counters: [i64; COUNTERS],
    lists: [VecDeque<i64>; LISTS],
}

#[derive(Debug, Clone)]
pub enum Op {
    Get(usize),
    Incr(usize),
    SetAll(i64),
    /// Reads every counter with the command of that name.
    GetAll(&'static str),
    Push(usize, i64),
    Pop(usize),
    Len(usize),
    /// `BLPOP` of that list and then the other.
    WaitAndPop(usize),
    /// `BLMOVE` from that list to the other.
    WaitAndMove(usize),
    /// Empties one counter into another, and pushes the amount.
    Script(usize, usize, usize),
    Transaction(Vec<Op>),
}

impl Op {
    pub fn random(rng: &mut Rng, get_all: &'static str) -> Self {
        if rng.usize(..5) == 0 {
            Self::Transaction((0..rng.usize(2..5)).map(|_| Self::simple(rng, get_all)).collect())
        } else {
            Self::simple(rng, get_all)
        }
    }

    fn simple(rng: &mut Rng, get_all: &'static str) -> Self {
        let (counter, list, value) = (rng.usize(..COUNTERS), rng.usize(..LISTS), rng.i64(0..9999));
        match rng.usize(..18) {
            0 => Self::Get(counter),
            1 => Self::Incr(counter),
            2..4 => Self::SetAll(value),
            4..7 => Self::GetAll(get_all),
            7..10 => Self::Push(list, value),
            10 => Self::Pop(list),
            11 => Self::Len(list),
            // Pops outnumber pushes, so that lists stay short and waiters really wait.
            12..16 => Self::WaitAndPop(list),
            16 => Self::WaitAndMove(list),
            _ => Self::Script(counter, rng.usize(..COUNTERS), list),
        }
    }

    /// As inline commands. The reply to the last of them is the result.
    pub fn commands(&self) -> Vec<String> {
        vec![match self {
            Self::Get(i) => format!("GET n{i}"),
            Self::Incr(i) => format!("INCR n{i}"),
            Self::SetAll(value) => format!("MSET n2 {value} n0 {value} n1 {value}"),
            Self::GetAll(name) => format!("{name} n0 n1 n2"),
            Self::Push(i, value) => format!("RPUSH l{i} {value}"),
            Self::Pop(i) => format!("LPOP l{i}"),
            Self::Len(i) => format!("LLEN l{i}"),
            Self::WaitAndPop(i) => format!("BLPOP l{i} l{} 0.001", 1 - i),
            Self::WaitAndMove(i) => format!("BLMOVE l{i} l{} LEFT RIGHT 0.001", 1 - i),
            Self::Script(from, to, list) => format!("EVAL \"{SCRIPT}\" 0 {from} {to} {list}"),
            Self::Transaction(ops) => {
                let queued = ops.iter().flat_map(Self::commands);
                return ["MULTI".into()].into_iter().chain(queued).chain(["EXEC".into()]).collect();
            }
        }]
    }
}

impl Model {
    /// A command that waited counts as running at the instant that it got its answer.
    pub fn apply(&mut self, op: &Op) -> Frame {
        let text = |value: i64| Frame::Bulk(value.to_string().into());
        let Self { counters, lists } = self;
        match *op {
            Op::Get(i) => text(counters[i]),
            Op::Incr(i) => {
                counters[i] += 1;
                Frame::Int(counters[i])
            }
            Op::SetAll(value) => {
                counters.fill(value);
                Frame::Status("OK".into())
            }
            Op::GetAll(_) => Frame::Array(counters.map(text).into()),
            Op::Push(i, value) => {
                lists[i].push_back(value);
                Frame::Int(lists[i].len() as i64)
            }
            Op::Pop(i) => lists[i].pop_front().map_or(Frame::Null, text),
            Op::Len(i) => Frame::Int(lists[i].len() as i64),
            Op::WaitAndPop(i) => [i, 1 - i]
                .into_iter()
                .find_map(|i| Some((format!("l{i}"), lists[i].pop_front()?)))
                .map_or(Frame::Null, |(key, value)| {
                    Frame::Array(vec![Frame::Bulk(key.into()), text(value)])
                }),
            Op::WaitAndMove(i) => {
                let moved = lists[i].pop_front();
                lists[1 - i].extend(moved);
                moved.map_or(Frame::Null, text)
            }
            Op::Script(from, to, list) => {
                let amount = std::mem::take(&mut counters[from]);
                lists[list].push_back(amount);
                counters[to] += amount;
                Frame::Int(counters[to])
            }
            Op::Transaction(ref ops) => Frame::Array(ops.iter().map(|op| self.apply(op)).collect()),
        }
    }
}
