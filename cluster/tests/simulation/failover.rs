//! Who takes over, when, and when nobody does.

use simulator::{Fault, run_seeds};

use crate::{TIMEOUT, ready};

#[test]
fn a_killed_master_is_replaced_within_a_few_messages_of_the_timeout_and_returns_as_a_replica() {
    run_seeds(20, |seed| {
        let mut world = ready(seed, 3, 9);
        world.run_for(seed * 37);
        world.sim.inject(Fault::Kill(0));
        world.run_for(TIMEOUT - 1);
        assert!(!world.serves(3) && !world.serves(6));
        world.wait_for("a new master", 20, |world| world.serves(3) || world.serves(6));
        world.sim.inject(Fault::Restart(0));
        for _ in 0..100 {
            world.run_for(1);
            assert!(!world.serves(0));
        }
        world.converge(TIMEOUT);
        let winner = if world.serves(3) { 3 } else { 6 };
        assert!(world.follows(0, winner) && world.follows(9 - winner, winner));
    });
}

#[test]
fn the_replica_with_more_data_wins() {
    for (behind, ahead) in [(3, 6), (6, 3)] {
        let mut world = ready(1, 3, 9);
        world.sim.inject(Fault::Partition(vec![behind], vec![0]));
        world.run_for(500);
        world.sim.inject(Fault::Kill(0));
        world.run_for(5 * TIMEOUT);
        assert!(world.serves(ahead) && world.follows(behind, ahead));
    }
}

#[test]
fn masters_that_die_together_are_all_replaced_soon() {
    run_seeds(10, |seed| {
        let mut world = ready(seed, 7, 14);
        (0..3).for_each(|node| world.sim.inject(Fault::Kill(node)));
        world
            .wait_for("new masters", TIMEOUT + 200, |world| (7..10).all(|node| world.serves(node)));
    });
}

#[test]
fn a_minority_stops_serving_and_elects_nobody() {
    let mut world = ready(2, 3, 6);
    world.sim.inject(Fault::Partition(vec![0, 4, 5], vec![1, 2, 3]));
    world.run_for(2 * TIMEOUT);
    world.command(4, "FAILOVER FORCE").unwrap();
    world.run_for(10 * TIMEOUT);
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|node| world.serves(node)),
        [false, true, true, true, false, false]
    );
    assert!(world.follows(4, 1) && world.follows(5, 2));
}

#[test]
fn a_replica_that_may_not_take_over_does_so_only_when_forced() {
    for is_stale in [false, true] {
        let mut world = ready(3, 3, 6);
        world.configure(3, |config| config.no_failover = !is_stale);
        if is_stale {
            world.sim.inject(Fault::Partition(vec![3], vec![0]));
            world.run_for(22 * TIMEOUT);
        }
        world.sim.inject(Fault::Kill(0));
        world.run_for(5 * TIMEOUT);
        assert!(!world.serves(3) && !world.serves(1));
        world.configure(1, |config| config.requires_full_coverage = false);
        assert!(world.serves(1) && !world.serves(2));
        world.command(3, "FAILOVER FORCE").unwrap();
        world.wait_for("the cluster", 50, |world| world.serves(3) && world.serves(2));
    }
}

#[test]
fn a_manual_failover_waits_for_the_last_write() {
    let mut world = ready(4, 3, 6);
    world.command(3, "FAILOVER").unwrap();
    world.wait_for("the new master", 500, |world| world.serves(3));
    assert!(world.machines[0].standing.holds_writes);
    assert_eq!(world.machines[3].offset, world.machines[0].offset);
    world.converge(TIMEOUT);
    world.run_for(100);
    assert!(world.follows(0, 3) && !world.machines[0].standing.holds_writes);
}

#[test]
fn a_manual_failover_that_cannot_end_lets_writes_go_on() {
    let mut world = ready(5, 3, 6);
    world.command(3, "FAILOVER").unwrap();
    world.run_for(3);
    world.sim.inject(Fault::Kill(3));
    world.wait_for("the pause", 200, |world| world.machines[0].standing.holds_writes);
    world.wait_for("its end", 10_300, |world| !world.machines[0].standing.holds_writes);
    assert!(world.serves(0));
}

#[test]
fn takeover_needs_no_majority() {
    let mut world = ready(6, 3, 6);
    (0..3).for_each(|node| world.sim.inject(Fault::Kill(node)));
    (3..6).for_each(|node| _ = world.command(node, "FAILOVER TAKEOVER").unwrap());
    world.wait_for("the cluster", TIMEOUT, |world| (3..6).all(|node| world.serves(node)));
}

#[test]
fn a_master_that_restarts_empty_gives_way_to_its_replica() {
    for masters in [1, 3] {
        let mut world = ready(7, masters, 2 * masters);
        let offset = world.machines[masters].offset;
        world.machines[0].is_volatile = true;
        world.sim.inject(Fault::Kill(0));
        world.sim.inject(Fault::Restart(0));
        world.run_for(500);
        assert!(world.follows(0, masters) && world.machines[masters].offset >= offset);
    }
}

#[test]
fn a_master_that_restarts_empty_waits_to_hear_whether_an_idle_node_has_become_its_replica() {
    let mut world = ready(7, 1, 2);
    world.command(1, "RESET").unwrap();
    world.meet(1, 0);
    world.run_for(TIMEOUT);
    world.machines[0].is_volatile = true;
    for fault in [Fault::Pause(1), Fault::Kill(0), Fault::Restart(0)] {
        world.sim.inject(fault);
    }
    world.run_for(300);
    assert!(!world.serves(0));
    world.sim.inject(Fault::Resume(1));
    world.run_for(300);
    assert!(world.serves(0));
}

#[test]
fn a_cluster_that_restarts_whole_comes_back_by_itself() {
    for is_volatile in [false, true] {
        let mut world = ready(8, 3, 6);
        for node in 0..6 {
            world.machines[node].is_volatile = is_volatile;
            world.sim.inject(Fault::PowerOff(node));
        }
        (0..6).for_each(|node| world.sim.inject(Fault::Restart(node)));
        world.run_for(300);
        assert!((0..3).all(|node| world.serves(node) && world.follows(node + 3, node)));
    }
}

#[test]
fn one_spare_replica_moves_to_a_master_that_has_lost_its_own() {
    for (barrier, moved) in [(1, 1), (2, 0)] {
        let mut world = ready(9, 3, 8);
        (3..8).for_each(|node| world.configure(node, |config| config.migration_barrier = barrier));
        world.sim.inject(Fault::Kill(5));
        world.run_for(15 * TIMEOUT);
        assert_eq!([3, 4, 6, 7].iter().filter(|&&node| world.follows(node, 2)).count(), moved);
    }
}
