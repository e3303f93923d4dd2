//! Finds the heaviest names in a stream of any length, in bounded memory.
//!
//! When there are too many names the lighter half is dropped. A name that comes later may have
//! been dropped before, so it is given the benefit of that doubt when the next half is chosen.

use ahash::AHashMap;

/// A name with more than `2 / CAPACITY` of all the weight is never lost, and no weight is short by more.
const CAPACITY: usize = if cfg!(test) { 32 } else { 2048 };
/// Names that agree for this long count as one.
const NAME_BYTES: usize = 1024;

#[derive(Default)]
pub struct Heaviest {
    by_name: AHashMap<Box<[u8]>, Weight>,
    /// No name that is absent has had more.
    most_dropped: u64,
}

struct Weight {
    seen: u64,
    /// The most that it may have had before it was last taken in.
    unseen: u64,
}

impl Heaviest {
    pub fn add(&mut self, name: &[u8], weight: u64) {
        let name = &name[..name.len().min(NAME_BYTES)];
        if let Some(known) = self.by_name.get_mut(name) {
            return known.seen += weight;
        }
        if self.by_name.len() == CAPACITY {
            self.drop_lighter_half();
        }
        self.by_name.insert(name.into(), Weight { seen: weight, unseen: self.most_dropped });
    }

    /// Each name that is kept, with the weight that it has had at least.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.by_name.iter().map(|(name, weight)| (&**name, weight.seen))
    }

    fn drop_lighter_half(&mut self) {
        let at_most = |weight: &Weight| weight.seen + weight.unseen;
        let mut weights: Vec<_> = self.by_name.values().map(at_most).collect();
        let median = *weights.select_nth_unstable(CAPACITY / 2).1;
        self.by_name.retain(|_, weight| at_most(weight) > median);
        self.most_dropped = median;
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn no_weight_is_too_high_or_short_by_more_than_a_share_of_all(
        stream in proptest::collection::vec((0..200u8, 0..8u32, 0..100u64), 0..1500),
    ) {
        let (mut heaviest, mut exact) = (Heaviest::default(), [0; 200]);
        for (name, skew, weight) in stream {
            heaviest.add(&[name >> skew], weight);
            exact[usize::from(name >> skew)] += weight;
        }
        proptest::prop_assert!(heaviest.by_name.len() <= CAPACITY);
        let error = 2 * exact.iter().sum::<u64>() / CAPACITY as u64;
        for (name, exact) in (0..).zip(exact) {
            let found = heaviest.iter().find(|it| it.0 == [name]).map_or(0, |it| it.1);
            proptest::prop_assert!(found <= exact && exact - found <= error);
        }
    }
}
