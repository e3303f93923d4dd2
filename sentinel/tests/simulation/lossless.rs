//! Real Sentinels over real replication, while clients write to every node that will let them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use resp_proto::Frame;
use simulator::{Fault, FaultKind, Faults, Millis, NodeId, run_seeds};

use crate::server::{Ledger, Server};
use crate::world::{Data, PORT, World, host_of};

const WRITE_PERIOD: Millis = 50;
/// A write above this takes a lock, whose number it has in the next 16 bits, unless that is held.
const LOCK: u64 = 1 << 31;

struct Group {
    world: World<Server>,
    ledger: Rc<RefCell<Ledger>>,
    writes: u64,
}

fn lock_of(write: u64) -> Option<u64> {
    (write >= LOCK).then_some(write >> 15)
}

impl Group {
    fn new(seed: u64, nodes: usize, sentinels: usize, quorum: usize, is_async: bool) -> Self {
        let ledger = Rc::default();
        let mut servers = Vec::from_iter((0..nodes).map(|id| Server::new(id, &ledger)));
        servers.iter_mut().for_each(|server| server.config.is_async = is_async);
        // The master's first `INFO` may list no replicas, and the next is slow to come.
        let known = |id| format!("known-replica m {} 6379\n", host_of(id));
        let known = String::from_iter((1..nodes).map(known));
        let world = World::of(seed, servers, sentinels, quorum, &known).started();
        let mut group = Self { world, ledger, writes: 0 };
        assert!(is_async || group.world.run_until(20_000, |world| members(world, 0) == nodes));
        group
    }

    fn usual(seed: u64) -> Self {
        Self::new(seed, 3, 3, 2, false)
    }

    fn inject(&mut self, faults: impl IntoIterator<Item = Fault>) {
        faults.into_iter().for_each(|fault| self.world.net.inject(fault));
        // A node that is restarted must start before it is written to.
        self.world.run(0);
    }

    fn run(&mut self, millis: Millis) {
        for _ in 0..millis / WRITE_PERIOD {
            let World { net, nodes, .. } = &mut self.world;
            let lock = LOCK | (net.now() / 1500) << 15;
            for server in nodes.iter_mut() {
                self.writes += 1;
                let is_held =
                    || server.driver.data.iter().rev().any(|&it| lock_of(it) == lock_of(lock));
                let takes_lock =
                    self.writes.is_multiple_of(7) && server.is_serving(net) && !is_held();
                server.write(net, if takes_lock { lock | self.writes } else { self.writes });
            }
            self.world.run(WRITE_PERIOD);
        }
    }

    fn acknowledged(&self) -> usize {
        self.ledger.borrow().acknowledged.len()
    }

    /// How long it is until a write is acknowledged.
    fn time_to_write(&mut self, limit: Millis) -> Option<Millis> {
        let (before, started) = (self.acknowledged(), self.world.net.now());
        (0..limit / WRITE_PERIOD).find_map(|_| {
            self.run(WRITE_PERIOD);
            (self.acknowledged() > before).then(|| self.world.net.now() - started)
        })
    }

    /// Waits for a master that takes writes, and checks what it has.
    fn check(&mut self) -> Result<NodeId, String> {
        self.world.converge()?;
        self.time_to_write(30_000).ok_or("no write is acknowledged")?;
        let master = self.world.converge()?;
        let (data, ledger) = (&self.world.nodes[master].driver.data, self.ledger.borrow());
        let (kept, mut locks) = (BTreeSet::from_iter(data), BTreeSet::new());
        let mut granted = ledger.acknowledged.iter().filter_map(|&write| lock_of(write));
        if !granted.all(|lock| locks.insert(lock)) {
            return Err("a lock is granted twice".into());
        } else if kept.len() < data.len() {
            return Err("a write is applied twice".into());
        } else if !ledger.acknowledged.iter().all(|write| kept.contains(write)) {
            return Err("an acknowledged write is lost".into());
        }
        self.world.check_votes().and(self.world.check_leaders()).and(Ok(master))
    }

    fn field(&mut self, sentinel: usize, name: &str) -> Option<String> {
        let Frame::Map(fields) = self.world.ask(sentinel, "master m") else { panic!() };
        let (_, value) = fields.iter().find(|it| it.0.as_bytes() == Some(name.as_bytes()))?;
        Some(String::from_utf8_lossy(value.as_bytes()?).into_owned())
    }
}

/// How many members the master's record has, if it counts.
fn members(world: &World<Server>, master: NodeId) -> usize {
    let node = &world.nodes[master].driver.node;
    node.record().filter(|_| node.proposal().is_none()).map_or(0, |it| it.members().count())
}

