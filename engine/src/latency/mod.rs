//! How long things take: a histogram for each command, and a record of the slowest moments.

mod histogram;
mod spikes;

pub use histogram::{Bucket, Histogram};
pub use spikes::{Series, Spikes};
