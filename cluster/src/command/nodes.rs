//! The subcommands that change who is in the cluster, and in which role.

use std::net::IpAddr;

use resp_proto::parse_int;

use super::{Outcome, Refusal, Server, integer, shown};
use crate::config::BUS_PORT_OFFSET;
use crate::failover::Manner;
use crate::node::Role;
use crate::ownership::Moves;
use crate::{Action, Address, Cluster, NodeId, SLOTS};

pub(super) fn manner(word: Option<&[u8]>) -> Outcome<Manner> {
    match word.map(<[u8]>::to_ascii_lowercase).as_deref() {
        None => Ok(Manner::Agreed),
        Some(b"force") => Ok(Manner::Force),
        Some(b"takeover") => Ok(Manner::Takeover),
        Some(_) => Err(Refusal::Syntax),
    }
}

impl Cluster {
    pub(super) fn meet(&mut self, host: &[u8], port: &[u8], bus_port: Option<&[u8]>) -> Outcome {
        let number = |word, which| parse_int(word).ok_or_else(|| Refusal::Port(which, shown(word)));
        let base = number(port, "base")?;
        let bus = bus_port
            .map_or(Ok(base.saturating_add(BUS_PORT_OFFSET.into())), |word| number(word, "bus"))?;
        let usable = |port| u16::try_from(port).ok().filter(|&port| port > 0);
        let ip = str::from_utf8(host).ok().and_then(|text| text.parse::<IpAddr>().ok());
        let (Some(ip), Some(port), Some(bus_port)) = (ip, usable(base), usable(bus)) else {
            return Err(Refusal::Address(shown(host), shown(port)));
        };
        let address = Address { host: ip.into(), port, tls_port: 0, bus_port };
        self.start_handshake(address.swapped_if(self.config.is_bus_tls), true);
        Ok(())
    }

    pub(super) fn forget_named(&mut self, word: &[u8]) -> Outcome {
        // Gossip may have done it already, while a tool was going from node to node.
        let is_done = NodeId::parse(word).is_some_and(|id| self.forgotten.contains_key(&id));
        match self.named(word).map(|node| node.id) {
            Err(_) if is_done => {}
            Ok(id) if id == self.id() => return Err(Refusal::ForgetMyself),
            Ok(id) if Some(id) == self.master() => return Err(Refusal::ForgetMaster),
            id => self.forget_everywhere(id?),
        }
        Ok(())
    }

    pub(super) fn replicate(&mut self, word: &[u8], server: &dyn Server) -> Outcome {
        let master = self.named(word)?;
        if master.handshake.is_some() {
            return Err(Refusal::UnknownNode(shown(word)));
        } else if master.id == self.id() {
            return Err(Refusal::ReplicateMyself);
        } else if !master.is_master() {
            return Err(Refusal::ReplicateReplica);
        } else if self.me().is_master() && (self.is_voter(self.id()) || server.has_keys()) {
            return Err(Refusal::ReplicateWithData);
        }
        self.follow(master.id);
        Ok(())
    }

    pub(super) fn reset(&mut self, how: Option<&[u8]>, server: &dyn Server) -> Outcome {
        let is_hard = match how.map(<[u8]>::to_ascii_lowercase).as_deref() {
            None | Some(b"soft") => false,
            Some(b"hard") => true,
            Some(_) => return Err(Refusal::Syntax),
        };
        if self.me().is_master() && server.has_keys() {
            return Err(Refusal::ResetWithKeys);
        } else if !self.me().is_master() {
            self.actions.push_back(Action::DropKeys((0..=SLOTS - 1).into()));
        }
        self.set_role(self.id(), Role::Master);
        self.assign(&self.slots.assigned().clone(), None);
        while self.nodes.len() > 1 {
            self.remove_node(self.nodes[1].id);
        }
        self.forgotten.clear();
        self.moves = Moves::default();
        self.failover.stand_down(None);
        self.in_sync.arbiters.clear();
        self.leave_promise();
        let mut me = self.me().clone();
        me.shard = NodeId::random(&mut self.rng);
        if is_hard {
            me.id = NodeId::random(&mut self.rng);
            (me.epoch, self.current_epoch, self.failover.last_vote_epoch) = (0, 0, 0);
        }
        tracing::warn!("this node has left its cluster, and is {}", me.id);
        self.nodes = [(me.id, me)].into_iter().collect();
        self.note_own_change();
        Ok(())
    }

    pub(super) fn set_config_epoch(&mut self, word: &[u8]) -> Outcome {
        let number = integer(word)?;
        let epoch = number.try_into().map_err(|_| Refusal::NegativeEpoch(number))?;
        if self.nodes.len() > 1 {
            return Err(Refusal::EpochInCompany);
        } else if self.me().epoch != 0 {
            return Err(Refusal::EpochIsSet);
        }
        (self.nodes[0].epoch, self.current_epoch) = (epoch, self.current_epoch.max(epoch));
        self.note_own_change();
        Ok(())
    }
}
