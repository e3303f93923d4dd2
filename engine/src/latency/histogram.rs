//! Counts of durations, in buckets whose width is at most a sixteenth of their lower edge.
//!
//! Finding a bucket is apart from counting in it, because the commands of a lap share one.

const STEP_BITS: u32 = 4;
const STEPS: u64 = 1 << STEP_BITS;

/// A range of nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Bucket(usize);

impl Bucket {
    #[inline]
    pub fn of(nanos: u64) -> Self {
        let shift = (nanos | STEPS).ilog2() - STEP_BITS;
        Self((u64::from(shift) * STEPS + (nanos >> shift)) as usize)
    }

    fn highest_nanos(self) -> u64 {
        let shift = (self.0 as u64 / STEPS).saturating_sub(1);
        ((self.0 as u64 - shift * STEPS) << shift) | ((1 << shift) - 1)
    }
}

/// It holds no more buckets than its longest duration needs.
#[derive(Debug, Clone, Default)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    #[inline]
    pub fn count(&mut self, bucket: Bucket) {
        if self.0.len() <= bucket.0 {
            self.grow(bucket.0 + 1);
        }
        self.0[bucket.0] += 1;
    }

    #[cold]
    fn grow(&mut self, buckets: usize) {
        self.0.resize(buckets.max(self.0.len()), 0);
    }

    pub fn add(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(sum, term)| *sum += term);
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The top of each bucket that is in use, and how many durations are no longer than that.
    pub fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let used = self.0.iter().enumerate().filter(|(_, count)| **count > 0);
        used.scan(0, |so_far, (bucket, count)| {
            *so_far += count;
            Some((Bucket(bucket).highest_nanos(), *so_far))
        })
    }

    /// The nanoseconds that `percent` of the durations do not exceed.
    pub fn percentile(&self, percent: f64) -> u64 {
        let wanted = (self.total() as f64 * percent / 100.0).ceil() as u64;
        self.cumulative().find(|&(_, so_far)| so_far >= wanted).map_or(0, |(nanos, _)| nanos)
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn percentiles_are_within_a_sixteenth_above_the_true_ones(
        durations in proptest::collection::vec((proptest::num::u64::ANY, 0..64), 1..50),
        percent in 0..=100u32,
    ) {
        let mut nanos: Vec<u64> = durations.iter().map(|(bits, shift)| bits >> shift).collect();
        let mut histogram = Histogram::default();
        nanos.iter().for_each(|&nanos| histogram.count(Bucket::of(nanos)));
        nanos.sort_unstable();
        let exact = nanos[(nanos.len() * percent as usize).div_ceil(100).saturating_sub(1)];
        let found = histogram.percentile(percent.into());
        proptest::prop_assert!(found >= exact && found - exact <= exact / 16);
    }
}
