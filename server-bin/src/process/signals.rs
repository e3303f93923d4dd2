//! The signals that stop the program, and the one that must not.

use engine::settings::{Settings, ShutdownFlags};
use std::io::{self};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    /// Closing the terminal does not stop Redis either.
    _hang_up: Signal,
}

impl Signals {
    pub fn take_over() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            _hang_up: signal(SignalKind::hangup())?,
        })
    }

    /// The name of the next one that asks for a shutdown, and the setting that says of what kind.
    pub async fn next(&mut self) -> (&'static str, fn(&Settings) -> ShutdownFlags) {
        tokio::select! {
            _ = self.terminate.recv() => ("SIGTERM", |it| it.shutdown_on_sigterm),
            _ = self.interrupt.recv() => ("SIGINT", |it| it.shutdown_on_sigint),
        }
    }
}
