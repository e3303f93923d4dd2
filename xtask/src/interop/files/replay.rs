//! Whether one server replays another's AOF to the same data.
//!
//! A case runs on the writer. What that added to its AOF becomes the whole AOF of the reader, which
//! loads it with `DEBUG LOADAOF`. A peer's AOF leaves out some of what it did, so there the measure
//! is a second such peer that has loaded the same file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;

use anyhow::{Context, Result};
use resp_proto::{Frame, write_command};
use testbed::reply::children;
use testbed::{Client, Peer, Program, Reply, Server};

use super::samples::Needs;
use super::view::View;
use super::{AOF_FOLDER, connect_once_loaded};
use crate::interop::case::{Generator, Names, Step};
use crate::interop::grammar::CLEAN_UP;
use crate::interop::pair::{DATABASES, command_names};

const PART: &str = "case.aof";
/// Commands that bear on the AOF, though they are not flagged as writes.
const INDIRECT_WRITES: [&str; 6] = ["eval", "evalsha", "fcall", "pfcount", "script|load", "select"];

/// Runs the cases of `seeds` in both directions, prints each that fails, and counts those.
pub fn replay(
    ours: &Program,
    peer: &Program,
    redis_names: &Names,
    seeds: impl Iterator<Item = u64>,
) -> Result<usize> {
    let (mut our_writer, mut peer_writer) = (Writer::start(ours)?, Writer::start(peer)?);
    let (mut our_reader, mut peer_reader) = (Reader::start(ours)?, Reader::start(peer)?);
    let mut writes = command_names(&mut our_writer.client, &["FILTERBY", "ACLCAT", "write"])?;
    writes.extend(INDIRECT_WRITES.map(String::from));
    let shared = &writes & &command_names(&mut peer_writer.client, &[])?;
    let generator = Generator::new(&"".parse()?, &shared, redis_names)?;
    // Valkey works out a group's lag in its own way.
    let is_valkey = peer.name == Peer::VALKEY.name;
    let view = View { shared: Needs::FieldDeadlines, was_replayed: true, compares_lag: !is_valkey };
    let mut failures = 0;
    for seed in seeds {
        let mut steps = generator.case(seed);
        // Settings can shape the writer's data, and no AOF says anything of them.
        steps.retain(|step| !step.command[0].eq_ignore_ascii_case(b"CONFIG"));
        let mut report = |writer: &Program, commands: &[u8], fault: Option<String>| {
            failures += usize::from(fault.is_some());
            fault.inspect(|fault| print_failure(writer, seed, commands, fault));
        };

        let (commands, replies) = peer_writer.write(&steps)?;
        let fault = match peer_reader.load(&commands)? {
            None => our_reader.compare(&commands, &mut peer_reader.client, &view)?,
            complaint => complaint,
        };
        report(peer, &commands, fault);

        if is_valkey {
            // It lacks some of Redis's options, so it cannot be asked to replay those.
            let is_refused = |reply: &Reply| reply.bytes.windows(4).any(|text| text == b"-ERR");
            let taken = steps.into_iter().zip(replies).filter(|(_, reply)| !is_refused(reply));
            steps = taken.map(|(step, _)| step).collect();
        }
        let (commands, _) = our_writer.write(&steps)?;
        let fault = peer_reader.compare(&commands, &mut our_writer.client, &view)?;
        report(ours, &commands, fault.map(|fault| format!("in {}, {fault}", peer.name)));
    }
    Ok(failures)
}

fn print_failure(writer: &Program, seed: u64, commands: &[u8], fault: &str) {
    let shown = commands.escape_ascii().to_string();
    let words = shown.split(r"\r\n").filter(|line| !line.starts_with('$'));
    let words =
        words.map(|word| if word.len() > 1 && word.starts_with('*') { "\n " } else { word });
    println!("The AOF of {} is replayed wrongly (--seed {seed}):", writer.name);
    println!("  {fault}{}\n", words.collect::<Vec<_>>().join(" "));
}

struct Writer {
    server: Server,
    client: Client,
    /// It has been read as far as the last case.
    increment: File,
}

impl Writer {
    fn start(program: &Program) -> Result<Self> {
        let args =
            ["--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0"];
        let server = Server::start_in(tempfile::tempdir()?, program, &args)?;
        let client = connect_once_loaded(&server)?;
        let increment =
            File::open(server.dir().join(AOF_FOLDER).join("appendonly.aof.1.incr.aof"))?;
        Ok(Self { server, client, increment })
    }

    /// Gives what the steps add to the AOF, and their replies.
    fn write(&mut self, steps: &[Step]) -> Result<(Vec<u8>, Vec<Reply>)> {
        let mut commands = Vec::new();
        let mut flushes = CLEAN_UP.iter().filter(|command| command[0] != "CONFIG");
        flushes.try_for_each(|command| self.client.call(command).map(drop))?;
        // This settles the database that the AOF has selected when the case starts.
        self.client.ask(&["SELECT", "15"])?;
        self.client.ask(&["FLUSHDB"])?;
        self.increment.read_to_end(&mut commands)?;
        commands.clear();
        write_command(&mut commands, &["SELECT", "15"]);

        let mut client = self.server.connect()?;
        // A step may get no single reply. What came before it still counts.
        let replies = steps.iter().map_while(|step| step.ask(&mut client).ok()).collect();
        self.increment.read_to_end(&mut commands)?;
        Ok((commands, replies))
    }
}

struct Reader {
    server: Server,
    client: Client,
}

impl Reader {
    fn start(program: &Program) -> Result<Self> {
        let server = Server::start(program)?;
        let folder = server.dir().join(AOF_FOLDER);
        fs::create_dir(&folder)?;
        fs::write(folder.join("appendonly.aof.manifest"), format!("file {PART} seq 1 type i\n"))?;
        Ok(Self { client: server.connect()?, server })
    }

    /// Gives its complaint, if it has one.
    fn load(&mut self, commands: &[u8]) -> Result<Option<String>> {
        fs::write(self.server.dir().join(AOF_FOLDER).join(PART), commands)?;
        let reply = self.client.call(&["DEBUG", "LOADAOF"]).with_context(|| self.server.log())?;
        let complaint = || self.server.log().lines().last().unwrap_or_default().to_owned();
        Ok(matches!(reply.frame, Frame::Error(_)).then(complaint))
    }

    /// Loads `commands`, and gives the first way in which its data is not that of `measure`.
    fn compare(
        &mut self,
        commands: &[u8],
        measure: &mut Client,
        view: &View,
    ) -> Result<Option<String>> {
        if let Some(complaint) = self.load(commands)? {
            return Ok(Some(complaint));
        }
        let infos = [&mut *measure, &mut self.client].map(|it| it.call(&["INFO", "keyspace"]));
        let info = infos.into_iter().map(|info| Ok(String::from_utf8(info?.bytes)?));
        let info = info.collect::<Result<String>>()?;
        for db in (0..DATABASES).filter(|db| info.contains(&format!("db{db}:"))) {
            let mut keys = BTreeSet::new();
            for client in [&mut *measure, &mut self.client] {
                client.ask(&["SELECT", &db.to_string()])?;
                let listed = client.ask(&["KEYS", "*"])?;
                keys.extend(children(&listed).into_iter().flat_map(Frame::as_bytes).map(Vec::from));
            }
            for key in keys {
                if let Some(difference) = view.difference(measure, &mut self.client, &key)? {
                    return Ok(Some(format!(
                        "{} in database {db}: {difference}",
                        key.escape_ascii()
                    )));
                }
            }
        }
        Ok(None)
    }
}
