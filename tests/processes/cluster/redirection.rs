//! One conversation with a cluster of ours and with one of Redis, whose replies must be equal.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use testbed::{Client, Peer, Program, Setup, Topology, eventually};

/// A client's name starts with the number of its node, and `@N` is that node's id. Node 0 has the
/// slots of `b` (3300) and `c`, node 1 that of `a`, and node 2 copies node 0. A command that ends in
/// `&` blocks, and a bare prompt reads one more reply. A line that starts with `until` repeats its
/// command until the reply holds the text after the bar.
const CONVERSATION: &str = r##"
    0a> SET b 1
    0a> GET a
    0a> MGET b c
    0a> MGET a b
    0a> SPUBLISH a hello
    0a> SUNSUBSCRIBE a
    0a> MULTI
    0a> SUNSUBSCRIBE a
    0a> GET b
    0a> EXEC
    0a> WATCH a
    0a> OBJECT ENCODING a
    0a> SELECT 0
    0a> SELECT 1
    0a> SELECT -1
    0a> SELECT x
    0a> MOVE b 1
    0a> SWAPDB 0 0
    0a> COPY b {b}2 DB 1
    0a> COPY b {b}2 DB 0
    0a> CONFIG GET databases
    0a> RPUSH {b}list 2 1
    0a> SORT {b}list BY w*
    0a> SORT {b}list BY {b}w* GET # GET {b}*
    0a> SORT {b}list BY nosort GET plain
    0a> SORT {b}list GET {c}*
    0a> SORT {b}list STORE c
    0a> DEL {b}2 {b}list

    0a> MULTI
    0a> GET b
    0a> GET c
    0a> EXEC
    0a> MULTI
    0a> GET a
    0a> EXEC
    0a> MULTI
    0a> GET b
    0a> GET c
    0a> GET a
    0a> EXEC
    0a> WATCH c
    0a> MULTI
    0a> GET b
    0a> EXEC

    0a> EVAL "return 1" 1 a
    0a> EVAL "return 1" 2 b c
    0a> EVAL "return redis.call('GET','a')" 0
    0a> EVAL "return redis.call('MGET','b','c')" 0
    0a> EVAL "return redis.call('GET','b')" 1 c
    0a> EVAL "#!lua\nreturn redis.call('GET','b')" 1 c
    0a> EVAL "#!lua\nredis.call('GET','c') return redis.call('GET','b')" 0
    0a> EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('GET','b')" 1 c
    0a> EVAL "#!lua flags=no-cluster\nreturn 1" 0
    0a> EVAL "return redis.call('SPUBLISH','a','hello')" 0
    0a> EVAL "return redis.call('SELECT',1)" 0

    0a> WAIT 1 0
    2a> GET b
    2a> SPUBLISH c hello
    2a> READONLY
    2a> GET b
    2a> GET a
    2a> SET b 2
    2a> FLUSHALL
    2a> EVAL "return redis.call('GET','b')" 1 b
    2a> EVAL "return redis.call('SET','b',2)" 1 b
    2a> EVAL "#!lua\nreturn 1" 1 b
    2a> EVAL "#!lua flags=no-writes\nreturn 1" 1 b
    2a> MULTI
    2a> GET b
    2a> EXEC
    2a> READWRITE
    2a> GET b
    2a> EVAL "return redis.call('GET','b')" 0

    1s> SUBSCRIBE news
    2s> SSUBSCRIBE b
    0s> SSUBSCRIBE c
    0s> SSUBSCRIBE b
    0s> SSUBSCRIBE a
    0a> PUBLISH news hello
    1s>
    0a> SPUBLISH b hello
    0s>
    2s>
    0a> XGROUP CREATE {b}stream group $ MKSTREAM
    0w> BLPOP {b}list 0 &
    0x> XREADGROUP GROUP group me BLOCK 0 STREAMS {b}stream > &
    0t> MULTI
    0t> SET b 3

    1a> CLUSTER SETSLOT 3300 IMPORTING @0
    0a> CLUSTER SETSLOT 3300 MIGRATING @1
    0a> GET b
    0a> GET {b}new
    0a> MGET {b}new {b}other
    0a> MGET b {b}new
    0a> MULTI
    0a> GET b
    0a> GET {b}new
    0a> EXEC
    0a> EVAL "return redis.call('GET','{b}new')" 1 b
    0a> EVAL "return redis.call('MGET','b','{b}new')" 1 b
    0a> MIGRATE 127.0.0.1 :1 {b}new 0 60000
    0a> MIGRATE 127.0.0.1 :1 "" 0 60000 KEYS b c
    0a> MIGRATE 127.0.0.1 :1 "" 0 60000 KEYS b {b}stream
    0x>
    0a> GET b
    1a> GET b
    1a> ASKING
    1a> GET b
    1a> GET b
    1a> ASKING
    1a> PING
    1a> GET b
    1a> ASKING
    1a> MGET b {b}new
    1a> ASKING
    1a> MGET {b}new {b}new
    1a> ASKING
    1a> MULTI
    1a> GET b
    1a> INCR b
    1a> EXEC
    1a> GET b
    1a> ASKING
    1a> EVAL "return redis.call('GET','b')" 1 b
    1a> CLUSTER COUNTKEYSINSLOT 3300
    1a> CLUSTER SETSLOT 3300 NODE @1
    until 0a> GET b | MOVED
    0w>
    0s>
    2s>
    0t> EXEC
    2s> PING

    0w> BLPOP c 0 &
    0a> CLUSTER DELSLOTS 0
    0w>
    0a> GET c
    0a> GET a
    0a> GET ""
    0a> MGET "" c
    0a> MGET a c
    0a> DBSIZE
    0a> SPUBLISH {c}2 hello
    0a> EVAL "return redis.call('GET','c')" 0
    0a> EVAL "return redis.call('GET','')" 0
    0a> CONFIG SET cluster-allow-reads-when-down yes cluster-allow-pubsubshard-when-down no
    until 0a> GET c | Null
    0a> SET c 1
    0a> GET a
    0a> SPUBLISH {c}2 hello
    0a> EVAL "return redis.call('SET','c',1)" 1 c
    0a> CONFIG SET cluster-preferred-endpoint-type unknown-endpoint
    until 0a> GET a | 15495 :
    0a> CONFIG SET cluster-preferred-endpoint-type hostname
    until 0a> GET a | 15495 ?:
