//! A running server: on free loopback ports, in a temporary folder, and killed when dropped.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use resp_proto::{Frame, join_words};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

use crate::reply::info_fields;
use crate::{Client, Host, Identity, PATIENCE, Port, Program, Setup, eventually};

/// While this environment variable is set, a server prints the end of its log when it is dropped.
/// The test harness shows that for a test that fails.
pub const SHOW_LOGS: &str = "CINNABAR_SHOW_LOGS";
const SHOWN_LOG_LINES: usize = 40;

const LOG_FILE: &str = "output.log";
const CONFIG_FILE: &str = "server.conf";

pub struct Server {
    pub name: &'static str,
    program: Program,
    args: Vec<String>,
    /// What its config file first said, if it has one.
    config: Option<String>,
    password: Option<Vec<u8>>,
    host: Option<Host>,
    identity: Option<Identity>,
    port: Port,
    bus_port: Option<Port>,
    /// `None` once it has been killed.
    child: Option<Child>,
    is_paused: bool,
    dir: TempDir,
}

/// Starting.
impl Server {
    /// Starts `program` with one thread, no persistence and no config file, and waits until it
    /// answers.
    pub fn start(program: &Program) -> Result<Self> {
        Self::start_in(tempfile::tempdir()?, program, &[])
    }

    /// Like [`Self::start`], beside the files in `dir`, and with `args` that win over the usual ones.
    pub fn start_in(dir: TempDir, program: &Program, args: &[&str]) -> Result<Self> {
        let mut server = Self::prepare(dir, program)?;
        server.args = server.flags(args);
        server.launch()?;
        Ok(server)
    }

    /// Starts a node from a config file, and waits until it has loaded its data.
    pub fn node(setup: &Setup) -> Result<Self> {
        Self::prepare(tempfile::tempdir()?, &setup.program)?.launch_from_file(setup)
    }

    /// Like [`Self::node`], in cluster mode and as yet alone.
    pub fn cluster_node(setup: &Setup) -> Result<Self> {
        let mut server = Self::prepare(tempfile::tempdir()?, &setup.program)?;
        let bus_port = server.bus_port.insert(Port::reserve()?).address.port();
        server
            .launch_from_file(&setup.after(format!("cluster-enabled yes\ncluster-port {bus_port}")))
    }

    /// Like [`Self::node`], as a Sentinel.
    pub fn sentinel(setup: &Setup) -> Result<Self> {
        let mut server = Self::prepare(tempfile::tempdir()?, &setup.program)?;
        server.args.push("--sentinel".into());
        server.launch_from_file(setup)
    }

    fn prepare(dir: TempDir, program: &Program) -> Result<Self> {
        Ok(Self {
            name: program.name,
            program: program.clone(),
            args: Vec::new(),
            config: None,
            password: None,
            host: None,
            identity: None,
            port: Port::reserve()?,
            bus_port: None,
            child: None,
            is_paused: false,
            dir,
        })
    }

    fn flags(&self, extra: &[&str]) -> Vec<String> {
        let (ip, port) = (self.address().ip().to_string(), self.port().to_string());
        let place = ["--bind", &ip, "--port", &port, "--enable-debug-command", "local"];
        let no_persistence = ["--save", "", "--appendonly", "no"];
        let threads: &[&str] = if self.program.is_peer() { &[] } else { &["--threads", "1"] };
        [&place, &no_persistence[..], threads, extra].concat().into_iter().map(Into::into).collect()
    }

    fn launch_from_file(mut self, setup: &Setup) -> Result<Self> {
        if let Some(host) = &setup.host {
            self.port.address.set_ip(host.ip);
            self.host = Some(host.clone());
        }
        let (ip, port) = (self.address().ip(), self.port());
        let dir = join_words([self.dir().as_os_str().as_bytes()]);
        self.identity = setup.identity.clone();
        let ports = if self.identity.is_some() { "port 0\ntls-port" } else { "port" };
        let usual = format!("bind {ip}\n{ports} {port}\ndir {dir}\nenable-debug-command local");
        let config = setup.after(usual).lines.join("\n") + "\n";
        fs::write(self.config_file(), &config)?;
        (self.config, self.password) = (Some(config), setup.password());
        self.args.insert(0, CONFIG_FILE.into());
        self.launch()?;
        Ok(self)
    }

