//! Whether one server replays another's AOF to the same data.
//!
//! A case runs on the writer. What that added to its AOF becomes the whole AOF of the reader, which
//! loads it with `DEBUG LOADAOF`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use resp_proto::{Frame, write_command};
use testbed::data::{contents, first_difference};
use testbed::{Client, Program, Server};

use super::case::{Generator, Names, Step};
use super::grammar::CLEAN_UP;
use super::pair::command_names;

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
