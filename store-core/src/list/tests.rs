use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::{Keyspace, Millis};

type Model = VecDeque<Vec<u8>>;

fn with_slot(test: impl FnOnce(&mut crate::Access<'_>, crate::Key<'_>)) {
    let keyspace = Keyspace::new(1);
    let (key, mut access) = (keyspace.key(b"list"), keyspace.access());
    access.lock(&[key]);
    test(&mut access, key);
}

fn text(rng: &mut Rng, longest: usize) -> Vec<u8> {
    match rng.u32(..200) {
        0 => vec![rng.u8(b'a'..b'c'); rng.usize(..=longest * 20)],
        1..70 => (rng.i64(..) >> rng.u32(..64)).to_string().into(),
        _ => vec![rng.u8(b'a'..b'c'); rng.usize(..=longest)],
    }
}

#[track_caller]
fn assert_holds(list: List<'_>, model: &Model) {
    let elements = || model.iter().map(|text| Element::from(&text[..]));
    assert_eq!(list.len(), model.len());
    assert!(list.iter().eq(elements()));
    assert!(list.iter_back().eq(elements().rev()));
    if let Form::Chunked(list) = list.0 {
        let bytes = elements().map(|element| element.packed_len() + limits::surplus(element));
        assert_eq!(list.listpack_bytes(), bytes.sum::<usize>());
    }
}

/// Makes one random change to both, which tends to bring their length to `goal`.
fn change(list: &mut ListMut<'_>, model: &mut Model, rng: &mut Rng, goal: usize, longest: usize) {
    let end = if rng.bool() { End::Head } else { End::Tail };
    let (new, index) = (text(rng, longest), rng.usize(..=model.len()));
    let old = model.get(index).cloned().unwrap_or_default();
    let pop = |model: &mut Model| match end {
        End::Head => model.pop_front(),
        End::Tail => model.pop_back(),
    };
    match rng.u32(..16) {
        0..4 => {
            assert_eq!(list.set(index, &new), index < model.len());
            model.get_mut(index).into_iter().for_each(|old| old.clone_from(&new));
        }
        4..6 => {
            let pivot = model.iter().position(|text| *text == old);
            assert_eq!(list.insert(&old, end, &new), pivot.is_some());
            if let Some(pivot) = pivot {
                model.insert(pivot + usize::from(end == End::Tail), new);
            }
        }
        6 => {
            let mut copies: Vec<_> = (0..model.len()).filter(|&at| model[at] == old).collect();
            if end == End::Tail {
                copies.reverse();
            }
            assert!(list.view().positions(old[..].into(), end, usize::MAX).eq(copies.clone()));
            let limit = [1, 3, usize::MAX][rng.usize(..3)];
            copies.truncate(limit);
            assert_eq!(list.remove_copies(&old, end, limit), copies.len());
            copies.sort_unstable();
            copies.into_iter().rev().for_each(|at| drop(model.remove(at)));
        }
        7..10 => {
            let mut popped = None;
            list.pop(end, |element| popped = Some(element.to_vec()));
            assert_eq!(popped, pop(model));
        }
        _ if model.len() < goal => {
            let texts: Vec<_> =
                (0..rng.usize(1..2 + goal / 16)).map(|_| text(rng, longest)).collect();
            assert_eq!(list.push(end, &texts), model.len() + texts.len());
            texts.into_iter().for_each(|text| match end {
                End::Head => model.push_front(text),
                End::Tail => model.push_back(text),
            });
        }
        _ => {
            let count = rng.usize(..=model.len() - goal + 1);
            list.cut(end, count);
            (0..count).for_each(|_| drop(pop(model)));
        }
    }
}

