//! The keyspace against a plain map, through its public face.

use std::collections::BTreeMap;

use store_core::{Access, Arrivals, Cursor, DbIndex, Keyspace, Millis};

type Model = BTreeMap<(DbIndex, Vec<u8>), (Vec<u8>, Option<Millis>)>;

fn scan_all(access: &mut Access<'_>) -> Model {
    let mut found = Model::new();
    for db in 0..3 {
        let mut next = Some(Cursor::default());
        while let Some(cursor) = next {
            next = access.scan(db, cursor, 5, |entry| {
                let value = (entry.string().unwrap().to_vec(), entry.deadline());
                assert!(found.insert((db, entry.key().to_vec()), value).is_none());
            });
        }
    }
    found
}

#[test]
fn acts_like_a_map_of_expiring_strings() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (keyspace, mut model) = (Keyspace::new(4), Model::new());
    let mut access = keyspace.access();
    access.lock_on_demand();
    for step in 0..20_000 {
        let now = Millis(step / 10);
        access.set_now(now);
        model.retain(|_, (_, deadline)| !deadline.is_some_and(|at| at.is_due(now)));
        let [name, other] = [(); 2].map(|()| vec![b'k'; rng.usize(..40)]);
        let (db, other_db) = (rng.u32(..3), rng.u32(..3));
        let deadline = rng.bool().then(|| Millis(now.0 + rng.i64(0..30)));
        let len = if rng.u8(..10) == 0 { rng.usize(3990..4010) } else { rng.usize(..80) };
        let id = (db, name.clone());
        let mut slot = access.slot(db, keyspace.key(&name));
        let stored = slot.string().unwrap().map(|value| (value.to_vec(), slot.deadline()));
        assert_eq!(stored.as_ref(), model.get(&id), "step {step}");
        match rng.u16(..1000) {
            0..400 => {
                slot.set_string(&vec![step as u8; len], deadline);
                model.insert(id, (vec![step as u8; len], deadline));
            }
            400..600 => {
                let (value, _) = model.entry(id).or_default();
                value.resize(value.len().max(len + 1), 0);
                value[len] = step as u8;
                slot.edit_string(len + 1).unwrap()[len] = step as u8;
            }
            600..700 => {
                slot.set_deadline(deadline);
                model.entry(id).and_modify(|(_, old)| *old = deadline);
            }
            700..800 => assert_eq!(slot.delete(), model.remove(&id).is_some()),
            800..970 => {
                // A copy shares a large string, and later edits must not show through.
                if let (Some(entry), Some(stored)) = (slot.entry().cloned(), stored) {
                    access.slot(other_db, keyspace.key(&other)).put(entry);
                    model.insert((other_db, other), stored);
                }
            }
            970..980 => {
                access.swap(db, other_db);
                let swapped = |at| {
                    if at == db {
                        other_db
                    } else if at == other_db {
                        db
                    } else {
                        at
                    }
                };
                model = model
                    .into_iter()
                    .map(|((at, key), value)| ((swapped(at), key), value))
                    .collect();
            }
            980..982 => {
                let only = rng.bool().then_some(db);
                access.flush(only);
                model.retain(|(at, _), _| only.is_some_and(|only| only != *at));
            }
            _ => {
                for shard in keyspace.shards() {
                    while keyspace.may_have_due_keys(shard, now) {
                        access.expire_some(shard);
                    }
                }
                let is_due =
                    |due| matches!(due, store_core::Expired::Key(entry) if entry.is_due(now));
                assert!(access.take_expired().all(|(_, due)| is_due(due)));
                assert!(scan_all(&mut access) == model, "step {step}");
            }
        }
    }
}

#[test]
fn a_shared_string_keeps_its_bytes_when_the_key_is_edited() {
    let keyspace = Keyspace::new(1);
    let mut access = keyspace.access();
    access.lock_on_demand();
    let mut slot = access.slot(0, keyspace.key(b"k"));
    slot.set_string(&[1; 10_000], None);
    let shared = slot.string().unwrap().unwrap().share().unwrap();
    slot.edit_string(0).unwrap()[0] = 2;
    assert_eq!((shared[0], slot.string().unwrap().unwrap()[0]), (1, 2));
}

#[test]
fn threads_that_lock_keys_in_opposite_orders_neither_deadlock_nor_lose_a_write() {
    let keyspace = Keyspace::new(64);
    let names: Vec<_> = (0..8u8).map(|name| [name]).collect();
    let keys: Vec<_> = names.iter().map(|name| keyspace.key(name)).collect();
    let grow_all = |keys: Vec<_>| {
        let mut access = keyspace.access();
        for _ in 0..1000 {
            access.lock(&keys);
            for &key in &keys {
                let mut slot = access.slot(0, key);
                let len = slot.string().unwrap().map_or(0, |value| value.len());
                slot.edit_string(len + 1).unwrap();
            }
            access.unlock();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| grow_all(keys.clone()));
        grow_all(keys.iter().rev().copied().collect());
    });
    let mut access = keyspace.access();
    access.lock(&keys);
    assert!(keys.iter().all(|&key| access.peek(0, key).unwrap().string().unwrap().len() == 2000));
}

#[test]
#[should_panic(expected = "without the lock of its shard")]
fn a_key_cannot_be_used_without_its_lock() {
    let keyspace = Keyspace::new(1);
    keyspace.access().slot(0, keyspace.key(b"k"));
}

#[test]
fn keys_that_arrive_in_bulk_are_found_expire_and_replace_their_namesakes() {
    let (source, keyspace, mut rng) =
        (Keyspace::new(1), Keyspace::new(2), fastrand::Rng::with_seed(1));
    let (mut maker, mut model) = (source.access(), Model::new());
    maker.lock_on_demand();
    // The first round builds the tables, and the second adds to them.
    for _ in 0..2 {
        let (mut arrivals, mut repeats) = (Arrivals::new(&keyspace), 0);
        for _ in 0..10_000 {
            let (db, number) = (rng.u32(..2), rng.i64(0..20_000));
            let (name, deadline) =
                (number.to_string(), (number % 3 == 0).then_some(Millis(number)));
            let mut slot = maker.slot(0, source.key(name.as_bytes()));
            slot.set_string(b"v", deadline);
            arrivals.push(&keyspace, db, slot.take().unwrap());
            repeats +=
                i32::from(model.insert((db, name.into()), (b"v".into(), deadline)).is_some());
        }
        arrivals.into_shards().for_each(|shard| keyspace.receive(shard, |_, _| repeats -= 1));
        assert_eq!(repeats, 0);
    }
    let mut access = keyspace.access();
    access.lock_on_demand();
    access.set_now(Millis(10_000));
    for shard in keyspace.shards() {
        while keyspace.may_have_due_keys(shard, access.now()) {
            access.expire_some(shard);
        }
    }
    model.retain(|_, (_, deadline)| !deadline.is_some_and(|at| at.is_due(access.now())));
    assert!(scan_all(&mut access) == model);
    assert!(model.keys().all(|(db, name)| access.peek(*db, keyspace.key(name)).is_some()));
}
