//! A table against a plain map, through waves of growing and shrinking.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

type Model = BTreeMap<Vec<u8>, (Option<Vec<u8>>, Option<Millis>)>;

#[derive(Clone)]
struct Pair {
    table: RecordTable,
    model: Model,
    rng: Rng,
}

fn name(number: u32) -> Vec<u8> {
    match number % 50 {
        0 => format!("{number:0300}"),
        1..25 => format!("name:{number}"),
        _ => number.to_string(),
    }
    .into_bytes()
}

impl Pair {
    fn new(seed: u64) -> Self {
        let table = RecordTable::with_hasher(Hasher::seeded(seed));
        Self { table, model: Model::new(), rng: Rng::with_seed(seed) }
    }

    fn set(&mut self, name: Vec<u8>, now: i64) {
        let place = self.table.find(name[..].into());
        let deadline = self.rng.bool().then(|| Millis(now + self.rng.i64(0..100)));
        if let Some((Some(_), old)) = self.model.get_mut(&name).filter(|_| self.rng.bool()) {
            *old = deadline;
            return self.table.set_deadline(place, deadline);
        }
        let len = [0, 3, 20, 225][self.rng.usize(..4)] + self.rng.usize(..20);
        let value = (self.rng.u8(..4) > 0).then(|| vec![self.rng.u8(..); len]);
        let deadline = deadline.filter(|_| value.is_some());
        let record =
            Record { name: name[..].into(), value: value.as_deref().map(Into::into), deadline };
        assert_eq!(self.table.at(place).is_some(), self.model.contains_key(&name));
        self.table.put(place, record);
        assert_eq!(self.table.get(record.name), Some(record));
        self.model.insert(name, (value, deadline));
    }

    fn remove(&mut self, name: &[u8]) {
        assert_eq!(self.table.remove(name.into()), self.model.remove(name).is_some());
    }

    /// Sets or removes random names; the table settles at about `fill` of the 1,000 there are.
    fn churn(&mut self, steps: usize, fill: f32, now: i64) -> Vec<Vec<u8>> {
        let mut removed = Vec::new();
        for _ in 0..steps {
            let name = name(self.rng.u32(..1000));
            if self.rng.f32() < fill {
                self.set(name, now);
            } else if self.rng.bool() {
                self.remove(&name);
                removed.push(name);
            } else if let Some(name) = self.table.remove_random(&mut self.rng, |r| r.name.to_vec())
            {
                assert!(self.model.remove(&name).is_some());
                removed.push(name);
            }
        }
        removed
    }

    fn expire(&mut self, now: Millis) {
        while self.table.earliest().is_some_and(|at| at.is_due(now)) {
            self.table.remove_due(now, &mut 50, |name| {
                assert!(self.model.remove(&name.to_vec()).unwrap().1.unwrap().is_due(now));
            });
        }
        let earliest = self.model.values().filter_map(|(_, deadline)| *deadline).min();
        assert!(earliest.is_none_or(|at| !at.is_due(now)));
        assert_eq!(self.table.earliest().is_some(), earliest.is_some());
    }

    fn compare(&self) {
        let owned = |r: Record<'_>| (r.name.to_vec(), (r.value.map(Element::to_vec), r.deadline));
        assert_eq!(self.table.iter().map(owned).collect::<Model>(), self.model);
        assert_eq!([self.table.len(), self.table.iter().count()], [self.model.len(); 2]);
        assert!(self.model.keys().all(|name| self.table.contains(name[..].into())));
    }
}

#[test]
fn acts_like_a_map_whose_records_expire_and_leaves_its_clones_alone() {
    for seed in 0..6 {
        let (mut pair, mut now) = (Pair::new(seed), 0);
        for _ in 0..15 {
            let before = pair.clone();
            let (steps, fill) = (pair.rng.usize(..1500), [0.0, 0.6, 1.0][pair.rng.usize(..3)]);
            pair.churn(steps, fill, now);
            now += pair.rng.i64(0..60);
            pair.expire(Millis(now));
            pair.compare();
            before.compare();
        }
    }
}

#[test]
fn a_table_that_is_built_whole_acts_like_one_that_grew() {
    for seed in 0..12 {
        let mut pair = Pair::new(seed);
        pair.churn(1 << seed, 1.0, 0);
        let records: Vec<_> = pair.table.iter().collect();
        let built: RecordTable = records.iter().copied().collect();
        assert_eq!(built.expiring, pair.table.expiring);
        for repeated in [records[0], records[records.len() - 1]] {
            let mut builder = TableBuilder::default();
            let pushed = records.iter().chain(&[repeated; 2]).try_for_each(|&it| builder.push(it));
            assert!(pushed.and_then(|()| builder.finish()).is_err());
        }
        pair.table = built;
        pair.compare();
        pair.expire(Millis(50));
        pair.churn(1000, 0.3, 0);
        pair.compare();
    }
}

#[test]
fn gives_memory_back_when_emptied_in_scan_order() {
    let mut table: RecordTable = (0..20_000).map(|n| Element::Int(n).into()).collect();
    let full = table.heap_bytes();
    let names: Vec<_> = table.iter().map(|record| record.name.to_vec()).collect();
    let (most, last) = names.split_at(19_800);
    most.iter().for_each(|name| assert!(table.remove(name[..].into())));
    assert!(table.heap_bytes() < full / 10);
    last.iter().for_each(|name| assert!(table.remove(name[..].into())));
    assert_eq!((table.pages.len(), table.pages[0].segment_count()), (1, 1));
}

#[test]
fn a_scan_visits_each_lasting_record_while_the_table_grows_and_shrinks() {
    for seed in 0..16 {
        let mut pair = Pair::new(seed);
        pair.churn(15 << (seed / 2), 1.0, 0);
        let mut unseen: BTreeSet<_> = pair.model.keys().cloned().collect();
        let mut cursor = 0;
        loop {
            let count = pair.rng.usize(1..30);
            cursor = pair.table.scan(cursor, count, |r| _ = unseen.remove(&r.name.to_vec()));
            if cursor == 0 {
                break;
            }
            for name in pair.churn(40, [0.05, 0.95][seed as usize % 2], 0) {
                unseen.remove(&name);
            }
        }
        assert!(unseen.is_empty(), "seed {seed}");
    }
}

#[test]
fn every_record_is_drawn_about_equally_often() {
    let mut pair = Pair::new(1);
    pair.churn(200, 1.0, 0);
    let mut draws = BTreeMap::<_, u32>::new();
    for _ in 0..400 * pair.table.len() {
        *draws.entry(pair.table.random(&mut pair.rng).unwrap().name.to_vec()).or_default() += 1;
    }
    assert!(draws.keys().eq(pair.model.keys()));
    assert!(draws.values().all(|count| (300..500).contains(count)), "{:?}", draws.values());
}
