//! What our nodes promise under our Sentinels.

use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::{Peer, Program, Proxy, Server, Setup, Topology, eventually, reply, wait_until};

use super::{await_new_master, ours, redis};

fn start(node: Setup, nodes: usize) -> Result<Topology> {
    let group = Topology::sentinel(&vec![node; nodes], &vec![ours()?; 3])?;
    for sentinel in &group.sentinels {
        sentinel.run("SENTINEL DEBUG TILT-PERIOD 1000")?;
    }
    Ok(group)
}

fn field(sentinel: &Server, name: &str) -> Result<String> {
    let mut fields = reply::fields(&sentinel.run("SENTINEL MASTER mymaster")?);
    fields.remove(name).ok_or_else(|| anyhow::anyhow!("no {name} among {fields:?}"))
}

/// Cuts the master off from all but its client, and counts the acknowledged writes that are gone.
fn partition(setting: &str) -> Result<i64> {
    let master = Server::node(&ours()?.with(setting))?;
    let proxy = Proxy::to(master.address())?;
    let way = format!("127.0.0.1 {}", proxy.address().port());
    let replica = Server::node(&ours()?.with(setting).with(format!("replicaof {way}")))?;
    replica.await_info("master_link_status", "up")?;
    let watch = ours()?.with(format!(
        "sentinel monitor mymaster {way} 2
        sentinel down-after-milliseconds mymaster 3000
        sentinel failover-timeout mymaster 10000"
    ));
    let sentinels = (0..3).map(|_| Server::sentinel(&watch)).collect::<Result<_>>()?;
    let group = Topology { nodes: vec![master, replica], sentinels };
    let [master, replica] = &group.nodes[..] else { unreachable!() };
    group.await_sentinels()?;
    group.await_in_sync(0)?;
    for sentinel in &group.sentinels {
        sentinel.run("SENTINEL DEBUG TILT-PERIOD 1000")?;
    }

    let mut client = master.connect()?;
    client.set_timeout(Duration::from_secs(90))?;
    let mut acknowledged: i64 = client.text("INCR n")?.parse()?;
    group.await_in_sync(0)?;
    proxy.stall();
    for _ in 0..10 {
        match client.text("INCR n") {
            Ok(count) => acknowledged = count.parse()?,
            Err(_) => break,
        }
    }
    if acknowledged == 1 {
        ensure!(client.run("PING").is_err(), "the connection is still open");
        let error = master.run("INCR n").unwrap_err().to_string();
        ensure!(error.contains("LOADING"), "{error}");
        ensure!(master.info("replication_ack_reason")?.starts_with("no data is served"));
    }
    let kept: i64 = eventually("the replica to take writes", || replica.text("INCR n"))?.parse()?;
    Ok(acknowledged - (kept - 1))
}

#[test]
fn a_master_that_is_cut_off_acknowledges_nothing() -> Result<()> {
    assert_eq!(partition("")?, 0);
    Ok(())
}

#[test]
fn with_async_it_acknowledges_writes_that_are_lost() -> Result<()> {
    assert!(partition("replication-ack async")? >= 10);
    Ok(())
}

#[test]
fn a_group_waits_for_its_last_member_until_it_is_forced_on() -> Result<()> {
    let mut group = start(ours()?, 2)?;
    group.nodes[0].run("SET n 1")?;
    group.nodes[1].kill();
    group.nodes[0].run("SET n 2")?;
    assert_eq!(group.nodes[0].info("in_sync_replicas")?, "");
    group.nodes[0].kill();
    group.nodes[1].restart()?;
    let sentinel = eventually("a Sentinel to say that it waits", || {
        let mut waiting = group.sentinels.iter().filter(|it| field(it, "in-sync-obstacle").is_ok());
        waiting.next().ok_or_else(|| anyhow::anyhow!("none does"))
    })?;
    let advice = "SENTINEL FAILOVER mymaster FORCE";
    ensure!(field(sentinel, "in-sync-obstacle")?.ends_with(advice));
    eventually("the log", || {
        ensure!(sentinel.log().contains(advice));
        Ok(())
    })?;
    assert_eq!(group.master_of(1)?, Some(0));
    eventually("a turn", || sentinel.run(advice))?;
    assert_eq!(await_new_master(&group, 0)?, 1);
    eventually("a write", || group.nodes[1].run("INCR n")).map(drop)
}

#[test]
fn a_master_that_restarts_without_its_data_yields_to_a_member() -> Result<()> {
    let mut group = start(ours()?.with("save ''"), 2)?;
    group.nodes[0].run("SET n 1")?;
    group.await_in_sync(0)?;
    group.nodes[0].restart()?;
    assert!(group.nodes[0].run("INCR n").is_err());
    assert_eq!(await_new_master(&group, 0)?, 1);
    assert_eq!(eventually("a read", || group.nodes[1].text("GET n"))?, "1");
    group.await_equal_data()
}

#[test]
fn so_does_one_that_has_lost_its_disk_and_with_it_all_knowledge_of_its_sentinels() -> Result<()> {
    let mut group = start(ours()?, 2)?;
    group.nodes[0].run("SET n 1")?;
    group.await_in_sync(0)?;
    group.nodes[0].restart_empty()?;
    assert_eq!(await_new_master(&group, 0)?, 1);
    group.await_equal_data()?;
    assert_eq!(group.nodes[0].text("GET n")?, "1");
    Ok(())
}

