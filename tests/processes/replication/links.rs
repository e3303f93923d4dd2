//! A link that is up, cut, stalled or refused, and what clients can ask of it.

use std::io::{Read, Write};

use testbed::Proxy;

use super::*;

#[test]
fn a_cut_link_goes_on_from_the_backlog_in_the_database_that_was_selected() -> Result<()> {
    for (master, replica) in [(ours()?, peer(&Peer::REDIS)?), (peer(&Peer::VALKEY)?, ours()?)] {
        let master = Server::node(&master)?;
        let (proxy, mut client) = (Proxy::to(master.address())?, master.connect()?);
        let replica = replica_of(proxy.address(), replica)?;
        client.run("SELECT 5")?;
        client.run("INCR n")?;
        assert_eq!(client.text("WAIT 1 0")?, "1");
        proxy.cut();
        replica.await_info("master_link_status", "down")?;
        client.run("INCR n")?;
        proxy.heal();
        await_equal(&master, &replica)?;
        assert_eq!(
            (master.info("sync_full")?, master.info("sync_partial_ok")?),
            ("1".into(), "1".into())
        );
    }
    Ok(())
}

#[test]
fn wait_and_min_replicas_count_only_replicas_that_answer() -> Result<()> {
    let master = Server::node(&ours()?.with("min-replicas-to-write 2\nmin-replicas-max-lag 3"))?;
    let (proxy, mut client) = (Proxy::to(master.address())?, master.connect()?);
    assert!(refusal(&mut client, "SET k v").contains("NOREPLICAS"));
    let _with_aof = replica_of(master.address(), ours()?)?;
    let _without = replica_of(proxy.address(), ours()?.with("appendonly no"))?;
    eventually("a write", || client.run("SET k v"))?;
    assert_eq!(client.text("WAIT 2 0")?, "2");
    assert_eq!(client.text("WAITAOF 1 1 0")?, "1 1");
    assert_eq!(client.text("WAITAOF 0 2 50")?, "1 1");

    proxy.stall();
    client.run("PUBLISH channel message")?;
    assert_eq!(client.text("WAIT 1 0")?, "1");
    assert_eq!(client.text("WAIT 2 50")?, "1");
    master.await_info("min_slaves_good_slaves", "1")?;
    wait_until("a refusal", || Ok(client.run("SET k v").is_err()))?;
    proxy.heal();
    eventually("a write", || client.run("SET k v")).map(drop)
}

#[test]
fn a_replica_logs_in_and_is_listed_by_the_address_that_it_announces() -> Result<()> {
    let master = Server::node(&ours()?.with("requirepass 'open sesame'"))?;
    master.run("SET k v")?;
    let lines = "masterauth wrong\nreplica-serve-stale-data no\nreplica-announce-ip a,b\nreplica-announce-port 7";
    let replica = Server::node(&ours()?.with(lines).with(replicaof(master.address())))?;
    await_log(&replica, "WRONGPASS")?;
    assert!(refusal(&mut replica.connect()?, "GET k").contains("MASTERDOWN"));
    replica.run("CONFIG SET masteruser default masterauth 'open sesame'")?;
    await_equal(&master, &replica)?;
    assert!(master.info("slave0")?.starts_with("ip=a_b,port=7,state=online,"));
    assert!(master.text("CLIENT LIST TYPE replica")?.contains(" flags=S "));

    for (kills, server, kind) in [("1", &master, "replica"), ("2", &replica, "master")] {
        wait_until("a link", || Ok(server.text(&format!("CLIENT KILL TYPE {kind}"))? == "1"))?;
        master.await_info("sync_partial_ok", kills)?;
    }
    assert!(!replica.log().contains("sesame"));
    Ok(())
}

#[test]
fn a_replica_that_cannot_apply_a_command_says_so_and_syncs_again() -> Result<()> {
    let master = Server::node(&peer(&Peer::REDIS)?)?;
    let replica = replica_of(master.address(), ours()?)?;
    // Vector sets are Redis's alone, so both the command and the next snapshot are refused.
    master.run("VADD vectors VALUES 1 1 element")?;
    master.run("SET after it")?;
    await_log(&replica, "== CRITICAL == this replica differs from its master: its VADD failed")?;
    await_log(&replica, "its snapshot cannot be loaded")?;
    assert_eq!(replica.info("master_link_status")?, "down");
    assert_eq!(replica.info("replica_apply_failures")?, "1");
    master.run("DEL vectors")?;
    await_equal(&master, &replica)
}

#[test]
fn keys_expire_and_are_evicted_by_the_master_alone() -> Result<()> {
    let master = Server::node(&ours()?.with("maxmemory-policy allkeys-random"))?;
    let replica =
        replica_of(master.address(), ours()?.with("maxmemory-policy allkeys-lru\nmaxmemory 1"))?;
    let mut client = master.connect()?;
    for line in ["DEBUG SET-ACTIVE-EXPIRE 0", "SET kept v", "SET brief v PX 1", "WAIT 1 0"] {
        client.run(line)?;
    }
    wait_until("the deadline", || Ok(replica.text("EXISTS brief")? == "0"))?;
    assert_eq!(replica.text("DBSIZE")?, "2");
    for (line, keys) in [("GET brief", "1"), ("CONFIG SET maxmemory 1", "0")] {
        client.run(line)?;
        wait_until("a deletion", || Ok(replica.text("DBSIZE")? == keys))?;
    }
    assert_eq!(replica.info("evicted_keys")?, "0");
    Ok(())
}

#[test]
fn a_replica_that_reads_nothing_is_dropped_at_its_limit() -> Result<()> {
    let master =
        Server::node(&ours()?.with("client-output-buffer-limit replica 2mb 0 0\nappendonly no"))?;
    let mut socket = master.connect()?.into_socket();
    socket.write_all(b"SYNC\r\n")?;
    socket.read_exact(&mut [0; 20])?;
    await_log(&master, "succeeded")?;
    let (mut client, value) = (master.connect()?, "v".repeat(1 << 20));
    wait_until("the limit", || {
        client.ask(&["SET", "k", &value])?;
        Ok(client.info("connected_slaves")? == "0")
    })?;
    assert_eq!(client.info("mem_clients_slaves")?.parse::<u32>()? >> 15, 0);
    Ok(())
}
