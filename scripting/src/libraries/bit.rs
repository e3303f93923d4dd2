//! `bit`: operations on signed 32-bit integers.

use crate::lua::{Function, LuaError, Stack};

const FUNCTIONS: &[(&str, Function)] = &[
    ("tobit", |stack| unary(stack, |bits| bits)),
    ("bnot", |stack| unary(stack, |bits| !bits)),
    ("bswap", |stack| unary(stack, i32::swap_bytes)),
    ("band", |stack| fold(stack, |all, bits| all & bits)),
    ("bor", |stack| fold(stack, |all, bits| all | bits)),
    ("bxor", |stack| fold(stack, |all, bits| all ^ bits)),
    ("lshift", |stack| shift(stack, i32::wrapping_shl)),
    ("rshift", |stack| shift(stack, |bits, by| (bits as u32).wrapping_shr(by) as i32)),
    ("arshift", |stack| shift(stack, i32::wrapping_shr)),
    ("rol", |stack| shift(stack, i32::rotate_left)),
    ("ror", |stack| shift(stack, i32::rotate_right)),
    ("tohex", tohex),
];

pub fn push_library(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_table(0, FUNCTIONS.len());
    stack.set_functions(-1, FUNCTIONS)
}

/// An argument, rounded to the nearest even and wrapped to 32 bits.
fn bits(stack: &Stack<'_>, position: i32) -> Result<i32, LuaError> {
    // In the sum the last place is worth 1, so the integer is the low end of the significand.
    const BIAS: f64 = (3u64 << 51) as f64;
    Ok((stack.check_number(position)? + BIAS).to_bits() as i32)
}

fn push_result(stack: &mut Stack<'_>, bits: i32) -> Result<usize, LuaError> {
    stack.push_number(bits.into());
    Ok(1)
}

fn unary(stack: &mut Stack<'_>, apply: impl Fn(i32) -> i32) -> Result<usize, LuaError> {
    push_result(stack, apply(bits(stack, 1)?))
}

fn shift(stack: &mut Stack<'_>, apply: impl Fn(i32, u32) -> i32) -> Result<usize, LuaError> {
    push_result(stack, apply(bits(stack, 1)?, bits(stack, 2)? as u32))
}

fn fold(stack: &mut Stack<'_>, apply: impl Fn(i32, i32) -> i32) -> Result<usize, LuaError> {
    let mut all = bits(stack, 1)?;
    // Of several bad arguments after the first, Redis names the last.
    for position in (2..=stack.top()).rev() {
        all = apply(all, bits(stack, position)?);
    }
    push_result(stack, all)
}

/// A negative number of digits asks for capitals.
fn tohex(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let value = bits(stack, 1)?;
    let digits = if stack.top() < 2 { 8 } else { bits(stack, 2)? };
    let alphabet = if digits < 0 { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    let text: [u8; 8] = std::array::from_fn(|at| alphabet[(value >> (28 - 4 * at)) as usize & 15]);
    stack.push_bytes(&text[8 - digits.unsigned_abs().min(8) as usize..]);
    Ok(1)
}
