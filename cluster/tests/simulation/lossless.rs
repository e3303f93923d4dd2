//! Clients write to clusters that have real replication, and no write that they were told of is lost.

mod slots;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cluster::{Config, Millis, Route, SLOTS, Slot};
use replication::in_sync::Stance;
use simulator::{Fault, FaultKind, Faults, run_seeds};

use crate::TIMEOUT;
use crate::checks::Ledger;
use crate::world::server::{Key, Server};
use crate::world::{Machine, World, place_of};

/// The slots that have keys. None is a shard's first, by which the shard is known.
const BUSY_SLOTS: [Slot; 3] = [1, 8000, 16000];
/// Names below this are lists. Each of the others is a lock, which is wanted for this long.
const LISTS: u64 = 2;
const LOCK_PERIOD: Millis = 2000;

/// What a reply means to its client.
enum Reply {
    Written(Key),
    Ask(Key, usize),
    Done,
}

/// A cluster, with its clients and its operator.
struct Trial {
    world: World<Ledger>,
    masters: usize,
    /// The id of one more shard, which has no slot until it is given the first busy one for good.
    newcomer: Option<String>,
    awaited: BTreeMap<u64, Reply>,
    tickets: u64,
    acknowledged: Vec<(Key, u64)>,
    /// The shard that the operator last gave each busy slot to.
    homes: BTreeMap<Slot, usize>,
    /// A slot on its way between two shards.
    open_move: Option<(Slot, usize, usize)>,
    /// The source has said that it is migrating, and then that no key is left.
    has_moved_keys: bool,
    moves: usize,
    /// Servers now and then take a while to go by what the bus has decided.
    has_slow_servers: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Plain,
    /// Only three masters are arbiters.
    Panel,
    /// The last two nodes are a shard without slots.
    Growing,
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Harm {
    lost: usize,
    repeated: usize,
    locks_granted_twice: usize,
}

impl Trial {
    fn new(seed: u64, masters: usize, nodes: usize, is_async: bool) -> Self {
        Self::shaped(seed, masters, nodes, is_async, Shape::Plain)
    }

    fn shaped(seed: u64, masters: usize, nodes: usize, is_async: bool, shape: Shape) -> Self {
        // A replica waits this long for a master that has lost power while they shook hands.
        let timeout = Duration::from_secs(15);
        let replication = replication::Config { is_async, timeout, ..Default::default() };
        let mut config = Config { node_timeout: TIMEOUT, ..Config::on_port(0) };
        if shape == Shape::Panel {
            config.max_arbiters = 3;
        }
        let mut world = World::with_data(seed, nodes, config, Ledger::default(), Some(replication));
        world.create(masters);
        let newcomer = (shape == Shape::Growing).then(|| {
            let [master, replica] = [nodes - 2, nodes - 1];
            world.command(master, "RESET").unwrap();
            (0..master).chain([replica]).for_each(|node| world.meet(master, node));
            world.run_for(100);
            world.command(replica, &format!("REPLICATE {}", world.id(master))).unwrap();
            world.command(master, "MYSHARDID").unwrap()
        });
        world.converge(5 * TIMEOUT);
        world.run_for(2 * TIMEOUT);
        let (awaited, tickets, acknowledged, open_move, moves) = Default::default();
        let homes =
            BUSY_SLOTS.map(|slot| (slot, usize::from(slot) * masters / usize::from(SLOTS))).into();
        let (has_moved_keys, has_slow_servers) = (false, false);
        Self {
            world,
            masters,
            newcomer,
            awaited,
            tickets,
            acknowledged,
            homes,
            open_move,
            has_moved_keys,
            moves,
            has_slow_servers,
        }
    }

    fn server(&self, node: usize) -> Option<&Server> {
        self.world.machines[node].server.as_ref().filter(|_| self.world.sim.is_running(node))
    }

    fn route(&self, node: usize, slot: Slot) -> Option<&Route> {
        let standing = &self.world.machines[node].standing;
        self.server(node).filter(|server| server.is_serving() && standing.is_up)?;
        standing.routes.iter().find(|(range, _)| range.contains(&slot)).map(|(_, route)| route)
    }

    fn serves(&self, node: usize, slot: Slot) -> bool {
        self.route(node, slot) == Some(&Route::Mine)
    }

