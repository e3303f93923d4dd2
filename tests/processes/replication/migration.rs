//! The steps of `docs/migrating.md`, as that page gives them, under writes.

use super::*;

const GUIDE: &str = include_str!("../../../docs/migrating.md");

/// Runs each line of the guide that starts with `old>` or `new>`. One that has an arrow is
/// repeated until its reply holds the text after that.
fn follow_guide(old: &Server, new: &Server) -> Result<()> {
    let address = |server: &Server| format!("{} {}", server.address().ip(), server.port());
    let mut steps = 0;
    for (name, step) in GUIDE.lines().filter_map(|line| line.split_once("> ")) {
        let server = match name {
            "old" => old,
            "new" => new,
            _ => continue,
        };
        let step = step.replace("OLD_HOST OLD_PORT", &address(old));
        let step = step.replace("NEW_HOST NEW_PORT", &address(new));
        match step.split_once("->") {
            None => _ = server.run(&step)?,
            Some((command, expected)) => wait_until(&step, || {
                let expected = expected.trim().replace("NEW_PORT", &new.port().to_string());
                Ok(server.text(command)?.contains(&expected))
            })?,
        }
        steps += 1;
    }
    assert!(steps > 5, "the guide's steps were not found");
    Ok(())
}

#[test]
fn the_guide_moves_a_live_peer_to_ours_and_back() -> Result<()> {
    for theirs in [Peer::REDIS, Peer::VALKEY] {
        let old = Server::node(&peer(&theirs)?.with("requirepass PASSWORD"))?;
        let new = Server::node(&ours()?.with("requirepass PASSWORD"))?;
        old.run("DEBUG POPULATE 100")?;
        let count = count_during(&[&old, &new], || follow_guide(&old, &new))?;
        await_equal(&old, &new)?;
        assert_eq!(old.text("GET counter")?, count.to_string());
        assert!(old.text("ROLE")?.starts_with("master") && new.info("connected_slaves")? == "0");
    }
    Ok(())
}
