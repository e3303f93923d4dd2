//! What a restart costs a group: nothing if it is clean, and never a replica's only copy.

use std::fs;

use super::*;

fn shut_down_and_start(server: &mut Server) -> Result<()> {
    assert!(server.run("SHUTDOWN").is_err());
    wait_until("the exit", || Ok(server.has_ended()))?;
    server.restart()
}

#[test]
fn a_clean_restart_of_either_side_needs_no_full_sync() -> Result<()> {
    for files in ["appendonly yes", "appendonly no"] {
        let mut master = Server::node(&ours()?.with(files))?;
        let mut replica = replica_of(master.address(), ours()?.with(files))?;
        replica.await_rewrite()?;
        let mut client = master.connect()?;
        for line in ["SELECT 3", "INCR n", "WAIT 1 0"] {
            client.run(line)?;
        }
        shut_down_and_start(&mut replica)?;
        client.run("INCR n")?;
        await_equal(&master, &replica)?;
        assert_eq!(master.info("sync_full")?, "1", "{files}");

        // The master must tell of a key that falls due while it is down.
        for line in ["DEBUG SET-ACTIVE-EXPIRE 0", "SET brief v PX 1", "INCR n"] {
            client.run(line)?;
        }
        shut_down_and_start(&mut master)?;
        master.run("INCR n")?;
        await_equal(&master, &replica)?;
        wait_until("the expiry", || Ok(replica.info("db3")?.starts_with("keys=1,")))?;
        assert_eq!(master.info("sync_full")?, "0", "{files}");
    }
    Ok(())
}

#[test]
fn after_a_crash_a_replica_applies_no_write_twice() -> Result<()> {
    for files in ["appendonly yes", "appendonly no"] {
        let master = Server::node(&ours()?)?;
        let mut replica = replica_of(master.address(), ours()?.with(files))?;
        replica.await_rewrite()?;
        shut_down_and_start(&mut replica)?;
        let count = count_during(&[&master], || {
            await_counting(&replica)?;
            eventually("a save", || replica.run("SAVE"))?;
            await_counting(&replica)?;
            replica.restart()?;
            await_counting(&replica)
        })?;
        await_equal(&master, &replica)?;
        assert_eq!(replica.text("GET counter")?, count.to_string());
    }
    Ok(())
}

#[test]
fn a_replica_saves_its_data_aside_before_it_follows_a_master_that_has_lost_its_own() -> Result<()> {
    let setup = ours()?.with("save ''");
    let mut master = Server::node(&setup)?;
    master.run("DEBUG POPULATE 100")?;
    let replica = replica_of(master.address(), setup)?;
    let (digest, aside) =
        (replica.text("DEBUG DIGEST")?, replica.dir().join("before-sync-dump.rdb"));
    // While the file cannot be written, the replica stays as it is.
    let obstacle = replica.dir().join("temp-before-sync-dump.rdb");
    fs::create_dir(&obstacle)?;
    master.restart_empty()?;
    master.run("SET first write")?;
    await_log(&replica, "cannot be saved aside")?;
    assert_eq!(replica.text("DBSIZE")?, "100");
    fs::remove_dir(obstacle)?;
    await_equal(&master, &replica)?;

    let dir = tempfile::tempdir()?;
    fs::copy(aside, dir.path().join("dump.rdb"))?;
    let restored = Server::start_in(dir, &Program::ours()?, &[])?;
    restored.await_info("loading", "0")?;
    assert_eq!(restored.text("DEBUG DIGEST")?, digest);
    Ok(())
}
