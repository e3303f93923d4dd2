//! Learning of replicas from the master's `INFO`, and of peers and new masters from hellos.

use super::{Group, Who};
use crate::address::Address;
use crate::context::Context;
use crate::hello::Hello;
use crate::instance::Instance;
use crate::link::Request;
use crate::report::Role;
use crate::{HELLO_CHANNEL, Level, Millis};

/// The most replicas, and the most peers, of one master. Each costs connections.
const MAX_INSTANCES: usize = 256;

impl Group {
    pub(super) fn find_node(&self, cx: &Context, address: &Address) -> Option<Who> {
        let mut nodes = self.members.all().filter(|who| !matches!(who, Who::Peer(_)));
        nodes.find(|&who| cx.is_same(&self.members[who].address, address))
    }

    pub(super) fn add_replica(&mut self, cx: &Context, address: Address) -> Option<Who> {
        let index = self.members.replicas.len();
        (index < MAX_INSTANCES && self.find_node(cx, &address).is_none()).then(|| {
            self.members.replicas.push(Instance::new(cx, self.id, Role::Replica, address));
            Who::Replica(index)
        })
    }

    pub(super) fn add_peer(&mut self, cx: &Context, address: Address, id: &str) -> Option<Who> {
        let peers = &mut self.members.peers;
        // One Sentinel under two entries would have two votes.
        let is_it =
            |peer: &Instance| peer.report.run_id == id || cx.is_same(&peer.address, &address);
        (peers.len() < MAX_INSTANCES && id != cx.id && !peers.iter().any(is_it)).then(|| {
            let mut peer = Instance::new(cx, self.id, Role::Sentinel, address);
            peer.report.run_id = id.into();
            peers.push(peer);
            Who::Peer(peers.len() - 1)
        })
    }

    /// How often to ask a node for `INFO`.
    pub(super) fn info_period(&self, cx: &Context, who: Who) -> Option<Millis> {
        let (node, master) = (&self.members[who], &self.members.master);
        let is_settled = match who {
            Who::Peer(_) => return None,
            Who::Master => node.report.role == Role::Master,
            Who::Replica(_) => node.report.is_link_up && node.follows(cx, &master.address),
        };
        let is_calm = is_settled && self.failover.is_none() && !master.is_down();
        Some(if is_calm { cx.timing.info_period } else { cx.timing.info_period.min(1000) })
    }

    pub(super) fn hear_info(&mut self, cx: &mut Context, who: Who, serial: u64, text: &[u8]) {
        let node = &mut self.members[who];
        let (old_run_id, old_role) = (node.report.run_id.clone(), node.report.role);
        let listed = node.hear_info(cx, serial, text);
        let (role, is_as_meant) = (node.report.role, node.report.role == node.role);
        if !old_run_id.is_empty() && old_run_id != node.report.run_id {
            if who == Who::Master && self.policy.reboot_down_after > 0 {
                node.rebooted_at = Some(cx.now);
            }
            self.tell(cx, Level::Notice, "+reboot", who);
        }
        if role != old_role {
            let kind = if is_as_meant { "+role-change" } else { "-role-change" };
            let more = format!(" new reported role is {}", role.name());
            self.tell_more(cx, Level::Verbose, kind, who, &more);
        }
        if who != Who::Master {
            return self.repair(cx, who);
        }
        for address in listed {
            if cx.can_place(&address)
                && let Some(replica) = self.add_replica(cx, address)
            {
                self.tell(cx, Level::Notice, "+slave", replica);
                cx.saves.note_change();
            }
        }
    }

    /// A host name has a new address.
    pub fn follow_names(&mut self, cx: &mut Context) {
        for who in self.members.all() {
            let Instance { commands, hellos, address, .. } = &mut self.members[who];
            commands.follow(cx, address);
            hellos.follow(cx, address);
        }
        // It may be the name of a replica that the master has listed.
        self.members.master.info_asked_at = None;
        // A node that was known both by name and by number is one node.
        for index in (0..self.members.replicas.len()).rev().filter(|_| self.failover.is_none()) {
            if self.find_node(cx, &self.members.replicas[index].address)
                != Some(Who::Replica(index))
            {
                self.members.replicas.remove(index).restart_links(cx);
                cx.saves.note_change();
            }
        }
    }

    pub(super) fn greet(&mut self, cx: &mut Context, who: Who) {
        // A paused master would hold the hello, and behind it the commands that end the pause.
        if who == Who::Master && self.is_handing_over() {
            return;
        }
        let instance = &self.members[who];
        let Some(near_ip) = instance.commands.near_ip() else { return };
        if instance.awaits(Request::Hello)
            || !cx.is_time_for(instance.greeted_at, cx.timing.publish_period)
        {
            return;
        }
        let (options, master) = (&cx.options, self.current_address());
        let hello = Hello {
            from: Address {
                host: options.announce_ip.clone().unwrap_or_else(|| near_ip.to_string()),
                port: if options.announce_port == 0 {
                    cx.surroundings.port
                } else {
                    options.announce_port
                },
            },
            id: &cx.id,
            epoch: cx.epoch,
            name: &self.name,
            master: Address { host: cx.announced(master), port: master.port },
            config_epoch: self.config_epoch,
        }
        .to_string();
        let instance = &mut self.members[who];
        instance.greeted_at = Some(cx.now);
        instance.send(cx, &self.policy, Request::Hello, &["PUBLISH", HELLO_CHANNEL, &hello]);
    }

