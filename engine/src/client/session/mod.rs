//! One client's conversation with the engine: bytes in, bytes out, and the limits on both.
//!
//! Output is bounded by not running commands, rather than by dropping replies. A client may have
//! unsent replies of a megabyte plus twice what it sent to earn them; past that, its commands wait.
//! So small requests cannot pile up large replies, and writes, whose replies are small, go on.

mod calls;

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use event_listener::{EventListener, Listener};
use resp_proto::{Limits, ReplyBuf, RequestParser, Scratch};

use super::held::Held;
use super::stranger::{self, LongCommands};
use super::{Client, ClientHandle, Hold, Link, OutputClass, Peer, Refusal, ReplyMode};
use crate::acl::Login;
use crate::exec::Batch;
use crate::settings::Settings;
use crate::stats::Count;
use crate::{Cx, Engine};

const FREE_OUTPUT_BYTES: usize = 1 << 20;
/// The share of `client-query-buffer-limit` that may go to the replies of a client that is not
/// reading them, and again to the commands that wait behind those.
const BACKLOG_DIVISOR: usize = 4;
/// How long one client's commands may run before other clients get a turn.
const TURN: Duration = Duration::from_micros(500);

/// A connected client. Dropping it disconnects.
pub struct Session {
    engine: Arc<Engine>,
    client: Client,
    parser: RequestParser,
    out: ReplyBuf,
    /// Output that [`Self::call`] or [`Self::receive`] has taken and not yet given.
    unparsed: BytesMut,
    held: Held,
    /// The input that has been run since all output was last sent.
    unanswered_bytes: usize,
    long_command: Option<LongCommands>,
}

/// What [`Session::serve`] did.
#[must_use]
pub struct Progress {
    /// The bytes of input that are dealt with. The next call starts with the rest.
    pub consumed: usize,
    /// What the session needs now.
    pub next: Next,
}

/// What a session needs before it is served again. Send its replies meanwhile, except where noted.
pub enum Next {
    /// More input.
    Read,
    /// Nothing, but it has had its turn: serve other clients first.
    Yield,
    /// Some of its replies must be sent. The client may not read until it has finished writing,
    /// so keep taking its input, and report it with [`Session::note_backlog`].
    Send,
    /// This must end before any reply is sent.
    Wait(Wait),
    /// A command is blocked, until [`Session::is_nudged`] or for this long at the most. Go on taking
    /// input as for [`Self::Send`], and if it ends, call [`Session::stop_waiting`].
    Blocked(Option<Duration>),
    /// The connection ends after its replies.
    Close,
    /// The connection ends now, without them.
    Abort,
}

/// Something that another thread will finish. Await it, or [`Wait::block`].
pub struct Wait(pub(crate) EventListener);

impl Wait {
    /// Waits by blocking the thread.
    pub fn block(self) {
        self.0.wait();
    }
}

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(task)
    }
}

impl Engine {
    /// Admits a client.
    pub fn connect(self: &Arc<Self>, peer: Peer) -> Result<Session, Refusal> {
        let settings = self.settings();
        let admitted = self.clients.admit(peer, &settings, self.now());
        let count =
            if admitted.is_ok() { Count::ConnectionsReceived } else { Count::ConnectionsRejected };
        self.stats.local().counts[count] += 1;
        let mut client = Client::new(admitted?);
        client.set_login(Login::first(&settings.users));
        self.charge_client(&client.handle);
        let (parser, unparsed, out, held) = Default::default();
        Ok(Session {
            engine: self.clone(),
            client,
            parser,
            unparsed,
            out,
            held,
            unanswered_bytes: 0,
            long_command: None,
        })
    }
}

