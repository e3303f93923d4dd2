//! An encrypted connection that behaves like a bare socket, so that its users need not know.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

/// A connection to another server, with or without TLS.
pub type Stream = Box<dyn Duplex>;

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {
    /// For its addresses.
    fn socket(&self) -> &TcpStream;
}

impl Duplex for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Duplex for Encrypted {
    fn socket(&self) -> &TcpStream {
        &self.tls.get_ref().0.socket
    }
}

/// Bytes count as written only once the socket has them, so nothing is ever left to flush. In
/// return, a write that was pending must be followed by one that starts with the same bytes.
pub struct Encrypted {
    /// Boxed, since it is over a kilobyte and futures hold their arguments twice.
    tls: Box<TlsStream<ReadAhead>>,
    /// Bytes that are encrypted, and not yet reported as written.
    unreported: usize,
}

impl Encrypted {
    pub fn new(tls: impl Into<TlsStream<ReadAhead>>) -> Self {
        Self { tls: Box::new(tls.into()), unreported: 0 }
    }

    /// It has been verified.
    pub fn peer_certificate(&self) -> Option<&[u8]> {
        Some(self.tls.get_ref().1.peer_certificates()?.first()?)
    }
}

impl AsyncRead for Encrypted {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(Pin::new(&mut *self.tls).poll_read(task, buffer)) {
            // Many clients leave without `close_notify`. Each protocol here frames its own messages.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}

impl AsyncWrite for Encrypted {
    #[inline]
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.unreported == 0 {
            self.unreported = ready!(Pin::new(&mut *self.tls).poll_write_vectored(task, slices))?;
        }
        ready!(self.as_mut().poll_flush(task))?;
        let written = self.unreported.min(slices.iter().map(|slice| slice.len()).sum());
        self.unreported -= written;
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.tls).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.tls).poll_shutdown(task)
    }
}

impl AsFd for Encrypted {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket().as_fd()
    }
}

impl Drop for Encrypted {
    /// Sends `close_notify` if the socket has room, without which OpenSSL reports an error.
    fn drop(&mut self) {
        self.tls.get_mut().1.send_close_notify();
        _ = match &mut *self.tls {
            TlsStream::Client(tls) => {
                let (wire, session) = tls.get_mut();
                session.write_tls(&mut &*SockRef::from(&wire.socket))
            }
            TlsStream::Server(tls) => {
                let (wire, session) = tls.get_mut();
                session.write_tls(&mut &*SockRef::from(&wire.socket))
            }
        };
    }
}

const READ_BYTES: usize = 32 << 10;

thread_local!(static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_BYTES].into()));

/// `rustls` asks for 4 KB at a time. This keeps a batch to one system call, with no buffer at rest.
pub struct ReadAhead {
    socket: TcpStream,
    unread: Bytes,
}

impl ReadAhead {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket, unread: Bytes::new() }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.unread.is_empty() {
            let bytes = self.unread.len().min(buffer.remaining());
            buffer.put_slice(&self.unread[..bytes]);
            self.unread.advance(bytes);
            if self.unread.is_empty() {
                self.unread = Bytes::new();
            }
            return Poll::Ready(Ok(()));
        }
        SCRATCH.with_borrow_mut(|scratch| {
            let mut read = ReadBuf::new(scratch);
            ready!(Pin::new(&mut self.socket).poll_read(task, &mut read))?;
            let (now, later) = read.filled().split_at(read.filled().len().min(buffer.remaining()));
            buffer.put_slice(now);
            if !later.is_empty() {
                self.unread = Bytes::copy_from_slice(later);
            }
            Poll::Ready(Ok(()))
        })
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(task, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            // `send` does less in the kernel than `writev`.
            [only] => self.poll_write(task, only),
            _ => Pin::new(&mut self.socket).poll_write_vectored(task, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}
