//! Snapshots against a plain copy of the keyspace, made at the instant that they start.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use parking_lot::RwLock;

use crate::*;

/// Each key's deadline and elements.
pub(crate) type Contents = BTreeMap<(DbIndex, Vec<u8>), (Option<Millis>, BTreeSet<String>)>;

const DBS: DbIndex = 3;
const NO_CAP: usize = usize::MAX;
const HASH_LIMITS: HashLimits = HashLimits { max_len: 4, max_element_bytes: 64 };
const SET_LIMITS: SetLimits = SetLimits { intset_len: 4, listpack_len: 4, member_bytes: 64 };
const ZSET_LIMITS: SortedSetLimits = SortedSetLimits { members: 4, member_bytes: 64 };

fn show(item: impl std::fmt::Debug) -> String {
    format!("{item:?}")
}

fn elements(entry: &Entry) -> BTreeSet<String> {
    match entry.value().value_type() {
        Type::String => [show(&*entry.string().unwrap())].into(),
        Type::List => entry.list().unwrap().iter().enumerate().map(show).collect(),
        Type::Set => entry.set().unwrap().iter().map(show).collect(),
        Type::SortedSet => entry.sorted_set().unwrap().iter().map(show).collect(),
        _ => {
            entry.hash().unwrap().iter().map(|it| show((it.name, it.value, it.deadline))).collect()
        }
    }
}

pub(crate) fn copy(access: &mut Access<'_>) -> Contents {
    let mut contents = Contents::new();
    for shard in access.keyspace.shards() {
        for (db, table) in access.tables_mut(shard) {
            let item = |it: &Entry| ((db, it.key().to_vec()), (it.deadline(), elements(it)));
            contents.extend(table.entries().map(item));
        }
    }
    contents
}

/// Adds a key to `contents`, and calls `meanwhile` between the members of a collection.
pub(crate) fn keep(
    contents: &mut Contents,
    (db, saved): (DbIndex, Saved),
    mut meanwhile: impl FnMut(),
) {
    let (key, value) = match saved {
        Saved::Whole(entry) => (entry.key().to_vec(), (entry.deadline(), elements(&entry))),
        Saved::Collection(collection) => {
            let mut seen = BTreeSet::new();
            let mut see = |element| {
                assert!(seen.insert(element), "a member came twice");
                meanwhile();
                Ok::<(), Infallible>(())
            };
            let Ok(()) = match collection.members {
                Members::Hash(fields) => {
                    fields.try_for_each(|it| see(show((it.name, it.value.unwrap(), it.deadline))))
                }
                Members::Set(members) => members.try_for_each(|it| see(show(it.name))),
                Members::SortedSet(members) => members.try_for_each(|it| see(show(it))),
            };
            (collection.key.into(), (collection.deadline, seen))
        }
    };
    assert!(contents.insert((db, key), value).is_none(), "a key came twice");
}

pub(crate) fn everything(keyspace: &Keyspace, now: i64) -> Access<'_> {
    let mut access = keyspace.access();
    access.lock_on_demand();
    access.set_now(Millis(now));
    access
}

/// Adds or removes one member of the collection whose type is the first letter of its name.
pub(crate) fn edit(
    access: &mut Access<'_>,
    db: DbIndex,
    name: &[u8],
    member: u32,
    adds: bool,
    rng: &mut Rng,
) {
    let (text, soon) = (format!("m{member}"), Millis(access.now().0 + rng.i64(0..500)));
    let (member, key) = (text.as_bytes(), access.keyspace.key(name));
    let mut slot = access.slot(db, key);
    match (name[0], adds) {
        (b'z', true) => {
            let score = f64::from(rng.u16(..300));
            slot.edit_sorted_set().unwrap().update(member.into(), ZSET_LIMITS, |_| Some(score));
        }
        (b'z', false) => _ = slot.edit_sorted_set().unwrap().remove(member.into()),
        (b's', true) => _ = slot.edit_set(SET_LIMITS).unwrap().add(&[member]),
        (b's', false) => _ = slot.edit_set(SET_LIMITS).unwrap().remove(member.into()),
        (b'h', true) => {
            let deadline = FieldDeadline::Set((rng.u8(..8) == 0).then_some(soon));
            slot.into_hash(HASH_LIMITS).unwrap().set_all(&[[member, &[rng.u8(..)]]], deadline);
        }
        (b'h', false) => _ = slot.into_hash(HASH_LIMITS).unwrap().remove(member.into(), |_| ()),
        (_, true) => _ = slot.edit_list(ListLimits::new(4)).unwrap().push(End::Tail, &[member]),
        (_, false) => _ = slot.edit_list(ListLimits::new(4)).unwrap().pop(End::Head, |_| ()),
    }
}

