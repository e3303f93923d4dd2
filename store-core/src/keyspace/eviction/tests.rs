use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::Keyspace;

const START: i64 = 1_700_000_000_000;
const LRU: Rule = Rule { order: Order::Stamp, only_expiring: false, samples: 5 };

/// Keys are numbers.
struct Cache {
    keyspace: Keyspace,
    evictor: Evictor,
    now: i64,
    searches: usize,
}

impl Cache {
    fn new(shards: usize) -> Self {
        Self {
            keyspace: Keyspace::new(shards),
            evictor: Evictor::default(),
            now: START,
            searches: 0,
        }
    }

    fn with_slot<R>(&self, db: DbIndex, key: u32, work: impl FnOnce(crate::Slot<'_>) -> R) -> R {
        let (name, mut access) = (key.to_be_bytes(), access(&self.keyspace, self.now));
        access.lock_on_demand();
        work(access.slot(db, self.keyspace.key(&name)))
    }

    fn set(&self, db: DbIndex, key: u32, lifetime_ms: Option<i64>) {
        let deadline = lifetime_ms.map(|ms| Millis(self.now + ms));
        self.with_slot(db, key, |mut slot| slot.set_string(b"", deadline));
    }

    fn evict(&mut self, rule: Rule) -> Option<(DbIndex, u32)> {
        let mut access = access(&self.keyspace, self.now);
        loop {
            match self.evictor.choose(&mut access, rule) {
                Choice::Nothing => return None,
                Choice::Searching => self.searches += 1,
                Choice::In(shard) => {
                    access.lock_shard(shard);
                    if let Some(Victim { db, entry, .. }) = self.evictor.evict(&mut access, shard) {
                        return Some((db, u32::from_be_bytes(entry.key().try_into().unwrap())));
                    }
                    access.unlock();
                }
            }
        }
    }
}

fn access(keyspace: &Keyspace, now: i64) -> Access<'_> {
    let mut access = keyspace.access();
    access.set_tracking(Tracking::Uses);
    access.set_now(Millis(now));
    access
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn takes_only_keys_that_may_go_and_gives_up_only_when_none_is_left(
        shards in prop::sample::select(vec![1, 4, 128]),
        order in prop::sample::select(vec![Order::Stamp, Order::Deadline, Order::Random]),
        (only_expiring, samples) in (any::<bool>(), 1..8usize),
        steps in vec((0..10u8, 0..3u32, 0..400u32), 0..1500),
    ) {
        let rule = Rule { order, only_expiring, samples };
        let (mut cache, mut model) = (Cache::new(shards), BTreeMap::new());
        let evict = |cache: &mut Cache, model: &mut BTreeMap<_, bool>| {
            let victim = cache.evict(rule);
            match victim {
                Some(key) => assert!(model.remove(&key).unwrap() || !only_expiring),
                None => assert!(model.values().all(|expires| only_expiring && !expires)),
            }
            victim.is_some()
        };
        for (action, db, key) in steps {
            cache.now += 7;
            match action {
                0 => _ = evict(&mut cache, &mut model),
                1 => {
                    let existed = cache.with_slot(db, key, |mut slot| slot.delete());
                    prop_assert_eq!(existed, model.remove(&(db, key)).is_some());
                }
                _ => {
                    cache.set(db, key, (action < 5).then_some(1_000_000 + i64::from(key)));
                    model.insert((db, key), action < 5);
                }
            }
        }
        while evict(&mut cache, &mut model) {}
    }
}

#[test]
fn a_full_cache_loses_its_oldest_keys_whatever_their_shard_and_database() {
    const CAPACITY: u32 = 4000;
    for shards in [4, 2048] {
        let (mut cache, mut ages) = (Cache::new(shards), Vec::new());
        for key in 0..5 * CAPACITY {
            cache.now += 16;
            // Each database is in turn the one with all the old keys.
            cache.set(key / CAPACITY % 2, key, None);
            if key >= CAPACITY {
                ages.push(key - cache.evict(LRU).unwrap().1);
            }
        }
        // Exact LRU would take each at the age of `CAPACITY`; chance would take 39% below half that.
        let young = ages.iter().filter(|&&age| age < CAPACITY / 2).count();
        assert!(young < ages.len() / 100, "{young} with {shards} shards");
        assert!(ages.iter().all(|&age| age < 2 * CAPACITY));
    }
}

#[test]
fn a_victim_that_is_used_or_made_to_persist_before_its_turn_is_spared() {
    let (mut cache, rule) = (Cache::new(4), Rule { only_expiring: true, ..LRU });
    for key in 0..20 {
        cache.set(0, key, Some(1_000_000));
        cache.now += 100;
    }
    assert_eq!(cache.evict(rule), Some((0, 0)));
    cache.with_slot(0, 1, |mut slot| slot.touch());
    cache.with_slot(0, 2, |mut slot| slot.set_deadline(None));
    assert_eq!(cache.evict(rule), Some((0, 3)));
}

#[test]
fn keys_that_once_had_deadlines_are_searched_in_steps_and_only_once() {
    let (mut cache, rule) = (Cache::new(1), Rule { only_expiring: true, ..LRU });
    (0..100_000).for_each(|key| cache.set(0, key, Some(1000)));
    (2..100_000).for_each(|key| cache.set(0, key, None));
    assert!(cache.evict(rule).is_some_and(|(_, key)| key < 2));
    assert!(std::mem::take(&mut cache.searches) > 0);
    assert!(cache.evict(rule).is_some_and(|(_, key)| key < 2));
    assert_eq!((cache.evict(rule), cache.searches), (None, 0));
}

#[test]
fn aging_keeps_idle_times_true_after_the_fine_clock_has_wrapped() {
    let (mut cache, mut aging) = (Cache::new(4), Aging::default());
    (0..1000).for_each(|key| cache.set(key % 3, key, None));
    for _ in 0..20_000 {
        cache.now += 1000;
        aging.advance(&mut access(&cache.keyspace, cache.now));
    }
    for key in 0..1000 {
        let stamp = cache.with_slot(key % 3, key, |slot| slot.entry().unwrap().stamp());
        assert_eq!(stamp.idle_seconds(Millis(cache.now)), 20_000);
    }
}