    pub(super) fn greet_all_soon(&mut self) {
        self.members.all().for_each(|who| self.members[who].greeted_at = None);
    }

    /// Takes a hello about this master, and says whether its sender has moved to a new address.
    pub fn hear_hello(&mut self, cx: &mut Context, hello: &Hello<'_>) -> bool {
        let (peer, has_moved) = self.meet(cx, hello);
        self.raise_epoch(cx, hello.epoch.max(hello.config_epoch));
        if let Some(peer) = peer {
            self.members[peer].opinion.hello_at = cx.now;
        }
        if self.is_outranked(cx, hello) {
            self.adopt(cx, hello, peer);
        }
        has_moved
    }

    /// Finds or adds the sender of a hello, and says whether it has moved.
    fn meet(&mut self, cx: &mut Context, hello: &Hello<'_>) -> (Option<Who>, bool) {
        let known = self.find_peer(hello.id);
        if known.is_some_and(|who| cx.is_same(&self.members[who].address, &hello.from))
            || !cx.can_place(&hello.from)
        {
            return (known, false);
        }
        if known.is_some() {
            let Address { host, port } = &hello.from;
            let more = format!(" ip {host} port {port} for {}", hello.id);
            self.tell_more(cx, Level::Notice, "+sentinel-address-switch", Who::Master, &more);
        }
        let peer = self.place_peer(cx, hello);
        if let (Some(peer), None) = (peer, known) {
            self.tell(cx, Level::Notice, "+sentinel", peer);
        }
        (peer, known.is_some())
    }

    pub fn find_peer(&self, id: &str) -> Option<Who> {
        self.members.peers.iter().position(|peer| peer.report.run_id == id).map(Who::Peer)
    }

    /// Lists the sender of a hello, in place of any peer that had its id or its address.
    pub fn place_peer(&mut self, cx: &mut Context, hello: &Hello<'_>) -> Option<Who> {
        self.drop_peers_like(cx, hello);
        self.add_peer(cx, hello.from.clone(), hello.id).inspect(|_| _ = cx.saves.note_change())
    }

    /// Forgets the peers that have the id or the address of a hello's sender.
    pub fn drop_peers_like(&mut self, cx: &mut Context, hello: &Hello<'_>) {
        for index in (0..self.members.peers.len()).rev() {
            let peer = &self.members.peers[index];
            if peer.report.run_id != hello.id {
                if !cx.is_same(&peer.address, &hello.from) {
                    continue;
                }
                self.tell(cx, Level::Notice, "+sentinel-invalid-addr", Who::Peer(index));
            }
            self.members.peers.remove(index).restart_links(cx);
            cx.saves.note_change();
        }
    }

    /// Whether a hello has a newer master than ours.
    fn is_outranked(&self, cx: &mut Context, hello: &Hello<'_>) -> bool {
        if hello.config_epoch < self.config_epoch || hello.config_epoch == 0 {
            return false;
        }
        if self.find_node(cx, &hello.master).is_none() && !cx.can_place(&hello.master) {
            return false;
        }
        // Failovers that operators force at two Sentinels need no votes, so they can share an
        // epoch. Any rule will do that all apply alike.
        let order = |address| cx.ip_of(address).map(|ip| (ip, address.port));
        let wins_tie =
            || order(&hello.master).is_some_and(|it| Some(it) < order(self.current_address()));
        hello.config_epoch > self.config_epoch || wins_tie()
    }

    fn adopt(&mut self, cx: &mut Context, hello: &Hello<'_>, peer: Option<Who>) {
        self.config_epoch = hello.config_epoch;
        cx.saves.note_change();
        let old = self.members.master.address.clone();
        if cx.is_same(&old, &hello.master) {
            // The master has been away and back, and a failover from it is out of date.
            self.undo_handover(cx);
            return self.forget_outage();
        }
        if let Some(peer) = peer {
            self.tell(cx, Level::Warning, "+config-update-from", peer);
        }
        self.switch_master(cx, &hello.master);
        self.tell_clients(cx, "observer", &old, &hello.master);
    }

    /// Makes the node at another address the master, and the old master one of its replicas.
    pub(super) fn switch_master(&mut self, cx: &mut Context, address: &Address) {
        let new = match self.find_node(cx, address) {
            Some(Who::Replica(index)) => self.members.replicas.remove(index),
            _ => Instance::new(cx, self.id, Role::Master, address.clone()),
        };
        let old = std::mem::replace(&mut self.members.master, new);
        let (from, to) = (cx.spaced(&old.address), cx.spaced(&self.members.master.address));
        self.emit(cx, Level::Warning, "+switch-master", format!("{} {from} {to}", self.name));
        self.members.replicas.push(old);
        self.members.master.recast(cx, Role::Master);
        for index in 0..self.members.replicas.len() {
            self.members.replicas[index].recast(cx, Role::Replica);
            self.tell(cx, Level::Notice, "+slave", Who::Replica(index));
        }
        self.forget_outage();
        self.greet_all_soon();
        cx.saves.note_change();
        // Each instance is then watched in its new role.
        cx.is_due(cx.now + 1);
    }
}
