//! The life of a server: start-up, the tasks that run beside the connections, and its end.
//!
//! It touches nothing that belongs to the process, so a process can hold any number. The program's
//! own is run by `process`, and another program's by `embedded`.

use std::sync::Arc;
use std::time::Duration;

use engine::Engine;
use engine::persistence::Recovery;
use persist::disk::RealDisk;
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::sleep;

use crate::config::Config;
use crate::host::{Owner, ServerHost, client_capacity};
use crate::owned_file::OwnedFile;
use crate::replication::Replication;
use crate::threads::{OwnThread, vital};
use crate::{VERSION, cluster, listener, metrics, sentinel, tls};

/// How often due keys are looked for. Looking takes no lock unless there are some.
const EXPIRY_PERIOD: Duration = Duration::from_millis(10);
const TICK_PERIOD: Duration = Duration::from_secs(1);

/// A server, whose tasks run in the runtime that it was started in. Dropping it closes the engine
/// without saving, and ends the threads of the bus or the Sentinel.
pub struct Running {
    pub engine: Arc<Engine>,
    pub host: Arc<ServerHost>,
    #[cfg_attr(not(feature = "program"), allow(dead_code, reason = "it is only dropped"))]
    pub socket_file: Option<OwnedFile>,
    cluster: Option<Arc<cluster::Node>>,
    sentinel: Option<OwnThread>,
    recovery: Option<Recovery>,
    metrics: Option<OwnThread>,
}

impl Running {
    /// Listens, and answers `LOADING` until [`Self::load`] is done. Call it among the
    /// [workers](crate::threads::workers).
    pub fn start(config: Config, owner: Arc<dyn Owner>) -> anyhow::Result<Self> {
        let Config { mut settings, commands, file, sentinel, without_effect } = config;
        tracing::info!(
            pid = std::process::id(),
            threads = settings.threads,
            "Cinnabar {VERSION} is starting"
        );
        if !without_effect.is_empty() {
            tracing::info!("these settings have no effect here: {}", without_effect.join(", "));
        }
        let capacity = client_capacity();
        if settings.maxclients > capacity {
            settings.maxclients = capacity;
            tracing::warn!("maxclients is lowered to {capacity}, to fit the limit on open files");
        }

        settings.tls = tls::load(&settings)?;
        let needs_socket = settings.main_port() != 0 || !owner.calls_in_process();
        let host = Arc::new(ServerHost::new(owner, file));
        let (listeners, socket_file) = listener::bind_all(&settings, &host.tcp, needs_socket)?;
        let metrics = metrics::bind(&settings)?;

        let (mut sentinel_thread, mut joining) = (None, None);
        let engine = if let Some((config, file)) = sentinel.zip(host.config_file.clone()) {
            let (engine, thread) = sentinel::start(config, settings, commands, file, &host)?;
            sentinel_thread = Some(thread);
            engine
        } else {
            if settings.cluster_enabled {
                joining = Some(cluster::Prepared::new(&mut settings)?);
            }
            Engine::with_host(settings, commands, host.clone())
        };
        let (sentinel, cluster, recovery) = (sentinel_thread, None, None);
        let mut this =
            Self { engine, host, socket_file, cluster, sentinel, recovery, metrics: None };
        if this.sentinel.is_none() {
            this.start_data_node(joining).inspect_err(|_| this.engine.detach_replicator())?;
        }
        this.metrics = metrics.map(|endpoint| endpoint.serve(this.engine.clone()));
        for listener in listeners {
            tokio::spawn(vital(listener.serve(this.engine.clone())));
        }
        tokio::spawn(vital(tick(this.engine.clone())));
        Ok(this)
    }

    fn start_data_node(&mut self, joining: Option<cluster::Prepared>) -> anyhow::Result<()> {
        let Self { engine, host, .. } = self;
        let replication = Replication::attach(engine, host.config_file.clone());
        if let Some(joining) = joining {
            let node = self.cluster.insert(joining.start(engine, replication));
            host.cluster.get_or_init(|| Arc::downgrade(node));
        }
        self.recovery = Some(engine.attach_disk(Arc::new(RealDisk))?);
        tokio::spawn(vital(expire_keys(engine.clone())));
        tokio::spawn(vital(evict_keys(engine.clone())));
        Ok(())
    }

    /// Loads the data, if it has any. The server is then ready.
    pub fn load(&mut self) -> impl Future<Output = anyhow::Result<()>> + use<> {
        let recovery = self.recovery.take();
        async move {
            if let Some(recovery) = recovery {
                spawn_blocking(|| recovery.run()).await??;
            }
            tracing::info!("Ready to accept connections");
            Ok(())
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.engine.close();
        self.cluster.take().inspect(|node| node.stop());
        self.sentinel.take();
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