/// One random write. The strings settle at about `fill` of those there can be.
pub(crate) fn write(access: &mut Access<'_>, fill: f32, rng: &mut Rng) {
    let (keyspace, db, adds) = (access.keyspace, rng.u32(..DBS), rng.f32() < fill);
    let [name, other] = [(); 2].map(|()| format!("k{}", rng.u32(..400)));
    let (key, other) = (keyspace.key(name.as_bytes()), keyspace.key(other.as_bytes()));
    let deadline = (rng.u8(..4) == 0).then(|| Millis(access.now().0 + rng.i64(0..50)));
    match rng.u16(..5000) {
        0 => drop(access.flush(rng.bool().then_some(db))),
        1..5 => access.swap(db, rng.u32(..DBS)),
        5..50 => keyspace.shards().for_each(|shard| access.expire_some(shard)),
        50..300 => access.slot(db, key).set_deadline(deadline),
        300..600 => access.slot(db, key).edit_string(rng.usize(1..40)).unwrap()[0] = rng.u8(..),
        600..800 => {
            if let Some(entry) = access.slot(db, key).take() {
                access.slot(rng.u32(..DBS), other).put(entry);
            }
        }
        800..1600 => {
            let name = [b"zshl"[rng.usize(..4)], rng.u8(..3)];
            edit(access, db, &name, rng.u32(..12), adds, rng);
        }
        _ if adds => access.slot(db, key).set_string(&vec![rng.u8(..); rng.usize(..3)], deadline),
        _ => _ = access.slot(db, key).delete(),
    }
}

