//! Runs the server as a Sentinel. The engine serves the clients, with few of its commands. The
//! state machine has a thread to itself, so that no client can make it late.

mod commands;
mod driver;
mod link;
mod script;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use bytes::Bytes;
pub use commands::table;
use driver::{Driver, Message};
use engine::settings::Settings;
use engine::{CommandTable, Engine, Host};
use sentinel::{Config, Sentinel, Surroundings};
use tokio::sync::{mpsc, oneshot};

use crate::config::{ConfigFile, is_executable};
use crate::logging::Log;

/// The way to the state machine, for handlers, which are plain functions.
static INBOX: OnceLock<mpsc::Sender<Message>> = OnceLock::new();

/// Starts the state machine, and gives the engine through which clients reach it.
pub fn start(
    config: Config,
    mut settings: Settings,
    commands: CommandTable,
    file: Arc<ConfigFile>,
    log: Log,
    host: Arc<dyn Host>,
) -> anyhow::Result<Arc<Engine>> {
    let surroundings = Surroundings {
        port: settings.port,
        password: settings.requirepass.as_ref().map(|it| Bytes::copy_from_slice(it.as_bytes())),
        log_level: String::from_utf8_lossy(&settings.get(driver::log_level())).into_owned(),
        is_executable: |path| is_executable(Path::new(OsStr::from_bytes(path))),
    };
    let sentinel = Sentinel::new(config, surroundings, fastrand::u64(..), 0);
    file.save_sentinel(&settings, &sentinel.config()).with_context(|| {
        format!("a Sentinel keeps its state in its config file, and cannot write {:?}", file.path())
    })?;
    tracing::info!("Sentinel ID is {}", sentinel.id());
    let is_local = settings.bind.iter().all(|it| ["127.0.0.1", "::1"].contains(&it.host()));
    if !settings.asks_for_password() && !settings.protected_mode && !is_local {
        tracing::warn!("whoever can reach this Sentinel can command it: set requirepass or bind");
    }

    let saved = settings.clone();
    // There are no keys to spread over shards or slots.
    (settings.threads, settings.cluster_enabled) = (1, false);
    let engine = Engine::with_host(settings, commands, host);

    let (publisher, mut events) = mpsc::unbounded_channel();
    let inbox = Driver::spawn(sentinel, saved, engine.clone(), file, log, publisher);
    let inbox = inbox.context("cannot start a thread")?;
    anyhow::ensure!(INBOX.set(inbox).is_ok(), "a process can run only one Sentinel");

    // A client may hold the engine's locks while it waits for the driver, which so must not take them.
    let publishing = engine.clone();
    tokio::spawn(async move {
        while let Some(event) = events.recv().await {
            publishing.publish(event.kind.as_bytes(), event.text.as_bytes());
        }
    });
    Ok(engine)
}

pub fn is_running() -> bool {
    INBOX.get().is_some()
}

/// The fields of `INFO sentinel`.
pub fn info() -> Vec<(String, String)> {
    ask(Message::Info)
}

/// Waits for the driver's answer, while another thread serves the other clients.
fn ask<T>(question: impl FnOnce(oneshot::Sender<T>) -> Message) -> T {
    let (sender, answer) = oneshot::channel();
    tokio::task::block_in_place(|| {
        _ = INBOX.get().expect("only a Sentinel asks").blocking_send(question(sender));
        answer.blocking_recv().expect("the driver answers every question, and never ends")
    })
}
