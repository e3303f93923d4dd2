//! The promises that hold under any faults, and proof that their checks can fail.

use resp_proto::Frame;
use simulator::{Fault, FaultKind, Faults, run_seeds};

use crate::host::DiskState;
use crate::world::World;

/// Strikes a group of any shape for a while, and counts its leaders.
fn survive(seed: u64, sabotage: fn(&mut World)) -> Result<usize, String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (nodes, sentinels) = (rng.usize(2..=4), rng.choice([2, 3, 3, 3, 4, 5]).unwrap());
    let mut world = World::new(seed, nodes, sentinels, rng.usize(1..=sentinels), "").started();
    sabotage(&mut world);
    world.net.set_delay(0..=rng.choice([2, 20, 150]).unwrap());
    // A Sentinel that loses its file forgets its votes and its peers: no election survives that.
    let mut faults = Faults::among(0..nodes + sentinels).without(FaultKind::DiskLoss);
    faults.gap_ms = 1..=rng.choice([300, 2000]).unwrap();
    world.net.start_faults(faults);
    for _ in 0..4 {
        // Left to chance, few faults would strike the master for long enough.
        let master = world.nodes.iter().position(|node| node.master.is_none()).unwrap_or(0);
        world.net.inject(Fault::Kill(master));
        world.run_writing(rng.u64(500..5000), 100);
        world.net.inject(if rng.bool() {
            Fault::Restart(master)
        } else {
            Fault::RestartEmpty(master)
        });
        world.run_writing(rng.u64(100..4000), 100);
    }
    world.net.stop_faults();
    world.check_votes()?;
    world.check_leaders()?;
    let master = world.converge()?;
    // Whatever the faults left behind must not keep the group from its next failover.
    world.net.inject(Fault::Kill(master));
    world.converge()?;
    world.check_votes()?;
    world.check_leaders()
}

#[test]
fn an_epoch_has_one_leader_and_the_group_converges() {
    run_seeds(200, |seed| assert!(survive(seed, |_| {}).unwrap() > 0));
}

#[test]
fn a_seed_replays_exactly() {
    let events = || {
        let mut world = World::usual(3);
        world.net.start_faults(Faults::among(0..6));
        world.run(20_000);
        Vec::from_iter(world.hosts.into_iter().map(|host| host.events))
    };
    assert_eq!(events(), events());
}

/// Two Sentinels cannot reach each other, and each asks the third, which restarts in between.
fn restart_between_two_candidates(disk: DiskState) -> World {
    let mut world = World::new(1, 3, 3, 1, "").started();
    world.hosts[2].disk = disk;
    world.ask(2, "set m down-after-milliseconds 60000");
    // The leaders find no replica, so neither has a new master to tell of.
    world.net.inject(Fault::Partition(vec![3, 4], vec![1, 2]));
    world.net.inject(Fault::Partition(vec![4], vec![3, 5]));
    world.net.inject(Fault::Kill(0));
    assert!(world.run_until(3000, |world| world.time_of("+elected-leader").is_some()));
    world.net.inject(Fault::Kill(3));
    world.net.inject(Fault::Kill(5));
    world.net.inject(Fault::Restart(5));
    world.net.inject(Fault::Heal);
    world.run(2000);
    world
}

#[test]
fn a_vote_outlives_a_restart_and_without_that_the_checks_fail() {
    let world = restart_between_two_candidates(DiskState::Sound);
    assert_eq!(world.check_votes().and(world.check_leaders().map(drop)), Ok(()));
    let world = restart_between_two_candidates(DiskState::Lying);
    assert_eq!(world.check_votes(), Err("two votes in epoch 1".into()));
    assert_eq!(world.check_leaders(), Err("two leaders in epoch 1".into()));
}

#[test]
fn random_faults_find_a_disk_that_forgets_and_nodes_that_never_follow() {
    let finds = |sabotage, failure: &str| {
        (0..200).any(|seed| survive(seed, sabotage).is_err_and(|error| error.starts_with(failure)))
    };
    let forget =
        |world: &mut World| world.hosts.iter_mut().for_each(|it| it.disk = DiskState::Lying);
    assert!(finds(forget, "two leaders"));
    let stray =
        |world: &mut World| world.nodes.iter_mut().for_each(|it| it.ignores = &["SLAVEOF 1"]);
    assert!(finds(stray, "the group does not converge"));
}

/// Asks for a failover amid writes, and counts those that are lost.
fn hand_over(seed: u64, disturb: impl FnOnce(&mut World)) -> usize {
    let mut world = World::usual(seed);
    let delay = world.net.rng().choice([2, 10, 40]).unwrap();
    world.net.set_delay(0..=delay);
    world.run_writing(100, 1);
    assert_eq!(world.ask(0, "failover m"), Frame::Status("OK".into()));
    let wait = world.net.rng().u64(0..10 * delay);
    world.run_writing(wait, 1);
    disturb(&mut world);
    world.run_writing(1500, 1);
    let master = world.converge().unwrap();
    world.lost_writes(master)
}

#[test]
fn a_planned_failover_loses_no_write_even_if_its_leader_dies() {
    run_seeds(60, |seed| {
        let disturb = |world: &mut World| match seed % 3 {
            0 => world.net.inject(Fault::Kill(3)),
            1 => world.net.inject(Fault::Reset(3)),
            _ => {}
        };
        assert_eq!(hand_over(seed, disturb), 0);
    });
}

#[test]
fn without_the_handover_a_forced_failover_loses_writes() {
    // A Sentinel that cannot reach the master can only do as Redis does.
    let cut_off = |world: &mut World| world.net.inject(Fault::Partition(vec![3], vec![0]));
    assert!((0..10).any(|seed| hand_over(seed, cut_off) > 0));
}
