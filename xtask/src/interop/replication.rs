//! Whether ours and a peer keep the same data as master and as replica.
//!
//! Ours, the peer and ours again form a chain, and cases run on its head. In the middle of a case
//! a link may be cut, a full sync forced, or the head's replica promoted, which sends the old head
//! to the tail. So each server takes every place.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use resp_proto::Frame;
use testbed::data::ensure_equal;
use testbed::reply::{children, info_fields};
use testbed::{Client, Program, Server, Setup, eventually};

use super::case::{Generator, Names, Step};
use super::pair::{clean_up, command_names};

const FAMILIES: &str =
    "^(strings|bitmaps|geo|hashes|keys|lists|sets|sorted-sets|sort|streams|scripts)$";
const CONFIG: &str = "save ''\nappendonly no\nrepl-diskless-sync-delay 0\nhz 100\n\
    repl-ping-replica-period 3600";

/// Runs the cases of `seeds`, prints each that fails, and counts those.
pub fn check(
    ours: &Program,
    peer: &Program,
    redis_names: &Names,
    seeds: impl Iterator<Item = u64>,
) -> Result<usize> {
    let mut chain = Chain::start([ours, peer, ours])?;
    let names = [0, 1].map(|index| command_names(&mut chain.0[index].control, &[]));
    let [our_names, peer_names] = names;
    let generator = Generator::new(&FAMILIES.parse()?, &(&our_names? & &peer_names?), redis_names)?;
    let (witness, mut failures) = (Server::start(peer)?, 0);
    for seed in seeds {
        let steps = shared_steps(&witness, generator.case(seed))?;
        if let Err(fault) = chain.run(&steps, &mut Rng::with_seed(seed)) {
            failures += 1;
            let order = chain.0.each_ref().map(|node| node.server.name).join(" > ");
            println!("{order} do not converge (--seed {seed}):\n  {fault:#}");
            steps
                .iter()
                .for_each(|step| println!("  {:.200}", resp_proto::join_words(&step.command)));
            chain = Chain::start([ours, peer, ours])?;
        }
    }
    Ok(failures)
}

/// Leaves out the steps that the peer refuses, which may be for an option that it lacks.
fn shared_steps(witness: &Server, steps: Vec<Step>) -> Result<Vec<Step>> {
    let (mut client, mut shared) = (witness.connect()?, Vec::new());
    clean_up(&mut client)?;
    for step in steps {
        // Valkey puts a client's line breaks in some errors, which leaves no single reply.
        let Ok(reply) = perform(&mut client, &step) else { break };
        let is_error = |frame: &Frame| matches!(frame, Frame::Error(_));
        if !is_error(&reply) && !children(&reply).into_iter().any(is_error) {
            shared.push(step);
        }
    }
    Ok(shared)
}

fn perform(client: &mut Client, step: &Step) -> Result<Frame> {
    if !step.is_queued {
        return Ok(client.call(&step.command)?.frame);
    }
    client.run("MULTI")?;
    client.call(&step.command)?;
    Ok(client.call(&["EXEC"])?.frame)
}

/// The master comes first.
struct Chain([Node; 3]);

struct Node {
    server: Server,
    control: Client,
    is_peer: bool,
}

impl Chain {
    fn start(programs: [&Program; 3]) -> Result<Self> {
        let start = |program: &Program| {
            let server = Server::node(&Setup::new(program).with(CONFIG))?;
            anyhow::Ok(Node { control: server.connect()?, server, is_peer: program.is_peer() })
        };
        let [head, middle, tail] = programs.map(start);
        let mut chain = Self([head?, middle?, tail?]);
        chain.attach(1)?;
        chain.attach(2)?;
        Ok(chain)
    }

    fn attach(&mut self, index: usize) -> Result<()> {
        let master = self.0[index - 1].server.address();
        self.0[index].control.run(&format!("REPLICAOF {} {}", master.ip(), master.port()))?;
        self.await_level(index)
    }

    /// Waits until the nodes up to `last` have the whole stream.
    fn await_level(&mut self, last: usize) -> Result<()> {
        let mut place = |index: usize| {
            let mut info = info_fields(&self.0[index].control.run("INFO replication")?);
            ensure!(info.get("master_link_status").is_none_or(|it| it == "up"), "a link is down");
            Ok(["master_replid", "master_repl_offset"].map(|field| info.remove(field)))
        };
        let level = eventually("the replicas", || {
            let head = place(0)?;
            for index in 1..=last {
                ensure!(place(index)? == head, "node {index} is behind");
            }
            Ok(())
        });
        level.with_context(|| self.complaints())
    }

    fn run(&mut self, steps: &[Step], rng: &mut Rng) -> Result<()> {
        for node in &mut self.0 {
            clean_up(&mut node.control)?;
            node.control.run("CONFIG RESETSTAT")?;
        }
        let (before, after) = steps.split_at(rng.usize(..=steps.len()));
        self.send(before)?;
        let mut is_sync_forced = false;
        match rng.u8(..32) {
            0 => {
                self.0[0].control.run("DEBUG CHANGE-REPL-ID")?;
                self.0[0].control.run("CLIENT KILL TYPE replica")?;
                is_sync_forced = true;
            }
            1..=4 => self.promote()?,
            5..=8 => _ = self.0[0].control.run("CLIENT KILL TYPE replica")?,
            9..=12 => _ = self.0[2].control.run("CLIENT KILL TYPE master")?,
            _ => {}
        }
        self.send(after)?;
        self.await_level(2)?;

        // A full sync would hide what went wrong before it.
        let counts =
            self.0.iter_mut().map(|node| Ok(node.control.info("sync_full")?.parse::<u32>()?));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let has_synced = counts != [0; 3];
        ensure!(has_synced == is_sync_forced, "full syncs {counts:?}: {}", self.complaints());
        self.0[1..].iter().try_for_each(|replica| ensure_equal(&self.0[0].server, &replica.server))
    }

    fn promote(&mut self) -> Result<()> {
        self.await_level(2)?;
        self.0.rotate_left(1);
        self.0[0].control.run("REPLICAOF NO ONE")?;
        self.await_level(1)?;
        self.attach(2)
    }

    fn send(&mut self, steps: &[Step]) -> Result<()> {
        let mut client = self.0[0].server.connect()?;
        for step @ Step { command, .. } in steps {
            let is = |name: &str| command[0].eq_ignore_ascii_case(name.as_bytes());
            if (is("XCLAIM") || is("XAUTOCLAIM")) && self.0[0].is_peer {
                // If it claims nothing, a peer does not tell its replicas of the new consumer.
                let create = [b"XGROUP".to_vec(), b"CREATECONSUMER".to_vec()];
                client.call(&[&create, &command[1..4]].concat())?;
            }
            if is("CONFIG") {
                // Some settings decide a value's bytes.
                self.await_level(2)?;
                self.0.iter_mut().try_for_each(|node| node.control.call(command).map(drop))?;
            } else {
                perform(&mut client, step)?;
            }
        }
        Ok(())
    }

    fn complaints(&self) -> String {
        let logs = self.0.each_ref().map(|node| node.server.log()).concat();
        let is_complaint =
            |line: &&str| ["CRITICAL", "RDB format", "cannot"].iter().any(|it| line.contains(it));
        logs.lines().rfind(is_complaint).unwrap_or("nothing is logged").to_owned()
    }
}
