//! Keeping the data on a disk, and getting it back. It all runs on plain threads, and none of it
//! runs until [`Engine::attach_disk`](crate::Engine::attach_disk).
//!
//! ```
//! use std::sync::Arc;
//! use engine::{Engine, Peer, settings::Settings};
//! use persist::disk::SimulatedDisk;
//! use resp_proto::Frame;
//!
//! let disk = SimulatedDisk::new();
//! let engine = Engine::new(Settings::default());
//! engine.attach_disk(Arc::new(disk.clone()))?.run()?;
//! let mut session = engine.connect(Peer::in_process())?;
//! session.call(&["SET", "visits", "41"]);
//!
//! let engine = Engine::new(Settings::default());
//! engine.attach_disk(Arc::new(disk.after_kill()))?.run()?;
//! let mut session = engine.connect(Peer::in_process())?;
//! assert_eq!(session.call(&["INCR", "visits"]), Some(Frame::Int(42)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod aof;
mod full_sync;
mod image;
mod load;
mod permit;
mod save;
mod shutdown;
mod startup;
#[cfg(test)]
mod tests;
mod turns;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use aof::ReplayError;
pub use image::Image;
pub use load::{LoadError, LoadOptions, Loaded};
use persist::disk::Disk;
pub(crate) use save::{Save, SaveKind, Started};
pub use shutdown::ShutdownRefused;
pub use startup::{Recovery, StartError};
pub use turns::Turn;

/// An engine's dealings with its disk.
#[derive(Default)]
pub(crate) struct Persistence {
    disk: OnceLock<Arc<dyn Disk>>,
    pub turns: turns::Turns,
    pub images: image::Images,
    pub saves: save::Saves,
    pub loads: load::Loads,
    pub aof: aof::AofState,
}

impl Persistence {
    /// The disk, if there is one.
    pub fn disk(&self) -> Option<&Arc<dyn Disk>> {
        self.disk.get()
    }
}

/// What `rdb-key-save-delay` and `key-load-delay` ask for: so many microseconds for each key, or if
/// negative, one for that many keys.
#[inline]
fn delay_for_tests(micros: i32) {
    if micros > 0 || (micros < 0 && fastrand::u32(..micros.unsigned_abs()) == 0) {
        std::thread::sleep(Duration::from_micros(micros.max(1) as u64));
    }
}
