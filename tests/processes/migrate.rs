//! `MIGRATE` between standalone servers: ours, Redis and Valkey.

use anyhow::Result;
use testbed::{Peer, Program, Proxy, Server, Setup, data, wait_until};

const KEYS: &str = "string list set zset hash stream large";

fn fill(server: &Server) -> Result<()> {
    let mut client = server.connect()?;
    for line in [
        "SET string v",
        "RPUSH list a b 3",
        "SADD set 1 2 3",
        "ZADD zset 0.5 a 2 b",
        "HSET hash f v",
        "XADD stream 1-1 f v",
        "XGROUP CREATE stream group 0",
        r#"EVAL "for i=1,10000 do redis.call('HSET','large',i,redis.sha1hex(i)) end" 0"#,
    ] {
        client.run(line)?;
    }
    Ok(())
}

#[test]
fn every_type_goes_to_each_peer_and_back() -> Result<()> {
    let start = |program: &Program| Server::node(&Setup::new(program).with("requirepass sesame"));
    let (ours, original) = (start(&Program::ours()?)?, Server::start(&Program::ours()?)?);
    [&ours, &original].into_iter().try_for_each(fill)?;
    for peer in [Peer::REDIS, Peer::VALKEY] {
        let peer = start(&peer.get()?)?;
        for (from, to, login) in [(&ours, &peer, "AUTH"), (&peer, &ours, "AUTH2 default")] {
            let start = format!("MIGRATE 127.0.0.1 {}", to.port());
            from.run(&format!("{start} '' 0 60000 {login} sesame KEYS {KEYS} missing"))?;
            assert_eq!(from.text("DBSIZE")?, "0");
            data::ensure_equal(to, &original)?;

            from.run("SET timed v EX 1000")?;
            let copy = format!("{start} timed 3 60000 COPY {login} sesame");
            from.run(&copy)?;
            assert!(from.run(&copy).unwrap_err().to_string().contains("with error: BUSYKEY"));
            from.run(&format!("{start} timed 3 60000 REPLACE {login} sesame"))?;
            let mut client = to.connect()?;
            client.run("SELECT 3")?;
            assert!((500..=1000).contains(&client.text("TTL timed")?.parse::<i64>()?));
            client.run("DEL timed")?;
        }
    }
    Ok(())
}

#[test]
fn a_stalled_move_holds_up_nobody_else_and_a_cut_one_loses_nothing() -> Result<()> {
    let (source, target) = (Server::start(&Program::ours()?)?, Server::start(&Program::ours()?)?);
    let proxy = Proxy::to(target.address())?;
    let migrate = |ms| format!("MIGRATE 127.0.0.1 {} k 0 {ms}", proxy.address().port());
    source.run("SET k 1")?;
    proxy.stall();
    assert!(source.run(&migrate(50)).unwrap_err().to_string().contains("IOERR"));

    let (mut mover, mut writer) = (source.connect()?, source.connect()?);
    for (client, command) in [(&mut mover, migrate(600_000)), (&mut writer, "INCR k".into())] {
        client.pipeline(format!("{command}\r\n").as_bytes(), 0)?;
        let name = format!("cmd={}", command.to_lowercase().split(' ').next().unwrap_or_default());
        wait_until(&name, || Ok(source.text("CLIENT LIST")?.contains(&name)))?;
    }
    source.run("SET other v")?;
    assert_eq!(source.text("GET k")?, "1");
    proxy.cut();
    assert!(format!("{:?}", mover.pipeline(b"", 1)?).contains("IOERR"));
    assert_eq!(writer.pipeline(b"", 1)?, [resp_proto::Frame::Int(2)]);

    proxy.heal();
    source.run(&migrate(60_000))?;
    assert_eq!([source.text("EXISTS k")?, target.text("GET k")?], ["0", "2"]);
    Ok(())
}
