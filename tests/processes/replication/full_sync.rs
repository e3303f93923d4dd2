//! Full syncs: in each framing, under writes, broken off, and for tools.

use std::process::Command;

use testbed::Proxy;

use super::*;

const LIBRARY: &str =
    r##"FUNCTION LOAD "#!lua name=a\nredis.register_function('f', function() end)""##;

fn same_digest(first: &Server, second: &Server) -> Result<()> {
    wait_until("equal digests", || Ok(first.text("DEBUG DIGEST")? == second.text("DEBUG DIGEST")?))
}

#[test]
fn each_peer_sends_and_takes_both_framings() -> Result<()> {
    for other in [peer(&Peer::REDIS)?, peer(&Peer::VALKEY)?] {
        for diskless in ["repl-diskless-sync yes", "repl-diskless-sync no"] {
            let head = Server::node(&other.clone().with(diskless))?;
            let mut client = head.connect()?;
            for line in
                [LIBRARY, "SELECT 2", "HSET h a 1 b 2", "HEXPIRE h 1000 FIELDS 1 a", "XADD s * f v"]
            {
                client.run(line)?;
            }
            let middle = replica_of(head.address(), ours()?.with(diskless))?;
            client.run("INCR n")?;
            client.run("WAIT 1 0")?;
            // It joins a stream that has selected its database already.
            let tail = replica_of(middle.address(), other.clone())?;
            client.run("INCR n")?;
            await_equal(&head, &middle)?;
            await_equal(&head, &tail)?;
        }
    }
    Ok(())
}

#[test]
fn writes_far_beyond_the_buffer_limit_wait_on_disk_for_a_stalled_sync() -> Result<()> {
    let master =
        Server::node(&ours()?.with("client-output-buffer-limit replica 2mb 0 0\nappendonly no"))?;
    let (proxy, mut client) = (Proxy::to(master.address())?, master.connect()?);
    client.run("CONFIG SET rdbcompression no")?;
    client.run("DEBUG POPULATE 100 key 400000")?;
    let replica = Server::node(
        &ours()?.with("appendonly no\nkey-load-delay 1000000").with(replicaof(proxy.address())),
    )?;
    master.await_info("sync_full", "1")?;
    replica.await_info("async_loading", "1")?;
    proxy.stall();
    for index in 0..100 {
        client.ask(&["SET", &format!("key:{index}"), &index.to_string().repeat(200_000)])?;
    }
    // Neither the snapshot's turn nor the writes' memory is still taken.
    client.run("SAVE")?;
    wait_until("the spill", || Ok(client.info("mem_clients_slaves")?.parse::<u32>()? < 1 << 20))?;
    replica.run("CONFIG SET key-load-delay 0")?;
    proxy.heal();
    same_digest(&master, &replica)?;
    replica.await_info("async_loading", "0")?;
    assert_eq!(
        (master.info("sync_full")?, master.info("sync_partial_ok")?),
        ("1".into(), "0".into())
    );
    Ok(())
}

#[test]
fn a_replica_serves_its_old_data_until_the_new_is_whole() -> Result<()> {
    let master =
        Server::node(&ours()?.with("rdb-key-save-delay 100000\nrdbcompression no\nappendonly no"))?;
    master.run("DEBUG POPULATE 100 key 100000")?;
    let (proxy, mut replica) = (Proxy::to(master.address())?, Server::node(&ours()?)?);
    let mut watcher = replica.connect()?;
    for line in ["SET old data", LIBRARY, "WATCH old", &replicaof(proxy.address())] {
        watcher.run(line)?;
    }
    wait_until("part of the snapshot", || Ok(proxy.relayed_bytes() > 200_000))?;
    proxy.cut();
    await_log(&replica, "no link with master")?;
    assert_eq!(replica.text("KEYS *")?, "old");

    master.run("CONFIG SET rdb-key-save-delay 0")?;
    proxy.heal();
    same_digest(&master, &replica)?;
    assert_eq!(replica.text("FUNCTION LIST")?, "");
    watcher.run("MULTI")?;
    assert_eq!(watcher.call(&["EXEC"])?.bytes, b"*-1\r\n");

    // Its AOF starts again from the new data, and takes the stream.
    let mut client = master.connect()?;
    client.run("SET new data")?;
    assert_eq!(client.text("WAITAOF 0 1 0")?, "0 1");
    replica.restart()?;
    assert!(replica.text("ROLE")?.starts_with("master"));
    same_digest(&master, &replica)
}

#[test]
fn redis_cli_fetches_a_file_that_redis_loads() -> Result<()> {
    let (master, redis) = (Server::node(&ours()?)?, Peer::REDIS.get()?);
    master.run(LIBRARY)?;
    master.run("DEBUG POPULATE 100")?;
    for (option, keys) in [("--rdb", "100"), ("--functions-rdb", "0")] {
        let dir = tempfile::tempdir()?;
        let mut cli = Command::new(redis.path.with_file_name("redis-cli"));
        cli.args(["-p", &master.port().to_string(), option]).arg(dir.path().join("dump.rdb"));
        assert!(cli.output()?.status.success());
        let copy = Server::start_in(dir, &redis, &[])?;
        assert_eq!(eventually("loading", || copy.text("DBSIZE"))?, keys);
        assert_eq!(copy.text("FUNCTION LIST")?.split(' ').nth(1), Some("a"));
    }
    // A backup leaves the master without the cost of a stream.
    assert_eq!(master.info("repl_backlog_active")?, "0");
    Ok(())
}
