//! The CRC-64 that ends a file or a payload.

use crc_fast::{CrcAlgorithm, Digest};

use super::error::{Fault, Result};

/// Stands in place of a checksum that the writer did not work out.
pub const ABSENT: u64 = 0;

pub fn start() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Redis)
}

pub fn of(bytes: &[u8]) -> u64 {
    crc_fast::checksum(CrcAlgorithm::Crc64Redis, bytes)
}

pub fn verify(stored: [u8; 8], actual: u64) -> Result<()> {
    let stored = u64::from_le_bytes(stored);
    if stored == actual || stored == ABSENT { Ok(()) } else { Err(Fault::Checksum) }
}
