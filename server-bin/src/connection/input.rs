//! What a client has sent and the engine has not yet consumed.
//!
//! A connection at rest owns no buffer. It borrows its thread's for as long as it has work, which
//! keeps that one buffer in the cache and makes thousands of connections cheap.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

/// With a quarter of this, pipelines of 16 KB values ran a third slower.
const BUFFER_BYTES: usize = 256 * 1024;
/// No read is offered less room than this.
const MIN_READ_BYTES: usize = 32 * 1024;
/// An unfinished command up to this size is copied out, so that the buffer can go back.
const SMALL_BYTES: usize = 20 * 1024;
/// The most that one read takes from a client that has yet to log in.
const SIP_BYTES: usize = 1024;

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    consumed: usize,
    /// What came while commands could not run. It is in pieces so that growing copies nothing.
    backlog: VecDeque<Vec<u8>>,
    backlog_bytes: usize,
}

impl Input {
    /// The bytes to offer the engine.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// All that is held, the backlog too.
    pub fn len(&self) -> usize {
        self.unread().len() + self.backlog_bytes
    }

    /// The size that the buffer has for the next read, if what is unread keeps it from going back.
    #[inline]
    pub fn kept_bytes(&self) -> usize {
        match (self.unread().len(), self.buffer.capacity()) {
            (..=SMALL_BYTES, _) => 0,
            (len, capacity) if capacity - len < MIN_READ_BYTES => 2 * capacity,
            (_, capacity) => capacity,
        }
    }

    /// Adds to [`Self::unread`]. Gives 0 when the client has no more to send.
    #[inline]
    pub fn poll_fill(
        &mut self,
        task: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<usize>> {
        self.make_room();
        if let Some(piece) = self.backlog.pop_front() {
            self.backlog_bytes -= piece.len();
            self.buffer.extend_from_slice(&piece);
            return Poll::Ready(Ok(piece.len()));
        }
        let read = pin!(stream.read_buf(&mut self.buffer)).poll(task);
        if read.is_pending() {
            self.rest();
        }
        read
    }

    /// Like [`Self::poll_fill`], but takes little and keeps no spare room. What a client sends
    /// behind its `AUTH` waits in the socket.
    #[cold]
    pub fn poll_sip(
        &mut self,
        task: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<usize>> {
        if !self.backlog.is_empty() {
            return self.poll_fill(task, stream);
        }
        let mut room = [0; SIP_BYTES];
        let mut sip = ReadBuf::new(&mut room);
        let read = Pin::new(stream).poll_read(task, &mut sip);
        self.buffer = [self.unread(), sip.filled()].concat();
        self.consumed = 0;
        read.map_ok(|()| sip.filled().len())
    }

    /// Adds to the backlog. Gives 0 when the client has no more to send.
    pub fn poll_fill_backlog(
        &mut self,
        task: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<usize>> {
        let unfilled = self.backlog.pop_back_if(|piece| piece.len() < piece.capacity());
        let mut piece = unfilled.unwrap_or_else(|| Vec::with_capacity(MIN_READ_BYTES));
        let read = pin!(stream.read_buf(&mut piece)).poll(task);
        self.backlog.extend(Some(piece).filter(|piece| !piece.is_empty()));
        let bytes = ready!(read)?;
        self.backlog_bytes += bytes;
        Poll::Ready(Ok(bytes))
    }

    /// Gives the buffer back, if little is unread, ahead of a wait for anything but input.
    pub fn set_aside(&mut self) {
        if self.unread().len() <= SMALL_BYTES && self.buffer.capacity() > SMALL_BYTES {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            self.rest();
        }
    }

    /// Room grows with what has arrived, never with what a command announces.
    #[inline]
    fn make_room(&mut self) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        if self.buffer.capacity() <= SMALL_BYTES {
            let leftover = std::mem::replace(&mut self.buffer, SPARE.take());
            self.buffer.reserve_exact(BUFFER_BYTES);
            self.buffer.extend_from_slice(&leftover);
        }
        self.buffer.reserve(MIN_READ_BYTES);
    }

    #[inline]
    fn rest(&mut self) {
        if self.buffer.len() <= SMALL_BYTES {
            let leftover = self.buffer.clone();
            let mut buffer = std::mem::replace(&mut self.buffer, leftover);
            if buffer.capacity() == BUFFER_BYTES {
                buffer.clear();
                SPARE.set(buffer);
            }
        } else if self.buffer.capacity() > 4 * (self.buffer.len() + BUFFER_BYTES) {
            self.buffer.shrink_to(self.buffer.len() + BUFFER_BYTES);
        }
    }
}
