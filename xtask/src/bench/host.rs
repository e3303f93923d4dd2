//! What the benchmark needs from Linux: a core for each side, and a server's use of CPU and memory.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use core_affinity::CoreId;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use testbed::{Program, Server};

/// The programs to compare, ours first, and the cores that they and the load run on.
pub struct Rig {
    programs: Vec<Program>,
    server_core: CoreId,
    load_core: CoreId,
    all_cores: Vec<CoreId>,
}

impl Rig {
    pub fn new(programs: Vec<Program>) -> Result<Self> {
        // Some rows have thousands of connections.
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        let cores = core_affinity::get_core_ids().unwrap_or_default();
        // With four or more, the last core and the second are not threads of one physical core
        // under either usual numbering, and the first takes most interrupts.
        let (load_core, server_core) = match cores[..] {
            [_, load, _, .., server] | [load, .., server] => (load, server),
            _ => bail!("the benchmark needs two cores"),
        };
        Ok(Self { programs, server_core, load_core, all_cores: cores })
    }

    /// Starts an empty server of each program on the servers' core, and leaves this thread on the
    /// load's core.
    pub fn start(&self) -> Result<Vec<Server>> {
        self.start_some(false)
    }

    /// Like [`Self::start`], without the peers if ours is to run `alone`.
    pub fn start_some(&self, alone: bool) -> Result<Vec<Server>> {
        let programs = if alone { &self.programs[..1] } else { &self.programs };
        self.on_server_core(|| programs.iter().map(Server::start).collect())
    }

    /// Calls `start` on the servers' core, and leaves this thread on the load's core.
    pub fn on_server_core<R>(&self, start: impl FnOnce() -> Result<R>) -> Result<R> {
        // A child inherits the pinning, so even its first thread and its allocator see one core.
        pin_to(self.server_core)?;
        let started = start();
        pin_to(self.load_core)?;
        started
    }

    /// Like [`Self::on_server_core`], on every core that the benchmark was given.
    pub fn on_all_cores<R>(&self, start: impl FnOnce() -> Result<R>) -> Result<R> {
        allow_cores(&self.all_cores)?;
        let started = start();
        pin_to(self.load_core)?;
        started
    }

    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// A cell for each program, blank for those that did not run.
    pub fn columns(&self, cells: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
        cells.chain(std::iter::repeat(String::new())).take(self.programs.len())
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.programs.iter().map(|program| program.name)
    }
}

fn pin_to(core: CoreId) -> Result<()> {
    ensure!(core_affinity::set_for_current(core), "cannot move to core {}", core.id);
    Ok(())
}

#[cfg(target_os = "linux")]
fn allow_cores(cores: &[CoreId]) -> Result<()> {
    let mut set = rustix::thread::CpuSet::new();
    cores.iter().for_each(|core| set.set(core.id));
    Ok(rustix::thread::sched_setaffinity(None, &set)?)
}

#[cfg(not(target_os = "linux"))]
fn allow_cores(_: &[CoreId]) -> Result<()> {
    bail!("the benchmark needs Linux")
}

/// The CPU time of all the server's threads so far, in the kernel too.
#[cfg(target_os = "linux")]
pub fn cpu_time(server: &Server) -> Result<Duration> {
    // The times in `/proc` are in steps of 10 ms.
    let process = nix::unistd::Pid::from_raw(server.pid().try_into()?);
    Ok(nix::time::clock_getcpuclockid(process)?.now()?.into())
}

#[cfg(not(target_os = "linux"))]
pub fn cpu_time(_: &Server) -> Result<Duration> {
    bail!("the benchmark needs Linux")
}

pub fn resident_bytes(server: &Server) -> Result<f64> {
    bytes_in(&read_proc(server, "smaps_rollup")?, "Rss:")
}

/// The server's resident memory, and what the children that it has forked no longer share with it.
pub fn footprint_bytes(server: &Server) -> Result<f64> {
    let children = read_proc(server, &format!("task/{}/children", server.pid()))?;
    // A child may end at any moment.
    let private_bytes = |child| {
        let rollup = fs::read_to_string(format!("/proc/{child}/smaps_rollup")).ok()?;
        bytes_in(&rollup, "Private_Dirty:").ok()
    };
    let of_children: f64 = children.split_whitespace().filter_map(private_bytes).sum();
    Ok(bytes_in(&read_proc(server, "status")?, "VmRSS:")? + of_children)
}

pub fn descriptors(server: &Server) -> Result<f64> {
    Ok(fs::read_dir(format!("/proc/{}/fd", server.pid()))?.count() as f64)
}

pub fn threads(server: &Server) -> Result<f64> {
    Ok(fs::read_dir(format!("/proc/{}/task", server.pid()))?.count() as f64)
}

fn bytes_in(report: &str, field: &str) -> Result<f64> {
    let kib = report.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(kib.with_context(|| format!("the process has no {field}"))?.trim().parse::<f64>()? * 1024.0)
}

fn read_proc(server: &Server, file: &str) -> Result<String> {
    let path = format!("/proc/{}/{file}", server.pid());
    fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
}
