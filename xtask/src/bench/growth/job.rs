//! One scenario at one size: its servers, its connections, and the costs of its steps.
//!
//! A step is given as a line for `redis-cli`. In it `%` is a number from 1 to N, in a new random
//! order for each step, and `<...>` stands for its content with each of those numbers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use resp_proto::{split_words, write_command};
use rustix::net::sockopt::set_socket_linger;
use testbed::{Server, Setup, Topology, wait_until};

use crate::bench::host::{self, Rig};
use crate::bench::scanner::Scanner;

const BATCH: usize = 200;
/// How often [`Job::often`] sends its command.
const REPEATS: usize = 1000;

pub struct Cost {
    pub step: String,
    pub operations: usize,
    /// Both are for each operation.
    pub micros: f64,
    pub bytes: f64,
}

pub struct Job<'a> {
    rig: &'a Rig,
    pub size: usize,
    /// Commands go to the first. The costs are those of all.
    pub servers: Vec<Server>,
    pub client: Link,
    pub crowd: Vec<Link>,
    rng: Rng,
    costs: Vec<Cost>,
}

impl<'a> Job<'a> {
    pub fn run(rig: &'a Rig, size: usize, steps: fn(&mut Self) -> Result<()>) -> Result<Vec<Cost>> {
        let server = rig.on_server_core(|| Server::node(&setup(rig)))?;
        let (client, rng) = (Link::to(&server)?, Rng::with_seed(1));
        let mut job =
            Self { rig, size, servers: vec![server], client, crowd: vec![], rng, costs: vec![] };
        // An empty master keeps commands on data waiting at first.
        job.client.call("EXISTS key")?;
        steps(&mut job)?;
        Ok(job.costs)
    }

    /// Replaces the server by two masters, of which the first has the lower half of the slots.
    pub fn form_cluster(&mut self) -> Result<()> {
        let setups = [setup(self.rig), setup(self.rig)];
        self.servers = self.rig.on_server_core(|| Topology::cluster(&setups, 2))?.nodes;
        self.client = Link::to(&self.servers[0])?;
        Ok(())
    }

    /// Notes what `work` costs for each of its `operations`.
    pub fn step(
        &mut self,
        name: &str,
        operations: usize,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let used = |server: &Server| server.gauge("used_memory");
        let before = (self.sum(used)?, self.cpu_micros()?);
        work(self).with_context(|| format!("in the step {name}"))?;
        let micros = (self.cpu_micros()? - before.1) / operations as f64;
        let bytes = (self.sum(used)? - before.0) / operations as f64;
        self.costs.push(Cost { step: name.into(), operations, micros, bytes });
        Ok(())
    }

    fn cpu_micros(&self) -> Result<f64> {
        // The kernel adds up a thread's time only once it sleeps, or at a tick.
        std::thread::sleep(Duration::from_millis(5));
        self.sum(|server| Ok(host::cpu_time(server)?.as_secs_f64() * 1e6))
    }

    fn sum(&self, read: impl Fn(&Server) -> Result<f64>) -> Result<f64> {
        self.servers.iter().map(read).sum()
    }

    /// Sends `line` for each number, unmeasured.
    pub fn fill(&mut self, line: &str) -> Result<()> {
        let batches = self.batches(line, self.size)?;
        self.client.pipeline(&batches)
    }

    /// A step that sends `line` for each number.
    pub fn each(&mut self, line: &str) -> Result<()> {
        self.pipelined(line, self.size)
    }

    /// A step that sends `line` equally often at any size.
    pub fn often(&mut self, line: &str) -> Result<()> {
        self.pipelined(line, REPEATS)
    }

    fn pipelined(&mut self, line: &str, count: usize) -> Result<()> {
        let batches = self.batches(line, count)?;
        self.step(&format!("`{line}`"), count, |job| job.client.pipeline(&batches))
    }

    /// A step of one command that works on all N things.
    pub fn once(&mut self, line: &str) -> Result<()> {
        self.once_with_replies(line, 1)
    }

    pub fn once_with_replies(&mut self, line: &str, replies: usize) -> Result<()> {
        let request = [(encode(&self.expand(line))?, replies)];
        self.step(&format!("`{line}`"), self.size, |job| job.client.pipeline(&request))
    }

    pub fn expand(&mut self, line: &str) -> String {
        let Some((before, rest)) = line.split_once('<') else { return line.into() };
        let (part, after) = rest.split_once('>').unwrap_or((rest, ""));
        format!("{before}{}{}", self.lines(part).join(" "), self.expand(after))
    }

