//! Runs the server as a Sentinel. The engine serves the clients, with few of its commands. The
//! state machine has a thread to itself, so that no client can make it late.

mod commands;
mod driver;
mod link;
mod script;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use bytes::Bytes;
pub use commands::table;
use driver::{Driver, Message};
use engine::settings::Settings;
use engine::{CommandTable, Engine};
use sentinel::{Config, Sentinel, Surroundings};
use tokio::sync::{mpsc, oneshot};

use crate::config::{ConfigFile, is_executable};
use crate::host::ServerHost;
use crate::threads::{OwnThread, block_on, vital};

/// The way to the state machine.
pub struct Inbox(mpsc::Sender<Message>);

/// Starts the state machine, and gives the engine through which clients reach it, and its thread.
pub fn start(
    config: Config,
    mut settings: Settings,
    commands: CommandTable,
    file: Arc<ConfigFile>,
    host: &Arc<ServerHost>,
) -> anyhow::Result<(Arc<Engine>, OwnThread)> {
    let surroundings = Surroundings {
        port: settings.replication_port(),
        password: settings.requirepass.as_ref().map(|it| Bytes::copy_from_slice(it.as_bytes())),
        log_level: String::from_utf8_lossy(&settings.get(driver::log_level())).into_owned(),
        is_executable: |dir, path| {
            is_executable(&Path::new(OsStr::from_bytes(dir)).join(OsStr::from_bytes(path)))
        },
        dir: Bytes::copy_from_slice(settings.dir.as_os_str().as_bytes()),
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
    let engine = Engine::with_host(settings, commands, host.clone());

    let (publisher, mut events) = mpsc::unbounded_channel();
    let thread = OwnThread::start("sentinel").context("cannot start a thread")?;
    let owner = host.owner.clone();
    let inbox = Driver::spawn(&thread, sentinel, saved, engine.clone(), file, owner, publisher);
    host.sentinel.get_or_init(|| Inbox(inbox));

    // A client may hold the engine's locks while it waits for the driver, which so must not take them.
    let publishing = engine.clone();
    tokio::spawn(vital(async move {
        while let Some(event) = events.recv().await {
            publishing.publish(event.kind.as_bytes(), event.text.as_bytes());
        }
    }));
    Ok((engine, thread))
}

impl Inbox {
    /// The fields of `INFO sentinel`.
    pub fn info(&self) -> Vec<(String, String)> {
        self.ask(Message::Info).unwrap_or_default()
    }

    /// Waits for the driver's answer, while another thread serves the other clients. There is none
    /// once the driver has ended.
    fn ask<T>(&self, question: impl FnOnce(oneshot::Sender<T>) -> Message) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        block_on(async {
            self.0.send(question(sender)).await.ok()?;
            answer.await.ok()
        })
    }
}
