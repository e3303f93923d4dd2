//! Inline and malformed requests, sent as plain bytes: both servers must send the same bytes back,
//! and hang up at the same point.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;

use anyhow::{Result, ensure};
use fastrand::Rng;
use testbed::Client;

use super::pair::Pair;
use super::report::{self, Report, excerpt, gist};
use super::shrink::shrink;

const REQUESTS: &[&str] = &[
    "PING\r\n",
    "ping\n",
    "\r\n \t\r\n\n",
    "  SET \t k   v \r\nGET k\r\n",
    "ECHO \"a b\\x41\\n\\r\\t\\b\\a\\\\\\\"\\q\\xZ1\"\r\n",
    "ECHO 'a \\'b\\n\"'\r\n",
    "ECHO \"\"\r\nECHO a\"b c\"\r\n",
    "ECHO \"open\r\n",
    "ECHO 'open\r\n",
    "ECHO \"a\"b\r\n",
    "ECHO a\rb\r\n",
    "nothing here\r\n",
    "$4\r\nPING\r\n",
    "+PING\r\n",
    "*1\r\n$4\r\nPING\r\n",
    "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n",
    "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\n",
    "*0\r\n*-1\r\n*-7\r\n",
    "*\r\n",
    "*x\r\n",
    "*01\r\n$4\r\nPING\r\n",
    "*+1\r\n$4\r\nPING\r\n",
    "*1\n$4\nPING\n",
    "*2147483648\r\n",
    "*99999999999999999999\r\n",
    "*1\r\n:1\r\n",
    "*1\r\n\r\n",
    "*1\r\n*1\r\n$4\r\nPING\r\n",
    "*1\r\n$\r\n",
    "*1\r\n$-1\r\n",
    "*1\r\n$04\r\nPING\r\n",
    "*1\r\n$536870913\r\n",
    "*1\r\n$2\r\nPING\r\n",
    "*2\r\n$4\r\nECHO\r\n$100\r\nshort\r\n",
    "QUIT\r\n",
    "QUIT now\r\n",
    "POST / HTTP/1.1\r\n",
    "Host: localhost\r\n",
    "CLIENT REPLY OFF\r\nECHO a\r\nnothing\r\nCLIENT REPLY ON\r\n",
    "CLIENT REPLY SKIP\r\nECHO a\r\nECHO b\r\n",
    "CLIENT REPLY OFF\r\nRESET\r\nCLIENT REPLY never\r\n",
];
/// Redis parses ahead of what it runs, so this is answered before the rest of its stream is sent.
const LOG_OUT: &str = "CONFIG SET requirepass secret\r\nRESET\r\n";
const LOGGED_OUT: &str = "+OK\r\n+RESET\r\n";
const LOGGED_OUT_REQUESTS: &[&str] = &["*11\r\n", "*1\r\n$16385\r\n", "*1\r\n$4\r\nPING\r\n"];
/// Each is followed by digits that run past the limit of a line, and by nothing else: what a
/// server makes of an overlong line that does end depends on how its reads fall. In Redis, so
/// does whether an endless `$` line is noticed at all; the server's own tests cover that one.
const ENDLESS_LINES: &[&str] = &["ECHO ", "*"];
const ENDLESS_DIGITS: usize = 70_000;
/// Ends each stream, to show whether the server still listens.
const PROBE: &str = "ECHO end\r\n";
const STAYS_OPEN: &str = "(stays open)";
const CRASHED: &str = "(crashed)";
const STRAY_BYTES: &[u8] = b"\r\n *$\"'\\-01x\xff";

/// The fixed cases: each request alone.
pub fn fixed_streams() -> impl Iterator<Item = Vec<u8>> {
    let ended = REQUESTS.iter().map(|request| format!("{request}{PROBE}"));
    let endless =
        ENDLESS_LINES.iter().map(|start| format!("{start}{}", "1".repeat(ENDLESS_DIGITS)));
    let logged_out = LOGGED_OUT_REQUESTS.iter().map(|request| format!("{LOG_OUT}{request}"));
    ended.chain(endless).chain(logged_out).map(String::into_bytes)
}

