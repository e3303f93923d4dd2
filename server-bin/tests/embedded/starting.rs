//! Defaults, refusals, and callers inside a runtime.

use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use server_bin::{CallError, Frame, Server, Setup};
use tokio::runtime::Builder;

use crate::{call, eventually, over_tcp, text};

#[test]
fn each_server_has_its_own_data_whether_reached_by_socket_or_not() {
    let [a, b] = ["", "\n  databases 2\r\n"].map(|lines| Server::start(lines).unwrap());
    assert_eq!(a.url(), format!("redis://127.0.0.1:{}", a.port()));
    assert_eq!(over_tcp(a.port(), "INCRBY n 41"), ":41");
    assert_eq!((call(&a, "INCR n"), call(&b, "INCR n")), (Ok(Frame::Int(42)), Ok(Frame::Int(1))));
    assert_eq!(call(&b, "SELECT 2"), Err(CallError::Reply("ERR DB index is out of range".into())));
    assert!(matches!(a.client().unwrap().call(&[""; 0]), Err(CallError::Reply(_))));
}

#[test]
fn port_0_gives_a_server_without_a_socket_that_still_expires_keys() {
    let server = Server::start("port 0\nnotify-keyspace-events Ex").unwrap();
    let mut listener = server.client().unwrap();
    listener.call(&["SUBSCRIBE", "__keyevent@0__:expired"]).unwrap();
    call(&server, "SET brief 1 PX 1").unwrap();
    let Some(Frame::Array(message)) = listener.receive(Duration::from_secs(120)) else { panic!() };
    assert_eq!(message[2], Frame::Bulk("brief".into()));
}

#[test]
fn without_a_dir_no_file_outlives_the_server() {
    let server = Server::start("").unwrap();
    let Ok(Frame::Array(pair)) = call(&server, "CONFIG GET dir") else { panic!() };
    let dir = std::path::Path::new(str::from_utf8(pair[1].as_bytes().unwrap()).unwrap());
    call(&server, "SET a 1").unwrap();
    assert_eq!(dir.read_dir().unwrap().count(), 0);
    call(&server, "SAVE").unwrap();
    assert!(dir.join("dump.rdb").exists());
    server.stop().unwrap();
    assert!(!dir.exists());
}

#[test]
fn relative_paths_start_from_dir() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::start(Setup::from("unixsocket socket\ncluster-enabled yes").dir(&dir));
    let socket = dir.path().join("socket");
    assert!(UnixStream::connect(&socket).is_ok() && dir.path().join("nodes.conf").exists());
    server.unwrap().stop().unwrap();
    assert!(!socket.exists());
}

#[test]
fn what_an_embedded_server_cannot_do_is_refused_by_name() {
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    for (lines, complaint) in [
        ("daemonize yes", "daemonize: the process does not belong"),
        ("supervised auto", "supervised: the process does not belong"),
        ("pidfile pid", "pidfile: the process does not belong"),
        ("logfile log", "logfile: an embedded server logs to"),
        ("appendonly yes", "appendonly: an embedded server keeps its data only"),
        ("save 60 1", "save: an embedded server keeps its data only"),
        ("maxmemory 1gb", "maxmemory: an embedded server can measure memory only"),
        ("\nmaxclient 5", "the config, line 2: unknown directive 'maxclient'"),
        (&format!("port {}", occupant.local_addr().unwrap().port()), "cannot listen on"),
    ] {
        let error = Server::start(lines).unwrap_err().to_string();
        assert!(error.starts_with(complaint), "{error}");
    }
    let server = Server::start("").unwrap();
    for change in ["maxmemory 1gb", "appendonly yes"] {
        let error = call(&server, &format!("CONFIG SET {change}")).unwrap_err().to_string();
        assert!(error.contains("') - an embedded server"), "{error}");
    }
}

#[test]
fn a_start_that_fails_lets_go_of_its_files() {
    let dir = tempfile::tempdir().unwrap();
    let setup = Setup::from("cluster-enabled yes").dir(&dir);
    std::fs::write(dir.path().join("dump.rdb"), "REDIS0011").unwrap();
    let error = Server::start(setup.clone()).unwrap_err().to_string();
    assert!(error.starts_with("cannot load"), "{error}");
    std::fs::remove_file(dir.path().join("dump.rdb")).unwrap();
    let _first = Server::start(setup.clone()).unwrap();
    assert!(Server::start(setup).is_err());
}

#[test]
fn everything_can_be_done_from_inside_either_kind_of_runtime() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.worker_threads(1).build().unwrap();
        let task = runtime.spawn(async {
            let server = Server::start_async("busy-reply-threshold 1").await.unwrap();
            // These reach for the workers' runtime: to hand over a thread, and to open a socket.
            let slow = "for n = 1, 2000000 do end";
            assert_eq!(server.client().unwrap().call(&["EVAL", slow, "0"]), Ok(Frame::Null));
            eventually("a free port", || {
                let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
                call(&server, &format!("CONFIG SET port {port}")).is_ok()
                    && over_tcp(port, "PING") == "+PONG"
            });
            server.stop_async().await.unwrap();

            let server = Server::start("").unwrap();
            assert_eq!(text(&server, "PING"), "PONG");
            server.stop().unwrap();
            drop(Server::start("").unwrap());
        });
        runtime.block_on(task).unwrap();
    }
}
