//! Slots that change masters by command.

use simulator::Fault;

use crate::checks::Ledger;
use crate::world::World;
use crate::{TIMEOUT, ready};

impl World<Ledger> {
    fn set_slot(&mut self, node: usize, action: &str, other: usize) {
        self.command(node, &format!("SETSLOT 0 {action} {}", self.id(other))).unwrap();
    }

    fn open_move(&mut self, from: usize, to: usize) {
        self.set_slot(to, "IMPORTING", from);
        self.set_slot(from, "MIGRATING", to);
    }
}

#[test]
fn the_end_of_a_move_reaches_every_node_at_once() {
    let mut world = ready(0, 3, 6);
    world.open_move(0, 1);
    world.run_for(100);
    let target = cluster::Endpoint { plain: "127.0.0.1:7001".into(), tls: "127.0.0.1:0".into() };
    assert_eq!(world.machines[0].standing.migrating, [(0, target)]);
    assert_eq!(world.machines[1].standing.importing, [0]);
    world.set_slot(1, "NODE", 1);
    world.run_for(5);
    assert!(world.alive().all(|cluster| cluster.slots().owner(0) == Some(world.id(1))));
    assert_eq!(world.machines[0].dropped.to_string(), "0");
    assert!(!world.machines[0].file.contains('[') && !world.machines[1].file.contains('['));
}

#[test]
fn a_target_keeps_its_keys_when_the_source_reaches_a_later_epoch_before_it_hears() {
    let mut world = ready(1, 3, 6);
    world.open_move(0, 1);
    world.sim.inject(Fault::OneWayPartition(vec![1], vec![0, 2, 3, 4, 5]));
    world.set_slot(1, "NODE", 1);
    world.sim.inject(Fault::PowerOff(1));
    while world.command(0, "BUMPEPOCH").is_ok() && world.cluster(0).config_epoch() < 20 {
        world.command(2, "BUMPEPOCH").unwrap();
        world.run_for(10);
    }
    world.sim.inject(Fault::Heal);
    world.sim.inject(Fault::Restart(1));
    world.run_for(500);
    assert_eq!(world.cluster(1).slots().owner(0), Some(world.id(0)));
    assert!(world.machines[1].dropped.is_empty() && world.machines[1].standing.importing == [0]);
    // An operator who begins again does not make the target forget.
    world.set_slot(1, "IMPORTING", 0);
    world.set_slot(0, "NODE", 1);
    world.converge(TIMEOUT);
    assert_eq!(world.cluster(2).slots().owner(0), Some(world.id(1)));
}

#[test]
fn a_target_keeps_its_keys_when_it_is_told_an_old_claim_of_a_source_that_now_follows_it() {
    let mut world = World::new(0, 3, TIMEOUT, Ledger::default());
    for (node, range) in ["0 0", "1 8000", "8001 16383"].into_iter().enumerate() {
        world.command(node, &format!("ADDSLOTSRANGE {range}")).unwrap();
        world.meet(node, (node + 1) % 3);
    }
    world.converge(5 * TIMEOUT);
    world.open_move(0, 1);
    world.sim.inject(Fault::Partition(vec![1], vec![0, 2]));
    for node in [0, 2, 0, 2, 0] {
        world.command(node, "BUMPEPOCH").unwrap();
        world.run_for(10);
    }
    world.sim.inject(Fault::Partition(vec![0], vec![2]));
    [1, 0].into_iter().for_each(|node| world.set_slot(node, "NODE", 1));
    // With no link left, only the third node can tell the target of the source's last epoch.
    for fault in [Fault::PowerOff(0), Fault::PowerOff(1), Fault::Heal] {
        world.sim.inject(fault);
    }
    world.sim.inject(Fault::Partition(vec![2], vec![0, 1]));
    [0, 1].into_iter().for_each(|node| world.sim.inject(Fault::Restart(node)));
    world.run_for(200);
    world.sim.inject(Fault::Heal);
    world.sim.inject(Fault::Partition(vec![0], vec![1, 2]));
    world.run_for(2 * TIMEOUT);
    assert!(world.machines[1].dropped.is_empty());
    world.sim.inject(Fault::Heal);
    world.converge(5 * TIMEOUT);
    assert_eq!(world.cluster(2).slots().owner(0), Some(world.id(1)));
}

#[test]
fn the_time_that_a_target_was_stopped_does_not_confirm_its_import() {
    let mut world = ready(4, 3, 3);
    world.open_move(0, 1);
    world.set_slot(1, "NODE", 1);
    world.sim.inject(Fault::Pause(1));
    world.run_for(10 * TIMEOUT);
    world.sim.inject(Fault::Resume(1));
    for (wait, is_unconfirmed) in [(TIMEOUT, true), (9 * TIMEOUT, false)] {
        world.run_for(wait);
        assert_eq!(world.machines[1].file.contains("importedSlots 0"), is_unconfirmed);
    }
}

#[test]
fn a_master_gives_no_slot_to_the_one_that_it_has_just_replaced() {
    let mut world = ready(5, 3, 6);
    world.command(3, "FAILOVER TAKEOVER").unwrap();
    let refusal = world.command(3, &format!("SETSLOT 0 NODE {}", world.id(0)));
    assert_eq!(refusal, Err(cluster::Refusal::PartnerIsReplica));
}

#[test]
fn an_open_move_follows_a_failover_at_its_other_end() {
    for (replica, watcher, arrow) in [(3, 1, "-<-"), (4, 0, "->-")] {
        let mut world = ready(2, 3, 6);
        world.open_move(0, 1);
        world.command(replica, "FAILOVER").unwrap();
        world.run_for(TIMEOUT);
        let expected = format!("[0{arrow}{}]", world.id(replica));
        assert!(world.command(watcher, "NODES").unwrap().contains(&expected));
    }
}

#[test]
fn a_shard_that_gives_away_its_last_slot_follows_it_unless_told_not_to() {
    for may_move in [true, false] {
        let mut world = ready(3, 3, 6);
        for node in [0, 3] {
            world.configure(node, |config| config.allows_replica_migration = may_move);
        }
        for node in 0..2 {
            world.command(node, "DELSLOTSRANGE 1 5460").unwrap();
        }
        world.command(1, "ADDSLOTSRANGE 1 5460").unwrap();
        world.converge(TIMEOUT);
        world.open_move(0, 2);
        world.set_slot(2, "NODE", 2);
        world.converge(TIMEOUT);
        assert_eq!((world.follows(0, 2), world.follows(3, 2)), (may_move, may_move));
    }
}

#[test]
fn a_replaced_master_follows_its_successor_although_a_slot_has_moved_meanwhile() {
    let mut world = ready(7, 3, 6);
    world.sim.inject(Fault::Kill(0));
    world.run_for(2 * TIMEOUT);
    world.open_move(3, 1);
    world.set_slot(1, "NODE", 1);
    world.sim.inject(Fault::OneWayPartition(vec![0], vec![1, 2, 4, 5]));
    world.sim.inject(Fault::Restart(0));
    world.run_for(0);
    world.configure(0, |config| config.allows_replica_migration = false);
    world.run_for(TIMEOUT / 2);
    world.sim.inject(Fault::Heal);
    world.converge(5 * TIMEOUT);
    assert!(world.follows(0, 3));
}
