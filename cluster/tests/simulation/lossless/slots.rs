//! Slots that move under the promise, one mishap at a time.

use simulator::{Fault, run_seeds};

use super::{Harm, Shape, Trial};
use crate::TIMEOUT;

impl Trial {
    fn open(&mut self, source: usize, target: usize) {
        self.set_slot(target, format!("1 IMPORTING {}", self.world.id(source))).unwrap();
        self.set_slot(source, format!("1 MIGRATING {}", self.world.id(target))).unwrap();
    }

    fn shows(&mut self, node: usize, text: &str) -> bool {
        self.world.command(node, "NODES").unwrap().contains(text)
    }
}

#[test]
fn a_promoted_replica_goes_on_with_its_masters_move() {
    for (master, arrow, other) in [(0, "->-", 1), (1, "-<-", 0)] {
        let mut trial = Trial::new(6, 3, 6, false);
        trial.open(0, 1);
        trial.inject(Fault::Kill, [master, master + 3]);
        trial.inject(Fault::Restart, [master + 3]);
        trial.run_for(3 * TIMEOUT, None);
        assert!(trial.shows(master + 3, &format!("[1{arrow}{}]", trial.world.id(other))));
    }
}

#[test]
fn a_replica_that_takes_over_straight_after_a_full_sync_has_the_slots_of_that_data() {
    run_seeds(30, |seed| {
        let mut trial = Trial::new(seed, 3, 6, false);
        trial.run_for(TIMEOUT, None);
        trial.inject(Fault::Kill, [4]);
        trial.run_for(2 * TIMEOUT, None);
        trial.open_move = Some((1, 0, 1));
        trial.move_slot().unwrap();
        trial.world.sim.set_delay(0..=30);
        trial.inject(Fault::Restart, [4]);
        trial.world.run_for(30 + seed * 3);
        _ = trial.world.command(4, "FAILOVER");
        trial.run_for(TIMEOUT, None);
        assert_eq!(trial.harm(), Harm::default());
    });
}

#[test]
fn a_successor_acknowledges_no_step_that_comes_after_its_election() {
    run_seeds(40, |seed| {
        let mut trial = Trial::new(seed, 3, 6, false);
        trial.world.sim.inject(Fault::Partition(vec![0], vec![1, 2, 4, 5]));
        trial.world.sim.set_delay(0..=100);
        trial.world.command(3, "FAILOVER FORCE").unwrap();
        trial.world.machines[3].is_slow_to_adopt = true;
        trial.world.wait_for("a winner", TIMEOUT, |world| world.cluster(3).master().is_none());
        let step = format!("1 MIGRATING {}", trial.world.id(1));
        assert_eq!(trial.set_slot(0, step), None);
    });
}

#[test]
fn a_source_that_fails_over_before_it_hears_of_the_end_does_not_get_the_slot_back() {
    for moves_on in [false, true] {
        let mut trial = Trial::new(7, 3, 6, false);
        trial.run_for(TIMEOUT, None);
        trial.open(0, 1);
        trial.move_keys(1, 0, 1).unwrap();
        trial.world.sim.inject(Fault::Partition(vec![1, 4], vec![0, 2, 3, 5]));
        trial.set_slot(1, format!("1 NODE {}", trial.world.id(1))).unwrap();
        trial.world.command(3, "FAILOVER").unwrap();
        trial.run_for(200, None);
        assert!(trial.world.cluster(3).config_epoch() > trial.world.cluster(1).config_epoch());
        assert!(trial.serves(3, 1));
        if moves_on {
            trial.open(1, 2);
        }
        trial.world.sim.inject(Fault::Heal);
        for _ in 0..100 {
            trial.run_for(20, None);
            assert!(trial.serves(1, 1));
        }
        if moves_on {
            (trial.open_move, trial.has_moved_keys) = (Some((1, 1, 2)), false);
        }
        assert_eq!(trial.harm(), Harm::default());
        assert!(!trial.serves(3, 1) && !trial.shows(3, "->-"));
    }
}

