//! `struct`: numbers and strings in the binary layouts of C.

use memchr::memchr;

use super::output::Output;
use super::reserve_or;
use crate::error::until_nul;
use crate::lua::{LuaError, Stack, truncate};

const WIDEST_INTEGER_BYTES: usize = 32;

pub fn push_library(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_table(0, 3);
    stack.set_functions(-1, &[("pack", pack), ("unpack", unpack), ("size", size)])
}

/// What one option of a format stands for.
#[derive(Clone, Copy)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    Padding,
    /// `c`. With a size of 0, it is a whole string to pack, or has the length unpacked before it.
    Chars,
    /// `s`, which ends at a NUL.
    Terminated,
    /// Byte order, alignment or a space.
    Setting,
    Unknown(u8),
}

/// The options that are still to be read, and the settings so far.
struct Format<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    largest_alignment: usize,
}

impl<'a> Format<'a> {
    fn of_first_argument(stack: &mut Stack<'a>) -> Result<Self, LuaError> {
        let rest = until_nul(stack.check_bytes(1)?);
        Ok(Self { rest, is_big_endian: cfg!(target_endian = "big"), largest_alignment: 1 })
    }

    /// The next option and its size.
    fn next(&mut self) -> Result<Option<(Kind, usize)>, LuaError> {
        let Some(&option) = self.rest.split_off_first() else { return Ok(None) };
        let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        Ok(Some(match option {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'l' | b'L' | b'T' => (integer, 8),
            b'i' | b'I' => match self.number(4)? {
                size @ ..=WIDEST_INTEGER_BYTES => (integer, size),
                size => {
                    return Err(LuaError::new(format!(
                        "integral size {size} is larger than limit of {WIDEST_INTEGER_BYTES}"
                    )));
                }
            },
            b'f' => (Kind::Float, 4),
            b'd' => (Kind::Double, 8),
            b'x' => (Kind::Padding, 1),
            b'c' => (Kind::Chars, self.number(1)?),
            b's' => (Kind::Terminated, 0),
            b' ' => (Kind::Setting, 0),
            b'<' | b'>' => {
                self.is_big_endian = option == b'>';
                (Kind::Setting, 0)
            }
            b'!' => {
                let alignment = self.number(8)?;
                if !alignment.is_power_of_two() {
                    return Err(LuaError::new(format!(
                        "alignment {alignment} is not a power of 2"
                    )));
                }
                self.largest_alignment = alignment;
                (Kind::Setting, 0)
            }
            _ => (Kind::Unknown(option), 0),
        }))
    }

    fn number(&mut self, default: usize) -> Result<usize, LuaError> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(len);
        let add = |sum: i32, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        match digits.iter().try_fold(0, add) {
            Some(_) if digits.is_empty() => Ok(default),
            Some(number) => Ok(number as usize),
            None => Err(LuaError::new("integral size overflow")),
        }
    }

    /// Where a field goes that could start at `offset`. Redis masks by odd sizes too.
    fn align(&self, offset: usize, kind: Kind, size: usize) -> usize {
        if size == 0 || matches!(kind, Kind::Chars) {
            return offset;
        }
        let mask = size.min(self.largest_alignment) - 1;
        offset.wrapping_add((mask + 1 - (offset & mask)) & mask)
    }

    /// Writes the low bytes of `bits`. Beyond eight they are zero, whatever the sign.
    fn write(&self, out: &mut Vec<u8>, bits: u64, size: usize) {
        let start = out.len();
        out.extend(bits.to_le_bytes());
        out.resize(start + size, 0);
        if self.is_big_endian {
            out[start..].reverse();
        }
    }

    /// The low 64 bits of `field`.
    fn read(&self, field: &[u8]) -> u64 {
        let add = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.is_big_endian { field.iter().fold(0, add) } else { field.iter().rfold(0, add) }
    }
}

