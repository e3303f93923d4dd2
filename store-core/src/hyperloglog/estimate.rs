//! The improved raw estimator of Otmar Ertl's "New cardinality estimation algorithms for
//! HyperLogLog sketches" (2017).

use std::f64::consts::LN_2;

use super::{MAX_RANK, REGISTERS};

/// All that the estimator needs to know of the registers.
#[derive(Default)]
pub struct Tally {
    /// How many are not zero.
    pub used: u16,
    /// How many hold `MAX_RANK`.
    pub full: u16,
    /// The sum of the [`weight`]s of those that are not zero.
    pub weight: u64,
}

/// Two to the power of minus `value`, in fixed point, which can be summed exactly in any order.
#[inline(always)]
pub fn weight(value: u64) -> u64 {
    1 << (MAX_RANK - 1) >> value
}

impl Tally {
    pub fn count(&self) -> i64 {
        let m = REGISTERS as f64;
        let full = m * tau(1.0 - f64::from(self.full) / m);
        let sum = (full + self.weight as f64) / weight(0) as f64;
        let empty = m * sigma(1.0 - f64::from(self.used) / m);
        (0.5 / LN_2 * m * m / (sum + empty)).round() as i64
    }
}

/// The correction for the share `x` of registers that are empty.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let mut weight = 0.5;
    sum_series(x, || {
        (x, weight) = (x * x, weight * 2.0);
        x * weight
    })
}

/// The correction for the share `1 - x` of registers that are full.
fn tau(mut x: f64) -> f64 {
    if x == 0.0 {
        return 0.0;
    }
    let mut weight = 1.0;
    let sum = sum_series(1.0 - x, || {
        (x, weight) = (x.sqrt(), weight * 0.5);
        -(1.0 - x) * (1.0 - x) * weight
    });
    sum / 3.0
}

/// Adds terms until one makes no difference.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
