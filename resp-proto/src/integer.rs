//! Integers as Redis spells them, in length lines and in arguments alike.

/// Reads a whole slice as a canonical decimal `i64`: no `+`, spaces, leading zeros or `-0`.
///
/// Every accepted text is what printing its value gives back.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    leading_int(text).and_then(|(value, len)| (len == text.len()).then_some(value))
}

/// Reads the canonical integer that `text` starts with, and gives its length too.
#[inline(always)]
pub(crate) fn leading_int(text: &[u8]) -> Option<(i64, usize)> {
    /// No more digits than this fit an `i64`, and this many cannot overflow a `u64`.
    const MAX_DIGITS: usize = 19;

    let (start, mut magnitude) = match *text {
        [first @ b'1'..=b'9', ..] => (0, u64::from(first - b'0')),
        [b'0', ..] => return Some((0, 1)),
        [b'-', first @ b'1'..=b'9', ..] => (1, u64::from(first - b'0')),
        _ => return None,
    };
    let mut end = start + 1;
    while let Some(digit @ b'0'..=b'9') = text.get(end) {
        if end - start == MAX_DIGITS {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit - b'0');
        end += 1;
    }
    let value = match start {
        0 => i64::try_from(magnitude).ok(),
        _ => 0i64.checked_sub_unsigned(magnitude),
    };
    Some((value?, end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn stops_at_the_ends_of_the_range() {
        assert_eq!(parse_int(b"9223372036854775807"), Some(i64::MAX));
        assert_eq!(parse_int(b"-9223372036854775808"), Some(i64::MIN));
        assert_eq!(parse_int(b"9223372036854775808"), None);
        assert_eq!(parse_int(b"-9223372036854775809"), None);
        assert_eq!(parse_int(b"18446744073709551617"), None);
    }

    proptest! {
        #[test]
        fn accepts_exactly_the_texts_that_print_back(text in "[-+ ]?[0-9]{0,21}[ x]?") {
            let model = text.parse::<i64>().ok().filter(|value| value.to_string() == text);
            prop_assert_eq!(parse_int(text.as_bytes()), model);
        }
    }
}