    /// `line` with each number.
    pub fn lines(&mut self, line: &str) -> Vec<String> {
        let mut lines: Vec<_> =
            (1..=self.size).map(|n| line.replace('%', &n.to_string())).collect();
        self.rng.shuffle(&mut lines);
        lines
    }

    fn batches(&mut self, line: &str, count: usize) -> Result<Vec<(Vec<u8>, usize)>> {
        let lines = self.lines(line);
        let requests = lines.iter().cycle().take(count).map(|line| encode(line));
        let requests = requests.collect::<Result<Vec<_>>>()?;
        Ok(requests.chunks(BATCH).map(|batch| (batch.concat(), batch.len())).collect())
    }

    /// Waits until a command's reply has that text among its words.
    pub fn await_reply(&self, line: &str, text: &str) -> Result<()> {
        let mut client = self.servers[0].connect()?;
        wait_until(text, || {
            // Asking costs the server something too.
            std::thread::sleep(Duration::from_millis(20));
            Ok(client.text(line)?.split_whitespace().any(|word| word == text))
        })
    }
}

/// Steps of N other clients.
impl Job<'_> {
    pub fn gather(&mut self) -> Result<()> {
        for _ in 0..self.size {
            self.crowd.push(Link::to(&self.servers[0])?);
            self.crowd.last_mut().context("the crowd is empty")?.call("PING")?;
        }
        Ok(())
    }

    /// Each in turn sends `line` and has its reply.
    pub fn all_call(&mut self, line: &str) -> Result<()> {
        self.in_turns(line, Link::call)
    }

    /// Each in turn sends `line`, and is left blocked.
    pub fn all_block(&mut self, line: &str) -> Result<()> {
        self.in_turns(line, Link::block)
    }

    fn in_turns(&mut self, line: &str, act: fn(&mut Link, &str) -> Result<()>) -> Result<()> {
        let lines = self.lines(line);
        self.rng.shuffle(&mut self.crowd);
        self.step(&format!("each sends `{line}`"), self.size, |job| {
            job.crowd.iter_mut().zip(&lines).try_for_each(|(link, line)| act(link, line))
        })
    }

    /// One command, after which each has one reply or message.
    pub fn all_hear(&mut self, line: &str) -> Result<()> {
        let expanded = self.expand(line);
        self.step(&format!("each hears of `{line}`"), self.size, |job| {
            job.client.call(&expanded)?;
            job.crowd.iter_mut().try_for_each(|link| link.expect(1))
        })
    }

    /// They hang up, in random order.
    pub fn all_leave(&mut self) -> Result<()> {
        self.rng.shuffle(&mut self.crowd);
        self.step("hanging up", self.size, |job| {
            job.crowd.clear();
            job.await_reply("INFO clients", "connected_clients:2")
        })
    }
}

/// With more than one thread the keyspace has its many shards.
fn setup(rig: &Rig) -> Setup {
    let program = &rig.programs()[0];
    let threads = if program.is_peer() { "" } else { "threads 2" };
    Setup::new(program).with("save ''\nappendonly no").with(threads)
}

fn encode(line: &str) -> Result<Vec<u8>> {
    let mut request = Vec::new();
    write_command(&mut request, &split_words(line.as_bytes())?);
    Ok(request)
}

/// A connection that only counts replies. An error reply is an error.
pub struct Link {
    socket: TcpStream,
    scanner: Scanner,
    /// Those that have come and have not been asked for.
    replies: usize,
}

impl Link {
    pub fn to(server: &Server) -> Result<Self> {
        let socket = server.connect()?.into_socket();
        // Otherwise the crowds would leave every port of the machine in TIME_WAIT.
        set_socket_linger(&socket, Some(Duration::ZERO))?;
        Ok(Self { socket, scanner: Scanner::default(), replies: 0 })
    }

    pub fn call(&mut self, line: &str) -> Result<()> {
        self.pipeline(&[(encode(line)?, 1)])
    }

    /// The reply to a `PING` just ahead shows that the server has come to the command.
    pub fn block(&mut self, line: &str) -> Result<()> {
        self.pipeline(&[([encode("PING")?, encode(line)?].concat(), 1)])
    }

    fn pipeline(&mut self, batches: &[(Vec<u8>, usize)]) -> Result<()> {
        batches.iter().try_for_each(|(bytes, replies)| {
            self.socket.write_all(bytes)?;
            self.expect(*replies)
        })
    }

    pub fn expect(&mut self, replies: usize) -> Result<()> {
        let mut buffer = [0; 32 * 1024];
        while self.replies < replies {
            let received = self.socket.read(&mut buffer).context("no reply came")?;
            ensure!(received > 0, "the server closed the connection");
            self.replies += self.scanner.feed(&buffer[..received])?;
        }
        self.replies -= replies;
        Ok(())
    }
}
