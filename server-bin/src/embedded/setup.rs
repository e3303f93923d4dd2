//! The config of an embedded server: its own defaults, and the settings that it refuses.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail, ensure};
use engine::settings::{Setting, Settings, Supervised};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::allocator;
use crate::config::{Config, Draft};
use crate::host::Owner;

/// What a [`Server`](crate::Server) starts from. Text converts to one.
#[derive(Clone, Default)]
pub struct Setup {
    file: Option<PathBuf>,
    dir: Option<PathBuf>,
    lines: String,
}

impl Setup {
    /// Adds lines of a `redis.conf`. They win over the file and over earlier lines.
    pub fn lines(mut self, lines: &str) -> Self {
        self.lines += lines;
        self.lines.push('\n');
        self
    }

    /// Keeps the data in this folder, unless a `dir` line names another. The path needs no quoting.
    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        Self { dir: Some(dir.as_ref().into()), ..self }
    }

    /// Reads this config file first. `CONFIG REWRITE` writes to it, and so does a Sentinel, which the
    /// line `sentinel` asks for. It needs a `dir`.
    pub fn file(self, file: impl AsRef<Path>) -> Self {
        Self { file: Some(file.as_ref().into()), ..self }
    }

    pub(super) fn prepare(self) -> anyhow::Result<Prepared> {
        let mut draft = Draft::read(self.file.as_deref(), &self.lines)?;
        if let Some(dir) = &self.dir {
            draft.default_to("dir", dir.as_os_str().as_bytes())?;
        }
        let mut scratch = None;
        if !draft.is_given("dir") {
            // The file would be rewritten to name a folder that is soon gone.
            ensure!(self.file.is_none(), "an embedded server with a config file needs a `dir`");
            let made =
                TempDir::with_prefix("cinnabar-").context("cannot make a temporary folder")?;
            draft.default_to("dir", scratch.insert(made).path().as_os_str().as_bytes())?;
            draft.default_to("save", "")?;
            draft.default_to("appendonly", "no")?;
        }
        draft.default_to("bind", "127.0.0.1")?;
        draft.default_to("threads", "2")?;
        let mut reservations = Vec::new();
        let bus = draft.settings().cluster_enabled && !draft.is_given("port");
        for name in ["port"].into_iter().chain(bus.then_some("cluster-port")) {
            if !draft.is_given(name) {
                let (port, socket) = reserve_port().context("cannot find a free port")?;
                draft.default_to(name, port.to_string())?;
                // Elsewhere it would keep the server out too.
                reservations.extend(cfg!(target_os = "linux").then_some(socket));
            }
        }

        let mut config = draft.finish()?;
        let settings = &mut config.settings;
        let owner = Arc::new(Guest { scratch, has_given_up: AtomicBool::new(false) });
        for setting in Setting::all() {
            if let Some(reason) = owner.objection(setting, settings) {
                bail!("{}: {reason}", setting.name);
            }
        }
        // The program has these opened from its working directory, which it makes `dir`.
        for path in settings.unixsocket.iter_mut().chain([&mut settings.cluster_config_file]) {
            *path = settings.dir.join(&*path);
        }
        Ok(Prepared { address: address(settings), config, owner, reservations })
    }
}

impl<T: AsRef<str>> From<T> for Setup {
    fn from(lines: T) -> Self {
        Self::default().lines(lines.as_ref())
    }
}

pub(super) struct Prepared {
    pub config: Config,
    pub owner: Arc<Guest>,
    pub address: Option<SocketAddr>,
    /// They keep the free ports from being given to anyone else, until the server listens there.
    pub reservations: Vec<Socket>,
}

/// A socket that is bound and does not listen shares its port with one that does.
fn reserve_port() -> io::Result<(u16, Socket)> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)).into())?;
    let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
    Ok((address.port(), socket))
}

/// Where a client on this machine finds the server.
fn address(settings: &Settings) -> Option<SocketAddr> {
    let host = settings.bind.first().filter(|_| settings.port != 0)?.host();
    let found = (host, settings.port).to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)?;
    let ip = match found.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    Some(SocketAddr::new(ip, settings.port))
}

/// What a server sees of a process that is not its own.
pub(super) struct Guest {
    /// Stands in for `dir`, so that no stray file is loaded and none is left behind.
    scratch: Option<TempDir>,
    has_given_up: AtomicBool,
}

impl Guest {
    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Ordering::Relaxed)
    }
}

impl Owner for Guest {
    fn give_up(&self, _status: i32) {
        self.has_given_up.store(true, Ordering::Relaxed);
    }

    fn calls_in_process(&self) -> bool {
        true
    }

    fn objection(&self, setting: &Setting, settings: &Settings) -> Option<&'static str> {
        const NOT_OURS: &str = "the process does not belong to an embedded server";
        const NO_DIR: &str = "an embedded server keeps its data only if it is started with a `dir`";
        const NO_COUNT: &str = "an embedded server can measure memory only if the program's global \
                                allocator is server_bin::allocator::Counting";
        const NO_LOG: &str = "an embedded server logs to the program's own `tracing` subscriber";
        let (is_asked, reason) = match setting.name {
            "daemonize" => (settings.daemonize, NOT_OURS),
            "supervised" => (settings.supervised != Supervised::No, NOT_OURS),
            "pidfile" => (settings.pidfile.is_some(), NOT_OURS),
            "logfile" => (settings.logfile.is_some(), NO_LOG),
            "appendonly" => (settings.appendonly && self.scratch.is_some(), NO_DIR),
            "save" => (!settings.save.0.is_empty() && self.scratch.is_some(), NO_DIR),
            "maxmemory" => (settings.maxmemory > 0 && !allocator::is_counting(), NO_COUNT),
            _ => return None,
        };
        is_asked.then_some(reason)
    }
}
