//! Tests as transcripts, on a clock that moves only when told.
//!
//! ```text
//! a> SET k v PX 100 | +OK
//! b> MGET k nothing | *2 $1 v $-1
//! clock +101ms
//! upkeep
//! a> INFO           | $...
//! journal           | SELECT 0; SET k v PXAT 1700000000100; DEL k
//! ```
//!
//! Each name is a client, which connects on first use and sends an inline command. A reply is its
//! bytes with a space for each CRLF and odd bytes escaped; `...` stands for any text, and `(closed)`
//! for the end of the connection. `upkeep` runs active expiry and the once-a-second tick, and
//! `journal` takes what has been journalled since it was last asked. A reply ends in `(blocked)` if
//! the client now waits; a bare `a>` reads what has come for it since, and `hang up a` disconnects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use resp_proto::{RequestParser, Scratch};

use crate::settings::Settings;
use crate::{CommandTable, Engine, Group, Host, JournalSink, Next, Peer, Session, Spec};

const START: Duration = Duration::from_millis(1_700_000_000_000);

/// Runs a transcript on an empty engine.
#[track_caller]
pub fn check(transcript: &str) {
    Rig::new(Settings::default()).check(transcript);
}

/// An engine and its clients, for a test that needs more than one transcript.
pub struct Rig {
    pub engine: Arc<Engine>,
    clock: Arc<FakeClock>,
    journal: Recording,
    /// Each with the input that it has not consumed.
    clients: BTreeMap<String, (Session, Vec<u8>)>,
}

struct FakeClock(Mutex<Duration>);

impl Host for FakeClock {
    fn now(&self) -> Duration {
        *self.0.lock()
    }

    fn sleep(&self, duration: Duration) {
        *self.0.lock() += duration;
    }
}

#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<u8>>>);

impl JournalSink for Recording {
    fn append(&mut self, commands: &[u8], _: crate::Position) {
        self.0.lock().extend_from_slice(commands);
    }
}

impl Rig {
    pub fn new(settings: Settings) -> Self {
        Self::with_host(settings, |clock, _| clock)
    }

    /// With a host that is made from the usual one and the bytes of the journal.
    pub fn with_host(
        settings: Settings,
        host: impl FnOnce(Arc<dyn Host>, Arc<Mutex<Vec<u8>>>) -> Arc<dyn Host>,
    ) -> Self {
        Self::build(settings, CommandTable::built_in(), host)
    }

    /// With one more command, as a host may add.
    pub fn with_command(spec: Spec) -> Self {
        let mut table = CommandTable::built_in();
        table.add(Group::Stream, &[spec]);
        Self::build(Settings::default(), table, |clock, _| clock)
    }

    fn build(
        mut settings: Settings,
        table: CommandTable,
        host: impl FnOnce(Arc<dyn Host>, Arc<Mutex<Vec<u8>>>) -> Arc<dyn Host>,
    ) -> Self {
        settings.threads = 2;
        let (clock, journal) = (Arc::new(FakeClock(START.into())), Recording::default());
        let host = host(clock.clone(), journal.0.clone());
        let engine = Engine::with_host(settings, table, host);
        engine.set_journal(Some(Box::new(journal.clone())));
        Self { engine, clock, journal, clients: BTreeMap::new() }
    }

    #[track_caller]
    pub fn check(&mut self, transcript: &str) {
        for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (action, expected) = line.split_once(" |").unwrap_or((line, ""));
            let got = self.perform(action.trim_end());
            assert!(fits(expected.trim(), got.trim()), "{line}\ngave: {got}");
        }
    }

    /// Performs the part of a line before its bar, and gives the part after it.
    pub fn perform(&mut self, action: &str) -> String {
        if let Some(step) = action.strip_prefix("clock +").and_then(|step| step.strip_suffix("ms"))
        {
            *self.clock.0.lock() += Duration::from_millis(step.parse().unwrap());
            String::new()
        } else if action == "upkeep" {
            self.engine.expire_due();
            self.engine.tick();
            String::new()
        } else if action == "journal" {
            self.take_journal()
        } else if let Some(name) = action.strip_suffix('>').filter(|name| !name.contains(' ')) {
            self.send(name, b"")
        } else if let Some(name) = action.strip_prefix("hang up ") {
            self.clients.remove(name).expect("a client of that name");
            String::new()
        } else {
            let (name, command) = action.split_once("> ").expect("a line of a transcript");
            self.send(name, format!("{command}\r\n").as_bytes())
        }
    }

    fn send(&mut self, name: &str, input: &[u8]) -> String {
        let port = 5000 + self.clients.len() as u16;
        let peer = Peer::tcp(([127, 0, 0, 1], port).into(), ([127, 0, 0, 1], 6379).into(), 9);
        let connect = || (self.engine.connect(peer).unwrap(), Vec::new());
        let (session, unread) = self.clients.entry(name.to_owned()).or_insert_with(connect);
        unread.extend_from_slice(input);
        let ending = loop {
            let progress = session.serve(unread);
            unread.drain(..progress.consumed);
            match progress.next {
                Next::Wait(wait) => wait.block(),
                Next::Close => break "(closed)",
                Next::Abort => return "(closed)".to_owned(),
                Next::Blocked(_) => break "(blocked)",
                Next::Read | Next::Yield | Next::Send => break "",
            }
        };
        let reply = session.replies().drain().escape_ascii().to_string();
        reply.replace(r"\r\n", " ").replace(r"\'", "'").replace("\\\"", "\"") + ending
    }

    fn take_journal(&self) -> String {
        let (bytes, scratch) = (std::mem::take(&mut *self.journal.0.lock()), Scratch::default());
        let (mut rest, mut commands) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let mut words = Vec::<&[u8]>::new();
            let used = RequestParser::default().parse(rest, &scratch, &mut words);
            rest = &rest[used.unwrap().expect("the journal holds whole commands")..];
            commands.push(words.join(&b' ').escape_ascii().to_string());
        }
        commands.join("; ")
    }
}

fn fits(expected: &str, got: &str) -> bool {
    let Some((start, later)) = expected.split_once("...") else { return expected == got };
    got.strip_prefix(start)
        .is_some_and(|rest| (0..=rest.len()).any(|skip| fits(later, &rest[skip..])))
}
