//! For a wait that pays only under some loads.

/// Makes attempts for as long as most of them succeed, and otherwise ever fewer.
#[derive(Default)]
pub struct Backoff {
    skips: u8,
    skipped: u8,
}

impl Backoff {
    /// Calls `succeeds`, unless this chance is to be skipped.
    pub fn attempt(&mut self, succeeds: impl FnOnce() -> bool) {
        if self.skipped < self.skips {
            self.skipped += 1;
            return;
        }
        self.skipped = 0;
        self.skips = if succeeds() { self.skips / 2 } else { self.skips.saturating_mul(2) | 1 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 100,000 chances that are taken, when attempts succeed with that probability.
    fn taken(backoff: &mut Backoff, probability: f64) -> f64 {
        let (mut rng, mut attempts) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            backoff.attempt(|| {
                attempts += 1;
                rng.f64() < probability
            });
        }
        f64::from(attempts) / 100_000.0
    }

    #[test]
    fn attempts_stop_while_most_fail_and_resume_when_they_succeed() {
        let backoff = &mut Backoff::default();
        assert!(taken(backoff, 0.0) < 0.005);
        assert!(taken(backoff, 1.0) > 0.99);
        assert!(taken(backoff, 0.3) < 0.02);
        assert!(taken(backoff, 0.9) > 0.8);
    }
}
