//! Choosing the keys to give up when memory is short, with no index beside the keys' own stamps.
//!
//! A *hand* sweeps the keyspace: shard after shard, and in each shard all databases side by side.
//! It ranks the next few hundred keys, which are neighbours in memory, and the worst of them are the
//! next victims. Unlike random samples, this looks at every key once in each lap, so no cold key
//! lives on by luck and no hot one is tried twice.
//!
//! ```
//! use store_core::eviction::{Choice, Evictor, Order, Rule};
//! use store_core::{Keyspace, Millis};
//!
//! let keyspace = Keyspace::new(4);
//! let mut access = keyspace.access();
//! access.lock_on_demand();
//! for (name, time) in [(b"old", 1_000), (b"new", 9_000)] {
//!     access.set_now(Millis(time));
//!     access.slot(0, keyspace.key(name)).set_string(b"value", None);
//! }
//! access.unlock();
//!
//! let rule = Rule { order: Order::Stamp, only_expiring: false, samples: 5 };
//! let mut evictor = Evictor::default();
//! let Choice::In(shard) = evictor.choose(&mut access, rule) else { panic!() };
//! access.lock_shard(shard);
//! assert_eq!(evictor.evict(&mut access, shard).unwrap().entry.key(), b"old");
//! ```

mod aging;
#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::Relaxed;

pub use aging::Aging;

use super::{Access, DbIndex, ShardId};
use crate::table::{Place, SWEEP_END};
use crate::{Entry, Millis, Stamp, Tracking, Value};

/// The victims that are chosen together.
const BATCH: usize = 32;
/// A step takes in at least this many keys, so that their cache misses overlap.
const MIN_STEP_KEYS: usize = 32;
/// The steps of one call of [`Evictor::choose`]. Passing over an empty shard is none.
const MAX_STEPS: usize = 64;

/// Which keys go first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Those whose stamps show the oldest or the rarest use.
    Stamp,
    /// Those that would expire soonest.
    Deadline,
    /// Any.
    Random,
}

/// How victims are chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    /// Which keys go first.
    pub order: Order,
    /// Whether keys without a deadline are spared.
    pub only_expiring: bool,
    /// How many keys are looked at for each victim. It is not zero.
    pub samples: usize,
}

/// How far the search for a victim has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// The next victim is in this shard.
    In(ShardId),
    /// It has taken a while, and should be called again.
    Searching,
    /// A whole lap found no key that may go.
    Nothing,
}

/// A key that has been removed. [`Keyspace::dispose`](crate::Keyspace::dispose) frees it.
pub struct Victim {
    /// Where it was.
    pub db: DbIndex,
    /// The key and its value.
    pub entry: Entry,
    /// The memory that freeing it will give, or nothing if that is left to the background.
    pub bytes: Option<usize>,
}

/// A key that was seen. If the entry in its place still looks the same, it is as good a victim.
struct Candidate {
    /// The highest goes first.
    rank: i64,
    shard: ShardId,
    db: DbIndex,
    place: Place,
    stamp: Stamp,
    deadline: Millis,
}

/// One thread's hand, and the victims that it has found. Several may work in one keyspace: each
/// takes the next shard of the lap when it has finished its own.
#[derive(Default)]
pub struct Evictor {
    basis: Option<(Rule, Tracking)>,
    /// The shards that all hands had taken before this one took its own, and a point in that.
    hand: Option<(usize, u64)>,
    /// The keys seen since the last victims were chosen, and the shards finished meanwhile.
    seen: Vec<Candidate>,
    finished_shards: usize,
    /// The next is last.
    victims: Vec<Candidate>,
}

impl Evictor {
    /// Looks for the next victim, for a short time. It locks one shard at a time, so `access` must
    /// hold none.
    pub fn choose(&mut self, access: &mut Access<'_>, rule: Rule) -> Choice {
        let basis = Some((rule, access.stamper.tracking));
        if self.basis != basis {
            *self = Self { basis, ..Self::default() };
        }
        if self.victims.is_empty() {
            if !self.gather(access, rule) {
                return Choice::Searching;
            }
            self.pick_victims(rule);
        }
        self.victims.last().map_or(Choice::Nothing, |victim| Choice::In(victim.shard))
    }

    /// Removes the next victim, if that is in `shard`, which `access` holds. One that has been used
    /// since it was chosen is spared.
    pub fn evict(&mut self, access: &mut Access<'_>, shard: ShardId) -> Option<Victim> {
        let keyspace = access.keyspace;
        while let Some(chosen) = self.victims.pop_if(|victim| victim.shard == shard) {
            let table = access.table_mut(shard, chosen.db);
            let is_same =
                |it: &Entry| (it.stamp(), deadline_of(it)) == (chosen.stamp, chosen.deadline);
            if let Some(entry) = table.remove_if(chosen.place, &keyspace.hasher, is_same) {
                let is_heavy = matches!(entry.value(), Value::Object(object) if object.is_heavy());
                if is_heavy && keyspace.handover.is_running() {
                    // The snapshot shares it, and would otherwise keep it without accounting for it.
                    keyspace.handover.charge(entry.heap_bytes());
                }
                let bytes = (!is_heavy).then(|| entry.heap_bytes());
                return Some(Victim { db: chosen.db, entry, bytes });
            }
        }
        None
    }

