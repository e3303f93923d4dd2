//! Joining, leaving, and being heard.

use cluster::bus::Publication;
use cluster::{Action, Cluster, Config, NoKeys};
use simulator::{Fault, run_seeds};

use crate::checks::Ledger;
use crate::world::World;
use crate::{TIMEOUT, ready};

#[test]
fn nodes_that_meet_in_any_order_soon_know_each_other_and_have_distinct_epochs() {
    run_seeds(10, |seed| {
        let mut world = World::new(seed, 12, TIMEOUT, Ledger::default());
        world.command(0, "ADDSLOTSRANGE 0 16383").unwrap();
        for node in 1..12 {
            let other = world.sim.rng().usize(..node);
            if world.sim.rng().bool() { world.meet(node, other) } else { world.meet(other, node) }
        }
        world.converge(3 * TIMEOUT);
        let mut epochs: Vec<_> = world.alive().map(|cluster| cluster.config_epoch()).collect();
        epochs.sort_unstable();
        assert!(epochs.is_sorted_by(|a, b| a < b), "{epochs:?}");
    });
}

#[test]
fn a_newcomer_hears_a_masters_hostname_with_its_slots() {
    run_seeds(30, |seed| {
        let mut world = World::new(seed, 3, TIMEOUT, Ledger::default());
        world.command(0, "ADDSLOTSRANGE 0 16383").unwrap();
        world.configure(0, |config| config.hostname = "one.example".into());
        world.meet(1, 0);
        world.run_for(TIMEOUT);
        world.sim.set_delay(0..=50);
        world.meet(1, 2);
        world.wait_for("the slots", TIMEOUT, |world| world.cluster(2).slots().owner(0).is_some());
        assert!(world.command(2, "NODES").unwrap().contains("one.example"));
    });
}

#[test]
fn meeting_nobody_or_oneself_leaves_no_trace() {
    let mut world = World::new(0, 2, TIMEOUT, Ledger::default());
    world.sim.inject(Fault::Kill(1));
    (0..2).for_each(|other| world.meet(0, other));
    assert_eq!(world.command(0, "NODES").unwrap().matches(" handshake ").count(), 2);
    world.run_for(2 * TIMEOUT);
    assert!(world.command(0, "INFO").unwrap().contains("cluster_known_nodes:1\r"));
}

#[test]
fn a_connection_that_never_opens_is_tried_again_though_its_node_is_heard() {
    let file = format!(
        "{} :1@1 myself,master - 0 0 1 connected\n{} ::1:2@2 master - 0 0 2 connected",
        "a".repeat(40),
        "b".repeat(40)
    );
    let load =
        |file: &str, port| Cluster::load(file.as_bytes(), Config::on_port(port), 0, 0).unwrap();
    let mut node = load(&file, 1);
    let mut other = load(&file.replace("myself,", "").replace("2 master", "2 myself,master"), 2);
    other.command(&["MEET", "::1", "1"], &NoKeys, &mut Default::default(), 0).unwrap();
    let ping = loop {
        match other.poll().unwrap() {
            Action::Connect(link, _) => other.link_opened(link, 0),
            Action::Send(_, message) => break message,
            _ => {}
        }
    };
    let (ip, mut tries) = ("::1".parse().unwrap(), 0);
    let inbound = node.accept(ip, ip, 0);
    for now in (0..40_000).step_by(100) {
        node.receive(inbound, &ping, now);
        node.tick(now);
        tries += std::iter::from_fn(|| node.poll())
            .filter(|it| matches!(it, Action::Connect(..)))
            .count();
    }
    assert_eq!(tries, 3);
}

#[test]
fn one_forget_reaches_every_node() {
    let mut world = ready(1, 3, 6);
    let id = world.id(5);
    world.command(0, &format!("FORGET {id}")).unwrap();
    world.run_for(70_000);
    assert!((0..5).all(|node| world.cluster(node).known_nodes() == 5));
}

#[test]
fn a_master_that_has_lost_its_file_is_a_stranger_and_is_replaced() {
    let mut world = ready(2, 3, 6);
    world.machines[0].file.clear();
    world.sim.inject(Fault::Kill(0));
    world.sim.inject(Fault::Restart(0));
    world.wait_for("the new master", TIMEOUT + 50, |world| world.serves(3));
    assert!(world.command(1, "NODES").unwrap().contains(" :0@0 master,fail,noaddr "));
    assert_eq!(world.cluster(0).known_nodes(), 1);
}

#[test]
fn a_reset_replica_drops_its_keys_and_stays_alone() {
    let mut world = ready(3, 3, 6);
    let id = world.id(5);
    world.command(5, "RESET").unwrap();
    world.run_for(5 * TIMEOUT);
    assert_eq!((world.id(5), world.cluster(5).known_nodes()), (id, 1));
    assert_eq!((world.machines[5].dropped.len(), world.machines[5].standing.master), (16384, None));
    world.command(5, "RESET HARD").unwrap();
    assert!(world.id(5) != id && world.machines[5].file.contains("currentEpoch 0 lastVoteEpoch 0"));
}

#[test]
fn a_host_name_spreads_and_is_withdrawn() {
    let mut world = ready(4, 3, 6);
    for name in ["one.example", ""] {
        world.configure(0, |config| config.hostname = name.into());
        world.run_for(10);
        assert_eq!(world.command(4, "SLOTS").unwrap().contains("one.example"), !name.is_empty());
    }
}

#[test]
fn a_message_reaches_every_other_node_or_those_of_its_shard() {
    for (is_sharded, expected) in [(false, [1, 1, 1, 0, 1, 1, 1]), (true, [1, 0, 0, 0, 0, 0, 1])] {
        let mut world = ready(5, 3, 7);
        let before = world.sim.sent_by(3).bytes;
        let publication = Publication { is_sharded, channel: "news".into(), payload: "hi".into() };
        world.act(3, |cluster, now| cluster.publish(publication, now));
        assert!(world.sim.sent_by(3).bytes - before < 200, "the messages are light");
        world.run_for(10);
        assert!(world.machines.iter().map(|machine| machine.delivered).eq(expected));
    }
}

#[test]
fn a_closed_link_is_made_again_and_ignored_pings_get_no_answer() {
    let mut world = ready(0, 2, 2);
    let other = world.id(1).to_string();
    let links = |world: &mut World<Ledger>| {
        let links = world.command(0, "LINKS").unwrap();
        ["\r\nto\r\n", "\r\nfrom\r\n"].map(|direction| links.contains(direction))
    };
    for (direction, left) in [("to", [false, true]), ("FROM", [true, false]), ("all", [false; 2])] {
        let close =
            |node: &mut Cluster, now| node.close_links(direction.as_bytes(), other.as_bytes(), now);
        world.act(0, close).unwrap();
        assert_eq!(links(&mut world), left);
        world.run_for(TIMEOUT / 2);
        assert_eq!(links(&mut world), [true; 2]);
    }
    for (kind, pongs_grow) in [(None, true), (Some(0), false)] {
        let pongs = |world: &mut World<Ledger>| {
            let info = world.command(0, "INFO").unwrap();
            info.lines().find(|line| line.contains("pong_sent")).unwrap().to_owned()
        };
        world.act(0, |node, _| node.ignore_messages(kind));
        let before = pongs(&mut world);
        world.run_for(2 * TIMEOUT);
        assert_eq!(pongs(&mut world) != before, pongs_grow);
    }
}
