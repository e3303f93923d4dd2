//! Jobs that fall due at a given time, by the server's clock. Taking a job only postpones it, so
//! one whose worker dies falls due again: each is done at least once.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{ConnectionLike, RedisResult, Script, pipe};

use crate::{millis, unique};

const NOW: &str = "local time = redis.call('TIME')
                   local now = time[1] * 1000 + math.floor(time[2] / 1000)";

static SCHEDULE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW}
         redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
         redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])"
    ))
});

static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW}
         local id = redis.call('ZRANGE', KEYS[1], '-inf', now, 'BYSCORE', 'LIMIT', 0, 1)[1]
         if not id then return false end
         redis.call('ZADD', KEYS[1], now + ARGV[1], id)
         return {{id, redis.call('HGET', KEYS[2], id), redis.call('HINCRBY', KEYS[3], id, 1)}}"
    ))
});

/// A named queue.
pub struct DelayQueue {
    /// When each job is due, its payload, and how often it has been taken.
    keys: [String; 3],
}

/// A job that has been taken.
#[derive(Debug, PartialEq, Eq)]
pub struct Job {
    /// The same for every attempt.
    pub id: String,
    /// What it was scheduled with.
    pub payload: Vec<u8>,
    /// From 1. Set a job aside once this is too high.
    pub attempt: u64,
}

impl DelayQueue {
    /// The queue of this name.
    pub fn new(name: &str) -> Self {
        Self {
            keys: ["due", "payloads", "attempts"].map(|part| format!("queue:{{{name}}}:{part}")),
        }
    }

    /// Adds a job, and gives its id.
    pub fn schedule(
        &self,
        redis: &mut dyn ConnectionLike,
        payload: &[u8],
        delay: Duration,
    ) -> RedisResult<String> {
        let id = unique();
        SCHEDULE.key(&self.keys).arg(&id).arg(payload).arg(millis(delay)).invoke::<()>(redis)?;
        Ok(id)
    }

    /// The job that has been due longest. Unless it is finished within `time_to_work`, it is due again.
    pub fn take(
        &self,
        redis: &mut dyn ConnectionLike,
        time_to_work: Duration,
    ) -> RedisResult<Option<Job>> {
        let job: Option<(String, Vec<u8>, u64)> =
            TAKE.key(&self.keys).arg(millis(time_to_work)).invoke(redis)?;
        Ok(job.map(|(id, payload, attempt)| Job { id, payload, attempt }))
    }

    /// Removes a job that is done, or cancels one that is not.
    pub fn finish(&self, redis: &mut dyn ConnectionLike, id: &str) -> RedisResult<()> {
        let [due, payloads, attempts] = &self.keys;
        pipe().atomic().zrem(due, id).hdel(payloads, id).hdel(attempts, id).exec(redis)
    }
}
