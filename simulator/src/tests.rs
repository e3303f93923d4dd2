use std::collections::BTreeMap;
use std::iter;

use crate::Event::*;
use crate::runner::choose_seeds;
use crate::*;

type Seen = Vec<(NodeId, Event<u64, ()>)>;

fn run_for(sim: &mut Sim<u64>, length: Millis) -> Seen {
    let limit = sim.now() + length;
    iter::from_fn(|| sim.next_until(limit)).collect()
}

/// Two nodes, with node 0's and node 1's ends of a connection.
fn connected_pair() -> (Sim<u64>, Socket, Socket) {
    let mut sim = Sim::new(1, 2);
    let near = sim.connect(0, 1);
    let seen = run_for(&mut sim, 10);
    let [_, _, (1, Accepted { socket: far, from: 0 }), (0, Connected(socket))] = seen[..] else {
        panic!("{seen:?}");
    };
    assert_eq!(socket, near);
    (sim, near, far)
}

#[test]
fn a_killed_node_delivers_what_it_sent_then_refuses_and_loses_its_timers() {
    let (mut sim, near, far) = connected_pair();
    sim.send(far, 7, 3);
    sim.set_timer(1, 500, ());
    sim.inject(Fault::Kill(1));
    assert_eq!(run_for(&mut sim, 10), [(1, Crashed), (0, Received(near, 7)), (0, Closed(near))]);
    let again = sim.connect(0, 1);
    assert_eq!(run_for(&mut sim, 10), [(0, Refused(again))]);
    sim.inject(Fault::Restart(1));
    assert_eq!(run_for(&mut sim, 1000), [(1, Started(Disk::Intact))]);
    assert_eq!(sim.sent_by_all(), Traffic { messages: 1, bytes: 3 });
}

#[test]
fn a_machine_without_power_is_silent_until_it_is_back() {
    let (mut sim, near, _) = connected_pair();
    sim.inject(Fault::PowerOff(1));
    sim.send(near, 7, 1);
    assert_eq!(run_for(&mut sim, 5000), [(1, Crashed)]);
    sim.inject(Fault::Restart(1));
    assert_eq!(run_for(&mut sim, 500), [(1, Started(Disk::Synced)), (0, Closed(near))]);
}

#[test]
fn a_one_way_partition_holds_one_direction_until_it_heals() {
    let (mut sim, near, far) = connected_pair();
    sim.inject(Fault::OneWayPartition(vec![0], vec![1]));
    sim.send(near, 1, 1);
    sim.send(far, 2, 1);
    assert_eq!(run_for(&mut sim, 5000), [(0, Received(near, 2))]);
    sim.inject(Fault::Heal);
    assert_eq!(run_for(&mut sim, 500), [(1, Received(far, 1))]);
}

#[test]
fn a_paused_node_accepts_connections_and_sees_them_when_it_resumes() {
    let (mut sim, near, far) = connected_pair();
    sim.inject(Fault::Pause(1));
    sim.send(near, 1, 1);
    assert_eq!(run_for(&mut sim, 10), []);
    let second = sim.connect(0, 1);
    assert_eq!(run_for(&mut sim, 10), [(0, Connected(second))]);
    sim.inject(Fault::Resume(1));
    let seen = run_for(&mut sim, 0);
    assert!(matches!(seen[..], [(1, Received(s, 1)), (1, Accepted { .. })] if s == far));
}

#[test]
fn a_stall_delays_and_a_reset_loses() {
    let (mut sim, near, far) = connected_pair();
    sim.inject(Fault::Stall(1, 300));
    sim.inject(Fault::Stall(1, 100));
    sim.send(near, 1, 1);
    assert_eq!(run_for(&mut sim, 299), []);
    assert_eq!(run_for(&mut sim, 1), [(1, Received(far, 1))]);
    sim.send(near, 2, 1);
    sim.inject(Fault::Reset(0));
    let seen = run_for(&mut sim, 10);
    assert!(
        seen.len() == 2 && seen.contains(&(0, Closed(near))) && seen.contains(&(1, Closed(far)))
    );
}

