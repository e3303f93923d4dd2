//! Feeds the state machine, and starts what it asks for. Whatever takes time is a task of its own,
//! which reports back through the inbox.

use std::collections::HashMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use engine::Engine;
use engine::settings::{Setting, Settings};
use resp_proto::Frame;
use sentinel::{Action, Event, Input, Level, LinkId, ScriptId, Sentinel, Ticket};
use tokio::sync::{mpsc, oneshot};

use super::{link, script};
use crate::config::ConfigFile;
use crate::host::Owner;
use crate::threads::{OwnThread, vital};

/// A link that brings more than the state machine can take waits its turn.
const INBOX_LEN: usize = 256;
/// Redis's, for `SENTINEL SIMULATE-FAILURE`.
const CRASH_STATUS: i32 = 99;

pub enum Message {
    Input(Input),
    Command(Vec<Bytes>, oneshot::Sender<Frame>),
    Hello(Bytes, oneshot::Sender<()>),
    Role(oneshot::Sender<Frame>),
    Info(oneshot::Sender<Vec<(String, String)>>),
}

pub fn log_level() -> &'static Setting {
    Setting::find(b"loglevel").expect("it is a setting")
}

/// How a task tells the state machine what has happened.
#[derive(Clone)]
pub struct Reporter(mpsc::Sender<Message>);

impl Reporter {
    pub async fn report(&self, input: Input) {
        // Nobody listens once the server is stopping.
        _ = self.0.send(Message::Input(input)).await;
    }

    /// Reports the outcome of `work`, which may block.
    fn await_in_background(&self, work: impl FnOnce() -> Input + Send + 'static) {
        let inbox = self.0.clone();
        tokio::task::spawn_blocking(move || _ = inbox.blocking_send(Message::Input(work())));
    }
}

pub struct Driver {
    sentinel: Sentinel,
    started: Instant,
    /// As they are to be saved.
    settings: Settings,
    /// It has the users, which are saved too.
    engine: Arc<Engine>,
    file: Arc<ConfigFile>,
    owner: Arc<dyn Owner>,
    publisher: mpsc::UnboundedSender<Event>,
    reporter: Reporter,
    /// Dropping one of these closes its link.
    links: HashMap<LinkId, mpsc::UnboundedSender<Vec<Bytes>>>,
    /// Dropping one of these kills its script.
    scripts: HashMap<ScriptId, oneshot::Sender<()>>,
    clients: HashMap<Ticket, oneshot::Sender<Frame>>,
    last_ticket: Ticket,
}

impl Driver {
    /// Drives a Sentinel that started at time 0, on `thread`, and gives its inbox.
    pub fn spawn(
        thread: &OwnThread,
        sentinel: Sentinel,
        settings: Settings,
        engine: Arc<Engine>,
        file: Arc<ConfigFile>,
        owner: Arc<dyn Owner>,
        publisher: mpsc::UnboundedSender<Event>,
    ) -> mpsc::Sender<Message> {
        let (inbox, messages) = mpsc::channel(INBOX_LEN);
        let driver = Self {
            sentinel,
            started: Instant::now(),
            settings,
            engine,
            file,
            owner,
            publisher,
            reporter: Reporter(inbox.clone()),
            links: HashMap::new(),
            scripts: HashMap::new(),
            clients: HashMap::new(),
            last_ticket: Ticket(0),
        };
        thread.spawn(vital(driver.run(messages)));
        inbox
    }

    async fn run(mut self, mut messages: mpsc::Receiver<Message>) {
        loop {
            while let Some(action) = self.sentinel.poll() {
                let is_last = matches!(action, Action::Crash);
                self.act(action);
                if is_last {
                    return;
                }
            }
            let patience = Duration::from_millis(self.sentinel.patience());
            let message = tokio::time::timeout(patience, messages.recv()).await;
            let input = message.ok().flatten().map_or(Input::Tick, |message| self.open(message));
            self.sentinel.handle(input, self.started.elapsed().as_millis() as u64);
        }
    }

    fn open(&mut self, message: Message) -> Input {
        match message {
            Message::Input(input) => {
                match &input {
                    Input::Closed(link) => _ = self.links.remove(link),
                    Input::ScriptEnded(script, _) => _ = self.scripts.remove(script),
                    _ => {}
                }
                return input;
            }
            Message::Command(words, client) => {
                self.last_ticket.0 += 1;
                self.clients.insert(self.last_ticket, client);
                return Input::Command(self.last_ticket, words);
            }
            Message::Hello(hello, client) => {
                _ = client.send(());
                return Input::Hello(hello);
            }
            Message::Role(client) => _ = client.send(self.sentinel.role()),
            Message::Info(client) => _ = client.send(self.sentinel.info()),
        }
        Input::Tick
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Connect(id, address) => {
                let (sender, commands) = mpsc::unbounded_channel();
                self.links.insert(id, sender);
                let (reporter, settings) = (self.reporter.clone(), self.engine.settings());
                tokio::spawn(link::run(id, address, commands, reporter, settings));
            }
            Action::Send(id, words) => _ = self.links.get(&id).map(|link| link.send(words)),
            Action::Close(id) => _ = self.links.remove(&id),
            Action::Reply(ticket, reply) => {
                _ = self.clients.remove(&ticket).map(|it| it.send(reply))
            }
            Action::Save(config) => {
                let Settings { users, requirepass, .. } = &*self.engine.settings();
                (self.settings.users, self.settings.requirepass) =
                    (users.clone(), requirepass.clone());
                let (file, settings) = (self.file.clone(), self.settings.clone());
                self.reporter.await_in_background(move || {
                    let saved = file.save_sentinel(&settings, &config).inspect_err(|error| {
                        tracing::warn!(
                            "cannot save {:?}, and so cannot vote: {error}",
                            file.path()
                        );
                    });
                    Input::Saved(saved.is_ok())
                });
            }
            Action::Resolve(host) => self.reporter.await_in_background(move || {
                let found = (&*host, 0).to_socket_addrs();
                let found =
                    found.inspect_err(|error| tracing::warn!("cannot resolve {host}: {error}"));
                // The lowest, so that every Sentinel takes the same one each time. IPv4 comes first.
                let ip = found.into_iter().flatten().map(|it: SocketAddr| it.ip()).min();
                Input::Resolved(host, ip)
            }),
            Action::Event(event) => self.announce(event),
            Action::Warn(text) => tracing::warn!("{text}"),
            Action::RunScript(id, words) => {
                let (keeper, killed) = oneshot::channel();
                self.scripts.insert(id, keeper);
                tokio::spawn(script::run(
                    id,
                    self.settings.dir.clone(),
                    words,
                    killed,
                    self.reporter.clone(),
                ));
            }
            Action::KillScript(id) => _ = self.scripts.remove(&id),
            Action::SetLogLevel(level) => {
                self.settings
                    .set(log_level(), level.as_bytes())
                    .expect("the Sentinel has checked it");
                self.owner.set_log_level(self.settings.loglevel);
            }
            Action::Crash => {
                tracing::warn!("exiting, as SENTINEL SIMULATE-FAILURE asked");
                self.engine.give_up(CRASH_STATUS);
            }
        }
    }

    fn announce(&self, event: Event) {
        let Event { level, kind, text } = &event;
        match level {
            Level::Debug => return tracing::trace!("{kind} {text}"),
            Level::Verbose => tracing::debug!("{kind} {text}"),
            Level::Notice => tracing::info!("{kind} {text}"),
            Level::Warning => tracing::warn!("{kind} {text}"),
        }
        // Nobody listens once the server is stopping.
        _ = self.publisher.send(event);
    }
}
