//! Writing MessagePack.

use rmp::encode;

use crate::libraries::output::Output;
use crate::libraries::{array_position, reserve_or};
use crate::lua::{Cursor, LuaError, Stack, Value, truncate};

/// A table inside so many others is written as nil, which is also how a cycle ends.
const DEEPEST: u32 = 16;

/// Writes each argument, one after another.
pub fn pack(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let arguments = stack.top();
    if arguments == 0 {
        return Err(LuaError::argument(0, "MessagePack pack needs input."));
    }
    let too_many = || LuaError::argument(0, "Too many arguments for MessagePack pack.");
    reserve_or(stack, arguments as usize, too_many)?;
    Output::push_result(stack, |stack, out| {
        (1..=arguments).try_for_each(|index| write_value(stack, out, index, 0))
    })
}

fn write_value(
    stack: &mut Stack<'_>,
    out: &mut Output,
    index: i32,
    depth: u32,
) -> Result<(), LuaError> {
    match stack.value(index) {
        Value::Bool(value) => written(encode::write_bool(&mut out.bytes, value)),
        Value::Number(number) => write_number(&mut out.bytes, number),
        Value::String(text) => {
            written(encode::write_str_len(&mut out.bytes, text.len() as u32));
            out.append(stack, text)?;
        }
        Value::Table if depth < DEEPEST => write_table(stack, out, index, depth + 1)?,
        _ => written(encode::write_nil(&mut out.bytes)),
    }
    Ok(())
}

/// In the shortest form that loses nothing but the sign of zero.
fn write_number(out: &mut Vec<u8>, number: f64) {
    let int = truncate(number);
    if int as f64 == number {
        written(encode::write_sint(out, int));
    } else if f64::from(number as f32) == number {
        written(encode::write_f32(out, number as f32));
    } else {
        written(encode::write_f64(out, number));
    }
}

/// A table is an array if its keys are just 1 to n.
fn write_table(
    stack: &mut Stack<'_>,
    out: &mut Output,
    table: i32,
    depth: u32,
) -> Result<(), LuaError> {
    let (mut cursor, mut len, mut highest) = (Cursor::default(), 0, 0);
    while stack.next(table, &mut cursor) {
        len += 1;
        highest = highest.max(array_position(stack.value(-2)).unwrap_or(i32::MAX));
        stack.pop(2);
    }
    out.count_walk(stack, &cursor)?;
    let member = stack.top() + 1;
    if highest == len {
        written(encode::write_array_len(&mut out.bytes, len as u32));
        for position in 1..=len {
            stack.raw_get_at(table, position);
            write_value(stack, out, member, depth)?;
            stack.pop(1);
        }
    } else {
        written(encode::write_map_len(&mut out.bytes, len as u32));
        let mut cursor = Cursor::default();
        while stack.next(table, &mut cursor) {
            write_value(stack, out, member, depth)?;
            write_value(stack, out, member + 1, depth)?;
            stack.pop(2);
        }
    }
    Ok(())
}

fn written<T, E: std::fmt::Debug>(result: Result<T, E>) {
    result.expect("a vector takes every write");
}
