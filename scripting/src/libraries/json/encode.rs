//! `cjson.encode`.

use resp_proto::print_digits;

use super::settings::{OFF, ON, Setting, Settings};
use super::{ARRAY_MARK, NULL, check_one_argument};
use crate::libraries::output::Output;
use crate::libraries::{array_position, reserve_or};
use crate::lua::{Cursor, LuaError, Stack, Value};

pub fn encode(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    check_one_argument(stack)?;
    let settings = Settings::load(stack);
    Output::push_result(stack, |stack, out| Encoder { out, settings, depth: 0 }.write_value(stack))
}

struct Encoder<'a> {
    out: &'a mut Output,
    settings: Settings,
    depth: i32,
}

/// Each of these writes what is on top of the stack, and leaves it there.
impl Encoder<'_> {
    #[inline]
    fn write_value(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        match stack.value(-1) {
            Value::String(text) => return self.write_string(stack, text),
            Value::Number(number) => return self.write_number(number),
            Value::Table => return self.write_table(stack),
            Value::Bool(true) => self.out.bytes.extend_from_slice(b"true"),
            Value::Bool(false) => self.out.bytes.extend_from_slice(b"false"),
            Value::Nil | Value::LightUserdata(NULL) => self.out.bytes.extend_from_slice(b"null"),
            _ => return Err(cannot_serialise(stack.type_name(-1), "type not supported")),
        }
        Ok(())
    }

    fn write_table(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.depth += 1;
        if self.depth > self.settings[Setting::EncodeMaxDepth] {
            return Err(self.too_deep());
        }
        reserve_or(stack, 3, || self.too_deep())?;
        let written = match self.array_len(stack)? {
            Some(len) => self.write_array(stack, len),
            None => self.write_object(stack),
        };
        self.depth -= 1;
        written
    }

    /// The length of the table as an array, or `None` if it is an object, as an empty one is.
    fn array_len(&mut self, stack: &mut Stack<'_>) -> Result<Option<i32>, LuaError> {
        if is_marked_as_array(stack) {
            self.out.count_walk(stack, &Cursor::default())?;
            return Ok(Some(stack.raw_len(-1) as i32));
        }
        let (mut cursor, mut items, mut len) = (Cursor::default(), 0, 0);
        while stack.next(-1, &mut cursor) {
            let position = array_position(stack.value(-2));
            stack.pop(2);
            let Some(position) = position else { return Ok(None) };
            (items, len) = (items + 1, len.max(position));
        }
        self.out.count_walk(stack, &cursor)?;
        let ratio = i64::from(self.settings[Setting::SparseRatio]);
        let is_too_sparse = ratio > 0
            && i64::from(len) > items * ratio
            && len > self.settings[Setting::SparseSafeLen];
        if is_too_sparse && self.settings[Setting::SparseConverts] == OFF {
            return Err(cannot_serialise("table", "excessively sparse array"));
        }
        Ok((len > 0 && !is_too_sparse).then_some(len))
    }

    fn write_array(&mut self, stack: &mut Stack<'_>, len: i32) -> Result<(), LuaError> {
        self.out.bytes.push(b'[');
        for position in 1..=len {
            stack.raw_get_at(-1, position);
            self.write_value(stack)?;
            stack.pop(1);
            self.out.append(stack, b",")?;
        }
        self.close(b']');
        Ok(())
    }

    fn write_object(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.out.bytes.push(b'{');
        let mut cursor = Cursor::default();
        while stack.next(-1, &mut cursor) {
            self.write_key(stack)?;
            self.write_value(stack)?;
            stack.pop(2);
            self.out.append(stack, b",")?;
        }
        self.out.count_walk(stack, &cursor)?;
        self.close(b'}');
        Ok(())
    }

    /// Writes the key below the top, and a colon.
    #[inline]
    fn write_key(&mut self, stack: &Stack<'_>) -> Result<(), LuaError> {
        match stack.value(-2) {
            Value::String(text) => self.write_string(stack, text)?,
            Value::Number(number) => {
                self.out.bytes.push(b'"');
                self.write_number(number)?;
                self.out.bytes.push(b'"');
            }
            _ => {
                let why = "table key must be a number or string";
                return Err(cannot_serialise(stack.type_name(-2), why));
            }
        }
        self.out.bytes.push(b':');
        Ok(())
    }
}

impl Encoder<'_> {
    /// Writes `bracket` in place of the comma after the last member.
    fn close(&mut self, bracket: u8) {
        self.out.bytes.pop_if(|last| *last == b',');
        self.out.bytes.push(bracket);
    }

    fn write_number(&mut self, number: f64) -> Result<(), LuaError> {
        match self.settings[Setting::EncodeInvalidNumbers] {
            mode if number.is_finite() || mode == ON => {
                let precision = self.settings[Setting::NumberPrecision] as usize;
                self.out.bytes.extend_from_slice(&print_digits(number, precision));
            }
            OFF => return Err(cannot_serialise("number", "must not be NaN or Inf")),
            _ => self.out.bytes.extend_from_slice(b"null"),
        }
        Ok(())
    }

    fn write_string(&mut self, stack: &Stack<'_>, mut text: &[u8]) -> Result<(), LuaError> {
        self.out.bytes.push(b'"');
        loop {
            let (plain, rest) = text.split_at(plain_len(text));
            self.out.append(stack, plain)?;
            let [special, rest @ ..] = rest else { break };
            write_escape(&mut self.out.bytes, *special);
            text = rest;
        }
        self.out.bytes.push(b'"');
        Ok(())
    }

    #[cold]
    fn too_deep(&self) -> LuaError {
        LuaError::new(format!("Cannot serialise, excessive nesting ({})", self.depth))
    }
}

fn is_marked_as_array(stack: &mut Stack<'_>) -> bool {
    stack.push_metatable(-1) && {
        stack.raw_get_field(-1, ARRAY_MARK);
        let is_marked = stack.is_truthy(-1);
        stack.pop(2);
        is_marked
    }
}

const fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\') | (byte == b'/') | (byte == 0x7f)
}

/// How many bytes at the start of `text` stand for themselves.
#[inline]
fn plain_len(text: &[u8]) -> usize {
    const NEEDS_ESCAPE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = needs_escape(byte as u8);
            byte += 1;
        }
        table
    };
    // Without an early exit, a chunk is tested by a few vector instructions.
    let is_plain =
        |chunk: &&[u8; 16]| !chunk.iter().fold(false, |any, &byte| any | needs_escape(byte));
    let start = 16 * text.as_chunks().0.iter().take_while(is_plain).count();
    start + text[start..].iter().take_while(|&&byte| !NEEDS_ESCAPE[usize::from(byte)]).count()
}

fn write_escape(out: &mut Vec<u8>, byte: u8) {
    let letter = match byte {
        b'"' | b'\\' | b'/' => byte,
        0x08 => b'b',
        0x0c => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => {
            let [high, low] = [byte >> 4, byte & 15].map(|at| b"0123456789abcdef"[usize::from(at)]);
            return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', high, low]);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}

#[cold]
fn cannot_serialise(kind: &str, why: &str) -> LuaError {
    LuaError::new(format!("Cannot serialise {kind}: {why}"))
}
