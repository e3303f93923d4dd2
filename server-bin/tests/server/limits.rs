//! A client that misbehaves costs its own connection and little memory.

use std::io::Write;

use resp_proto::Frame;

use crate::harness::{Server, encode, error, eventually, status};

const MB: usize = 1 << 20;

#[test]
fn malformed_input_gets_its_error_after_the_earlier_replies_and_ends_that_connection() {
    let server = Server::start(&[]);
    let mut bystander = server.connect();
    let endless = format!("*1\r\n${}", "1".repeat(66_000));
    let cases = [
        ("*1\r\n$536870913\r\n", "ERR Protocol error: invalid bulk length"),
        (&endless, "ERR Protocol error: too big bulk count string"),
    ];
    for (input, complaint) in cases {
        let mut client = server.connect();
        client.send(format!("PING\r\n{input}"));
        let replies = [(); 3].map(|()| client.reply());
        assert_eq!(replies, [Some(status("PONG")), error(complaint), None]);
    }
    assert_eq!(bystander.call("PING"), status("PONG"));
}

#[test]
fn announcing_a_huge_value_costs_almost_nothing() {
    let server = Server::start(&[]);
    let mut watcher = server.connect();
    let before = watcher.info("used_memory");
    let announce = |_| {
        let mut client = server.connect();
        client.send("PING\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870912\r\n");
        assert_eq!(client.reply(), Some(status("PONG")));
        client
    };
    let _clients: Vec<_> = (0..200).map(announce).collect();
    // A connection takes about 4 KB, and each worker may have made its buffers since.
    assert!(watcher.info("used_memory") < before + 2 * MB);
}

#[test]
fn a_client_that_never_reads_holds_bounded_memory_and_is_dropped() {
    let server = Server::start(&[]);
    let (mut greedy, mut watcher) = (server.connect(), server.connect());
    greedy.call("SETRANGE k 3000 x");
    let (requests, mut most) = (encode("GET k").repeat(200_000), 0);
    while greedy.socket.write_all(&requests).is_ok() {
        most = watcher.info("used_memory").max(most);
        assert!(most < 300 * MB, "{most} bytes are in use");
    }
    assert_eq!(watcher.info("client_query_buffer_limit_disconnections"), 1);
    eventually("the memory to be freed", || watcher.info("used_memory") < 5 * MB);
}

#[test]
fn clients_that_have_not_logged_in_hold_a_few_kilobytes_each() {
    const CLIENTS: usize = 100;
    let server = Server::start(&["--requirepass secret"]);
    let mut watcher = server.connect();
    watcher.call("AUTH secret");
    let before = watcher.info("used_memory");
    let unfinished = format!("*2\r\n$4\r\nAUTH\r\n$16000\r\n{}", "x".repeat(4000));
    let waiting = [(); CLIENTS].map(|()| {
        let mut client = server.connect();
        client.send(&unfinished);
        client
    });
    eventually("their input", || watcher.info("mem_clients_normal") > CLIENTS * 8150);
    let each = (watcher.info("used_memory") - before) / CLIENTS;
    assert!(each < 12 * 1024, "{each} bytes each");

    // These never read, and a pause keeps them from being served.
    drop(waiting);
    eventually("them to leave", || watcher.info("connected_clients") == 1);
    let mut paused = [(); CLIENTS].map(|()| server.connect());
    watcher.call("CLIENT PAUSE 1000");
    for client in &mut paused {
        client.socket.set_nonblocking(true).unwrap();
        _ = client.socket.write(&b"AUTH wrong\r\n".repeat(3000));
    }
    eventually("their commands", || {
        let each = watcher.info("used_memory").saturating_sub(before) / CLIENTS;
        assert!(each < 12 * 1024, "{each} bytes each");
        watcher.info("acl_access_denied_auth") > 20 * CLIENTS
    });
}

