//! Write-behind: a write goes to the server and onto a stream, and workers carry it to the database.
//! Each change arrives at least once, and maybe out of order, so it brings a version.

use std::time::Duration;

use redis::streams::{StreamAutoClaimReply, StreamId, StreamReadReply};
use redis::{ConnectionLike, ErrorKind, RedisError, RedisResult, cmd, pipe};

use crate::millis;

const GROUP: &str = "database";
const BATCH: usize = 100;

/// The rows of one table.
pub struct Table {
    rows: String,
    changes: String,
}

/// One write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The row.
    pub id: String,
    /// All that it now holds.
    pub value: Vec<u8>,
    /// Store the value only if this is higher than the version that the row has.
    pub version: (u64, u64),
}

/// Carries changes to the database. Any number can run, each under its own name.
pub struct Worker {
    changes: String,
    name: String,
    retry_after: Duration,
    cursor: String,
}

impl Table {
    /// Makes its stream, unless that exists.
    pub fn open(redis: &mut dyn ConnectionLike, name: &str) -> RedisResult<Self> {
        let (rows, changes) = (format!("rows:{{{name}}}"), format!("changes:{{{name}}}"));
        match cmd("XGROUP").arg(&["CREATE", &changes, GROUP, "0", "MKSTREAM"]).exec(redis) {
            Err(error) if error.code() != Some("BUSYGROUP") => Err(error),
            _ => Ok(Self { rows, changes }),
        }
    }

    /// The row and its change are written in one step, so neither can be had without the other.
    pub fn put(&self, redis: &mut dyn ConnectionLike, id: &str, value: &[u8]) -> RedisResult<()> {
        let mut both = pipe();
        both.atomic().cmd("HSET").arg(&self.rows).arg(id).arg(value);
        both.cmd("XADD").arg(&self.changes).arg(&["*", "id", id, "value"]).arg(value).exec(redis)
    }

    /// The latest value, which the database may not have yet.
    pub fn get(&self, redis: &mut dyn ConnectionLike, id: &str) -> RedisResult<Option<Vec<u8>>> {
        cmd("HGET").arg(&self.rows).arg(id).query(redis)
    }

    /// A worker that also takes over changes that any worker has had for `retry_after`.
    pub fn worker(&self, name: &str, retry_after: Duration) -> Worker {
        Worker { changes: self.changes.clone(), name: name.into(), retry_after, cursor: "0".into() }
    }
}

impl Worker {
    /// Gives a batch of changes to `store`, and says how many. If there are none, it waits up to
    /// `patience`. Those that fail are tried again later, and the first failure is returned.
    pub fn work<E: From<RedisError>>(
        &mut self,
        redis: &mut dyn ConnectionLike,
        patience: Duration,
        mut store: impl FnMut(Change) -> Result<(), E>,
    ) -> Result<usize, E> {
        let (entries, mut failure) = (self.fetch(redis, patience)?, None);
        for entry in &entries {
            match change(entry).map_err(E::from).and_then(&mut store) {
                // Only now may the stream forget it.
                Ok(()) => {
                    cmd("XACKDEL")
                        .arg(&[&self.changes, GROUP, "IDS", "1", &entry.id])
                        .exec(redis)?;
                }
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        failure.map_or(Ok(entries.len()), Err)
    }

    /// Both abandoned and new entries, so that one which always fails holds up no others.
    fn fetch(
        &mut self,
        redis: &mut dyn ConnectionLike,
        patience: Duration,
    ) -> RedisResult<Vec<StreamId>> {
        let mut claim = cmd("XAUTOCLAIM");
        claim.arg(&[&self.changes, GROUP, &self.name]).arg(millis(self.retry_after));
        let StreamAutoClaimReply { next_stream_id, claimed: mut entries, .. } =
            claim.arg(&self.cursor).arg("COUNT").arg(BATCH).query(redis)?;
        self.cursor = next_stream_id;

        let mut read = cmd("XREADGROUP");
        read.arg(&["GROUP", GROUP, &self.name, "COUNT"]).arg(BATCH);
        if entries.is_empty() && !patience.is_zero() {
            read.arg("BLOCK").arg(millis(patience));
        }
        let new: Option<StreamReadReply> =
            read.arg(&["STREAMS", &self.changes, ">"]).query(redis)?;
        entries.extend(new.into_iter().flat_map(|new| new.keys).flat_map(|stream| stream.ids));
        Ok(entries)
    }
}

fn change(entry: &StreamId) -> RedisResult<Change> {
    let read = || {
        let (time, sequence) = entry.id.split_once('-')?;
        let version = (time.parse().ok()?, sequence.parse().ok()?);
        Some(Change { id: entry.get("id")?, value: entry.get("value")?, version })
    };
    read().ok_or_else(|| (ErrorKind::Client, "this entry is no change", entry.id.clone()).into())
}
