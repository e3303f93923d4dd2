//! Whether one server replays another's AOF to the same data.
//!
//! A case runs on the writer. What that added to its AOF becomes the whole AOF of the reader, which
//! loads it with `DEBUG LOADAOF`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use resp_proto::{Frame, write_command};

use super::case::{Generator, Names, Step};
use super::grammar::{CLEAN_UP, READERS};
use super::pair::command_names;
use super::rule::children;
use crate::servers::{Client, Program, Server};

const PART: &str = "case.aof";

/// Runs the cases of `seeds`, prints each that fails, and counts those.
pub fn check(
    writer: &Program,
    reader: &Program,
    redis_names: &Names,
    seeds: impl Iterator<Item = u64>,
) -> Result<usize> {
    let mut relay = Relay::start(writer, reader)?;
    let (written, read) = (command_names(&mut relay.source)?, command_names(&mut relay.target)?);
    let generator = Generator::new(&"".parse()?, &(&written & &read), redis_names)?;
    let mut failures = 0;
    for seed in seeds {
        let commands = relay.write(&generator.case(seed))?;
        let fault = match relay.read(&commands)? {
            Frame::Error(_) => relay.reader.log().lines().last().map(str::to_owned),
            _ => first_difference(&contents(&mut relay.source)?, &contents(&mut relay.target)?),
        };
        if let Some(fault) = fault {
            failures += 1;
            let shown = commands.escape_ascii().to_string();
            let words = shown.split(r"\r\n").filter(|line| !line.starts_with('$'));
            let words = words.map(|word| if word.starts_with('*') { "\n " } else { word });
            println!("{} replays the AOF of {} wrongly (--seed {seed}):", reader.name, writer.name);
            println!("  {fault}{}\n", words.collect::<Vec<_>>().join(" "));
        }
    }
    Ok(failures)
}

struct Relay {
    writer: Server,
    reader: Server,
    source: Client,
    target: Client,
    /// The writer's increment, read as far as the last case.
    increment: File,
}

fn folder(server: &Server) -> PathBuf {
    server.dir().join("appendonlydir")
}

impl Relay {
    fn start(writer: &Program, reader: &Program) -> Result<Self> {
        let (writer, reader) = (Server::start(writer)?, Server::start(reader)?);
        let (mut source, target) = (writer.connect()?, reader.connect()?);
        source.call(&["CONFIG", "SET", "appendonly", "yes", "appendfsync", "no"])?;
        source.call(&["CONFIG", "SET", "auto-aof-rewrite-percentage", "0"])?;
        writer.await_rewrite()?;
        let increment = File::open(folder(&writer).join("appendonly.aof.1.incr.aof"))?;
        fs::create_dir(folder(&reader))?;
        let manifest = format!("file {PART} seq 1 type i\n");
        fs::write(folder(&reader).join("appendonly.aof.manifest"), manifest)?;
        Ok(Self { writer, reader, source, target, increment })
    }

    /// Gives what the steps add to the AOF.
    fn write(&mut self, steps: &[Step]) -> Result<Vec<u8>> {
        let mut commands = Vec::new();
        CLEAN_UP.iter().try_for_each(|command| self.source.call(command).map(drop))?;
        // This settles the database that the AOF has selected when the case starts.
        self.source.call(&["SELECT", "15"])?;
        self.source.call(&["FLUSHDB"])?;
        self.increment.read_to_end(&mut commands)?;
        commands.clear();
        write_command(&mut commands, &["SELECT", "15"]);

        let mut client = self.writer.connect()?;
        // A step may end the connection, or get no single reply. What came before it still counts.
        _ = steps.iter().try_for_each(|step| client.call(&step.command).map(drop));
        self.increment.read_to_end(&mut commands)?;
        Ok(commands)
    }

    fn read(&mut self, commands: &[u8]) -> Result<Frame> {
        File::create(folder(&self.reader).join(PART))?.write_all(commands)?;
        Ok(self.target.call(&["DEBUG", "LOADAOF"]).with_context(|| self.reader.log())?.frame)
    }
}

fn first_difference(written: &[String], read: &[String]) -> Option<String> {
    let lost = written.iter().find(|line| !read.contains(line));
    let gained = read.iter().find(|line| !written.contains(line));
    (lost.is_some() || gained.is_some()).then(|| format!("had {lost:?}\n  got {gained:?}"))
}

/// A line for each key, and for each consumer group.
fn contents(client: &mut Client) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for db in 0..16 {
        client.call(&["SELECT", &db.to_string()])?;
        for key in words(&client.call(&["KEYS", "*"])?.frame) {
            let mut ask = |before: &[&str], after: &[&[u8]]| {
                let before = before.iter().map(|word| word.as_bytes());
                let command: Vec<_> = before.chain([&key[..]]).chain(after.to_vec()).collect();
                client.call(&command).map(|reply| reply.frame)
            };
            let kind = ask(&["TYPE"], &[])?;
            let found = READERS.iter().find(|(name, ..)| kind.as_bytes() == Some(name.as_bytes()));
            let &(kind, reader, arguments, _) = found.context("a key has no reader")?;
            let arguments: Vec<_> = arguments.iter().map(|word| word.as_bytes()).collect();
            let value = words(&ask(&[reader], &arguments)?);
            let mut parts = vec![show(&words(&ask(&["PEXPIRETIME"], &[])?))];
            match kind {
                "set" => parts.extend(value.chunks(1).map(show)),
                // Versions differ in how many digits they print.
                "zset" => parts.extend(value.chunks(2).map(|pair| {
                    let score = String::from_utf8_lossy(&pair[1]).parse::<f64>();
                    format!("{} {:?}", show(&pair[..1]), score.map(|score| score + 0.0))
                })),
                "hash" => {
                    for pair in value.chunks(2) {
                        let mut deadline =
                            words(&ask(&["HPEXPIRETIME"], &[b"FIELDS", b"1", &pair[0]])?);
                        deadline.retain(|word| word.first().is_some_and(u8::is_ascii_digit));
                        parts.push(format!("{} {}", show(pair), show(&deadline)));
                    }
                }
                _ => parts.push(show(&value)),
            }
            if kind == "stream" {
                for group in children(&ask(&["XINFO", "GROUPS"], &[])?) {
                    // Its name, consumers, pending entries and last id.
                    let group = &words(group)[..8];
                    let pending = words(&ask(&["XPENDING"], &[&group[1], b"-", b"+", b"1000"])?);
                    // All but the idle time.
                    let pending =
                        pending.chunks(4).map(|it| show(&it[..2]) + " " + &show(&it[3..]));
                    parts.push(format!("{} {:?}", show(group), pending.collect::<Vec<_>>()));
                }
            }
            parts.sort();
            lines.push(format!("{db} {} {kind}: {}", key.escape_ascii(), parts.join(", ")));
        }
    }
    Ok(lines)
}

/// The strings and numbers of a reply, however they are nested.
fn words(frame: &Frame) -> Vec<Vec<u8>> {
    match (frame, frame.as_bytes()) {
        (Frame::Int(number), _) => vec![number.to_string().into()],
        (_, Some(bytes)) => vec![bytes.to_vec()],
        _ => children(frame).into_iter().flat_map(words).collect(),
    }
}

fn show(words: &[Vec<u8>]) -> String {
    words.join(&b' ').escape_ascii().to_string()
}
