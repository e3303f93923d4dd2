//! One monitored master, with its replicas and the other Sentinels (*peers*) that watch it.
//!
//! What is heard only updates the instances. [`Group::advance`] then draws every conclusion, so no
//! step depends on which message came last.

mod arbitration;
mod discovery;
mod election;
mod failover;
mod handover;
mod health;
mod knocks;
mod repair;
mod rights;
mod selection;

use std::net::IpAddr;
use std::ops::{Index, IndexMut};

use arbitration::Arbitration;
use election::Ballot;
pub use election::Opinion;
pub use failover::Cause;
use failover::Failover;
use knocks::Knocks;
use resp_proto::Frame;

use crate::address::Address;
use crate::config::{GroupConfig, Policy};
use crate::context::Context;
use crate::instance::Instance;
use crate::link::Request;
use crate::report::Role;
use crate::{Epoch, Level, LinkId, Millis};

/// As in Redis, whoever looks straight after a reset sees that the replicas are forgotten.
const REST_AFTER_RESET: Millis = 20;

#[derive(Debug)]
pub struct Group {
    pub id: u64,
    pub name: String,
    pub policy: Policy,
    /// The epoch of the failover that chose [`Self::current_master`].
    pub config_epoch: Epoch,
    pub members: Members,
    /// Since when a quorum has seen the master down.
    pub objectively_down_since: Option<Millis>,
    ballot: Ballot,
    pub arbitration: Arbitration,
    knocks: Knocks,
    /// The one that this Sentinel leads, or hopes to.
    pub failover: Option<Failover>,
    /// When it must next advance, though nothing be heard.
    pub wake_at: Millis,
}

#[derive(Debug)]
pub struct Members {
    pub master: Instance,
    /// None is removed while there is a failover, which knows them by their indexes.
    pub replicas: Vec<Instance>,
    pub peers: Vec<Instance>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Who {
    Master,
    Replica(usize),
    Peer(usize),
}

impl Members {
    pub fn all(&self) -> impl Iterator<Item = Who> + use<> {
        let (replicas, peers) = (0..self.replicas.len(), 0..self.peers.len());
        [Who::Master].into_iter().chain(replicas.map(Who::Replica)).chain(peers.map(Who::Peer))
    }

    /// Whose link that is, and whether it is the one for hellos.
    fn owner(&self, link: LinkId) -> Option<(Who, bool)> {
        let who =
            self.all().find(|&who| self[who].commands.is(link) || self[who].hellos.is(link))?;
        Some((who, self[who].hellos.is(link)))
    }
}

impl Index<Who> for Members {
    type Output = Instance;

    fn index(&self, who: Who) -> &Instance {
        match who {
            Who::Master => &self.master,
            Who::Replica(index) => &self.replicas[index],
            Who::Peer(index) => &self.peers[index],
        }
    }
}

impl IndexMut<Who> for Members {
    fn index_mut(&mut self, who: Who) -> &mut Instance {
        match who {
            Who::Master => &mut self.master,
            Who::Replica(index) => &mut self.replicas[index],
            Who::Peer(index) => &mut self.peers[index],
        }
    }
}

impl Group {
    pub fn new(cx: &mut Context, config: GroupConfig) -> Self {
        let id = cx.next_serial();
        let master = Instance::new(cx, id, Role::Master, config.master);
        let mut group = Self {
            id,
            name: config.name,
            policy: config.policy,
            config_epoch: config.config_epoch,
            members: Members { master, replicas: Vec::new(), peers: Vec::new() },
            objectively_down_since: None,
            ballot: Ballot::new(config.leader_epoch),
            arbitration: Arbitration::new(config.arbiter, config.leader_epoch),
            knocks: Knocks::default(),
            failover: None,
            wake_at: 0,
        };
        cx.epoch = cx.epoch.max(config.config_epoch).max(config.leader_epoch);
        for address in config.replicas {
            group.add_replica(cx, address);
        }
        for (address, id) in config.peers {
            group.add_peer(cx, address, &id);
        }
        let quorum = format!(" quorum {}", group.policy.quorum);
        group.tell_more(cx, Level::Warning, "+monitor", Who::Master, &quorum);
        group
    }

