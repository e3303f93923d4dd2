//! One connection to a node or to another Sentinel.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use engine::settings::Settings;
use resp_proto::{FrameParser, write_command};
use sentinel::{Input, LinkId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::driver::Reporter;
use crate::outbound;
use crate::tls::Stream;

/// The longest reply, to `INFO`, is some kilobytes.
const MAX_REPLY_BYTES: usize = 4 << 20;

/// Ends when the connection breaks, or the sender of `commands` is dropped.
pub async fn run(
    id: LinkId,
    address: SocketAddr,
    mut commands: UnboundedReceiver<Vec<Bytes>>,
    reporter: Reporter,
    settings: Arc<Settings>,
) {
    let host = address.ip().to_string();
    let connected = tokio::select! {
        connected = outbound::connect(&host, address.port(), settings.tls_replication, &settings) => connected,
        // Nothing is sent on a link before it is open.
        _ = commands.recv() => return,
    };
    if let Err(error) = async { exchange(id, connected?, commands, &reporter).await }.await {
        tracing::trace!("the link to {address} has failed: {error}");
        reporter.report(Input::Closed(id)).await;
    }
}

async fn exchange(
    id: LinkId,
    stream: Stream,
    mut commands: UnboundedReceiver<Vec<Bytes>>,
    reporter: &Reporter,
) -> io::Result<()> {
    reporter.report(Input::Connected(id, stream.socket().local_addr()?.ip())).await;
    let (mut reader, mut writer) = tokio::io::split(stream);
    let (mut input, mut output) = (BytesMut::new(), BytesMut::new());
    let (mut parser, mut reply_bytes) = (FrameParser::default(), 0);
    loop {
        input.reserve(4096);
        tokio::select! {
            biased; // The commands that are ready go in one write.
            words = commands.recv() => match words {
                Some(words) => write_command(&mut output, &words),
                // A node that takes no more is not waited for.
                None => return timeout(Duration::ZERO, writer.write_all(&output)).await.unwrap_or(Ok(())),
            },
            written = writer.write_buf(&mut output), if !output.is_empty() => { written?; }
            read = reader.read_buf(&mut input) => {
                reply_bytes += Some(read?).filter(|&bytes| bytes > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
                while let Some(frame) = parser.parse(&mut input).map_err(io::Error::other)? {
                    reply_bytes = input.len();
                    reporter.report(Input::Received(id, frame)).await;
                }
                if reply_bytes > MAX_REPLY_BYTES {
                    return Err(io::Error::other("a reply is too long"));
                }
            }
        }
    }
}
