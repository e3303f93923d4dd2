//! Redis Sentinel: it watches masters and their replicas, agrees with other Sentinels that a master
//! is down, and promotes a replica. It knows nothing of sockets, files or the keyspace.
//!
//! A [`Sentinel`] takes [`Input`]s, the time and a seed, and yields [`Action`]s. Each input is acted
//! on at once, so a failover takes round trips and not ticks.
//!
//! ```
//! use sentinel::{Action, Config, Input, Sentinel, Surroundings, Ticket};
//!
//! let mut config = Config::default();
//! config.apply(&["monitor", "cache", "127.0.0.1", "6379", "1"])?;
//! config.apply(&["down-after-milliseconds", "cache", "500"])?;
//! let mut sentinel = Sentinel::new(config, Surroundings::on_port(26379), 7, 0);
//!
//! // Nothing answers at that address.
//! let (mut now, mut events) = (0, Vec::new());
//! while now <= 500 {
//!     match sentinel.poll() {
//!         Some(Action::Connect(link, _)) => sentinel.handle(Input::Closed(link), now),
//!         Some(Action::Save(_)) => sentinel.handle(Input::Saved(true), now),
//!         Some(Action::Event(event)) => events.push(format!("{} {}", event.kind, event.text)),
//!         Some(_) => {}
//!         None => {
//!             now += sentinel.patience();
//!             sentinel.handle(Input::Tick, now);
//!         }
//!     }
//! }
//! assert!(events.contains(&"+odown master cache 127.0.0.1 6379 #quorum 1/1".to_owned()));
//!
//! sentinel.handle(Input::Command(Ticket(1), vec!["MYID".into()]), now);
//! let mut actions = std::iter::from_fn(|| sentinel.poll());
//! assert!(actions.any(|action| matches!(action, Action::Reply(Ticket(1), _))));
//! # Ok::<(), sentinel::ConfigError>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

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