impl Session {
    /// Runs whole commands from the start of `input`, and adds their replies to [`Self::replies`].
    pub fn serve(&mut self, input: &[u8]) -> Progress {
        let Self { engine, client, parser, out, held, unanswered_bytes, long_command, .. } = self;
        let unsent_before = out.len();
        if out.is_empty() {
            *unanswered_bytes = 0;
        }
        client.activity.turns += 1;
        if engine.clients.budget.is_limited() {
            // A command that is too large for the limit must not run.
            client.activity.unread_bytes = input.len();
            client.publish(engine, out);
        }
        let scratch = Scratch::default();
        let (mut cx, mut batch) = (Cx::new(engine, client), Batch::new(engine));
        resume(&mut cx, out);
        let (mut consumed, mut turn_start, mut next) = (0, None, Next::Read);
        while consumed < input.len() {
            cx.client.pause_at_bytes =
                pause_at(cx.client, cx.settings(), *unanswered_bytes + consumed);
            if cx.client.must_pause(out) {
                next = Next::Send;
                break;
            }
            let word_bytes = cx.settings().proto_max_bulk_len;
            parser.limits = Limits { word_bytes, unauthenticated: cx.client.login.is_awaited };
            let end = batch.read(parser, input, consumed, &scratch).unwrap_or_else(|error| {
                tracing::debug!("protocol error from client {}: {error}", cx.client.handle.id);
                *engine.stats.local().errors.entry(b"ERR".to_vec()).or_default() += 1;
                if cx.client.reply_mode == ReplyMode::On {
                    out.error(error.reply());
                }
                cx.client.is_closing = true;
                consumed
            });
            if end == consumed {
                break;
            }
            cx.client.activity.unread_bytes = input.len() - consumed;
            cx.note_input_size(end - consumed);
            match cx.execute(&mut batch, out) {
                ran if ran == batch.calls.len() => consumed = end,
                ran => {
                    consumed = batch.calls[..ran].last().map_or(consumed, |call| call.end);
                    parser.rewind();
                }
            }
            let turn_start = *turn_start.get_or_insert(cx.clock_reading);
            if consumed < input.len() && cx.clock_reading.abs_diff(turn_start) > TURN {
                next = Next::Yield;
                break;
            }
        }
        if turn_start.is_none() {
            // Part of a command is a sign of life too.
            cx.read_clock();
        }
        let unread_bytes = input.len() - consumed;
        let hard_limit = cx.client.activity.class.limit(cx.settings()).hard;
        let is_input_over = if !cx.client.login.is_awaited {
            *long_command = None;
            unread_bytes > cx.settings().client_query_buffer_limit
        } else {
            let is_unfinished = matches!(next, Next::Read) && !cx.client.is_closing;
            is_unfinished && !engine.clients.long_commands.allow(unread_bytes, long_command)
        };
        if out.overflowed() || (1..=out.len()).contains(&hard_limit) {
            cx.client.handle.kill_for_limit(engine, Count::OutputLimitDisconnections);
        } else if is_input_over {
            cx.client.handle.kill_for_limit(engine, Count::InputLimitDisconnections);
        }
        let next = obstacle(&mut cx).unwrap_or(next);
        cx.recorder.counts[Count::Reads] += 1;
        cx.recorder.counts[Count::InputBytes] += consumed as u64;
        drop(cx);

        held.note_output(out.len().saturating_sub(unsent_before));
        *unanswered_bytes += consumed;
        client.activity.turns_with_commands += u64::from(consumed > 0);
        client.activity.input_bytes += consumed as u64;
        (client.activity.unread_bytes, client.activity.is_backlog_full) = (unread_bytes, false);
        client.publish(engine, out);
        Progress { consumed, next }
    }

    /// Adds to [`Self::replies`] what other clients have caused since the session was served.
    #[inline]
    pub fn collect_mail(&mut self) {
        if self.client.handle.has_mail() {
            self.client.forget_lost_channels();
            self.out.set_limit(self.client.activity.class.max_bytes(&self.engine.settings.load()));
        }
        let unsent_before = self.out.len();
        self.client.collect_mail(&mut self.out);
        self.held.note_output(self.out.len().saturating_sub(unsent_before));
        if self.out.overflowed() {
            self.client.handle.kill_for_limit(&self.engine, Count::OutputLimitDisconnections);
        }
    }

    /// Whether the client has yet to log in. Until it has, take its input a little at a time, and
    /// lend it no buffer.
    #[inline]
    pub fn is_stranger(&self) -> bool {
        self.client.login.is_awaited
    }

