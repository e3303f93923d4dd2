//! A node of a cluster survives whatever comes over the bus, and can still report and save its view.
//!
//! A message is 2 KB of mostly slots, and means nothing unless it has a known id. So an input is not
//! the bytes themselves, but the choices for a series of messages, commands and waits. Each message
//! is encoded, may have some bytes damaged, and is decoded.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use bytes::BytesMut;
use cluster::bus::{
    Body, Claim, Extension, Flags, Gossip, Header, Message, News, Note, Publication, Topic, decode,
};
use cluster::{Action, Address, Cluster, Host, LinkId, Millis, NoKeys, NodeId, Progress, SlotSet};
use fastrand::Rng;
use replication::in_sync::{self, Arbiter, ArbiterId, Holding, Member, Record, Run, Stance};
use resp_proto::ReplyBuf;

use crate::mutation::EDGES;
use crate::nodes_conf::reload;
use crate::resp::whole_replies;

pub(crate) const START: Millis = 1_700_000_000_000;
const IP: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Three masters, a replica of the first, one of the second, and two strangers.
const NODES: u8 = 7;
const MAX_STEPS: usize = 40;

/// In these, `n` is a node, `s` a slot and `#` a number.
const COMMANDS: &[&str] = &[
    "meet 127.0.0.1 #",
    "meet 127.0.0.1 7005 17005",
    "forget n",
    "replicate n",
    "replicas n",
    "count-failure-reports n",
    "failover",
    "failover force",
    "failover takeover",
    "reset soft",
    "reset hard",
    "bumpepoch",
    "set-config-epoch #",
    "addslots s s",
    "delslots s",
    "addslotsrange s s",
    "delslotsrange s s",
    "flushslots",
    "setslot s migrating n",
    "setslot s importing n",
    "setslot s node n",
    "setslot s stable",
    "slot-stats slotsrange s s",
    "slot-stats orderby key-count limit #",
];

pub fn check(input: &[u8]) {
    run(input).check_reports();
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    // Small bytes make the usual choices.
    (0..rng.usize(2..300)).map(|_| rng.u8(..) >> rng.u8(..8)).collect()
}

pub fn edit(_: &mut Vec<u8>, _: &mut Rng) -> bool {
    false
}

pub(crate) fn run(input: &[u8]) -> Node {
    let choices = &mut Choices(input);
    let mut node = Node::new(reload(&first_file(choices.below(5))));
    for _ in 0..MAX_STEPS {
        match choices.below(8) {
            _ if choices.0.is_empty() => break,
            0..5 => node.hear(choices),
            5 => node.pass(choices.of(&[100, 600, 1100, 8000, 16_000, 70_000])),
            6 => node.command(&choices.command()),
            _ => node.lose_link(choices.below(u8::MAX).into()),
        }
    }
    node
}

pub(crate) fn id(number: u8) -> NodeId {
    NodeId::parse(&[b'a' + number % NODES; 40]).unwrap()
}

fn master_of(number: u8) -> Option<u8> {
    (3..5).contains(&number).then(|| number - 3)
}

fn slots_of(number: u8) -> SlotSet {
    let ranges = [0..=4999, 5000..=9999, 10_000..=16_383];
    ranges.into_iter().skip(number.into()).take(1).collect()
}

fn first_file(me: u8) -> String {
    let line = |number: u8| {
        let (master, port) = (master_of(number), 7000 + u16::from(number));
        let leader = master.unwrap_or(number);
        let role = master.map_or("master -".into(), |master| format!("slave {}", id(master)));
        let flag = if number == me { "myself," } else { "" };
        let address = format!("127.0.0.1:{port}@1{port},,shard-id={}", id(leader));
        let (epoch, slots) = (leader + 1, slots_of(number));
        format!("{} {address} {flag}{role} 0 0 {epoch} connected {slots}\n", id(number))
    };
    (0..5).map(line).collect()
}

/// A cluster's node and its replication, driven as the server drives them.
pub(crate) struct Node {
    pub cluster: Cluster,
    replication: replication::Node,
    now: Millis,
    /// Each with the port that it was opened to, or 0 if it was accepted.
    links: Vec<(LinkId, u16)>,
    /// The last that it asked to be stored, so that it can get answers that fit.
    record: Option<Record>,
}

impl Node {
    pub fn new(cluster: Cluster) -> Self {
        let mut replication = replication::Node::new(Default::default(), 0);
        replication.recall(replication.memo(), Holding::Everything);
        let mut node = Self { cluster, replication, now: START, links: Vec::new(), record: None };
        node.pass(0);
        node
    }

    pub fn pass(&mut self, time: Millis) {
        // A longer gap would be taken for a pause of the node itself.
        for step in (0..=time).step_by(4000).map(|passed| (time - passed).min(4000)) {
            self.now += step;
            self.cluster.tick(self.now);
            self.act();
        }
    }

