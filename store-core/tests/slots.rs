//! A keyspace with slots against a plain map, through everything that walks its shards.

use std::collections::BTreeMap;

use store_core::defrag::{Extent, Round};
use store_core::eviction::{Choice, Evictor, Order, Rule};
use store_core::{Access, Arrivals, Cursor, Entry, Keyspace, Millis, Saved};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<Millis>)>;

/// Some share a lock. The first gets enough keys for several segments.
const USED_SLOTS: [u16; 8] = [0, 0, 0, 0, 1, 4, 9000, 16383];

fn slot_of(name: &[u8]) -> u16 {
    USED_SLOTS[usize::from(name[0]) % USED_SLOTS.len()]
}

fn everything(keyspace: &Keyspace) -> Access<'_> {
    let mut access = keyspace.access();
    access.lock_on_demand();
    access
}

fn write(keyspace: &Keyspace, model: &mut Model, rng: &mut fastrand::Rng) {
    let name = rng.u16(..6000).to_le_bytes().to_vec();
    let (key, mut access) = (keyspace.key(&name), keyspace.access());
    access.lock(&[key]);
    if rng.u8(..5) == 0 {
        assert_eq!(access.slot(0, key).delete(), model.remove(&name).is_some());
    } else {
        let (value, deadline) = (vec![rng.u8(..); 20], rng.bool().then(|| Millis(rng.i64(1..100))));
        access.slot(0, key).set_string(&value, deadline);
        model.insert(name, (value, deadline));
    }
}

fn filled() -> (Keyspace, Model, fastrand::Rng) {
    let keyspace = Keyspace::with_slots(4, slot_of);
    let (mut model, mut rng) = (Model::new(), fastrand::Rng::with_seed(1));
    (0..10_000).for_each(|_| write(&keyspace, &mut model, &mut rng));
    (keyspace, model, rng)
}

fn note(found: &mut Model, entry: &Entry) {
    let value = (entry.string().unwrap().to_vec(), entry.deadline());
    assert!(found.insert(entry.key().to_vec(), value).is_none());
}

#[track_caller]
fn assert_holds(keyspace: &Keyspace, model: &Model) {
    let (mut access, mut found) = (everything(keyspace), Model::new());
    let mut next = Some(Cursor::default());
    while let Some(cursor) = next {
        next = access.scan(0, keyspace.cursor(cursor.number()), 50, |it| note(&mut found, it));
    }
    assert!(found == *model);
    for slot in USED_SLOTS {
        let shard = keyspace.shard_of_slot(slot).unwrap();
        let mut names: Vec<_> = access.names(shard, 0).map(<[u8]>::to_vec).collect();
        names.sort();
        assert!(names.iter().eq(model.keys().filter(|name| slot_of(name) == slot)));
        assert_eq!(access.count(shard, 0), names.len());
    }
}

#[test]
fn a_snapshot_taken_among_writes_moves_and_a_flush_loads_into_the_right_slots() {
    let (keyspace, mut model, mut rng) = filled();
    let (expected, mut snapshot) =
        (model.clone(), everything(&keyspace).start_snapshot(usize::MAX));
    let (mut round, loaded) = (Round::new(0, 1), Keyspace::with_slots(64, slot_of));
    let (mut arrivals, mut saved) = (Arrivals::new(&loaded), 0);
    let sparse_page = |block: Extent| Some(Extent { bytes: 1 << 20, ..block });
    while let Some((db, Saved::Whole(entry))) = snapshot.next(&keyspace) {
        arrivals.push(&loaded, db, entry);
        write(&keyspace, &mut model, &mut rng);
        saved += 1;
        if saved == 500 {
            while round.step(&keyspace, &sparse_page) {}
            assert_eq!(round.take_moves().keys_moved, model.len() as u64);
            assert_holds(&keyspace, &model);
        } else if saved == 1000 {
            assert_eq!(everything(&keyspace).flush(None).keys(), std::mem::take(&mut model).len());
        }
    }
    arrivals
        .into_shards()
        .for_each(|shard| loaded.receive(shard, |_, _| panic!("a key came twice")));
    assert_holds(&loaded, &expected);
    assert_holds(&keyspace, &model);
}

#[test]
fn expiry_and_eviction_reach_every_slot() {
    let (keyspace, mut model, _) = filled();
    let (mut access, now) = (everything(&keyspace), Millis(50));
    access.set_now(now);
    for shard in keyspace.shards() {
        while keyspace.may_have_due_keys(shard, now) {
            access.expire_some(shard);
        }
    }
    access.unlock();
    model.retain(|_, (_, deadline)| !deadline.is_some_and(|at| at.is_due(now)));
    assert_holds(&keyspace, &model);

    for only_expiring in [true, false] {
        let (mut evictor, rule) =
            (Evictor::default(), Rule { order: Order::Stamp, only_expiring, samples: 1 });
        loop {
            match evictor.choose(&mut access, rule) {
                Choice::Nothing => break,
                Choice::Searching => {}
                Choice::In(shard) => {
                    access.lock_shard(shard);
                    while evictor.evict(&mut access, shard).is_some() {}
                    access.unlock();
                }
            }
        }
        model.retain(|_, (_, deadline)| only_expiring && deadline.is_none());
        assert_holds(&keyspace, &model);
    }
}
