//! Hashes in a keyspace against plain lists of fields, as they grow, shrink and expire.

use fastrand::Rng;

use super::*;
use crate::{Access, Expired, Key, Keyspace};

type Owned = (Vec<u8>, Vec<u8>, Option<Millis>);

/// The fields in the order that a small hash promises.
#[derive(Clone, Default)]
struct Model(Vec<Owned>);

impl Model {
    fn position(&self, name: &[u8]) -> Option<usize> {
        self.0.iter().position(|field| field.0 == name)
    }

    fn set_deadline(&mut self, index: usize, deadline: Option<Millis>) {
        if deadline.or(self.0[index].2).is_some() {
            let (name, value, _) = self.0.remove(index);
            let is_earlier =
                |other: &Owned| deadline.is_none_or(|new| other.2.is_some_and(|other| other < new));
            self.0.insert(self.0.partition_point(is_earlier), (name, value, deadline));
        }
    }

    #[track_caller]
    fn compare(&self, entry: Option<&Entry>) {
        let Some(entry) = entry else { return assert!(self.0.is_empty()) };
        let hash = entry.hash().unwrap();
        let owned = |field: Field<'_>| (field.name.to_vec(), field.value.to_vec(), field.deadline);
        let (mut got, mut expected) = (hash.iter().map(owned).collect::<Vec<_>>(), self.0.clone());
        if hash.stage() == HashStage::Outgrown {
            got.sort();
            expected.sort();
        }
        assert_eq!((hash.len(), &got), (expected.len(), &expected));
        assert!(!got.is_empty());
        assert!(
            got.iter().all(|field| hash.get(field.0[..].into()).map(owned).as_ref() == Some(field))
        );
        assert_eq!(entry.field_deadline().is_some(), got.iter().any(|field| field.2.is_some()));
    }
}

fn text(number: u32, padding: usize) -> Vec<u8> {
    if number.is_multiple_of(3) { format!("{number}") } else { format!("t{number:padding$}") }
        .into()
}

fn forget_expired(access: &mut Access<'_>, keys: &[Key<'_>], models: &mut [Model]) {
    let now = access.now();
    for (_, expired) in access.take_expired() {
        let Expired::Fields(fields) = expired else { panic!("no key has a deadline") };
        let index = keys.iter().position(|key| fields.key() == key.name().into()).unwrap();
        for name in fields.names() {
            let position = models[index].position(&name.to_vec()).unwrap();
            assert!(models[index].0.remove(position).2.unwrap().is_due(now));
        }
    }
}

fn change(hash: &mut HashMut<'_>, model: &mut Model, name: &[u8], now: Millis, rng: &mut Rng) {
    let position = model.position(name);
    assert!(position.and_then(|at| model.0[at].2).is_none_or(|deadline| !deadline.is_due(now)));
    let deadline = rng.bool().then(|| Millis(now.0 + rng.i64(0..40)));
    match rng.u8(..8) {
        0 | 1 => {
            let removed = hash.remove(name.into(), |value| value.to_vec());
            assert_eq!(removed, position.map(|at| model.0.remove(at).1));
        }
        2 => {
            let is_allowed = rng.bool();
            let outcome = hash.set_deadline_if(name.into(), deadline, |old| {
                assert_eq!(old, model.0[position.unwrap()].2);
                is_allowed
            });
            assert_eq!(outcome, position.map(|_| is_allowed));
            position.filter(|_| is_allowed).inspect(|&at| model.set_deadline(at, deadline));
        }
        3 => hash.expect_deadlines(),
        choice => {
            let padding = if rng.u8(..) == 0 { rng.usize(..5000) } else { rng.usize(..20) };
            let value = text(rng.u32(..1000), padding);
            let rule = if choice == 4 { FieldDeadline::Keep } else { FieldDeadline::Set(deadline) };
            assert_eq!(hash.set_all(&[[name, &value]], rule), position.is_none().into());
            let at = position.unwrap_or_else(|| {
                model.0.push((name.to_vec(), Vec::new(), None));
                model.0.len() - 1
            });
            model.0[at].1 = value;
            if choice != 4 {
                model.set_deadline(at, deadline);
            }
        }
    }
}

#[test]
fn acts_like_a_list_of_fields_that_expire() {
    for seed in 0..24 {
        let (keyspace, mut rng) = (Keyspace::new(1), Rng::with_seed(seed));
        let limits = HashLimits { max_len: [2, 10, 512][seed as usize % 3], max_element_bytes: 64 };
        let names = [2, 20, 200][seed as usize / 3 % 3];
        let keys = [&b"a"[..], b"7", b"another"].map(|name| keyspace.key(name));
        let mut models = [const { Model(Vec::new()) }; 3];
        let (mut access, shard) = (keyspace.access(), keyspace.shards().next().unwrap());
        access.lock_shard(shard);
        for round in 0..20 {
            let now = Millis(round * 10);
            access.set_now(now);
            let (copy, copied) = (access.peek(0, keys[0]).cloned(), models[0].clone());
            for _ in 0..rng.usize(..150) {
                let (index, name) = (rng.usize(..keys.len()), text(rng.u32(..names), 0));
                let reach = if rng.u8(..50) == 0 { Reach::All } else { Reach::Named(&[&name]) };
                access.hash_slot(0, keys[index], reach);
                forget_expired(&mut access, &keys, &mut models);
                let mut hash = access.slot(0, keys[index]).into_hash(limits).unwrap();
                change(&mut hash, &mut models[index], &name, now, &mut rng);
            }
            while keyspace.may_have_due_keys(shard, now) {
                access.expire_some(shard);
            }
            forget_expired(&mut access, &keys, &mut models);
            for (key, model) in keys.iter().zip(&models) {
                assert!(model.0.iter().all(|field| field.2.is_none_or(|at| !at.is_due(now))));
                model.compare(access.peek(0, *key));
            }
            copied.compare(copy.as_ref());
            let timed = models.iter().filter(|model| model.0.iter().any(|field| field.2.is_some()));
            let counted = access.sizes(shard).map(|(_, size)| size.with_expiring_fields);
            assert_eq!(counted.sum::<usize>(), timed.count());
        }
    }
}

#[test]
fn active_expiry_takes_a_large_hash_in_steps_and_then_its_key() {
    let keyspace = Keyspace::new(1);
    let (key, shard) = (keyspace.key(b"h"), keyspace.shards().next().unwrap());
    let mut access = keyspace.access();
    access.lock_shard(shard);
    let limits = HashLimits { max_len: 512, max_element_bytes: 64 };
    let mut hash = access.slot(0, key).into_hash(limits).unwrap();
    for number in 0..10_000 {
        hash.set_all(&[[&text(number, 0), b"v"]], FieldDeadline::Set(Some(Millis(5))));
    }
    access.set_now(Millis(6));
    access.expire_some(shard);
    let left = access.peek(0, key).unwrap().hash().unwrap().len();
    assert!((5000..10_000).contains(&left), "{left}");
    while keyspace.may_have_due_keys(shard, Millis(6)) {
        access.expire_some(shard);
    }
    assert!(access.peek(0, key).is_none());
}
