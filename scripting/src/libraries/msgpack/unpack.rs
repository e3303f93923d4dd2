//! Reading MessagePack. Nothing is allocated for a length that the input merely claims.

use rmp::Marker;

use crate::libraries::builder::{ArrayBuilder, MapBuilder};
use crate::libraries::reserve_or;
use crate::lua::{LuaError, Stack};

const STACK_IS_FULL: &str =
    "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)";
const ARRAY_IS_TOO_DEEP: &str = "stack overflow (in function mp_decode_to_lua_array)";

/// Gives all the values in a string.
pub fn unpack(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    push_values(stack, 0, 0)
}

/// Gives the offset of the next value, or -1 at the end, and then one value.
pub fn unpack_one(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    push_values(stack, 1, stack.optional_integer(2, 0)?)
}

/// Like [`unpack_one`], for up to so many values.
pub fn unpack_limit(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    push_values(stack, stack.check_integer(2)?, stack.optional_integer(3, 0)?)
}

/// With neither a limit nor an offset, it pushes all values and no next offset.
fn push_values(stack: &mut Stack<'_>, limit: i64, offset: i64) -> Result<usize, LuaError> {
    let data = stack.check_bytes(1)?;
    let (shown_offset, len) = (offset as i32, data.len());
    if offset < 0 || limit < 0 {
        // Redis does show the length for the limit.
        return Err(LuaError::new(format!(
            "Invalid request to unpack with offset of {shown_offset} and limit of {len}."
        )));
    }
    let mut input = Input(data.get(offset as usize..).ok_or_else(|| {
        LuaError::new(format!("Start offset {shown_offset} greater than input length {len}."))
    })?);
    let takes_all = limit == 0 && offset == 0;
    stack.set_top(1);
    while !input.0.is_empty() && (takes_all || i64::from(stack.top()) <= limit) {
        // One slot is for the offset.
        reserve_or(stack, 2, || LuaError::new(STACK_IS_FULL))?;
        push_value(stack, &mut input)?;
    }
    if !takes_all {
        stack.push_number(if input.0.is_empty() { -1.0 } else { (len - input.0.len()) as f64 });
        stack.insert(2);
    }
    Ok(stack.top() as usize - 1)
}

fn push_value(stack: &mut Stack<'_>, input: &mut Input<'_>) -> Result<(), LuaError> {
    match push_scalar(stack, input)? {
        None => Ok(()),
        Some(Container::Array(len)) => push_array(stack, input, len),
        Some(Container::Map(len)) => push_map(stack, input, len),
    }
}

fn push_array(stack: &mut Stack<'_>, input: &mut Input<'_>, len: u32) -> Result<(), LuaError> {
    reserve_or(stack, 4, || LuaError::new(ARRAY_IS_TOO_DEEP))?;
    let mut array = ArrayBuilder::new();
    for _ in 0..len {
        push_value(stack, input)?;
        array.add(stack)?;
    }
    array.finish(stack)
}

fn push_map(stack: &mut Stack<'_>, input: &mut Input<'_>, len: u32) -> Result<(), LuaError> {
    reserve_or(stack, 5, || LuaError::new(STACK_IS_FULL))?;
    let mut map = MapBuilder::new();
    for _ in 0..len {
        push_value(stack, input)?;
        push_value(stack, input)?;
        map.add(stack)?;
    }
    map.finish(stack)
}

/// The start of a table, with the number of its members.
enum Container {
    Array(u32),
    Map(u32),
}

/// Pushes the next value, unless it is a table.
#[inline]
fn push_scalar(
    stack: &mut Stack<'_>,
    input: &mut Input<'_>,
) -> Result<Option<Container>, LuaError> {
    let [marker] = input.take()?;
    match Marker::from_u8(marker) {
        Marker::Null => stack.push_nil(),
        Marker::True => stack.push_bool(true),
        Marker::False => stack.push_bool(false),
        Marker::FixPos(int) => stack.push_number(int.into()),
        Marker::FixNeg(int) => stack.push_number(int.into()),
        Marker::U8 => stack.push_number(input.unsigned::<1>()?.into()),
        Marker::U16 => stack.push_number(input.unsigned::<2>()?.into()),
        Marker::U32 => stack.push_number(input.unsigned::<4>()?.into()),
        Marker::I8 => stack.push_number(i8::from_be_bytes(input.take()?).into()),
        Marker::I16 => stack.push_number(i16::from_be_bytes(input.take()?).into()),
        Marker::I32 => stack.push_number(i32::from_be_bytes(input.take()?).into()),
        // In Redis too, 2^63 and above come out negative.
        Marker::U64 | Marker::I64 => stack.push_number(i64::from_be_bytes(input.take()?) as f64),
        Marker::F32 => stack.push_number(f32::from_be_bytes(input.take()?).into()),
        Marker::F64 => stack.push_number(f64::from_be_bytes(input.take()?)),
        Marker::FixStr(len) => stack.push_bytes(input.take_slice(len.into())?),
        Marker::Str8 => stack.push_bytes(input.string::<1>()?),
        Marker::Str16 => stack.push_bytes(input.string::<2>()?),
        Marker::Str32 => stack.push_bytes(input.string::<4>()?),
        Marker::FixArray(len) => return Ok(Some(Container::Array(len.into()))),
        Marker::Array16 => return Ok(Some(Container::Array(input.unsigned::<2>()?))),
        Marker::Array32 => return Ok(Some(Container::Array(input.unsigned::<4>()?))),
        Marker::FixMap(len) => return Ok(Some(Container::Map(len.into()))),
        Marker::Map16 => return Ok(Some(Container::Map(input.unsigned::<2>()?))),
        Marker::Map32 => return Ok(Some(Container::Map(input.unsigned::<4>()?))),
        _ => return Err(LuaError::new("Bad data format in input.")),
    }
    Ok(None)
}

/// The bytes that are still to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take_slice(&mut self, len: usize) -> Result<&'a [u8], LuaError> {
        self.0.split_off(..len).ok_or_else(|| LuaError::new("Missing bytes in input."))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], LuaError> {
        self.take_slice(N).map(|bytes| bytes.try_into().expect("N bytes were taken"))
    }

    fn unsigned<const N: usize>(&mut self) -> Result<u32, LuaError> {
        Ok(self.take::<N>()?.into_iter().fold(0, |int, byte| int << 8 | u32::from(byte)))
    }

    /// A string after its length of `N` bytes.
    fn string<const N: usize>(&mut self) -> Result<&'a [u8], LuaError> {
        self.unsigned::<N>().and_then(|len| self.take_slice(len as usize))
    }
}