    pub fn config(&self, cx: &Context) -> GroupConfig {
        let (members, master) = (&self.members, self.current_master());
        let replicas = members.all().filter(|&who| who != master && !matches!(who, Who::Peer(_)));
        let peer = |peer: &Instance| (cx.saved(&peer.address), peer.report.run_id.clone());
        GroupConfig {
            name: self.name.clone(),
            master: cx.saved(&members[master].address),
            policy: self.policy.clone(),
            config_epoch: self.config_epoch,
            leader_epoch: self.ballot.epoch(),
            replicas: replicas.map(|who| cx.saved(&members[who].address)).collect(),
            peers: members.peers.iter().map(peer).collect(),
            arbiter: match self.foreign_part() {
                Some(_) => Default::default(),
                None => self.arbitration.arbiter.clone(),
            },
        }
    }

    /// The node that clients are sent to. Late in a failover it is still listed as a replica.
    pub fn current_master(&self) -> Who {
        self.failover.as_ref().and_then(Failover::promoted).unwrap_or(Who::Master)
    }

    pub fn current_address(&self) -> &Address {
        &self.members[self.current_master()].address
    }

    /// Does all that is due.
    pub fn advance(&mut self, cx: &mut Context) {
        cx.wake_at = Millis::MAX;
        for who in self.members.all() {
            self.members[who].keep_in_touch(cx, &self.policy);
        }
        if cx.tilt_since.is_none() {
            self.judge_health(cx);
            self.judge_term(cx);
            self.stand_if_due(cx);
            while self.step_failover(cx) {}
            self.ask_peers(cx);
        }
        for who in self.members.all() {
            self.greet(cx, who);
            if let Some(period) = self.info_period(cx, who) {
                self.members[who].poll_info(cx, &self.policy, period);
            }
        }
        self.arbitrate(cx);
        self.knock(cx);
        self.wake_at = cx.wake_at;
    }

    pub fn note_open(&mut self, cx: &mut Context, link: LinkId, near_ip: IpAddr) {
        let Some((who, is_for_hellos)) = self.members.owner(link) else {
            return self.note_knock_open(cx, link, near_ip);
        };
        let instance = &mut self.members[who];
        if is_for_hellos { &mut instance.hellos } else { &mut instance.commands }
            .note_open(near_ip);
        instance.introduce(cx, &self.policy, is_for_hellos);
    }

    pub fn note_closed(&mut self, cx: &mut Context, link: LinkId) {
        let Some((who, is_for_hellos)) = self.members.owner(link) else {
            return self.knocks.note_closed(link);
        };
        let instance = &mut self.members[who];
        let (link, kind) = match is_for_hellos {
            true => (&mut instance.hellos, "-pubsub-link-reconnection"),
            false => (&mut instance.commands, "-cmd-link-reconnection"),
        };
        let was_up = link.is_up();
        link.note_closed();
        if was_up {
            self.tell(cx, Level::Debug, kind, who);
        }
    }

