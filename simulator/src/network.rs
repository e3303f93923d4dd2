//! Connections that behave as TCP's do: each direction delivers a prefix of what was sent, in
//! order, and a packet that cannot pass waits rather than vanishes.

use std::collections::VecDeque;
use std::mem;
use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::{Event, Millis, NodeId};

/// How long after a path reopens a connection may take to retransmit.
const RETRANSMIT_MS: Millis = 200;

/// One end of a connection. No two in a run are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Socket(usize);

/// What has been sent, whether or not it arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The number of messages.
    pub messages: u64,
    /// The sum of the sizes that their senders stated.
    pub bytes: u64,
}

impl Socket {
    /// Its number, for a protocol that names its links by integers.
    pub fn id(self) -> u64 {
        self.0 as u64
    }

    /// The socket with that [`Self::id`].
    pub fn from_id(id: u64) -> Self {
        Self(id as usize)
    }

    fn far_end(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// What the network sees of a machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Listening,
    Refusing,
    Silent,
}

enum Packet<M> {
    Open,
    Opened,
    Message(M),
    Close,
}

struct End<M> {
    node: NodeId,
    /// Packets on their way here, each with the earliest time that it can arrive.
    incoming: VecDeque<(Millis, Packet<M>)>,
    stalled_until: Millis,
    /// Whether an arrival is planned or blocked, so that no second one is needed.
    is_awaited: bool,
    /// Whether its node still holds it.
    is_held: bool,
    is_established: bool,
    has_sent_close: bool,
}

struct Machine {
    presence: Presence,
    sockets: Vec<Socket>,
    sent: Traffic,
}

pub struct Network<M> {
    pub delay_ms: RangeInclusive<Millis>,
    rng: Rng,
    machines: Vec<Machine>,
    ends: Vec<End<M>>,
    /// Whether the path is cut, by sender and then receiver.
    cuts: Vec<bool>,
    /// Ends whose next packet waits for a path.
    blocked: Vec<Socket>,
    /// When to call [`Self::arrive`] for which end. The caller empties it.
    pub arrivals: Vec<(Millis, Socket)>,
}

impl<M> Network<M> {
    pub fn new(nodes: usize, rng: Rng) -> Self {
        let machine = |_| Machine {
            presence: Presence::Listening,
            sockets: Vec::new(),
            sent: Traffic::default(),
        };
        Self {
            delay_ms: 0..=2,
            rng,
            machines: (0..nodes).map(machine).collect(),
            ends: Vec::new(),
            cuts: vec![false; nodes * nodes],
            blocked: Vec::new(),
            arrivals: Vec::new(),
        }
    }

    pub fn presence(&self, node: NodeId) -> Presence {
        self.machines[node].presence
    }

    pub fn sent_by(&self, node: NodeId) -> Traffic {
        self.machines[node].sent
    }

    pub fn owner(&self, socket: Socket) -> NodeId {
        self.ends[socket.0].node
    }

    pub fn peer(&self, socket: Socket) -> NodeId {
        self.owner(socket.far_end())
    }

    pub fn is_held(&self, socket: Socket) -> bool {
        self.ends[socket.0].is_held
    }

    pub fn is_cut(&self, from: NodeId, to: NodeId) -> bool {
        self.cuts[from * self.machines.len() + to]
    }

    pub fn connect(&mut self, now: Millis, from: NodeId, to: NodeId) -> Socket {
        let socket = Socket(self.ends.len());
        self.ends.extend([from, to].map(|node| End {
            node,
            incoming: VecDeque::new(),
            stalled_until: 0,
            is_awaited: false,
            is_held: false,
            is_established: false,
            has_sent_close: false,
        }));
        if self.presence(from) == Presence::Listening {
            self.hold(socket);
            self.transmit(now, socket, Packet::Open);
        }
        socket
    }

    pub fn send(&mut self, now: Millis, socket: Socket, message: M, bytes: usize) {
        if self.is_held(socket) {
            let sent = &mut self.machines[self.ends[socket.0].node].sent;
            sent.messages += 1;
            sent.bytes += bytes as u64;
            self.transmit(now, socket, Packet::Message(message));
        }
    }

    pub fn close(&mut self, now: Millis, socket: Socket) {
        if mem::take(&mut self.ends[socket.0].is_held) {
            self.machines[self.ends[socket.0].node].sockets.retain(|&held| held != socket);
            self.transmit(now, socket, Packet::Close);
        }
    }

