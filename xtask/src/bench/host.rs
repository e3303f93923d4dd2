//! What the benchmark needs from Linux: a core for each side, and a server's use of CPU and memory.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use core_affinity::CoreId;

use crate::servers::{Program, Server};

/// The unit of the times in `/proc/PID/stat`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The programs to compare, ours first, and the cores that they and the load run on.
pub struct Rig {
    programs: Vec<Program>,
    server_core: CoreId,
    load_core: CoreId,
}

impl Rig {
    pub fn new(programs: Vec<Program>) -> Result<Self> {
        let cores = core_affinity::get_core_ids().unwrap_or_default();
        // With four or more, the last core and the second are not threads of one physical core
        // under either usual numbering, and the first takes most interrupts.
        let (load_core, server_core) = match cores[..] {
            [_, load, _, .., server] | [load, .., server] => (load, server),
            _ => bail!("the benchmark needs two cores"),
        };
        Ok(Self { programs, server_core, load_core })
    }

    /// Starts an empty server of each program on the servers' core, and leaves this thread on the
    /// load's core.
    pub fn start(&self) -> Result<Vec<Server>> {
        self.start_some(false)
    }

    /// Like [`Self::start`], without the peers if ours is to run `alone`.
    pub fn start_some(&self, alone: bool) -> Result<Vec<Server>> {
        let programs = if alone { &self.programs[..1] } else { &self.programs };
        // A child inherits the pinning, so even its first thread and its allocator see one core.
        pin_to(self.server_core)?;
        let servers = programs.iter().map(Server::start).collect();
        pin_to(self.load_core)?;
        servers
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

/// The CPU time of all the server's threads so far, in the kernel too.
pub fn cpu_time(server: &Server) -> Result<Duration> {
    let stat = read_proc(server, "stat")?;
    // The name may hold spaces. After it come eleven other fields, then user and system time.
    let (_, fields) = stat.rsplit_once(')').context("the process's stat has no name")?;
    let ticks = fields.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
    Ok(CLOCK_TICK * ticks.sum::<Result<u32, _>>()?)
}

pub fn resident_bytes(server: &Server) -> Result<f64> {
    let rollup = read_proc(server, "smaps_rollup")?;
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
    Ok(kib.context("the process has no resident size")?.trim().parse::<f64>()? * 1024.0)
}

fn read_proc(server: &Server, file: &str) -> Result<String> {
    let path = format!("/proc/{}/{file}", server.pid());
    fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
}
