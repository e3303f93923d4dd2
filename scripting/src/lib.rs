//! The Lua sandbox. It knows nothing of the keyspace.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod libraries;
#[doc(hidden)]
pub mod lua;
