//! What is written comes back the same.

use fastrand::Rng;
use persist::rdb::{Limits, Payload, Version, WriteOptions, Writer, dump, dump_libraries};
use store_core::stream::{NodeLimits, Stream, StreamId};
use store_core::{Cuckoo, CuckooShape, Entry, Filter, Keyspace, NewValue, Saved, Stamp};

use crate::model::{contents, encoding};
use crate::samples::{TYPES, sample};
use crate::{load, restore, sealed};

#[test]
fn every_type_keeps_its_contents_and_encoding_in_a_payload() {
    let mut versions = std::collections::BTreeSet::new();
    for seed in 0..240 {
        let rng = &mut Rng::with_seed(seed);
        let len = rng.choice([1, 2, 10, 60, 129, 600]).unwrap();
        let entry = sample(rng, seed as usize, len);
        let (payload, version) = (dump(&entry, rng.bool()), Version::needed_by(&entry).number());
        assert!(payload == sealed(&payload[..payload.len() - 10], version), "seed {seed}");
        let back = restore(&payload).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(contents(&back) == contents(&entry), "seed {seed}");
        // Redis leaves the compact form of a list by an estimate, and returns to it on loading.
        if entry.list().is_err() || len < 3 {
            assert_eq!(encoding(&back), encoding(&entry), "seed {seed}");
        }
        versions.insert(version);
    }
    assert_eq!(Vec::from_iter(versions), [11, 12, 13, 14]);
}

#[test]
fn a_snapshots_huge_collections_come_back() {
    let (rng, keyspace) = (&mut Rng::with_seed(1), Keyspace::new(1));
    let mut access = keyspace.access();
    access.lock_on_demand();
    let entries = [(2, 100_000), (3, 10_000), (4, 60_000)].map(|(nth, len)| sample(rng, nth, len));
    for (db, entry) in (0..).zip(&entries) {
        access.slot(db, keyspace.key(b"k")).put(entry.clone());
    }
    let mut snapshot = access.start_snapshot(1 << 20);
    access.unlock();
    let mut writer = Writer::new(Vec::new(), Version::NEWEST, WriteOptions::default()).unwrap();
    while let Some((db, saved)) = snapshot.next(&keyspace) {
        let Saved::Collection(collection) = saved else { panic!("each one is huge") };
        writer.collection(db, *collection, None).unwrap();
    }
    let records = load(&writer.finish().unwrap()).unwrap();
    assert_eq!(records.len(), 3);
    assert!(records.iter().all(|it| contents(&it.entry) == contents(&entries[it.db as usize])));
}

#[test]
fn a_table_is_built_from_any_number_of_names_but_from_none_twice() {
    for (kind, value, len) in [(2, &b""[..], 140_000u32), (4, b"\x01v", 1000)] {
        let name = |n: u32| [&[4][..], &n.to_le_bytes(), value].concat();
        let start = [&[kind, 0x80][..], &len.to_be_bytes()].concat();
        let body = [start, (1..len).flat_map(name).collect()].concat();
        let entry = restore(&sealed(&[&body[..], &name(len)].concat(), 11)).unwrap();
        let count = entry.set().map(|it| it.len()).or(entry.hash().map(|it| it.len()));
        assert_eq!(count, Ok(len as usize));
        assert!(restore(&sealed(&[body, name(1)].concat(), 11)).is_err());
    }
}

#[test]
fn counts_at_their_limits_can_go_on_and_still_be_loaded() {
    let mut stream = Stream::new(Limits::default().tokens);
    stream.log.entries_added = u64::MAX;
    stream.log.add(StreamId::MAX, &[[b"a", b"b"]], NodeLimits { entries: 0, bytes: 0 });
    let shape = CuckooShape { bucket_size: 2, max_moves: 1, expansion: 1 };
    let mut header = Cuckoo::new(8, shape).unwrap().header();
    header[..8].copy_from_slice(&(1u64 << 56).to_le_bytes());
    let mut filter = Cuckoo::from_header(&header).unwrap();
    filter.add(b"one more").unwrap();
    for value in [NewValue::stream(stream), NewValue::filter(filter)] {
        let entry = Entry::new(b"k", value, None, Stamp::default());
        assert_eq!(contents(&restore(&dump(&entry, true)).unwrap()), contents(&entry));
    }
}

#[test]
fn a_sorted_set_loads_from_members_in_any_order() {
    let rng = &mut Rng::with_seed(1);
    for (len, run) in [(3u16, 1), (129, 129), (1000, 1000), (1000, 48), (1000, 31), (1000, 1)] {
        let member = |n: u16| format!("\x04m{n:03}").into_bytes();
        let record = |n: u16| [member(n), f64::from(n / 7).to_le_bytes().into()].concat();
        let mut runs: Vec<Vec<_>> = Vec::from_iter(0..len).chunks(run).map(Vec::from).collect();
        rng.shuffle(&mut runs);
        let mut order = runs.concat();
        for _ in 0..2 {
            order.reverse();
            let mut body = [&[5][..], &(0x4000 | len).to_be_bytes()].concat();
            body.extend(order.iter().copied().flat_map(record));
            let expected = (0..len).map(|n| format!("m{n:03}={}", n / 7));
            assert!(contents(&restore(&sealed(&body, 11)).unwrap()).into_iter().eq(expected));

            // One member takes another's name, and in the second round its score too.
            let (from, to) = (3 + 13 * rng.usize(..2), 3 + 13 * rng.usize(2..len.into()));
            for copied in [5, 13] {
                body.copy_within(from..from + copied, to);
                assert!(restore(&sealed(&body, 11)).unwrap_err().to_string().contains("repeated"));
            }
        }
    }
}

#[test]
fn compression_is_used_only_where_it_pays_and_is_allowed() {
    let rng = &mut Rng::with_seed(1);
    for len in [100, 3 << 20] {
        for (bytes, is_dense) in
            [(vec![7; len], false), ((0..len).map(|_| rng.u8(..)).collect(), true)]
        {
            let entry = Entry::new(b"k", NewValue::string(&bytes), None, Stamp::default());
            let (compressed, plain) = (dump(&entry, true), dump(&entry, false));
            assert!(
                plain.len() > len
                    && if is_dense { compressed == plain } else { compressed.len() < len / 4 }
            );
            assert!(*restore(&compressed).unwrap().string().unwrap() == bytes);
        }
    }
}

#[test]
fn libraries_come_back_from_a_payload_and_values_do_not() {
    let libraries = [b"#!lua name=a".to_vec(), b"-".repeat(500)];
    let payload = dump_libraries(&libraries, true);
    assert_eq!(Payload::open(&payload).unwrap().libraries().unwrap(), libraries);
    assert!(restore(&payload).is_err());
    for nth in 0..TYPES {
        let payload = dump(&sample(&mut Rng::with_seed(1), nth, 1), true);
        assert!(Payload::open(&payload).unwrap().libraries().is_err());
    }
}
