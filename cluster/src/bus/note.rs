//! What lossless failover adds to the bus. A note is a line of text, and goes only to a node whose
//! header says that it [knows records](super::Header::knows_records).

use std::fmt;

use replication::in_sync::{Arbiter, Claim, Record};

use crate::{Epoch, NodeId};

/// Something about one shard's in-sync set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// Whose.
    pub shard: NodeId,
    /// What.
    pub topic: Topic,
}

/// What a [`Note`] says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Topic {
    /// A master asks an arbiter to store its record.
    Store(Record),
    /// The answer, whether it did or not.
    Stored(Arbiter),
    /// A master asks to go on in this term.
    Ask(Epoch),
    /// A vote for that master, or for a replica that would replace it.
    Vote(Arbiter),
    /// A node of the shard answers the election of this term.
    Claim(Epoch, Claim),
    /// A master asks which slots the receiver holds, since it is said to claim some of the sender's.
    Question(u64),
    /// The answer to the question of that number. The header has just those slots.
    Held(u64),
}

impl Note {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let words = Vec::from_iter(str::from_utf8(bytes).ok()?.splitn(5, ' '));
        let (shard, rest) = words.split_first()?;
        let term = |word: &str| Epoch::try_from(word.parse::<i64>().ok()?).ok();
        let topic = match *rest {
            ["store", record] => Topic::Store(Record::parse(record)?),
            ["stored", arbiter] => Topic::Stored(Arbiter::parse(arbiter)?),
            ["ask", epoch] => Topic::Ask(term(epoch)?),
            ["vote", arbiter] => Topic::Vote(Arbiter::parse(arbiter)?),
            ["claim", epoch, claim] => Topic::Claim(term(epoch)?, Claim::parse(claim)?),
            ["question", number] => Topic::Question(number.parse().ok()?),
            ["held", number] => Topic::Held(number.parse().ok()?),
            _ => return None,
        };
        Some(Self { shard: NodeId::parse(shard.as_bytes())?, topic })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.shard)?;
        match &self.topic {
            Topic::Store(record) => write!(f, "store {record}"),
            Topic::Stored(arbiter) => write!(f, "stored {arbiter}"),
            Topic::Ask(term) => write!(f, "ask {term}"),
            Topic::Vote(arbiter) => write!(f, "vote {arbiter}"),
            Topic::Claim(term, claim) => write!(f, "claim {term} {claim}"),
            Topic::Question(number) => write!(f, "question {number}"),
            Topic::Held(number) => write!(f, "held {number}"),
        }
    }
}
