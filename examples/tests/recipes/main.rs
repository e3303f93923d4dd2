//! Each recipe beside the naive way. Events are put in order by the test, and never by the clock.

mod caching;
mod locking;
mod queueing;
mod ranking;

use std::time::Duration;

use redis::{Client, Connection, FromRedisValue, cmd};
use server_bin::Server;

/// It never passes during a test.
const HOUR: Duration = Duration::from_secs(3600);

fn start() -> (Server, Connection) {
    let server = Server::start("threads 1").unwrap();
    let connection = connect(&server);
    (server, connection)
}

fn connect(server: &Server) -> Connection {
    Client::open(server.url()).unwrap().get_connection().unwrap()
}

/// Runs a command whose words are separated by single spaces.
#[track_caller]
fn run<T: FromRedisValue>(redis: &mut Connection, command: &str) -> T {
    let words = Vec::from_iter(command.split(' '));
    cmd(words[0]).arg(&words[1..]).query(redis).unwrap()
}

/// Makes a key's time run out now, as if its holder had stalled.
#[track_caller]
fn expire(redis: &mut Connection, key: &str) {
    assert!(run::<i64>(redis, &format!("PTTL {key}")) > 0, "it would never expire");
    run::<()>(redis, &format!("PEXPIRE {key} 0"));
}

#[test]
fn the_tour_runs() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_tour")).output().unwrap();
    assert!(output.status.success());
    let expected = "the database is asked for the price of tea\n\
                    the database is asked for the price of jam\n\
                    ada has ordered enough for now\n\
                    3 receipts, sales [(\"tea\", 6), (\"jam\", 3)]\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
