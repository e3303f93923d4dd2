//! What `CONFIG REWRITE` writes, Redis loads to the same settings; and the other way round.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use fastrand::Rng;
use resp_proto::Frame;
use testbed::reply::{children, fields, text};
use testbed::{Peer, Program, Server, Setup, Topology};

const VALUES: &str = "|0|1|7|100|-1|1024|3mb|5%|yes|no|always|warning|KEA|1 2|3 4 5 6|1 2 3|\
    now force|pubsub 1k 2kb 3|slave 1 0 0|cpu net|allkeys-lru|# a|a'b|a\\|\"";
/// The starts of the names of settings that would shut the test out, starve or stall a server, or
/// that Redis checks against each other or against the machine.
const LEFT_ALONE: &str = "requirepass port bind dir maxclients maxmemory timeout tls- oom-score \
    locale-collate activedefrag client-output client-query key-load-delay rdb-key-save-delay \
    watchdog array- req-res";

fn settings(server: &Server) -> Result<BTreeMap<String, Frame>> {
    let reply = server.run("CONFIG GET *")?;
    let pairs = children(&reply);
    Ok(pairs.chunks(2).map(|pair| (text(pair[0]), pair[1].clone())).collect())
}

fn rewrites_load_alike(writer: &Program, reader: &Program) -> Result<()> {
    // It tells which changes the reader could take.
    let witness = Server::node(&Setup::new(reader))?;
    let shared = fields(&witness.run("CONFIG GET *")?).into_keys();
    let is_left_alone = |name: &str| LEFT_ALONE.split_whitespace().any(|it| name.starts_with(it));
    let names: Vec<_> = shared.filter(|name| !is_left_alone(name)).collect();
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let setup =
            Setup::new(writer).with("# Kept\nsave 5 6\nsave 7 8\nlua-time-limit 9\nappendonly no");
        let mut server = Server::node(&setup)?;
        let (mut client, mut witness) = (server.connect()?, witness.connect()?);
        let before = settings(&server)?;
        client.run(
            "CONFIG SET maxmemory 3gb client-output-buffer-limit 'pubsub 9m 2kb 3 slave 0 0 0'",
        )?;
        for _ in 0..1000 {
            let name = rng.choice(&names).filter(|it| *it != "appendonly").map_or("hz", |it| it);
            let value = match rng.choice(VALUES.split('|').collect::<Vec<_>>()) {
                Some(value) if rng.u8(..8) > 0 => value.into(),
                // Redis ends most strings at a NUL.
                _ => (0..rng.usize(..9)).map(|_| rng.u8(1..)).collect::<Vec<_>>(),
            };
            let command = [b"CONFIG", &b"SET"[..], name.as_bytes(), &value];
            if !matches!(witness.call(&command)?.frame, Frame::Error(_)) {
                client.call(&command)?;
            }
        }
        client.run("CONFIG REWRITE")?;
        let mut changed = settings(&server)?;
        changed.retain(|name, value| before[name] != *value);
        assert!(changed.len() > 50, "seed {seed} changed only {changed:?}");
        let file = fs::read_to_string(server.config_file())?;
        assert!(file.contains("# Kept\n"), "{file}");

        server.start_again(reader)?;
        let loaded = settings(&server)?;
        for (name, value) in changed {
            assert_eq!(loaded[&name], value, "seed {seed}, {name}:\n{file}");
        }
    }
    Ok(())
}

#[test]
fn redis_loads_what_we_write() -> Result<()> {
    rewrites_load_alike(&Program::ours()?, &Peer::REDIS.get()?)
}

#[test]
fn we_load_what_redis_writes() -> Result<()> {
    rewrites_load_alike(&Peer::REDIS.get()?, &Program::ours()?)
}

#[test]
fn a_rewritten_role_outlasts_a_restart() -> Result<()> {
    let mut group = Topology::replicas(&vec![Setup::new(&Program::ours()?); 2])?;
    let new_master = format!("REPLICAOF 127.0.0.1 {}", group.nodes[1].port());
    for (node, change) in [(1, "REPLICAOF NO ONE"), (0, &new_master)] {
        // As a Sentinel sends it.
        let mut client = group.nodes[node].connect()?;
        for command in ["MULTI", change, "CONFIG REWRITE"] {
            client.run(command)?;
        }
        assert_eq!(client.text("EXEC")?, "OK OK");
        group.nodes[node].restart()?;
    }
    assert_eq!((group.master_of(0)?, group.master_of(1)?), (Some(1), None));
    Ok(())
}
