//! `INSYNC`, the command by which an arbiter that is a client, as a Sentinel is, deals with a node.

use super::record::{list, parse_count, parse_list};
use super::{Arbiter, ArbiterId, Arbiters, Record, Term};
use crate::{Address, Refusal};

/// An `INSYNC` command. It goes only to a node whose `INFO` has a claim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    /// Shows a master what an arbiter has saved, and who it takes the arbiters to be, if it knows.
    Poll(ArbiterId, Arbiter, Arbiters),
    /// Some arbiter knows nothing of records.
    Release,
    /// Appoints the node.
    Lead(Record),
    /// Makes it a replica of a master of that term.
    Follow(Address, Term),
    /// Makes a replica a master that waits to be appointed.
    Detach,
}

impl Order {
    /// The whole command.
    pub fn words(&self) -> Vec<String> {
        let rest = match self {
            Self::Poll(id, arbiter, all) => {
                vec!["POLL".into(), id.to_string(), arbiter.to_string(), list(all)]
            }
            Self::Release => vec!["RELEASE".into()],
            Self::Lead(record) => vec!["LEAD".into(), record.to_string()],
            Self::Follow(Address { host, port }, term) => {
                vec!["FOLLOW".into(), host.clone(), port.to_string(), term.to_string()]
            }
            Self::Detach => vec!["DETACH".into()],
        };
        [vec!["INSYNC".into()], rest].concat()
    }

    /// From the command's arguments.
    pub fn parse(arguments: &[&[u8]]) -> Result<Self, Refusal> {
        let words = arguments.iter().map(|word| str::from_utf8(word).ok());
        let read = |words: Vec<&str>| {
            let (name, rest) = words.split_first()?;
            Some(match (&*name.to_ascii_lowercase(), rest) {
                ("poll", [id, arbiter, all]) => Self::Poll(
                    ArbiterId::parse(id)?,
                    Arbiter::parse(arbiter)?,
                    parse_list(all, ArbiterId::parse)?,
                ),
                ("release", []) => Self::Release,
                ("lead", [record]) => Self::Lead(Record::parse(record)?),
                ("follow", [host, port, term]) => {
                    let master = Address { host: (*host).into(), port: port.parse().ok()? };
                    Self::Follow(master, parse_count(term)?)
                }
                ("detach", []) => Self::Detach,
                _ => return None,
            })
        };
        words.collect::<Option<_>>().and_then(read).ok_or(Refusal::Syntax)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::in_sync::{Member, Run};

    #[test]
    fn orders_read_back_and_no_name_or_damage_upsets_that() {
        let arbiters = Arbiters::from([ArbiterId(1), ArbiterId::of(b"two")]);
        let mut record = Record::first(3, Member::new("::1:6379", Run(7)), arbiters.clone());
        record.replicas.insert(Member::new("a/b,c@d e\r\n\u{e9}:1", Run(u64::MAX)));
        let mut arbiter = Arbiter::default();
        assert!(arbiter.store(&record));
        let follow = Order::Follow(Address { host: "h".into(), port: 1 }, 9);
        let poll = Order::Poll(ArbiterId(1), arbiter, arbiters);
        for order in [poll, Order::Lead(record), follow, Order::Release, Order::Detach] {
            let words = order.words();
            let words = Vec::from_iter(words[1..].iter().map(String::as_bytes));
            assert_eq!(Order::parse(&words), Ok(order.clone()));
            for (index, word) in words.iter().enumerate() {
                for length in 0..word.len() {
                    let mut cut = words.clone();
                    cut[index] = &word[..length];
                    assert_ne!(Order::parse(&cut), Ok(order.clone()));
                }
            }
        }
    }
}
