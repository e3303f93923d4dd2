//! The simulation's driver for a real [`Sentinel`], with a disk that takes time to save.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use resp_proto::Frame;
use sentinel::{Action, Config, Input, LinkId, ScriptId, Sentinel, Surroundings, Ticket};
use simulator::{Event, Millis, NodeId, Socket};

use crate::world::{Message, Network, PORT, Timer, host_of, node_at};

/// The ticket of the commands that a test gives.
const OPERATOR: Ticket = Ticket(u64::MAX);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DiskState {
    Sound,
    Failing,
    /// It says that it has saved, and has not.
    Lying,
}

pub struct Host {
    id: NodeId,
    pub sentinel: Option<Sentinel>,
    /// The lines of its config file.
    pub file: Vec<Vec<Bytes>>,
    pub disk: DiskState,
    /// It says that it is Redis.
    pub is_foreign: bool,
    /// Every event, with its time, as `kind text`.
    pub events: Vec<(Millis, String)>,
    /// Every vote that it has told of: its epoch, and whom it was for.
    pub votes: Vec<(i64, Bytes)>,
    pub scripts: Vec<(ScriptId, Vec<Bytes>)>,
    pub killed_scripts: Vec<ScriptId>,
    /// What the name server says. Other names are never answered.
    pub names: BTreeMap<&'static str, Option<NodeId>>,
    pub reply: Option<Frame>,
    saving: Option<Box<Config>>,
    links: BTreeMap<LinkId, Socket>,
    unserved: Vec<(Socket, Vec<Bytes>)>,
    waiting: BTreeSet<Socket>,
    tick_at: Millis,
}

impl Host {
    pub fn new(id: NodeId, file: Vec<Vec<Bytes>>) -> Self {
        Self {
            id,
            sentinel: None,
            file,
            disk: DiskState::Sound,
            is_foreign: false,
            events: Vec::new(),
            votes: Vec::new(),
            scripts: Vec::new(),
            killed_scripts: Vec::new(),
            names: BTreeMap::new(),
            reply: None,
            saving: None,
            links: BTreeMap::new(),
            unserved: Vec::new(),
            waiting: BTreeSet::new(),
            tick_at: 0,
        }
    }

    pub fn command(&mut self, net: &mut Network, line: &str) {
        self.reply = None;
        let words = line.split(' ').map(|word| word.to_owned().into()).collect();
        self.feed(net, Input::Command(OPERATOR, words));
    }

    pub fn handle(&mut self, net: &mut Network, event: Event<Message, Timer>) {
        let link_of = |socket| self.links.iter().find(|link| *link.1 == socket).map(|link| *link.0);
        let input = match event {
            Event::Started(_) => return self.start(net),
            Event::Crashed => {
                // A save that was under way may or may not have reached the disk.
                if net.rng().bool() {
                    self.finish_saving();
                }
                (self.sentinel, self.saving, self.tick_at) = (None, None, 0);
                (self.links, self.unserved, self.waiting) = Default::default();
                return;
            }
            Event::Timer(Timer::Saved) => Input::Saved(self.finish_saving()),
            Event::Timer(Timer::Tick) if net.now() >= self.tick_at => Input::Tick,
            Event::Connected(socket) => {
                Input::Connected(link_of(socket).unwrap(), host_of(self.id).parse().unwrap())
            }
            Event::Closed(socket) | Event::Refused(socket) => {
                let Some(link) = link_of(socket) else { return };
                self.links.remove(&link);
                Input::Closed(link)
            }
            Event::Received(socket, Message::Reply(frame)) => {
                Input::Received(link_of(socket).unwrap(), frame)
            }
            Event::Received(socket, Message::Command(words)) => {
                self.unserved.push((socket, words));
                return self.serve(net);
            }
            _ => return,
        };
        self.feed(net, input);
        self.serve(net);
    }

