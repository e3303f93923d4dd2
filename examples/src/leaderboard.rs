//! A leaderboard on which a tie goes to whoever reached the score first.
//!
//! A sorted set orders equal scores by member, so each member starts with a countdown of 16 digits.
//! Folding the time into the score would instead take bits from its 53.

use std::sync::LazyLock;

use redis::{ConnectionLike, RedisResult, Script, cmd};

const COUNTDOWN_LEN: usize = 16;

static ADD: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local old = redis.call('HGET', KEYS[2], ARGV[1])
         local points = tonumber(old and redis.call('ZSCORE', KEYS[1], old) or 0) + ARGV[2]
         if old and ARGV[2] == '0' then return points end
         local new = string.format('%016.0f', 2^53 - redis.call('INCR', KEYS[3])) .. ARGV[1]
         if old then redis.call('ZREM', KEYS[1], old) end
         redis.call('ZADD', KEYS[1], points, new)
         redis.call('HSET', KEYS[2], ARGV[1], new)
         return points",
    )
});

static RANK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local member = redis.call('HGET', KEYS[2], ARGV[1])
         return member and redis.call('ZREVRANK', KEYS[1], member) + 1",
    )
});

/// A named board. Totals are exact up to 2^53.
pub struct Leaderboard {
    /// The sorted set, each player's member of it, and the count of changes.
    keys: [String; 3],
}

impl Leaderboard {
    /// The board of this name. Put the week in the name for a weekly one.
    pub fn new(name: &str) -> Self {
        Self {
            keys: ["scores", "members", "changes"].map(|part| format!("board:{{{name}}}:{part}")),
        }
    }

    /// Adds to a player's points, and gives the total.
    pub fn add(
        &self,
        redis: &mut dyn ConnectionLike,
        player: &str,
        points: i64,
    ) -> RedisResult<i64> {
        ADD.key(&self.keys).arg(player).arg(points).invoke(redis)
    }

    /// A player's place, from 1.
    pub fn rank(&self, redis: &mut dyn ConnectionLike, player: &str) -> RedisResult<Option<u64>> {
        RANK.key(&self.keys).arg(player).invoke(redis)
    }

    /// Up to `count` players and their points, after the first `skip`.
    pub fn page(
        &self,
        redis: &mut dyn ConnectionLike,
        skip: u32,
        count: u32,
    ) -> RedisResult<Vec<(String, i64)>> {
        // To the server, a last place of -1 means the end of the board.
        let Some(more) = count.checked_sub(1) else { return Ok(Vec::new()) };
        let mut range = cmd("ZRANGE");
        range.arg(&self.keys[0]).arg(skip).arg(u64::from(skip) + u64::from(more));
        let rows: Vec<(String, f64)> = range.arg(&["REV", "WITHSCORES"]).query(redis)?;
        let row = |(member, points): (String, f64)| (member[COUNTDOWN_LEN..].into(), points as i64);
        Ok(rows.into_iter().map(row).collect())
    }
}