    /// Takes the next packet to `socket` if it can arrive now, and says what the owner sees of it.
    pub fn arrive<T>(&mut self, now: Millis, socket: Socket) -> Option<Event<M, T>> {
        let (from, to) = (self.peer(socket), self.owner(socket));
        if self.is_cut(from, to) || self.presence(to) == Presence::Silent {
            self.blocked.push(socket);
            return None;
        }
        let end = &mut self.ends[socket.0];
        end.is_awaited = false;
        let arrived = end.incoming.pop_front_if(|(due, _)| now >= end.stalled_until.max(*due));
        self.await_next(socket);
        let end = &mut self.ends[socket.0];
        match arrived?.1 {
            Packet::Open if self.machines[to].presence == Presence::Listening => {
                end.is_established = true;
                self.hold(socket);
                self.transmit(now, socket, Packet::Opened);
                Some(Event::Accepted { socket, from })
            }
            _ if !end.is_held => {
                self.transmit(now, socket, Packet::Close);
                None
            }
            Packet::Open | Packet::Opened => {
                end.is_established = true;
                Some(Event::Connected(socket))
            }
            Packet::Message(message) => Some(Event::Received(socket, message)),
            Packet::Close if end.is_established => Some(Event::Closed(socket)),
            Packet::Close => Some(Event::Refused(socket)),
        }
    }

    pub fn set_presence(&mut self, now: Millis, node: NodeId, presence: Presence) {
        let before = mem::replace(&mut self.machines[node].presence, presence);
        for socket in mem::take(&mut self.machines[node].sockets) {
            if presence == Presence::Silent {
                self.ends[socket.0].is_held = false;
                let far_end = &mut self.ends[socket.far_end().0];
                far_end.incoming.truncate(self.rng.usize(..=far_end.incoming.len()));
                // A reset that was on its way may be among what was lost.
                self.ends[socket.0].has_sent_close = false;
            } else {
                self.close(now, socket);
            }
        }
        if before == Presence::Silent {
            self.retransmit(now);
        }
    }

    pub fn cut(&mut self, senders: &[NodeId], receivers: &[NodeId]) {
        for &from in senders {
            for &to in receivers {
                self.cuts[from * self.machines.len() + to] |= from != to;
            }
        }
    }

    pub fn heal(&mut self, now: Millis) {
        self.cuts.fill(false);
        self.retransmit(now);
    }

    pub fn reset_one(&mut self, now: Millis, node: NodeId) {
        let Some(&socket) = self.rng.choice(&self.machines[node].sockets) else { return };
        for socket in [socket, socket.far_end()] {
            self.ends[socket.far_end().0].incoming.clear();
            self.ends[socket.0].has_sent_close = false;
            self.transmit(now, socket, Packet::Close);
        }
    }

    pub fn stall_one(&mut self, node: NodeId, until: Millis) {
        if let Some(socket) = self.rng.choice(&self.machines[node].sockets) {
            let end = &mut self.ends[socket.0];
            end.stalled_until = end.stalled_until.max(until);
        }
    }

    pub fn end_stalls(&mut self, now: Millis) {
        for (id, end) in self.ends.iter_mut().enumerate() {
            if mem::take(&mut end.stalled_until) > now {
                self.arrivals.push((now, Socket(id)));
            }
        }
    }

    fn hold(&mut self, socket: Socket) {
        let end = &mut self.ends[socket.0];
        end.is_held = true;
        self.machines[end.node].sockets.push(socket);
    }

    fn transmit(&mut self, now: Millis, from: Socket, packet: Packet<M>) {
        let sender = &mut self.ends[from.0];
        if !sender.has_sent_close {
            sender.has_sent_close = matches!(packet, Packet::Close);
            let due = now + self.rng.u64(self.delay_ms.clone());
            self.ends[from.far_end().0].incoming.push_back((due, packet));
            self.await_next(from.far_end());
        }
    }

    fn await_next(&mut self, socket: Socket) {
        let end = &mut self.ends[socket.0];
        match end.incoming.front() {
            Some(_) if end.is_awaited => {}
            Some(&(due, _)) => {
                end.is_awaited = true;
                self.arrivals.push((due.max(end.stalled_until), socket));
            }
            // A thousand nodes have two million ends, nearly all of them idle.
            None => end.incoming = VecDeque::new(),
        }
    }

    fn retransmit(&mut self, now: Millis) {
        for socket in self.blocked.drain(..) {
            self.arrivals.push((now + self.rng.u64(..=RETRANSMIT_MS), socket));
        }
    }
}