#[test]
fn a_slot_that_an_operator_gives_out_twice_goes_to_the_later_epoch() {
    let mut trial = Trial::new(8, 3, 6, false);
    trial.world.command(1, "BUMPEPOCH").unwrap();
    trial.set_slot(1, format!("1 NODE {}", trial.world.id(1))).unwrap();
    trial.run_for(TIMEOUT, None);
    assert!(trial.serves(1, 1) && !trial.serves(0, 1) && trial.world.agrees_on_slots());
}

#[test]
fn a_successor_leaves_a_slot_that_was_given_away_while_its_shard_was_down() {
    let mut trial = Trial::new(9, 3, 6, false);
    trial.inject(Fault::Kill, [0, 3]);
    trial.world.command(1, "BUMPEPOCH").unwrap();
    trial.set_slot(1, format!("1 NODE {}", trial.world.id(1))).unwrap();
    trial.run_for(2 * TIMEOUT, None);
    trial.inject(Fault::Restart, [3]);
    trial.run_for(5 * TIMEOUT, None);
    assert!(trial.serves(3, 0) && trial.serves(1, 1) && trial.world.agrees_on_slots());
}

#[test]
fn a_shard_keeps_the_keys_of_its_first_slot_although_its_master_loses_them() {
    for is_back_at_once in [false, true] {
        let mut trial = Trial::shaped(10, 3, 8, false, Shape::Growing);
        trial.run_for(TIMEOUT, None);
        trial.open(0, 6);
        trial.move_keys(1, 0, 6).unwrap();
        trial.run_for(200, None);
        trial.inject(Fault::Kill, [6]);
        trial.run_for(if is_back_at_once { 0 } else { 2 * TIMEOUT }, None);
        trial.inject(Fault::RestartEmpty, [6]);
        trial.run_for(2 * TIMEOUT, None);
        assert!(
            trial.world.follows(6, 7) && trial.shows(0, &format!("[1->-{}]", trial.world.id(7)))
        );
        trial.open_move = Some((1, 0, 3));
        assert_eq!(trial.harm(), Harm::default());
    }
}

#[test]
fn a_shard_that_gives_away_its_last_slot_keeps_the_keys_that_it_is_importing() {
    for is_told in [false, true] {
        let mut trial = Trial::shaped(11, 3, 8, false, Shape::Growing);
        let [first, second, last] = [0, 1, 6].map(|node| trial.world.id(node));
        trial.set_slot(6, format!("2 IMPORTING {first}")).unwrap();
        trial.set_slot(6, format!("2 NODE {last}")).unwrap();
        trial.run_for(TIMEOUT, None);
        trial.open(0, 6);
        trial.move_keys(1, 0, 6).unwrap();
        trial.set_slot(1, format!("2 IMPORTING {last}")).unwrap();
        trial.set_slot(6, format!("2 MIGRATING {second}")).unwrap();
        for node in [1].into_iter().chain(is_told.then_some(6)) {
            trial.set_slot(node, format!("2 NODE {second}")).unwrap();
        }
        trial.run_for(TIMEOUT, None);
        assert!(trial.world.cluster(6).slots().of(last).is_empty() && trial.world.follows(7, 6));
        trial.open_move = Some((1, 0, 3));
        assert_eq!(trial.harm(), Harm::default());
    }
}

#[test]
fn a_shard_with_one_slot_stays_together_when_the_source_claims_that_again() {
    let mut trial = Trial::shaped(12, 3, 8, false, Shape::Growing);
    trial.run_for(TIMEOUT, None);
    trial.open(0, 6);
    trial.move_keys(1, 0, 6).unwrap();
    trial.world.sim.inject(Fault::Partition(vec![6, 7], (0..6).collect()));
    trial.set_slot(6, format!("1 NODE {}", trial.world.id(6))).unwrap();
    trial.world.command(3, "FAILOVER").unwrap();
    trial.run_for(200, None);
    assert!(trial.serves(3, 1));
    trial.inject(Fault::Kill, [6]);
    trial.world.sim.inject(Fault::Heal);
    trial.run_for(5 * TIMEOUT, None);
    assert!(trial.serves(7, 1));
    trial.inject(Fault::Restart, [6]);
    assert_eq!(trial.harm(), Harm::default());
}
