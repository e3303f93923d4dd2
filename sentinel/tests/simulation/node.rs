//! A model of a data node: what Sentinels can see of Redis, and a list of writes that it replicates.
//! Every sync is a full one, which is the worst case for losing writes.

use std::collections::BTreeSet;
use std::fmt::Write;

use resp_proto::Frame;
use simulator::{Disk, Event, Millis, NodeId, Socket};

use crate::world::{Data, Message, Network, PORT, Timer, host_of, node_at};

#[derive(Default)]
pub struct DataNode {
    id: NodeId,
    /// These two survive a restart.
    pub master: Option<NodeId>,
    pub writes: Vec<u32>,
    pub priority: u32,
    /// It answers these commands with an error, as under an ACL.
    pub refuses: &'static [&'static str],
    /// It says that it does these, and does not.
    pub ignores: &'static [&'static str],
    pub is_loading: bool,
    pub is_link_up: bool,
    run_id: u64,
    repl_id: u64,
    paused_until: Millis,
    link: Option<Socket>,
    link_lost_at: Option<Millis>,
    replicas: BTreeSet<Socket>,
    clients: BTreeSet<Socket>,
    subscribers: BTreeSet<Socket>,
}

impl Data for DataNode {
    fn handle(&mut self, net: &mut Network, event: Event<Message, Timer>) {
        self.react(net, event);
    }

    fn link(&self) -> Option<(NodeId, bool)> {
        self.master.map(|master| (master, self.is_link_up))
    }
}

impl DataNode {
    pub fn new(id: NodeId, master: Option<NodeId>) -> Self {
        Self { id, master, priority: 100, ..Self::default() }
    }

    /// Says whether the write is acknowledged.
    pub fn accept_write(&mut self, net: &mut Network, write: u32) -> bool {
        let accepts = self.master.is_none() && net.now() >= self.paused_until;
        if accepts {
            self.apply(net, write);
        }
        accepts
    }

    fn react(&mut self, net: &mut Network, event: Event<Message, Timer>) {
        match event {
            Event::Started(disk) => {
                let (writes, kept) =
                    (std::mem::take(&mut self.writes), Self::new(self.id, self.master));
                *self = Self {
                    priority: self.priority,
                    is_loading: self.is_loading,
                    refuses: self.refuses,
                    ignores: self.ignores,
                    ..kept
                };
                self.writes = if disk == Disk::Empty { Vec::new() } else { writes };
                (self.run_id, self.repl_id) = (net.rng().u64(..), net.rng().u64(..));
                self.tick(net);
            }
            Event::Timer(_) => self.tick(net),
            Event::Accepted { socket, .. } => _ = self.clients.insert(socket),
            Event::Closed(socket) | Event::Refused(socket) => {
                for sockets in [&mut self.replicas, &mut self.clients, &mut self.subscribers] {
                    sockets.remove(&socket);
                }
                if self.link == Some(socket) {
                    self.lose_link(net);
                }
            }
            Event::Received(socket, Message::Command(words)) => {
                let words = Vec::from_iter(words.iter().map(|word| str::from_utf8(word).unwrap()));
                let reply = self.answer(net, socket, &words);
                net.send(socket, Message::Reply(reply), 0);
            }
            Event::Received(socket, Message::Sync) if self.master.is_none() || self.is_link_up => {
                self.clients.remove(&socket);
                self.replicas.insert(socket);
                net.send(socket, Message::Snapshot(self.repl_id, self.writes.clone()), 0);
            }
            Event::Received(socket, Message::Sync) => net.close(socket),
            Event::Received(_, Message::Snapshot(repl_id, writes)) => {
                (self.repl_id, self.writes, self.is_link_up) = (repl_id, writes, true);
                self.drop_replicas(net);
            }
            Event::Received(_, Message::Write(write)) => self.apply(net, write),
            Event::Crashed
            | Event::Connected(_)
            | Event::Received(_, Message::Reply(_) | Message::Ack | Message::Replication(_)) => {}
        }
    }

    fn apply(&mut self, net: &mut Network, write: u32) {
        self.writes.push(write);
        self.replicas.iter().for_each(|&replica| net.send(replica, Message::Write(write), 0));
    }

