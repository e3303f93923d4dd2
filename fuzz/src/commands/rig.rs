//! A master with a few clients, and a replica that follows its journal.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use engine::settings::MasterAddress;
use engine::{Engine, Host, JournalSink, MasterSession, Next, Peer, Position, Role, Session};
use parking_lot::Mutex;
use resp_proto::{Frame, write_command};

use super::server::{self, FakeHost};
use crate::data::{self, Data};
use crate::resp::{commands_in, whole_replies};

pub const CLIENTS: usize = 3;
/// After a command with one of these in it, replies and commands no longer go one for one.
const UNPAIRING: &[&str] = &["subscribe", "monitor", "reply", "tracking"];

pub struct Rig {
    host: Arc<FakeHost>,
    master: Arc<Engine>,
    replica: Arc<Engine>,
    stream: MasterSession,
    journal: Journal,
    clients: [Option<Client>; CLIENTS],
    /// The last string that a reply ended in.
    pub last: Bytes,
}

#[derive(Clone, Default)]
struct Journal(Arc<Mutex<Vec<u8>>>);

impl JournalSink for Journal {
    fn append(&mut self, commands: &[u8], _: Position) {
        self.0.lock().extend_from_slice(commands);
    }
}

struct Client {
    session: Session,
    unread: Vec<u8>,
    /// How many replies are due, while that is known.
    awaited: Option<usize>,
}

impl Rig {
    pub fn new() -> Self {
        let (host, journal) = (Arc::<FakeHost>::default(), Journal::default());
        let [master, replica] = [(); 2].map(|()| server::engine(server::settings(), host.clone()));
        master.set_journal(Some(Box::new(journal.clone())));
        let address = MasterAddress { host: "master".into(), port: 1 };
        replica
            .alone(|cx| cx.change_role(|| (Role { master: Some(address), ..Role::default() }, ())));
        let stream = replica.connect_master(Peer::in_process(), 0);
        let (clients, last) = Default::default();
        Self { host, master, replica, stream, journal, clients, last }
    }

    /// Adds a command to a client's input, which waits for [`Self::serve`].
    pub fn send(&mut self, client: usize, words: &[Vec<u8>]) {
        let client = self.clients[client].get_or_insert_with(|| Client::of(&self.master));
        write_command(&mut client.unread, words);
        let head = String::from_utf8_lossy(&words[..words.len().min(2)].concat()).to_lowercase();
        let is_paired = !UNPAIRING.iter().any(|word| head.contains(word));
        client.awaited = client.awaited.filter(|_| is_paired).map(|count| count + 1);
    }

    /// Lets each client go as far as it can, and the replica catch up.
    pub fn serve(&mut self) {
        for client in &mut self.clients {
            client.take_if(|client| !client.serve(&mut self.last));
        }
        let commands = commands_in(&take(&mut *self.journal.0.lock()));
        if commands.is_empty() {
            return;
        }
        let words =
            Vec::from_iter(commands.iter().map(|it| Vec::from_iter(it.iter().map(|it| &it[..]))));
        let Ok(mut admitted) = self.stream.admit(words.iter().map(Vec::as_slice)) else {
            panic!("nothing holds the replica up");
        };
        admitted.apply().unwrap_or_else(|error| panic!("on the replica, {error}"));
    }

    pub fn hang_up(&mut self, client: usize) {
        self.clients[client] = None;
    }

    pub fn pass(&self, ms: u64) {
        self.host.passed_ms.fetch_add(ms, Ordering::Relaxed);
    }

    pub fn do_upkeep(&self) {
        self.master.expire_due();
        self.master.tick();
    }

    /// Changes a setting on both servers, if the master allows it.
    pub fn set(&self, name: &[u8], value: &[u8]) {
        for engine in [&self.master, &self.replica] {
            let (mut client, mut reply) = (Client::of(engine), Bytes::new());
            write_command(&mut client.unread, &[b"CONFIG", &b"SET"[..], name, value]);
            client.awaited = None;
            client.serve(&mut reply);
            if reply != "OK" {
                break;
            }
        }
    }

