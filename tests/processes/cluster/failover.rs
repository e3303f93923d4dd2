//! Real processes that die, restart, stall and swap roles.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use testbed::{Setup, Topology, eventually, wait_until};

use super::{KEY, await_following, await_promotion, ensure_messages_cross, ours, refusal};

/// Three masters, and node 3 as a replica of node 0, which has [`KEY`].
fn with_one_replica(setup: Setup) -> Result<Topology> {
    let cluster = Topology::cluster(&vec![setup; 4], 3)?;
    eventually("a write", || cluster.nodes[0].run(&format!("SET {KEY} 1")))?;
    cluster.await_equal_data()?;
    Ok(cluster)
}

#[test]
fn a_killed_master_is_replaced_and_a_restarted_cluster_remembers_that() -> Result<()> {
    let mut cluster = with_one_replica(ours()?)?;
    ensure_messages_cross(&cluster)?;
    cluster.nodes[0].kill();
    await_promotion(&cluster, 3)?;
    assert_eq!(cluster.nodes[3].text(&format!("INCR {KEY}"))?, "2");
    let moved = format!("MOVED 3300 {}", cluster.nodes[3].address());
    wait_until("a redirection", || {
        Ok(refusal(&cluster.nodes[1], &format!("GET {KEY}")).contains(&moved))
    })?;
    cluster.nodes[0].restart()?;
    await_following(&cluster, 0, 3)?;

    cluster.nodes[0].run("CONFIG REWRITE")?;
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.nodes.iter_mut().try_for_each(|node| node.restart())?;
    cluster.await_agreement()?;
    await_following(&cluster, 0, 3)?;
    assert_eq!(eventually("a read", || cluster.nodes[3].text(&format!("GET {KEY}")))?, "2");
    Ok(())
}

#[test]
fn a_manual_failover_loses_no_write() -> Result<()> {
    let (cluster, is_over) = (with_one_replica(ours()?)?, AtomicBool::new(false));
    let mut clients = [cluster.nodes[0].connect()?, cluster.nodes[3].connect()?];
    let acknowledged = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut count = 1;
            while !is_over.load(Ordering::Relaxed) {
                count += clients.iter_mut().flat_map(|client| client.ask(&["INCR", KEY])).count();
            }
            count
        });
        let swapped = [(3, 0), (0, 3), (3, 0)].into_iter().try_for_each(|(replica, master)| {
            cluster.nodes[replica].run("CLUSTER FAILOVER")?;
            await_promotion(&cluster, replica)?;
            wait_until("a demotion", || Ok(cluster.master_of(master)? == Some(replica)))?;
            cluster.await_links()
        });
        is_over.store(true, Ordering::Relaxed);
        swapped.map(|()| writer.join().unwrap())
    })?;
    assert!(acknowledged > 1);
    assert_eq!(cluster.nodes[3].text(&format!("GET {KEY}"))?, acknowledged.to_string());
    cluster.await_equal_data()
}

#[test]
fn a_master_that_restarts_without_its_data_gets_it_back_from_its_replica() -> Result<()> {
    let mut cluster = with_one_replica(ours()?.with("save \"\"\ncluster-node-timeout 60000"))?;
    cluster.nodes[0].run(&format!("INCR {KEY}"))?;
    cluster.await_equal_data()?;
    cluster.nodes[0].restart()?;
    await_following(&cluster, 0, 3)?;
    assert_eq!(cluster.nodes[3].text(&format!("GET {KEY}"))?, "2");
    Ok(())
}

#[test]
fn a_slow_command_causes_no_failover_and_a_stuck_server_does() -> Result<()> {
    let lines = "threads 1\nenable-debug-command yes\ncluster-node-timeout 2000";
    let mut cluster = with_one_replica(ours()?.with(lines))?;
    cluster.nodes[0].run("DEBUG SLEEP 5")?;
    assert_eq!(cluster.master_of(3)?, Some(0));

    let mut stuck = cluster.nodes[0].connect()?.into_socket();
    stuck.write_all(b"DEBUG SLEEP 600\r\n")?;
    wait_until("a failover", || Ok(cluster.master_of(3)?.is_none()))?;
    cluster.nodes[0].kill();
    Ok(())
}
