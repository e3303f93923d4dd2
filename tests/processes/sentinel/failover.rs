//! A master is killed.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use testbed::{Setup, Topology, eventually, reply};

use super::{await_new_master, ours, redis, valkey};

/// Fails the master over, and brings it back as a replica. Gives the new master.
fn lose_master(group: &mut Topology) -> Result<usize> {
    for sentinel in &group.sentinels {
        // An old master is demoted after four hellos, and a starved process need not sit out TILT.
        sentinel.run("SENTINEL DEBUG PUBLISH-PERIOD 500 INFO-PERIOD 1000 TILT-PERIOD 1000")?;
    }
    group.nodes[0].run("SET before 1")?;
    group.await_equal_data()?;
    group.nodes[0].kill();
    let master = await_new_master(group, 0)?;
    assert_eq!(group.nodes[master].text("GET before")?, "1");
    group.nodes[master].run("SET after 2")?;
    group.nodes[0].restart()?;
    await_new_master(group, 0)?;
    group.await_equal_data()?;
    assert_eq!(group.nodes[0].text("GET after")?, "2");
    let followed = format!("replicaof 127.0.0.1 {}", group.nodes[master].port());
    ensure!(fs::read_to_string(group.nodes[0].config_file())?.contains(&followed));
    Ok(master)
}

#[test]
fn real_sentinels_fail_our_nodes_over() -> Result<()> {
    let nodes = [ours()?, ours()?, ours()?.with("replica-priority 10")];
    let mut group = Topology::sentinel(&nodes, &[redis()?, redis()?, valkey()?])?;
    assert_eq!(lose_master(&mut group)?, 2);
    Ok(())
}

#[test]
fn our_sentinels_fail_redis_and_valkey_over() -> Result<()> {
    std::thread::scope(|scope| {
        let runs = [redis()?, valkey()?].map(|node| {
            scope.spawn(move || {
                let nodes = [node.clone(), node.clone().with("replica-priority 0"), node];
                lose_master(&mut Topology::sentinel(&nodes, &vec![ours()?; 3])?)
            })
        });
        runs.into_iter().try_for_each(|run| {
            ensure!(run.join().unwrap()? == 2);
            Ok(())
        })
    })
}

/// Whoever sees the master down first leads, with the votes of the other kinds.
fn elect_among_kinds(first: Setup, others: [Setup; 2]) -> Result<()> {
    let first = first.with("sentinel down-after-milliseconds mymaster 2000");
    let late = others.map(|it| it.with("sentinel down-after-milliseconds mymaster 600000"));
    let mut group = Topology::sentinel(&vec![ours()?; 3], &[&[first], &late[..]].concat())?;
    group.sentinels[0].run("SENTINEL SET mymaster quorum 1")?;
    lose_master(&mut group)?;
    ensure!(group.sentinels[0].log().contains("+elected-leader"));
    ensure!(group.sentinels[1..].iter().all(|it| it.log().contains("+config-update-from")));
    Ok(())
}

#[test]
fn real_sentinels_elect_ours() -> Result<()> {
    elect_among_kinds(ours()?, [redis()?, valkey()?])
}

#[test]
fn our_sentinels_elect_a_real_one() -> Result<()> {
    elect_among_kinds(redis()?, [ours()?, ours()?])
}

#[test]
fn a_mixed_quorum_has_one_leader_in_an_epoch() -> Result<()> {
    let mut group = Topology::sentinel(&vec![ours()?; 3], &[ours()?, redis()?, valkey()?])?;
    lose_master(&mut group)?;
    let mut won = BTreeSet::new();
    for log in group.sentinels.iter().map(|sentinel| sentinel.log()) {
        for (at, _) in log.match_indices("+elected-leader") {
            let vote = log[..at].lines().rfind(|line| line.contains("+vote-for-leader"));
            let epoch = vote.and_then(|line| line.rsplit(' ').next()).unwrap();
            ensure!(won.insert(epoch.to_owned()), "epoch {epoch} had two leaders");
        }
    }
    ensure!(!won.is_empty());
    Ok(())
}

#[test]
fn passwords_names_scripts_and_events_serve_through_a_failover() -> Result<()> {
    let scripts = tempfile::tempdir()?;
    let script = scripts.path().join("record");
    fs::write(&script, "#!/bin/sh\necho \"$#: $*\" >> calls\n")?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    let node = ours()?.with("requirepass 'n 1'\nmasterauth 'n 1'\nreplica-announce-ip localhost");
    let sentinel = ours()?.with(format!(
        "requirepass s
        sentinel auth-pass mymaster 'n 1'
        sentinel resolve-hostnames yes
        sentinel announce-hostnames yes
        sentinel announce-ip localhost
        sentinel notification-script mymaster {script:?}
        sentinel client-reconfig-script mymaster {script:?}"
    ));
    let mut group = Topology::sentinel(&vec![node; 2], &vec![sentinel; 3])?;
    let mut subscriber = group.sentinels[1].connect()?;
    subscriber.run("SUBSCRIBE +switch-master")?;
    group.nodes[0].kill();
    await_new_master(&group, 0)?;

    let moved = format!("127.0.0.1 {} localhost {}", group.nodes[0].port(), group.nodes[1].port());
    let message = eventually("the event", || {
        subscriber.take_messages()?.pop().ok_or_else(|| anyhow::anyhow!("none came"))
    })?;
    assert_eq!(reply::text(&message), format!("message +switch-master mymaster {moved}"));
    for sentinel in &group.sentinels {
        eventually("the scripts", || {
            let calls = fs::read_to_string(sentinel.dir().join("calls"))?;
            let reconfigured =
                |part| calls.contains(&format!("7: mymaster {part} start {moved}\n"));
            ensure!(calls.contains(&format!("2: +switch-master mymaster {moved}\n")), "{calls}");
            ensure!(reconfigured("leader") || reconfigured("observer"), "{calls}");
            Ok(())
        })?;
    }
    let mut stranger = testbed::Client::connect(group.sentinels[0].address())?;
    assert!(
        stranger.run("SENTINEL MASTERS").is_err_and(|error| error.to_string().contains("NOAUTH"))
    );
    Ok(())
}
