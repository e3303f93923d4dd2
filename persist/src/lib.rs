//! Redis's data files. It knows nothing of commands or sockets.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod aof;
pub mod disk;
