//! Printing doubles.
//!
//! Redis finds its digits by Grisu2, which for about one double in a thousand gives others than the
//! shortest. `lexical`'s compact writer gives the same ones.

use std::io::Write;

use arrayvec::ArrayVec;
use lexical_write_float::compact::grisu;
use resp_proto::ReplyBuf;

/// Whole numbers up to this size are printed with all their digits.
const WHOLE_MAX: u64 = 1 << 62;

/// A printed double.
pub type Text = ArrayVec<u8, 32>;

/// Replies with a double, which is a string under RESP2.
#[inline]
pub fn reply_double(out: &mut ReplyBuf, value: f64) {
    match whole(value) {
        Some(int) => out.double_text(itoa::Buffer::new().format(int)),
        None => out.double_text(print_double(value)),
    }
}

/// The text of a score: few digits, which read back as the same double.
pub fn print_double(value: f64) -> Text {
    if let Some(int) = whole(value) {
        return itoa::Buffer::new().format(int).bytes().collect();
    }
    print_with(value, |text, magnitude| {
        let (mut few, mut many) = (itoa::Buffer::new(), [0; 32]);
        let (digits, power) = match as_scaled_integer(magnitude) {
            Some((int, power)) => (few.format(int).as_bytes(), power),
            None => {
                let (len, power) = grisu(magnitude, &mut many);
                (&many[..len], power)
            }
        };
        let exponent = power + digits.len() as i32 - 1;
        if (-6..8).contains(&power) || power < 0 && exponent.abs() < 4 {
            write_plain(text, digits, exponent);
        } else {
            write_scientific(text, digits, exponent, 1);
        }
    })
}

/// What C's `%.17g` prints.
pub fn print_17_digits(value: f64) -> Text {
    if value.abs() < 1e17 && whole(value).is_some() {
        return print_double(value);
    }
    print_with(value, |text, magnitude| {
        let mut printed = Text::new();
        write!(printed, "{magnitude:.16e}").expect("17 digits and an exponent fit");
        printed.remove(1);
        let exponent = resp_proto::parse_int(&printed[18..]).expect("an exponent follows") as i32;
        let zeros = printed[..17].iter().rev().take_while(|&&digit| digit == b'0').count();
        match exponent {
            -4..17 => write_plain(text, &printed[..17 - zeros], exponent),
            _ => write_scientific(text, &printed[..17 - zeros], exponent, 2),
        }
    })
}

/// `-0` is not whole, since an integer would lose its sign.
#[inline]
fn whole(value: f64) -> Option<i64> {
    let int = value as i64;
    ((int as f64).to_bits() == value.to_bits() && int.unsigned_abs() <= WHOLE_MAX).then_some(int)
}

/// Prices, ratings and times are whole numbers of millionths or thousandths. Gives that number
/// without its trailing zeros, and its power of ten, where Grisu2 is sure to find the same: it has
/// at most 15 digits, and lies well inside the interval that rounds to `magnitude`.
#[inline]
fn as_scaled_integer(magnitude: f64) -> Option<(u64, i32)> {
    let (scale, mut power) = match magnitude {
        1e-3..1e9 => (1_000_000, -6),
        1e9..1e12 => (1_000, -3),
        _ => return None,
    };
    // `magnitude` is `significand / 2^shift`, so `scale` is also its last place in `scaled`.
    let bits = magnitude.to_bits();
    let (significand, shift) = (bits & ((1 << 52) - 1) | 1 << 52, 1075 - (bits >> 52));
    let scaled = u128::from(significand) * scale;
    let nearest = (scaled + (1 << (shift - 1))) >> shift;
    if scaled.abs_diff(nearest << shift) > scale * 48 / 100 {
        return None;
    }
    let mut int = nearest as u64;
    while int.is_multiple_of(10) {
        (int, power) = (int / 10, power + 1);
    }
    Some((int, power))
}

/// Prints the sign and the special values, and leaves the rest to `write_magnitude`.
fn print_with(value: f64, write_magnitude: impl FnOnce(&mut Text, f64)) -> Text {
    let mut text = Text::new();
    if value.is_sign_negative() && !value.is_nan() {
        text.push(b'-');
    }
    match value.abs() {
        0.0 => text.push(b'0'),
        f64::INFINITY => append(&mut text, b"inf"),
        magnitude if magnitude.is_nan() => append(&mut text, b"nan"),
        magnitude => write_magnitude(&mut text, magnitude),
    }
    text
}

/// `exponent` is the power of ten of the first digit.
fn write_plain(text: &mut Text, digits: &[u8], exponent: i32) {
    let zeros = |count| std::iter::repeat_n(b'0', count);
    match usize::try_from(exponent) {
        Ok(last_whole) if last_whole + 1 < digits.len() => {
            append(text, &digits[..=last_whole]);
            text.push(b'.');
            append(text, &digits[last_whole + 1..]);
        }
        Ok(last_whole) => {
            append(text, digits);
            text.extend(zeros(last_whole + 1 - digits.len()));
        }
        Err(_) => {
            append(text, b"0.");
            text.extend(zeros(exponent.unsigned_abs() as usize - 1));
            append(text, digits);
        }
    }
}

fn write_scientific(text: &mut Text, digits: &[u8], exponent: i32, exponent_digits: usize) {
    write_plain(text, digits, 0);
    append(text, if exponent < 0 { b"e-" } else { b"e+" });
    let mut buffer = itoa::Buffer::new();
    let exponent = buffer.format(exponent.unsigned_abs());
    text.extend((exponent.len()..exponent_digits).map(|_| b'0'));
    append(text, exponent.as_bytes());
}

#[inline]
fn append(text: &mut Text, bytes: &[u8]) {
    text.try_extend_from_slice(bytes).expect("a double takes at most 26 bytes");
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::number::parse_double;

    #[track_caller]
    fn check(print: fn(f64) -> Text, texts: &str) {
        for text in texts.split_whitespace() {
            assert_eq!(str::from_utf8(&print(text.parse().unwrap())), Ok(text));
        }
    }

    #[test]
    fn prints_what_redis_prints() {
        check(
            print_double,
            "0 -0 -inf 0.1 -2.25 4611686018427387904 4611686018427389000 9e+18 0.000001 1e-7
            123456789012345670000000 1.2345678901234568e+24 0.000015 1.5e-6 0.00123456789 5e-324
            1.23456789e-4 1234.56789012 1.234567890123e+4 99999999999999990000000",
        );
        check(print_17_digits, "-0 inf 15 1.1000000000000001 1e+17 0.0001 1.0000000000000001e-05");
    }

    #[test]
    fn scaled_integers_have_the_digits_of_grisu() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let value = (rng.u64(..1 << 53) >> rng.u32(..53)) as f64 / 10f64.powi(rng.i32(0..8));
            let Some((int, power)) = as_scaled_integer(value) else { continue };
            let mut digits = [0; 32];
            let (len, expected_power) = grisu(value, &mut digits);
            assert_eq!((int.to_string().as_bytes(), power), (&digits[..len], expected_power));
            taken += 1;
        }
        assert!(taken > 50_000, "{taken}");
    }

    proptest! {
        #[test]
        fn every_double_reads_back(bits: u64) {
            let value = f64::from_bits(bits);
            for text in [print_double(value), print_17_digits(value)] {
                prop_assert_eq!(parse_double(&text), Some(value).filter(|value| !value.is_nan()));
            }
        }
    }
}
