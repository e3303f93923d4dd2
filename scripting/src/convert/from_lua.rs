//! From Lua values to a command's words, and to a script's reply.

use resp_proto::{DoubleText, Protocol, ReplyBuf, print_double, reply_double};
use smallvec::SmallVec;

use super::ErrorTable;
use crate::ScriptError;
use crate::error::until_nul;
use crate::lua::{Cursor, Stack, Value, truncate};
use crate::run::KILLED;

const TABLES_BETWEEN_POLLS: usize = 64;

/// Gives `work` all the values on the stack as the words of a command, or says what is wrong.
#[inline]
pub fn with_words<R>(
    stack: &Stack<'_>,
    work: impl FnOnce(&[&[u8]]) -> R,
) -> Result<R, &'static str> {
    if stack.top() == 0 {
        return Err("Please specify at least one argument for this redis lib call");
    }
    let mut numbers = SmallVec::<[DoubleText; 4]>::new();
    for index in 1..stack.top() + 1 {
        match stack.value(index) {
            Value::String(_) => {}
            Value::Number(number) => numbers.push(print_argument(number)),
            _ => return Err("Lua redis lib command arguments must be strings or integers"),
        }
    }
    let (mut words, mut numbers) = (SmallVec::<[&[u8]; 16]>::new(), numbers.iter());
    for index in 1..stack.top() + 1 {
        words.push(
            stack.bytes(index).or_else(|| numbers.next().map(|text| &text[..])).unwrap_or_default(),
        );
    }
    Ok(work(&words))
}

#[inline]
fn print_argument(number: f64) -> DoubleText {
    if number.is_nan() {
        let text = if number.is_sign_negative() { "-nan" } else { "nan" };
        return text.bytes().collect();
    }
    // The sum drops the sign of a zero.
    print_double(number + 0.0)
}

/// Writes the value on top as the reply of a script that speaks `protocol`. An error is not written.
#[inline]
pub fn write_reply(
    stack: &mut Stack<'_>,
    protocol: Protocol,
    limit_bytes: usize,
    out: &mut ReplyBuf,
) -> Result<(), ScriptError> {
    if stack.value(-1) == Value::Table
        && stack.may_have_fields(-1)
        && let Some(error) = ErrorTable::returned(stack)
    {
        return Err(error);
    }
    let start = out.mark();
    let end_bytes = out.len().saturating_add(limit_bytes);
    Writer { stack, protocol, end_bytes, tables: 0, out }.value().map_err(|cut| {
        out.truncate(start);
        match cut {
            Cut::TooLarge => {
                ScriptError::new("ERR The reply of the script is larger than 'lua-memory-limit'")
            }
            Cut::Stopped => ScriptError::new(format!("ERR {KILLED}")),
        }
    })
}

/// Tables that hold one another many times over make a reply far larger than themselves.
enum Cut {
    TooLarge,
    Stopped,
}

struct Writer<'a, 'call> {
    stack: &'a mut Stack<'call>,
    protocol: Protocol,
    end_bytes: usize,
    tables: usize,
    out: &'a mut ReplyBuf,
}

impl Writer<'_, '_> {
    /// Writes the value on top, and pops it.
    fn value(&mut self) -> Result<(), Cut> {
        match self.stack.value(-1) {
            Value::String(text) => self.out.bulk(text),
            Value::Number(number) => self.out.int(truncate(number)),
            Value::Bool(value) if self.protocol == Protocol::Resp3 => self.out.bool(value),
            Value::Bool(true) => self.out.int(1),
            Value::Table => self.table()?,
            _ => self.out.null(),
        }
        self.stack.pop(1);
        if self.out.len() > self.end_bytes || self.out.overflowed() {
            Err(Cut::TooLarge)
        } else {
            Ok(())
        }
    }

    fn table(&mut self) -> Result<(), Cut> {
        self.tables += 1;
        if self.tables.is_multiple_of(TABLES_BETWEEN_POLLS) {
            self.stack.poll().map_err(|_| Cut::Stopped)?;
        }
        if self.stack.reserve(8).is_err() {
            self.out.error("ERR reached lua stack limit");
            return Ok(());
        }
        if self.stack.may_have_fields(-1) && (self.tagged_scalar() || self.tagged_collection()?) {
            return Ok(());
        }
        // An array ends at its first nil.
        let len = (1..).take_while(|&position| self.has_item(position)).count();
        self.out.array(len);
        (1..).take(len).try_for_each(|position| {
            self.stack.raw_get_at(-1, position);
            self.value()
        })
    }

    #[inline]
    fn has_item(&mut self, position: i32) -> bool {
        self.stack.raw_get_at(-1, position);
        let is_there = self.stack.value(-1) != Value::Nil;
        self.stack.pop(1);
        is_there
    }

    /// Writes a table such as `{ok = 'text'}`, if the one on top is of that kind.
    #[inline(never)]
    fn tagged_scalar(&mut self) -> bool {
        if let Some(error) = ErrorTable::returned(self.stack) {
            self.out.error(error.text);
            return true;
        }
        ["ok", "double", "big_number", "verbatim_string"].into_iter().any(|tag| {
            self.stack.raw_get_field(-1, tag);
            let mut is_written = true;
            match (tag, self.stack.value(-1)) {
                ("ok", Value::String(text)) => self.out.status(until_nul(text)),
                ("double", Value::Number(number)) => reply_double(self.out, number),
                ("big_number", Value::String(digits)) => {
                    let unbroken = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
                    self.out.big_number(digits.iter().map(unbroken).collect::<Vec<_>>());
                }
                ("verbatim_string", Value::Table) => is_written = self.verbatim(),
                _ => is_written = false,
            }
            self.stack.pop(1);
            is_written
        })
    }

    fn verbatim(&mut self) -> bool {
        self.stack.raw_get_field(-1, "format");
        self.stack.raw_get_field(-2, "string");
        let is_written = self.stack.bytes(-2).zip(self.stack.bytes(-1)).map(|(format, text)| {
            let padded = std::array::from_fn(|at| *until_nul(format).get(at).unwrap_or(&b' '));
            self.out.verbatim(&padded, text);
        });
        self.stack.pop(2);
        is_written.is_some()
    }

    /// Writes `{map = {...}}` or `{set = {...}}`, if the table on top is one of those.
    #[inline(never)]
    fn tagged_collection(&mut self) -> Result<bool, Cut> {
        for (tag, is_map) in [("map", true), ("set", false)] {
            self.stack.raw_get_field(-1, tag);
            let is_found = self.stack.value(-1) == Value::Table;
            if is_found {
                self.entries(is_map)?;
            }
            self.stack.pop(1);
            if is_found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn entries(&mut self, with_values: bool) -> Result<(), Cut> {
        let (mut cursor, mut len) = (Cursor::default(), 0);
        while self.stack.next(-1, &mut cursor) {
            self.stack.pop(2);
            len += 1;
        }
        if with_values {
            self.out.map(len)
        } else {
            self.out.set(len)
        }
        // Nothing changes the table meanwhile, but the collector may clear a weak one.
        let mut cursor = Cursor::default();
        for _ in 0..len {
            if !self.stack.next(-1, &mut cursor) {
                self.stack.set_top(self.stack.top() + 2);
            }
            self.stack.insert(-2);
            self.value()?;
            if with_values { self.value()? } else { self.stack.pop(1) }
        }
        Ok(())
    }
}
