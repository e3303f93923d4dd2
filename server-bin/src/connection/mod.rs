//! One connection's task: it moves bytes between a socket and a [`Session`], one `read` and one
//! `write` for each batch. Commands run right here, on the thread that read them.

mod hang_up;
mod input;

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::IoSlice;
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use engine::{Next, Refusal, Session};
pub use hang_up::has_hung_up;
pub use input::Input;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::replication::Applicant;

/// The most pieces of output in one `writev`.
const MAX_SLICES: usize = 128;

thread_local! {
    /// Room for replies, lent to whichever connection this thread is serving.
    static SPARE_ROOM: RefCell<BytesMut> = RefCell::default();
}

/// Serves a connection until it ends, or tells it why it is refused.
pub async fn serve<S>(mut stream: S, admitted: Result<Session, Refusal>)
where
    S: AsyncRead + AsyncWrite + AsFd + Unpin,
{
    match admitted {
        Ok(session) => {
            let input = Input::default();
            let mut connection = Connection { stream, session, input, has_input_ended: false };
            if connection.run().await.is_ok() {
                connection.feed_if_replica().await;
            }
        }
        Err(refusal) => _ = stream.write_all(format!("-{refusal}\r\n").as_bytes()).await,
    }
}

struct Connection<S> {
    /// It is dropped first, so that the socket is open for as long as the engine knows of it.
    session: Session,
    stream: S,
    input: Input,
    /// The socket has given its last byte, though the backlog may hold more.
    has_input_ended: bool,
}

/// The connection is over.
struct Ended;

impl<S: AsyncRead + AsyncWrite + AsFd + Unpin> Connection<S> {
    async fn feed_if_replica(&mut self) {
        let Some(applicant) = self.session.take_attachment::<Applicant>() else { return };
        self.input = Input::default();
        // Boxed, so that its state does not enlarge the task of every client.
        Box::pin(applicant.serve(&mut self.stream, &mut self.session)).await;
    }

    async fn run(&mut self) -> Result<(), Ended> {
        let mut next = Next::Read;
        loop {
            if !matches!(next, Next::Read) {
                self.input.set_aside();
            }
            match next {
                Next::Read => self.receive().await?,
                Next::Yield => {
                    self.until(|this, task| Poll::Ready(this.send(task))).await?;
                    yield_now().await;
                }
                Next::Send => self.send_some().await?,
                Next::Wait(mut wait) => {
                    self.until(|_, task| Pin::new(&mut wait).poll(task)).await?;
                }
                Next::Blocked(patience) => self.wait_while_blocked(patience).await?,
                Next::Close => return self.send_the_rest().await,
                Next::Abort => return Err(Ended),
            }
            if !self.session.is_stranger() {
                SPARE_ROOM.with_borrow_mut(|spare| self.session.replies().borrow_room(spare));
            }
            let progress = self.session.serve(self.input.unread());
            self.input.consume(progress.consumed);
            self.session.note_input_buffer(self.input.kept_bytes());
            next = progress.next;
        }
    }

    /// Sends what it can while it waits for more input.
    async fn receive(&mut self) -> Result<(), Ended> {
        let (mut has_waited, mut has_given_way) = (false, false);
        let bytes = self.until(|this, task| {
            has_given_way = !has_given_way && this.session.has_news();
            if has_given_way {
                // Other publishers that are ready go first, so that one write carries all they send.
                task.waker().wake_by_ref();
                return Poll::Pending;
            }
            this.send(task);
            let read = match this.session.is_stranger() {
                true => this.input.poll_sip(task, &mut this.stream),
                false => this.input.poll_fill(task, &mut this.stream),
            };
            has_waited |= read.is_pending();
            read.map(|read| read.unwrap_or(0))
        });
        if bytes.await? == 0 {
            // A client may close its sending half and still read its replies.
            self.has_input_ended = true;
            return self.send_the_rest().await.and(Err(Ended));
        }
        if !has_waited {
            // A client that always has more to say must not keep the thread to itself.
            yield_now().await;
        }
        Ok(())
    }

