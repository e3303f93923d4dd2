//! Random faults on clusters of random shapes, while slots move and masters are swapped.

use std::collections::VecDeque;

use cluster::{Millis, SLOTS};
use simulator::{Fault, FaultKind, Faults, run_seeds};

use crate::checks::Ledger;
use crate::world::World;
use crate::{TIMEOUT, ready};

/// Someone at a terminal. A move's steps are those of `redis-cli --cluster reshard`, which gives up
/// at the first node that is unreachable or refuses.
#[derive(Default)]
struct Operator {
    steps: VecDeque<(usize, String)>,
    moves: usize,
}

impl Operator {
    fn work(&mut self, world: &mut World<Ledger>, time: Millis) {
        let end = world.sim.now() + time;
        while world.sim.now() < end {
            let pause = world.sim.rng().u64(..if self.steps.is_empty() { 1000 } else { 100 });
            world.run_for(pause);
            match self.steps.pop_front() {
                Some((node, line))
                    if world.sim.is_running(node) && world.command(node, &line).is_ok() => {}
                Some(_) => self.steps.clear(),
                None => _ = self.plan(world),
            }
        }
    }

    fn plan(&mut self, world: &mut World<Ledger>) -> Option<()> {
        let running: Vec<_> =
            (0..world.machines.len()).filter(|&n| world.sim.is_running(n)).collect();
        let (mut rng, node) = (world.sim.rng().fork(), world.sim.rng().choice(&running).copied()?);
        let view = world.cluster(node);
        if view.master().is_some() {
            let manners = ["FAILOVER", "FAILOVER", "FAILOVER FORCE", "FAILOVER TAKEOVER"];
            self.steps.extend(manners.get(rng.usize(..16)).map(|&line| (node, line.into())));
            return Some(());
        }
        // A few slots, so that the same ones move again and again.
        let slot = rng.u16(..8) * (SLOTS / 8);
        let (from, to) = (view.slots().owner(slot).filter(|&id| id != view.id())?, view.id());
        let source = running.into_iter().find(|&other| world.id(other) == from)?;
        let step = |node, action: &str, id| (node, format!("SETSLOT {slot} {action} {id}"));
        self.steps.extend([step(node, "IMPORTING", from), step(source, "MIGRATING", to)]);
        self.steps.extend([step(node, "NODE", to), step(source, "NODE", to)]);
        self.moves += 1;
        Some(())
    }
}

#[test]
fn no_slot_has_two_masters_in_an_epoch_and_views_converge_once_faults_stop() {
    let (mut seeds, mut votes, mut moves) = (0, 0, 0);
    run_seeds(200, |seed| {
        let (masters, spares) = (3 + seed as usize % 3, seed as usize / 3 % 3);
        let mut world = ready(seed, masters, 2 * masters + spares);
        world.sim.set_delay(0..=[2, 2, 30, 150][seed as usize / 9 % 4]);
        for machine in &mut world.machines {
            machine.is_volatile = world.sim.rng().bool();
        }
        // The server's clock is monotonic, and a node without its file is a different node.
        let faults = Faults::among(0..world.machines.len());
        world.sim.start_faults(faults.without(FaultKind::ClockJump).without(FaultKind::DiskLoss));
        let mut operator = Operator::default();
        operator.work(&mut world, 15 * TIMEOUT);
        world.sim.stop_faults();
        // Slots go on moving through the recovery, and the last move may be left open.
        operator.work(&mut world, 3 * TIMEOUT);
        world.converge(20 * TIMEOUT);
        (seeds, votes, moves) =
            (seeds + 1, votes + world.watcher.votes.len(), moves + operator.moves);
    });
    println!("{seeds} seeds had {votes} votes and {moves} moves");
    assert!(
        seeds < 20 || (votes > seeds && moves > seeds),
        "the runs were too tame to show anything"
    );
}

#[test]
#[should_panic = "two masters own 7 in epoch 0"]
fn the_checks_notice_a_slot_that_is_given_out_twice() {
    let mut world = World::new(0, 2, TIMEOUT, Ledger::default());
    (0..2).for_each(|node| _ = world.command(node, "ADDSLOTS 7"));
}

#[test]
#[should_panic = "a vote that it has not saved"]
fn the_checks_notice_a_vote_that_is_not_on_disk() {
    let mut world = ready(0, 3, 6);
    world.machines[1].skips_saves = true;
    world.sim.inject(Fault::Kill(0));
    world.run_for(2 * TIMEOUT);
}

#[test]
#[should_panic = "waited in vain for the views to converge"]
fn the_checks_notice_views_that_stay_apart() {
    let mut world = ready(0, 3, 6);
    world.sim.inject(Fault::Partition(vec![5], vec![0, 1, 2, 3, 4]));
    world.command(3, "FAILOVER").unwrap();
    world.run_for(TIMEOUT / 2);
    world.converge(20 * TIMEOUT);
}
