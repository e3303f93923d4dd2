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

/// When a key was last used, in seconds. Like Redis's, it has 24 bits and wraps after 194 days.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(u32);

impl Stamp {
    const MASK: u32 = (1 << 24) - 1;

    /// The stamp of a key that is used at `now`.
    #[inline]
    pub fn at(now: Millis) -> Self {
        Self((now.0 / 1000) as u32 & Self::MASK)
    }

    /// The stamp of a key that was last used `seconds` before `now`, or as long as a stamp can tell.
    pub fn idle_for(seconds: u64, now: Millis) -> Self {
        // Half the range leaves it three months before it wraps round to look new.
        let seconds = seconds.min((Self::MASK / 2).into()) as u32;
        Self(Self::at(now).0.wrapping_sub(seconds) & Self::MASK)
    }

    /// The seconds from this stamp to `now`.
    pub fn idle_seconds(self, now: Millis) -> u32 {
        Self::at(now).0.wrapping_sub(self.0) & Self::MASK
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
