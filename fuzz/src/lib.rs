//! Fuzz targets, which run in process and open no socket. Each is a module with three functions:
//!
//! - `check` runs one input, and panics at a fault;
//! - `sample` makes a new input with our own encoders, so no target needs a corpus to start from;
//! - `edit` changes an input in a way that suits its format, or declines, and libFuzzer then does.

pub mod acl;
pub mod aof;
pub mod bus;
pub mod commands;
pub mod config;
mod data;
pub mod lua;
pub mod memory;
mod mutation;
pub mod nodes_conf;
pub mod rdb;
pub mod resp;
pub mod restore;

pub use mutation::mutate;

/// Makes a program of the module `$name`.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::memory::lift_limit_on_panic(), |input: &[u8]| {
            $crate::memory::limited(|| $crate::$name::check(input))
        });

        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::mutate(buffer, len, max_len, seed, $crate::$name::sample, $crate::$name::edit)
        });
    };
}
