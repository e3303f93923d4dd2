//! One server, with OpenSSL's clients and with those of `rustls`.

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::process::Command;

use anyhow::Result;
use testbed::{
    Authority, Client, Identity, Peer, Port, Program, Server, Setup, Stream, Topology, wait_until,
};

use super::{identity, ours};

/// What `redis-cli` prints. It trusts the authority of `server`.
fn cli(
    server: &Server,
    trusted: &Identity,
    shown: Option<&Identity>,
    words: &str,
) -> Result<String> {
    let mut command = Command::new(Peer::REDIS.prefix()?.join("bin/redis-cli"));
    command.args(["-p", &server.port().to_string(), "--tls", "--cacert"]).arg(&trusted.authority);
    if let Some(Identity { certificate, key, .. }) = shown {
        command.arg("--cert").arg(certificate).arg("--key").arg(key);
    }
    let output = command.args(words.split(' ')).output()?;
    Ok(String::from_utf8([output.stdout, output.stderr].concat())?.trim().into())
}

/// Fails if the server hangs up without `close_notify`.
fn rest_of(stream: &mut Stream) -> Result<String> {
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    Ok(text)
}

#[test]
fn certificates_are_demanded_as_the_settings_say() -> Result<()> {
    let (own, stranger) = (identity()?, Authority::new("another")?.issue("stranger")?);
    let server = Server::node(&ours(&own)?)?;
    for version in ["TLSv1.2", "TLSv1.3"] {
        for (mode, expected) in
            [("yes", [true, false, false]), ("optional", [true, false, true]), ("no", [true; 3])]
        {
            server.run(&format!("CONFIG SET tls-auth-clients {mode} tls-protocols {version}"))?;
            for (shown, is_served) in [Some(&own), Some(&stranger), None].into_iter().zip(expected)
            {
                let said = cli(&server, &own, shown, "PING")?;
                assert_eq!(said == "PONG", is_served, "{version}, {mode}: {said}");
            }
        }
    }
    assert!(server.log().contains("from no valid authority"));
    assert!(Client::connect(server.address())?.run("PING").is_err());

    server.run("CONFIG SET tls-ciphersuites TLS_AES_128_GCM_SHA256")?;
    let ping = |cipher| cli(&server, &own, None, &format!("--tls-ciphersuites {cipher} PING"));
    assert_eq!(ping("TLS_AES_128_GCM_SHA256")?, "PONG");
    assert!(ping("TLS_AES_256_GCM_SHA384")?.contains("handshake failure"));
    Ok(())
}

#[test]
fn a_certificate_logs_its_user_in_as_in_redis() -> Result<()> {
    let authority = Authority::new("authority")?;
    let own = authority.issue("default")?;
    for program in [Peer::REDIS.get()?, Program::ours()?] {
        let server = Server::node(&Setup::new(&program).with_tls(&own).with(
            "tls-auth-clients-user CN
            requirepass secret
            user ann on >other +@all
            user bob off nopass +@all",
        ))?;
        let whoami = |name| {
            Client::connect_tls(server.address(), &authority.issue(name)?)?.text("ACL WHOAMI")
        };
        assert_eq!(whoami("ann")?, "ann");
        for name in ["bob", "Ann"] {
            assert!(whoami(name).unwrap_err().to_string().contains("NOAUTH"));
            let logged = format!("reason tls-cert context toplevel object  username {name} ");
            assert!(server.text("ACL LOG 1")?.contains(&logged), "{}", server.text("ACL LOG")?);
        }
        assert_eq!(server.info("acl_access_denied_tls_cert")?, "2");
        server.run("CONFIG SET tls-auth-clients-user off")?;
        assert!(whoami("ann").is_err());
    }
    Ok(())
}

