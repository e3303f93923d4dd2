//! An entry against a plain struct, across every boundary between shapes.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn lengths() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 0..70usize, 2 => 0..600usize, 1 => 65_530..65_540usize]
}

#[test]
fn a_short_string_takes_two_bytes_more_than_its_key_and_value() {
    let entry = Entry::packed(&[1; 14], Packing::String, &[2; 32], None, Stamp::default());
    assert_eq!(entry.shape().layout().size(), 48);
    assert_eq!(size_of::<Option<Entry>>(), 8);
}

#[test]
fn packings_are_listed_in_order() {
    assert!(Packing::ALL.iter().enumerate().all(|(index, &packing)| packing as usize == index));
}

proptest! {
    #[test]
    fn acts_like_a_plain_struct(
        ops in vec((0..8u8, lengths(), any::<Option<i64>>(), 0..Packing::ALL.len()), 0..30),
    ) {
        let (mut key, mut value, mut deadline) = (Vec::new(), Vec::new(), None);
        let (mut packed_as, mut stamp) = (Some(Packing::String), Stamp::default());
        let mut entry = Entry::packed(&key, Packing::String, &value, deadline, stamp);
        for (step, (op, len, time, packing)) in ops.into_iter().enumerate() {
            let bytes: Vec<_> = (0..len).map(|at| (at + step) as u8).collect();
            let (time, packing) = (time.map(Millis), Packing::ALL[packing]);
            match op {
                0 | 1 => {
                    let object = entry.set_packed(packing, &bytes, time);
                    prop_assert_eq!(object.is_some(), packed_as.is_none());
                    (value, deadline, packed_as) = (bytes, time, Some(packing));
                }
                2 if packed_as.is_some() => {
                    value.resize(len, 0);
                    packed_as = Some(packing);
                    prop_assert!(entry.resize_packed(packing, len) == value);
                }
                3 => {
                    entry.set_deadline(time);
                    deadline = time;
                }
                4 => {
                    entry.set_key(&bytes);
                    key = bytes;
                }
                5 => {
                    stamp = Stamp::at(time.unwrap_or_default());
                    entry.set_stamp(stamp);
                }
                6 => {
                    let object = Object::String(Arc::new(bytes.clone()));
                    entry = Entry::object(&key, object, deadline, stamp);
                    (value, packed_as) = (bytes, None);
                }
                _ => entry = entry.clone(),
            }
            prop_assert!(entry.key() == key);
            prop_assert_eq!((entry.deadline(), entry.stamp()), (deadline, stamp));
            match entry.value() {
                Value::Packed(packing, bytes) => prop_assert!((Some(packing), bytes) == (packed_as, &value[..])),
                Value::Object(Object::String(bytes)) => prop_assert!(packed_as.is_none() && **bytes == value),
                Value::Object(_) => prop_assert!(false, "only strings were stored"),
            }
        }
    }
}