    fn launch(&mut self) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.dir().join(LOG_FILE))?;
        let path = self.program.path.clone();
        let mut command = Command::new(self.host.as_ref().map_or(&*path, |_| "nsenter".as_ref()));
        if let Some(host) = &self.host {
            command.arg(format!("--net={}", host.namespace.display())).arg(&path);
        }
        let child = command
            .args(&self.args)
            .current_dir(self.dir())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {}", path.display()))?;
        self.child = Some(child);
        let answer = self.await_answer();
        answer
            .with_context(|| format!("{} did not start. Its log:\n{}", path.display(), self.log()))
    }

    fn await_answer(&mut self) -> Result<()> {
        let started = Instant::now();
        loop {
            if let Some(status) = self.child.as_mut().context("it was killed")?.try_wait()? {
                bail!("it ended with {status}");
            }
            match self.connect().and_then(|mut client| client.call(&["INFO"])) {
                Ok(reply) => {
                    let info = info_fields(&reply.frame);
                    // Where ports cannot be reserved, a server that we must not flush may be there.
                    let is_ours =
                        info.get("process_id").is_none_or(|id| *id == self.pid().to_string());
                    ensure!(is_ours, "another process answers on {}", self.address());
                    if self.config.is_none() || info.get("loading").is_none_or(|it| it == "0") {
                        return Ok(());
                    }
                    ensure!(started.elapsed() < PATIENCE, "it is still loading");
                }
                Err(error) if started.elapsed() > PATIENCE => return Err(error),
                Err(_) => {}
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Faults.
impl Server {
    /// `kill -9`.
    pub fn kill(&mut self) {
        self.is_paused = false;
        if let Some(mut child) = self.child.take() {
            // These fail only if the process has already gone.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Kills it if it runs, and starts it on the same ports and the files that were left.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.launch()
    }

    /// Like [`Self::restart`], as another program or without the `args` of [`Self::start_in`].
    pub fn start_again(&mut self, program: &Program) -> Result<()> {
        (self.name, self.program) = (program.name, program.clone());
        if self.config.is_none() {
            self.args = self.flags(&[]);
        }
        self.restart()
    }

    /// Like [`Self::restart`], on a new disk: no data, and the config file as it first was.
    pub fn restart_empty(&mut self) -> Result<()> {
        self.restart_with_only(self.config.clone())
    }

    /// Like [`Self::restart`], with an empty `dir`, as if the config file were kept elsewhere.
    pub fn restart_without_data(&mut self) -> Result<()> {
        self.kill();
        self.restart_with_only(fs::read_to_string(self.config_file()).ok())
    }

    fn restart_with_only(&mut self, config: Option<String>) -> Result<()> {
        self.kill();
        // A child that Redis forked to save may still be writing.
        eventually("the files to go", || self.remove_files())?;
        if let Some(config) = config {
            fs::write(self.config_file(), config)?;
        }
        self.launch()
    }

    /// `SIGSTOP`: connections still open, and nothing answers.
    pub fn pause(&mut self) -> Result<()> {
        self.is_paused = true;
        self.signal(Signal::STOP)?;
        // Its other threads run on until the one that takes the signal gets a core.
        let child = Pid::from_child(self.child.as_ref().context("the server has been killed")?);
        let halted = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(child), halted).map(drop)?)
    }

    pub fn resume(&mut self) -> Result<()> {
        self.is_paused = false;
        self.signal(Signal::CONT)
    }

    /// Whether it has been neither killed nor paused.
    pub fn is_running(&self) -> bool {
        self.child.is_some() && !self.is_paused
    }

    /// Whether it has exited, or does so now. A server's sockets close just before it is gone.
    pub fn has_ended(&mut self) -> bool {
        thread::sleep(Duration::from_millis(20));
        self.child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)))
    }

    /// Leaves it running, and its folder in place.
    pub fn detach(mut self) {
        self.child = None;
        self.dir.disable_cleanup(true);
    }

    fn signal(&mut self, signal: Signal) -> Result<()> {
        let child = self.child.as_mut().context("the server has been killed")?;
        // Until it is waited for, a child's id cannot pass to another process.
        ensure!(child.try_wait()?.is_none(), "the server has ended");
        Ok(kill_process(Pid::from_child(child), signal)?)
    }

    fn remove_files(&self) -> Result<()> {
        for entry in fs::read_dir(self.dir())? {
            match entry?.path() {
                path if path.ends_with(LOG_FILE) => {}
                path if path.is_dir() => fs::remove_dir_all(path)?,
                path => fs::remove_file(path)?,
            }
        }
        Ok(())
    }
}

