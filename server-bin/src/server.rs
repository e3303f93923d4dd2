//! The life of the server: start-up, the tasks that run beside the connections, and the way out.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use engine::acl::Users;
use engine::settings::Settings;
use engine::{ChannelKind, ClusterNode, CommandTable, Engine, Host};
use persist::disk::RealDisk;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::sleep;

use crate::config::{self, Config, ConfigFile};
use crate::logging::Log;
use crate::replication::Replication;
use crate::{VERSION, allocator, cluster, connection, listener, process};

/// How often due keys are looked for. Looking takes no lock unless there are some.
const EXPIRY_PERIOD: Duration = Duration::from_millis(10);
const TICK_PERIOD: Duration = Duration::from_secs(1);

/// Serves until `SHUTDOWN`, SIGTERM or SIGINT. It takes over the process: its working directory,
/// its log and those signals. The allocator must be [`allocator::Counting`].
pub fn run(config: Config) -> anyhow::Result<()> {
    let Config { mut settings, commands, file, sentinel, without_effect } = config;
    process::enter_directory(&settings)?;
    let log = Log::start(&settings)?;
    tracing::info!(
        pid = std::process::id(),
        threads = settings.threads,
        "Cinnabar {VERSION} is starting"
    );
    if !without_effect.is_empty() {
        tracing::info!("these settings have no effect here: {}", without_effect.join(", "));
    }
    process::fit_descriptor_limit(&mut settings);
    if settings.disable_thp {
        process::refuse_huge_pages();
    }

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(settings.threads)
        .thread_name("worker")
        .on_thread_park(allocator::give_up_empty_pages)
        .enable_all()
        .build()
        .context("cannot start the worker threads")?;
    let host = Arc::new(Process {
        config_file: file.map(Arc::new),
        log,
        tcp: Arc::default(),
        shutdown: Notify::new(),
        cluster: OnceLock::new(),
    });
    let served = runtime.block_on(serve(settings, commands, sentinel, host));
    // A long command does not hold up the exit.
    runtime.shutdown_background();
    served
}

