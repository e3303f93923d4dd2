//! The slot of a key, which every node and every client of a cluster must work out alike.

use crc::{CRC_16_XMODEM, Crc, Table};

/// How many slots a cluster has.
pub const SLOTS: usize = 16_384;

const BLOCK: usize = 16;
static CRC16: Crc<u16, Table<BLOCK>> = Crc::<u16, Table<BLOCK>>::new(&CRC_16_XMODEM);

/// The slot of a key or a shard channel. If there is anything between its first `{` and the next
/// `}`, only that *hash tag* counts.
///
/// ```
/// use resp_proto::key_slot;
///
/// assert_eq!(key_slot(b"foo"), 12182);
/// assert_eq!(key_slot(b"cart:{foo}:items"), 12182);
/// ```
#[inline]
pub fn key_slot(key: &[u8]) -> u16 {
    crc16(hash_tag(key).map_or(key, |(_, tag)| tag)) % SLOTS as u16
}

/// A whole block takes no longer than four single bytes, and leading zeros leave this CRC as it is.
/// So the bytes that do not fill a block are taken from the front, and padded.
#[inline]
fn crc16(bytes: &[u8]) -> u16 {
    let (odd, blocks) = bytes.split_at(bytes.len() % BLOCK);
    let padded = match (odd.first_chunk(), odd.last_chunk()) {
        (Some(&first), Some(&last)) => {
            let first = u128::from(u64::from_be_bytes(first)) << (8 * (odd.len() - 8));
            first | u128::from(u64::from_be_bytes(last))
        }
        _ => odd.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)).into(),
    };
    let mut digest = CRC16.digest();
    if !odd.is_empty() {
        digest.update(&padded.to_be_bytes());
    }
    if !blocks.is_empty() {
        digest.update(blocks);
    }
    digest.finalize()
}

/// The slot of every key that a glob `pattern` can match, if there is just one.
pub fn pattern_slot(pattern: &[u8]) -> Option<u16> {
    let deciding = hash_tag(pattern).map_or(pattern, |(start, tag)| &pattern[..start + tag.len()]);
    (!deciding.iter().any(|byte| b"*?[\\".contains(byte))).then(|| key_slot(pattern))
}

/// With the place where it starts.
#[inline]
fn hash_tag(key: &[u8]) -> Option<(usize, &[u8])> {
    let start = memchr::memchr(b'{', key)? + 1;
    let len = memchr::memchr(b'}', &key[start..]).filter(|&len| len > 0)?;
    Some((start, &key[start..start + len]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_braces_with_something_between_them_are_a_tag() {
        assert_eq!(key_slot(b"123456789"), 0x31c3);
        let whole = |key: &str| CRC16.checksum(key.as_bytes()) % SLOTS as u16;
        for (key, hashed) in [
            ("", ""),
            ("{a}", "a"),
            ("x{a}{b}", "a"),
            ("x{}{b}", "x{}{b}"),
            ("x{{a}}", "{a"),
            ("x}{a", "x}{a"),
            ("}{a}", "a"),
        ] {
            assert_eq!(key_slot(key.as_bytes()), whole(hashed), "{key}");
        }
    }

    #[test]
    fn padding_changes_the_sum_of_no_length() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..70 {
            let bytes: Vec<_> = (0..len).map(|_| rng.u8(..)).collect();
            assert_eq!(crc16(&bytes), CRC16.checksum(&bytes), "{len}");
        }
    }

    #[test]
    fn a_pattern_has_a_slot_if_no_wildcard_comes_before_the_end_of_its_tag() {
        assert_eq!(pattern_slot(b"w_{a}_*"), Some(key_slot(b"a")));
        assert_eq!(pattern_slot(b"plain"), Some(key_slot(b"plain")));
        for pattern in ["*{a}", "{a?}", "{}*", "{a*", "\\{a}", "[x]{a}"] {
            assert_eq!(pattern_slot(pattern.as_bytes()), None, "{pattern}");
        }
    }
}
