//! The program: one server, and the process around it. It takes over the working directory, the
//! log, the limits and the signals.

mod background;
mod busy_poll;
mod check;
mod logging;
mod names;
mod signals;
mod supervisor;
mod system;

use std::io::{self, Write};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use background::{Side, Starter};
use busy_poll::BusyPoll;
use engine::settings::{LogLevel, Settings, ShutdownFlags};
use engine::{Host, Milestone};
use logging::Log;
use names::Name;
use parking_lot::Mutex;
use signals::Signals;
use supervisor::Supervisor;
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;

use crate::config::{self, Config, Invocation};
use crate::host::Owner;
use crate::server::Running;
use crate::{allocator, threads};

/// Does what the command line asks. The process must have no other thread yet, and its allocator
/// must be [`allocator::Counting`] around [`allocator::Mimalloc`].
pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "server-bin: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> anyhow::Result<ExitCode> {
    let mut args = std::env::args_os();
    let (name, mut args) = (Name::of(&args.next().unwrap_or_default()), Vec::from_iter(args));
    match (name, &args[..]) {
        (_, [flag]) if flag == "-v" || flag == "--version" => print(&name.version_line()),
        (Name::Checker(_), args) => check::run_like_redis(args),
        (_, [first, rest @ ..]) if first == "check" => check::run(rest),
        _ => {
            args.extend((name == Name::Sentinel).then(|| "--sentinel".into()));
            match config::from_args(args)? {
                Invocation::Help(text) => print(&text),
                Invocation::Version => print(&name.version_line()),
                Invocation::Serve(config) => return serve(config),
            }
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// Serves until `SHUTDOWN`, SIGTERM or SIGINT, or leaves that to a process in the background.
fn serve(mut config: Config) -> anyhow::Result<ExitCode> {
    let settings = &mut config.settings;
    system::enter_directory(settings)?;
    let log = Log::start(settings)?;
    let supervisor = Supervisor::find(settings.supervised);
    let mut starter = None;
    if settings.daemonize && supervisor.is_none() {
        settings.pidfile.get_or_insert_with(|| background::PID_FILE.into());
        match background::detach().context("cannot go into the background")? {
            Side::Foreground(status) => return Ok(status),
            Side::Background(waiting) => starter = Some(waiting),
        }
    }
    supervisor.as_ref().inspect(|it| it.begin());
    system::raise_descriptor_limit(settings);
    if settings.disable_thp {
        system::refuse_huge_pages();
    }

    let has_synced_early = Mutex::new(Some(false));
    let has_log_file = settings.logfile.is_some();
    let runtime = start_workers(settings).context("cannot start the worker threads")?;
    let served = runtime.block_on(tend(
        config,
        Arc::new(Process { log, supervisor, has_synced_early }),
        starter,
    ));
    // A long command does not hold up the exit.
    runtime.shutdown_background();
    if let Some(error) = served.as_ref().err().filter(|_| has_log_file) {
        tracing::error!("{error:#}");
    }
    served.map(|()| ExitCode::SUCCESS)
}

fn start_workers(settings: &Settings) -> io::Result<Runtime> {
    static BUSY_POLL: OnceLock<Option<BusyPoll>> = OnceLock::new();
    let mut workers = threads::workers(settings.threads);
    workers.on_thread_park(|| {
        allocator::give_up_empty_pages();
        if let Some(Some(busy_poll)) = BUSY_POLL.get() {
            busy_poll.await_event();
        }
    });
    let patience = Duration::from_micros(settings.busy_poll_microseconds);
    let (runtime, busy_poll) = BusyPoll::on_queue_of(|| workers.build(), patience);
    BUSY_POLL.get_or_init(|| busy_poll);
    runtime
}

async fn tend(
    config: Config,
    process: Arc<Process>,
    starter: Option<Starter>,
) -> anyhow::Result<()> {
    let mut signals = Signals::take_over()?;
    let mut server = Running::start(config, process.clone())?;
    let (engine, host, loading) = (server.engine.clone(), server.host.clone(), server.load());
    let _socket_file = server.socket_file.take();
    // Freeing the data key by key would only delay the exit.
    std::mem::forget(server);
    let _pid_file = engine.settings().pidfile.as_deref().and_then(system::write_pid_file);
    allocator::tend_in_background(&engine).context("cannot start a thread")?;

    let (mut loading, mut is_loading, mut starter) = (pin!(loading), true, starter);
    loop {
        let (cause, flags) = tokio::select! {
            loaded = &mut loading, if is_loading => {
                loaded?;
                is_loading = false;
                let is_replica = engine.settings().replicaof.is_some() && !host.is_sentinel();
                process.report_ready(is_replica);
                starter.take().map(Starter::release).transpose()?;
                continue;
            }
            signal = signals.next() => signal,
            () = host.shutdown.notified() => {
                tracing::info!("stopping on SHUTDOWN");
                return Ok(());
            }
        };
        tracing::info!("stopping on {cause}");
        // All that a Sentinel has promised is saved already.
        let flags =
            if host.is_sentinel() { ShutdownFlags::default() } else { flags(&engine.settings()) };
        let engine = engine.clone();
        // This waits for a script to end, which `SHUTDOWN NOSAVE` need not.
        let stopped = tokio::select! {
            stopped = spawn_blocking(move || engine.shut_down(flags)) => stopped?,
            () = host.shutdown.notified() => Ok(()),
        };
        match stopped {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!("not stopping after all: {error}"),
        }
    }
}

/// What the server sees of this process.
struct Process {
    log: Log,
    supervisor: Option<Supervisor>,
    /// Until it is ready. A quick sync must not be reported first, and then be said to be awaited.
    has_synced_early: Mutex<Option<bool>>,
}

impl Process {
    fn report_ready(&self, is_replica: bool) {
        let mut has_synced = self.has_synced_early.lock();
        let Some(supervisor) = &self.supervisor else { return };
        supervisor.ready(is_replica);
        if has_synced.take() == Some(true) {
            supervisor.reach(Milestone::Synced);
        }
    }
}

impl Owner for Process {
    fn give_up(&self, status: i32) {
        std::process::exit(status);
    }

    fn allocator(&self) -> Option<&dyn engine::Allocator> {
        Some(&allocator::Mimalloc)
    }

    fn set_log_level(&self, level: LogLevel) {
        self.log.set_level(level);
    }

    fn supervisor(&self) -> Option<&'static str> {
        self.supervisor.as_ref().map(Supervisor::name)
    }

    fn reach(&self, milestone: Milestone) {
        match (&mut *self.has_synced_early.lock(), milestone) {
            (Some(has_synced), Milestone::Synced) => *has_synced = true,
            _ => _ = self.supervisor.as_ref().inspect(|it| it.reach(milestone)),
        }
    }
}