    /// Runs a command, which is given a number that no other has.
    fn send(&mut self, node: usize, reply: Reply, command: impl FnOnce(&mut Server, u64)) -> u64 {
        self.tickets += 1;
        self.awaited.insert(self.tickets, reply);
        let server = self.world.machines[node].server.as_mut().unwrap();
        command(server, self.tickets);
        server.reply(self.tickets);
        self.world.act(node, |_, _| ());
        self.tickets
    }

    /// `RPUSH` or `SET NX`, at any node that takes itself to be the master.
    fn write(&mut self, node: usize, key: Key, is_asking: bool) {
        let standing = &self.world.machines[node].standing;
        let is_importing = is_asking && standing.importing.contains(&key.0);
        if !self.route(node, key.0).is_some_and(|route| is_importing || *route == Route::Mine) {
            return;
        }
        let mut list = self.server(node).unwrap().lists().get(&key).cloned().unwrap_or_default();
        let target = standing.migrating.iter().find(|it| it.0 == key.0 && list.is_empty());
        if let Some((_, target)) = target {
            let target = place_of(target.plain.rsplit_once(':').unwrap().1.parse().unwrap());
            target.map(|target| self.send(node, Reply::Ask(key, target), |_, _| ()));
        } else if key.1 < LISTS || list.is_empty() {
            self.send(node, Reply::Written(key), |server, number| {
                list.push(number);
                server.set(key, &list);
            });
        }
    }

    /// Lets the clients work. They leave alone a key that is `in_transit`.
    fn run_for(&mut self, time: Millis, in_transit: Option<Key>) {
        let end = self.world.sim.now() + time;
        while self.world.sim.now() < end {
            self.world.run_for(20);
            let (now, mut rng) = (self.world.sim.now(), self.world.sim.rng().fork());
            let name = Some(rng.u64(..=LISTS)).filter(|&name| name < LISTS);
            let key = (BUSY_SLOTS[rng.usize(..3)], name.unwrap_or(LISTS + now / LOCK_PERIOD));
            for node in 0..self.world.machines.len() {
                if self.has_slow_servers {
                    self.world.machines[node].is_slow_to_adopt = rng.bool();
                }
                if Some(key) != in_transit && rng.bool() {
                    self.write(node, key, false);
                }
                let server = self.world.machines[node].server.as_mut();
                for ticket in server.map(|it| std::mem::take(&mut it.replied)).unwrap_or_default() {
                    match self.awaited.remove(&ticket).unwrap() {
                        Reply::Written(key) => {
                            self.world.sim.trace(format_args!(
                                "node {node} acknowledges write {ticket} to {key:?}"
                            ));
                            self.acknowledged.push((key, ticket))
                        }
                        Reply::Ask(key, target) if Some(key) != in_transit => {
                            self.write(target, key, true)
                        }
                        Reply::Ask(..) | Reply::Done => {}
                    }
                }
            }
        }
    }

    /// An operator's command, and its reply.
    fn call(
        &mut self,
        node: usize,
        key: Option<Key>,
        command: impl FnOnce(&mut Server),
    ) -> Option<()> {
        self.server(node).filter(|server| server.is_serving())?;
        let ticket = self.send(node, Reply::Done, |server, _| command(server));
        (0..50).find(|_| {
            self.run_for(20, key);
            !self.awaited.contains_key(&ticket)
        })?;
        Some(())
    }

    fn set_slot(&mut self, node: usize, words: String) -> Option<()> {
        self.server(node).filter(|server| server.is_serving())?;
        self.world.machines[node].server.as_mut()?.driver.data.told = None;
        self.world.command(node, &format!("SETSLOT {words}")).ok()?;
        self.call(node, None, |_| ())?;
        self.world.sim.trace(format_args!("node {node} answers its SETSLOT"));
        Some(())
    }

    /// The node with the newest claim to a slot.
    fn owner(&self, slot: Slot) -> Option<usize> {
        let claims = |&node: &usize| {
            self.server(node).is_some()
                && self.world.cluster(node).slots().owner(slot) == Some(self.world.id(node))
        };
        let nodes = (0..self.world.machines.len()).filter(claims);
        nodes.max_by_key(|&node| self.world.cluster(node).config_epoch())
    }

