//! The Lua sandbox. It knows nothing of the keyspace.

#![warn(missing_docs)]
