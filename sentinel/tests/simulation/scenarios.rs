//! One behaviour at a time, on the simulation's clock.

use resp_proto::Frame;
use sentinel::{Exit, Input};
use simulator::{Fault, run_seeds};

use crate::host::DiskState;
use crate::world::{DOWN_AFTER, World};

const OTHER_ID: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

fn error(text: &'static str) -> Frame {
    Frame::Error(text.into())
}

#[test]
fn a_replica_is_promoted_within_a_few_round_trips_of_the_deadline() {
    run_seeds(30, |seed| {
        let mut world = World::usual(seed);
        world.run(seed * 37 % 1000);
        // A Sentinel often shares the master's machine.
        if seed % 2 == 0 {
            world.net.inject(Fault::Kill(3));
        }
        let killed_at = world.net.now();
        world.net.inject(Fault::Kill(0));
        world.converge().unwrap();
        let took = world.time_of("+switch-master").unwrap() - killed_at;
        assert!((DOWN_AFTER..DOWN_AFTER + 120).contains(&took), "{took} ms");
        assert_eq!(world.time_of("+new-epoch 2"), None);
    });
}

#[test]
fn a_leader_tells_of_each_step_as_redis_does() {
    let mut world = World::new(1, 3, 1, 1, "");
    world.nodes[2].priority = 10;
    let mut world = world.started();
    world.hosts[0].events.clear();
    world.net.inject(Fault::Kill(0));
    world.converge().unwrap();
    let id = world.hosts[0].sentinel.as_ref().unwrap().id();
    let events = world.hosts[0].events.iter().filter(|(_, it)| !it.contains("-link-"));
    let events =
        events.map(|(_, it)| it.replace(id, "ID").replace("192.0.2.", "n").replace("6379", "P"));
    let expected = "\
        +sdown master m n0 P
        +odown master m n0 P #quorum 1/1
        +new-epoch 1
        +try-failover master m n0 P
        +vote-for-leader ID 1
        +elected-leader master m n0 P
        +failover-state-select-slave master m n0 P
        +selected-slave slave n2:P n2 P @ m n0 P
        +failover-state-send-slaveof-noone slave n2:P n2 P @ m n0 P
        +failover-state-wait-promotion slave n2:P n2 P @ m n0 P
        -role-change slave n2:P n2 P @ m n0 P new reported role is master
        +promoted-slave slave n2:P n2 P @ m n0 P
        +failover-state-reconf-slaves master m n0 P
        +slave-reconf-sent slave n1:P n1 P @ m n0 P
        +slave-reconf-inprog slave n1:P n1 P @ m n0 P
        +slave-reconf-done slave n1:P n1 P @ m n0 P
        +failover-end master m n0 P
        +switch-master m n0 P n2 P
        +slave slave n1:P n1 P @ m n2 P
        +slave slave n0:P n0 P @ m n2 P
        +sdown slave n0:P n0 P @ m n2 P";
    assert_eq!(Vec::from_iter(events), Vec::from_iter(expected.lines().map(str::trim)));

    world.net.inject(Fault::Restart(0));
    assert_eq!(world.converge(), Ok(2));
    assert!(world.time_of("+convert-to-slave slave 192.0.2.0:6379").is_some());
}

#[test]
fn the_choice_goes_by_priority_and_then_by_the_last_offset() {
    for (priorities, chosen) in
        [([100, 100], Some(2)), ([99, 100], Some(1)), ([100, 0], Some(1)), ([0, 0], None)]
    {
        let mut world = World::new(1, 3, 3, 2, "");
        [world.nodes[1].priority, world.nodes[2].priority] = priorities;
        let mut world = world.started();
        world.net.inject(Fault::Partition(vec![0], vec![1]));
        world.run_writing(50, 10);
        world.net.inject(Fault::PowerOff(0));
        world.run(3000);
        assert_eq!((1..3).find(|&id| world.nodes[id].master.is_none()), chosen);
        assert_eq!(world.time_of("-failover-abort-no-good-slave").is_some(), chosen.is_none());
    }
}

#[test]
fn a_minority_promotes_nobody_whatever_its_quorum() {
    let mut world = World::new(1, 3, 3, 1, "").started();
    world.net.inject(Fault::Partition(vec![3, 1], vec![0, 2, 4, 5]));
    world.run(30_000);
    assert!(world.time_of("-failover-abort-not-elected").is_some());
    assert_eq!(world.time_of("+elected-leader"), None);
}

