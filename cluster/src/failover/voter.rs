//! A master's side of an election.

use crate::bus::{Body, Header};
use crate::{Cluster, LinkId, Millis, NodeId};

/// How long after a vote for a replica its master gets none, so that the two do not both win.
const HEAD_START: Millis = 500;

impl Cluster {
    pub(crate) fn hear_vote_request(&mut self, link: LinkId, request: &Header) {
        let (candidate, epoch) = (request.sender, request.current_epoch);
        let master = request.master.and_then(|master| self.member(master));
        let shard = master.map(|master| master.shard).filter(|_| request.knows_records);
        shard.into_iter().for_each(|shard| self.answer_with_claim(link, shard, epoch));
        if !self.is_voter(self.id()) && !shard.is_some_and(|shard| self.is_arbiter_of(shard)) {
            return;
        }
        // Its last heartbeat may be older than its role.
        if request.master.is_some() {
            self.hear_role(request, None);
        }
        let judged = self.judge(link, request).and_then(|master| {
            let is_granted = shard.is_none_or(|shard| self.send_vote(link, shard, epoch));
            is_granted.then_some(master).ok_or("its shard has had a vote in that term")
        });
        match judged {
            Ok(master) => {
                tracing::info!("voting for {} in epoch {epoch}", self.nodes[&candidate]);
                self.failover.last_vote_epoch = epoch;
                self.failover.votes_given.retain(|id, _| self.nodes.contains_key(id));
                self.failover.votes_given.insert(master, (candidate, self.now));
                self.pending.save = true;
                self.send(vec![link], Body::Vote);
            }
            Err(reason) => {
                tracing::info!("no vote for {} in epoch {epoch}: {reason}", self.nodes[&candidate]);
                // The protocol has no refusal, but a heartbeat shows a candidate that it is behind.
                self.tell(|node| node.id == candidate, &[]);
            }
        }
    }

    pub(crate) fn has_just_backed_heir(&self, master: NodeId) -> bool {
        self.failover.votes_given.get(&master).is_some_and(|&(_, at)| self.now < at + HEAD_START)
    }

    /// Gives the master that the candidate may replace, or why it may not.
    fn judge(&mut self, link: LinkId, request: &Header) -> Result<NodeId, &'static str> {
        if !self.correct(link, request).is_empty() {
            return Err("there is a later claim to its slots");
        }
        let candidate = &self.nodes[&request.sender];
        let master = self.master_of(candidate).ok_or("it is not a replica of a known master")?;
        let is_yielding = master.id == self.id() && self.failover.yielding.is_some();
        let backs_rival = self.failover.votes_given.get(&master.id).is_some_and(|&(backed, at)| {
            backed != candidate.id && self.now < at + 2 * self.config.node_timeout
        });
        if request.current_epoch < self.current_epoch {
            Err("a later epoch has begun")
        } else if request.current_epoch <= self.failover.last_vote_epoch {
            Err("this node has voted in that epoch")
        } else if request.is_forced {
            Ok(master.id)
        } else if !master.has_failed() && !is_yielding {
            Err("its master has not failed")
        } else if backs_rival && !request.is_bound && self.promise_of(master.shard).is_none() {
            // Under the promise the rival may be no member, even if no record has reached this node.
            Err("another replica of its master has just had this node's vote")
        } else {
            Ok(master.id)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bus::Message;
    use crate::nodes_conf::tests::load;
    use crate::{Action, Config};

    /// Two masters have failed, and the first has two replicas.
    const FILE: &str = "
        <a> :1@1 myself,master - 0 0 1 connected 0
        <b> ::1:2@2 master,fail - 0 0 2 connected 1
        <c> ::1:3@3 slave <b> 0 0 2 connected
        <1> ::1:4@4 slave <b> 0 0 2 connected
        <d> ::1:5@5 master,fail - 0 0 3 connected 2
        <e> ::1:6@6 slave <d> 0 0 3 connected";
    const REPLICA: &str = "::1:3@3";
    const RIVAL: &str = "::1:4@4";
    const OTHER_SHARD: &str = "::1:6@6";

    /// Has a replica ask as Redis would, in any epoch. Gives the file that was saved with the vote.
    fn ask(
        voter: &mut Cluster,
        replica: &str,
        epoch: u64,
        change: fn(&mut Header),
    ) -> Option<String> {
        let file =
            FILE.replace("myself,", "").replace(&format!("{replica} slave"), ":0@0 myself,slave");
        let mut header = Header { current_epoch: epoch, ..load(&file).unwrap().header() };
        change(&mut header);
        let ip = "::1".parse().unwrap();
        let link = voter.accept(ip, ip, 0);
        voter.receive(link, &Message { header: Some(header), body: Body::VoteRequest }, 0);
        let (mut saved, mut vote) = (None, None);
        while let Some(action) = voter.poll() {
            match action {
                Action::Save => saved = Some(voter.nodes_conf()),
                Action::Send(_, message) if message.body == Body::Vote => vote = saved.clone(),
                _ => {}
            }
        }
        vote
    }

    #[test]
    fn an_epoch_gets_one_vote_even_across_a_restart() {
        let mut voter = load(FILE).unwrap();
        let saved = ask(&mut voter, REPLICA, 5, |_| {}).unwrap();
        assert_eq!(ask(&mut voter, OTHER_SHARD, 5, |_| {}), None);
        let mut voter = Cluster::load(saved.as_bytes(), Config::on_port(1), 0, 0).unwrap();
        assert_eq!(ask(&mut voter, OTHER_SHARD, 5, |_| {}), None);
        assert!(ask(&mut voter, OTHER_SHARD, 6, |_| {}).is_some());
    }

    #[test]
    fn a_voter_keeps_to_one_replica_of_a_master_unless_another_is_forced_or_under_the_promise() {
        let mut voter = load(FILE).unwrap();
        assert!(ask(&mut voter, REPLICA, 5, |_| {}).is_some());
        assert_eq!(ask(&mut voter, RIVAL, 6, |_| {}), None);
        assert!(ask(&mut voter, REPLICA, 7, |_| {}).is_some());
        assert!(ask(&mut voter, RIVAL, 8, |header| header.is_forced = true).is_some());
        assert!(ask(&mut voter, REPLICA, 9, |header| header.is_bound = true).is_some());
    }

    #[test]
    fn a_request_that_is_out_of_date_or_needless_gets_no_vote() {
        let voter = || load(FILE).unwrap();
        assert_eq!(ask(&mut voter(), REPLICA, 2, |_| {}), None);
        assert_eq!(ask(&mut voter(), REPLICA, 5, |header| header.config_epoch = 1), None);
        assert_eq!(ask(&mut voter(), REPLICA, 5, |header| header.slots = (1..=2).into()), None);
        assert_eq!(ask(&mut load(&FILE.replace(",fail", "")).unwrap(), REPLICA, 5, |_| {}), None);
    }
}
