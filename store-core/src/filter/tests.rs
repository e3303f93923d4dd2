use fastrand::Rng;

use super::*;
use crate::Reclaimer;

const SHAPE: CuckooShape = CuckooShape { bucket_size: 2, max_moves: 20, expansion: 1 };

fn item(number: u64) -> Vec<u8> {
    format!("item:{number}").into_bytes()
}

fn dump(filter: &impl Filter) -> Vec<Vec<u8>> {
    let (mut parts, mut offset) = (vec![filter.header()], 0);
    while let piece = filter.piece(offset)
        && !piece.is_empty()
    {
        offset += piece.len();
        parts.push(piece);
    }
    parts
}

fn restore<F: Filter>(parts: &[Vec<u8>]) -> F {
    let (mut filter, mut offset) = (F::from_header(&parts[0]).unwrap(), 0);
    for piece in &parts[1..] {
        filter.load_piece(offset, piece).unwrap();
        offset += piece.len();
    }
    filter
}

/// The share of false positives among items that no test adds.
fn error_rate(filter: &impl Filter) -> f64 {
    const TRIALS: u64 = 40_000;
    (0..TRIALS).filter(|n| filter.contains(&item(1 << 40 | n))).count() as f64 / TRIALS as f64
}

/// What Redis's manual shows for `BF.RESERVE bf 0.1 10` and `CF.RESERVE cf 8` with one item.
#[test]
fn dumps_equal_those_that_redis_publishes() {
    let mut bloom = Bloom::new(10, 0.1, 2, true).unwrap();
    bloom.add(b"item1").unwrap();
    let header =
        b"\x01\0\0\0\0\0\0\0\x01\0\0\0\x05\0\0\0\x02\0\0\0\x08\0\0\0\0\0\0\0@\0\0\0\0\0\0\0\
        \x01\0\0\0\0\0\0\0\x9a\x99\x99\x99\x99\x99\xa9?J\xf7\xd4\x9e\xde\xf0\x18@\x05\0\0\0\
        \n\0\0\0\0\0\0\0\0";
    assert_eq!(dump(&bloom), [&header[..], b"\x01\x08\0\x80\0\x04 \0"]);

    let mut cuckoo = Cuckoo::new(8, SHAPE).unwrap();
    cuckoo.add(b"item1").unwrap();
    let header = b"\x01\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\
        \x02\0\x14\0\x01\0";
    assert_eq!(dump(&cuckoo), [&header[..], b"\0\0\0\0\x07\0\0\0"]);
}

#[test]
fn a_bloom_filter_keeps_its_error_rate_and_every_item_as_it_scales() {
    for (rate, capacity, expansion, layers) in
        [(0.01, 15_000, 0, 1), (0.1, 15_000, 2, 1), (0.01, 1000, 2, 4), (0.02, 2500, 1, 6)]
    {
        let mut filter = Bloom::new(capacity, rate, expansion, true).unwrap();
        let new = (0..15_000).filter(|&n| filter.add(&item(n)).unwrap()).count();
        assert_eq!((filter.items(), filter.layers().len()), (new as u64, layers));
        assert!((0..15_000).all(|n| filter.contains(&item(n))));
        // The margin is three standard deviations of the measurement.
        let measured = error_rate(&filter);
        assert!((rate * 0.3..rate * 1.15).contains(&measured), "{measured} for {rate}");
        assert_eq!(dump(&restore::<Bloom>(&dump(&filter))), dump(&filter));
    }
}

#[test]
fn a_cuckoo_filter_errs_no_more_than_its_buckets_and_layers_allow() {
    for (capacity, bucket_size, expansion) in [(16_384, 1, 1), (32_768, 4, 0), (2048, 2, 2)] {
        let shape = CuckooShape { bucket_size, expansion, ..SHAPE };
        let mut filter = Cuckoo::new(capacity, shape).unwrap();
        (0..15_000).for_each(|n| filter.add(&item(n)).unwrap());
        assert_eq!(filter.layer_count() > 1, expansion > 0);
        // A lookup compares two buckets of each layer with one of 255 fingerprints.
        let bound = (2 * usize::from(bucket_size) * filter.layer_count()) as f64 / 255.0;
        let measured = error_rate(&filter);
        assert!((bound * 0.3..bound).contains(&measured), "{measured} against {bound}");
    }
}

#[test]
fn a_cuckoo_filter_never_denies_an_item_and_its_dump_stays_in_step() {
    let reclaimer = Reclaimer::default();
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let shape = CuckooShape {
            bucket_size: rng.u16(1..6),
            max_moves: rng.u16(1..30),
            expansion: seed as u16 % 4,
        };
        let mut filter = Cuckoo::new(rng.u64(64..600), shape).unwrap();
        let (mut copy, mut model) = (filter.clone(), Vec::new());
        for add_share in [90, 50, 20, 80, 0, 0] {
            let (frozen, frozen_dump) = (filter.clone(), dump(&filter));
            for _ in 0..600 {
                if rng.u8(..100) < add_share {
                    let item = item(rng.u64(..5000));
                    let outcome = filter.add(&item);
                    assert_eq!(copy.add(&item), outcome);
                    model.extend(outcome.is_ok().then_some(item));
                } else if !model.is_empty() {
                    let item = model.swap_remove(rng.usize(..model.len()));
                    assert!(filter.delete(&item, &reclaimer), "seed {seed}");
                    copy.delete(&item, &reclaimer);
                }
            }
            assert_eq!((dump(&frozen), dump(&copy)), (frozen_dump, dump(&filter)), "seed {seed}");
            if rng.bool() {
                filter.compact(&reclaimer);
            }
            copy = restore(&dump(&filter));
            model.sort();
            assert_eq!(filter.items(), model.len() as u64);
            for copies in model.chunk_by(|a, b| a == b) {
                assert!(filter.contains(&copies[0]), "seed {seed}");
                assert!(filter.count(&copies[0]) >= copies.len(), "seed {seed}");
            }
        }
        assert_eq!((filter.items(), filter.layer_count()), (0, 1), "seed {seed}");
    }
}

