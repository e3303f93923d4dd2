//! Replicas and Sentinels as users with the least rights, and users that move to and from Redis.

use std::fs;

use anyhow::Result;
use testbed::{Peer, Program, Server, Setup, Topology, wait_until};

/// The rules are those of `docs/security.md`.
#[test]
fn a_group_fails_over_with_the_least_rights() -> Result<()> {
    let ours = Setup::new(&Program::ours()?);
    let node = ours.clone().with(
        "requirepass admin
        user replica on >r +psync +replconf +ping
        user sentinel on >s &__sentinel__:hello +multi +exec +slaveof +insync +ping +info +role +subscribe \
            +publish +config|rewrite +client|setname +client|kill +client|pause +client|unpause +script|kill
        masteruser replica
        masterauth r",
    );
    let sentinel = ours.with(
        "requirepass admin
        user peer on >p &__sentinel__:hello +ping +info +publish +client|setname +sentinel|is-master-down-by-addr
        sentinel sentinel-user peer
        sentinel sentinel-pass p
        sentinel auth-user mymaster sentinel
        sentinel auth-pass mymaster s",
    );
    let mut group = Topology::sentinel(&vec![node; 2], &vec![sentinel; 3])?;
    assert!(group.nodes[0].text("CLIENT LIST TYPE replica")?.contains(" user=replica "));
    assert_eq!(group.nodes[0].text("ACL LOG")?, "");
    group.sentinels[0].run("ACL SETUSER added on nopass +ping")?;
    group.nodes[0].kill();
    wait_until("a new master", || Ok(group.master_by_sentinels()? == 1))?;
    for server in group.sentinels.iter().chain(&group.nodes[1..]) {
        assert_eq!(server.text("ACL LOG")?, "");
    }

    group.sentinels[0].run("SENTINEL FLUSHCONFIG")?;
    group.sentinels[0].restart()?;
    assert_eq!(group.sentinels[0].text("ACL USERS")?, "added default peer");
    Ok(())
}

#[test]
fn saved_users_move_to_redis_and_back() -> Result<()> {
    let programs = [Program::ours()?, Peer::REDIS.get()?];
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("users.acl");
    fs::write(&file, "")?;
    for (lines, save) in
        [(format!("aclfile {file:?}"), "ACL SAVE"), (String::new(), "CONFIG REWRITE")]
    {
        let mut server = Server::node(&Setup::new(&programs[0]).with("appendonly no").with(lines))?;
        server.run("ACL SETUSER u on >p ~a* %R~b &c +@read -keys +select|0 (+config|get %W~d)")?;
        let users = server.text("ACL LIST")?;
        for next in programs.iter().rev() {
            server.run(save)?;
            server.kill();
            server.start_again(next)?;
            assert_eq!(server.text("ACL LIST")?, users);
        }
    }
    Ok(())
}
