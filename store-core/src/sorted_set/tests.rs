//! Sorted sets against a sorted vector. Leaves, branches and segments are tiny in tests, so a few
//! hundred members make a deep tree.

use std::collections::HashSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use fastrand::Rng;

use super::*;
use crate::Keyspace;

type Model = Vec<(f64, Vec<u8>)>;
const LIMITS: SortedSetLimits = SortedSetLimits { members: 20, member_bytes: 64 };

fn with_slot(test: impl FnOnce(&mut Slot<'_>)) {
    let keyspace = Keyspace::new(1);
    let (key, mut access) = (keyspace.key(b"z"), keyspace.access());
    access.lock(&[key]);
    test(&mut access.slot(0, key));
}

fn owned<'a>(members: impl Iterator<Item = Scored<'a>>) -> Model {
    members.map(|(member, score)| (score, member.to_vec())).collect()
}

fn member(rng: &mut Rng, range: usize) -> Vec<u8> {
    match rng.usize(..range) {
        0 => Vec::new(),
        n if n % 97 == 96 => format!("{n:>3000}").into(),
        n if n % 3 == 0 => (n * n).to_string().into(),
        n => format!("member:{n}").into(),
    }
}

fn score(rng: &mut Rng, style: u64, step: usize) -> f64 {
    match style % 5 {
        0 => 7.0,
        1 => rng.i32(-3..3).into(),
        2 => step as f64,
        3 => (rng.i64(..) >> rng.u32(..64)) as f64,
        _ => {
            [rng.f64(), f64::INFINITY, f64::NEG_INFINITY, 1e300, rng.i8(..).into()][rng.usize(..5)]
        }
    }
}

fn some_ranks(rng: &mut Rng, len: usize) -> Range<usize> {
    let start = rng.usize(..=len);
    start..len.min(start + rng.usize(..30))
}

fn bounds<T>(rng: &mut Rng, mut value: impl FnMut(&mut Rng) -> T) -> (Bound<T>, Bound<T>) {
    [(); 2]
        .map(|()| match rng.u8(..5) {
            0 => Unbounded,
            1 | 2 => Included(value(rng)),
            _ => Excluded(value(rng)),
        })
        .into()
}

fn check(set: SortedSet<'_>, model: &Model, rng: &mut Rng) {
    assert_eq!(owned(set.iter()), *model);
    for (rank, (score, member)) in model.iter().enumerate() {
        assert_eq!(set.rank(member[..].into()), Some((rank, *score)));
    }
    let (ranks, mut backwards) = (some_ranks(rng, model.len()), Vec::new());
    set.visit(ranks.clone(), true, |member, score| backwards.push((member, score)));
    assert_eq!(owned(backwards.into_iter().rev()), model[ranks]);

    let pick = |rng: &mut Rng| rng.choice(model).cloned().unwrap_or_default();
    let scores = bounds(rng, |rng| pick(rng).0);
    let inside: Model = model.iter().filter(|it| scores.contains(&it.0)).cloned().collect();
    assert_eq!(owned(set.range(set.ranks_by_score(scores))), inside);
    if model.is_sorted_by_key(|(_, member)| member) {
        let texts = bounds(rng, |rng| pick(rng).1);
        let inside: Model = model.iter().filter(|it| texts.contains(&it.1)).cloned().collect();
        let [min, max] = [&texts.0, &texts.1].map(|bound| bound.as_ref().map(Vec::as_slice));
        assert_eq!(owned(set.range(set.ranks_by_text(min, max))), inside);
    }
}

#[test]
fn acts_like_a_sorted_vector_and_leaves_its_clones_alone() {
    for seed in 0..15 {
        let (rng, range) = (&mut Rng::with_seed(seed), [18, 150, 1500][seed as usize % 3]);
        let (mut model, mut clone) = (Model::new(), None);
        with_slot(|slot| {
            for step in 0..4000 {
                let mut set = slot.edit_sorted_set().unwrap();
                let text = member(rng, range);
                let old = model.iter().position(|(_, other)| *other == text);
                let is_growing = step % 2000 < 1500;
                if rng.u8(..10) < if is_growing { 9 } else { 3 } {
                    let (new, old) = (score(rng, seed, step), old.map(|at| model.remove(at).0));
                    set.update(text[..].into(), LIMITS, |seen| (seen == old).then_some(new));
                    let new = (new, text);
                    model.insert(model.partition_point(|other| *other < new), new);
                } else if is_growing || rng.u8(..4) > 0 {
                    assert_eq!(
                        set.remove(text[..].into()),
                        old.map(|at| model.remove(at)).is_some()
                    );
                } else {
                    let ranks = some_ranks(rng, model.len());
                    set.remove_ranks(ranks.clone());
                    model.drain(ranks);
                }
                assert_eq!(slot.exists(), !model.is_empty());
                if step % 100 == 0 {
                    check(slot.sorted_set().unwrap().unwrap_or_default(), &model, rng);
                    let new = slot.entry().map(|entry| (entry.clone(), model.clone()));
                    if let Some((entry, model)) = std::mem::replace(&mut clone, new) {
                        check(entry.sorted_set().unwrap(), &model, rng);
                    }
                }
                if step % 1300 == 0 {
                    let mut members: Vec<_> =
                        model.iter().rev().map(|(score, text)| (text[..].into(), *score)).collect();
                    sort_scored(&mut members);
                    slot.set_sorted_set(NewSortedSet::new(&members, LIMITS));
                }
            }
        });
    }
}

fn add_numbers(slot: &mut Slot<'_>, numbers: Range<i64>) {
    let mut set = slot.edit_sorted_set().unwrap();
    numbers.for_each(|n| set.update(Element::Int(n), LIMITS, |_| Some((n * 7 % 1000) as f64)));
}

fn remove_numbers(slot: &mut Slot<'_>, numbers: Range<i64>) {
    let mut set = slot.edit_sorted_set().unwrap();
    numbers.for_each(|n| assert!(set.remove(Element::Int(n))));
}

#[test]
fn a_scan_meets_every_lasting_member_while_the_set_grows_and_shrinks() {
    with_slot(|slot| {
        add_numbers(slot, 0..300);
        let (mut cursor, mut seen) = (0, HashSet::new());
        for round in 0.. {
            let set = slot.sorted_set().unwrap().unwrap();
            cursor = set.scan(cursor, 40, |member, _| seen.extend([member.to_vec()]));
            if cursor == 0 {
                break;
            }
            [add_numbers, remove_numbers][round % 2](slot, 300..1500);
        }
        assert!((0..300).all(|n| seen.contains(n.to_string().as_bytes())));
    });
}

#[test]
fn gives_memory_back_as_it_shrinks() {
    let heap_bytes = |slot: &Slot<'_>| match slot.entry().unwrap().value() {
        Value::Object(Object::SortedSet(set)) => set.heap_bytes(),
        _ => panic!("the set is large"),
    };
    with_slot(|slot| {
        add_numbers(slot, 0..10_000);
        let full = heap_bytes(slot);
        remove_numbers(slot, 100..10_000);
        assert!(heap_bytes(slot) < full / 30, "{} of {full}", heap_bytes(slot));
    });
}
