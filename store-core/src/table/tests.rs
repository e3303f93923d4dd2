//! A table against a plain map, through waves of growing and shrinking.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::{Packing, Stamp};

#[derive(Default)]
struct Pair {
    hasher: Hasher,
    table: Table,
    model: BTreeMap<Vec<u8>, Option<Millis>>,
}

impl Pair {
    fn set(&mut self, key: Vec<u8>, deadline: Option<Millis>) {
        let hash = self.hasher.hash(&key);
        let found = self.table.find(hash, &key);
        if let Some(place) = found {
            self.table.update(place, |entry| entry.set_deadline(deadline));
        } else {
            let entry = Entry::packed(&key, Packing::String, b"", deadline, Stamp::default());

            self.table.insert(hash, entry, &self.hasher);
        }
        assert_eq!(found.is_some(), self.model.insert(key, deadline).is_some());
    }

    fn remove(&mut self, key: &[u8]) {
        let hash = self.hasher.hash(key);
        let found = self.table.find(hash, key);

        let removed = found.map(|place| self.table.remove(hash, place, &self.hasher).deadline());
        assert_eq!(removed, self.model.remove(key));
    }

    /// Sets or removes random keys; the table settles at about `fill` of the 2,000 there are.
    fn churn(
        &mut self,
        rng: &mut fastrand::Rng,
        steps: usize,
        fill: f32,
        now: i64,
    ) -> Vec<Vec<u8>> {
        let mut removed = Vec::new();
        for _ in 0..steps {
            let key = rng.u32(..2000).to_string().into_bytes();
            if rng.f32() < fill {
                self.set(key, rng.bool().then(|| Millis(now + rng.i64(0..100))));
            } else {
                self.remove(&key);
                removed.push(key);
            }
        }
        removed
    }

    fn expire(&mut self, now: Millis) {
        while self.table.earliest().is_due(now) {
            self.table.remove_some_due(now, &self.hasher, |expired| {
                let Expired::Key(entry) = expired else { panic!("strings have no fields") };
                assert!(self.model.remove(entry.key()).flatten().is_some_and(|at| at.is_due(now)));
            });
        }
        assert!(self.model.values().flatten().all(|deadline| !deadline.is_due(now)));
    }

    fn compare(&self, now: Millis) {
        let entries = self.table.entries().map(|entry| (entry.key().to_vec(), entry.deadline()));
        assert_eq!(entries.collect::<BTreeMap<_, _>>(), self.model);
        assert_eq!(self.table.len(), self.model.len());
        let lifetimes = || self.model.values().flatten().map(|deadline| deadline.0 - now.0);
        assert_eq!(self.table.expiring(now), (lifetimes().count(), lifetimes().sum()));
    }
}

fn seeded(seed: u64) -> (Pair, fastrand::Rng) {
    (Pair { hasher: Hasher::seeded(seed), ..Pair::default() }, fastrand::Rng::with_seed(seed))
}

#[test]
fn acts_like_a_map_whose_keys_expire() {
    for seed in 0..8 {
        let (mut pair, mut rng) = seeded(seed);
        let mut now = 0;
        for _ in 0..25 {
            let (steps, fill) = (rng.usize(..4000), [0.0, 0.5, 1.0][rng.usize(..3)]);
            pair.churn(&mut rng, steps, fill, now);
            now += rng.i64(0..60);
            pair.expire(Millis(now));
            pair.compare(Millis(now));
            let counted: usize = pair.table.lengths().map(|(_, keys)| keys).sum();
            assert_eq!(counted, pair.model.len());
        }
    }
}

#[test]
fn gives_its_segments_back_as_it_empties() {
    let (mut pair, mut rng) = seeded(1);
    pair.churn(&mut rng, 5000, 1.0, 0);
    assert!(pair.table.segments.len() > 50);
    pair.expire(Millis(1000));
    pair.model.clone().keys().for_each(|key| pair.remove(key));
    assert_eq!(pair.table.segments.len(), 1);
}

#[test]
fn a_scan_visits_each_lasting_key_once_while_the_table_grows_and_shrinks() {
    for seed in 0..20 {
        let (mut pair, mut rng) = seeded(seed);
        pair.churn(&mut rng, 30 << (seed % 8), 1.0, 0);
        let mut lasting: BTreeSet<_> = pair.model.keys().cloned().collect();
        let (mut seen, mut cursor) = (BTreeSet::new(), Some(0));
        while let Some(from) = cursor {
            cursor = pair.table.scan(from, rng.usize(1..30), &pair.hasher, |entry| {
                assert!(seen.insert(entry.key().to_vec()), "seed {seed}: visited twice");
            });
            for key in pair.churn(&mut rng, 60, [0.05, 0.95][seed as usize % 2], 0) {
                lasting.remove(&key);
            }
        }
        assert!(seen.is_superset(&lasting), "seed {seed}: missed a key");
    }
}

#[test]
fn segments_stay_short_when_keys_come_and_go_in_scan_order() {
    let (mut pair, _) = seeded(1);
    let mut keys: Vec<_> = (0..20_000).map(|key| key.to_string().into_bytes()).collect();
    keys.sort_by_key(|key| pair.hasher.hash(key).position());
    let longest = |pair: &Pair| pair.table.segments.iter().map(Segment::len).max().unwrap();
    for key in &keys {
        pair.set(key.clone(), None);
        assert!(longest(&pair) < 20 * MEAN_LEN.0);
    }
    for key in &keys {
        pair.remove(key);
        assert!(longest(&pair) < 5 * MEAN_LEN.0);
    }
}
