//! What a Sentinel keeps in its config file.

use std::fs;

use anyhow::{Result, ensure};
use testbed::{Peer, Program, Server, Topology, eventually, reply};

use super::{await_new_master, ours, redis};

/// All that it must remember, asked while it can have heard nothing anew.
fn memory(sentinel: &Server) -> Result<Vec<String>> {
    let master = reply::fields(&sentinel.run("SENTINEL MASTER mymaster")?);
    let fields =
        ["port", "config-epoch", "num-slaves", "num-other-sentinels", "quorum", "parallel-syncs"];
    let mut memory = Vec::from(fields.map(|name| format!("{name} {}", master[name])));
    memory.push(sentinel.text("SENTINEL MYID")?);
    memory.push(sentinel.text("SENTINEL CONFIG GET *")?);
    memory.push(sentinel.text("SENTINEL GET-MASTER-ADDR-BY-NAME other")?);
    Ok(memory)
}

#[test]
fn each_kind_of_sentinel_resumes_from_the_file_of_the_other() -> Result<()> {
    let commented = ours()?.with("# Mind the gap.\nsentinel parallel-syncs mymaster 2");
    let mut group = Topology::sentinel(&vec![redis()?; 2], &[commented, ours()?])?;
    group.sentinels[0].run("SENTINEL FAILOVER mymaster")?;
    let master = await_new_master(&group, 0)?;
    let (port, sentinel) = (group.nodes[master].port(), &group.sentinels[0]);
    sentinel.await_info(
        "master0",
        &format!("name=mymaster,status=ok,address=127.0.0.1:{port},slaves=1,sentinels=2"),
    )?;
    sentinel.run(&format!("SENTINEL MONITOR other 127.0.0.1 {} 9", group.nodes[0].port()))?;
    sentinel.run("SENTINEL SET mymaster parallel-syncs 3 quorum 3")?;
    sentinel.run("SENTINEL CONFIG SET sentinel-user u loglevel verbose")?;
    let vote = |candidate: &str, epoch| {
        format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} {epoch} {}", candidate.repeat(40))
    };
    let before = memory(sentinel)?;
    assert_eq!(before[1], "config-epoch 1");
    group.sentinels[1].kill();
    group.nodes.iter_mut().for_each(Server::kill);

    let sentinel = &mut group.sentinels[0];
    let programs = [
        Program::ours()?,
        Peer::REDIS.get()?,
        Program::ours()?,
        Peer::VALKEY.get()?,
        Program::ours()?,
    ];
    for (program, epoch) in programs.iter().zip(7..) {
        ensure!(sentinel.text(&vote("a", epoch))?.ends_with(&format!("a {epoch}")));
        sentinel.start_again(program)?;
        assert_eq!(memory(sentinel)?, before, "{}", program.name);
        ensure!(sentinel.text(&vote("b", epoch))?.ends_with(&format!("* {epoch}")));
    }
    let text = fs::read_to_string(sentinel.config_file())?;
    ensure!(text.contains("# Mind the gap.\nsentinel parallel-syncs mymaster 3\n"), "{text}");
    Ok(())
}

#[test]
fn redis_reads_a_file_with_a_record_which_holds_until_redis_moves_the_master() -> Result<()> {
    let mut group = Topology::sentinel(&[ours()?, ours()?], &[ours()?])?;
    let members = |sentinel: &Server| -> Result<_> {
        Ok(reply::fields(&sentinel.run("SENTINEL MASTER mymaster")?).remove("in-sync-members"))
    };
    let sentinel = &mut group.sentinels[0];
    let before = members(sentinel)?;
    ensure!(before.as_ref().is_some_and(|names| names.contains(',')), "{before:?}");
    group.nodes.iter_mut().try_for_each(Server::pause)?;
    sentinel.start_again(&Peer::REDIS.get()?)?;
    sentinel.start_again(&Program::ours()?)?;
    assert_eq!(members(sentinel)?, before);

    sentinel.start_again(&Peer::REDIS.get()?)?;
    group.nodes.iter_mut().try_for_each(Server::resume)?;
    eventually("a failover", || sentinel.run("SENTINEL FAILOVER mymaster"))?;
    await_new_master(&group, 0)?;
    group.nodes.iter_mut().for_each(Server::kill);
    group.sentinels[0].run("SENTINEL FLUSHCONFIG")?;
    group.sentinels[0].start_again(&Program::ours()?)?;
    assert_eq!(members(&group.sentinels[0])?, None);
    Ok(())
}

#[test]
fn a_sentinel_that_cannot_save_says_so_and_does_not_start_again() -> Result<()> {
    let mut sentinel = Server::sentinel(&ours()?)?;
    sentinel.run("SENTINEL FLUSHCONFIG")?;
    // Not even root can put a file in the place of a folder.
    fs::create_dir(sentinel.dir().join("temp-server.conf"))?;
    let error = sentinel.run("SENTINEL FLUSHCONFIG").unwrap_err();
    assert!(error.to_string().contains("Failed to save config file"));
    assert!(format!("{:#}", sentinel.restart().unwrap_err()).contains("cannot write"));
    Ok(())
}