#[test]
fn a_clock_jump_moves_one_wall_clock_and_no_timer() {
    let (mut sim, ..) = connected_pair();
    sim.set_timer(0, 100, ());
    sim.inject(Fault::ClockJump(0, -4000));
    assert_eq!(run_for(&mut sim, 100), [(0, Timer(()))]);
    assert_eq!(sim.wall_clock(1) - sim.wall_clock(0), 4000);
}

/// Each node counts aloud to the next in a ring, through faults and then without. Gives all events.
fn count_in_a_ring(seed: u64, nodes: usize) -> Vec<(Millis, NodeId, Event<u64, ()>)> {
    let mut sim: Sim<u64> = Sim::new(seed, nodes);
    sim.set_delay(0..=150);
    sim.start_faults(Faults::among(0..nodes));
    let mut links = vec![None; nodes];
    let (mut expected, mut heard_at, mut history) = (BTreeMap::new(), vec![0; nodes], Vec::new());
    for limit in [15_000, 17_000] {
        while let Some((node, event)) = sim.next_until(limit) {
            assert!(event.is_life_cycle() || sim.is_running(node));
            match event {
                Started(_) | Timer(()) => {
                    let connect = || (sim.connect(node, (node + 1) % nodes), 0);
                    let (socket, count) = links[node].get_or_insert_with(connect);
                    sim.send(*socket, *count, 8);
                    *count += 1;
                    sim.set_timer(node, 100, ());
                }
                Crashed => links[node] = None,
                Refused(socket) | Closed(socket) => {
                    links[node].take_if(|(link, _)| *link == socket);
                    expected.remove(&socket);
                }
                Accepted { socket, .. } => assert_eq!(expected.insert(socket, 0), None),
                Received(socket, count) => {
                    assert_eq!(expected.insert(socket, count + 1), Some(count));
                    heard_at[node] = sim.now();
                }
                Connected(_) => {}
            }
            history.push((sim.now(), node, event));
        }
        sim.stop_faults();
    }
    assert!(heard_at.iter().all(|&at| at > 16_700), "{heard_at:?}");
    history
}

#[test]
fn connections_keep_order_under_any_faults_and_recover_once_they_stop() {
    run_seeds(300, |seed| drop(count_in_a_ring(seed, 4)));
}

#[test]
fn a_seed_replays_exactly_and_another_differs() {
    assert_eq!(count_in_a_ring(5, 4), count_in_a_ring(5, 4));
    assert_ne!(count_in_a_ring(5, 4), count_in_a_ring(6, 4));
}

#[test]
fn a_thousand_nodes_recover_too() {
    count_in_a_ring(1, 1000);
}

#[test]
fn a_schedule_keeps_to_its_nodes_its_kinds_and_its_limit() {
    let mut crashes = 0;
    for seed in 0..50 {
        let mut sim: Sim<u64> = Sim::new(seed, 4);
        run_for(&mut sim, 0);
        let faults = Faults { max_stopped: 1, ..Faults::among(0..3) };
        sim.start_faults(faults.without(FaultKind::DiskLoss));
        while let Some((node, event)) = sim.next_until(60_000) {
            crashes += usize::from(event == Crashed);
            assert!(node < 3 && event != Started(Disk::Empty));
            assert!((0..4).filter(|&node| !sim.is_running(node)).count() <= 1);
        }
    }
    assert!(crashes > 100);
}

#[test]
fn the_environment_chooses_the_seeds() {
    assert_eq!(choose_seeds(None, None, 3), Some(0..3));
    assert_eq!(choose_seeds(None, Some("10"), 3), Some(0..10));
    assert_eq!(choose_seeds(None, Some("4..10"), 3), Some(4..10));
    assert_eq!(choose_seeds(Some("7"), Some("10"), 3), Some(7..8));
    assert_eq!(choose_seeds(None, Some("0"), 3), None);
    assert_eq!(choose_seeds(Some("x"), None, 3), None);
}
