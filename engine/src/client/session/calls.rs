//! A session without a socket or a runtime: words in, frames out, and every wait blocks the thread.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use bytes::{BufMut, BytesMut};
use resp_proto::{Frame, FrameParser};

use super::{Next, Session, obstacle, resume};
use crate::Cx;
use crate::client::{Client, ClientHandle};
use crate::exec::Batch;

impl Session {
    /// Runs one command, blocking the thread if it has to wait, and gives the next frame of output.
    /// That is its reply, unless pushes come first; [`Self::receive`] gives the rest. There is none if
    /// the session is closed, or after `CLIENT REPLY OFF`.
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Option<Frame> {
        let Self { engine, client, out, .. } = self;
        let mut batch = Batch::new(engine);
        batch.push(words.iter().map(AsRef::as_ref));
        client.pause_at_bytes = usize::MAX;
        let mut has_run = false;
        loop {
            let mut cx = Cx::new(engine, client);
            resume(&mut cx, out);
            cx.note_input_size(words.iter().map(|word| word.as_ref().len()).sum());
            has_run = has_run || cx.execute(&mut batch, out) > 0;
            let obstacle = obstacle(&mut cx);
            drop(cx);
            client.publish(engine, out);
            match obstacle {
                Some(Next::Wait(wait)) => wait.block(),
                Some(Next::Blocked(patience)) => park(client, patience),
                _ => break,
            }
        }
        self.next_frame()
    }

    /// Gives the next frame of output, such as a message or an invalidation, and waits up to
    /// `patience` for one. There is none if the session is closed.
    ///
    /// ```
    /// # use engine::{Engine, Peer, settings::Settings};
    /// # use resp_proto::Frame;
    /// # use std::time::Duration;
    /// let engine = Engine::new(Settings::default());
    /// let mut listener = engine.connect(Peer::in_process())?;
    /// listener.call(&["SUBSCRIBE", "news"]);
    /// engine.connect(Peer::in_process())?.call(&["PUBLISH", "news", "hello"]);
    ///
    /// let message = ["message", "news", "hello"].map(|word| Frame::Bulk(word.into()));
    /// assert_eq!(listener.receive(Duration::from_secs(1)), Some(Frame::Array(message.into())));
    /// assert_eq!(listener.receive(Duration::ZERO), None);
    /// # Ok::<(), engine::Refusal>(())
    /// ```
    pub fn receive(&mut self, patience: Duration) -> Option<Frame> {
        let started = Instant::now();
        while !self.client.handle.is_killed() {
            self.collect_mail();
            if let Some(frame) = self.next_frame() {
                return Some(frame);
            }
            let left = patience.checked_sub(started.elapsed())?;
            park_unless(&self.client, Some(left), ClientHandle::has_mail);
        }
        None
    }

    fn next_frame(&mut self) -> Option<Frame> {
        // What stays in `out` counts towards the client's limits.
        if self.unparsed.is_empty() && self.wait_while_held() {
            self.unparsed = BytesMut::with_capacity(self.out.len());
            self.unparsed.put(&mut self.out);
            self.client.publish(&self.engine, &self.out);
        }
        let frame = FrameParser::default().parse(&mut self.unparsed).expect("handlers write RESP");
        frame.filter(|_| !self.out.overflowed())
    }

    /// After [`Next::Blocked`], blocks the thread until the session may be worth serving again.
    pub fn park(&self, patience: Option<Duration>) {
        park(&self.client, patience);
    }

    /// Blocks the thread until no reply is held. Says no if the session is killed first.
    pub fn wait_while_held(&mut self) -> bool {
        self.poll_held(&mut Context::from_waker(Waker::noop()));
        while self.held.is_holding() {
            let waker = unparker();
            self.poll_held(&mut Context::from_waker(&waker));
            if self.is_killed(&waker) {
                return false;
            } else if self.held.is_holding() {
                thread::park();
            }
        }
        true
    }
}

/// Wakes the calling thread.
fn unparker() -> Waker {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}

fn park(client: &Client, patience: Option<Duration>) {
    park_unless(client, patience, |handle| handle.is_nudged.load(Ordering::Acquire));
}

fn park_unless(client: &Client, patience: Option<Duration>, is_ready: fn(&ClientHandle) -> bool) {
    let handle = &client.handle;
    handle.waker.register(&unparker());
    if !is_ready(handle) && !handle.is_killed() {
        patience.map_or_else(thread::park, thread::park_timeout);
    }
}
