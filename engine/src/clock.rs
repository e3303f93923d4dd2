//! One time for all threads, which does not run backwards over small corrections.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use store_core::Millis;

/// A longer step back is someone setting the system clock right. Holding time still until it
/// caught up would stop every key from expiring, so follow it, as Redis does.
const LONGEST_HELD_STEP_MS: i64 = 1000;

#[derive(Default)]
pub struct Clock(CachePadded<AtomicI64>);

impl Clock {
    /// The shared time, given this thread's `reading` of the system clock. It is written at most
    /// once a millisecond, so its cache line stays shared.
    #[inline]
    pub fn advance(&self, reading: Duration) -> Millis {
        let reading = reading.as_secs() as i64 * 1000 + i64::from(reading.subsec_millis());
        let moves = |last: i64| !(0..=LONGEST_HELD_STEP_MS).contains(&(last - reading));
        let update = |last| moves(last).then_some(reading);
        Millis(
            self.0
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, update)
                .err()
                .unwrap_or(reading),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_still_over_a_small_step_back_and_follows_a_large_one() {
        let clock = Clock::default();
        let seen = [9000, 8500, 9001, 2000].map(|ms| clock.advance(Duration::from_millis(ms)).0);
        assert_eq!(seen, [9000, 9000, 9001, 2000]);
    }
}
