//! What goes into a Sentinel, and what comes out.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use resp_proto::Frame;

use crate::Config;

/// What a Sentinel must know of the program that runs it.
#[derive(Debug, Clone)]
pub struct Surroundings {
    /// The port on which it is served.
    pub port: u16,
    /// The password that it asks of clients, and without `sentinel-pass` gives to other Sentinels.
    pub password: Option<Bytes>,
    /// The `loglevel`, which `SENTINEL CONFIG` reads and sets.
    pub log_level: String,
    /// Whether `SENTINEL SET` may take this path for a script, where paths start from [`Self::dir`].
    pub is_executable: fn(dir: &[u8], path: &[u8]) -> bool,
    /// The folder of relative paths.
    pub dir: Bytes,
}

impl Surroundings {
    /// Those of a Sentinel with no password and no scripts.
    pub fn on_port(port: u16) -> Self {
        Self {
            port,
            password: None,
            log_level: "notice".into(),
            is_executable: |_, _| false,
            dir: Bytes::new(),
        }
    }
}

/// One connection that the Sentinel asked for. No two have the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId {
    pub(crate) group: u64,
    pub(crate) serial: u64,
}

/// One run of a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScriptId(pub(crate) u64);

/// The caller's name for a command, which comes back with the reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// Something that has happened. News of a link that the Sentinel has closed is ignored.
#[derive(Debug, Clone)]
pub enum Input {
    /// Time has passed: see [`Sentinel::patience`](crate::Sentinel::patience).
    Tick,
    /// A link is open, and its near end has this address.
    Connected(LinkId, IpAddr),
    /// A link has brought a reply or a message.
    Received(LinkId, Frame),
    /// A link has broken, or could not be opened.
    Closed(LinkId),
    /// A client has sent `SENTINEL` with these arguments.
    Command(Ticket, Vec<Bytes>),
    /// A client has published this to [`HELLO_CHANNEL`](crate::HELLO_CHANNEL).
    Hello(Bytes),
    /// The answer to [`Action::Resolve`].
    Resolved(String, Option<IpAddr>),
    /// Whether the last [`Action::Save`] is durable.
    Saved(bool),
    /// A script runs under this process id.
    ScriptStarted(ScriptId, u32),
    /// A script has ended, or could not be started.
    ScriptEnded(ScriptId, Exit),
}

/// How a script ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// With this status: 0 is success, and 1 asks for another try.
    Code(i32),
    /// By this signal, which earns it another try.
    Signal(i32),
}

/// Something for the caller to start, in order. It need wait for none of them.
#[derive(Debug, Clone)]
pub enum Action {
    /// Open a link, and report [`Input::Connected`] or [`Input::Closed`].
    Connect(LinkId, SocketAddr),
    /// Send a command.
    Send(LinkId, Vec<Bytes>),
    /// Close a link, after what was sent on it.
    Close(LinkId),
    /// Answer a command. One that waits for a save or a lookup is overtaken by later ones, so give
    /// a client's next command only after this.
    Reply(Ticket, Frame),
    /// Store this durably for the next start, and report [`Input::Saved`]. No other save is asked
    /// for meanwhile, and no vote is given or counted until a save has it.
    Save(Box<Config>),
    /// Look a host name up, and report [`Input::Resolved`].
    Resolve(String),
    /// Log an event, and unless it is of [`Level::Debug`] publish it on the channel of its kind.
    Event(Event),
    /// Log a warning.
    Warn(String),
    /// Run a program with arguments, and report its start and its end.
    RunScript(ScriptId, Vec<Bytes>),
    /// Kill a script, and report its end.
    KillScript(ScriptId),
    /// Change the `loglevel`. It is part of the next save.
    SetLogLevel(String),
    /// End the process at once, as `SENTINEL SIMULATE-FAILURE` asked.
    Crash,
}

/// A step in the life of an instance, in Redis's words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// How much it matters. Warnings go to the notification script too.
    pub level: Level,
    /// Such as `+sdown`.
    pub kind: &'static str,
    /// Such as `master cache 10.0.0.1 6379`.
    pub text: String,
}

/// The levels of Redis's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the values of `loglevel`")]
pub enum Level {
    Debug,
    Verbose,
    Notice,
    Warning,
}
