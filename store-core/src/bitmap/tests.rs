//! Each operation against the same done one bit at a time.

use fastrand::Rng;

use super::*;

/// Random, or nearly all zeros or ones, with a length on either side of the blocks' sizes.
fn bitmap(rng: &mut Rng) -> Vec<u8> {
    let longest = [3, 40, 1100, 16_000][rng.usize(..4)];
    let mut bytes = vec![[0, u8::MAX][rng.usize(..2)]; rng.usize(..longest)];
    if rng.bool() {
        rng.fill(&mut bytes);
    } else if !bytes.is_empty() {
        let offset = rng.usize(..bytes.len() * 8);
        replace(&mut bytes, offset, rng.bool());
    }
    bytes
}

#[test]
fn counts_and_finds_bits_in_any_range() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..300 {
        let bytes = bitmap(rng);
        let bits = rng.usize(..=bytes.len() * 3)..rng.usize(..=bytes.len() * 8);
        let ones = bits.clone().filter(|&at| get(&bytes, at)).count();
        assert_eq!(count(&bytes, bits.clone()), ones);
        for bit in [false, true] {
            let first = bits.clone().find(|&at| get(&bytes, at) == bit);
            assert_eq!(position(&bytes, bits.clone(), bit), first);
        }
    }
}

#[test]
fn combines_sources_of_unequal_lengths() {
    type Rule = fn(bool, usize, usize) -> bool;
    let rules: [(Operation, Rule); _] = [
        (Operation::And, |first, set, others| first && set == others),
        (Operation::Or, |first, set, _| first || set > 0),
        (Operation::Xor, |first, set, _| first != (set % 2 == 1)),
        (Operation::Not, |first, _, _| !first),
        (Operation::Diff, |first, set, _| first && set == 0),
        (Operation::Diff1, |first, set, _| !first && set > 0),
        (Operation::AndOr, |first, set, _| first && set > 0),
        (Operation::One, |first, set, _| usize::from(first) + set == 1),
    ];
    let rng = &mut Rng::with_seed(2);
    for (operation, rule) in rules.repeat(25) {
        let first = bitmap(rng);
        let others: Vec<_> = (0..rng.usize(..4)).map(|_| bitmap(rng)).collect();
        let mut others: Vec<_> = others.iter().map(Vec::as_slice).collect();
        let mut result = vec![0x5a; others.iter().fold(first.len(), |len, it| len.max(it.len()))];
        operation.combine(&first, &mut others, &mut result);
        for at in (0..result.len() * 8).step_by(7) {
            let set = others.iter().filter(|other| get(other, at)).count();
            assert_eq!(get(&result, at), rule(get(&first, at), set, others.len()), "{operation:?}");
        }
    }
}

#[test]
fn a_field_holds_its_value_and_leaves_its_neighbours() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..2000 {
        let Some(field) = Field::new(rng.usize(..66), rng.bool()) else { continue };
        let (offset, value) = (rng.usize(..=160 - field.bits()), rng.i64(field.range()));
        let mut bytes = [0; 20].map(|_| rng.u8(..));
        let mut model = bytes;
        for bit in 0..field.bits() {
            replace(&mut model, offset + field.bits() - 1 - bit, value >> bit & 1 == 1);
        }
        field.set(&mut bytes, offset, value);
        assert_eq!((bytes, field.get(&bytes, offset)), (model, value));
    }
}

#[test]
fn a_value_past_a_field_wraps_saturates_or_fails() {
    for (bits, is_signed, value, wrapped, nearest) in [
        (8, false, 256, 0, 255),
        (8, false, -1, 255, 0),
        (8, true, 128, -128, 127),
        (1, true, -2, 0, -1),
        (63, false, 1 << 63, 0, i64::MAX),
        (64, true, -(1 << 63) - 1, i64::MAX, i64::MIN),
    ] {
        let field = Field::new(bits, is_signed).unwrap();
        let outcomes = [Overflow::Wrap, Overflow::Saturate, Overflow::Fail];
        assert_eq!(outcomes.map(|it| field.fit(value, it)), [Some(wrapped), Some(nearest), None]);
        assert_eq!(outcomes.map(|it| field.fit(nearest.into(), it)), [Some(nearest); 3]);
    }
}
