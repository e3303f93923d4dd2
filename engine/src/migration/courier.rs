//! The conversation with the target of a migration, on links that are kept for the next one.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::time::Duration;

use parking_lot::Mutex;
use persist::rdb;
use resp_proto::write_command;
use store_core::{Entry, Millis};

use crate::{CmdError, Engine};

const CANNOT_CONNECT: CmdError = CmdError::new("IOERR error or timeout connecting to the client");
const CANNOT_WRITE: CmdError = CmdError::new("IOERR error or timeout writing to target instance");
const CANNOT_READ: CmdError = CmdError::new("IOERR error or timeout reading to target instance");

const KEPT_LINKS: usize = 64;
const KEPT_MS: i64 = 10_000;
/// So much is sent before its replies are read, so that neither side's buffers fill.
const WINDOW_BYTES: usize = 256 * 1024;
const MAX_REPLY_BYTES: u64 = 1024;
/// As `DUMP` gives it.
const EMPTY_STRING: &[u8] = b"\x00\x00\x0b\x00\x34\x44\xe1\x33\xf2\xe0\x4b\x53";

/// A blocking connection to another server, from [`Host::connect`](crate::Host::connect).
pub trait Stream: Read + Write + Send {
    /// Makes each read and write fail once it has waited that long.
    fn set_timeout(&self, timeout: Duration) -> io::Result<()>;
}

pub struct Target {
    pub address: (String, u16),
    pub db: i64,
    pub timeout: Duration,
    /// The arguments of `AUTH`, if there are any.
    pub login: Vec<Vec<u8>>,
}

/// The state of a key, for the target to take on.
pub struct Parcel {
    pub name: Box<[u8]>,
    /// `None` takes back an earlier parcel.
    pub entry: Option<Entry>,
    pub may_replace: bool,
}

#[derive(Default)]
pub struct Receipt {
    /// For each parcel that was answered.
    pub accepted: Vec<bool>,
    /// The first error that the target gave.
    pub refusal: Option<CmdError>,
    /// Why the conversation broke off.
    pub failure: Option<CmdError>,
}

struct Link {
    stream: BufReader<Box<dyn Stream>>,
    address: (String, u16),
    db: Option<i64>,
    last_used: Millis,
}

/// The links that are not in use, oldest first.
#[derive(Default)]
pub struct Links(Mutex<Vec<Link>>);

impl Links {
    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub fn close_idle(&self, now: Millis) {
        self.0.lock().retain(|link| now.0 - link.last_used.0 <= KEPT_MS);
    }

    fn take(&self, address: &(String, u16)) -> Option<Link> {
        self.0.lock().extract_if(.., |link| link.address == *address).next()
    }

    fn keep(&self, link: Link) {
        let mut links = self.0.lock();
        if links.len() == KEPT_LINKS {
            links.remove(0);
        }
        links.push(link);
    }
}

/// What the client is told, and the cause.
type Broken = (CmdError, io::Error);

impl Target {
    /// Blocks until the target has answered for every parcel, or cannot be reached.
    pub(super) fn send(&self, engine: &Engine, parcels: &[Parcel]) -> Receipt {
        let (mut receipt, mut kept) =
            (Receipt::default(), engine.migration_links.take(&self.address));
        loop {
            let was_kept = kept.is_some();
            let outcome =
                kept.take().map_or_else(|| self.connect(engine), Ok).and_then(|mut link| {
                    self.converse(engine, &mut link, parcels, &mut receipt)?;
                    engine.migration_links.keep(Link { last_used: engine.now(), ..link });
                    Ok(())
                });
            let Err((error, cause)) = outcome else { return receipt };
            // The target may have closed a link while it was idle.
            let is_timeout = matches!(cause.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock);
            if !was_kept || is_timeout || !receipt.accepted.is_empty() {
                tracing::debug!("MIGRATE to {:?} failed: {cause}", self.address);
                return Receipt { failure: Some(error), ..receipt };
            }
        }
    }

