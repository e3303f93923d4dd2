use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::{Access, Key, Keyspace, Millis};

type Model = BTreeSet<Vec<u8>>;

const LIMITS: SetLimits = SetLimits { intset_len: 80, listpack_len: 40, member_bytes: 64 };

fn with_keys(test: impl FnOnce(&mut Access<'_>, [Key<'_>; 4])) {
    let keyspace = Keyspace::new(1);
    let (keys, mut access) = ([b"a", b"b", b"c", b"d"].map(|n| keyspace.key(n)), keyspace.access());
    access.lock(&keys);
    test(&mut access, keys);
}

/// One of `variety` texts: integers of every width, and then words, a few of them long.
fn text(rng: &mut Rng, variety: usize, integers: usize) -> Vec<u8> {
    match rng.usize(..variety) {
        n if n < integers => ((n as i64 - 9) << (n % 54)).to_string().into(),
        n if n % 50 == 0 => format!("{n:0300}").into(),
        n => format!("m{n}").into(),
    }
}

fn texts<'a>(members: impl Iterator<Item = Element<'a>>) -> Vec<Vec<u8>> {
    let mut texts: Vec<_> = members.map(Element::to_vec).collect();
    texts.sort();
    texts
}

#[track_caller]
fn assert_holds(set: Set<'_>, model: &Model) {
    assert_eq!(set.len(), model.len());
    assert!(texts(set.iter()).iter().eq(model));
    assert!(model.iter().all(|text| set.contains(text[..].into())));
    if set.encoding() == SetEncoding::IntSet {
        assert!(set.iter().is_sorted_by_key(|member| limits::as_int(&member)));
    }
}

#[test]
fn acts_like_a_set_and_leaves_its_clones_alone() {
    let shapes = [(60, 60), (200, 200), (30, 25), (70, 0), (500, 100)];
    for (seed, (variety, integers)) in shapes.into_iter().cycle().take(15).enumerate() {
        with_keys(|access, [key, ..]| {
            let (mut rng, mut model) = (Rng::with_seed(seed as u64), Model::new());
            for adds_in_ten in [8, 5, 1, 9, 0, 5] {
                let clone = (access.slot(0, key).entry().cloned(), model.clone());
                let mut set = access.slot(0, key).edit_set(LIMITS).unwrap();
                for _ in 0..variety {
                    let text = text(&mut rng, variety, integers);
                    assert_eq!(set.view().contains(text[..].into()), model.contains(&text));
                    if rng.u32(..10) < adds_in_ten {
                        assert_eq!(set.add(&[&text, &text]), usize::from(model.insert(text)));
                    } else if rng.bool() {
                        assert_eq!(set.remove(text[..].into()), model.remove(&text));
                    } else {
                        let has_any = !model.is_empty();
                        let take = |member: Element<'_>| assert!(model.remove(&member.to_vec()));
                        assert_eq!(set.pop(&mut rng, take), has_any);
                    }
                }
                assert_holds(set.view(), &model);
                assert_eq!(access.slot(0, key).exists(), !model.is_empty());
                if let (Some(entry), model) = clone {
                    assert_holds(entry.set().unwrap(), &model);
                }
            }
        });
    }
}

#[test]
fn sets_of_any_forms_combine_as_their_models_do() {
    for seed in 0..60 {
        with_keys(|access, keys| {
            let mut rng = Rng::with_seed(seed);
            let [a, b, c] = [0, 1, 2].map(|index| {
                let variety = [10, 49, 150][rng.usize(..3)];
                let model: Model =
                    (0..rng.usize(..2 * variety)).map(|_| text(&mut rng, variety, 10)).collect();
                let texts: Vec<_> = model.iter().collect();
                access.slot(0, keys[index]).edit_set(LIMITS).unwrap().add(&texts);
                (access.slot(0, keys[index]).entry().cloned(), model)
            });
            let sets = [&a, &b, &c]
                .map(|(entry, _)| entry.as_ref().map_or_else(Set::default, |e| e.set().unwrap()));
            let shared = &(&a.1 & &b.1) & &c.1;
            for limit in [3, usize::MAX] {
                assert_eq!(
                    Combination::intersection_len(&mut { sets }, limit),
                    shared.len().min(limit)
                );
            }
            for (outcome, model) in [
                (Combination::intersection(&mut { sets }, LIMITS), shared),
                (Combination::union(&sets, LIMITS), &(&a.1 | &b.1) | &c.1),
                (Combination::difference(sets[0], &sets[1..], LIMITS), &(&a.1 - &b.1) - &c.1),
            ] {
                assert!(texts(outcome.members().iter().copied()).iter().eq(&model));
                if let Some(set) = outcome.into_set() {
                    access.slot(0, keys[3]).store_set(set, None);
                    assert_holds(access.slot(0, keys[3]).set().unwrap().unwrap(), &model);
                }
            }
        });
    }
}

#[test]
fn any_member_can_be_drawn_and_a_deadline_outlives_every_form() {
    with_keys(|access, [key, ..]| {
        let mut rng = Rng::with_seed(1);
        let numbered = |prefix: &str, count| (0..count).map(|n| format!("{prefix}{n}")).collect();
        let batches: [Vec<String>; 3] = [numbered("", 5), numbered("a", 5), numbered("b", 70)];
        for (round, batch) in batches.into_iter().enumerate() {
            access.slot(0, key).edit_set(LIMITS).unwrap().add(&batch);
            let mut slot = access.slot(0, key);
            assert_eq!(slot.deadline(), (round > 0).then_some(Millis(5)));
            slot.set_deadline(Some(Millis(5)));
            let set = slot.set().unwrap().unwrap();
            let drawn: Model = (0..1000).map(|_| set.random(&mut rng).unwrap().to_vec()).collect();
            assert_holds(set, &drawn);
        }
    });
}
