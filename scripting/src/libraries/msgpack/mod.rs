//! `cmsgpack`: Lua values as MessagePack, without its binary and extension types.

mod pack;
mod unpack;

use super::set_identity;
use crate::lua::{Function, LuaError, Stack};

const FUNCTIONS: &[(&str, Function)] = &[
    ("pack", pack::pack),
    ("unpack", unpack::unpack),
    ("unpack_one", unpack::unpack_one),
    ("unpack_limit", unpack::unpack_limit),
];

pub fn push_library(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_table(0, FUNCTIONS.len());
    stack.set_functions(-1, FUNCTIONS)?;
    set_identity(stack, "cmsgpack", "lua-cmsgpack 0.4.0")
}