/// A few requests in a row, with a few bytes added, lost or changed.
pub fn random_stream(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let requests = (0..rng.usize(1..=3)).map(|_| REQUESTS[rng.usize(..REQUESTS.len())]);
    let mut stream = requests.chain([PROBE]).collect::<String>().into_bytes();
    for _ in 0..rng.usize(..3) {
        let at = rng.usize(..stream.len());
        let stray = rng.choice(STRAY_BYTES).copied().filter(|_| rng.bool());
        stream.splice(at..at + rng.usize(..=1), stray);
    }
    stream
}

/// Sends a stream. If it fails in a way not seen yet, shrinks it and prints it.
pub fn check(
    pair: &mut Pair,
    report: &mut Report,
    origin: &str,
    mut stream: Vec<u8>,
) -> Result<()> {
    let Some(mut answers) = compare(pair, &stream)? else { return Ok(()) };
    let kind = kind_of(&answers);
    if !report.count(kind.clone()) {
        return Ok(());
    }
    let (hung, log) = (answers[0].contains(STAYS_OPEN), pair.our_log());
    // An overlong line needs its length.
    if !hung && stream.len() < ENDLESS_DIGITS {
        stream = shrink(stream, |stream| {
            let found = compare(pair, stream)?.filter(|found| kind_of(found) == kind);
            Ok(found.map(|found| answers = found).is_some())
        })?;
    }
    let transcript = format!("  raw> {}", excerpt(&stream.escape_ascii().to_string(), 0));
    report::print(origin, &transcript, &answers[0], &answers[1]);
    if answers[0].ends_with(CRASHED) {
        println!("Our server's log:\n{log}");
    }
    ensure!(!hung, report::HUNG);
    Ok(())
}

/// The gist of the first line that differs.
fn kind_of(answers: &[String; 2]) -> String {
    let [ours, redis] = answers.each_ref().map(|answer| answer.split("\\r\\n").chain([""]));
    let (ours, redis) = ours.zip(redis).find(|(a, b)| a != b).unwrap_or_default();
    format!("raw {} {}", gist(ours), gist(redis))
}

/// Our answer and Redis's, if they differ.
fn compare(pair: &mut Pair, stream: &[u8]) -> Result<Option<[String; 2]>> {
    // Closing our half makes a server that awaits more hang up, so there is no need to time it out.
    let mut answers = exchange(pair, stream, true)?;
    if answers[0] == answers[1] && answers[1].contains("-ERR Protocol error") {
        // Here the server has to hang up by itself.
        answers = exchange(pair, stream, false)?;
    }
    Ok((answers[0] != answers[1]).then_some(answers))
}

fn exchange(pair: &mut Pair, stream: &[u8], half_close: bool) -> Result<[String; 2]> {
    let (ours, redis) = pair.begin_case()?;
    let mut answers = [ours, redis].map(|client| answer(client, stream, half_close));
    // To one client, a crash looks like any other hang-up.
    if !pair.ours_is_alive() {
        answers[0].push_str(CRASHED);
    }
    Ok(answers)
}

fn answer(client: Client, mut stream: &[u8], half_close: bool) -> String {
    let (mut socket, mut bytes) = (client.into_socket(), Vec::new());
    if let Some(rest) = stream.strip_prefix(LOG_OUT.as_bytes()) {
        // A failure here shows as missing replies.
        let _ = socket.write_all(LOG_OUT.as_bytes());
        let _ = (&socket).take(LOGGED_OUT.len() as u64).read_to_end(&mut bytes);
        stream = rest;
    }
    // Sending fails if the server has already hung up, and what it said first can still be read.
    if socket.write_all(stream).is_ok() && half_close {
        let _ = socket.shutdown(Shutdown::Write);
    }
    // A server that closes with input unread resets the connection.
    let end = match socket.read_to_end(&mut bytes) {
        Err(error) if error.kind() != ErrorKind::ConnectionReset => STAYS_OPEN,
        _ => "(closed)",
    };
    format!("{}{end}", bytes.escape_ascii())
}
