//! `FAILOVER`, and other changes of role.

use super::*;

#[test]
fn failovers_under_load_lose_no_acknowledged_write_and_need_no_full_sync() -> Result<()> {
    for other in [ours()?, peer(&Peer::REDIS)?, peer(&Peer::VALKEY)?] {
        let first = Server::node(&ours()?.with("repl-backlog-size 64mb"))?;
        let second = replica_of(first.address(), other.with("repl-backlog-size 64mb"))?;
        let count = count_during(&[&first, &second], || {
            for (old, new) in [(&first, &second), (&second, &first), (&first, &second)] {
                eventually("a failover", || {
                    old.run(&format!("FAILOVER TO 127.0.0.1 {}", new.port()))
                })?;
                old.await_info("master_link_status", "up")?;
                await_counting(new)?;
            }
            Ok(())
        })?;
        await_equal(&second, &first)?;
        assert_eq!(second.text("GET counter")?, count.to_string());
        assert_eq!((first.info("sync_full")?, second.info("sync_full")?), ("1".into(), "0".into()));
    }
    Ok(())
}

#[test]
fn writes_wait_for_a_failover_until_it_is_aborted_or_runs_out_of_time() -> Result<()> {
    let master = Server::node(&ours()?)?;
    let mut replica = replica_of(master.address(), ours()?)?;
    let mut client = master.connect()?;
    replica.pause()?;
    client.run("INCR n")?;
    client.run("FAILOVER TIMEOUT 200")?;
    assert_eq!(client.text("INCR n")?, "2");
    client.run("FAILOVER")?;
    assert!(refusal(&mut client, "REPLICAOF NO ONE").contains("not allowed while failing over"));
    thread::scope(|scope| {
        let writer = scope.spawn(|| master.text("INCR n"));
        master.await_info("blocked_clients", "1")?;
        assert_eq!(master.info("master_failover_state")?, "waiting-for-sync");
        client.run("FAILOVER ABORT")?;
        assert_eq!(writer.join().expect("it does not panic")?, "3");
        anyhow::Ok(())
    })?;
    replica.resume()?;
    await_equal(&master, &replica)
}

#[test]
fn writes_beside_a_demotion_in_one_transaction_do_not_outlive_it() -> Result<()> {
    let old = Server::node(&ours()?.with("repl-ping-replica-period 3600"))?;
    let new = replica_of(old.address(), ours()?)?;
    new.run("REPLICAOF NO ONE")?;
    let mut client = old.connect()?;
    for line in ["MULTI", "SET before it", &replicaof(new.address()), "SET after it", "EXEC"] {
        client.run(line)?;
    }
    await_equal(&new, &old)?;
    assert_eq!(old.text("DBSIZE")?, "0");
    Ok(())
}