"##;

#[test]
fn clients_are_redirected_as_redis_redirects_them() -> Result<()> {
    let [ours, redis] = std::thread::scope(|scope| {
        let run = |program: Result<Program>| scope.spawn(|| converse(&program?));
        [Program::ours(), Peer::REDIS.get()].map(run).map(|thread| thread.join().unwrap())
    });
    let (ours, redis) = (ours.context("ours")?, redis.context("Redis")?);
    let differences = ours.iter().zip(&redis).filter(|(ours, redis)| ours != redis);
    let differences: Vec<_> =
        differences.map(|(ours, redis)| format!("ours:  {ours}\nRedis: {redis}")).collect();
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    Ok(())
}

/// Each line with its reply, in which a node's number stands for its port.
fn converse(program: &Program) -> Result<Vec<String>> {
    let setup = Setup::new(program).with("cluster-node-timeout 60000");
    let cluster = Topology::cluster(&vec![setup; 3], 2)?;
    let (mut clients, mut replies) = (BTreeMap::<&str, Client>::new(), Vec::new());
    let mut script = CONVERSATION.to_owned();
    for (index, node) in cluster.nodes.iter().enumerate() {
        script = script.replace(&format!("@{index}"), &node.text("CLUSTER MYID")?);
        script = script.replace(&format!(" :{index} "), &format!(" {} ", node.port()));
    }
    let lines = script.lines().map(str::trim).zip(CONVERSATION.lines().map(str::trim));
    for (line, shown) in lines.filter(|(line, _)| !line.is_empty()) {
        let (line, awaited) = match line.strip_prefix("until ") {
            Some(line) => line.split_once(" | ").context("nothing is awaited")?,
            None => (line, ""),
        };
        let (name, command) = line.split_once('>').context("no prompt")?;
        let node = &cluster.nodes[name[..1].parse::<usize>()?];
        if !clients.contains_key(name) {
            clients.insert(name, node.connect()?);
        }
        let client = clients.get_mut(name).context("no client")?;
        if let Some(command) = command.strip_suffix('&') {
            let blocked: usize = node.info("blocked_clients")?.parse()?;
            client.pipeline(format!("{command}\r\n").as_bytes(), 0)?;
            node.await_info("blocked_clients", &(blocked + 1).to_string())?;
            continue;
        }
        let mut ask = || {
            let frames = client.pipeline(format!("{command}\r\n").as_bytes(), 1);
            anyhow::Ok(format!("{:?}", frames.context(shown)?[0]))
        };
        let mut reply = ask()?;
        eventually(shown, || {
            if !reply.contains(awaited) {
                reply = ask()?;
            }
            ensure!(reply.contains(awaited), "the reply is {reply}");
            Ok(())
        })?;
        for (index, node) in cluster.nodes.iter().enumerate() {
            reply = reply.replace(&format!(":{}", node.port()), &format!(":{index}"));
        }
        replies.push(format!("{shown} | {reply}"));
    }
    Ok(replies)
}
