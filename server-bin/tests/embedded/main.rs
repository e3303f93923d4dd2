//! Servers inside this program, which has the system's allocator and unwinds.

mod groups;
mod panics;
mod starting;
mod stopping;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use server_bin::{CallError, Frame, Server};

/// Runs a command whose words are separated by single spaces, on a new client.
fn call(server: &Server, command: &str) -> Result<Frame, CallError> {
    server.client()?.call(&Vec::from_iter(command.split(' ')))
}

/// The reply, which must be text.
#[track_caller]
fn text(server: &Server, command: &str) -> String {
    String::from_utf8(call(server, command).unwrap().as_bytes().unwrap().into()).unwrap()
}

/// The first line of the reply to an inline command, over TCP.
fn over_tcp(port: u16, command: &str) -> String {
    let (mut socket, mut line) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.write_all(format!("{command}\r\n").as_bytes()).unwrap();
    BufReader::new(socket).read_line(&mut line).unwrap();
    line.trim_end().into()
}

#[track_caller]
fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