    fn master_of(&mut self, shard: usize) -> Option<usize> {
        if shard < self.masters {
            return self.owner((shard * usize::from(SLOTS) / self.masters) as Slot);
        }
        let mut nodes = Vec::from_iter(0..self.world.machines.len());
        nodes.retain(|&node| {
            self.server(node).is_some()
                && self.world.cluster(node).master().is_none()
                && self.world.command(node, "MYSHARDID").ok() == self.newcomer
        });
        nodes.into_iter().max_by_key(|&node| self.world.cluster(node).config_epoch())
    }

    fn plan_move(&mut self) -> Option<(Slot, usize, usize)> {
        let (mut rng, first) = (self.world.sim.rng().fork(), BUSY_SLOTS[0]);
        if self.newcomer.is_some() && self.homes[&first] < self.masters {
            return Some((first, self.homes[&first], self.masters));
        }
        let is_growing = usize::from(self.newcomer.is_some());
        let (slot, shards) = (BUSY_SLOTS[rng.usize(is_growing..3)], self.masters + is_growing);
        let from = self.homes[&slot];
        Some((slot, from, (from + rng.usize(1..shards)) % shards))
    }

    /// Begins a move, or takes it up with the masters of the day.
    fn move_slot(&mut self) -> Option<()> {
        if self.open_move.is_none() {
            (self.open_move, self.has_moved_keys) = (self.plan_move(), false);
        }
        let (slot, from, to) = self.open_move?;
        let (source, target) = (self.master_of(from)?, self.master_of(to)?);
        let (source_id, target_id) = (self.world.id(source), self.world.id(target));
        if !self.has_moved_keys || self.world.cluster(target).slots().owner(slot) != Some(target_id)
        {
            let has_it = self.world.cluster(source).slots().owner(slot) == Some(source_id);
            self.set_slot(target, format!("{slot} IMPORTING {source_id}"))?;
            // A source that has been replaced may show neither the slot nor its keys.
            if has_it || !self.has_moved_keys {
                self.set_slot(source, format!("{slot} MIGRATING {target_id}"))?;
                self.move_keys(slot, source, target)?;
                self.has_moved_keys = true;
            }
        }
        self.set_slot(target, format!("{slot} NODE {target_id}"))?;
        // The source can learn it from the bus, and some operators leave it to.
        if self.world.sim.rng().u8(..4) > 0 || !self.lets_go(source, slot) {
            self.set_slot(source, format!("{slot} NODE {target_id}"))?;
        }
        self.homes.insert(slot, to);
        (self.open_move, self.moves) = (None, self.moves + 1);
        Some(())
    }

    /// Whether a source gives up the slot by itself within a second, and its members know.
    fn lets_go(&mut self, source: usize, slot: Slot) -> bool {
        let has_let_go = (0..50).any(|_| {
            self.run_for(20, None);
            matches!(self.route(source, slot), Some(Route::Other(_)))
        });
        has_let_go && self.call(source, None, |server| server.set((slot, LISTS), &[])).is_some()
    }

    fn move_keys(&mut self, slot: Slot, source: usize, target: usize) -> Option<()> {
        loop {
            let server = self.server(source).filter(|server| server.is_serving())?;
            let Some((&key, list)) = server.lists().iter().find(|(key, _)| key.0 == slot) else {
                return Some(());
            };
            let list = list.clone();
            self.world.sim.trace(format_args!("MIGRATE {key:?} from node {source} to {target}"));
            self.world.machines[target].standing.importing.contains(&slot).then_some(())?;
            self.call(target, Some(key), |server| server.set(key, &list))?;
            self.call(source, None, |server| server.set(key, &[]))?;
        }
    }

    /// Has a node start again on an empty disk, but for `nodes.conf`, if another has its data.
    fn wipe(&mut self, node: usize) -> Option<()> {
        let master = self.server(node).and_then(|_| self.world.cluster(node).master());
        let is_master =
            |&it: &usize| self.server(it).is_some() && Some(self.world.id(it)) == master;
        let leader = (0..self.world.machines.len()).find(is_master).unwrap_or(node);
        let leader = &self.server(leader)?.driver.node;
        leader.record().filter(|it| leader.proposal().is_none() && !it.replicas.is_empty())?;
        self.world.sim.inject(Fault::Kill(node));
        self.world.sim.inject(Fault::RestartEmpty(node));
        Some(())
    }

