//! The declarations, by subject. A row is a one-line doc comment and an expression.
//!
//! To give a setting an effect, move its row to `in_effect.rs` and put `field: Type =` before it.

use super::Setting;
use super::syntax::Syntax;

/// Declares `SETTINGS` from its rows.
macro_rules! table {
    ($(#[doc = $doc:literal] $setting:expr;)*) => {
        pub(in crate::settings) const SETTINGS: &[Setting] =
            &[$(Setting { doc: $doc, ..$setting }),*];
    };
}

mod cluster;
mod data_types;
pub(super) mod in_effect;
mod memory;
mod network;
mod not_built;
mod operations;
mod persistence;
mod replication;

/// Every table, under its heading on the reference page.
pub(super) const SUBJECTS: &[(&str, &[Setting])] = &[
    ("In effect", in_effect::SETTINGS),
    ("Not built", not_built::SETTINGS),
    ("No effect: network and access", network::SETTINGS),
    ("No effect: memory", memory::SETTINGS),
    ("No effect: data types and scripts", data_types::SETTINGS),
    ("No effect: persistence", persistence::SETTINGS),
    ("No effect: replication", replication::SETTINGS),
    ("No effect: cluster", cluster::SETTINGS),
    ("No effect: process, logs and monitoring", operations::SETTINGS),
];

type Str = &'static str;

// Redis's ranges follow the C types that hold the values.
const INT_MIN: i64 = i32::MIN as i64;
const INT_MAX: i64 = i32::MAX as i64;
const UINT_MAX: i64 = u32::MAX as i64;
const LONG_MAX: i64 = i64::MAX;

const fn switch(name: Str, default: Str) -> Setting {
    Setting::new(name, Syntax::Bool, default)
}

const fn int(name: Str, min: i64, max: i64, default: Str) -> Setting {
    Setting::new(name, Syntax::Int { min, max }, default)
}

const fn port(name: Str, default: Str) -> Setting {
    int(name, 0, u16::MAX as i64, default)
}

const fn size(name: Str, min: u64, default: Str) -> Setting {
    Setting::new(name, Syntax::Size { min, max: LONG_MAX as u64 }, default)
}

const fn unsigned_size(name: Str, default: Str) -> Setting {
    Setting::new(name, Syntax::Size { min: 0, max: u64::MAX }, default)
}

const fn choice(name: Str, choices: &'static [Str], default: Str) -> Setting {
    Setting::new(name, Syntax::Choice(choices), default)
}

const fn word(name: Str, description: Str, default: Str) -> Setting {
    Setting::new(name, Syntax::Word(description), default)
}

const fn list(name: Str, description: Str, default: Str) -> Setting {
    Setting::new(name, Syntax::List(description), default)
}

/// A directive that Redis still accepts, and ignores.
const fn retired(name: Str) -> Setting {
    word(name, "anything", "").file_only()
}
