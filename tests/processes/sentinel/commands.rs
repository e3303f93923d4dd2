//! Our Sentinel's replies beside Redis's.

use anyhow::Result;
use resp_proto::{Frame, split_words};
use testbed::{Server, Topology, reply};

use super::{ours, redis};

/// `@` stands for the master's host and port, and `ID` for the id of a Sentinel.
const SCRIPT: &str = r#"
    ROLE
    PING
    GET k
    MULTI
    PUBLISH news x
    PUBLISH __sentinel__:hello junk
    INFO memory
    INFO sentinel
    SENTINEL
    SENTINEL what
    SENTINEL MYID x
    SENTINEL MASTERS
    SENTINEL MASTER mymaster
    SENTINEL MASTER x
    SENTINEL REPLICAS mymaster
    SENTINEL SLAVES x
    SENTINEL SENTINELS mymaster
    SENTINEL GET-MASTER-ADDR-BY-NAME mymaster
    SENTINEL GET-MASTER-ADDR-BY-NAME x
    SENTINEL INFO-CACHE x
    SENTINEL PENDING-SCRIPTS
    SENTINEL CKQUORUM mymaster
    SENTINEL FAILOVER x
    SENTINEL FAILOVER mymaster
    SENTINEL FLUSHCONFIG
    SENTINEL IS-MASTER-DOWN-BY-ADDR @ 0 *
    SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 x 0 *
    SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 1 3 ID
    SENTINEL IS-MASTER-DOWN-BY-ADDR @ 3 ID
    SENTINEL IS-MASTER-DOWN-BY-ADDR @ 3 other
    SENTINEL IS-MASTER-DOWN-BY-ADDR @ 3 *
    SENTINEL MONITOR mymaster @ 2
    SENTINEL MONITOR n @ 0
    SENTINEL MONITOR n @ x
    SENTINEL MONITOR "a\nb" @ 1
    SENTINEL MONITOR n 127.0.0.1 x 1
    SENTINEL MONITOR n 127.0.0.1 70000 1
    SENTINEL MONITOR n localhost 1 1
    SENTINEL MONITOR n @ 9
    SENTINEL CKQUORUM n
    SENTINEL SET n quorum
    SENTINEL SET n quorum 0
    SENTINEL SET x quorum 1
    SENTINEL SET n QUORUM 8 what 1
    SENTINEL SET n down-after-milliseconds 0
    SENTINEL SET n failover-timeout x
    SENTINEL SET n parallel-syncs 2 quorum
    SENTINEL SET n master-reboot-down-after-period -1
    SENTINEL SET n master-reboot-down-after-period 0 auth-user "" auth-pass ""
    SENTINEL SET n notification-script /bin/true
    SENTINEL SET n rename-command a
    SENTINEL SET n rename-command "" a
    SENTINEL SET n rename-command CONFIG other
    SENTINEL RESET x*
    SENTINEL RESET ?
    SENTINEL REMOVE n
    SENTINEL REMOVE n
    SENTINEL CONFIG GET *
    SENTINEL CONFIG GET ANNOUNCE-* announce-ip what
    SENTINEL CONFIG what 1
    SENTINEL CONFIG SET announce-ip
    SENTINEL CONFIG SET what 1
    SENTINEL CONFIG SET deny-scripts-reconfig no
    SENTINEL CONFIG SET announce-port 70000
    SENTINEL CONFIG SET announce-port 1 announce-port 2
    SENTINEL CONFIG SET announce-port 1 announce-ip
    SENTINEL CONFIG SET announce-ip "a\nb"
    SENTINEL CONFIG SET resolve-hostnames x
    SENTINEL CONFIG SET loglevel x
    SENTINEL CONFIG SET loglevel warning announce-hostnames yes sentinel-user u
    SENTINEL CONFIG GET *
    SENTINEL DEBUG what 1
    SENTINEL DEBUG ping-period
    SENTINEL DEBUG ping-period 0
    SENTINEL DEBUG ping-period 500 INFO-PERIOD 5000
    SENTINEL DEBUG
    SENTINEL SIMULATE-FAILURE help
    SENTINEL SIMULATE-FAILURE x
    SENTINEL SIMULATE-FAILURE crash-after-promotion
    INFO sentinel
    COMMAND INFO role publish sentinel|master sentinel|set sentinel|config sentinel|debug
    HELLO 3
    SENTINEL MASTER mymaster
    SENTINEL GET-MASTER-ADDR-BY-NAME x
    SENTINEL CONFIG GET loglevel
"#;

/// Times, counts of traffic and identities differ between any two Sentinels.
fn mask(frame: &mut Frame, is_of_peers: bool) {
    let varies = |name: &Frame| {
        let name = reply::text(name);
        [
            "last-",
            "link-pending",
            "info-refresh",
            "role-reported-time",
            "slave-repl-offset",
            "link-refcount",
        ]
        .iter()
        .any(|start| name.starts_with(start))
            || name == "id"
            || (is_of_peers && ["name", "port", "runid"].contains(&&*name))
    };
    match frame {
        Frame::Map(pairs) => {
            pairs.iter_mut().filter(|it| varies(&it.0)).for_each(|it| it.1 = Frame::Null)
        }
        Frame::Array(items) => {
            for index in 0..items.len() {
                mask(&mut items[index], is_of_peers);
                if index % 2 == 1
                    && items[index - 1].as_bytes().is_some()
                    && varies(&items[index - 1])
                {
                    items[index] = Frame::Null;
                }
            }
        }
        _ => {}
    }
}

#[test]
fn replies_are_redis_s() -> Result<()> {
    let patient = "sentinel down-after-milliseconds mymaster 600000";
    let nodes = [redis()?, redis()?.with("replica-priority 0")];
    let group = Topology::sentinel(&nodes, &[ours()?.with(patient), redis()?.with(patient)])?;
    let mut clients = group.sentinels.iter().map(Server::connect).collect::<Result<Vec<_>>>()?;
    let master = format!("127.0.0.1 {}", group.nodes[0].port());
    for line in SCRIPT.trim().lines() {
        let line = line.replace('@', &master).replace(" ID", &format!(" {}", "a".repeat(40)));
        let words = split_words(line.as_bytes())?;
        let mut replies = [clients[0].call(&words)?.frame, clients[1].call(&words)?.frame];
        replies.iter_mut().for_each(|reply| mask(reply, line.contains("SENTINELS")));
        // TILT comes with a starved machine.
        if !replies
            .iter()
            .any(|it| reply::info_fields(it).get("sentinel_total_tilt").is_some_and(|n| n != "0"))
        {
            assert_eq!(replies[0], replies[1], "{}", line.trim());
        }
    }
    let mut names =
        [clients[0].text("COMMAND LIST")?, clients[1].text("COMMAND LIST")?].into_iter();
    let [ours, theirs] = [(); 2].map(|()| {
        let names = names.next().unwrap();
        let names = names.split(' ');
        std::collections::BTreeSet::from_iter(names.map(String::from))
    });
    assert_eq!(ours, theirs);
    Ok(())
}
