//! Integers as Redis spells them, in length lines and in arguments alike.

/// Reads a whole slice as a canonical decimal `i64`: no `+`, spaces, leading zeros or `-0`.
///
/// Every accepted text is what printing its value gives back.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    /// No more digits than this fit an `i64`, and this many cannot overflow a `u64`.
    const MAX_DIGITS: usize = 19;

    let (is_negative, digits) = match text {
        [b'1'..=b'9', ..] | [b'0'] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    if digits.len() > MAX_DIGITS {
        return None;
    }
    let add_digit =
        |sum: u64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    let magnitude = digits.iter().try_fold(0, add_digit)?;
    if is_negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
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
