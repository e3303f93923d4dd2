//! Checks every order of events for a few nodes, on the real [`Guard`], [`Arbiter`] and [`Tally`].
//!
//! There is no clock: a master may give up on a member, an election may start, and a replica may be
//! pointed at any master, at any moment. A message that is lost is a step that is not taken. A late
//! answer only tells its receiver less, so questions and answers are one step; appointments, which
//! do harm by being late, are two.

use stateright::{Checker, HasDiscoveries, Model, Property};

use super::guard::Guard;
use super::safeguard::{REMOVED, Safeguard};
use super::*;

const NO_LOSS: &str = "a master has every write that was acknowledged in its term or before";
const FAILS_OVER: &str = "a write outlives its master";

/// How much may happen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Budget {
    writes: u8,
    elections: u8,
    expulsions: u8,
    restarts: u8,
    repointings: u8,
    changes_of_arbiters: u8,
}

#[derive(Clone, Copy)]
struct Scope {
    nodes: usize,
    budget: Budget,
    is_async: bool,
    removed: Option<Safeguard>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Server {
    guard: Guard,
    data: Vec<u8>,
    master: Option<usize>,
    /// The writes whose replies it holds.
    held: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct State {
    servers: Vec<Server>,
    arbiters: [Arbiter; 4],
    term: Term,
    appointments: Vec<Record>,
    /// Each with the term of the master that acknowledged it.
    acknowledged: Vec<(u8, Term)>,
    left: Budget,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Write(usize),
    Copy(usize),
    Acknowledge(usize),
    Expel(usize, Run),
    Store { master: usize, arbiter: usize },
    ChangeArbiters(usize),
    Elect { voters: [usize; 2], node: usize },
    Appoint(usize),
    Follow { replica: usize, master: usize },
    Restart { node: usize, keeps_files: bool },
}

fn arbiters(indexes: &[usize]) -> Arbiters {
    indexes.iter().map(|&index| ArbiterId(index as u64)).collect()
}

fn spend(budget: &mut u8) -> Option<u8> {
    *budget = budget.checked_sub(1)?;
    Some(*budget)
}

impl Server {
    fn offset(&self) -> u64 {
        self.data.len() as u64
    }

    fn is_serving(&self) -> bool {
        self.guard.is_master && self.guard.service() == Service::Open
    }

    /// A master that is appointed again serves in its old term until its new record counts.
    fn serving_term(&self) -> Term {
        self.guard.notice.map_or(0, |notice| notice.term)
    }

    fn member(&self, index: usize) -> Member {
        Member::new(&index.to_string(), self.guard.memo.run)
    }
}

impl State {
    fn take(&mut self, step: Step, is_async: bool) -> Option<()> {
        let Self { servers, left, .. } = self;
        match step {
            Step::Write(node) => {
                let (write, server) = (spend(&mut left.writes)?, &mut servers[node]);
                server.is_serving().then(|| (server.data.push(write), server.held.push(write)))?;
            }
            Step::Copy(node) => {
                let master = &servers[servers[node].master?];
                let (notice, data) = (master.guard.notice_to_resume()?, master.data.clone());
                servers[node].guard.heed(notice).ok()?;
                servers[node].data = data;
            }
            Step::Acknowledge(node) => {
                let Server { guard, master, .. } = &servers[node];
                let master = master.filter(|_| guard.memo.is_bound)?;
                let (member, offset) = (servers[node].member(node), servers[node].offset());
                let leader = servers[master].guard.leader.as_mut()?;
                leader.admit(member.clone());
                leader.hear_follower(member.run, offset);
            }
            Step::Expel(node, run) => {
                spend(&mut left.expulsions)?;
                servers[node].guard.leader.as_mut()?.expel(run);
            }
            Step::Store { master, arbiter } => {
                let (guard, id) = (&mut servers[master].guard, ArbiterId(arbiter as u64));
                let record = guard.leader.as_ref()?.proposal()?;
                record.voters().find(|&voter| voter == id)?;
                self.arbiters[arbiter].store(record);
                guard.hear_arbiter(id, &self.arbiters[arbiter]);
            }
            Step::ChangeArbiters(node) => {
                spend(&mut left.changes_of_arbiters)?;
                servers[node].guard.leader.as_mut()?.wanted_arbiters = arbiters(&[1, 2, 3]);
            }
            Step::Elect { voters, node } => self.elect(voters, node)?,
            Step::Appoint(index) => {
                let record = self.appointments.remove(index);
                let node: usize = record.master.name().parse().ok()?;
                let (offset, server) = (servers[node].offset(), &mut servers[node]);
                server.guard.lead(record, offset, is_async).ok()?;
                server.master = None;
            }
            Step::Follow { replica, master } => {
                spend(&mut left.repointings)?;
                self.follow(replica, master)?;
            }
            Step::Restart { node, keeps_files } => self.restart(node, keeps_files)?,
        }
        self.settle();
        Some(())
    }

    fn elect(&mut self, voters: [usize; 2], node: usize) -> Option<()> {
        spend(&mut self.left.elections)?;
        self.term += 1;
        let mut tally =
            Tally::new(self.term, arbiters(if voters[1] == 3 { &[1, 2, 3] } else { &[0, 1, 2] }));
        for voter in voters {
            self.arbiters[voter].vote(self.term);
            tally.add(ArbiterId(voter as u64), &self.arbiters[voter]);
        }
        // Hearing from this node alone is the worst case.
        let server = &self.servers[node];
        let claims = [(node, server.guard.claim(server.offset()))];
        let choice = tally.choose(&claims, |name| name.parse().ok())?;
        let appointment = tally.appoint(server.member(node));
        (!matches!(choice, Choice::Wait(_))).then(|| self.appointments.push(appointment))
    }

    fn follow(&mut self, replica: usize, master: usize) -> Option<()> {
        let Server { guard, data, .. } = self.servers[master].clone();
        let can_resume = data.starts_with(&self.servers[replica].data);
        let notice = if can_resume { guard.notice_to_resume() } else { guard.notice };
        let notice = notice.filter(|_| replica != master)?;
        let (run, server) = (self.new_run(), &mut self.servers[replica]);
        server.guard.follow(Term::MAX).and(server.guard.heed(notice)).ok()?;
        server.master = Some(master);
        if !can_resume {
            server.guard.note_full_sync(run);
            server.data = data;
        }
        Some(())
    }

    fn restart(&mut self, node: usize, keeps_files: bool) -> Option<()> {
        spend(&mut self.left.restarts)?;
        // Nothing is promised if every member loses its data.
        let proposed = self.servers.iter().filter_map(|it| Some(&it.guard.leader.as_ref()?.record));
        let stored = self.arbiters.iter().filter_map(Arbiter::record);
        let others = self.servers.iter().enumerate().filter(|&(index, _)| index != node);
        let survives =
            |member: &Member| others.clone().any(|(_, it)| it.guard.memo.run == member.run);
        let mut records = proposed.chain(stored).chain(&self.appointments);
        (keeps_files || records.all(|record| record.members().any(survives))).then_some(())?;

        let (mut guard, server) = (Guard::new(self.new_run()), &mut self.servers[node]);
        if keeps_files {
            guard.recall(server.guard.memo, Holding::Everything);
        } else {
            guard.recall(Memo { term: 0, ..server.guard.memo }, Holding::Nothing);
            server.data.clear();
        }
        (server.guard, server.master) = (guard, None);
        Some(())
    }

    fn new_run(&self) -> Run {
        Run(100 + 10 * u64::from(self.left.restarts) + u64::from(self.left.repointings))
    }

    /// Does what a server does by itself.
    fn settle(&mut self) {
        for node in 0..self.servers.len() {
            let master = self.servers[node].master;
            let master =
                master.filter(|&master| self.servers[master].guard.notice_to_resume().is_some());
            let server = &mut self.servers[node];
            server.master = master;
            server.guard.review(server.offset());
            if !server.is_serving() {
                server.held.clear();
            }
            let term = server.serving_term();
            let confirmed = server.guard.leader.as_ref().map_or(Some(u64::MAX), |it| it.confirmed);
            let safe = &server.data[..confirmed.unwrap_or(0).min(server.offset()) as usize];
            let released = server.held.extract_if(.., |write| safe.contains(write));
            self.acknowledged.extend(released.map(|write| (write, term)));
        }
    }

    /// Each master that serves, with each acknowledged write that it must have.
    fn duties(&self) -> impl Iterator<Item = (&Server, u8, Term)> {
        self.servers.iter().filter(|it| it.is_serving()).flat_map(|server| {
            let is_due = |&&(_, term): &&(u8, Term)| term <= server.serving_term();
            self.acknowledged.iter().filter(is_due).map(move |&(write, term)| (server, write, term))
        })
    }

    fn has_lost_a_write(&self) -> bool {
        let is_gone = |write| self.servers.iter().all(|server| !server.data.contains(write));
        self.acknowledged.iter().any(|(write, _)| is_gone(write))
            || self.duties().any(|(server, write, _)| !server.data.contains(&write))
    }
}

impl Model for Scope {
    type State = State;
    type Action = Step;

    /// Node 0 leads, and all the others are members.
    fn init_states(&self) -> Vec<State> {
        REMOVED.set(self.removed);
        let server = |index| {
            let guard = Guard::new(Run(index as u64));
            Server { guard, data: Vec::new(), master: None, held: Vec::new() }
        };
        let servers = Vec::from_iter((0..self.nodes).map(server));
        let appointments = vec![Record::first(1, servers[0].member(0), arbiters(&[0, 1, 2]))];
        let (arbiters, acknowledged) = Default::default();
        let mut state =
            State { servers, arbiters, term: 1, appointments, acknowledged, left: self.budget };
        let store = |state: &mut State| {
            for arbiter in 0..3 {
                state.take(Step::Store { master: 0, arbiter }, self.is_async);
            }
        };
        state.take(Step::Appoint(0), self.is_async);
        store(&mut state);
        for replica in 1..self.nodes {
            state.follow(replica, 0);
            state.take(Step::Acknowledge(replica), self.is_async);
            store(&mut state);
        }
        vec![state]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let pairs = [[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]];
        let pairs = &pairs[..if self.budget.changes_of_arbiters > 0 { 5 } else { 3 }];
        let left = state.left;
        steps.extend((0..state.appointments.len()).map(Step::Appoint));
        for (node, server) in state.servers.iter().enumerate() {
            let mut offer = |budget: u8, step| steps.extend((budget > 0).then_some(step));
            if server.master.is_some() {
                offer(1, Step::Copy(node));
                offer(1, Step::Acknowledge(node));
            }
            if let Some(leader) = &server.guard.leader {
                offer(left.writes, Step::Write(node));
                offer(left.changes_of_arbiters, Step::ChangeArbiters(node));
                leader
                    .followers
                    .keys()
                    .for_each(|&run| offer(left.expulsions, Step::Expel(node, run)));
                for ArbiterId(id) in leader.proposal().into_iter().flat_map(Record::voters) {
                    offer(1, Step::Store { master: node, arbiter: id as usize });
                }
            }
            pairs.iter().for_each(|&voters| offer(left.elections, Step::Elect { voters, node }));
            for master in (0..self.nodes).filter(|&master| Some(master) != server.master) {
                offer(left.repointings, Step::Follow { replica: node, master });
            }
            for keeps_files in [true, false] {
                offer(left.restarts, Step::Restart { node, keeps_files });
            }
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        REMOVED.set(self.removed);
        let mut next = state.clone();
        next.take(step, self.is_async).map(|()| next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(NO_LOSS, |_, state: &State| !state.has_lost_a_write()),
            Property::sometimes(FAILS_OVER, |_, state: &State| {
                let first = state.servers[0].guard.memo.run;
                state.duties().any(|(server, _, term)| term == 1 && server.guard.memo.run != first)
            }),
        ]
    }
}

impl Scope {
    /// The budget is of writes, elections, expulsions, restarts, repointings and changes of arbiters.
    fn new(nodes: usize, budget: [u8; 6]) -> Self {
        let [writes, elections, expulsions, restarts, repointings, changes_of_arbiters] = budget;
        let budget =
            Budget { writes, elections, expulsions, restarts, repointings, changes_of_arbiters };
        Self { nodes, budget, is_async: false, removed: None }
    }

    /// The steps to a lost write, if there are any.
    fn find_loss(self) -> Option<Vec<Step>> {
        let checker = self.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
        println!(
            "{} nodes, {:?}: {} states",
            self.nodes,
            self.budget,
            checker.unique_state_count()
        );
        let loss = checker.discovery(NO_LOSS).map(|path| path.into_actions());
        assert!(loss.is_some() || checker.discovery(FAILS_OVER).is_some());
        loss
    }
}

/// Each is small enough for every run of the tests, and has what some safeguard is needed for.
fn scopes() -> [Scope; 5] {
    [
        Scope::new(2, [1, 1, 1, 1, 1, 0]),
        Scope::new(2, [1, 2, 1, 0, 0, 0]),
        Scope::new(2, [1, 1, 1, 0, 0, 1]),
        Scope::new(3, [1, 1, 1, 0, 1, 0]),
        Scope::new(2, [2, 1, 1, 0, 1, 0]),
    ]
}

#[test]
fn no_order_of_events_loses_an_acknowledged_write() {
    scopes().into_iter().for_each(|scope| assert_eq!(scope.find_loss(), None));
}

#[test]
fn async_loses_a_write() {
    assert!(Scope { is_async: true, ..scopes()[1] }.find_loss().is_some());
}

#[test]
fn every_safeguard_is_needed() {
    use Safeguard::*;
    let [restarts, two_elections, new_arbiters, ..] = scopes();
    for (safeguard, scope) in [
        (VotesFence, restarts),
        (RecordBeforeDropping, restarts),
        (CatchUpBeforeRecord, restarts),
        (PromoteMembers, restarts),
        (RecordBeforeServing, two_elections),
        (RestartEndsMembership, restarts),
        (RefuseOlderMasters, restarts),
        (BothMajorities, new_arbiters),
    ] {
        let loss = Scope { removed: Some(safeguard), ..scope }.find_loss();
        assert!(loss.is_some(), "nothing is lost without {safeguard:?}");
    }
}
