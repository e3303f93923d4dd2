//! The load generator: one thread that keeps one batch in flight on each connection.
//!
//! It goes round its non-blocking sockets without ever sleeping, and uses no epoll. So the
//! server's `write` has nobody to wake, and once the generator is short of time every system call
//! that it makes moves data. Against a server with canned replies this was 3% faster than epoll,
//! spinning or not. What remains is one `write` and one `read` a batch, which the server pays too.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testbed::{Server, Stream};

use super::audience::Audience;
use super::host;
use super::requests::{Batch, Requests};
use super::scanner::Scanner;
use super::template::Template;

pub const READ_BUFFER_BYTES: usize = 256 * 1024;
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// What one run measured.
pub struct Sample {
    pub replies_per_second: f64,
    /// Percentiles of the time from sending a batch to its last reply.
    pub p50: Duration,
    pub p99: Duration,
    pub p999: Duration,
    pub longest: Duration,
    /// The share of one core that the server used. Well under 1, it was not the bottleneck.
    pub server_busy: f64,
}

pub struct Load<'a> {
    server: &'a Server,
    connections: Vec<Connection<'a>>,
    /// A run lasts until these have received a message for every command.
    pub audience: Audience,
    /// Batches fall due this far apart, and their latency counts from then, sent or not. Otherwise
    /// each follows the reply to the last.
    pub pace: Option<Duration>,
}

struct Connection<'a> {
    socket: Stream,
    scanner: Scanner,
    /// What is left of the batch in flight: bytes to send, and commands to be answered.
    left: Batch<'a>,
    sent_at: Instant,
}

/// Sends every combination of `template` once, and says how many there were.
pub fn fill(servers: &[Server], template: &str) -> Result<usize> {
    let template = Template::parse(template)?;
    let requests = Requests::each_once(&template, 100)?;
    for server in servers {
        // One connection keeps the order, which matters to lists and streams.
        Load::connect(server, 1, false)?.run(&mut requests.batches(), Duration::MAX)?;
    }
    Ok(template.combinations())
}

impl<'a> Load<'a> {
    pub fn connect(server: &'a Server, connections: usize, must_hit: bool) -> Result<Self> {
        let connect = |_| {
            let socket = server.connect()?.into_stream();
            socket.socket().set_nonblocking(true)?;
            let scanner = Scanner::new(must_hit);
            Ok(Connection { socket, scanner, left: Batch::default(), sent_at: Instant::now() })
        };
        let connections = (0..connections).map(connect).collect::<Result<_>>()?;
        Ok(Self { server, connections, audience: Audience::default(), pace: None })
    }

    /// Sends `batches` until they or the `time` run out, and waits for every reply.
    pub fn run(
        &mut self,
        batches: &mut impl Iterator<Item = Batch<'a>>,
        time: Duration,
    ) -> Result<Sample> {
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        let mut latencies = Vec::new();
        let (mut commands, mut in_flight, mut is_next_needed) = (0, 0, false);
        let cpu_before = host::cpu_time(self.server)?;
        let started = Instant::now();
        let mut last_in_flight = started;
        let mut next_due = self.pace.map(|_| started);
        loop {
            let now = Instant::now();
            let sending = now - started < time;
            for connection in &mut self.connections {
                if connection.left.commands > 0 {
                    let answered = connection.advance(&mut buffer, now).with_context(|| {
                        format!("{} failed. Its log:\n{}", self.server.name, self.server.log())
                    })?;
                    if !answered {
                        continue;
                    }
                    latencies.push(connection.sent_at.elapsed());
                    in_flight -= 1;
                }
                if (sending || is_next_needed)
                    && next_due.is_none_or(|due| due <= now)
                    && let Some(batch) = batches.next()
                {
                    is_next_needed = batch.needs_next;
                    connection.left = batch;
                    connection.sent_at = next_due.unwrap_or_else(Instant::now);
                    next_due = next_due.zip(self.pace).map(|(due, pace)| due + pace);
                    connection.send()?;
                    commands += batch.commands;
                    in_flight += 1;
                }
            }
            let has_heard_all = self.audience.listen(commands, &mut buffer)?;
            if in_flight > 0 {
                last_in_flight = now;
            } else if has_heard_all && !(sending && self.pace.is_some()) {
                break;
            }
            ensure!(now < last_in_flight + REPLY_TIMEOUT, "a subscriber lacks some messages");
        }
        self.audience.start_over();
        let seconds = started.elapsed().as_secs_f64();
        let cpu = host::cpu_time(self.server)? - cpu_before;
        ensure!(!latencies.is_empty(), "the run was too short to send anything");
        latencies.sort_unstable();
        Ok(Sample {
            replies_per_second: commands as f64 / seconds,
            p50: latencies[latencies.len() / 2],
            p99: latencies[latencies.len() * 99 / 100],
            p999: latencies[latencies.len() * 999 / 1000],
            longest: latencies[latencies.len() - 1],
            server_busy: cpu.as_secs_f64() / seconds,
        })
    }
}

impl Connection<'_> {
    /// Moves the batch in flight along, and says whether it is now fully answered.
    fn advance(&mut self, buffer: &mut [u8], now: Instant) -> Result<bool> {
        self.send()?;
        let Some(received) = unless_blocked(self.socket.read(buffer))? else {
            ensure!(now < self.sent_at + REPLY_TIMEOUT, "no reply in {REPLY_TIMEOUT:?}");
            return Ok(false);
        };
        ensure!(received > 0, "the server closed the connection");
        let replies = self.scanner.feed(&buffer[..received])?;
        ensure!(replies <= self.left.commands, "there are more replies than commands");
        self.left.commands -= replies;
        Ok(self.left.commands == 0)
    }

    fn send(&mut self) -> Result<()> {
        if !self.left.bytes.is_empty() {
            let sent = unless_blocked(self.socket.write(self.left.bytes))?;
            self.left.bytes = &self.left.bytes[sent.unwrap_or(0)..];
        }
        Ok(())
    }
}

pub fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
