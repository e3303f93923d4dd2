//! The dense encoding: six bits a register, low bits first, so four registers in three bytes.

use super::REGISTERS;

pub const BYTES: usize = REGISTERS / 4 * 3;
pub type Registers = [u8; BYTES];

/// Raises register `index` to `value`, and says whether it was lower.
#[inline]
pub fn raise(registers: &mut [u8], index: usize, value: u8) -> bool {
    let group = &mut registers.as_chunks_mut().0[index / 4];
    let mut values = unpack(*group);
    let is_lower = values[index % 4] < value;
    if is_lower {
        values[index % 4] = value;
        *group = pack(values);
    }
    is_lower
}

#[inline(always)]
pub fn unpack([a, b, c]: [u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6 | b << 2) & 63, (b >> 4 | c << 4) & 63, c >> 2]
}

#[inline(always)]
pub fn pack([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}
