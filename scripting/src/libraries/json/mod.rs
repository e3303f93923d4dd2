//! `cjson`: Lua values as JSON.

mod decode;
mod encode;
mod lexer;
mod settings;

use super::set_identity;
use crate::lua::{Function, LuaError, Stack};

/// `cjson.null` is the light userdata of this address.
const NULL: usize = 0;
/// A table is an array, whatever it holds, if this field of its metatable is true.
const ARRAY_MARK: &str = "__is_cjson_array";

const FUNCTIONS: &[(&str, Function)] =
    &[("encode", encode::encode), ("decode", decode::decode), ("new", new)];

pub fn push_library(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    push_instance(stack, settings::Lifetime::OneScript)
}

/// Makes another `cjson`, with settings of its own.
fn new(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    push_instance(stack, settings::Lifetime::Instance).map(|()| 1)
}

/// The functions of an instance have its settings as their upvalue.
fn push_instance(stack: &mut Stack<'_>, lifetime: settings::Lifetime) -> Result<(), LuaError> {
    stack.push_table(0, 0);
    settings::push_defaults(stack, lifetime)?;
    for &(name, function) in FUNCTIONS.iter().chain(settings::FUNCTIONS) {
        stack.push_copy(-1);
        stack.push_closure(function, 1);
        stack.raw_set_field(-3, name)?;
    }
    stack.pop(1);
    stack.push_light_userdata(NULL);
    stack.raw_set_field(-2, "null")?;
    set_identity(stack, "cjson", "2.1.0")
}

fn check_one_argument(stack: &Stack<'_>) -> Result<(), LuaError> {
    if stack.top() == 1 { Ok(()) } else { Err(LuaError::argument(1, "expected 1 argument")) }
}
