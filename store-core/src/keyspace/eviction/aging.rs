//! Turns fine stamps into seconds before their clock wraps and makes an idle key look new.

use crate::Tracking;
use crate::keyspace::{Access, ShardId};
use crate::table::SWEEP_END;

/// Half an hour at a call a second, which leaves hours to spare for calls that are missed.
const CALLS_PER_LAP: u64 = 1800;
/// A second is fine enough to order keys that have been idle for this long.
const COARSE_AFTER_MS: i64 = 600_000;

/// A slow sweep of the keyspace. It does nothing unless stamps are fine, or lately were.
#[derive(Default)]
pub struct Aging {
    /// A shard, and a point in it.
    position: u64,
    calls_left: u64,
}

impl Aging {
    /// Goes a little further. Call it about once a second, with an `access` that holds no shard.
    pub fn advance(&mut self, access: &mut Access<'_>) {
        self.calls_left = match access.stamper.tracking {
            Tracking::Uses | Tracking::Changes => 2 * CALLS_PER_LAP,
            Tracking::Seconds => self.calls_left.saturating_sub(1),
            Tracking::Frequency(_) => 0,
        };
        if self.calls_left == 0 {
            return;
        }
        let lap = access.keyspace.shards().len() as u64 * SWEEP_END;
        let goal = lap.min(self.position + lap.div_ceil(CALLS_PER_LAP));
        while self.position < goal {
            let (shard, from) = (self.position / SWEEP_END, self.position % SWEEP_END);
            let to = SWEEP_END.min(goal - shard * SWEEP_END);
            self.position += coarsen(access, ShardId(shard as usize), from, to) - from;
        }
        self.position %= lap;
    }
}

/// Gives the point that it reached.
fn coarsen(access: &mut Access<'_>, shard: ShardId, from: u64, mut to: u64) -> u64 {
    let (now, mut idle) = (access.now, Vec::new());
    access.lock_shard(shard);
    for (_, table) in access.tables_mut(shard) {
        to = table.sweep(from..to, false, |place, entry| {
            idle.extend((entry.stamp().idle_ms(now) > COARSE_AFTER_MS).then_some(place));
        });
        idle.drain(..).for_each(|place| table.restamp(place, |stamp| stamp.coarsened(now)));
    }
    access.unlock();
    to
}
