//! Clients that pipeline, on threads that are watched for deadlock.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use bytes::BytesMut;
use engine::settings::Settings;
use engine::{Engine, Next, Peer, Session};
use resp_proto::{Frame, FrameParser};

pub fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.threads = 2;
    settings
}

pub struct Client(Session);

impl Client {
    pub fn connect(engine: &Arc<Engine>) -> Self {
        Self(engine.connect(Peer::in_process()).unwrap())
    }

    /// Runs one inline command.
    pub fn call(&mut self, command: &str) -> Frame {
        self.pipeline(format!("{command}\n")).pop().unwrap()
    }

    /// Runs commands that arrive together, and so share their locks where they can.
    pub fn pipeline(&mut self, input: impl AsRef<[u8]>) -> Vec<Frame> {
        let (mut input, mut output) = (input.as_ref(), BytesMut::new());
        let mut is_blocked = false;
        while !input.is_empty() || is_blocked {
            let progress = self.0.serve(input);
            input = &input[progress.consumed..];
            is_blocked = matches!(progress.next, Next::Blocked(_));
            match progress.next {
                Next::Wait(wait) => wait.block(),
                Next::Blocked(patience) => self.0.park(patience),
                Next::Yield | Next::Send => {}
                Next::Read => assert!(input.is_empty(), "the last command is not whole"),
                Next::Close | Next::Abort => panic!("the connection ended"),
            }
            output.extend_from_slice(&self.0.replies().drain());
        }
        let mut parser = FrameParser::default();
        std::iter::from_fn(|| parser.parse(&mut output).unwrap()).collect()
    }
}

/// Runs `work` for each of `clients` clients at once, giving it the client's number.
pub fn in_parallel(
    engine: &Arc<Engine>,
    clients: usize,
    work: impl Fn(usize, &mut Client) + Send + Sync + 'static,
) {
    /// Far longer than any of the work takes on a busy machine.
    const DEADLOCK: Duration = Duration::from_secs(120);

    let (shared, (running, all_ended)) =
        (Arc::new((work, Barrier::new(clients))), mpsc::channel::<()>());
    let start = |number| {
        let (shared, running, mut client) =
            (shared.clone(), running.clone(), Client::connect(engine));
        thread::spawn(move || {
            let (_running, (work, start_line)) = (running, &*shared);
            start_line.wait();
            work(number, &mut client);
        })
    };
    let threads: Vec<_> = (0..clients).map(start).collect();
    drop(running);
    assert_eq!(all_ended.recv_timeout(DEADLOCK), Err(RecvTimeoutError::Disconnected), "deadlock");
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

#[track_caller]
pub fn items(reply: Frame) -> Vec<Frame> {
    match reply {
        Frame::Array(items) => items,
        other => panic!("not an array: {other:?}"),
    }
}

#[track_caller]
pub fn text(reply: &Frame) -> &str {
    match reply {
        Frame::Bulk(bytes) => str::from_utf8(bytes).unwrap(),
        other => panic!("not a string: {other:?}"),
    }
}
