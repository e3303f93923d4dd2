//! Slow scripts, which must not take the other clients' thread with them.

use resp_proto::Frame;

use crate::harness::{Server, error, eventually, status};

const BUSY: &str =
    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";

fn start(threads: &str) -> Server {
    Server::start(&["--threads", threads, "--busy-reply-threshold", "20"])
}

#[test]
fn a_slow_script_can_be_killed_with_any_number_of_threads() {
    for threads in ["1", "2"] {
        let server = start(threads);
        let mut runner = server.connect();
        for _ in 0..3 {
            runner.send("EVAL 'while true do pcall(function() while true do end end) end' 0\r\n");
            let mut other = server.connect();
            eventually("BUSY", || Some(other.call("GET k")) == error(BUSY));
            assert_eq!(other.call("SCRIPT KILL"), status("OK"));
            let Some(Frame::Error(text)) = runner.reply() else { panic!("it was not killed") };
            assert!(text.starts_with(b"ERR Script killed by user"));
            assert_eq!(other.call("PING"), status("PONG"));
        }
    }
}

#[test]
fn one_that_has_written_ends_only_with_the_server() {
    let mut server = start("1");
    let (mut runner, mut other) = (server.connect(), server.connect());
    runner.send("EVAL \"redis.call('SET', 'k', 1) while true do end\" 0\r\n");
    eventually("BUSY", || Some(other.call("GET k")) == error(BUSY));
    assert!(
        matches!(other.call("SCRIPT KILL"), Frame::Error(text) if text.starts_with(b"UNKILLABLE"))
    );
    assert_eq!(Some(other.call("SHUTDOWN")), error(BUSY));
    other.send("SHUTDOWN NOSAVE\r\n");
    assert!(server.exit_status().success());
}
