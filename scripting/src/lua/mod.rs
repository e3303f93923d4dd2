//! A safe face over Lua 5.1, and the crate's only `unsafe`.
//!
//! Lua raises errors by `longjmp`, which must never cross a Rust frame that owns something. So no
//! method of [`Stack`] raises one:
//!
//! - The allocator refuses memory only while Lua's own code runs. Rust code may pass the limit, and
//!   learns so from [`Stack::reserve`], from setting a field, or when it returns.
//! - Lua code is entered only by protected calls, and tables are read and written raw.
//! - There is no full userdata, so the collector has no finalizer to run.
//! - A [`Function`] returns its error, which is raised after its frames are gone.
//!
//! Misuse, such as popping an empty stack or indexing what is not a table, is a panic.

#![allow(unsafe_code)]

mod arguments;
mod call;
mod collector;
mod coroutine;
mod error;
mod heap;
mod layout;
mod poll;
mod stack;
mod state;
mod table;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use arguments::truncate;
pub use call::{Function, Position};
pub use error::LuaError;
pub use stack::{Stack, Value};
pub use state::Lua;
pub use table::{Cursor, Ref};
