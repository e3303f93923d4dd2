#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod aof;
pub mod check;
pub mod disk;
pub mod rdb;