    pub fn snapshot(&self) -> Vec<u8> {
        server::snapshot(&self.master)
    }

    /// Panics unless both servers can save their data, and have saved the same.
    pub fn compare(&self) {
        let now = self.host.now().as_millis() as u64;
        let [mut master, mut replica] =
            [&self.master, &self.replica].map(|it| replicated_data(it, now));
        for (key, lines) in master.iter_mut().filter(|(_, lines)| has_read_too_many(lines)) {
            for lines in [lines].into_iter().chain(replica.get_mut(key)) {
                lines.retain(|line| !line.starts_with("group "));
            }
        }
        for key in master.keys().chain(replica.keys()) {
            assert_eq!(master.get(key), replica.get(key), "{key} differs on the replica");
        }
    }
}

/// Leaves out what tells of a server's own work on a stream, which the journal does not carry.
fn replicated_data(engine: &Engine, now: u64) -> Data {
    let mut data = data::of_own(&server::snapshot(engine));
    for lines in data.values_mut().filter(|lines| entries_added(lines).is_some()) {
        if let Some(at) = lines.iter().position(|line| line.starts_with("TokenLimits")) {
            let tokens = lines.split_off(at);
            let seconds = number_after("seconds: ", &tokens[0]).expect("the limits have them");
            // Each server forgets stale tokens when it next comes across them.
            let is_fresh =
                |line: &String| number_after(" for ", line) > now.checked_sub(1000 * seconds);
            lines.extend(tokens.into_iter().skip(1).filter(is_fresh));
        }
        for line in lines.iter_mut().filter(|line| line.starts_with("consumer ")) {
            line.truncate(line.rsplitn(3, ' ').last().unwrap().len());
        }
    }
    data
}

/// Gives `None` unless the lines are a stream's.
fn entries_added(lines: &[String]) -> Option<u64> {
    number_after(", added ", lines.first()?.strip_prefix("last ")?)
}

/// Whether a group's count is more than `XGROUP SETID` can state. As in Redis, a replica's stops there.
fn has_read_too_many(lines: &[String]) -> bool {
    let most = entries_added(lines).map(|added| added.min(i64::MAX as u64));
    most.is_some() && lines.iter().any(|line| number_after("read Some(", line) > most)
}

fn number_after(label: &str, line: &str) -> Option<u64> {
    line.rsplit_once(label)?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

impl Client {
    fn of(engine: &Arc<Engine>) -> Self {
        let session = engine.connect(Peer::in_process()).unwrap();
        Self { session, unread: Vec::new(), awaited: Some(0) }
    }

    /// Says whether it is still connected.
    fn serve(&mut self, last: &mut Bytes) -> bool {
        loop {
            let progress = self.session.serve(&self.unread);
            self.unread.drain(..progress.consumed);
            match progress.next {
                Next::Wait(wait) => wait.block(),
                Next::Abort => return false,
                next => {
                    self.take_replies(last);
                    match next {
                        Next::Read => {
                            assert_eq!(self.awaited.unwrap_or(0), 0, "replies are missing")
                        }
                        Next::Yield | Next::Send => continue,
                        _ => {}
                    }
                    return !matches!(next, Next::Close);
                }
            }
        }
    }

    fn take_replies(&mut self, last: &mut Bytes) {
        if self.session.replies().is_empty() {
            return;
        }
        let replies = whole_replies(&self.session.replies().drain());
        if let Some(awaited) = &mut self.awaited {
            *awaited = awaited.checked_sub(replies.len()).expect("there are too many replies");
        }
        let end = replies.last().and_then(|reply| match reply {
            Frame::Array(items) => items.last(),
            other => Some(other),
        });
        if let Some(Frame::Bulk(text) | Frame::Status(text)) = end {
            *last = text.clone();
        }
    }
}