#[test]
fn a_split_vote_is_settled_long_before_the_failover_timeout() {
    let mut splits = 0;
    run_seeds(20, |seed| {
        let mut world = World::new(seed, 3, 3, 1, "failover-timeout m 180000").started();
        // Each has stood before it hears of the others.
        world.net.set_delay(80..=100);
        world.net.inject(Fault::Kill(0));
        assert!(world.run_until(10_000, |world| world.time_of("+promoted-slave").is_some()));
        splits += usize::from(world.time_of("+new-epoch 2").is_some());
    });
    assert!(splits > 0);
}

#[test]
fn a_sentinel_that_cannot_save_neither_votes_nor_leads() {
    let mut world = World::new(1, 2, 1, 1, "").started();
    world.hosts[0].disk = DiskState::Failing;
    let request = format!("is-master-down-by-addr 192.0.2.0 6379 5 {OTHER_ID}");
    let opinion = |leader: &'static str, epoch| {
        Frame::Array(vec![Frame::Int(0), Frame::Bulk(leader.into()), Frame::Int(epoch)])
    };
    assert_eq!(world.ask(0, &request), opinion("*", 0));
    assert_eq!(
        world.ask(0, "flushconfig"),
        error("ERR Failed to save config file. Check server logs.")
    );
    world.hosts[0].disk = DiskState::Sound;
    assert_eq!(world.ask(0, &request), opinion(OTHER_ID, 5));

    world.hosts[0].disk = DiskState::Failing;
    world.net.inject(Fault::Kill(0));
    world.run(20_000);
    assert_eq!((world.time_of("+try-failover").is_some(), world.time_of("+elected")), (true, None));
    world.hosts[0].disk = DiskState::Sound;
    assert_eq!(world.converge(), Ok(1));
}

#[test]
fn a_sentinel_whose_clock_jumps_only_watches_until_tilt_is_over() {
    for jump in [-500, 5000] {
        let mut world = World::new(1, 2, 1, 1, "").started();
        world.net.inject(Fault::ClockJump(2, jump));
        world.net.inject(Fault::Kill(0));
        assert_eq!(world.converge(), Ok(1));
        let [entered, left, down] =
            ["+tilt", "-tilt", "+sdown"].map(|it| world.time_of(it).unwrap());
        assert!(left >= entered + 3000 && down == left, "{entered} {left} {down}");
    }
}

#[test]
fn a_planned_failover_that_cannot_be_safe_leaves_the_master_writable() {
    for refused in [&["CLIENT PAUSE"], &["SLAVEOF"]] {
        let mut world = World::usual(1);
        world.nodes[0].refuses = refused;
        world.ask(0, "failover m");
        assert_eq!(world.converge(), Ok(0));
        assert!(world.time_of("-failover-abort-master-refused").is_some());
    }

    let mut world = World::usual(1);
    world.net.inject(Fault::Partition(vec![0], vec![1, 2]));
    world.run_writing(10, 1);
    world.ask(0, "failover m");
    assert_eq!(world.ask(0, "failover m"), error("INPROG Failover already in progress"));
    world.run_writing(5000, 10);
    assert_eq!(world.acknowledged.len(), 510, "a replica that is far behind causes no pause");
    assert!(world.time_of("-failover-abort-slave-timeout").is_some());

    let mut world = World::usual(1);
    world.nodes[1..].iter_mut().for_each(|replica| replica.refuses = &["SLAVEOF"]);
    world.ask(0, "failover m");
    assert!(world.run_until(1000, |world| world.nodes[0].master.is_some()));
    assert_eq!(world.converge(), Ok(0));
}

#[test]
fn failovers_forced_at_two_sentinels_at_once_end_with_one_master() {
    run_seeds(10, |seed| {
        let mut world = World::usual(seed);
        world.net.inject(Fault::Kill(0));
        world.net.inject(Fault::Partition(vec![3, 1], vec![2, 4, 5]));
        (0..2).for_each(|index| world.hosts[index].command(&mut world.net, "failover m"));
        world.run(5000);
        world.net.inject(Fault::Heal);
        world.converge().unwrap();
    });
}

