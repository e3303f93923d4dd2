//! The two kinds of time that an entry carries.

/// A Unix time in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Millis(pub i64);

impl Millis {
    /// A deadline that never falls due.
    pub const NEVER: Self = Self(i64::MAX);

    /// Whether this deadline has passed. As in Redis, a key lives through its last millisecond.
    #[inline]
    pub fn is_due(self, now: Self) -> bool {
        self < now
    }
}

/// What is known of a key's use, in 24 bits. [`Tracking`](crate::Tracking) says how to read it.
///
/// ```text
/// a time       below SECONDS: a second, on a clock that wraps after 182 days
///              from there up: a tick of 16 ms, on one that wraps after 4.6 hours
/// a frequency  a minute (16 bits) | a counter (8 bits)
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(u32);

const SECONDS: i64 = 15 << 20;
const TICKS: i64 = 1 << 20;
const TICK_MS: i64 = 16;
const MINUTES: i64 = 1 << 16;
const MINUTE_MS: i64 = 60_000;

/// The milliseconds since a clock with that many `steps` showed `then`.
#[inline(always)]
fn elapsed_ms(then: i64, now: Millis, step_ms: i64, steps: i64) -> i64 {
    // Another thread may have read the time later than this one. Its keys are new, not the oldest.
    const LEAD_MS: i64 = 60_000;
    ((now.0.wrapping_sub(then * step_ms - LEAD_MS)).rem_euclid(steps * step_ms) - LEAD_MS).max(0)
}

impl Stamp {
    /// The stamp of a key that is used at `now`.
    #[inline]
    pub fn at(now: Millis) -> Self {
        Self((now.0 / 1000).rem_euclid(SECONDS) as u32)
    }

    /// Like [`Self::at`], to the tick. It must be [coarsened](Self::coarsened) before it wraps.
    #[inline]
    pub(crate) fn finely_at(now: Millis) -> Self {
        Self((SECONDS + (now.0 / TICK_MS).rem_euclid(TICKS)) as u32)
    }

    /// The stamp of a key that was last used `seconds` before `now`, or as long as a stamp can tell.
    pub fn idle_for(seconds: u64, now: Millis) -> Self {
        // Half the range leaves it three months before it wraps round to look new.
        Self::at(Millis((now.0 / 1000 - seconds.min(SECONDS as u64 / 2) as i64) * 1000))
    }

    /// The seconds from this stamp to `now`.
    pub fn idle_seconds(self, now: Millis) -> u32 {
        (self.idle_ms(now) / 1000) as u32
    }

    #[inline]
    pub(crate) fn idle_ms(self, now: Millis) -> i64 {
        match i64::from(self.0) {
            second @ ..SECONDS => elapsed_ms(second, now, 1000, SECONDS),
            tick => elapsed_ms(tick - SECONDS, now, TICK_MS, TICKS),
        }
    }

    /// The same time, to the second.
    pub(crate) fn coarsened(self, now: Millis) -> Self {
        Self::at(Millis(now.0 - self.idle_ms(now)))
    }

    /// The stamp of a key whose counter stands at `count`.
    #[inline]
    pub fn counting(count: u8, now: Millis) -> Self {
        Self(((now.0 / MINUTE_MS).rem_euclid(MINUTES) as u32) << 8 | u32::from(count))
    }

    /// The counter, and the minutes since it was set.
    #[inline]
    pub(crate) fn count_and_age(self, now: Millis) -> (u8, u32) {
        let age_ms = elapsed_ms((self.0 >> 8).into(), now, MINUTE_MS, MINUTES);
        (self.0 as u8, (age_ms / MINUTE_MS) as u32)
    }

    #[inline]
    pub(crate) fn split(self) -> (u8, u16) {
        ((self.0 >> 16) as u8, self.0 as u16)
    }

    #[inline]
    pub(crate) fn join(high: u8, low: u16) -> Self {
        Self(u32::from(high) << 16 | u32::from(low))
    }
}
