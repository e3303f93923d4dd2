//! Seeded runs against plain models. Chunks are tiny in tests, so that they split and merge.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::sorted::Sorted;
use super::*;
use crate::Millis;

const TOKENS: TokenLimits = TokenLimits { seconds: 1, tokens: 3 };

type Fields = Vec<[Vec<u8>; 2]>;
type Model = BTreeMap<StreamId, Fields>;

fn id(ms: u64) -> StreamId {
    StreamId { ms, seq: 0 }
}

fn plain(entry: StreamEntry<'_>) -> (StreamId, Fields) {
    let fields: Fields =
        entry.fields().map(|(name, value)| [name.to_vec(), value.to_vec()]).collect();
    assert_eq!(fields.len(), entry.field_count());
    (entry.id, fields)
}

fn random_fields(rng: &mut Rng) -> Fields {
    let names: &[&str] =
        rng.choice([&["a", "7"][..], &["a", "7"], &["a"], &["", "b", "b"]]).unwrap();
    let mut value = || match rng.u32(..8) {
        0 => (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
        1 => vec![b'x'; rng.usize(..300)],
        _ => b"usual".to_vec(),
    };
    names.iter().map(|name| [name.as_bytes().to_vec(), value()]).collect()
}

fn random_id_after(last: StreamId, rng: &mut Rng) -> StreamId {
    match rng.u32(..6) {
        0 => id(last.ms + rng.u64(1..40)),
        1 => StreamId { ms: last.ms + rng.u64(1..1 << 50), seq: u64::MAX >> rng.u32(..64) },
        _ => last.next().unwrap(),
    }
}

#[track_caller]
fn assert_holds(log: &Log, model: &Model, pivot: StreamId) {
    let owned = |(id, fields): (&StreamId, &Fields)| (*id, fields.clone());
    assert_eq!(log.len(), model.len());
    assert_eq!(log.first_id(), model.keys().next().copied().unwrap_or_default());
    assert_eq!(log.last().map(plain), model.last_key_value().map(owned));
    assert_eq!(log.get(pivot).map(plain), model.get_key_value(&pivot).map(owned));
    assert!(log.entries_from(pivot).map(plain).eq(model.range(pivot..).map(owned)));
    assert!(log.entries_back_from(pivot).map(plain).eq(model.range(..=pivot).rev().map(owned)));
}

#[test]
fn a_log_acts_like_an_ordered_map_and_its_clones_stay_as_they_were() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let limits = NodeLimits { entries: rng.usize(..6), bytes: rng.usize(..3) * 200 };
        let (mut stream, mut model, mut clones) = (Stream::new(TOKENS), Model::new(), Vec::new());
        for step in 0..400 {
            let some_id = rng.choice(model.keys()).copied().unwrap_or_default();
            let pivot = if rng.bool() { some_id } else { random_id_after(some_id, rng) };
            match rng.u32(..100) {
                0..70 => {
                    let (id, fields) =
                        (random_id_after(stream.log.last_id(), rng), random_fields(rng));
                    let texts: Vec<_> = fields.iter().map(|[a, b]| [&a[..], &b[..]]).collect();
                    stream.log.add(id, &texts, limits);
                    model.insert(id, fields);
                }
                70..94 => assert_eq!(stream.log.delete(pivot), model.remove(&pivot).is_some()),
                94..97 => stream.log.set_last_id(model.keys().last().copied().unwrap_or_default()),
                97 => clones.push((stream.clone(), model.clone(), pivot)),
                _ => {
                    let keep = model.range(pivot..).count();
                    let threshold =
                        if rng.bool() { Threshold::MaxLen(keep) } else { Threshold::MinId(pivot) };
                    let (is_approximate, references) = (rng.bool(), References::Keep);
                    let trim = Trim { threshold, is_approximate, limit: usize::MAX, references };
                    (0..stream.trim(trim).count).for_each(|_| _ = model.pop_first());
                    assert!(model.len() == keep || is_approximate && model.len() > keep);
                }
            }
            if step % 8 == 0 {
                assert_holds(&stream.log, &model, pivot);
            }
        }
        for (clone, model, pivot) in clones {
            assert_holds(&clone.log, &model, pivot);
        }
        let (threshold, references) = (Threshold::MinId(StreamId::MAX), References::Delete);
        stream.trim(Trim { threshold, is_approximate: false, limit: usize::MAX, references });
        assert_eq!((stream.log.block_count(), stream.log.block_bytes()), (0, 0));
    }
}

