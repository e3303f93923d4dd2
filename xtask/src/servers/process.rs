//! A running server: on a free loopback port, in a temporary folder, and killed when dropped.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use resp_proto::Frame;
use tempfile::TempDir;

use super::{Client, Program};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_FILE: &str = "output.log";

pub struct Server {
    pub name: &'static str,
    address: SocketAddr,
    child: Child,
    dir: TempDir,
}

impl Server {
    /// Starts `program` without persistence, and waits until it answers.
    pub fn start(program: &Program) -> Result<Self> {
        Self::start_in(tempfile::tempdir()?, program, &[])
    }

    /// Like [`Self::start`], beside the files in `dir`, and with `args` that win over the usual ones.
    pub fn start_in(dir: TempDir, program: &Program, args: &[&str]) -> Result<Self> {
        let (address, child) = spawn(program, dir.path(), args)?;
        let mut server = Self { name: program.name, address, child, dir };
        server.await_start(program)?;
        Ok(server)
    }

    /// After [`Self::kill`], starts `program` on the files that were left.
    pub fn start_again(&mut self, program: &Program) -> Result<()> {
        (self.address, self.child) = spawn(program, self.dir.path(), &[])?;
        self.await_start(program)
    }

    pub fn kill(&mut self) {
        // These fail only if the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn connect(&self) -> Result<Client> {
        Client::connect(self.address).with_context(|| format!("cannot connect to {}", self.name))
    }

    /// Where it keeps its files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Waits until no rewrite of the AOF is running or due.
    pub fn await_rewrite(&self) -> Result<()> {
        let mut client = self.connect()?;
        loop {
            let info = String::from_utf8(client.call(&["INFO", "persistence"])?.bytes)?;
            ensure!(!info.contains("aof_last_bgrewrite_status:err"), "{}", self.log());
            if !info.contains("aof_rewrite_in_progress:1") && !info.contains("rewrite_scheduled:1")
            {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether it has exited, or does so now. A server's sockets close just before it is gone.
    pub fn has_ended(&mut self) -> bool {
        thread::sleep(Duration::from_millis(20));
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that the server has printed.
    pub fn log(&self) -> String {
        let log = fs::read(self.dir.path().join(LOG_FILE)).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    fn await_start(&mut self, program: &Program) -> Result<()> {
        self.await_ready().with_context(|| {
            format!("{} did not start. Its log:\n{}", program.path.display(), self.log())
        })
    }

    fn await_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        let mut client = loop {
            if let Some(status) = self.child.try_wait()? {
                bail!("it ended with {status}");
            }
            match self.connect() {
                Ok(client) => break client,
                Err(error) if started.elapsed() > START_TIMEOUT => return Err(error),
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        };
        // The port was free a moment ago, but a server that we must not flush may have taken it.
        if let Frame::Bulk(info) = client.call(&["INFO", "server"])?.frame {
            let info = String::from_utf8_lossy(&info);
            let pid = info.lines().find_map(|line| line.strip_prefix("process_id:"));
            ensure!(
                pid.is_none_or(|pid| pid == self.pid().to_string()),
                "another process answers on {}",
                self.address
            );
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(program: &Program, dir: &Path, args: &[&str]) -> Result<(SocketAddr, Child)> {
    let log = File::create(dir.join(LOG_FILE))?;
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let child = Command::new(&program.path)
        .args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()])
        .args(["--save", "", "--appendonly", "no", "--dir"])
        .arg(dir)
        .args(["--enable-debug-command", "local"])
        .args(program.own_args)
        .args(args)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .with_context(|| format!("cannot start {}", program.path.display()))?;
    Ok((address, child))
}
