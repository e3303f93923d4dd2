//! Reading doubles in the forms that C's `strtod` takes: decimal, hexadecimal and infinities.

use resp_proto::parse_int;
use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use crate::error::until_nul;

/// Reads a whole slice, as for a score. It refuses spaces, NaN, and a number that rounds to zero
/// or infinity without being one.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    match parse_int(text) {
        Some(int) => Some(int as f64),
        None => read(text).and_then(|(value, is_in_range)| is_in_range.then_some(value)),
    }
}

/// Reads a bound of a range, where Redis takes more: leading space, nothing at all (as 0), anything
/// after a NUL, and numbers out of range.
#[inline]
pub fn parse_double_leniently(text: &[u8]) -> Option<f64> {
    parse_int(text).map(|int| int as f64).or_else(|| read_c_string(text).map(|(value, _)| value))
}

fn read_c_string(text: &[u8]) -> Option<(f64, bool)> {
    let text = until_nul(text);
    match text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r')) {
        Some(start) => read(&text[start..]),
        None => text.is_empty().then_some((0.0, true)),
    }
}

/// The nearest double, and whether the text is in the range of doubles.
fn read(text: &[u8]) -> Option<(f64, bool)> {
    let text = str::from_utf8(text).ok()?;
    let (value, digits, exponent_mark) =
        match text.strip_prefix(['+', '-']).unwrap_or(text).as_bytes() {
            [b'0', b'x' | b'X', digits @ ..] => (read_hexadecimal(text)?, digits, b'p'),
            [b'i' | b'I', ..] => return Some((text.parse().ok()?, true)),
            [b'n' | b'N', ..] => return None,
            digits => (text.parse().ok()?, digits, b'e'),
        };
    let mut mantissa = digits.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&exponent_mark));
    let has_underflowed = value == 0.0 && mantissa.any(|byte| !b"0.".contains(byte));
    Some((value, value.is_finite() && !has_underflowed))
}

#[cold]
fn read_hexadecimal(text: &str) -> Option<f64> {
    let exponent = if text.contains(['p', 'P']) { "" } else { "p0" };
    let read = Double::from_str_r(&[text, exponent].concat(), Round::NearestTiesToEven).ok()?;
    Some(f64::from_bits(read.value.to_bits() as u64))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn scores_are_strict_and_bounds_are_lenient() {
        let both =
            |text: &str| [parse_double, parse_double_leniently].map(|it| it(text.as_bytes()));
        let infinity = f64::INFINITY;
        for (text, value) in [
            ("+1", 1.0),
            (".5", 0.5),
            ("5.", 5.0),
            ("0e999999", 0.0),
            ("-Infinity", -infinity),
            ("-0X1.8", -1.5),
            ("0x1p-1074", 5e-324),
        ] {
            assert_eq!(both(text), [Some(value); 2], "{text}");
        }
        for (text, value) in
            [("", 0.0), (" 1", 1.0), ("1\0x", 1.0), ("1e400", infinity), ("0xep-1090", 0.0)]
        {
            assert_eq!(both(text), [None, Some(value)], "{text}");
        }
        for text in [" ", "1 ", "-nan", "1e", ".", "+-1", "infi", "0x", "0x1p"] {
            assert_eq!(both(text), [None; 2], "{text}");
        }
    }

    proptest! {
        #[test]
        fn odd_hexadecimal_is_a_number_or_refused(text in "-?0x[0-9a-f.]{0,40}(p[-+]?[0-9]{0,25})?") {
            prop_assert!(!parse_double_leniently(text.as_bytes()).is_some_and(f64::is_nan));
        }
    }
}