#[test]
fn a_stream_that_is_kept_short_stays_small() {
    let (mut stream, limits) = (Stream::new(TOKENS), NodeLimits { entries: 100, bytes: 4096 });
    for ms in 1..1000 {
        stream.log.add(id(ms), &[[b"name", &[b'x'; 30]]], limits);
        let (threshold, references) = (Threshold::MaxLen(3), References::Keep);
        stream.trim(Trim { threshold, is_approximate: false, limit: usize::MAX, references });
        assert!(stream.log.block_bytes() < 600, "{stream:?}");
    }
}

#[test]
fn sorted_chunks_act_like_an_ordered_set_and_give_memory_back() {
    let rng = &mut Rng::with_seed(1);
    let (mut sorted, mut model) = (Sorted::<StreamId>::default(), BTreeSet::new());
    for adds_in_ten in [9, 1, 8, 0, 0] {
        let (clone, model_then) = (sorted.clone(), model.clone());
        for _ in 0..1500 {
            let key = id(rng.u64(..400));
            if rng.u32(..10) >= adds_in_ten {
                assert_eq!(sorted.remove(key), model.take(&key));
            } else if model.insert(key) {
                sorted.insert(key);
            }
            assert_eq!((sorted.len(), sorted.below(key)), (model.len(), model.range(..key).last()));
            assert!(sorted.iter_from(key).take(20).eq(model.range(key..).take(20)));
        }
        assert!(clone.iter().eq(&model_then));
    }
    assert!(sorted.heap_bytes() <= 128 * (model.len() + 1), "{sorted:?}");
}

#[test]
fn a_group_keeps_its_pending_entries_by_id_by_owner_and_by_age() {
    const NAMES: [&[u8]; 3] = [b"a", b"b", b"c"];
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        // The owner and the time of each id, in the order of the changes.
        let (mut group, mut model) =
            (Group::default(), Vec::<(StreamId, Option<&[u8]>, i64)>::new());
        for step in 1..300 {
            let id = id(if rng.bool() { step } else { rng.u64(1..=step) });
            let (name, was_pending) = (NAMES[rng.usize(..3)], model.iter().any(|it| it.0 == id));
            model.retain(|it| it.0 != id);
            match rng.u32(..10) {
                0..6 => {
                    let time = if rng.u32(..5) == 0 { rng.i64(0..30) } else { step as i64 / 10 };
                    let (owner, _) = group.consumers.greet(name, Millis(time));
                    group.assign(id, owner, Millis(time), 1);
                    model.push((id, Some(name), time));
                }
                6 => {
                    group.hand_back(id, 1);
                    model.push((id, None, 0));
                }
                _ => assert_eq!(group.acknowledge(id), was_pending),
            }
            if rng.u32(..100) == 0 {
                let removed = model.extract_if(.., |it| it.1 == Some(name)).count();
                assert_eq!(group.remove_consumer(name).unwrap_or(0), removed);
            }
            let plain = |it: Pending| {
                (it.id, it.owner.map(|owner| group.consumers[owner].name()), it.delivered.0)
            };
            let mut expected = model.clone();
            expected.sort_by_key(|&(_, owner, time)| (owner.is_some(), time));
            assert!(group.pending_oldest_first().map(plain).eq(expected.iter().copied()));
            expected.sort();
            assert_eq!(group.handed_back_count(), model.iter().filter(|it| it.1.is_none()).count());
            expected.retain(|it| it.0 >= id);
            assert!(group.pending_from(id).map(plain).eq(expected.iter().copied()));
            for consumer in group.consumers.iter() {
                let owned = expected.iter().copied().filter(|it| it.1 == Some(consumer.name()));
                assert!(group.pending_of(consumer, id).map(plain).eq(owned));
            }
        }
    }
}

#[test]
fn tokens_go_by_count_and_by_age_and_quiet_producers_are_swept_out() {
    let mut producers = Producers::new(TOKENS);
    for token in 1..=4 {
        producers.record(b"p", &[token], id(token.into()));
    }
    let mut find = |token, now| producers.find(b"p", &[token], Millis(now));
    assert_eq!([find(1, 10), find(2, 1001), find(2, 1002)], [None, Some(id(2)), None]);

    (0..100).for_each(|name| producers.record(&[name], b"t", id(5)));
    assert_eq!(producers.counts(Millis(1004)).producers, 100);
    assert_eq!(producers.counts(Millis(1005)).producers, 0);
    (0..51).for_each(|_| producers.sweep(Millis(1005)));
    assert!(producers.heap_bytes() < 100);
}