    pub fn check_reports(&mut self) {
        for name in ["info", "nodes", "slots", "shards", "links"] {
            self.command(&[name.into()]);
        }
        reload(&self.cluster.nodes_conf());
    }

    fn command(&mut self, words: &[String]) {
        let mut out = ReplyBuf::default();
        let is_done = self.cluster.command(words, &NoKeys, &mut out, self.now).is_ok();
        assert_eq!(whole_replies(&out.drain()).len(), usize::from(is_done));
        self.act();
    }

    fn lose_link(&mut self, nth: usize) {
        if let Some(at) = nth.checked_rem(self.links.len()) {
            self.cluster.link_lost(self.links.remove(at).0, self.now);
            self.act();
        }
    }

    fn hear(&mut self, choices: &mut Choices<'_>) {
        let sender = choices.below(NODES);
        let message = Message {
            header: Some(choices.header(sender)),
            body: choices.body(self.record.as_ref()),
        };
        let mut wire = BytesMut::from(&message.encode()[..]);
        choices.damage(&mut wire);
        let Ok(Some(message)) = decode(&mut wire) else { return };

        let port = if choices.is_odd() { 0 } else { 7000 + u16::from(sender) };
        let opened = self.links.iter().find(|link| link.1 == port).map(|link| link.0);
        let link = opened.unwrap_or_else(|| {
            let link = self.cluster.accept(IP, IP, self.now);
            self.links.push((link, 0));
            link
        });
        self.cluster.receive(link, &message, self.now);
        self.act();
    }

    fn act(&mut self) {
        let Self { cluster, replication, now, links, record } = self;
        while let Some(action) = cluster.poll() {
            match action {
                Action::Connect(link, address) => {
                    links.push((link, address.port));
                    cluster.link_opened(link, *now);
                }
                Action::Close(closed) => links.retain(|link| link.0 != closed),
                Action::Consult => cluster.consult(replication, *now),
                Action::Adopt => {
                    let (standing, time) = (cluster.standing(), Duration::from_millis(*now));
                    _ = cluster.take_duty().carry_out(replication, time);
                    let progress = Progress::of(&replication.standing(time), &standing, time);
                    cluster.observe(progress, *now);
                }
                Action::Send(_, message) => {
                    // A peer would close the link, and so on every link that was made anew.
                    let decoded = decode(&mut BytesMut::from(&message.encode()[..]));
                    assert!(matches!(decoded, Ok(Some(_))), "{decoded:?} of {message:?}");
                    if let Body::InSync(Note { topic: Topic::Store(sent), .. }) = message.body {
                        *record = Some(sent);
                    }
                }
                Action::Save | Action::DropKeys(_) | Action::Deliver(_) => {}
            }
            while replication.poll().is_some() {}
        }
    }
}