    /// Moves the hand on, and says whether it has seen enough keys or all that there are.
    fn gather(&mut self, access: &mut Access<'_>, rule: Rule) -> bool {
        let (keyspace, wanted) = (access.keyspace, BATCH * rule.samples);
        let shards = keyspace.shards().len();
        let (mut turn, mut point) =
            self.hand.unwrap_or_else(|| (keyspace.swept_shards.fetch_add(1, Relaxed), 0));
        // A lap that starts in the middle of a shard must come back to its start.
        let is_done = |this: &Self| this.seen.len() >= wanted || this.finished_shards > shards;
        let mut steps = 0;
        while !is_done(self) && steps < MAX_STEPS {
            if point == SWEEP_END {
                // Each shard in turn, whatever other hands do, or a lap might miss the only key.
                (turn, point) = (turn + 1, 0);
            }
            let shard = ShardId(turn % shards);
            if rule.only_expiring && keyspace.earliest[shard.0].load(Relaxed) == Millis::NEVER.0 {
                point = SWEEP_END;
            } else {
                access.lock_shard(shard);
                let reached = self.step(access, shard, point, rule);
                access.unlock();
                steps += usize::from(reached.is_some());
                point = reached.unwrap_or(SWEEP_END);
            }
            self.finished_shards += usize::from(point == SWEEP_END);
        }
        let has_taken_more = keyspace.swept_shards.load(Relaxed) <= turn;
        if has_taken_more {
            keyspace.swept_shards.fetch_max(turn + 1, Relaxed);
        }
        self.hand = Some((turn, point)).filter(|_| point < SWEEP_END || !is_done(self));
        is_done(self)
    }

    /// Ranks the keys that come next in `id`, and gives the point reached, unless it has none.
    fn step(&mut self, access: &mut Access<'_>, id: ShardId, from: u64, rule: Rule) -> Option<u64> {
        let (keyspace, now, tracking) = (access.keyspace, access.now, access.stamper.tracking);
        let len: usize =
            access.tables_mut(id).map(|(_, it)| it.sweep_len(rule.only_expiring)).sum();
        if len == 0 {
            if rule.only_expiring
                && access.tables_mut(id).all(|it| it.1.with_expiring_fields() == 0)
            {
                keyspace.earliest[id.0].store(Millis::NEVER.0, Relaxed);
            }
            return None;
        }
        let mut lots = fastrand::Rng::new();
        let keys = (BATCH * rule.samples - self.seen.len()).max(MIN_STEP_KEYS);
        let mut to = SWEEP_END.min(from + (SWEEP_END * keys as u64).div_ceil(len as u64));
        for (db, table) in access.tables_mut(id).filter(|it| it.1.sweep_len(rule.only_expiring) > 0)
        {
            to = table.sweep(from..to, rule.only_expiring, |place, entry| {
                let (stamp, deadline) = (entry.stamp(), deadline_of(entry));
                let rank = match (rule.order, tracking) {
                    (Order::Random, _) => 0,
                    (Order::Deadline, _) => !deadline.0,
                    (Order::Stamp, Tracking::Frequency(counter)) => {
                        let idle_minutes = stamp.count_and_age(now).1;
                        i64::from(!counter.read(stamp, now)) << 32 | i64::from(idle_minutes)
                    }
                    (Order::Stamp, _) => stamp.idle_ms(now),
                };
                // Ties are drawn by lot. Settling them by place would empty the same buckets in
                // every lap, and crowd the others.
                let rank = rank.saturating_mul(1 << u16::BITS) | i64::from(lots.u16(..));
                self.seen.push(Candidate { rank, shard: id, db, place, stamp, deadline });
            });
        }
        Some(to)
    }

    fn pick_victims(&mut self, rule: Rule) {
        let spared = self.seen.len() - self.seen.len().div_ceil(rule.samples);
        if !self.seen.is_empty() {
            self.seen.select_nth_unstable_by_key(spared, |seen| seen.rank);
        }
        self.victims.extend(self.seen.drain(spared..));
        self.victims.sort_unstable_by_key(|victim| victim.rank);
        self.seen.clear();
        self.finished_shards = 0;
    }
}

#[inline]
fn deadline_of(entry: &Entry) -> Millis {
    entry.deadline().unwrap_or(Millis::NEVER)
}
