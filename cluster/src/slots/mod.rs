//! The 16,384 slots that keys are spread over, sets of them, and who owns which.

mod map;
mod set;

use crc_fast::CrcAlgorithm::Crc16Xmodem;
pub use map::SlotMap;
pub use set::SlotSet;

/// A number below [`SLOTS`].
pub type Slot = u16;

/// How many slots there are.
pub const SLOTS: Slot = 16384;

/// The slot of a key or a shard channel. If its first braces hold anything, only that counts.
pub fn key_slot(key: &[u8]) -> Slot {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?])
    });
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc_fast::checksum(Crc16Xmodem, hashed) as Slot % SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_braces_count_and_only_if_they_hold_something() {
        let slot = |key: &str| key_slot(key.as_bytes());
        assert_eq!([slot(""), slot("a"), slot("123456789")], [0, 15495, 0x31c3]);
        for key in ["{a}", "x{a}y{b}", "}{a}}"] {
            assert_eq!(slot(key), slot("a"), "{key}");
        }
        assert_eq!(slot("{{a}}"), slot("{a"));
        assert_ne!(slot("{}{a}"), slot("a"));
        assert_ne!(slot("{}{a}"), slot(""));
    }
}