fn pack(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let mut format = Format::of_first_argument(stack)?;
    // So that the first missing argument is called nil, as in Redis.
    stack.push_nil();
    Output::push_result(stack, |stack, out| {
        let mut position = 2;
        while let Some((kind, size)) = format.next()? {
            out.bytes.resize(format.align(out.bytes.len(), kind, size), 0);
            let number = || stack.check_number(position);
            match kind {
                Kind::Signed | Kind::Unsigned => {
                    format.write(&mut out.bytes, cast(number()?), size)
                }
                Kind::Float => {
                    format.write(&mut out.bytes, (number()? as f32).to_bits().into(), size);
                }
                Kind::Double => format.write(&mut out.bytes, number()?.to_bits(), size),
                Kind::Chars | Kind::Terminated => {
                    let text = stack.check_bytes(position)?;
                    let text = if size == 0 { Some(text) } else { text.get(..size) };
                    // Redis names the argument after the one at fault.
                    let too_short = || LuaError::argument(position + 1, "string too short");
                    out.append(stack, text.ok_or_else(too_short)?)?;
                    out.bytes.extend(matches!(kind, Kind::Terminated).then_some(0));
                }
                Kind::Padding => out.append(stack, &[0])?,
                Kind::Setting => {}
                Kind::Unknown(option) => return Err(invalid_option(option)),
            }
            position += i32::from(!matches!(kind, Kind::Padding | Kind::Setting));
        }
        Ok(())
    })
}

/// Gives the fields, and then the position after them.
fn unpack(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let mut format = Format::of_first_argument(stack)?;
    let data = stack.check_bytes(2)?;
    let mut offset = (stack.optional_integer(3, 1)? as usize)
        .checked_sub(1)
        .ok_or_else(|| LuaError::argument(3, "offset must be 1 or greater"))?;
    let field_at = |offset: usize, size: usize| {
        let field = data.get(offset..).and_then(|rest| rest.get(..size));
        field.ok_or_else(|| LuaError::argument(2, "data string too short"))
    };
    let arguments = stack.top();
    while let Some((kind, mut size)) = format.next()? {
        offset = format.align(offset, kind, size);
        let field = field_at(offset, size)?;
        reserve_or(stack, 2, || LuaError::new("stack overflow (too many results)"))?;
        match kind {
            Kind::Signed => {
                let bits = format.read(field);
                let sign = u64::MAX.wrapping_shl((8 * size as u32).wrapping_sub(1));
                stack.push_number(if bits & sign == 0 { bits } else { bits | sign } as i64 as f64);
            }
            Kind::Unsigned => stack.push_number(format.read(field) as f64),
            Kind::Float => stack.push_number(f32::from_bits(format.read(field) as u32).into()),
            Kind::Double => stack.push_number(f64::from_bits(format.read(field))),
            Kind::Chars if size == 0 => {
                let len = stack.to_number(-1).filter(|_| stack.top() > arguments);
                size = cast(len.ok_or_else(|| LuaError::new("format 'c0' needs a previous size"))?)
                    as usize;
                stack.pop(1);
                stack.push_bytes(field_at(offset, size)?);
            }
            Kind::Chars => stack.push_bytes(field),
            Kind::Terminated => {
                let rest = &data[offset..];
                let len =
                    memchr(0, rest).ok_or_else(|| LuaError::new("unfinished string in data"))?;
                stack.push_bytes(&rest[..len]);
                size = len + 1;
            }
            Kind::Padding | Kind::Setting => {}
            Kind::Unknown(option) => return Err(invalid_option(option)),
        }
        offset += size;
    }
    stack.push_number((offset + 1) as i64 as f64);
    Ok((stack.top() - arguments) as usize)
}

fn size(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let mut format = Format::of_first_argument(stack)?;
    let mut total = 0;
    while let Some((kind, size)) = format.next()? {
        match kind {
            Kind::Terminated => return Err(LuaError::argument(1, "option 's' has no fixed size")),
            Kind::Chars if size == 0 => {
                return Err(LuaError::argument(1, "option 'c0' has no fixed size"));
            }
            Kind::Unknown(option) if !option.is_ascii_alphanumeric() => {
                return Err(invalid_option(option));
            }
            _ => total = format.align(total, kind, size) + size,
        }
    }
    stack.push_number(total as f64);
    Ok(1)
}

/// C's cast of a double to an unsigned 64-bit integer, as x86-64 does it.
fn cast(number: f64) -> u64 {
    const HALF: u64 = 1 << 63;
    if number >= HALF as f64 {
        truncate(number - HALF as f64) as u64 ^ HALF
    } else {
        truncate(number) as u64
    }
}

fn invalid_option(option: u8) -> LuaError {
    LuaError::argument(1, [&b"invalid format option '"[..], &[option, b'\'']].concat())
}