    fn suffer(&mut self, time: Millis, moves_slots: bool) {
        let nodes = self.world.machines.len();
        let faults = Faults::among(0..nodes).without(FaultKind::ClockJump);
        self.world.sim.start_faults(faults.without(FaultKind::DiskLoss));
        let (end, mut may_wipe) = (self.world.sim.now() + time, true);
        while self.world.sim.now() < end {
            self.run_for(300, None);
            let (node, dice) = (self.world.sim.rng().usize(..nodes), self.world.sim.rng().u8(..20));
            match dice {
                0 if self.server(node).is_some() => _ = self.world.command(node, "FAILOVER"),
                1 if may_wipe => may_wipe = self.wipe(node).is_none(),
                _ if moves_slots && (dice < 10 || self.open_move.is_some()) => _ = self.move_slot(),
                _ => {}
            }
        }
        self.world.sim.stop_faults();
        self.has_slow_servers = false;
        self.world.machines.iter_mut().for_each(|machine| machine.is_slow_to_adopt = false);
    }

    /// Waits until the cluster is whole, and compares what it has with what clients were told.
    fn harm(&mut self) -> Harm {
        let end = self.world.sim.now() + 40 * TIMEOUT;
        while self.world.sim.now() < end && !self.is_whole() {
            self.run_for(200, None);
            self.open_move.and_then(|_| self.move_slot());
        }
        for server in (0..self.world.machines.len()).filter_map(|node| self.server(node)) {
            let (claim, standing) =
                (server.driver.node.claim(), server.driver.node.standing(Default::default()));
            self.world.sim.trace(format_args!("in the end {claim}, {standing:?}"));
        }
        let is_whole = self.is_whole();
        self.world.wait_for("every shard to serve", 0, |_| is_whole);
        self.world.converge(20 * TIMEOUT);
        let (mut harm, mut locks) = (Harm::default(), BTreeSet::new());
        for &(key, number) in &self.acknowledged {
            let data = self.server(self.owner(key.0).unwrap()).unwrap().lists();
            let copies = data.get(&key).into_iter().flatten().filter(|&&it| it == number).count();
            if copies == 0 {
                self.world.sim.trace(format_args!("LOST: write {number} to {key:?}"));
            }
            harm.lost += usize::from(copies == 0);
            harm.repeated += usize::from(copies > 1);
            harm.locks_granted_twice += usize::from(key.1 >= LISTS && !locks.insert(key));
        }
        harm
    }

    fn is_whole(&self) -> bool {
        let is_settled = |node: usize| {
            self.server(node).is_some_and(|server| {
                let standing = server.driver.node.standing(Default::default());
                let has_term = server.driver.node.claim().stance != Stance::Outbid;
                standing.is_link_up
                    || (server.is_serving() && has_term && server.driver.node.proposal().is_none())
            })
        };
        self.open_move.is_none()
            && (0..self.world.machines.len()).all(is_settled)
            && self.world.agrees_on_slots()
    }

    /// How long it takes until one of these nodes takes writes to the first shard.
    fn await_master(&mut self, nodes: &[usize], limit: Millis) -> Option<Millis> {
        (0..=limit).step_by(20).find(|_| {
            self.run_for(20, None);
            nodes.iter().any(|&node| self.serves(node, 1))
        })
    }

    /// Leaves node 3 out of the first shard's set, and behind it.
    fn drop_replica(&mut self) {
        self.world.sim.inject(Fault::Partition(vec![3], vec![0]));
        self.run_for(2 * TIMEOUT, None);
    }