async fn serve(
    mut settings: Settings,
    commands: CommandTable,
    sentinel: Option<sentinel::Config>,
    host: Arc<Process>,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Closing the terminal does not stop Redis either.
    let _hang_up = signal(SignalKind::hangup())?;
    let (listeners, _socket_file) = listener::bind_all(&settings, &host.tcp)?;
    let _pid_file = settings.pidfile.as_deref().and_then(process::write_pid_file);

    if let Some((config, file)) = sentinel.zip(host.config_file.clone()) {
        let engine = crate::sentinel::start(
            config,
            settings,
            commands,
            file,
            host.log.clone(),
            host.clone(),
        )?;
        listeners.into_iter().for_each(|listener| _ = tokio::spawn(listener.serve(engine.clone())));
        tokio::spawn(tick(engine));
        tracing::info!("Ready to accept connections");
        // All that it has promised is saved already.
        let cause = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
            () = host.shutdown.notified() => "SHUTDOWN",
        };
        tracing::info!("stopping on {cause}");
        return Ok(());
    }

    let joining =
        settings.cluster_enabled.then(|| cluster::Prepared::new(&mut settings)).transpose()?;
    let engine = Engine::with_host(settings, commands, host.clone());
    let replication = Replication::attach(&engine, host.config_file.is_some());
    if let Some(joining) = joining {
        host.cluster.get_or_init(|| joining.start(&engine, replication));
    }
    let recovery = engine.attach_disk(Arc::new(RealDisk))?;
    allocator::tend_in_background(&engine).context("cannot start a thread")?;
    for listener in listeners {
        tokio::spawn(listener.serve(engine.clone()));
    }
    tokio::spawn(expire_keys(engine.clone()));
    tokio::spawn(evict_keys(engine.clone()));
    tokio::spawn(tick(engine.clone()));
    // Freeing the data key by key would only delay the exit.
    std::mem::forget(engine.clone());

    let (mut loading, mut is_loading) = (spawn_blocking(|| recovery.run()), true);
    loop {
        let (cause, flags) = tokio::select! {
            loaded = &mut loading, if is_loading => {
                loaded??;
                is_loading = false;
                tracing::info!("Ready to accept connections");
                continue;
            }
            _ = terminate.recv() => ("SIGTERM", engine.settings().shutdown_on_sigterm),
            _ = interrupt.recv() => ("SIGINT", engine.settings().shutdown_on_sigint),
            () = host.shutdown.notified() => {
                tracing::info!("stopping on SHUTDOWN");
                return Ok(());
            }
        };
        tracing::info!("stopping on {cause}");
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

/// One task keeps up with most loads. When it falls behind, there is one for each worker.
async fn expire_keys(engine: Arc<Engine>) {
    let catch_up = async |engine: Arc<Engine>| {
        yield_now().await;
        while engine.expire_due() {
            yield_now().await;
        }
    };
    loop {
        sleep(EXPIRY_PERIOD).await;
        if engine.expire_due() {
            let tasks = (0..engine.settings().threads).map(|_| catch_up(engine.clone()));
            tasks.collect::<JoinSet<_>>().join_all().await;
        }
    }
}

async fn evict_keys(engine: Arc<Engine>) {
    loop {
        match engine.evict() {
            Duration::ZERO => yield_now().await,
            pause => sleep(pause).await,
        }
    }
}

async fn tick(engine: Arc<Engine>) {
    loop {
        sleep(TICK_PERIOD).await;
        engine.tick();
    }
}

/// What the engine sees of this process.
struct Process {
    config_file: Option<Arc<ConfigFile>>,
    log: Log,
    tcp: Arc<listener::TcpSockets>,
    shutdown: Notify,
    cluster: OnceLock<Arc<cluster::Node>>,
}

impl Host for Process {
    fn used_memory(&self) -> usize {
        allocator::allocated_bytes()
    }

    fn counts_allocations(&self) -> bool {
        true
    }

    fn allocator(&self) -> Option<&dyn engine::Allocator> {
        Some(&allocator::Mimalloc)
    }

    fn config_file(&self) -> Option<&Path> {
        self.config_file.as_deref().map(ConfigFile::path)
    }

    fn rewrite_config(&self, settings: &Settings) -> Option<std::io::Result<()>> {
        // In a cluster, whose replica this is belongs in `nodes.conf`.
        let mut settings = settings.clone();
        settings.replicaof.take_if(|_| settings.cluster_enabled);
        Some(self.config_file.as_ref()?.rewrite(&settings, |_| {}))
    }

    fn load_users(
        &self,
        settings: &Settings,
        commands: &CommandTable,
    ) -> Option<Result<Users, String>> {
        Some(config::load_users(settings, commands)?.map_err(|error| error.to_string()))
    }

    fn save_users(&self, settings: &Settings) -> Option<std::io::Result<()>> {
        config::save_users(settings)
    }

    fn is_sentinel(&self) -> bool {
        crate::sentinel::is_running()
    }

    fn sentinel_info(&self) -> Vec<(String, String)> {
        crate::sentinel::info()
    }

    fn client_capacity(&self) -> usize {
        process::client_capacity()
    }

    fn has_hung_up(&self, fd: i32) -> bool {
        connection::has_hung_up(fd)
    }

    fn listen(&self, settings: &Settings) -> bool {
        self.tcp
            .replace(settings, settings.port)
            .and_then(|()| self.cluster.get().map_or(Ok(()), |node| node.listen(settings)))
            .inspect_err(|error| tracing::warn!("{error:#}"))
            .is_ok()
    }

    fn settings_changed(&self, settings: &Settings) {
        self.log.set_level(settings.loglevel);
    }

    fn hand_over_thread(&self) {
        // The worker goes to another thread, unless that is too slow to pick it up meanwhile.
        tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(1)));
    }

    fn connect(
        &self,
        host: &str,
        port: u16,
        timeout: Duration,
        settings: &Settings,
    ) -> std::io::Result<Box<dyn engine::Stream>> {
        Ok(Box::new(crate::outbound::Blocking::connect(host, port, timeout, settings)?))
    }

    fn cluster_node(&self) -> Option<&dyn ClusterNode> {
        Some(&**self.cluster.get()?)
    }

    fn published(&self, kind: ChannelKind, channel: &[u8], payload: &[u8]) {
        self.cluster.get().inspect(|node| node.publish(kind, channel, payload));
    }

    fn shut_down(&self) -> bool {
        self.shutdown.notify_one();
        true
    }
}