#[test]
fn a_master_that_has_handed_over_by_itself_is_followed_to_its_heir() {
    let mut world = World::new(1, 3, 3, 2, "");
    world.nodes[1].priority = 1;
    let mut world = world.started();
    world.nodes[2].follow(&mut world.net, None);
    world.nodes[0].follow(&mut world.net, Some(2));
    assert_eq!(world.converge(), Ok(2));
}

#[test]
fn a_restarted_master_that_loads_for_too_long_is_failed_over() {
    for (period, master) in [(0, 0), (300, 1)] {
        let setting = format!("master-reboot-down-after-period m {period}");
        let mut world = World::new(1, 2, 1, 1, &setting).started();
        world.net.inject(Fault::Kill(0));
        world.net.inject(Fault::Restart(0));
        world.nodes[0].is_loading = true;
        assert_eq!(world.converge(), Ok(master));
        assert!(world.time_of("+reboot master").is_some());
    }
}

#[test]
fn a_name_is_followed_when_it_moves_and_one_that_hangs_holds_nothing_up() {
    let mut world = World::new(1, 3, 1, 1, "resolve-hostnames yes").started();
    world.hosts[0].names.extend([("db", Some(1)), ("typo", None)]);
    let bad_host = error("ERR Invalid IP address or hostname specified");
    assert_eq!(world.ask(0, "monitor x typo 6379 9"), bad_host);
    assert_eq!(world.ask(0, "monitor named db 6379 9"), Frame::Status("OK".into()));
    world.hosts[0].command(&mut world.net, "monitor y hangs 6379 9");
    let host = |world: &mut World| match world.ask(0, "get-master-addr-by-name named") {
        Frame::Array(mut address) => address.remove(0),
        other => other,
    };
    assert_eq!(host(&mut world), Frame::Bulk("192.0.2.1".into()));
    world.hosts[0].names.insert("db", Some(2));
    world.net.inject(Fault::Kill(1));
    world.run(2000);
    assert_eq!(host(&mut world), Frame::Bulk("192.0.2.2".into()));
    world.ask(0, "config set announce-hostnames yes");
    assert_eq!(host(&mut world), Frame::Bulk("db".into()));
}

#[test]
fn a_sentinel_that_returns_under_a_new_id_takes_the_place_of_the_old() {
    let mut world = World::usual(1);
    world.hosts[2].file.retain(|words| words[0] != "myid");
    world.net.inject(Fault::Kill(5));
    world.net.inject(Fault::Restart(5));
    world.run(3000);
    assert!(world.time_of("+sentinel-invalid-addr").is_some());
    assert!(matches!(world.ask(0, "sentinels m"), Frame::Array(peers) if peers.len() == 2));
}

#[test]
fn a_script_is_tried_again_killed_when_slow_and_given_up() {
    let mut world = World::new(1, 2, 1, 1, "notification-script m /notify").started();
    world.ask(0, "debug script-retry-delay 100 script-max-runtime 60000");
    let end_last = |world: &mut World, exit| {
        let host = &mut world.hosts[0];
        host.feed(&mut world.net, Input::ScriptEnded(host.scripts.last().unwrap().0, exit));
    };
    assert_eq!(
        world.hosts[0].scripts[0].1,
        ["/notify", "+monitor", "master m 192.0.2.0 6379 quorum 1"]
    );
    for tries in 1..10 {
        end_last(&mut world, Exit::Code(1));
        world.run((100 << (tries - 1)) - 1);
        assert_eq!(world.hosts[0].scripts.len(), tries);
        world.run(2);
        assert_eq!(world.hosts[0].scripts.len(), tries + 1);
    }
    world.run(60_000);
    assert_eq!(world.hosts[0].killed_scripts.len(), 1);
    end_last(&mut world, Exit::Signal(9));
    assert!(world.time_of("-script-timeout /notify").is_some());
    assert!(world.time_of("-script-error /notify 9 0").is_some());

    (0..300).for_each(|_| _ = world.ask(0, "set m quorum 1"));
    assert_eq!(world.hosts[0].scripts.len(), 10 + 16);
    assert!(matches!(world.ask(0, "pending-scripts"), Frame::Array(jobs) if jobs.len() == 256));
}