#[test]
fn files_are_read_again_and_a_bad_one_changes_nothing() -> Result<()> {
    let (old, new) = (identity()?, Authority::new("another")?.issue("node")?);
    let (server, port) = (Server::node(&Setup::new(&Program::ours()?))?, Port::reserve()?);
    let connect = |identity| Client::connect_tls(port.address, identity);
    let turn_on = format!("CONFIG SET tls-port {}", port.address.port());
    assert!(server.run(&turn_on).is_err());
    server.run(&format!("{turn_on} {}", old.lines().replace('\n', " ")))?;
    let mut lasting = connect(&old)?;

    fs::copy(&new.certificate, &old.certificate)?;
    let reload =
        format!("CONFIG SET tls-cert-file {:?} tls-key-file-pass hunter2", old.certificate);
    assert!(server.run(&reload).unwrap_err().to_string().contains("Unable to update TLS"));
    assert!(server.log().contains("is not the key of") && !server.log().contains("hunter2"));
    assert_eq!(server.text("CONFIG GET tls-key-file-pass")?, "tls-key-file-pass ");
    connect(&old)?.run("PING")?;

    fs::copy(&new.key, &old.key)?;
    fs::copy(&new.authority, &old.authority)?;
    server.run(&reload)?;
    connect(&new)?.run("PING")?;
    // It has a ticket, which the new context must not take.
    assert!(connect(&old).is_err());
    server.run("CONFIG SET tls-port 0")?;
    assert!(connect(&new).is_err());
    assert_eq!(lasting.text("PING")?, "PONG");
    Ok(())
}

#[test]
fn sessions_are_resumed_unless_caching_is_off() -> Result<()> {
    for (version, caching) in [("2", "yes"), ("3", "yes"), ("2", "no"), ("3", "no")] {
        let lines = format!("tls-protocols TLSv1.{version}\ntls-session-caching {caching}");
        let server = Server::node(&ours(&identity()?)?.with(lines))?;
        server.run("PING")?;
        let Stream::Tls(stream) = server.connect()?.into_stream() else { unreachable!() };
        let is_resumed = stream.conn.handshake_kind() == Some(rustls::HandshakeKind::Resumed);
        assert_eq!(is_resumed, caching == "yes", "TLS 1.{version}");
    }
    Ok(())
}

#[test]
fn every_reply_arrives_however_the_client_ends() -> Result<()> {
    let server = Server::node(&ours(&identity()?)?)?;
    let value = "0123456789".repeat(100_001);
    server.connect()?.ask(&["SET", "k", &value])?;
    for ending in ["QUIT", "close_notify", "FIN"] {
        let mut stream = server.connect()?.into_stream();
        let mut expected = format!("${}\r\n{value}\r\n+PONG\r\n", value.len()).repeat(8);
        stream.write_all(&b"GET k\r\nPING\r\n".repeat(8))?;
        match (ending, &mut stream) {
            ("QUIT", _) => {
                stream.write_all(b"QUIT\r\n")?;
                expected += "+OK\r\n";
            }
            ("close_notify", Stream::Tls(tls)) => tls.conn.send_close_notify(),
            _ => stream.socket().shutdown(Shutdown::Write)?,
        }
        stream.flush()?;
        assert!(rest_of(&mut stream)? == expected, "{ending}");
    }
    server.await_info("connected_clients", "1")
}

#[test]
fn a_held_reply_stays_held() -> Result<()> {
    let setups = vec![ours(&identity()?)?; 2];
    let mut group = Topology::sentinel(&setups, &setups[..1])?;
    let mut stream = group.nodes[0].connect()?.into_stream();
    // Without its Sentinel, the master cannot stop waiting for the replica.
    group.sentinels[0].pause()?;
    group.nodes[1].pause()?;
    stream.write_all(b"PING\r\n")?;
    stream.read_exact(&mut [0; 7])?;
    stream.write_all(b"INCR n\r\nQUIT\r\n")?;
    wait_until("the write", || Ok(group.nodes[0].text("INFO commandstats")?.contains("incr")))?;
    stream.socket().set_nonblocking(true)?;
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    stream.socket().set_nonblocking(false)?;
    group.nodes[1].resume()?;
    assert_eq!(rest_of(&mut stream)?, ":1\r\n+OK\r\n");
    Ok(())
}

#[test]
fn a_handshake_takes_a_clients_place_for_a_limited_time() -> Result<()> {
    let server = Server::node(&ours(&identity()?)?)?;
    let mut admin = server.connect()?;
    wait_until("one client", || Ok(admin.info("connected_clients")? == "1"))?;
    admin.run("CONFIG SET maxclients 2")?;
    let mut silent = Client::connect(server.address())?.into_socket();
    wait_until("two clients", || Ok(admin.info("connected_clients")? == "2"))?;
    let refused = rest_of(&mut server.connect()?.into_stream())?;
    assert_eq!(refused, "-ERR max number of clients reached\r\n");

    silent.set_read_timeout(Some(testbed::PATIENCE))?;
    assert_eq!(silent.read(&mut [0])?, 0);
    wait_until("its place", || Ok(admin.info("connected_clients")? == "1"))
}
