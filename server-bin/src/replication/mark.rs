//! Keeps the config file marked while the node is under Sentinels, since that often outlives `dir`.

use std::sync::Arc;

use engine::settings::{ReplicationAck, Settings};

use crate::config::ConfigFile;

pub struct Mark {
    file: Option<Arc<ConfigFile>>,
    /// The one that it started with, and the one that it has now. A restart may bring either.
    ports: [u16; 2],
    /// A node of a cluster that has lost its files is a stranger, and one that starts with
    /// `replication-ack in-sync` waits anyway.
    is_needed: bool,
    saved: Option<bool>,
}

impl Mark {
    pub fn new(file: Option<Arc<ConfigFile>>, settings: &Settings) -> Self {
        let is_needed =
            !settings.cluster_enabled && settings.replication_ack != ReplicationAck::InSync;
        Self { file, ports: [settings.port; 2], is_needed, saved: None }
    }

    pub fn configure(&mut self, settings: &Settings) {
        if std::mem::replace(&mut self.ports[1], settings.port) != settings.port {
            self.saved = None;
        }
    }

    /// Whether the file is marked. Ask only if the memo is gone, which is then worth a warning.
    pub fn read(&self) -> bool {
        let Some(file) = self.file.as_ref().filter(|_| self.is_needed) else { return false };
        let line = file.find_mark(self.ports[0]).inspect(|line| {
            tracing::warn!(
                "this node was under Sentinels and has lost its files, so it is no master until \
                 they say so; if it is a new server, delete the line \"{line}\" from {:?}",
                file.path()
            );
        });
        line.is_some()
    }

    /// Whether Sentinels could know this server. One that is started by flags alone, for clients on
    /// its own machine, is mostly somebody's test, and had better serve at once.
    pub fn may_be_known(&self, settings: &Settings) -> bool {
        let is_local = |host: &str| host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let is_private =
            settings.is_protected() || settings.bind.iter().all(|it| is_local(it.host()));
        self.is_needed && (self.file.is_some() || !is_private)
    }

    /// Saves any change, and blocks until it is on disk.
    pub fn keep(&mut self, is_bound: bool) {
        if !self.is_needed || self.saved.replace(is_bound) == Some(is_bound) {
            return;
        }
        let set =
            |file: &ConfigFile| self.ports.iter().try_for_each(|&it| file.set_mark(it, is_bound));
        let fault = match self.file.as_ref().map(|file| (file.path(), set(file))) {
            Some((_, Ok(()))) => return,
            Some((path, Err(error))) => format!("cannot write {path:?}: {error}"),
            None => "there is no config file".into(),
        };
        if is_bound {
            tracing::warn!(
                "{fault}, so if this node loses its dir it will not know that it has Sentinels; \
                 start it with replication-ack in-sync"
            );
        }
    }
}