    /// Takes a frame, and gives its payload if it is a hello, which may concern any group.
    pub fn hear<'f>(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        frame: &'f Frame,
    ) -> Option<&'f [u8]> {
        let Some((who, is_for_hellos)) = self.members.owner(link) else {
            self.hear_knock(cx, link, frame);
            return None;
        };
        let instance = &mut self.members[who];
        if is_for_hellos {
            if instance.hellos.note_frame(cx.now) == Some(Request::Subscribe) {
                instance.is_refused_hellos = matches!(frame, Frame::Error(_));
            }
            let Frame::Array(parts) = frame else { return None };
            let [kind, _, payload] = &parts[..] else { return None };
            return payload.as_bytes().filter(|_| kind.as_bytes() == Some(b"message"));
        }
        let request = instance.commands.note_frame(cx.now)?;
        self.review_rights(cx, who, request, frame);
        let instance = &mut self.members[who];
        match (request, frame) {
            (Request::Ping, _) => instance.hear_pong(cx, &self.policy, frame),
            (Request::Info(serial), Frame::Bulk(text)) => self.hear_info(cx, who, serial, text),
            (Request::Opinion { config_epoch, election }, _)
                if config_epoch == self.config_epoch =>
            {
                self.hear_opinion(cx, who, election, frame);
            }
            (Request::Make, Frame::Bulk(text)) => {
                let mut lines = text.split(|&byte| byte == b'\n');
                instance.report.is_ours =
                    Some(lines.any(|it| it.starts_with(b"cinnabar_version:")));
            }
            (Request::Poll { config_epoch }, _) if config_epoch == self.config_epoch => {
                self.hear_poll(cx, who, frame);
            }
            (Request::Pause, Frame::Error(error)) => self.hear_pause_refused(cx, error),
            (Request::Order, Frame::Error(error)) => self.warn_of_refusal(cx, who, error),
            (Request::Order, Frame::Array(results)) => {
                for result in results {
                    if let Frame::Error(error) = result {
                        self.warn_of_refusal(cx, who, error);
                    }
                }
            }
            _ => {}
        }
        None
    }

    fn warn_of_refusal(&self, cx: &mut Context, who: Who, error: &[u8]) {
        // The error for an unknown command quotes its arguments, which may be a password.
        let error = String::from_utf8_lossy(&error[..error.len().min(200)]);
        let error =
            error.split(", with args").next().unwrap_or_default().replace(char::is_control, " ");
        cx.warn(format!("{} refused a command: {error}", self.describe(cx, who)));
    }

    pub fn restart_links(&mut self, cx: &mut Context, of: impl Fn(Who) -> bool) {
        if of(self.current_master()) {
            self.knocks.close(cx);
        }
        for who in self.members.all().filter(|&who| of(who)) {
            self.members[who].restart_links(cx);
        }
    }

    /// Ends all dealings with the instances.
    pub fn close(&mut self, cx: &mut Context) {
        self.undo_handover(cx);
        self.restart_links(cx, |_| true);
    }

    /// Forgets the replicas, the peers and any failover. The last vote stands.
    pub fn reset(&mut self, cx: &mut Context) {
        self.close(cx);
        let mut master = Instance::new(cx, self.id, Role::Master, self.current_address().clone());
        master.commands.rests_until = cx.now + REST_AFTER_RESET;
        self.members = Members { master, replicas: Vec::new(), peers: Vec::new() };
        self.forget_outage();
        self.arbitration.listen_again();
        self.tell(cx, Level::Warning, "+reset-master", Who::Master);
    }

    fn forget_outage(&mut self) {
        (self.failover, self.objectively_down_since) = (None, None);
        self.ballot.stop_holding_back();
        self.arbitration.start_term();
        // It may be from before the election.
        (self.members.master.report.claim, self.members.master.info_asked_at) = (None, None);
        self.members.peers.iter_mut().for_each(|peer| peer.opinion.forget_outage());
    }
}

/// Events.
impl Group {
    fn describe(&self, cx: &Context, who: Who) -> String {
        let (instance, master) = (&self.members[who], cx.spaced(&self.members.master.address));
        if who == Who::Master {
            return format!("master {} {master}", self.name);
        }
        let (role, name, address) = (instance.role.name(), instance.name(cx), &instance.address);
        format!("{role} {name} {} @ {} {master}", cx.spaced(address), self.name)
    }

    pub fn tell(&self, cx: &mut Context, level: Level, kind: &'static str, who: Who) {
        self.tell_more(cx, level, kind, who, "");
    }

    pub fn tell_more(
        &self,
        cx: &mut Context,
        level: Level,
        kind: &'static str,
        who: Who,
        more: &str,
    ) {
        self.emit(cx, level, kind, self.describe(cx, who) + more);
    }

    fn emit(&self, cx: &mut Context, level: Level, kind: &'static str, text: String) {
        if let (Level::Warning, Some(script)) = (level, &self.policy.notification_script) {
            cx.queue_script(script, [kind.into(), text.clone()]);
        }
        cx.emit(level, kind, text);
    }

    /// Runs the script that tells clients of a new master. `part` is `leader` or `observer`.
    fn tell_clients(&self, cx: &mut Context, part: &str, from: &Address, to: &Address) {
        if let Some(script) = &self.policy.reconfig_script {
            let addresses = [from, to].map(|it| [cx.announced(it), it.port.to_string()]);
            let lead = [&self.name, part, "start"].map(String::from);
            cx.queue_script(script, lead.into_iter().chain(addresses.into_iter().flatten()));
        }
    }
}
