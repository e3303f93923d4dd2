//! What stamps record of the use of keys: when, or how often.

use crate::{Millis, Stamp};

/// What the stamps of a keyspace mean. After a change to or from [`Self::Frequency`], a key's stamp
/// is meaningless until the key is used again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tracking {
    /// The second of the last use. A hot key's cache line is then written only once a second.
    #[default]
    Seconds,
    /// The time of the last use, finely enough to order the keys of a cache that turns over in
    /// seconds. It needs [`Aging`](crate::eviction::Aging).
    Uses,
    /// Like [`Self::Uses`], for the last change.
    Changes,
    /// How often the key is used.
    Frequency(Counter),
}

impl Tracking {
    /// The stamp of a key that is created at `now`.
    #[inline]
    pub fn new_stamp(self, now: Millis) -> Stamp {
        match self {
            Self::Seconds => Stamp::at(now),
            Self::Uses | Self::Changes => Stamp::finely_at(now),
            Self::Frequency(_) => Stamp::counting(Counter::START, now),
        }
    }
}

/// A count of uses in one byte, which rises ever more slowly and falls with time, as Redis's does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counter {
    /// Each step takes this many more uses than the one before.
    pub log_factor: u32,
    /// The idle minutes for each step down; 0 for none.
    pub decay_minutes: u32,
}

impl Counter {
    /// A new key starts above one that has long been idle.
    const START: u8 = 5;

    /// The count that `stamp` stands for at `now`.
    #[inline]
    pub fn read(self, stamp: Stamp, now: Millis) -> u8 {
        let (count, age_minutes) = stamp.count_and_age(now);
        let fall = age_minutes.checked_div(self.decay_minutes).unwrap_or(0);
        count.saturating_sub(fall.try_into().unwrap_or(u8::MAX))
    }

    #[inline]
    fn after_use(self, stamp: Stamp, now: Millis) -> Stamp {
        let count = self.read(stamp, now);
        let odds = u64::from(count.saturating_sub(Self::START)) * u64::from(self.log_factor);
        Stamp::counting(count.saturating_add((fastrand::u64(..=odds) == 0).into()), now)
    }
}

/// Makes the stamps of one instant.
#[derive(Default)]
pub(crate) struct Stamper {
    pub tracking: Tracking,
    now: Millis,
    /// For a new key.
    pub fresh: Stamp,
}

impl Stamper {
    #[inline]
    pub fn set_now(&mut self, now: Millis) {
        (self.now, self.fresh) = (now, self.tracking.new_stamp(now));
    }

    /// The stamp of a key that had `old` and is used.
    #[inline(always)]
    pub fn after_use(&self, old: Stamp) -> Stamp {
        match self.tracking {
            Tracking::Seconds | Tracking::Uses => self.fresh,
            _ => self.after_untimed_use(old),
        }
    }

    #[inline(never)]
    fn after_untimed_use(&self, old: Stamp) -> Stamp {
        match self.tracking {
            Tracking::Frequency(counter) => counter.after_use(old, self.now),
            _ => old,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const DAY_MS: i64 = 86_400_000;

    proptest! {
        #[test]
        fn a_time_is_read_back_wherever_the_clocks_wrap(
            then in 0..1i64 << 42,
            soon in 0..DAY_MS / 6,
            late in 0..180 * DAY_MS,
        ) {
            let fine = Tracking::Uses.new_stamp(Millis(then));
            prop_assert_eq!(fine.idle_ms(Millis(then + soon)), soon + then % 16);
            prop_assert_eq!(fine.idle_ms(Millis(then - 2000)), 0);
            let (coarse, now) = (fine.coarsened(Millis(then + soon)), then + late);
            let second = (then - then % 16) / 1000;
            prop_assert_eq!(i64::from(coarse.idle_seconds(Millis(now))), now / 1000 - second);
        }
    }

    #[test]
    fn a_counter_rises_with_the_root_of_the_uses_and_falls_with_time() {
        fastrand::seed(1);
        let (counter, now) = (Counter { log_factor: 10, decay_minutes: 2 }, Millis(DAY_MS));
        let new = Tracking::Frequency(counter).new_stamp(now);
        let after = |uses| (0..uses).fold(new, |stamp, _| counter.after_use(stamp, now));
        assert_eq!([0, 1, 500_000].map(|uses| counter.read(after(uses), now)), [5, 6, 255]);
        // Step n takes 10n + 1 uses, so 50,000 make about a hundred steps.
        assert!((90..120).contains(&counter.read(after(50_000), now)));
        let later = |minutes: i64| counter.read(new, Millis(now.0 + minutes * 60_000));
        assert_eq!([-1, 1, 2, 9, 600].map(later), [5, 5, 4, 1, 0]);
    }
}