#[test]
fn deletions_alone_give_a_cuckoo_filter_s_layers_back() {
    let (mut filter, reclaimer) = (Cuckoo::new(2048, SHAPE).unwrap(), Reclaimer::default());
    (0..15_000).for_each(|n| filter.add(&item(n)).unwrap());
    assert!(filter.layer_count() >= 8);
    assert!((0..14_000).all(|n| filter.delete(&item(n), &reclaimer)));
    assert!(filter.layer_count() <= 2, "{} layers", filter.layer_count());
}

#[test]
fn a_filter_that_cannot_grow_refuses_an_item_and_stays_as_it_was() {
    fn check<F: Filter + Clone>(mut filter: F, add: fn(&mut F, &[u8]) -> Option<FilterError>) {
        let refusal = (0..100).find_map(|n| {
            let before = dump(&filter);
            add(&mut filter, &item(n)).map(|error| (error, before))
        });
        assert_eq!(refusal, Some((FilterError::Full, dump(&filter))));
    }
    check(Bloom::new(50, 0.01, 2, false).unwrap(), |filter, item| filter.add(item).err());
    let fixed = CuckooShape { expansion: 0, ..SHAPE };
    check(Cuckoo::new(64, fixed).unwrap(), |filter, item| filter.add(item).err());
}

#[test]
fn a_huge_filter_costs_little_until_it_is_used_and_a_giant_one_is_refused() {
    let mut bloom = Bloom::new(1 << 30, 0.0001, 2, true).unwrap();
    bloom.add(b"x").unwrap();
    assert!(bloom.layers()[0].bytes() > 2 << 30 && bloom.heap_bytes() < 400_000);
    assert_eq!(bloom.piece(5).len(), PIECE_BYTES);
    assert_eq!(Bloom::new(1 << 30, 1e-9, 2, true).err(), Some(FilterError::TooLarge));
    assert_eq!(Cuckoo::new(u64::MAX, SHAPE).err(), Some(FilterError::TooLarge));

    // Copies of one item fill its buckets, and so force layer after layer.
    for (capacity, expansion, layers) in [(1 << 30, 1, 4), (4, 1, MAX_LAYERS), (1024, 32768, 2)] {
        let shape = CuckooShape { bucket_size: 1, max_moves: 1, expansion };
        let mut cuckoo = Cuckoo::new(capacity, shape).unwrap();
        assert_eq!((0..).find_map(|_| cuckoo.add(b"x").err()), Some(FilterError::TooLarge));
        assert!(cuckoo.layer_count() == layers && cuckoo.heap_bytes() < 400_000);
    }
}

/// Damages `header` in many ways, and hands what still loads to `exercise`.
fn damage<F: Filter>(header: &[u8], exercise: impl Fn(&mut F)) {
    let mut rng = Rng::with_seed(7);
    assert!((0..header.len()).all(|len| F::from_header(&header[..len]).is_err()));
    let mut loaded = 0;
    for _ in 0..1500 {
        let mut header = header.to_vec();
        for _ in 0..rng.u8(1..3) {
            let (at, byte) = (rng.usize(..header.len()), [0, 1, 255, rng.u8(..)][rng.usize(..4)]);
            header[at..].iter_mut().take([1, 8][rng.usize(..2)]).for_each(|old| *old = byte);
        }
        if let Ok(mut filter) = F::from_header(&header) {
            assert_eq!(filter.header(), header);
            assert_eq!(filter.load_piece(usize::MAX, b"x"), Err(FilterError::PieceOutside));
            filter.load_piece(rng.usize(..40), &[rng.u8(..); 8]).ok();
            exercise(&mut filter);
            loaded += 1;
        }
    }
    assert!((50..1400).contains(&loaded), "{loaded} headers loaded");
}

#[test]
fn a_damaged_header_is_refused_or_gives_a_filter_that_works() {
    let mut bloom = Bloom::new(2, 0.01, 2, true).unwrap();
    let mut cuckoo = Cuckoo::new(4, SHAPE).unwrap();
    for n in 0..6 {
        bloom.add(&item(n)).unwrap();
        cuckoo.add(&item(n)).unwrap();
    }
    damage(&bloom.header(), |filter: &mut Bloom| {
        assert!((0..8).map(item).all(|item| filter.add(&item).is_err() || filter.contains(&item)));
    });
    damage(&cuckoo.header(), |filter: &mut Cuckoo| {
        let reclaimer = Reclaimer::default();
        assert!(filter.heap_bytes() < 200_000);
        assert!(filter.add(b"x").is_err() || filter.delete(b"x", &reclaimer));
        filter.compact(&reclaimer);
    });
}
