//! A command's name as one number, so that finding the command takes no loop over its letters.

/// The length of a name, and its first and last four bytes in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NameKey {
    ends: u64,
    len: usize,
}

impl NameKey {
    #[inline(always)]
    pub fn of(name: &[u8]) -> Self {
        let ends = match (name.first_chunk(), name.last_chunk(), name) {
            (Some(&first), Some(&last), _) => {
                u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
            }
            (.., &[first, .., last]) => u32::from_le_bytes([first, name[1], last, 0]).into(),
            _ => name.first().copied().unwrap_or(0).into(),
        };
        Self { ends: to_lower_case(ends), len: name.len() }
    }

    /// Whether names with this key are all the same name.
    #[inline]
    pub fn is_whole(self) -> bool {
        self.len <= 8
    }

    /// Clients add no names, so it need not resist collisions.
    #[inline]
    pub fn hash(self) -> u64 {
        let product = (self.ends ^ self.ends >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    }
}

/// Eight bytes at once.
#[inline]
fn to_lower_case(bytes: u64) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // Each sum carries into a byte's high bit if the byte is at least that letter.
    let at_least = |letter: u8| (bytes & each(0x7f)) + each(0x80 - letter);
    let is_upper = at_least(b'A') & !at_least(b'Z' + 1) & !bytes & each(0x80);
    bytes | is_upper >> 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_have_one_key_only_if_they_differ_in_case_alone() {
        for (len, at) in (1..=8).flat_map(|len| (0..len).map(move |at| (len, at))) {
            let with = |byte: u8| [&b"m@Z[`a{_"[..at], &[byte], &b"m@Z[`a{_"[at + 1..len]].concat();
            for (a, b) in (0..=255).flat_map(|a| (0..8).map(move |bit| (a, a ^ 1 << bit))) {
                let is_same = NameKey::of(&with(a)) == NameKey::of(&with(b));
                assert_eq!(is_same, a.eq_ignore_ascii_case(&b), "{a} and {b} at {at} of {len}");
            }
        }
    }
}
