//! Sketches against a plain array of registers.

use fastrand::Rng;

use super::*;
use crate::Keyspace;

fn with_slot(test: impl FnOnce(&mut Slot<'_>)) {
    let keyspace = Keyspace::new(1);
    let (key, mut access) = (keyspace.key(b"k"), keyspace.access());
    access.lock(&[key]);
    test(&mut access.slot(0, key));
}

fn union_of(slot: &Slot<'_>) -> Result<Union, SketchError> {
    let mut union = Union::default();
    union.add(slot.sketch()?.unwrap()).map(|()| union)
}

#[test]
fn both_encodings_hold_the_registers_of_the_model_and_count_within_the_error() {
    for sparse_max_bytes in [0, 300, 3000, 6000] {
        with_slot(|slot| {
            let (mut model, mut rng) = ([0; REGISTERS], Rng::with_seed(sparse_max_bytes as u64));
            for added in 1..=6000 {
                let element = rng.u64(..).to_le_bytes();
                let (index, value) = observe(&element);
                assert_eq!(
                    slot.add_to_sketch(&[&element], sparse_max_bytes),
                    Ok(model[index] < value)
                );
                model[index] = value.max(model[index]);
                let sketch = slot.sketch().unwrap().unwrap();
                let len = slot.string().unwrap().unwrap().len();
                assert!(sketch.runs().is_none() || len <= sparse_max_bytes);
                if added % 750 == 50 {
                    let union = union_of(slot).unwrap();
                    assert!(union.registers().eq(model));
                    let used = union.registers().enumerate().filter(|&(_, value)| value > 0);
                    assert!(union.used_registers().eq(used));
                    assert_eq!(sketch.count(), Ok(union.count()));
                    assert!(union.count().abs_diff(added) <= 1 + added as u64 / 40);
                }
            }
            assert!(slot.sketch().unwrap().unwrap().runs().is_none());
        });
    }
}

#[test]
fn damaged_runs_give_an_error_and_stay_as_they_were() {
    with_slot(|slot| {
        let mut rng = Rng::with_seed(2);
        let words: Vec<_> = (0..40u8).map(|number| [number]).collect();
        let elements: Vec<&[u8]> = words.iter().map(|word| &word[..]).collect();
        slot.add_to_sketch(&elements[..20], 3000).unwrap();
        let (sound, mut errors) = (slot.string().unwrap().unwrap().to_vec(), 0);
        for _ in 0..300 {
            let mut damaged = sound[..rng.usize(HEADER_BYTES + 1..=sound.len())].to_vec();
            let at = rng.usize(HEADER_BYTES..damaged.len());
            damaged[at] = rng.u8(..);
            slot.set_string(&damaged, None);
            assert_eq!(slot.sketch().unwrap().unwrap().count().err(), union_of(slot).err());
            if let Err(error) = slot.add_to_sketch(&elements[20..], rng.usize(..200)) {
                assert_eq!(error, SketchError::Corrupt);
                assert_eq!(*slot.string().unwrap().unwrap(), damaged);
                errors += 1;
            }
        }
        assert!(errors > 100);
    });
}

#[test]
fn registers_that_no_element_could_set_still_give_a_count() {
    for value in [MAX_RANK, 63] {
        let header = b"HYLL\0\0\0\0\0\0\0\0\0\0\0\x80";
        let bytes = [&header[..], &dense::pack([value; 4]).repeat(REGISTERS / 4)].concat();
        assert_eq!(Sketch::new(&bytes).unwrap().count(), Ok(i64::MAX));
        assert_eq!(Sketch::new(&bytes[..bytes.len() - 1]).err(), Some(SketchError::NotASketch));
    }
}
