//! The improved raw estimator of Otmar Ertl's "New cardinality estimation algorithms for
//! HyperLogLog sketches" (2017). The order of operations decides the rounding, and so the count.

use std::f64::consts::LN_2;

use super::{Histogram, MAX_RANK, REGISTERS};

pub fn count(histogram: &Histogram) -> i64 {
    let (m, top) = (REGISTERS as f64, usize::from(MAX_RANK));
    let full = m * tau(1.0 - f64::from(histogram[top]) / m);
    let sum = histogram[1..top].iter().rfold(full, |sum, &count| (sum + f64::from(count)) * 0.5);
    let empty = m * sigma(f64::from(histogram[0]) / m);
    (0.5 / LN_2 * m * m / (sum + empty)).round() as i64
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
