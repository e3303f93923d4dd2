//! One connection of the bus.

use std::io;
use std::mem::take;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::{Bytes, BytesMut};
use cluster::bus::{Malformed, decode};
use cluster::{Address, LinkId};
use engine::ChannelKind;
use engine::settings::Settings;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::Node;
use crate::outbound;
use crate::tls::Stream;

const READ_BYTES: usize = 8 << 10;
/// Small messages are gathered into writes of about this size.
const WRITE_BYTES: usize = 64 << 10;

/// The way to a link's task, which ends when this is dropped.
pub struct Outbox {
    sender: mpsc::UnboundedSender<Bytes>,
    queued_bytes: Arc<AtomicUsize>,
    task: AbortHandle,
}

impl Outbox {
    /// Queues a message of any size, unless what is there already is over the limit.
    pub fn push(&self, message: &Bytes, limit_bytes: usize) -> bool {
        let has_room = self.queued_bytes.fetch_add(message.len(), Ordering::Relaxed) <= limit_bytes;
        // If the task has ended, it is about to say so.
        _ = self.sender.send(message.clone());
        has_room
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Ordering::Relaxed)
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub async fn connect(address: Address, settings: Arc<Settings>) -> io::Result<Stream> {
    outbound::connect(address.host.as_str(), address.bus_port, settings.tls_cluster, &settings)
        .await
}

pub fn spawn(
    node: &Node,
    id: LinkId,
    opening: impl Future<Output = io::Result<Stream>> + Send + 'static,
) -> Outbox {
    let ((sender, queue), queued_bytes) =
        (mpsc::unbounded_channel(), Arc::<AtomicUsize>::default());
    let (bus, node, count) = (&node.port.runtime, node.shared(), queued_bytes.clone());
    let task = bus.spawn(async move {
        let served: io::Result<()> = async {
            let stream = opening.await?;
            let peer = stream.socket().peer_addr()?;
            node.update(|cluster, now| cluster.link_opened(id, now));
            let (reader, writer) = tokio::io::split(stream);
            tokio::select! {
                ended = write(writer, queue, &count) => ended,
                ended = read(&node, id, reader, peer) => ended,
            }
        }
        .await;
        if let Err(error) = served {
            tracing::debug!("a link of the cluster bus has ended: {error}");
        }
        node.update_state(|state, now| {
            state.links.remove(&id);
            state.cluster.link_lost(id, now);
        });
    });
    Outbox { sender, queued_bytes, task: task.abort_handle() }
}

async fn write(
    mut writer: WriteHalf<Stream>,
    mut queue: mpsc::UnboundedReceiver<Bytes>,
    queued_bytes: &AtomicUsize,
) -> io::Result<()> {
    while let Some(first) = queue.recv().await {
        let mut gathered = Vec::new();
        let bytes = if first.len() >= WRITE_BYTES || queue.is_empty() {
            &first[..]
        } else {
            gathered.extend_from_slice(&first);
            while gathered.len() < WRITE_BYTES
                && let Ok(next) = queue.try_recv()
            {
                gathered.extend_from_slice(&next);
            }
            &gathered
        };
        writer.write_all(bytes).await?;
        queued_bytes.fetch_sub(bytes.len(), Ordering::Relaxed);
    }
    Ok(())
}

async fn read(
    node: &Node,
    id: LinkId,
    mut reader: ReadHalf<Stream>,
    peer: SocketAddr,
) -> io::Result<()> {
    let mut input = BytesMut::new();
    loop {
        if input.is_empty() && input.capacity() > WRITE_BYTES {
            // Lets go of the room that a large message took.
            input = BytesMut::new();
        }
        input.reserve(READ_BYTES);
        if reader.read_buf(&mut input).await? == 0 {
            return Ok(());
        }
        node.wait_while_stuck().await;
        if let Err(fault) = hear(node, id, &mut input) {
            tracing::warn!("closing the bus link with {peer}, for a bad message: {fault}");
            return Ok(());
        }
    }
}

fn hear(node: &Node, id: LinkId, input: &mut BytesMut) -> Result<(), Malformed> {
    let outcome = node.update(|cluster, now| {
        while let Some(message) = decode(input)? {
            cluster.receive(id, &message, now);
        }
        Ok(())
    });
    // Without the node's lock, which publishers take while they hold that of pub/sub.
    let publications = take(&mut node.state.lock().to_deliver);
    for publication in publications {
        let kind = if publication.is_sharded { ChannelKind::Shard } else { ChannelKind::Plain };
        node.engine.deliver(kind, &publication.channel, &publication.payload);
    }
    outcome
}
