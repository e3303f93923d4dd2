//! Between RESP and Lua values, by Redis's rules.

mod error_table;
mod from_lua;
mod to_lua;

pub use error_table::{ErrorTable, raise};
pub use from_lua::{with_words, write_reply};
pub use to_lua::{fill_list, push_list, push_reply, push_tagged};
