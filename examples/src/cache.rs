//! Cache-aside. A reader that misses leaves a *lease* in the key, which keeps other readers from
//! loading too, and which an invalidation destroys, so that a stale value cannot be stored after it.

use std::time::{Duration, Instant};

use redis::{ConnectionLike, RedisError, RedisResult, cmd};

use crate::{millis, unique};

// The first byte of what a key holds.
const VALUE: u8 = b'v';
const ABSENT: u8 = b'-';
const LEASE: u8 = b'l';

/// The entries of one table.
pub struct Cache {
    /// What its keys start with.
    pub prefix: String,
    /// How long a value is kept, at least. Each gets up to a quarter more, so that those which were
    /// loaded together do not expire together.
    pub lifetime: Duration,
    /// How long it is remembered that there is no such row.
    pub absent_lifetime: Duration,
    /// Longer than any load. One that outlasts it is not cached.
    pub lease: Duration,
}

/// What the cache has to say.
#[derive(Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The row.
    Found(Vec<u8>),
    /// There is no such row.
    Absent,
    /// Another reader is loading it.
    Loading,
}

impl Cache {
    /// Gives the row, and calls `load` for it if nobody has it or is loading it. It waits up to
    /// `patience` for another reader's load.
    pub fn get<E: From<RedisError>>(
        &self,
        redis: &mut dyn ConnectionLike,
        id: &str,
        patience: Duration,
        mut load: impl FnMut() -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Lookup, E> {
        let (key, started) = (self.key(id), Instant::now());
        loop {
            let mut entry: Option<Vec<u8>> = cmd("GET").arg(&key).query(redis)?;
            if entry.is_none() {
                let lease = [&[LEASE], unique().as_bytes()].concat();
                let mut take = cmd("SET");
                take.arg(&key).arg(&lease).arg(&["NX", "GET", "PX"]).arg(millis(self.lease));
                entry = take.query(redis)?;
                if entry.is_none() {
                    return self.fill(redis, &key, &lease, load());
                }
            }
            match entry.as_deref() {
                Some([VALUE, value @ ..]) => return Ok(Lookup::Found(value.into())),
                Some([ABSENT]) => return Ok(Lookup::Absent),
                _ if started.elapsed() >= patience => return Ok(Lookup::Loading),
                _ => std::thread::sleep(Duration::from_millis(fastrand::u64(5..20))),
            }
        }
    }

    /// Call it after each insert, update or delete has been committed, and again until it works.
    pub fn invalidate(&self, redis: &mut dyn ConnectionLike, id: &str) -> RedisResult<()> {
        cmd("DEL").arg(self.key(id)).query(redis)
    }

    fn fill<E>(
        &self,
        redis: &mut dyn ConnectionLike,
        key: &str,
        lease: &[u8],
        loaded: Result<Option<Vec<u8>>, E>,
    ) -> Result<Lookup, E> {
        // The caller is owed the outcome of its load, whether or not the cache takes it.
        let row =
            loaded.inspect_err(|_| _ = cmd("DELEX").arg(key).arg("IFEQ").arg(lease).exec(redis))?;
        let (entry, lifetime) = match &row {
            Some(value) => ([&[VALUE], &value[..]].concat(), self.lifetime),
            None => (vec![ABSENT], self.absent_lifetime),
        };
        let lifetime = millis(lifetime.mul_f64(1.0 + fastrand::f64() / 4.0));
        _ = cmd("SET")
            .arg(key)
            .arg(entry)
            .arg("IFEQ")
            .arg(lease)
            .arg("PX")
            .arg(lifetime)
            .exec(redis);
        Ok(row.map_or(Lookup::Absent, Lookup::Found))
    }

    fn key(&self, id: &str) -> String {
        format!("{}{id}", self.prefix)
    }
}