#[test]
fn acts_like_a_deque_and_leaves_its_clones_alone() {
    let shapes = [(8, 4), (200, 30), (4000, 3), (1500, 120), (60, 3000)];
    for (seed, (most, longest)) in shapes.into_iter().cycle().take(10).enumerate() {
        with_slot(|access, key| {
            let (mut rng, mut model) = (Rng::with_seed(seed as u64), Model::new());
            let limits = ListLimits::new([-2, 5][seed % 2]);
            for goal in [most, most / 8, most, most, 0, most / 2] {
                let clone = (access.slot(0, key).entry().cloned(), model.clone());
                let mut list = access.slot(0, key).edit_list(limits).unwrap();
                for _ in 0..100 {
                    change(&mut list, &mut model, &mut rng, goal, longest);
                    let index = rng.usize(..=model.len());
                    assert_eq!(
                        list.view().get(index).map(Element::to_vec).as_ref(),
                        model.get(index)
                    );
                }
                assert_holds(list.view(), &model);
                assert_eq!(access.slot(0, key).exists(), !model.is_empty());
                if let (Some(entry), model) = clone {
                    assert_holds(entry.list().unwrap(), &model);
                }
            }
        });
    }
}

#[test]
fn a_long_list_wastes_little_and_gives_memory_back() {
    with_slot(|access, key| {
        let heap_bytes = |list: &ListMut<'_>| match list.view().0 {
            Form::Chunked(list) => list.heap_bytes(),
            Form::Packed { .. } => 0,
        };
        let mut list = access.slot(0, key).edit_list(ListLimits::new(-2)).unwrap();
        for end in [End::Head, End::Tail] {
            for _ in 0..1000 {
                list.push(end, &["twelve bytes"; 49]);
                list.push(end, &["the odd one."]);
            }
        }
        assert!(heap_bytes(&list) < 100_000 * 13 * 103 / 100, "{}", heap_bytes(&list));
        assert_eq!(list.remove_copies(b"twelve bytes", End::Head, usize::MAX), 98_000);
        assert!(heap_bytes(&list) < 2000 * 13 * 3 / 2, "{}", heap_bytes(&list));
        list.trim(1000..1010);
        assert_eq!((list.view().len(), heap_bytes(&list)), (10, 0));
    });
}

#[test]
fn the_deadline_outlives_a_change_of_form() {
    with_slot(|access, key| {
        let limits = ListLimits::new(4);
        access.slot(0, key).edit_list(limits).unwrap().push(End::Tail, &["a"]);
        access.slot(0, key).set_deadline(Some(Millis(5)));
        access.slot(0, key).edit_list(limits).unwrap().push(End::Tail, &["b"; 4]);
        assert_eq!(access.slot(0, key).deadline(), Some(Millis(5)));
        access.slot(0, key).edit_list(limits).unwrap().trim(0..1);
        assert_eq!(access.slot(0, key).deadline(), Some(Millis(5)));
    });
}

#[test]
fn a_list_that_is_built_whole_has_each_element_at_its_index() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (len, most_bytes) in
        [(1, 40_000), (128, 20), (129, 20), (5000, 12), (3000, 90), (40, 40_000)]
    {
        let text = |n: usize| match rng.bool() {
            true => n.to_string().into_bytes(),
            false => vec![b'x'; rng.usize(..most_bytes)],
        };
        let texts: Vec<_> = (0..len).map(text).collect();
        let elements = || texts.iter().map(|text| Element::from(&text[..]));
        let mut builder = ListBuilder::new(ListLimits::new(-2));
        elements().for_each(|element| builder.push(element));
        let entry = Entry::new(b"k", builder.finish().unwrap(), None, Default::default());
        let list = entry.list().unwrap();
        assert!((0..=len).map_while(|index| list.get(index)).eq(elements()));
        assert!(list.runs().flat_map(|run| run.elements).eq(elements()));
        for ListRun { elements, len, listpack_bytes } in list.runs() {
            assert_eq!(
                (limits::listpack_bytes(elements.0), elements.count()),
                (listpack_bytes, len)
            );
        }
    }
}

#[test]
fn a_list_that_is_built_whole_wastes_little() {
    for element_bytes in [1, 12, 33, 100, 300] {
        let (text, mut builder) = (vec![b'x'; element_bytes], ListBuilder::new(ListLimits::new(4)));
        (0..30_000).for_each(|_| builder.push(Element::from(&text[..])));
        let entry = Entry::new(b"k", builder.finish().unwrap(), None, Default::default());
        let Form::Chunked(list) = entry.list().unwrap().0 else { panic!("it is packed") };
        let packed_bytes = 30_000 * (1 + element_bytes);
        assert!(list.heap_bytes() < packed_bytes * 102 / 100 + 10_000, "{element_bytes}");
    }
}
