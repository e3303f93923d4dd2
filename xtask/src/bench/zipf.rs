//! Keys of uneven popularity, as caches see them.

pub const ZIPF_EXPONENT: f64 = 0.99;

/// Draws rank `n` with a weight of `(n + 1)` to the power of minus the exponent.
pub struct Zipf {
    running_weights: Vec<f64>,
    rng: fastrand::Rng,
}

impl Zipf {
    pub fn new(ranks: usize, exponent: f64) -> Self {
        let running_weights = (1..=ranks).scan(0.0, |sum, rank| {
            *sum += (rank as f64).powf(-exponent);
            Some(*sum)
        });
        Self { running_weights: running_weights.collect(), rng: fastrand::Rng::with_seed(1) }
    }

    pub fn draw(&mut self) -> usize {
        let point = self.rng.f64() * self.running_weights[self.running_weights.len() - 1];
        self.running_weights.partition_point(|&sum| sum < point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_drawn_by_their_weights() {
        let (mut zipf, mut counts) = (Zipf::new(3, 1.0), [0; 3]);
        (0..110_000).for_each(|_| counts[zipf.draw()] += 1);
        assert_eq!(counts.map(|count| (count + 500) / 1000), [60, 30, 20]);
    }
}
