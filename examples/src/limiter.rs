//! A limit on requests that holds in every window of time, wherever that starts. It keeps the time of
//! each request that it allowed, so its memory grows with the limit and not with the traffic.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{ConnectionLike, RedisResult, Script};

use crate::{millis, unique};

/// Gives 0, or the milliseconds to wait.
static CHECK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local limit, window, time = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME')
         local now = tonumber(ARGV[4]) or time[1] * 1000 + math.floor(time[2] / 1000)
         redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
         local excess = redis.call('ZCARD', KEYS[1]) - limit
         if excess >= 0 then
             local next_to_leave = redis.call('ZRANGE', KEYS[1], excess, excess, 'WITHSCORES')[2]
             return (next_to_leave or now) + window - now
         end
         redis.call('ZADD', KEYS[1], now, ARGV[3])
         redis.call('PEXPIRE', KEYS[1], window)
         return 0",
    )
});

/// So many requests in so much time, for each caller.
pub struct Limiter {
    /// What its keys start with.
    pub prefix: String,
    /// How many requests.
    pub limit: u32,
    /// In how much time.
    pub window: Duration,
}

/// Whether a request may go ahead.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may, and has been counted.
    Allowed,
    /// It may not, and has not been counted.
    RetryAfter(Duration),
}

impl Limiter {
    /// Judges a request by the server's clock, so those of the callers need not agree.
    pub fn check(&self, redis: &mut dyn ConnectionLike, caller: &str) -> RedisResult<Verdict> {
        self.check_at(redis, caller, None)
    }

    /// Like [`Self::check`], at a given time since the Unix epoch: for tests, or to replay a log.
    pub fn check_at(
        &self,
        redis: &mut dyn ConnectionLike,
        caller: &str,
        now: Option<Duration>,
    ) -> RedisResult<Verdict> {
        let mut check = CHECK.key(format!("{}{caller}", self.prefix));
        // Two requests of one millisecond must not become one member.
        check.arg(self.limit).arg(millis(self.window)).arg(unique()).arg(now.map(millis));
        Ok(match check.invoke(redis)? {
            0 => Verdict::Allowed,
            wait => Verdict::RetryAfter(Duration::from_millis(wait)),
        })
    }
}
