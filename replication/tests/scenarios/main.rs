//! What a group of nodes does, on a clock and a network that the tests control.

mod faults;
mod group;

use std::time::Duration;

use group::{Group, address};
use replication::*;
use simulator::Fault;

fn pair() -> Group {
    Group::new(1, &[None, Some(0)], &Config::default())
}

#[test]
fn a_master_without_files_serves_only_if_no_arbiter_soon_tells_it_of_a_record() {
    use replication::in_sync::{Arbiter, ArbiterId, Holding, Member, Past, Record, Run, Service};
    let mut arbiter = Arbiter::default();
    arbiter.store(&Record::first(1, Member::new("here:0", Run(1)), [ArbiterId(1)].into()));
    for (arbiter, service) in [(Arbiter::default(), Service::Open), (arbiter, Service::Closed)] {
        let (mut node, at) = (replication::Node::new(Config::default(), 1), Duration::from_millis);
        let (memo, holding) = (None, Holding::Nothing);
        node.start_from(Past { memo, holding, is_marked: false, may_be_known: true }, at(0));
        node.tick(at(200));
        assert_eq!(node.standing(at(200)).service, Service::Starting);
        node.hear_arbiter(ArbiterId(1), &arbiter);
        node.tick(at(300));
        assert_eq!(node.standing(at(300)).service, service);
    }
}

#[test]
fn a_cut_link_needs_a_full_sync_only_once_the_backlog_has_moved_on() {
    let mut group = pair();
    for (writes, full_syncs) in [(100, 1), (2000, 2)] {
        group.cut(1);
        (0..writes).for_each(|_| _ = group.write(0, 1000));
        group.run(500);
        group.assert_converged();
        assert_eq!(group.full_syncs, full_syncs);
    }
    assert!(group.servers[0].node.backlog_bytes() < (1 << 20) + 20_000);
}

#[test]
fn after_a_promotion_only_a_node_with_writes_of_its_own_needs_a_full_sync() {
    for stray_writes in [0, 1] {
        let mut group = Group::new(1, &[None, Some(0), Some(0), Some(2)], &Config::default());
        group.write(0, 1);
        group.run(100);
        group.promote(1);
        group.follow(2, 1);
        (0..stray_writes).for_each(|_| _ = group.write(0, 1));
        group.write(1, 1);
        group.follow(0, 1);
        group.run(2000);
        group.assert_converged();
        assert_eq!((group.full_syncs, group.servers[0].data.len()), (3 + stray_writes, 2));
    }
}

#[test]
fn either_side_goes_on_from_its_bookmark_after_a_restart() {
    let mut group = pair();
    for server in [0, 1] {
        group.write(0, 1);
        group.run(100);
        group.save(server);
        group.sim.inject(Fault::Kill(server));
        group.sim.inject(Fault::Restart(server));
        group.run(10);
        group.write(0, 1);
        group.run(500);
        group.assert_converged();
    }
    assert_eq!(group.full_syncs, 1);
}

#[test]
fn a_write_counts_as_held_once_it_is_acknowledged_and_as_synced_once_that_is() {
    let mut group = pair();
    let position = group.write(0, 1);
    let holders =
        |group: &Group| [false, true].map(|it| group.servers[0].node.count_holders(position, it));
    assert_eq!(holders(&group), [0, 0]);
    group.call(0, |node, _| node.request_acks());
    group.run(10);
    assert_eq!(holders(&group), [1, 0]);
    for synced in [0, 1] {
        group.call(1, |node, now| node.note_synced(synced, now));
        group.run(10);
        assert_eq!(holders(&group), [1, synced as usize]);
    }
}

#[test]
fn pings_keep_an_idle_link_up_and_silence_ends_it() {
    let mut group = pair();
    group.run(200_000);
    assert_eq!(group.field(1, "master_total_sync_attempts"), "1");
    group.isolate(1);
    group.run(12_000);
    assert_eq!(group.field(0, "min_slaves_good_slaves"), "0");
    assert_eq!(group.field(0, "connected_slaves"), "1");
    group.run(50_000);
    assert_eq!(group.field(0, "connected_slaves"), "0");
    assert_eq!(group.field(1, "master_link_status"), "down");
    group.run(3_601_000);
    assert!(!group.standing(0).wants_writes);
    group.write(0, 1);
    group.sim.inject(Fault::Heal);
    group.run(2000);
    group.assert_converged();
}

