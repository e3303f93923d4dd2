#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod address;
mod commands;
mod config;
mod context;
mod group;
mod hello;
mod instance;
mod interface;
mod link;
mod machine;
mod report;
mod saves;
mod scripts;
mod timing;

pub use commands::{SUBCOMMANDS, Subcommand};
pub use config::{Config, ConfigError};
pub use hello::HELLO_CHANNEL;
pub use interface::{Action, Event, Exit, Input, Level, LinkId, ScriptId, Surroundings, Ticket};
pub use machine::Sentinel;

/// A time since any one instant, or a length of time, in milliseconds.
pub type Millis = u64;

/// Numbers the elections. A master's address carries the epoch of the failover that chose it, and
/// the higher epoch wins.
type Epoch = u64;

/// A number, spelled as Redis spells it, that fits `T`.
fn number<T: TryFrom<i64>>(word: impl AsRef<[u8]>) -> Option<T> {
    resp_proto::parse_int(word.as_ref())?.try_into().ok()
}

/// A word that can stand in an event, a hello or a line of the log without forging another.
fn printable(word: &[u8]) -> Option<&str> {
    str::from_utf8(word).ok().filter(|text| !text.contains(char::is_control))
}

fn lowercase(word: &[u8]) -> String {
    String::from_utf8_lossy(word).to_ascii_lowercase()
}
