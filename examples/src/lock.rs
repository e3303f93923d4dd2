//! A lock with a lease: safe release, renewal, re-entry and a fencing token.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{ConnectionLike, RedisResult, Script, cmd};

use crate::{millis, unique};

/// One step, or a holder that stalled in between would draw a later token than its successor.
static ACQUIRE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then
             return redis.call('INCR', KEYS[2])
         end",
    )
});

static FENCED_WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if tonumber(ARGV[1]) < tonumber(redis.call('HGET', KEYS[1], 'fence') or 0) then
             return 0
         end
         redis.call('HSET', KEYS[1], 'fence', ARGV[1], 'value', ARGV[2])
         return 1",
    )
});

/// One contender's handle on a named lock.
pub struct Lock {
    key: String,
    lease: Duration,
    held: Option<Held>,
}

struct Held {
    owner: String,
    fence: u64,
    /// It is counted here, where a command that is sent twice cannot count twice.
    depth: u32,
}

impl Lock {
    /// A holder that does not renew within `lease` loses the lock.
    pub fn new(name: &str, lease: Duration) -> Self {
        Self { key: format!("lock:{{{name}}}"), lease, held: None }
    }

    /// Gives the fencing token, which is higher than any earlier holder's, or `None` if the lock is
    /// not to be had. Each success needs one [`Self::release`].
    ///
    /// Taking it again renews it and gives the same token. That fails if the lease has run out, even
    /// if the lock is free, since someone may have held it meanwhile.
    pub fn try_acquire(&mut self, redis: &mut dyn ConnectionLike) -> RedisResult<Option<u64>> {
        if self.held.is_some() {
            let is_renewed = self.renew(redis)?;
            return Ok(self.held.as_mut().filter(|_| is_renewed).map(|held| {
                held.depth += 1;
                held.fence
            }));
        }
        let (owner, counter) = (unique(), format!("{}:fence", self.key));
        let fence: Option<u64> = ACQUIRE
            .key(&self.key)
            .key(counter)
            .arg(&owner)
            .arg(millis(self.lease))
            .invoke(redis)?;
        self.held = fence.map(|fence| Held { owner, fence, depth: 1 });
        Ok(fence)
    }

    /// Starts the lease anew. If it says no, the lock is lost and the work must stop.
    pub fn renew(&self, redis: &mut dyn ConnectionLike) -> RedisResult<bool> {
        let Some(Held { owner, .. }) = &self.held else { return Ok(false) };
        let mut set = cmd("SET");
        set.arg(&self.key).arg(owner).arg("IFEQ").arg(owner).arg("PX").arg(millis(self.lease));
        set.query(redis)
    }

    /// Undoes one acquisition, and says whether the lock was still held. The last frees it.
    pub fn release(&mut self, redis: &mut dyn ConnectionLike) -> RedisResult<bool> {
        if let Some(held) = self.held.take_if(|held| held.depth == 1) {
            return cmd("DELEX").arg(&self.key).arg("IFEQ").arg(held.owner).query(redis);
        }
        self.held.iter_mut().for_each(|held| held.depth -= 1);
        self.renew(redis)
    }
}

/// The other half of fencing: what the lock guards refuses a token below one that it has seen. Here
/// that is a hash; in SQL it is `UPDATE ... SET fence = $1 WHERE ... AND fence <= $1`.
pub fn fenced_write(
    redis: &mut dyn ConnectionLike,
    key: &str,
    fence: u64,
    value: &str,
) -> RedisResult<bool> {
    FENCED_WRITE.key(key).arg(fence).arg(value).invoke(redis)
}