    /// Waits until some replies have been sent, taking input into the backlog meanwhile.
    async fn send_some(&mut self) -> Result<(), Ended> {
        loop {
            let may_read = self.session.note_backlog(self.input.len());
            let has_sent = self.until(|this, task| {
                if this.send(task) {
                    return Poll::Ready(true);
                }
                this.poll_backlog(task, may_read).map(|()| false)
            });
            let has_sent = has_sent.await?;
            yield_now().await;
            if has_sent {
                return Ok(());
            }
        }
    }

    /// Sends earlier replies, and takes input into the backlog so as to see the client leave.
    async fn wait_while_blocked(&mut self, patience: Option<Duration>) -> Result<(), Ended> {
        let mut timer = pin!(patience.map(sleep));
        while !self.has_input_ended {
            let may_read = self.session.note_backlog(self.input.len());
            let is_over = self.until(|this, task| {
                let is_due = timer.as_mut().as_pin_mut().is_some_and(|it| it.poll(task).is_ready());
                if is_due || this.session.is_nudged() {
                    return Poll::Ready(true);
                }
                this.send(task);
                this.poll_backlog(task, may_read).map(|()| false)
            });
            if is_over.await? {
                return Ok(());
            }
        }
        self.session.stop_waiting();
        self.send_the_rest().await.and(Err(Ended))
    }

    /// Is ready when more input has come, or the last of it.
    fn poll_backlog(&mut self, task: &mut Context<'_>, may_read: bool) -> Poll<()> {
        if !may_read || self.has_input_ended {
            return Poll::Pending;
        }
        let read = self.input.poll_fill_backlog(task, &mut self.stream);
        read.map(|read| self.has_input_ended = read.unwrap_or(0) == 0)
    }

    /// Sends every reply, and discards input so that a client that is still writing gets to read.
    async fn send_the_rest(&mut self) -> Result<(), Ended> {
        while !self.session.replies().is_empty() {
            self.input = Input::default();
            self.send_some().await?;
        }
        Ok(())
    }

    /// Waits on `poll`, unless the session is killed first.
    #[inline]
    async fn until<T>(
        &mut self,
        mut poll: impl FnMut(&mut Self, &mut Context<'_>) -> Poll<T>,
    ) -> Result<T, Ended> {
        poll_fn(|task| match self.session.is_killed(task.waker()) {
            true => Poll::Ready(Err(Ended)),
            false => poll(self, task).map(Ok),
        })
        .await
    }

    /// Writes until nothing is left or the socket is full, and says whether anything went.
    #[inline]
    fn send(&mut self, task: &mut Context<'_>) -> bool {
        self.session.collect_mail();
        let unsent = self.session.replies().len();
        let held = self.session.poll_held(task);
        while let sendable @ 1.. = self.session.replies().len() - held {
            let (stream, replies) = (Pin::new(&mut self.stream), self.session.replies());
            let written = if let Some(all) = replies.chunk().get(..sendable) {
                stream.poll_write(task, all)
            } else {
                let mut slices = [IoSlice::new(&[]); MAX_SLICES];
                let count = replies.chunks_vectored(&mut slices);
                let ends = slices[..count].iter().scan(0, |end, slice| {
                    *end += slice.len();
                    Some(*end)
                });
                let count = ends.take_while(|&end| end <= sendable).count();
                stream.poll_write_vectored(task, &slices[..count])
            };
            match written {
                Poll::Ready(Ok(bytes @ 1..)) => self.session.note_sent(bytes),
                // Nobody will read them. What the client sent before it left still has to run.
                Poll::Ready(_) => self.session.note_sent(sendable),
                Poll::Pending => break,
            }
        }
        let replies = self.session.replies();
        SPARE_ROOM.with_borrow_mut(|spare| replies.return_room(spare));
        replies.len() < unsent
    }
}
