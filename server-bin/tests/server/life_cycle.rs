//! Starting, refusing to start, and stopping.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use resp_proto::Frame;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Client, Server, encode, error, eventually, status};

#[test]
fn a_config_file_is_obeyed_and_idle_settings_are_named_once() {
    let config = "\u{feff}RequirePass \"two words\"\r\nhz 20\r\n\r\nhz 30\r\n";
    let server = Server::start_with(&[("redis.conf", config)], &["redis.conf"]);
    let mut client = server.connect();
    assert_eq!(Some(client.call("PING")), error("NOAUTH Authentication required."));
    client.send("AUTH 'two words'\r\n");
    assert_eq!(client.reply(), Some(status("OK")));
    assert!(server.log().contains("no effect here: hz\n"), "{}", server.log());
    assert!(!server.log().contains("two words"));
}

#[test]
fn a_transaction_rewrites_the_config_with_what_it_has_just_set() {
    let server = Server::start_with(&[("redis.conf", "# Idle\ntimeout 500\n")], &["redis.conf"]);
    let (mut client, path) = (server.connect(), server.dir.path().join("redis.conf"));
    for command in ["MULTI", "CONFIG SET timeout 600", "CONFIG REWRITE"] {
        client.call(command);
    }
    assert_eq!(client.call("EXEC"), resp_proto::Frame::Array(vec![status("OK"); 2]));
    assert!(std::fs::read_to_string(&path).unwrap().starts_with("# Idle\ntimeout 600\n"));

    std::fs::remove_file(&path).and_then(|()| std::fs::create_dir(&path)).unwrap();
    let refusal = error("ERR Rewriting config file: Is a directory");
    assert_eq!(Some(client.call("CONFIG REWRITE")), refusal);
}

#[test]
fn start_up_stops_rather_than_ignore_something() {
    let cases = [
        ("redis.conf", "port 1\nmaxclient 5\n", "maxclients"),
        ("redis.conf", "loadmodule json.so\n", "leave out 'loadmodule'"),
        ("dump.rdb", "REDIS0011", "dump.rdb"),
        ("appendonly.aof", "junk\r\n", "appendonly.aof\": it is damaged at offset 0"),
    ];
    for (name, text, advice) in cases {
        let mut server = Server::spawn(&[("redis.conf", ""), (name, text)], &["redis.conf"]);
        assert_eq!(server.exit_status().code(), Some(1));
        assert!(server.log().contains(advice), "{}", server.log());
    }
}

#[test]
fn listens_on_a_unix_socket_and_on_ipv6_where_there_is_any() {
    let server = Server::start(&["--unixsocket", "socket", "--unixsocketperm", "600"]);
    let path = server.dir.path().join("socket");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(Client::over(UnixStream::connect(path).unwrap()).call("PING"), status("PONG"));
    if TcpListener::bind("[::1]:0").is_ok() {
        let socket = TcpStream::connect(("::1", server.port)).unwrap();
        assert_eq!(Client::over(socket).call("PING"), status("PONG"));
    }
}

#[test]
fn config_set_moves_the_listeners_or_else_changes_nothing() {
    let mut server = Server::start(&[]);
    let (mut client, first_port) = (server.connect(), server.port);
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = occupant.local_addr().unwrap().port();
    for (change, complaint) in [
        (format!("port {taken}"), "'port') - Unable to listen on this port. Check server logs."),
        (
            format!("bind 127.0.0.1 port {taken}"),
            "'bind') - Failed to bind to specified addresses.",
        ),
    ] {
        let reply = client.call(&format!("CONFIG SET maxmemory 1gb {change}"));
        assert!(matches!(&reply, Frame::Error(text) if text.ends_with(complaint.as_bytes())));
        let mut newcomer = server.connect();
        assert_eq!((newcomer.info("tcp_port"), newcomer.info("maxmemory")), (first_port.into(), 0));
    }

    assert_eq!(client.call("CONFIG SET bind 127.0.0.1"), status("OK"));
    assert_eq!(server.connect().call("PING"), status("PONG"));
    // Another test can take a port between its choice and its use.
    eventually("a free port", || {
        server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        client.call(&format!("CONFIG SET port {}", server.port)) == status("OK")
    });
    assert_eq!(server.connect().info("tcp_port"), server.port.into());
    eventually("the old port", || TcpListener::bind(("127.0.0.1", first_port)).is_ok());
}

#[test]
fn a_file_in_the_place_of_the_unix_socket_is_left_alone() {
    let mut server = Server::spawn(&[("notes", "mine")], &["--unixsocket", "notes"]);
    assert_eq!(server.exit_status().code(), Some(1));
    assert_eq!(std::fs::read(server.dir.path().join("notes")).unwrap(), b"mine");
}

#[test]
fn each_way_to_stop_exits_cleanly_and_leaves_no_files() {
    for signal in [Some(Signal::TERM), Some(Signal::INT), None] {
        let mut server = Server::start(&["--unixsocket", "socket", "--pidfile", "pid"]);
        let [socket, pid] = ["socket", "pid"].map(|name| server.dir.path().join(name));
        assert_eq!(std::fs::read_to_string(&pid).unwrap(), format!("{}\n", server.process.id()));
        let mut client = server.connect();
        match signal {
            Some(signal) => kill_process(Pid::from_child(&server.process), signal).unwrap(),
            None => client.send(encode("SHUTDOWN")),
        }
        assert_eq!(client.reply(), None);
        assert!(server.exit_status().success());
        assert!(!socket.exists() && !pid.exists());
    }
}

/// Busy polling keeps a descriptor of its own for the queue, which it finds without tokio's help.
#[cfg(target_os = "linux")]
#[test]
fn busy_polling_finds_the_queue_of_events_unless_it_is_off() {
    let queues = |args| {
        let server = Server::start(args);
        let files = std::fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap();
        let targets = files.filter_map(|file| file.unwrap().path().read_link().ok());
        targets.filter(|target| target.to_string_lossy().contains("eventpoll")).count()
    };
    assert_eq!(queues(&[]), queues(&["--busy-poll-microseconds", "0"]) + 1);
}