#[test]
fn no_command_or_hello_panics_or_leaves_a_config_that_will_not_load() {
    let words = [
        "m",
        "x,y",
        "",
        "*",
        "0",
        "1",
        "-1",
        "6379",
        "9223372036854775807",
        "192.0.2.1",
        "db",
        "\r\n",
        "é",
        "yes",
        "set",
        "get",
        "quorum",
        "rename-command",
        "auth-pass",
        "failover-timeout",
        "announce-ip",
        "down-after-milliseconds",
        "resolve-hostnames",
        "tilt-trigger",
        OTHER_ID,
    ];
    run_seeds(10, |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut config = sentinel::Config::default();
        config.apply(&["monitor", "m", "192.0.2.1", "6379", "1"]).unwrap();
        let surroundings = sentinel::Surroundings::on_port(1);
        let mut sentinel = sentinel::Sentinel::new(config, surroundings, seed, 0);
        for now in 0..3000 {
            let mut command = vec![rng.choice(sentinel::SUBCOMMANDS).unwrap().name];
            command.extend((0..rng.usize(..5)).map(|_| rng.choice(words).unwrap()));
            let [a, b, c] = [(); 3].map(|()| rng.choice(words).unwrap());
            let hello = format!("192.0.2.9,1,{OTHER_ID},{a},m,{b},6379,{c}");
            sentinel.handle(Input::Hello(hello.into()), now * 50);
            let command = command.into_iter().map(Into::into).collect();
            sentinel.handle(Input::Command(sentinel::Ticket(now), command), now * 50);
            while sentinel.poll().is_some() {}
            let (mut lines, mut loaded) =
                (sentinel.config().directives(), sentinel::Config::default());
            lines.sort_by_key(|words| sentinel::Config::rank(words));
            lines.iter().for_each(|words| loaded.apply(words).unwrap());
            assert_eq!(loaded, sentinel.config());
        }
    });
}

#[test]
fn a_sentinel_started_from_a_peer_s_file_does_not_count_itself_twice() {
    let mut world = World::usual(1);
    world.net.inject(Fault::Kill(5));
    world.run(1);
    world.hosts[2].file = world.hosts[0].file.clone();
    world.hosts[2].file.retain(|words| words[0] != "myid");
    world.net.inject(Fault::Restart(5));
    world.run(3000);
    assert!(matches!(world.ask(2, "sentinels m"), Frame::Array(peers) if peers.len() == 2));
}

#[test]
fn an_old_master_that_has_just_returned_is_the_last_choice() {
    let mut world = World::new(1, 3, 1, 1, "");
    [world.nodes[1].priority, world.nodes[2].priority] = [150, 200];
    let mut world = world.started();
    world.net.inject(Fault::Kill(0));
    assert_eq!(world.converge(), Ok(1));
    world.net.inject(Fault::Restart(0));
    world.net.inject(Fault::Kill(1));
    assert_eq!(world.converge(), Ok(2));
}

#[test]
fn a_planned_failover_that_fails_does_not_delay_an_automatic_one() {
    let mut world = World::new(1, 2, 1, 1, "failover-timeout m 180000").started();
    world.nodes[0].refuses = &["CLIENT PAUSE"];
    world.ask(0, "failover m");
    assert_eq!(world.converge(), Ok(0));
    world.net.inject(Fault::Kill(0));
    assert_eq!(world.converge(), Ok(1));
}

#[test]
fn a_node_that_refuses_the_subscription_shows_as_disconnected() {
    let mut world = World::new(1, 2, 1, 1, "").started();
    for (refuses, is_disconnected) in [(&["SUBSCRIBE"][..], true), (&[], false)] {
        world.nodes[0].refuses = refuses;
        world.ask(0, "set m auth-user someone");
        world.run(500);
        let master = format!("{:?}", world.ask(0, "master m"));
        assert_eq!(master.contains("disconnected"), is_disconnected, "{master}");
    }
}

#[test]
fn a_reset_forgets_the_replicas_for_a_moment() {
    let mut world = World::usual(0);
    world.ask(0, "reset *");
    let mut count_after = |millis| {
        world.run(millis);
        match world.ask(0, "replicas m") {
            Frame::Array(replicas) => replicas.len(),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!([count_after(8), count_after(100)], [0, 2]);
}