fn survive(seed: u64, is_async: bool) -> Result<NodeId, String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (nodes, sentinels) = (rng.usize(2..=4), rng.choice([1, 2, 3, 3, 3, 3, 4, 5]).unwrap());
    let mut group = Group::new(seed, nodes, sentinels, rng.usize(1..=sentinels), is_async);
    group.world.net.set_delay(0..=rng.choice([2, 20, 150]).unwrap());
    let mut faults = Faults::among(0..nodes + sentinels).without(FaultKind::DiskLoss);
    faults.gap_ms = 1..=rng.choice([500, 3000]).unwrap();
    group.world.net.start_faults(faults);
    for _ in 0..4 {
        let World { net, nodes: servers, hosts, .. } = &mut group.world;
        let master = servers.iter().position(|server| server.is_serving(net));
        let victim = master.filter(|_| rng.u8(..4) > 0).unwrap_or_else(|| rng.usize(..nodes));
        let (far, near) = (0..nodes + sentinels).partition(|&id| id != victim && rng.u8(..4) > 0);
        let (fault, repair) = match rng.u8(..6) {
            0 => (Fault::Kill(victim), Fault::Restart(victim)),
            1 => (Fault::Kill(victim), Fault::RestartEmpty(victim)),
            2 => (Fault::PowerOff(victim), Fault::Restart(victim)),
            3 if net.is_running(nodes) => {
                hosts[0].command(net, "failover m");
                (Fault::Reset(victim), Fault::Heal)
            }
            _ => (Fault::Partition(near, far), Fault::Heal),
        };
        group.inject([fault]);
        group.run(rng.u64(100..5000));
        group.inject([repair]);
        group.run(rng.u64(100..3000));
    }
    group.world.net.stop_faults();
    group.check()
}

#[test]
fn no_acknowledged_write_is_lost_or_applied_twice_and_no_lock_is_granted_twice() {
    run_seeds(200, |seed| _ = survive(seed, false).unwrap());
}

#[test]
fn a_member_that_has_a_full_sync_from_a_replaced_master_stays_one() {
    let mut group = Group::usual(1);
    group.run(1000);
    // The new master counts node 2 as a member, which never hears of it.
    group.inject([Fault::Kill(2), Fault::Partition(vec![0], vec![1, 3, 4, 5])]);
    group.world.run(1500);
    assert_eq!(members(&group.world, 1), 2);
    group.inject([Fault::Kill(1), Fault::Partition(vec![2], vec![3, 4, 5]), Fault::Restart(2)]);
    let run = group.world.nodes[2].driver.node.memo().run;
    group.world.run(1000);
    assert_eq!(group.world.nodes[2].link(), Some((0, true)));
    assert_eq!(group.world.nodes[2].driver.node.memo().run, run);
    group.inject([Fault::RestartEmpty(1), Fault::Heal]);
    assert_eq!(group.check(), Ok(2));
}

#[test]
fn with_async_the_same_faults_lose_writes_and_grant_a_lock_twice() {
    for failure in ["an acknowledged write is lost", "a lock is granted twice"] {
        assert!((0..200).any(|seed| survive(seed, true) == Err(failure.into())), "{failure}");
    }
}

#[test]
fn a_failover_takes_little_more_than_its_deadline_and_a_lost_replica_under_1500_ms() {
    run_seeds(10, |seed| {
        for (victim, limit) in [(0, 1200), (1, 1400)] {
            let mut group = Group::usual(seed);
            group.run(500 + seed * 50);
            group.inject([Fault::Kill(victim)]);
            group.world.run(10);
            assert!(group.time_to_write(limit).is_some(), "node {victim}");
            group.check().unwrap();
        }
    });
}

#[test]
fn a_master_that_comes_back_empty_and_as_a_replica_is_replaced_at_once() {
    let mut group = Group::usual(1);
    group.run(500);
    let old_master = replication::Address { host: host_of(1), port: PORT };
    group.world.nodes[0].configured_master = Some(old_master);
    group.inject([Fault::Kill(0), Fault::RestartEmpty(0)]);
    assert!(group.time_to_write(500).is_some());
    assert_ne!(group.check().unwrap(), 0);
}

/// Stops the master, and starts it with an empty `dir` where only clients and `reachable` reach it.
fn return_empty(
    seed: u64,
    stop: fn(NodeId) -> Fault,
    keeps_config: bool,
    reachable: &[NodeId],
) -> Result<NodeId, String> {
    let mut group = Group::usual(seed);
    group.run(500);
    // The Sentinels cannot agree on a failover, so they go on sending clients to it.
    group.inject([Fault::Kill(4), Fault::Kill(5), stop(0)]);
    group.run(600 + seed % 97 * 150);
    group.world.nodes[0].is_marked &= keeps_config;
    let far = (1..6).filter(|id| !reachable.contains(id)).collect();
    group.inject([Fault::Partition(vec![0], far), Fault::RestartEmpty(0)]);
    group.run(2000);
    group.inject([Fault::Heal, Fault::Restart(4), Fault::Restart(5)]);
    group.check()
}

#[test]
fn a_master_with_an_empty_dir_is_stopped_by_its_config_file_a_sentinel_or_a_replica() {
    run_seeds(20, |seed| {
        return_empty(seed, Fault::Kill, true, &[]).unwrap();
        return_empty(seed, Fault::Kill, false, &[1]).unwrap();
        return_empty(seed, Fault::Kill, false, &[3]).unwrap();
        return_empty(seed, Fault::PowerOff, false, &[3]).unwrap();
    });
}