#[test]
fn a_snapshot_is_the_keyspace_of_its_first_instant_whatever_is_written_or_abandoned() {
    for seed in 0..8 {
        let (keyspace, mut rng, mut now) = (Keyspace::new(2), Rng::with_seed(seed), 0);
        for round in 0..12 {
            let mut access = everything(&keyspace, now);
            let fill = [0.02, 0.5, 0.98][rng.usize(..3)];
            (0..rng.usize(..3000)).for_each(|_| write(&mut access, fill, &mut rng));
            let (expected, mut snapshot) = (copy(&mut access), access.start_snapshot(NO_CAP));
            drop(access);
            let keys: usize = snapshot.sizes().values().map(|size| size.keys).sum();
            assert_eq!(keys, expected.len());

            let (fill, burst) = ([0.02, 0.98][rng.usize(..2)], [2, 10, 60][rng.usize(..3)]);
            let wanted = if rng.u8(..4) == 0 { rng.usize(..=keys) } else { usize::MAX };
            let mut found = Contents::new();
            while found.len() < wanted {
                now += 1;
                let mut access = everything(&keyspace, now);
                (0..rng.usize(..burst)).for_each(|_| write(&mut access, fill, &mut rng));
                drop(access);
                let Some(next) = snapshot.next(&keyspace) else { break };
                keep(&mut found, next, || ());
            }
            let is_right = match wanted {
                usize::MAX => found == expected,
                _ => found.iter().all(|(key, value)| expected.get(key) == Some(value)),
            };
            assert!(is_right, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn a_huge_collection_stays_as_it_was_and_retains_little_while_it_is_written_to() {
    const MEMBERS: u32 = 8000;
    const CAP_BYTES: usize = 20_000;
    for name in [b"z", b"s", b"h"] {
        let (keyspace, mut rng) = (Keyspace::new(1), Rng::with_seed(1));
        // The second round starts from chunks that the first left shared.
        for round in 0..2 {
            let mut access = everything(&keyspace, 0);
            let new_members = if round == 0 { MEMBERS } else { 0 };
            (0..new_members).for_each(|member| edit(&mut access, 0, name, member, true, &mut rng));
            let (expected, mut snapshot) = (copy(&mut access), access.start_snapshot(CAP_BYTES));
            access.unlock();
            let next = snapshot.next(&keyspace).unwrap();
            assert!(matches!(next.1, Saved::Collection(_)));
            let (mut found, mut writes) = (Contents::new(), 0);
            keep(&mut found, next, || {
                if !keyspace.is_snapshot_behind() {
                    access.lock_on_demand();
                    edit(&mut access, 0, name, rng.u32(..MEMBERS), rng.u8(..4) > 0, &mut rng);
                    access.unlock();
                    writes += 1;
                }
            });
            assert!(found == expected);
            assert!((MEMBERS / 4..MEMBERS).contains(&writes), "{writes} writes got through");
        }
    }
}

#[test]
fn writers_are_told_to_wait_past_the_cap_and_readers_retain_nothing() {
    let keyspace = Keyspace::new(1);
    let names: Vec<_> = (0..100u8).map(|name| [name]).collect();
    let keys = || names.iter().map(|name| keyspace.key(name));
    let mut access = everything(&keyspace, 0);
    keys().for_each(|key| access.slot(0, key).set_string(&[1; 1000], None));
    let mut snapshot = access.start_snapshot(50_000);
    access.set_now(Millis(5000));
    keys().for_each(|key| access.slot(0, key).touch());
    assert!(!keyspace.is_snapshot_behind());

    keys().for_each(|key| access.slot(0, key).set_string(&[2; 1000], None));
    access.unlock();
    assert!(keyspace.is_snapshot_behind());
    (0..80).for_each(|_| drop(snapshot.next(&keyspace).unwrap()));
    assert!(!keyspace.is_snapshot_behind());
}

#[test]
fn a_snapshot_among_threads_that_move_money_swap_and_flush_holds_all_of_it_or_none() {
    const ACCOUNTS: u32 = 600;
    let (keyspace, gate, is_over) = (Keyspace::new(8), RwLock::new(()), AtomicBool::new(false));
    let balance =
        |entry: &Entry| i64::from_le_bytes((*entry.string().unwrap()).try_into().unwrap());
    // Balances sum to zero in each database, and an account at zero is deleted.
    let transfer = |rng: &mut Rng| {
        let (db, names) = (rng.u32(..2), [(); 2].map(|()| rng.u32(..ACCOUNTS).to_le_bytes()));
        let keys = [keyspace.key(&names[0]), keyspace.key(&names[1])];
        let (_gate, mut access) = (gate.read(), keyspace.access());
        access.lock(&keys);
        for (key, change) in keys.into_iter().zip([-1, 1]) {
            let mut slot = access.slot(db, key);
            match slot.entry().map_or(0, balance) + change {
                0 => _ = slot.delete(),
                new => slot.set_string(&new.to_le_bytes(), None),
            }
        }
    };
    let work = |seed| {
        let mut rng = Rng::with_seed(seed);
        while !is_over.load(Ordering::Relaxed) {
            (0..500).for_each(|_| transfer(&mut rng));
            let (_gate, mut access) = (gate.write(), everything(&keyspace, 0));
            match rng.u8(..4) {
                0 => drop(access.flush(None)),
                _ => access.swap(0, 1),
            }
        }
    };
    let take_snapshot = || {
        let (expected, mut snapshot) = {
            let (_gate, mut access) = (gate.write(), everything(&keyspace, 0));
            (copy(&mut access), access.start_snapshot(NO_CAP))
        };
        let (mut found, mut sums, mut rng) = (Contents::new(), [0; 2], Rng::with_seed(0));
        while let Some((db, Saved::Whole(entry))) = snapshot.next(&keyspace) {
            sums[db as usize] += balance(&entry);
            keep(&mut found, (db, Saved::Whole(entry)), || ());
            transfer(&mut rng);
        }
        sums == [0; 2] && found == expected
    };
    let all_were_right = std::thread::scope(|scope| {
        (1..3).for_each(|seed| drop(scope.spawn(move || work(seed))));
        let all_were_right = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            (0..40).all(|_| take_snapshot())
        }));
        is_over.store(true, Ordering::Relaxed);
        all_were_right
    });
    assert!(matches!(all_were_right, Ok(true)));
}