/// The rest of an input. Past its end every choice is the first.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().map_or(0, |&byte| byte)
    }

    fn below(&mut self, count: u8) -> u8 {
        self.byte() % count
    }

    /// Whether to do what a sound peer seldom would.
    fn is_odd(&mut self) -> bool {
        self.byte() >= 128
    }

    fn of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    fn several<T>(&mut self, mut choose: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(4)).map(|_| choose(self)).collect()
    }

    fn number(&mut self) -> u64 {
        match usize::from(self.byte()) {
            small @ ..192 => small as u64 % 12,
            large => EDGES[large % EDGES.len()] as u64,
        }
    }

    fn id(&mut self) -> NodeId {
        id(self.byte())
    }

    fn slots(&mut self) -> SlotSet {
        let bits = self.byte();
        let ranges = [0..=0, 1..=4999, 5000..=5000, 5001..=9999, 10_000..=16_382, 16_383..=16_383];
        (0..).zip(ranges).filter(|(bit, _)| bits >> bit & 1 == 1).map(|it| it.1).collect()
    }

    fn address(&mut self, number: u8) -> Address {
        let port = 7000 + u16::from(number);
        let usual = Address { host: IP.into(), port, tls_port: 0, bus_port: port + 10_000 };
        if !self.is_odd() {
            return usual;
        }
        let host =
            Host::parse(self.of(&["", "::1", "example.test"]).as_bytes()).unwrap_or_default();
        let [port, tls_port, bus_port] = [(); 3].map(|()| self.of(&[0, 7000, 17_001, u16::MAX]));
        Address { host, port, tls_port, bus_port }
    }

    fn flags(&mut self, number: u8) -> Flags {
        let role = if master_of(number).is_some() { 2 } else { 1 };
        Flags(role ^ if self.is_odd() { u16::from_le_bytes([self.byte(), self.byte()]) } else { 0 })
    }

    fn header(&mut self, sender: u8) -> Header {
        let (marks, leader) = (self.byte(), master_of(sender).unwrap_or(sender));
        let has = |bit: u8| marks >> bit & 1 == 1;
        Header {
            sender: id(sender),
            address: self.address(sender),
            flags: self.flags(sender),
            master: if has(7) { has(4).then(|| self.id()) } else { master_of(sender).map(id) },
            current_epoch: self.number(),
            config_epoch: if has(6) { self.number() } else { u64::from(leader) + 1 },
            slots: if has(5) { self.slots() } else { slots_of(leader) },
            offset: self.number(),
            is_up: true,
            is_paused: has(3),
            is_forced: has(2),
            reads_extensions: !has(1),
            knows_records: !has(0),
            is_bound: self.is_odd(),
        }
    }

    fn body(&mut self, asked: Option<&Record>) -> Body {
        match self.below(14) {
            0..3 => Body::Pong(self.news()),
            3 => Body::Ping(self.news()),
            4 => Body::Meet(self.news()),
            5 => Body::Fail(self.id()),
            6 => Body::VoteRequest,
            7 => Body::Vote,
            8 => {
                Body::Update(Claim { owner: self.id(), epoch: self.number(), slots: self.slots() })
            }
            9 => Body::StartManualFailover,
            10 => {
                let (channel, payload) = ("news".into(), "text".into());
                Body::Publish(Publication { is_sharded: self.is_odd(), channel, payload })
            }
            _ => Body::InSync(Note { shard: self.id(), topic: self.topic(asked) }),
        }
    }

    fn news(&mut self) -> News {
        let gossip = self.several(|it| {
            let (number, second) = (it.below(NODES), (START / 1000) as u32);
            let (address, flags) = (it.address(number), it.flags(number));
            let [awaited_since, answered_at] =
                [(); 2].map(|()| it.of(&[0, second, second + 20, u32::MAX]));
            Gossip { id: id(number), address, flags, awaited_since, answered_at }
        });
        let extensions = self.several(|it| match it.below(4) {
            0 => Extension::Shard(it.id()),
            1 => Extension::Hostname(it.of(&["", "example.test"]).into()),
            2 => Extension::HumanName(it.of(&["", "name"]).into()),
            _ => Extension::Forgotten(it.id(), it.number()),
        });
        News { gossip, extensions }
    }

    fn topic(&mut self, asked: Option<&Record>) -> Topic {
        match self.below(5) {
            0 => Topic::Stored(self.arbiter(asked)),
            1 => Topic::Vote(self.arbiter(asked)),
            2 => Topic::Store(self.record()),
            3 => Topic::Ask(self.number()),
            _ => {
                let [election, run, term, offset] = [(); 4].map(|()| self.number());
                let holding = self.of(&[Holding::Everything, Holding::Nothing]);
                let stance =
                    self.of(&[Stance::Following, Stance::Waiting, Stance::Leading, Stance::Free]);
                Topic::Claim(
                    election,
                    in_sync::Claim { run: Run(run), term, stance, holding, offset },
                )
            }
        }
    }

    fn arbiter(&mut self, asked: Option<&Record>) -> Arbiter {
        let record = if self.is_odd() { Some(self.record()) } else { asked.cloned() };
        let text = record.iter().fold(self.number().to_string(), |term, it| format!("{term}/{it}"));
        Arbiter::parse(&text).unwrap_or_default()
    }

    fn record(&mut self) -> Record {
        let member = |it: &mut Self| Member::new(it.id().as_str(), Run(it.number()));
        let arbiter = |it: &mut Self| ArbiterId::of(it.id().as_str().as_bytes());
        Record {
            term: self.number(),
            version: self.number(),
            is_async: self.is_odd(),
            master: member(self),
            replicas: self.several(member).into_iter().collect(),
            arbiters: self.several(arbiter).into_iter().collect(),
            outgoing: self.several(arbiter).into_iter().collect(),
        }
    }

    /// Changes bytes before the slots and after them, and then perhaps the length.
    fn damage(&mut self, wire: &mut BytesMut) {
        while self.byte() >= 192 {
            let (near, far) = (usize::from(self.byte()), usize::from(self.below(4)) * 256);
            let at = if far == 768 { near } else { 2128 + (far + near) % (wire.len() - 2128) };
            wire[at] = self.byte();
        }
        if self.byte() >= 240 {
            wire.resize(self.of(&[0, wire.len() - 128]) + usize::from(self.byte()) + 8, 0);
            let len = wire.len() as u32;
            wire[4..8].copy_from_slice(&len.to_be_bytes());
        }
    }

    fn command(&mut self) -> Vec<String> {
        let words = self.of(COMMANDS).split(' ').map(|word| match word {
            "n" => self.id().to_string(),
            "s" => self.of(&[0, 1, 5000, 16_383, 16_384]).to_string(),
            "#" => (self.number() as i64).to_string(),
            _ => word.into(),
        });
        words.collect()
    }
}