#[test]
fn a_replica_that_falls_behind_is_dropped_at_either_limit() {
    let soft_limit = Some((2 << 20, Duration::from_secs(5)));
    let config = Config { hard_limit_bytes: Some(4 << 20), soft_limit, ..Config::default() };
    for (writes, still_there) in [(30, ["1", "1"]), (50, ["1", "0"]), (90, ["0", "0"])] {
        let mut group = Group::new(1, &[None, Some(0)], &config);
        group.servers[0].is_congested = true;
        (0..writes).for_each(|_| _ = group.write(0, 50_000));
        let at_once = group.field(0, "connected_slaves");
        group.isolate(1);
        group.run(6000);
        assert_eq!([at_once, group.field(0, "connected_slaves")], still_there);
    }
}

#[test]
fn a_replica_that_cannot_apply_says_so_and_syncs_again_ever_more_slowly() {
    let mut group = pair();
    for wait_ms in [1000, 2000, 4000] {
        group.servers[1].data.push(0);
        group.call(1, |node, now| node.apply_failed("a test", now));
        group.run(wait_ms - 100);
        assert_eq!(group.field(1, "master_link_status"), "down");
        group.run(300);
        group.assert_converged();
    }
    assert_eq!(group.field(1, "replica_apply_failures"), "3");
}

#[test]
fn a_failover_waits_for_its_target_and_then_needs_no_full_sync() {
    let mut group = Group::new(1, &[None, Some(0), Some(0)], &Config::default());
    group.isolate(2);
    group.write(0, 1);
    let request = FailoverRequest { target: Some(address(2)), ..Default::default() };
    group.call(0, |node, now| node.fail_over(request, now)).unwrap();
    group.run(15_000);
    assert_eq!(group.field(0, "master_failover_state"), "waiting-for-sync");
    assert!(group.standing(0).holds_writes);
    group.sim.inject(Fault::Heal);
    group.run(1000);
    let standing = group.standing(0);
    assert!(standing.master == Some(address(2)) && !standing.holds_writes);
    group.write(2, 1);
    group.run(1000);
    group.assert_converged();
    assert_eq!((group.full_syncs, group.servers[0].data.len()), (2, 2));
}

#[test]
fn a_late_failover_ends_unless_it_is_forced_and_a_refused_one_ends_too() {
    for (options, state) in
        [("TIMEOUT 500", "no-failover"), ("to here 1 timeout 500 force", "failover-in-progress")]
    {
        let mut group = pair();
        group.isolate(1);
        group.write(0, 1);
        let words = Vec::from_iter(options.split(' ').map(str::as_bytes));
        let request = FailoverRequest::parse(&words).unwrap();
        group.call(0, |node, now| node.fail_over(request, now)).unwrap();
        group.run(600);
        assert_eq!(group.field(0, "master_failover_state"), state);
        group.promote(1);
        group.sim.inject(Fault::Heal);
        group.run(600);
        assert_eq!(group.field(0, "master_failover_state"), "no-failover");
        assert_eq!(group.field(0, "role"), "master");
    }
}

#[test]
fn a_target_that_restarts_from_an_older_save_does_not_take_over() {
    let mut group = pair();
    group.save(1);
    group.write(0, 1);
    group.run(2000);
    group.sim.inject(Fault::Kill(1));
    group.call(0, |node, now| node.fail_over(FailoverRequest::default(), now)).unwrap();
    group.call(0, Node::tick);
    group.run(300);
    assert_eq!(group.field(0, "master_failover_state"), "failover-in-progress");
    group.sim.inject(Fault::Restart(1));
    group.run(3000);
    assert_eq!(group.field(0, "role"), "master");
    group.assert_converged();
    assert_eq!(group.servers[1].data.len(), 1);
}