/// Asking.
impl Server {
    /// A new connection, logged in if the setup has a `requirepass` line.
    pub fn connect(&self) -> Result<Client> {
        let client = match &self.identity {
            Some(identity) => Client::connect_tls(self.address(), identity),
            None => Client::connect(self.address()),
        };
        let mut client = client
            .with_context(|| format!("cannot connect to {} at {}", self.name, self.address()))?;
        if let Some(password) = &self.password {
            client.ask(&[b"AUTH", &password[..]])?;
        }
        Ok(client)
    }

    /// [`Client::run`] on a new connection.
    pub fn run(&self, line: &str) -> Result<Frame> {
        self.connect()?.run(line)
    }

    /// [`Client::text`] on a new connection.
    pub fn text(&self, line: &str) -> Result<String> {
        self.connect()?.text(line)
    }

    /// [`Client::info`] on a new connection.
    pub fn info(&self, field: &str) -> Result<String> {
        self.connect()?.info(field)
    }

    /// A field of `INFO` that is a number.
    pub fn gauge(&self, field: &str) -> Result<f64> {
        Ok(self.info(field)?.parse()?)
    }

    /// Waits until a field of `INFO` has that value.
    pub fn await_info(&self, field: &str, value: &str) -> Result<()> {
        eventually(&format!("{field}:{value} on {} at {}", self.name, self.address()), || {
            let found = self.info(field)?;
            ensure!(found == value, "it is {found}");
            Ok(())
        })
    }

    /// Waits until no rewrite of the AOF is running or due.
    pub fn await_rewrite(&self) -> Result<()> {
        self.await_persistence(&["aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0"])
    }

    /// Waits until `INFO persistence` has all of `lines`.
    pub fn await_persistence(&self, lines: &[&str]) -> Result<()> {
        let (mut client, started) = (self.connect()?, Instant::now());
        loop {
            let info = client.text("INFO persistence")?;
            ensure!(!info.contains("aof_last_bgrewrite_status:err"), "{}", self.log());
            if lines.iter().all(|wanted| info.lines().any(|line| line == *wanted)) {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "{lines:?} never came in\n{info}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn port(&self) -> u16 {
        self.address().port()
    }

    /// The port of its cluster bus, if it is a cluster node.
    pub fn bus_port(&self) -> Option<u16> {
        self.bus_port.as_ref().map(|port| port.address.port())
    }

    /// Panics if it has been killed.
    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("the server has not been killed").id()
    }

    /// Where it keeps its files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The config file of a node or a Sentinel.
    pub fn config_file(&self) -> PathBuf {
        self.dir().join(CONFIG_FILE)
    }

    /// All that the server has printed, before restarts too.
    pub fn log(&self) -> String {
        let log = fs::read(self.dir().join(LOG_FILE)).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// The last `count` lines of that.
    pub fn log_end(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.program.writes_at_exit && self.signal(Signal::TERM).is_ok() {
            _ = crate::wait_until("the server to exit", || Ok(self.has_ended()));
        }
        self.kill();
        if env::var_os(SHOW_LOGS).is_some() {
            let end = self.log_end(SHOWN_LOG_LINES);
            eprintln!("-- {} at {}\n{end}", self.name, self.address());
        }
    }
}
