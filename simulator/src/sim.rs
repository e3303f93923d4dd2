//! The simulation: it runs the clock, the network and the faults, and hands out events.

use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::mem;
use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::agenda::Agenda;
use crate::network::{Network, Presence};
use crate::schedule::Schedule;
use crate::{Disk, Event, Fault, Faults, Millis, NodeId, Socket, Traffic, runner};

/// The Unix time at which every wall clock starts.
const WALL_CLOCK_START: Millis = 1_700_000_000_000;

/// Nodes that exchange messages of type `M`, and set timers named by a `T`.
pub struct Sim<M, T = ()> {
    agenda: Agenda<Due<T>>,
    network: Network<M>,
    nodes: Vec<Node<M, T>>,
    /// Events that have happened and that the caller has yet to take.
    ready: VecDeque<(NodeId, Event<M, T>)>,
    schedule: Option<Schedule>,
    /// Counts the schedules, so that a stopped one draws no more.
    schedules_stopped: u32,
    /// The repairs that the schedule has planned. One that has been made is `None`.
    repairs: Vec<Option<Fault>>,
    rng: Rng,
    is_traced: bool,
}

enum Due<T> {
    Arrival(Socket),
    Timer { node: NodeId, crashes: u32, timer: T },
    Draw { schedules_stopped: u32 },
    Repair(usize),
}

struct Node<M, T> {
    /// Counts its crashes, so that no timer outlives the process that set it.
    crashes: u32,
    clock_offset_ms: i64,
    /// While it is paused, what it has missed.
    missed: Option<Vec<Event<M, T>>>,
}

impl<M: Debug, T: Debug> Sim<M, T> {
    /// So many nodes, about to start, on a network with no faults and delays of up to 2 ms.
    pub fn new(seed: u64, nodes: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let node = |_| Node { crashes: 0, clock_offset_ms: 0, missed: None };
        Self {
            agenda: Agenda::new(),
            network: Network::new(nodes, rng.fork()),
            nodes: (0..nodes).map(node).collect(),
            ready: (0..nodes).map(|node| (node, Event::Started(Disk::Empty))).collect(),
            schedule: None,
            schedules_stopped: 0,
            repairs: Vec::new(),
            rng,
            is_traced: runner::is_replaying(),
        }
    }

    /// Sets how long a message takes from now on.
    pub fn set_delay(&mut self, delay_ms: RangeInclusive<Millis>) {
        self.network.delay_ms = delay_ms;
    }

    /// The true time since the run began, which also serves as every node's monotonic clock.
    pub fn now(&self) -> Millis {
        self.agenda.now()
    }

    /// The Unix time as that node sees it, with its jumps.
    pub fn wall_clock(&self, node: NodeId) -> Millis {
        (WALL_CLOCK_START + self.now()).saturating_add_signed(self.nodes[node].clock_offset_ms)
    }

    /// The source of the caller's own random choices.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Whether the node is neither dead nor paused.
    pub fn is_running(&self, node: NodeId) -> bool {
        self.is_alive(node) && self.nodes[node].missed.is_none()
    }

    /// Whether a partition stops what `from` sends to `to`.
    pub fn is_cut(&self, from: NodeId, to: NodeId) -> bool {
        self.network.is_cut(from, to)
    }

    /// The node at the far end of a connection.
    pub fn peer(&self, socket: Socket) -> NodeId {
        self.network.peer(socket)
    }

    /// What the node has sent since the run began.
    pub fn sent_by(&self, node: NodeId) -> Traffic {
        self.network.sent_by(node)
    }

    /// What all nodes have sent since the run began.
    pub fn sent_by_all(&self) -> Traffic {
        let each = (0..self.nodes.len()).map(|node| self.sent_by(node));
        each.fold(Traffic::default(), |sum, sent| Traffic {
            messages: sum.messages + sent.messages,
            bytes: sum.bytes + sent.bytes,
        })
    }

    /// Starts to connect, and gives `from`'s end, on which it may send at once. [`Event::Connected`]
    /// or [`Event::Refused`] follows, but across a partition neither does until it heals.
    pub fn connect(&mut self, from: NodeId, to: NodeId) -> Socket {
        self.network.connect(self.now(), from, to)
    }

    /// Sends a message that counts as so many `bytes`. On a closed socket it is dropped.
    pub fn send(&mut self, socket: Socket, message: M, bytes: usize) {
        self.network.send(self.now(), socket, message, bytes);
    }

    /// Closes a socket, which then has no more events. The far end first gets what was sent.
    pub fn close(&mut self, socket: Socket) {
        self.network.close(self.now(), socket);
    }

    /// Sets a timer that fires once, unless the node crashes first.
    pub fn set_timer(&mut self, node: NodeId, after: Millis, timer: T) {
        if self.is_alive(node) {
            let crashes = self.nodes[node].crashes;
            self.agenda.add(self.now() + after, Due::Timer { node, crashes, timer });
        }
    }