#[test]
fn a_stranger_that_never_reads_holds_little_and_is_dropped() {
    let server = Server::start(&["--requirepass secret"]);
    let (mut greedy, mut watcher) = (server.connect(), server.connect());
    watcher.call("AUTH secret");
    // The long error replies fill the socket soon.
    let requests = format!("x {}\r\n", "y".repeat(130)).repeat(1000);
    let writer =
        std::thread::spawn(move || while greedy.socket.write_all(requests.as_bytes()).is_ok() {});
    eventually("its end", || {
        assert!(watcher.info("client_recent_max_output_buffer") < 1024);
        assert!(watcher.info("client_recent_max_input_buffer") < 2048);
        writer.is_finished()
    });
    assert_eq!(watcher.info("client_query_buffer_limit_disconnections"), 1);
}

#[test]
fn any_amount_may_be_pipelined_behind_auth() {
    let server = Server::start(&["--requirepass secret"]);
    let (mut client, large) = (server.connect(), format!("SET k {}", "v".repeat(5 * MB)));
    client.send([encode("AUTH secret"), encode(&large), encode("STRLEN k").repeat(5000)].concat());
    assert_eq!([client.reply(), client.reply()], [Some(status("OK")), Some(status("OK"))]);
    (0..5000).for_each(|_| assert_eq!(client.reply(), Some(Frame::Int(5 * MB as i64))));
}

#[test]
fn maxmemory_clients_closes_the_client_that_holds_most_before_its_command_runs() {
    let server = Server::start(&["--maxmemory-clients 3mb"]);
    let (mut modest, mut greedy, mut watcher) =
        (server.connect(), server.connect(), server.connect());
    let command = encode(&format!("SET modest {}", "v".repeat(25_000)));
    modest.send(&command[..24_000]);
    eventually("its whole buffer to count", || watcher.info("mem_clients_normal") > 256 * 1024);
    _ = greedy.socket.write_all(&encode(&format!("SET greedy {}", "v".repeat(3 * MB))));
    assert_eq!(greedy.reply(), None);
    modest.send(&command[24_000..]);
    assert_eq!(modest.reply(), Some(status("OK")));
    assert_eq!((watcher.call("DBSIZE"), watcher.info("evicted_clients")), (Frame::Int(1), 1));
}

#[test]
fn configured_buffer_limits_drop_the_client() {
    let server = Server::start(&[
        "--client-query-buffer-limit 1mb",
        "--client-output-buffer-limit normal 2mb 0 0",
    ]);
    let mut watcher = server.connect();
    watcher.call("SETRANGE k 3000 x");

    let mut reader = server.connect();
    reader.send(encode(&format!("MGET{}", " k".repeat(1000))));
    assert_eq!(reader.reply(), None);
    assert_eq!(watcher.info("client_output_buffer_limit_disconnections"), 1);

    let mut writer = server.connect();
    _ = writer.socket.write_all(&encode(&format!("SET j {}", "v".repeat(30 * MB))));
    assert_eq!(writer.reply(), None);
    assert_eq!(watcher.info("client_query_buffer_limit_disconnections"), 1);
    assert_eq!(watcher.call("EXISTS j"), Frame::Int(0));
}

#[test]
fn a_client_past_maxclients_is_told_so() {
    let server = Server::start(&["--maxclients", "1"]);
    let mut first = server.connect();
    assert_eq!(first.call("PING"), status("PONG"));
    assert_eq!(server.connect().reply(), error("ERR max number of clients reached"));
}

#[test]
fn maxclients_cannot_be_set_past_the_limit_on_open_files() {
    let server = Server::start(&[]);
    let reply = format!("{:?}", server.connect().call("CONFIG SET maxclients 4294967295"));
    assert!(reply.contains("not able to handle the specified number of clients"), "{reply}");
}

#[test]
fn an_idle_client_times_out() {
    let server = Server::start(&["--timeout", "1"]);
    assert_eq!(server.connect().reply(), None);
}

#[test]
fn past_maxmemory_writes_are_refused_until_something_is_deleted() {
    let server = Server::start(&["--maxmemory", "8mb"]);
    let mut client = server.connect();
    client.call("SETRANGE big 9000000 x");
    let full = error("OOM command not allowed when used memory > 'maxmemory'.");
    assert_eq!(Some(client.call("SET k v")), full);
    assert_eq!(client.call("DEL big"), Frame::Int(1));
    eventually("room", || client.call("SET k v") == status("OK"));
}
