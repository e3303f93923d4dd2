//! Rounds over made-up pages, against a plain copy of the keyspace.

use std::cell::RefCell;
use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::snapshot::tests::{Contents, copy, edit, everything, keep, write};
use crate::stream::{NodeLimits, Stream, StreamId, TokenLimits};
use crate::{Bloom, Cuckoo, CuckooShape, Entry, Object, Value};

/// Each block is alone in a large page.
fn all_sparse(block: Extent) -> Option<Extent> {
    Some(Extent { bytes: 1 << 30, ..block })
}

fn run(keyspace: &Keyspace, worthwhile_bytes: usize, page_of: PageOf<'_>) -> Moves {
    let mut round = Round::new(0, worthwhile_bytes);
    while round.step(keyspace, page_of) {}
    round.take_moves()
}

/// Every block that a survey meets.
fn blocks(keyspace: &Keyspace) -> Vec<Extent> {
    let met = RefCell::new(Vec::new());
    run(keyspace, 1, &|block| {
        met.borrow_mut().push(block);
        None
    });
    met.take()
}

fn filled(rng: &mut Rng) -> Keyspace {
    let keyspace = Keyspace::new(2);
    let mut access = everything(&keyspace, 0);
    (0..2000).for_each(|_| write(&mut access, 0.9, rng));
    for (name, member) in itertools::iproduct!([b"z", b"s", b"h", b"l"], 0..500) {
        edit(&mut access, 1, name, member, true, rng);
    }
    drop(access);
    keyspace
}

#[test]
fn a_walk_meets_each_block_once_however_often_it_stops() {
    let keyspace = filled(&mut Rng::with_seed(1));
    let (met, keys) = (blocks(&keyspace), copy(&mut everything(&keyspace, 0)).len());
    assert_eq!(met.iter().map(|block| block.address).collect::<BTreeSet<_>>().len(), met.len());

    let mut access = everything(&keyspace, 0);
    let mut owned = 0;
    for shard in keyspace.shards() {
        let sum = |table: &mut crate::table::Table| table.entries().map(Entry::heap_bytes).sum();
        owned += access.tables_mut(shard).map(|(_, table)| -> usize { sum(table) }).sum::<usize>();
    }
    drop(access);
    assert!(met.iter().map(|block| block.bytes).sum::<usize>() > owned);
    let moves = run(&keyspace, 1, &all_sparse);
    assert_eq!((moves.keys_moved, moves.keys_left), (keys as u64, 0));
}

#[test]
fn nothing_moves_out_of_full_pages_or_for_too_little_gain() {
    let keyspace = filled(&mut Rng::with_seed(2));
    let before = blocks(&keyspace);
    assert_eq!(run(&keyspace, usize::MAX, &all_sparse), Moves::default());
    let moves = run(&keyspace, 0, &Some);
    assert!(moves.blocks_moved == 0 && moves.blocks_left > 0);
    assert_eq!(blocks(&keyspace), before);
}

#[test]
fn moving_changes_neither_the_keyspace_nor_a_snapshot_of_it() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let keyspace = filled(&mut rng);
        let mut access = everything(&keyspace, 0);
        let (expected, mut snapshot) = (copy(&mut access), access.start_snapshot(usize::MAX));
        drop(access);
        let (mut round, mut saved) = (Round::new(0, 1), Contents::new());
        let (mut steps, mut moved) = (0, 0);
        while let Some(next) = snapshot.next(&keyspace) {
            write(&mut everything(&keyspace, 0), 0.5, &mut rng);
            let before = (steps % 20 == 0).then(|| copy(&mut everything(&keyspace, 0)));
            let mut step = || {
                if !round.step(&keyspace, &all_sparse) {
                    moved += round.take_moves().blocks_moved;
                    round = Round::new(0, 1);
                }
            };
            (0..5).for_each(|_| step());
            keep(&mut saved, next, step);
            assert!(before.is_none_or(|before| before == copy(&mut everything(&keyspace, 0))));
            steps += 1;
        }
        assert!(saved == expected && moved > 0, "seed {seed}");
    }
}

fn objects() -> [Object; 4] {
    let mut stream = Stream::new(TokenLimits { seconds: 1, tokens: 1 });
    let mut bloom = Bloom::new(1000, 0.001, 2, true).unwrap();
    let shape = CuckooShape { bucket_size: 2, max_moves: 20, expansion: 1 };
    let mut cuckoo = Cuckoo::new(10_000, shape).unwrap();
    for number in 1..4000 {
        let (item, limits) = (number.to_string(), NodeLimits { entries: 100, bytes: 4096 });
        stream.log.add(StreamId { ms: number, seq: 0 }, &[[b"n", item.as_bytes()]], limits);
        bloom.add(item.as_bytes()).unwrap();
        cuckoo.add(item.as_bytes()).unwrap();
    }
    let string = Object::String(vec![7; 5000].into());
    [string, Object::Stream(stream.into()), Object::Bloom(bloom), Object::Cuckoo(cuckoo)]
}

#[test]
fn an_object_moves_whole_but_for_what_it_shares() {
    for (object, is_shared) in itertools::iproduct!(0..4, [false, true]) {
        let object = objects().into_iter().nth(object).unwrap();
        let (shown, _clone) = (format!("{object:?}"), is_shared.then(|| object.clone()));
        let keyspace = Keyspace::new(1);
        let key = keyspace.key(b"key");
        everything(&keyspace, 0).slot(0, key).set_object(object, None);
        let before = blocks(&keyspace);

        let moves = run(&keyspace, 1, &all_sparse);
        let stayed = before.iter().zip(blocks(&keyspace)).filter(|&(old, new)| *old == new);
        assert_eq!((stayed.count() > 0, moves.keys_moved), (is_shared, 1));
        let mut access = everything(&keyspace, 0);
        let slot = access.slot(0, key);
        let Some(Value::Object(object)) = slot.entry().map(Entry::value) else { panic!() };
        assert!(format!("{object:?}") == shown);
    }
}