#[test]
fn with_none_of_those_it_is_a_new_server_whose_writes_are_lost() {
    let outcome = return_empty(1, Fault::Kill, false, &[]);
    assert_eq!(outcome, Err("an acknowledged write is lost".into()));
}

#[test]
fn a_replica_stops_no_master_that_it_never_had_or_that_an_operator_has_freed() {
    let mut group = Group::usual(1);
    group.run(500);
    group.inject([0, 3, 4, 5].map(Fault::Kill));
    group.world.nodes[0].is_marked = false;
    group.inject([Fault::RestartEmpty(0)]);
    assert_eq!(group.time_to_write(2000), None);
    group.world.nodes[0].driver.node.promote().unwrap();
    group.run(3000);
    assert!(group.time_to_write(100).is_some());

    // Replicas that restart know their master only from their config files.
    group.inject([0, 1, 2].map(Fault::Kill));
    group.inject([Fault::RestartEmpty(0), Fault::Restart(1), Fault::Restart(2)]);
    group.run(3000);
    assert!(group.time_to_write(100).is_some());
}

#[test]
fn a_group_that_is_restarted_whole_comes_back_from_its_best_disk() {
    for stop in [Fault::Kill, Fault::PowerOff] {
        let mut group = Group::usual(1);
        group.run(1000);
        group.inject((0..6).map(stop));
        group.world.run(1000);
        group.inject([Fault::RestartEmpty(0)].into_iter().chain((1..6).map(Fault::Restart)));
        assert_ne!(group.check().unwrap(), 0);
    }
}

#[test]
fn a_group_without_a_member_waits_and_says_how_to_force_it_on() {
    let mut group = Group::new(1, 2, 3, 2, false);
    group.inject([Fault::Kill(1)]);
    group.run(3000);
    group.inject([Fault::Kill(0), Fault::Restart(1)]);
    assert_eq!(group.time_to_write(10_000), None);
    let expected = "waiting for an in-sync member [192.0.2.0:6379]; to go on and perhaps lose \
                    writes, send SENTINEL FAILOVER m FORCE";
    assert_eq!(group.field(0, "in-sync-obstacle").as_deref(), Some(expected));
    assert!(matches!(group.world.ask(0, "failover m"), Frame::Error(_)));
    assert_eq!(group.world.ask(0, "failover m force"), Frame::Status("OK".into()));
    assert_eq!(group.check(), Err("an acknowledged write is lost".into()));
    assert_eq!(group.field(0, "in-sync-obstacle"), None);
}

#[test]
fn a_replica_that_cannot_be_promoted_is_not_waited_for() {
    let mut group = Group::usual(1);
    let server = &mut group.world.nodes[2];
    (server.config.priority, server.config.is_promotable) = (0, false);
    server.driver.node.configure(server.config.clone());
    group.run(1500);
    assert_eq!(members(&group.world, 0), 2);
    group.inject([Fault::Pause(2)]);
    group.world.run(10);
    assert_eq!(group.time_to_write(100), Some(WRITE_PERIOD));
}

#[test]
fn going_async_needs_a_record_and_a_foreign_sentinel_ends_the_promise() {
    let mut group = Group::usual(1);
    let set_async = |group: &mut Group, is_async| {
        let server = &mut group.world.nodes[0];
        server.config.is_async = is_async;
        server.driver.node.configure(server.config.clone());
    };
    group.inject([Fault::Partition(vec![0], vec![1, 2, 3, 4, 5])]);
    set_async(&mut group, true);
    assert_eq!(group.time_to_write(500), None);
    group.inject([Fault::Heal]);
    for (is_async, promise) in [(true, "async"), (false, "in-sync")] {
        set_async(&mut group, is_async);
        group.run(3000);
        assert_eq!(group.field(1, "replication-ack").unwrap(), promise);
        assert_eq!(members(&group.world, 0), if is_async { 1 } else { 3 });
    }
    for (is_foreign, members_then) in [(true, 0), (false, 3)] {
        group.world.hosts[2].is_foreign = is_foreign;
        group.inject([Fault::Kill(5), Fault::Restart(5)]);
        group.run(8000);
        assert_eq!(members(&group.world, 0), members_then);
    }
    group.check().unwrap();
}

#[test]
fn sentinels_can_be_replaced_one_by_one_or_all_at_once() {
    for batch in [1, 3] {
        let mut group = Group::usual(1);
        for first in (0..3).step_by(batch) {
            for index in first..first + batch {
                group.inject([Fault::Kill(3 + index)]);
                group.world.run(10);
                let is_state = |name: &[u8]| name == b"myid" || name == b"in-sync";
                group.world.hosts[index].file.retain(|line| !is_state(&line[0]));
                group.inject([Fault::Restart(3 + index)]);
            }
            group.run(12_000);
        }
        group.inject([Fault::Kill(0), Fault::Kill(3)]);
        assert_ne!(group.check().unwrap(), 0);
    }
}