    fn connect(&self, engine: &Engine) -> Result<Link, Broken> {
        let address = self.address.clone();
        let stream = engine.host.connect(&address.0, address.1, self.timeout, &engine.settings());
        let stream = BufReader::new(stream.map_err(|cause| (CANNOT_CONNECT, cause))?);
        Ok(Link { stream, address, db: None, last_used: engine.now() })
    }

    fn converse(
        &self,
        engine: &Engine,
        link: &mut Link,
        parcels: &[Parcel],
        receipt: &mut Receipt,
    ) -> Result<(), Broken> {
        link.stream.get_ref().set_timeout(self.timeout).map_err(|cause| (CANNOT_WRITE, cause))?;
        // No key follows before these are answered, or it could land in the wrong database.
        let (mut wire, mut awaited) = (Vec::new(), 0);
        if !self.login.is_empty() {
            write_command(&mut wire, &[&[b"AUTH".to_vec()], &self.login[..]].concat());
            awaited += 1;
        }
        if link.db.take() != Some(self.db) {
            write_command(&mut wire, &["SELECT", &self.db.to_string()]);
            awaited += 1;
        }
        link.write(&mut wire)?;
        for _ in 0..awaited {
            link.read_reply(&mut receipt.refusal)?;
        }
        if receipt.refusal.is_some() {
            return Ok(());
        }
        link.db = Some(self.db);

        for (index, parcel) in parcels.iter().enumerate() {
            parcel.write(engine, &mut wire);
            if wire.len() >= WINDOW_BYTES || index + 1 == parcels.len() {
                link.write(&mut wire)?;
                while receipt.accepted.len() <= index {
                    receipt.accepted.push(link.read_reply(&mut receipt.refusal)?);
                }
            }
        }
        Ok(())
    }
}

impl Link {
    fn write(&mut self, wire: &mut Vec<u8>) -> Result<(), Broken> {
        let stream = self.stream.get_mut();
        stream
            .write_all(wire)
            .and_then(|()| stream.flush())
            .map_err(|cause| (CANNOT_WRITE, cause))?;
        wire.clear();
        Ok(())
    }

    /// Says whether the command succeeded. If not, its error is the `refusal`, unless there is one.
    fn read_reply(&mut self, refusal: &mut Option<CmdError>) -> Result<bool, Broken> {
        let mut line = Vec::new();
        let read = (&mut self.stream).take(MAX_REPLY_BYTES).read_until(b'\n', &mut line);
        read.map_err(|cause| (CANNOT_READ, cause))?;
        match line.strip_suffix(b"\r\n") {
            Some(b"+OK") => Ok(true),
            Some([b'-', text @ ..]) => {
                let lead = "ERR Target instance replied with error: ";
                refusal.get_or_insert_with(|| CmdError::quoting(lead, text, ""));
                Ok(false)
            }
            // Whatever else listens there has not stored the key.
            _ => Err((CANNOT_READ, io::Error::other("it gave no reply that Redis would"))),
        }
    }
}

impl Parcel {
    fn write(&self, engine: &Engine, wire: &mut Vec<u8>) {
        let settings = engine.settings.load();
        let name = if settings.cluster_enabled { "RESTORE-ASKING" } else { "RESTORE" }.as_bytes();
        let Some(entry) = &self.entry else {
            // This has expired already, so it deletes the key, and unlike `DEL` needs no `ASKING`.
            let words = [name, &self.name, b"1", EMPTY_STRING, b"REPLACE", b"ABSTTL"];
            return write_command(wire, &words);
        };
        let payload = rdb::dump(entry, settings.rdbcompression);
        let ttl = entry.deadline().map_or(0, |at| at.0.saturating_sub(engine.now().0).max(1));
        let ttl = ttl.to_string();
        let words = [name, &self.name, ttl.as_bytes(), &payload, b"REPLACE"];
        write_command(wire, &words[..4 + usize::from(self.may_replace)]);
    }
}