#[test]
fn a_handshake_reads_both_framings_and_ends_at_nonsense() {
    let id = "a".repeat(40);
    let mark = Framing::Mark(ReplId::parse(id.as_bytes()).unwrap());
    let snapshot = |framing| Expect::Snapshot { framing, is_suspect: false };
    let start = "-NOAUTH x;+OK;+OK;+OK;-ERR Unrecognized";
    for (lines, expected) in [
        (format!("{start};;+FULLRESYNC {id} 7;;$88"), snapshot(Framing::Length(88))),
        (format!("{start};+FULLRESYNC {id} 7;$EOF:{id}"), snapshot(mark)),
        (format!("{start};+FULLRESYNC {id} 7;$-1"), Expect::End),
        (format!("{start};+FULLRESYNC {id} -7"), Expect::End),
        (format!("{start};+CONTINUE"), Expect::End),
        ("+PONG;-WRONGPASS".into(), Expect::End),
        ("-LOADING".into(), Expect::End),
    ] {
        let mut node =
            Node::new(Config { credentials: vec![b"pw".into()], ..Config::default() }, 1);
        let now = Duration::ZERO;
        node.follow(address(0), now).unwrap();
        node.tick(now);
        let Some(Action::Connect(link, _)) = node.poll() else { panic!("it connects") };
        node.link_opened(link, now);
        let mut seen =
            Vec::from_iter(lines.split(';').map(|it| node.hear_master(link, it.as_bytes(), now)));
        assert_eq!(seen.pop(), Some(expected), "{lines}");
        assert!(seen.iter().all(|&expect| expect == Expect::Line), "{lines}");
    }
    assert!(mark.is_whole(5, id.as_bytes()) && !mark.is_whole(5, &[b'b'; 40]));
    assert!(Framing::Length(5).is_whole(5, b"") && !Framing::Length(6).is_whole(5, b""));
}

#[test]
fn a_snapshot_is_suspect_only_if_the_master_has_changed_its_stream_unasked() {
    let mut group = Group::new(1, &[None, Some(0), None], &Config::default());
    group.suspect_syncs = 0;
    group.cut(1);
    (0..2000).for_each(|_| _ = group.write(0, 1000));
    group.run(500);
    group.follow(1, 2);
    group.run(500);
    assert_eq!((group.full_syncs, group.suspect_syncs), (3, 0));
    group.sim.inject(Fault::Kill(2));
    group.sim.inject(Fault::RestartEmpty(2));
    group.run(500);
    assert_eq!((group.full_syncs, group.suspect_syncs), (4, 1));
}

fn field(node: &Node, name: &str, now: Duration) -> Option<String> {
    node.info(false, now).into_iter().find(|(it, _)| it == name).map(|(_, value)| value)
}

#[test]
fn a_replica_shows_how_far_its_full_sync_has_come() {
    let marked = format!("$EOF:{}", "a".repeat(40));
    for (header, bytes, shown) in [
        ("", 0, "-1 0 -1 -0.00 2"),
        ("$1000", 125, "1000 125 875 12.50 2"),
        ("$100", 125, "100 100 0 100.00 2"),
        (&marked, 125, "0 125 -125 0.00 2"),
    ] {
        let (mut node, now) = (Node::new(Config::default(), 1), Duration::ZERO);
        node.follow(address(0), now).unwrap();
        node.tick(now);
        let Some(Action::Connect(id, _)) = node.poll() else { panic!("it does not connect") };
        node.link_opened(id, now);
        assert_eq!(field(&node, "master_sync_perc", now), None);
        let offer = format!("+FULLRESYNC {} 0", "b".repeat(40));
        for line in ["+PONG", "+OK", "+OK", "+OK", &offer, header] {
            node.hear_master(id, line.as_bytes(), now);
        }
        node.note_downloaded(id, bytes);
        let names = ["total_bytes", "read_bytes", "left_bytes", "perc", "last_io_seconds_ago"];
        let value = |name| field(&node, &format!("master_sync_{name}"), Duration::from_secs(2));
        assert_eq!(names.map(|name| value(name).unwrap()).join(" "), shown);
    }
}

#[test]
fn a_node_claims_nothing_while_it_loads_and_then_names_a_way_on_that_it_would_accept() {
    use replication::in_sync::{CLAIM_FIELD, Holding, Past};
    for (name, command) in [(None, "REPLICAOF NO ONE"), (Some("id"), "CLUSTER FAILOVER FORCE")] {
        let (mut node, now) = (Node::new(Config::default(), 1), Duration::ZERO);
        name.inspect(|name| node.set_name(name.to_string()));
        node.begin_loading();
        assert_eq!(field(&node, CLAIM_FIELD, now).unwrap(), "loading");
        let (memo, holding) = (None, Holding::Nothing);
        node.start_from(Past { memo, holding, is_marked: true, may_be_known: false }, now);
        assert!(field(&node, CLAIM_FIELD, now).unwrap().contains("/waiting/"));
        assert!(field(&node, "replication_ack_reason", now).unwrap().ends_with(command));
    }
}