    fn tick(&mut self, net: &mut Network) {
        match self.link {
            // This is how it learns that its master has lost power and come back.
            Some(link) => net.send(link, Message::Ack, 0),
            None => self.connect(net),
        }
        net.set_timer(self.id, 250, Timer::Tick);
    }

    fn connect(&mut self, net: &mut Network) {
        if let (Some(master), None) = (self.master, self.link) {
            let link = *self.link.insert(net.connect(self.id, master));
            net.send(link, Message::Sync, 0);
        }
    }

    fn lose_link(&mut self, net: &mut Network) {
        self.link.take().into_iter().for_each(|link| net.close(link));
        if std::mem::take(&mut self.is_link_up) {
            self.link_lost_at = Some(net.now());
        }
    }

    fn drop_replicas(&mut self, net: &mut Network) {
        std::mem::take(&mut self.replicas).into_iter().for_each(|replica| net.close(replica));
    }

    pub fn follow(&mut self, net: &mut Network, master: Option<NodeId>) {
        if std::mem::replace(&mut self.master, master) != master {
            self.lose_link(net);
            self.connect(net);
            if master.is_none() {
                self.repl_id = net.rng().u64(..);
                self.drop_replicas(net);
            }
        }
    }

    fn answer(&mut self, net: &mut Network, client: Socket, words: &[&str]) -> Frame {
        let is_among =
            |commands: &[&str]| commands.iter().any(|it| words.join(" ").starts_with(it));
        match *words {
            _ if is_among(self.refuses) => return Frame::Error("NOPERM not allowed".into()),
            _ if is_among(self.ignores) => {}
            ["PING"] if self.is_loading => return Frame::Error("LOADING wait".into()),
            ["PING"] => return Frame::Status("PONG".into()),
            ["INFO"] => return Frame::Bulk(self.info(net).into()),
            ["SUBSCRIBE", _] => _ = self.subscribers.insert(client),
            ["PUBLISH", channel, hello] => {
                let parts = ["message", channel, hello].map(|it| Frame::Bulk(it.to_owned().into()));
                for &subscriber in &self.subscribers {
                    net.send(subscriber, Message::Reply(Frame::Array(parts.to_vec())), 0);
                }
            }
            ["SLAVEOF", "NO", "ONE"] => self.follow(net, None),
            ["SLAVEOF", host, _] => self.follow(net, Some(node_at(host))),
            ["CLIENT", "PAUSE", millis, "WRITE"] => {
                self.paused_until = net.now() + millis.parse::<Millis>().unwrap();
            }
            ["CLIENT", "UNPAUSE"] => self.paused_until = 0,
            ["CLIENT", "KILL", ..] => {
                self.clients.extract_if(.., |&other| other != client).for_each(|it| net.close(it));
                self.subscribers.clear();
            }
            ["MULTI" | "EXEC"] | ["CONFIG", "REWRITE"] | ["CLIENT", "SETNAME", _] => {}
            _ => panic!("a Sentinel has sent {words:?}"),
        }
        Frame::Status("OK".into())
    }

    fn info(&self, net: &Network) -> String {
        let Self { run_id, repl_id, priority, .. } = self;
        let offset = self.writes.len();
        let mut text = format!("run_id:{run_id:040x}\r\nmaster_replid:{repl_id}\r\n");
        let mut line = |line: std::fmt::Arguments<'_>| write!(text, "{line}\r\n").unwrap();
        line(format_args!("master_repl_offset:{offset}"));
        line(format_args!("role:{}", if self.master.is_some() { "slave" } else { "master" }));
        if let Some(master) = self.master {
            line(format_args!("master_host:{}\r\nmaster_port:{PORT}", host_of(master)));
            line(format_args!("slave_repl_offset:{offset}\r\nslave_priority:{priority}"));
            line(format_args!(
                "master_link_status:{}",
                if self.is_link_up { "up" } else { "down" }
            ));
            if !self.is_link_up {
                let seconds = self.link_lost_at.map_or(-1, |at| (net.now() - at) as i64 / 1000);
                line(format_args!("master_link_down_since_seconds:{seconds}"));
            }
        }
        for (index, &replica) in self.replicas.iter().enumerate() {
            line(format_args!("slave{index}:ip={},port={PORT}", host_of(net.peer(replica))));
        }
        text
    }
}
