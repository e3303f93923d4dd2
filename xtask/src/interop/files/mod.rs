//! Moves the same data between our server and each peer, in every format that servers exchange,
//! and checks that what arrives equals what was sent.

mod replay;
mod samples;
mod view;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
pub use replay::replay;
use resp_proto::Frame;
use samples::{LIBRARY, Needs, Sample};
use testbed::{Client, Peer, Program, Server};
use view::View;

const AOF_FOLDER: &str = "appendonlydir";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
    Payloads,
    Rdb,
    MixedAof,
    PlainAof,
}

struct Route<'a> {
    from: &'a Program,
    to: &'a Program,
    /// The most that the peer can give, or take.
    carries: Needs,
    /// Whether the data is ours, for Redis's own checkers to accept.
    is_ours: bool,
}

/// Prints each difference. Gives how many values were moved, and how many transfers failed.
pub fn compare(ours: &Program) -> Result<(usize, usize)> {
    let (mut old, redis, valkey) = (Peer::REDIS_7.get()?, Peer::REDIS.get()?, Peer::VALKEY.get()?);
    old.name = "Redis 7.0";
    let routes = [
        Route { from: &old, to: ours, carries: Needs::Nothing, is_ours: false },
        Route { from: &valkey, to: ours, carries: Needs::FieldDeadlines, is_ours: false },
        Route { from: &redis, to: ours, carries: Needs::Newest, is_ours: false },
        Route { from: ours, to: &redis, carries: Needs::Newest, is_ours: true },
        // Valkey has deadlines of fields too, but reads them in none of Redis's versions.
        Route { from: ours, to: &valkey, carries: Needs::Nothing, is_ours: true },
    ];
    let (samples, mut moved, mut failed) = (samples::all(), 0, 0);
    for route in routes {
        let samples: Vec<_> = samples.iter().filter(|it| it.needs <= route.carries).collect();
        for format in [Format::Payloads, Format::Rdb, Format::MixedAof, Format::PlainAof] {
            match route.transfer(format, &samples) {
                Ok(count) => moved += count,
                Err(error) => {
                    println!(
                        "{format:?} from {} to {}: {error:#}\n",
                        route.from.name, route.to.name
                    );
                    failed += 1;
                }
            }
        }
    }
    Ok((moved, failed))
}

impl Route<'_> {
    /// Gives how many values were moved.
    fn transfer(&self, format: Format, samples: &[&Sample]) -> Result<usize> {
        // A rewrite comes between the two, so an AOF has the second as the commands that made it.
        let later = if format == Format::MixedAof { samples } else { &samples[1..3] };
        let databases = [("0", samples), ("9", later)];
        let is_aof = matches!(format, Format::MixedAof | Format::PlainAof);
        let yes_if = |holds| if holds { "yes" } else { "no" };
        let preamble = yes_if(format != Format::PlainAof);
        let args = ["--appendonly", yes_if(is_aof), "--aof-use-rdb-preamble", preamble];
        // Under `everysec` a peer may answer before it writes, and its files are copied as it runs.
        let args = [&args[..], &["--appendfsync", "no"]].concat();
        let source = Server::start_in(tempfile::tempdir()?, self.from, &args)?;
        let mut from = connect_once_loaded(&source)?;
        from.ask(&["FUNCTION", "LOAD", LIBRARY])?;
        for (db, samples) in databases {
            from.ask(&["SELECT", db])?;
            for command in samples.iter().flat_map(|sample| &sample.commands) {
                from.ask(command)?;
            }
            if is_aof && db == "0" {
                from.ask(&["BGREWRITEAOF"])?;
                source.await_rewrite()?;
            }
        }

        let folder = tempfile::tempdir()?;
        if is_aof {
            copy_folder(&source.dir().join(AOF_FOLDER), &folder.path().join(AOF_FOLDER))?;
            self.check(
                "redis-check-aof",
                &folder.path().join(AOF_FOLDER).join("appendonly.aof.manifest"),
            )?;
        } else if format == Format::Rdb {
            from.ask(&["SAVE"])?;
            fs::copy(source.dir().join("dump.rdb"), folder.path().join("dump.rdb"))?;
            self.check("redis-check-rdb", &folder.path().join("dump.rdb"))?;
        }
        // A peer then checks every listpack of ours in depth.
        let args = [&args[..], &["--sanitize-dump-payload", "yes"]].concat();
        let target = Server::start_in(folder, self.to, &args)?;
        let mut to = connect_once_loaded(&target).with_context(|| target.log())?;
        if format == Format::Payloads {
            let libraries = bulk(from.ask(&["FUNCTION", "DUMP"])?)?;
            to.ask(&[&b"FUNCTION"[..], b"RESTORE", &libraries])?;
        }
        ensure!(to.ask(&["FCALL", "answer", "0"])? == Frame::Int(42), "the function differs");

        // Redis 7.0 does not journal how many entries a group has read.
        let compares_lag = !is_aof || self.carries > Needs::Nothing;
        let view = View { shared: self.carries, was_replayed: is_aof, compares_lag };
        let mut differences = Vec::new();
        for (db, samples) in databases {
            from.ask(&["SELECT", db])?;
            to.ask(&["SELECT", db])?;
            for Sample { key, .. } in samples {
                if format == Format::Payloads {
                    move_key(&mut from, &mut to, key).with_context(|| key.clone())?;
                }
                let difference = view.difference(&mut from, &mut to, key.as_bytes())?;
                differences
                    .extend(difference.map(|it| format!("\n  {key} in database {db}: {it}")));
            }
            ensure!(to.ask(&["DBSIZE"])? == Frame::Int(samples.len() as i64), "keys differ");
        }
        ensure!(differences.is_empty(), differences.concat());
        Ok(samples.len() + later.len())
    }

    /// Has one of Redis's `checker`s look at `file`, if that is ours.
    fn check(&self, checker: &str, file: &Path) -> Result<()> {
        if self.is_ours {
            let output =
                Command::new(Peer::REDIS.prefix()?.join("bin").join(checker)).arg(file).output()?;
            ensure!(
                output.status.success(),
                "{checker}: {}",
                String::from_utf8_lossy(&output.stdout)
            );
        }
        Ok(())
    }
}

fn move_key(from: &mut Client, to: &mut Client, key: &str) -> Result<()> {
    let payload = bulk(from.ask(&["DUMP", key])?)?;
    let Frame::Int(deadline) = from.ask(&["PEXPIRETIME", key])? else {
        bail!("it has no deadline")
    };
    let deadline = deadline.max(0).to_string();
    to.ask(&[b"RESTORE", key.as_bytes(), deadline.as_bytes(), &payload, b"ABSTTL"]).map(drop)
}

fn bulk(reply: Frame) -> Result<Vec<u8>> {
    reply.as_bytes().map(Vec::from).with_context(|| format!("{reply:?} is no string"))
}

fn connect_once_loaded(server: &Server) -> Result<Client> {
    server.await_persistence(&["loading:0"])?;
    server.connect()
}

/// A server may be deleting superseded files meanwhile.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        match fs::copy(from.join(&name), to.join(&name)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
