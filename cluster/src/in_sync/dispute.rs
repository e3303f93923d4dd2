//! A master under the promise gives up no slot on the strength of a heartbeat.
//!
//! Epochs belong to nodes and not to slots, so a claim that is out of date can have the later
//! epoch: the source of a move may fail over before it hears of the end, and any message may be
//! late. So the owner goes on serving, and asks the claimant which slots it *holds*: owns, and is
//! not giving away. The claimant first wins a [mandate](super::mandate), which one that has been
//! replaced cannot. The answer is newer than the question, so two masters hold one slot only if an
//! operator has given it out twice, and only then do epochs decide.

use std::collections::BTreeMap;

use crate::bus::{Body, Header, Message, Note, Topic};
use crate::{Cluster, Epoch, Millis, NodeId, SlotSet};

/// At the end of a move the operator tells the source too, which saves the question.
const FIRST_DELAY: Millis = 100;
const REPEAT_PERIOD: Millis = 500;

#[derive(Debug, Default)]
pub(crate) struct Disputes {
    /// By claimant.
    open: BTreeMap<NodeId, Dispute>,
    /// Slots that this master has inherited although the bus gave them to another shard.
    unsure: SlotSet,
    /// The questions that wait for a mandate: each one's number, and the epoch in which it came.
    heard: BTreeMap<NodeId, (u64, Epoch)>,
}

#[derive(Debug)]
struct Dispute {
    /// This master has had them all since before the question.
    slots: SlotSet,
    number: u64,
    ask_at: Millis,
}

impl Disputes {
    pub fn are_settled(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn await_mandate(&self) -> bool {
        !self.heard.is_empty()
    }

    /// No answer is to decide on these slots, which have changed hands.
    pub fn withdraw(&mut self, slots: &SlotSet) {
        self.unsure = &self.unsure - slots;
        self.open.retain(|_, dispute| {
            dispute.slots = &dispute.slots - slots;
            !dispute.slots.is_empty()
        });
    }

    pub fn forget(&mut self, node: NodeId) {
        self.open.remove(&node);
        self.heard.remove(&node);
    }
}

impl Cluster {
    /// Takes in a claim to some of this master's slots.
    pub(crate) fn dispute(&mut self, claimant: NodeId, epoch: Epoch, slots: &SlotSet) {
        let (mut slots, mut ask_at) = (self.beaten_among(slots, epoch), self.now + FIRST_DELAY);
        if let Some(earlier) = self.failover.disputes.open.get(&claimant) {
            (slots, ask_at) = (&slots | &earlier.slots, ask_at.min(earlier.ask_at));
            if slots == earlier.slots {
                return;
            }
        }
        if !slots.is_empty() {
            let number = self.rng.u64(..1 << 63);
            self.failover.disputes.open.insert(claimant, Dispute { slots, number, ask_at });
        }
    }

    /// Like that, for slots that this master has just inherited. An operator may have given them
    /// away while its predecessor was down.
    pub(super) fn dispute_inherited(&mut self, claimant: NodeId, slots: &SlotSet) {
        self.failover.disputes.unsure = &self.failover.disputes.unsure | slots;
        self.dispute(claimant, 0, slots);
    }

    fn held_slots(&self) -> SlotSet {
        let leaving = self.moves.migrating.keys().copied().collect();
        &(self.slots.of(self.id()) - &leaving) - &self.failover.disputes.unsure
    }

    /// Those of this master's `slots` that it would leave to one who holds them in `epoch`.
    fn beaten_among(&self, slots: &SlotSet, epoch: Epoch) -> SlotSet {
        if epoch > self.me().epoch { slots.clone() } else { slots - &self.held_slots() }
    }

    pub(crate) fn pursue_disputes(&mut self) {
        let now = self.now;
        let due = self.failover.disputes.open.iter_mut().filter(|(_, it)| now >= it.ask_at);
        let questions = Vec::from_iter(due.map(|(&claimant, dispute)| {
            dispute.ask_at = now + REPEAT_PERIOD;
            (claimant, dispute.number)
        }));
        for (claimant, number) in questions {
            self.send_note(|node| node.id == claimant, Topic::Question(number));
        }
    }

    pub(super) fn hear_question(&mut self, header: &Header, number: u64) {
        let held = &self.held_slots() & &header.slots;
        let heard = self.failover.disputes.heard.get(&header.sender);
        if held.is_empty() || !self.is_bound() {
            self.answer_question(header.sender, number);
        } else if heard.is_none_or(|&(earlier, _)| earlier != number) {
            self.failover.disputes.heard.insert(header.sender, (number, self.current_epoch));
        }
    }

    /// Answers the questions that came before the election that this master has just won.
    pub(super) fn answer_questions(&mut self, term: Epoch) {
        let due = self.failover.disputes.heard.extract_if(.., |_, (_, epoch)| *epoch < term);
        for (asker, (number, _)) in Vec::from_iter(due) {
            self.answer_question(asker, number);
        }
    }

    fn answer_question(&mut self, asker: NodeId, number: u64) {
        let header = Some(Header { slots: self.held_slots(), ..self.header() });
        let body = Body::InSync(Note { shard: self.me().shard, topic: Topic::Held(number) });
        self.send_message(self.links_to(|node| node.id == asker), Message { header, body });
    }

    pub(super) fn hear_held(&mut self, header: &Header, shard: NodeId, number: u64) {
        let (claimant, disputes) = (header.sender, &mut self.failover.disputes);
        let answered = disputes.open.extract_if(claimant..=claimant, |_, it| it.number == number);
        let Some((_, Dispute { slots, .. })) = answered.last() else { return };
        let lost = self.beaten_among(&(&slots & &header.slots), header.config_epoch);
        self.failover.disputes.unsure = &self.failover.disputes.unsure - &slots;
        if !lost.is_empty() && self.nodes[&claimant].is_master() {
            self.set_shard(claimant, shard);
            self.transfer(&lost, claimant, shard != self.me().shard);
        }
    }
}