    /// The next event and its node, or `None` once the clock has reached `limit`.
    pub fn next_until(&mut self, limit: Millis) -> Option<(NodeId, Event<M, T>)> {
        loop {
            while let Some((node, event)) = self.ready.pop_front() {
                if let Some(event) = self.hand_over(node, event) {
                    self.trace(format_args!("node {node}: {event:?}"));
                    return Some((node, event));
                }
            }
            for (due, socket) in self.network.arrivals.drain(..) {
                self.agenda.add(due, Due::Arrival(socket));
            }
            match self.agenda.advance(limit)? {
                Due::Arrival(socket) => {
                    let event = self.network.arrive(self.now(), socket);
                    self.ready.extend(event.map(|event| (self.network.owner(socket), event)));
                }
                Due::Timer { node, crashes, timer } if crashes == self.nodes[node].crashes => {
                    self.ready.push_back((node, Event::Timer(timer)));
                }
                Due::Draw { schedules_stopped } if schedules_stopped == self.schedules_stopped => {
                    self.draw_fault();
                }
                Due::Repair(index) => self.repair(index),
                Due::Timer { .. } | Due::Draw { .. } => {}
            }
        }
    }

    /// Prints a line with the time, if one seed is being replayed.
    pub fn trace(&self, line: fmt::Arguments<'_>) {
        if self.is_traced {
            eprintln!("{:>7} ms  {line}", self.now());
        }
    }

    /// Makes a fault, or a repair, happen now.
    pub fn inject(&mut self, fault: Fault) {
        self.trace(format_args!("FAULT {fault:?}"));
        let now = self.now();
        match fault {
            Fault::Kill(node) => self.crash(node, Presence::Refusing),
            Fault::PowerOff(node) => self.crash(node, Presence::Silent),
            Fault::Restart(node) => match self.network.presence(node) {
                Presence::Silent => self.restart(node, Disk::Synced),
                _ => self.restart(node, Disk::Intact),
            },
            Fault::RestartEmpty(node) => self.restart(node, Disk::Empty),
            Fault::Pause(node) if self.is_running(node) => self.nodes[node].missed = Some(vec![]),
            Fault::Pause(_) => {}
            Fault::Resume(node) => {
                for event in self.nodes[node].missed.take().into_iter().flatten().rev() {
                    self.ready.push_front((node, event));
                }
            }
            Fault::Partition(first, second) => {
                self.network.cut(&first, &second);
                self.network.cut(&second, &first);
            }
            Fault::OneWayPartition(from, to) => self.network.cut(&from, &to),
            Fault::Heal => self.network.heal(now),
            Fault::Reset(node) => self.network.reset_one(now, node),
            Fault::Stall(node, length) => self.network.stall_one(node, now + length),
            Fault::ClockJump(node, by_ms) => self.nodes[node].clock_offset_ms += by_ms,
        }
    }

    /// Draws faults from now on, in place of any earlier schedule.
    pub fn start_faults(&mut self, faults: Faults) {
        self.stop_faults();
        let schedule = Schedule::new(faults, self.rng.fork());
        self.plan_draw(schedule);
    }

    /// Draws no more faults, and repairs those that were drawn. Clocks stay where they jumped to.
    pub fn stop_faults(&mut self) {
        if self.schedule.take().is_some() {
            self.schedules_stopped += 1;
            (0..self.repairs.len()).for_each(|index| self.repair(index));
            self.network.end_stalls(self.now());
        }
    }

    fn is_alive(&self, node: NodeId) -> bool {
        self.network.presence(node) == Presence::Listening
    }

    /// The event, unless its node is paused or has closed the socket since.
    fn hand_over(&mut self, node: NodeId, event: Event<M, T>) -> Option<Event<M, T>> {
        if event.socket().is_some_and(|socket| !self.network.is_held(socket)) {
            return None;
        }
        if let Some(missed) = self.nodes[node].missed.as_mut().filter(|_| !event.is_life_cycle()) {
            missed.push(event);
            return None;
        }
        if let Event::Closed(socket) | Event::Refused(socket) = event {
            self.close(socket);
        }
        Some(event)
    }

    fn crash(&mut self, node: NodeId, presence: Presence) {
        if self.is_alive(node) {
            self.network.set_presence(self.now(), node, presence);
            self.nodes[node].crashes += 1;
            self.nodes[node].missed = None;
            self.ready.retain(|(other, event)| *other != node || event.is_life_cycle());
            self.ready.push_back((node, Event::Crashed));
        }
    }

    fn restart(&mut self, node: NodeId, disk: Disk) {
        if !self.is_alive(node) {
            self.network.set_presence(self.now(), node, Presence::Listening);
            self.ready.push_back((node, Event::Started(disk)));
        }
    }

    fn draw_fault(&mut self) {
        let Some(mut schedule) = self.schedule.take() else { return };
        if let Some((fault, repair)) = schedule.draw(|node| self.is_running(node)) {
            self.inject(fault);
            if let Some((after, repair)) = repair {
                self.agenda.add(self.now() + after, Due::Repair(self.repairs.len()));
                self.repairs.push(Some(repair));
            }
        }
        self.plan_draw(schedule);
    }

    fn plan_draw(&mut self, mut schedule: Schedule) {
        let draw = Due::Draw { schedules_stopped: self.schedules_stopped };
        self.agenda.add(self.now() + schedule.draw_gap(), draw);
        self.schedule = Some(schedule);
    }

    fn repair(&mut self, index: usize) {
        if let Some(repair) = mem::take(&mut self.repairs[index]) {
            self.inject(repair);
        }
    }
}