    fn inject(&mut self, fault: fn(usize) -> Fault, nodes: impl IntoIterator<Item = usize>) {
        nodes.into_iter().for_each(|node| self.world.sim.inject(fault(node)));
    }
}

fn random_trial(seed: u64, is_async: bool) -> Trial {
    let (masters, spares) = (3 + seed as usize % 2, [0, 1, 3][seed as usize / 2 % 3]);
    let (shape, nodes) = match seed % 7 {
        0 if masters > 3 => (Shape::Panel, 2 * masters + spares),
        1 => (Shape::Growing, 2 * masters + 2),
        _ => (Shape::Plain, 2 * masters + spares),
    };
    let mut trial = Trial::shaped(seed, masters, nodes, is_async, shape);
    trial.world.sim.set_delay(0..=[2, 30, 2, 100][seed as usize / 6 % 4]);
    trial.has_slow_servers = seed % 11 < 5;
    trial.suffer(15 * TIMEOUT, !is_async && !seed.is_multiple_of(5));
    trial
}

#[test]
fn random_faults_lose_no_acknowledged_write_and_grant_no_lock_twice() {
    let (mut seeds, mut writes, mut votes, mut moves) = (0, 0, 0, 0);
    run_seeds(200, |seed| {
        let mut trial = random_trial(seed, false);
        assert_eq!(trial.harm(), Harm::default());
        (seeds, writes) = (seeds + 1, writes + trial.acknowledged.len());
        (votes, moves) = (votes + trial.world.watcher.votes.len(), moves + trial.moves);
    });
    println!("{seeds} seeds had {writes} writes, {votes} votes for replicas and {moves} moves");
    assert!(seeds < 20 || (votes > seeds && moves > seeds), "the runs were too tame");
}

#[test]
fn the_same_faults_lose_writes_and_grant_a_lock_twice_under_async() {
    let mut harms = (0..200).map(|seed| random_trial(seed, true).harm());
    assert!(harms.any(|harm| harm.lost > 0 && harm.locks_granted_twice > 0));
}

#[test]
fn a_member_serves_within_a_few_messages_of_the_timeout() {
    run_seeds(10, |seed| {
        let mut trial = Trial::new(seed, 3, 6 + 3 * (seed as usize % 2), false);
        trial.run_for(seed * 37, None);
        trial.inject(Fault::Kill, [0]);
        let heirs = Vec::from_iter((3..trial.world.machines.len()).step_by(3));
        assert!(trial.await_master(&heirs, TIMEOUT + 140).is_some());
    });
}

#[test]
fn a_takeover_where_nobody_has_slots_leaves_a_file_that_loads() {
    let data = Some(Default::default());
    let mut world = World::with_data(0, 2, Config::on_port(0), Ledger::default(), data);
    world.meet(1, 0);
    world.run_for(TIMEOUT);
    world.command(1, &format!("REPLICATE {}", world.id(0))).unwrap();
    world.run_for(TIMEOUT);
    world.command(1, "FAILOVER TAKEOVER").unwrap();
    world.run_for(TIMEOUT);
    let file = world.cluster(1).nodes_conf();
    assert!(file.contains("myself,master"), "{file}");
    cluster::Cluster::load(file.as_bytes(), world.config_of(1), 0, 0).expect(&file);
}

#[test]
fn a_replica_that_is_no_member_takes_over_only_when_forced() {
    for (manner, dead) in [("FORCE", 0..1), ("TAKEOVER", 0..1), ("TAKEOVER", 0..3)] {
        let mut trial = Trial::new(1, 3, 6, false);
        trial.drop_replica();
        trial.inject(Fault::Kill, dead.clone());
        assert_eq!(trial.await_master(&[3], 8 * TIMEOUT), None);
        for master in dead.clone() {
            trial.world.command(master + 3, &format!("FAILOVER {manner}")).unwrap();
        }
        assert!(trial.await_master(&[3], 3 * TIMEOUT).is_some(), "{manner}");
        trial.world.sim.inject(Fault::Heal);
        trial.inject(Fault::Restart, dead);
        assert!(trial.harm().lost > 0 && trial.serves(3, 1));
    }
}

#[test]
fn a_master_without_its_data_waits_for_a_member_unless_it_is_forced_on() {
    for is_forced in [false, true] {
        let mut trial = Trial::new(2, 3, 6, false);
        trial.run_for(TIMEOUT, None);
        trial.inject(Fault::Kill, [0, 3]);
        trial.inject(Fault::RestartEmpty, [0]);
        assert_eq!(trial.await_master(&[0], 10 * TIMEOUT), None);
        if is_forced {
            trial.world.command(0, "FAILOVER FORCE").unwrap();
            assert!(trial.await_master(&[0], TIMEOUT).is_some());
        }
        trial.inject(Fault::Restart, [3]);
        assert_eq!(trial.harm().lost > 0, is_forced);
    }
}

#[test]
fn a_cluster_that_restarts_whole_comes_back_with_or_without_its_data() {
    for (restart, has_data) in [(Fault::Restart as fn(_) -> _, true), (Fault::RestartEmpty, false)]
    {
        let mut trial = Trial::new(3, 3, 6, false);
        trial.run_for(TIMEOUT, None);
        trial.inject(Fault::PowerOff, 0..6);
        trial.inject(restart, 0..6);
        assert!(trial.await_master(&[0], TIMEOUT).is_some());
        assert_eq!(trial.harm().lost == 0, has_data);
    }
}

#[test]
fn a_restarted_master_wins_its_term_although_votes_take_over_a_second() {
    let config = Config { node_timeout: 30 * TIMEOUT, ..Config::on_port(0) };
    let mut world = World::with_data(0, 6, config, Ledger::default(), Some(Default::default()));
    world.create(3);
    world.converge(30 * TIMEOUT);
    world.run_for(2 * TIMEOUT);
    let term = |world: &World<Ledger>| {
        let claim = world.machines[0].server.as_ref()?.driver.node.claim();
        (claim.stance == Stance::Leading).then_some(claim.term)
    };
    let before = term(&world).unwrap();
    // With no key it would give way to its replica.
    world.machines[0].server.as_mut().unwrap().driver.data.lists.insert((1, 0), vec![1]);
    world.sim.set_delay(600..=700);
    world.sim.inject(Fault::Kill(0));
    world.run_for(1);
    world.sim.inject(Fault::Restart(0));
    world.wait_for("a new term", 15 * TIMEOUT, |world| term(world) > Some(before));
}

#[test]
fn the_arbiters_change_with_the_masters() {
    let mut trial = Trial::new(4, 3, 6, false);
    for master in [1, 2, 0] {
        trial.inject(Fault::Kill, [master]);
        trial.run_for(3 * TIMEOUT, None);
    }
    assert!(trial.serves(3, 1));
    trial.inject(Fault::Restart, 0..3);
    assert_eq!(trial.harm(), Harm::default());
}

#[test]
fn a_replica_that_migrates_becomes_a_member_of_a_shard_with_an_earlier_term() {
    let mut trial = Trial::new(5, 3, 7, false);
    trial.world.command(3, "FAILOVER").unwrap();
    trial.inject(Fault::Kill, [5]);
    trial.run_for(10 * TIMEOUT, None);
    trial.inject(Fault::Kill, [2]);
    trial.run_for(2 * TIMEOUT, None);
    assert!(trial.serves(0, 16000) || trial.serves(6, 16000));
    trial.inject(Fault::Restart, [2, 5]);
    assert_eq!(trial.harm(), Harm::default());
}

#[test]
fn only_the_panel_stores_records_and_any_shard_fails_over() {
    for master in 0..5 {
        let mut trial = Trial::shaped(6, 5, 10, false, Shape::Panel);
        let stores_all = |it: &&Machine| it.file.matches("/in-sync/").count() == 5;
        assert_eq!(trial.world.machines.iter().filter(stores_all).count(), 3);
        trial.inject(Fault::Kill, [master]);
        trial.run_for(TIMEOUT + 200, None);
        assert!(trial.world.serves(master + 5));
        trial.inject(Fault::RestartEmpty, [master]);
        assert_eq!(trial.harm(), Harm::default());
    }
}

#[test]
fn a_replica_takes_over_although_its_link_was_up_only_between_two_ticks() {
    let mut trial = Trial::new(7, 3, 6, true);
    trial.inject(Fault::Kill, [3]);
    trial.inject(Fault::Restart, [3]);
    trial.world.run_for(0);
    trial.world.wait_for("the link", TIMEOUT, |world| {
        world.machines[3].server.as_ref().unwrap().driver.node.standing(Duration::ZERO).is_link_up
    });
    trial.inject(Fault::Kill, [0]);
    assert!(trial.await_master(&[3], 2 * TIMEOUT).is_some());
}