    /// Whether it is a subscriber or a monitor with mail, so that more is likely to follow.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.client.activity.class != OutputClass::Normal && self.client.handle.has_mail()
    }

    /// After [`Next::Blocked`], whether to serve the session again.
    #[inline]
    pub fn is_nudged(&self) -> bool {
        self.client.handle.is_nudged.load(Ordering::Acquire)
    }

    /// Gives up the command that is blocked, if any, because the client has gone.
    pub fn stop_waiting(&mut self) {
        if let Some(Hold::Keys(waiter)) = self.client.hold.take() {
            waiter.cancel(&self.engine);
        }
    }

    /// How many bytes at the end of [`Self::replies`] tell of writes that are not yet as safe as the
    /// settings ask. `task` hears when to ask again. That may be at once, for a session that gives
    /// way to others so that one write of the AOF serves them all.
    #[inline]
    pub fn poll_held(&mut self, task: &mut Context<'_>) -> usize {
        self.held.poll(&self.engine, &mut self.client, task).min(self.out.len())
    }

    /// The replies that wait to be sent. Keep back those that [are held](Self::poll_held).
    #[inline]
    pub fn replies(&mut self) -> &mut ReplyBuf {
        &mut self.out
    }

    /// Drops that many bytes of [`Self::replies`], and counts them as sent.
    #[inline]
    pub fn note_sent(&mut self, bytes: usize) {
        self.out.advance(bytes);
        let mut tally = self.engine.stats.local();
        tally.counts[Count::Writes] += 1;
        tally.counts[Count::OutputBytes] += bytes as u64;
        drop(tally);
        self.client.activity.output_bytes += bytes as u64;
        if !self.out.is_empty() {
            // A client that is slowly reading a long reply is not idle.
            self.client.activity.last_active = self.engine.now();
        }
        self.client.publish(&self.engine, &self.out);
    }

    /// Says how large a buffer is kept for its unread input, which counts for `maxmemory-clients`.
    #[inline]
    pub fn note_input_buffer(&mut self, bytes: usize) {
        if std::mem::replace(&mut self.client.activity.input_buffer_bytes, bytes) != bytes {
            self.client.publish(&self.engine, &self.out);
        }
    }

    /// Says how much input waits behind unsent replies, and learns whether more may be taken.
    /// A client that has filled its backlog and reads nothing is soon killed by [`Engine::tick`].
    pub fn note_backlog(&mut self, bytes: usize) -> bool {
        let limit = backlog_limit(&self.client, &self.engine.settings.load());
        let activity = &mut self.client.activity;
        if std::mem::replace(&mut activity.unread_bytes, bytes) != bytes {
            activity.last_active = self.engine.now();
        }
        activity.is_backlog_full = bytes >= limit;
        self.client.publish(&self.engine, &self.out);
        bytes < limit
    }

    /// Whether the connection must end now, as after `CLIENT KILL`. If not, `waker` hears when it
    /// must, when there is mail to [collect](Self::collect_mail), and when it [is nudged](Self::is_nudged).
    #[inline]
    pub fn is_killed(&self, waker: &Waker) -> bool {
        self.client.handle.poll_killed(waker)
    }

    /// Logs the client in as the user that its verified certificate names, if there is one that is on.
    pub fn log_in_by_certificate(&mut self, name: &[u8]) {
        Cx::new(&self.engine, &mut self.client).log_in_by_certificate(name);
    }

    /// Takes what a command left with [`Cx::attachment`], if that is a `T`.
    pub fn take_attachment<T: Any>(&mut self) -> Option<T> {
        Some(*self.client.attachment.take()?.downcast().ok()?)
    }

    /// Shows the client as a replica, which no timeout or output limit here applies to. Gives its id
    /// and its host.
    pub fn become_replica(&mut self) -> (i64, String) {
        self.client.discard(&self.engine);
        self.client.stop_listening(&self.engine);
        self.client.activity.link = Some(Link::Replica);
        self.client.publish(&self.engine, &self.out);
        let ClientHandle { id, peer, .. } = &*self.client.handle;
        let host = peer.address.rsplit_once(':').unwrap_or_default().0;
        (*id, host.trim_matches(['[', ']']).to_owned())
    }

    /// Says that a replica has sent that many bytes.
    pub fn note_heard(&mut self, bytes: usize) {
        self.client.activity.input_bytes += bytes as u64;
        self.client.activity.last_active = self.engine.now();
        self.client.publish(&self.engine, &self.out);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop_waiting();
        self.client.discard(&self.engine);
        self.client.stop_listening(&self.engine);
        self.engine.clients.remove(self.client.handle.id);
    }
}

/// Takes in what has happened since the client was last served.
#[inline]
fn resume(cx: &mut Cx<'_>, out: &mut ReplyBuf) {
    out.set_limit(cx.client.activity.class.max_bytes(cx.settings()));
    let is_nudged = &cx.client.handle.is_nudged;
    if is_nudged.load(Ordering::Relaxed) {
        is_nudged.swap(false, Ordering::AcqRel);
    }
    cx.review_login();
    cx.review_block();
    cx.client.collect_mail(out);
}

/// What keeps the client from going on, whatever its input and output.
#[inline]
fn obstacle(cx: &mut Cx<'_>) -> Option<Next> {
    let activity = &mut cx.client.activity;
    activity.is_waiting = cx.client.hold.is_some();
    activity.is_paused = matches!(cx.client.hold, Some(Hold::Pause(_)));
    if cx.client.handle.is_killed() {
        return Some(Next::Abort);
    }
    match cx.client.hold.take() {
        Some(Hold::Event(event)) => Some(Next::Wait(Wait(event))),
        Some(Hold::Pause(until)) => {
            let left = until.0.saturating_sub(cx.now().0).max(0);
            Some(Next::Blocked(Some(Duration::from_millis(left as u64))))
        }
        Some(Hold::Keys(waiter)) => {
            let patience = cx.patience(&waiter.terms);
            cx.client.hold = Some(Hold::Keys(waiter));
            Some(Next::Blocked(patience))
        }
        None => cx.client.is_closing.then_some(Next::Close),
    }
}

#[inline]
fn backlog_limit(client: &Client, settings: &Settings) -> usize {
    match client.login.is_awaited {
        true => 0,
        false => settings.client_query_buffer_limit / BACKLOG_DIVISOR,
    }
}

/// The unsent output above which commands wait. A configured limit must stay within reach.
#[inline]
fn pause_at(client: &Client, settings: &Settings, unanswered_bytes: usize) -> usize {
    if client.login.is_awaited {
        return stranger::OUTPUT_BYTES;
    }
    let earned = (2 * unanswered_bytes).min(backlog_limit(client, settings));
    let limit = client.activity.class.limit(settings);
    (FREE_OUTPUT_BYTES + earned).max(limit.hard).max(limit.soft)
}