#[test]
fn its_config_file_keeps_a_master_with_an_empty_dir_from_serving_alone() -> Result<()> {
    let mut group = Topology::sentinel(&[ours()?], &[ours()?])?;
    group.nodes[0].await_info("replication_ack", "in-sync")?;
    group.sentinels[0].kill();
    let master = &mut group.nodes[0];
    master.run("CONFIG REWRITE")?;
    master.restart_without_data()?;
    ensure!(master.run("SET n 1").is_err_and(|error| error.to_string().contains("LOADING")));
    let mark = format!("#@cinnabar under-sentinels-on-port {}", master.port());
    ensure!(master.log().contains(&format!("delete the line \"{mark}\"")), "{}", master.log());

    master.start_again(&Peer::REDIS.get()?)?;
    master.start_again(&Program::ours()?)?;
    master.run("REPLICAOF NO ONE")?;
    master.restart_without_data()?;
    master.run("SET n 1").map(drop)
}

#[test]
fn a_replica_stops_a_master_that_has_lost_every_file() -> Result<()> {
    let mut group = Topology::sentinel(&[ours()?, ours()?], &[ours()?])?;
    group.sentinels[0].kill();
    group.nodes[0].restart_empty()?;
    group.nodes[0].await_info("replication_ack", "in-sync")?;
    ensure!(group.nodes[0].run("SET n 1").is_err_and(|it| it.to_string().contains("LOADING")));
    Ok(())
}

#[test]
fn a_right_that_is_missing_is_named_until_it_is_given() -> Result<()> {
    let master = Server::node(&ours()?.with("user watcher on >w &* +@all -info -insync"))?;
    let watch = ours()?.with(format!(
        "user peer on >p &* +@all -info
        sentinel sentinel-user peer
        sentinel sentinel-pass p
        sentinel monitor mymaster 127.0.0.1 {} 2
        sentinel auth-user mymaster watcher
        sentinel auth-pass mymaster w",
        master.port()
    ));
    let sentinels = [Server::sentinel(&watch)?, Server::sentinel(&watch)?];
    sentinels[0].run("SENTINEL DEBUG INFO-PERIOD 100")?;
    for (server, role, user, command) in [
        (&master, "master", "watcher", "info"),
        (&master, "master", "watcher", "insync"),
        (&sentinels[1], "sentinel", "peer", "info"),
    ] {
        let (place, name) = (server.address(), command.to_uppercase());
        let reason =
            format!("{role} {place} denies {name} to user {user}; add +{command} to that user");
        wait_until(&reason, || {
            let said = field(&sentinels[0], "replication-ack-reason");
            Ok(said.is_ok_and(|it| it == reason) && sentinels[0].log().contains(&reason))
        })?;
        server.run(&format!("ACL SETUSER {user} +{command}"))?;
    }
    master.await_info("replication_ack", "in-sync")
}

#[test]
fn without_the_right_to_insync_a_group_fails_over_as_redis_does() -> Result<()> {
    let node = ours()?.with("user default on nopass ~* &* +@all -insync");
    let mut group = Topology::sentinel(&vec![node; 3], &[ours()?])?;
    group.sentinels[0].run("SENTINEL DEBUG TILT-PERIOD 1000 PUBLISH-PERIOD 200")?;
    group.nodes[0].kill();
    await_new_master(&group, 0)?;
    group.nodes[0].restart()?;
    let master = group.master_by_sentinels()?;
    wait_until("the others to follow", || {
        Ok((0..3)
            .all(|node| node == master || group.master_of(node).is_ok_and(|it| it == Some(master))))
    })
}

#[test]
fn a_group_that_is_killed_whole_comes_back_with_every_write() -> Result<()> {
    let mut group = start(ours()?, 3)?;
    for _ in 0..100 {
        group.nodes[0].run("INCR n")?;
    }
    let Topology { nodes, sentinels } = &mut group;
    nodes.iter_mut().chain(&mut *sentinels).for_each(Server::kill);
    nodes.iter_mut().try_for_each(Server::restart)?;
    ensure!(nodes[0].run("GET n").is_err_and(|error| error.to_string().contains("LOADING")));
    sentinels.iter_mut().try_for_each(Server::restart)?;
    let count = eventually("a read", || group.nodes[group.master_by_sentinels()?].text("GET n"))?;
    assert_eq!(count, "100");
    group.await_equal_data()
}

#[test]
fn only_replicas_of_ours_that_can_be_promoted_are_waited_for() -> Result<()> {
    let nodes = [ours()?, ours()?, ours()?.with("replica-priority 0"), redis()?];
    let group = Topology::sentinel(&nodes, &[ours()?])?;
    group.nodes[0].await_info("in_sync_replicas", &group.nodes[1].address().to_string())?;
    assert_eq!(field(&group.sentinels[0], "replication-ack")?, "in-sync");
    group.nodes[0].run("SET n 1")?;
    group.nodes[0].run("CONFIG SET replication-ack async")?;
    group.nodes[0].await_info("replication_ack", "async")?;
    assert_eq!(field(&group.sentinels[0], "replication-ack")?, "async");
    group.await_equal_data()
}
