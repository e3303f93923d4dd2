//! `/metrics` for Prometheus and `/ready` for load balancers, at `metrics-address`.
//!
//! They have a thread of their own, so they answer while every worker is busy.

mod catalog;
mod http;
mod page;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use engine::Engine;
use engine::settings::Settings;
use http::{Response, Status};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::listener::ACCEPT_RETRY;
use crate::threads::OwnThread;

/// Further connections wait in the kernel. These come out of the descriptors kept from clients.
const MAX_CONNECTIONS: usize = 8;
/// For a whole connection, which carries one request.
const PATIENCE: Duration = Duration::from_secs(10);

/// A port that is open, and the thread that is to serve it.
pub struct Endpoint {
    listener: TcpListener,
    thread: OwnThread,
}

/// Opens the port, if the settings give one.
pub fn bind(settings: &Settings) -> anyhow::Result<Option<Endpoint>> {
    let Some(address) = settings.metrics_address.0 else { return Ok(None) };
    let socket = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}, the metrics-address"))?;
    socket.set_nonblocking(true)?;
    tracing::info!("serving /metrics and /ready on {}", socket.local_addr()?);
    let thread = OwnThread::start("metrics").context("cannot start a thread")?;
    let listener = {
        let _inside = thread.enter();
        TcpListener::from_std(socket)?
    };
    Ok(Some(Endpoint { listener, thread }))
}

impl Endpoint {
    /// Serves until the thread is dropped, which closes the port.
    pub fn serve(self, engine: Arc<Engine>) -> OwnThread {
        self.thread.spawn(accept(self.listener, engine));
        self.thread
    }
}

async fn accept(listener: TcpListener, engine: Arc<Engine>) {
    let (places, turn) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), Arc::new(Mutex::new(())));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        let (engine, turn) = (engine.clone(), turn.clone());
        tokio::spawn(async move {
            _ = timeout(PATIENCE, converse(stream, engine, turn)).await;
            drop(place);
        });
    }
}

/// Pages are made in `turn`, so that scraping takes one thread at the most.
async fn converse(
    mut stream: TcpStream,
    engine: Arc<Engine>,
    turn: Arc<Mutex<()>>,
) -> std::io::Result<()> {
    let request = match http::read_request(&mut stream).await? {
        Ok(request) => request,
        Err(status) => return Response::from(status).send(&mut stream, true).await,
    };
    let response = match (&*request.path, engine.hindrance()) {
        ("/metrics", _) => {
            let turn = turn.lock_owned().await;
            let (body, _) = spawn_blocking(move || (catalog::render(&engine), turn)).await?;
            Response { status: Status::Ok, content_type: page::CONTENT_TYPE, body }
        }
        ("/ready", None) => Response::line(Status::Ok, "ready"),
        ("/ready", Some(why)) => Response::line(Status::Unavailable, &format!("not ready: {why}")),
        _ => Status::NotFound.into(),
    };
    response.send(&mut stream, request.wants_body).await
}