    /// As in the server, a client's next command waits for the reply to its last.
    fn serve(&mut self, net: &mut Network) {
        while let Some(at) = self.unserved.iter().position(|it| !self.waiting.contains(&it.0)) {
            let (socket, mut words) = self.unserved.remove(at);
            if words[0] == "SENTINEL" {
                self.waiting.insert(socket);
                self.feed(net, Input::Command(Ticket(socket.id()), words.split_off(1)));
                continue;
            }
            let make = if self.is_foreign { "redis_version:8" } else { "cinnabar_version:1" };
            let reply = match words[0] == "INFO" {
                true => Frame::Bulk(make.into()),
                false => Frame::Status("PONG".into()),
            };
            net.send(socket, Message::Reply(reply), 0);
            if words[0] == "PUBLISH" {
                self.feed(net, Input::Hello(words.remove(2)));
            }
        }
    }

    fn start(&mut self, net: &mut Network) {
        let mut config = Config::default();
        self.file.iter().for_each(|words| config.apply(words).unwrap());
        let (seed, now) = (net.rng().u64(..), net.wall_clock(self.id));
        self.sentinel = Some(Sentinel::new(config, Surroundings::on_port(PORT), seed, now));
        self.command(net, "DEBUG TILT-PERIOD 3000");
    }

    fn finish_saving(&mut self) -> bool {
        if let (Some(config), DiskState::Sound) = (self.saving.take(), self.disk) {
            self.file = config.directives();
        }
        self.disk != DiskState::Failing
    }

    pub fn feed(&mut self, net: &mut Network, input: Input) {
        let mut sentinel = self.sentinel.take().unwrap();
        sentinel.handle(input, net.wall_clock(self.id));
        while let Some(action) = sentinel.poll() {
            if let Some(answer) = self.act(net, action) {
                sentinel.handle(answer, net.wall_clock(self.id));
            }
        }
        let tick_at = net.now() + sentinel.patience();
        if self.tick_at <= net.now() || tick_at < self.tick_at {
            self.tick_at = tick_at;
            net.set_timer(self.id, sentinel.patience(), Timer::Tick);
        }
        self.sentinel = Some(sentinel);
    }

    fn act(&mut self, net: &mut Network, action: Action) -> Option<Input> {
        match action {
            Action::Connect(link, to) => {
                self.links.insert(link, net.connect(self.id, node_at(&to.ip().to_string())));
            }
            Action::Send(link, words) => net.send(self.links[&link], Message::Command(words), 0),
            Action::Close(link) => net.close(self.links.remove(&link).unwrap()),
            Action::Reply(OPERATOR, reply) => self.reply = Some(reply),
            Action::Reply(ticket, reply) => {
                if let Frame::Array(parts) = &reply
                    && let [_, Frame::Bulk(leader), Frame::Int(epoch), ..] = &parts[..]
                    && leader != "*"
                {
                    self.votes.push((*epoch, leader.clone()));
                }
                self.waiting.remove(&Socket::from_id(ticket.0));
                net.send(Socket::from_id(ticket.0), Message::Reply(reply), 0);
            }
            Action::Save(config) => {
                assert!(self.saving.replace(config).is_none(), "two saves at once");
                let delay = net.rng().u64(1..20);
                net.set_timer(self.id, delay, Timer::Saved);
            }
            Action::Resolve(name) => {
                let ip = self.names.get(&*name)?.map(|node| host_of(node).parse().unwrap());
                return Some(Input::Resolved(name, ip));
            }
            Action::Event(event) => {
                net.trace(format_args!("{}: {} {}", self.id, event.kind, event.text));
                self.events.push((net.now(), format!("{} {}", event.kind, event.text)));
            }
            Action::RunScript(script, words) => self.scripts.push((script, words)),
            Action::KillScript(script) => self.killed_scripts.push(script),
            Action::Warn(_) | Action::SetLogLevel(_) | Action::Crash => {}
        }
        None
    }
}
