//! `cjson.decode`.

use super::lexer::{Lexer, Token};
use super::settings::{ON, Setting, Settings};
use super::{ARRAY_MARK, NULL, check_one_argument};
use crate::libraries::builder::{ArrayBuilder, MapBuilder};
use crate::libraries::output::Output;
use crate::libraries::reserve_or;
use crate::lua::{LuaError, Stack};

pub fn decode(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    check_one_argument(stack)?;
    let text = stack.check_bytes(1)?;
    if let [0, _, ..] | [_, 0, ..] = text {
        return Err(LuaError::new("JSON parser does not support UTF-16 or UTF-32"));
    }
    let settings = Settings::load(stack);
    Output::lend(stack, |stack, out| {
        let lexer = Lexer::new(text, settings[Setting::DecodeInvalidNumbers] == ON, &mut out.bytes);
        let mut decoder = Decoder { lexer, settings, depth: 0 };
        decoder.push_value(stack)?;
        match decoder.lexer.next() {
            Token::End => Ok(1),
            token => Err(decoder.unexpected(token, "the end")),
        }
    })
}

struct Decoder<'a> {
    lexer: Lexer<'a>,
    settings: Settings,
    depth: i32,
}

impl Decoder<'_> {
    fn push_value(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        match self.lexer.next() {
            Token::ObjectStart => return self.push_object(stack),
            Token::ArrayStart => return self.push_array(stack),
            Token::String(text) => stack.push_bytes(text),
            Token::Unescaped => stack.push_bytes(&self.lexer.unescaped),
            Token::Number(number) => stack.push_number(number),
            Token::OddNumber(text) => push_odd_number(stack, text),
            Token::Bool(value) => stack.push_bool(value),
            Token::Null => stack.push_light_userdata(NULL),
            token => return Err(self.unexpected(token, "value")),
        }
        Ok(())
    }

    fn push_object(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.descend(stack)?;
        let mut map = MapBuilder::new();
        let mut has_more = !self.lexer.take(b'}');
        while has_more {
            self.push_key(stack)?;
            self.push_value(stack)?;
            map.add(stack)?;
            has_more = self.has_more(b'}', "comma or object end")?;
        }
        self.depth -= 1;
        map.finish(stack)
    }

    /// Also takes the colon after it.
    #[inline]
    fn push_key(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        match self.lexer.next() {
            Token::String(text) => stack.push_bytes(text),
            Token::Unescaped => stack.push_bytes(&self.lexer.unescaped),
            token => return Err(self.unexpected(token, "object key string")),
        }
        if self.lexer.take(b':') { Ok(()) } else { Err(self.next_is_unexpected("colon")) }
    }

    fn push_array(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.descend(stack)?;
        let mut array = ArrayBuilder::new();
        let mut has_more = !self.lexer.take(b']');
        while has_more {
            self.push_value(stack)?;
            array.add(stack)?;
            has_more = self.has_more(b']', "comma or array end")?;
        }
        self.depth -= 1;
        array.finish(stack)?;
        if self.settings[Setting::MarksArrays] == ON { mark_array(stack) } else { Ok(()) }
    }

    /// Takes the comma or the `end` that follows a member.
    #[inline]
    fn has_more(&mut self, end: u8, expected: &str) -> Result<bool, LuaError> {
        let has_more = self.lexer.take(b',');
        if has_more || self.lexer.take(end) {
            return Ok(has_more);
        }
        Err(self.next_is_unexpected(expected))
    }

    #[inline]
    fn descend(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.depth += 1;
        if self.depth > self.settings[Setting::DecodeMaxDepth] {
            return Err(self.too_deep());
        }
        reserve_or(stack, 5, || self.too_deep())
    }

    #[cold]
    fn too_deep(&self) -> LuaError {
        let (depth, position) = (self.depth, self.lexer.position());
        LuaError::new(format!(
            "Found too many nested data structures ({depth}) at character {position}"
        ))
    }

    #[cold]
    fn next_is_unexpected(&mut self, expected: &str) -> LuaError {
        let token = self.lexer.next();
        self.unexpected(token, expected)
    }

    #[cold]
    fn unexpected(&self, token: Token<'_>, expected: &str) -> LuaError {
        let (found, position) = (token.name(), self.lexer.position());
        LuaError::new(format!("Expected {expected} but found {found} at character {position}"))
    }
}

/// Lua reads numbers with `strtod` too.
#[cold]
fn push_odd_number(stack: &mut Stack<'_>, text: &[u8]) {
    stack.push_bytes(text);
    let number = stack.to_number(-1).unwrap_or(f64::NAN);
    stack.pop(1);
    stack.push_number(number);
}

/// Each array gets its own metatable, so a script that changes one changes nothing shared.
fn mark_array(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_table(0, 1);
    stack.push_bool(true);
    stack.raw_set_field(-2, ARRAY_MARK)?;
    stack.set_metatable(-2);
    Ok(())
}
