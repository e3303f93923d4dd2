//! Our server and Redis side by side: sends both the same steps, and finds where they first differ.
//! On each side a *watcher* subscribes to every channel, so their notifications are compared too.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use testbed::reply::children;
use testbed::{Client, Program, Reply, Server};

use super::case::{Names, Step};
use super::grammar::{CLEAN_UP, READERS};
use super::rule::Rule;

pub const DATABASES: usize = 16;
/// How the account of a lost connection or an unreadable reply begins.
pub const NO_REPLY: &str = "(no reply)";

pub struct Pair {
    ours: Side,
    redis: Side,
}

struct Side {
    program: Program,
    server: Server,
    /// Opened before any case, so that it stays authenticated if a case sets a password.
    control: Client,
    watcher: Client,
}

/// The first step that got different replies, and what each server said.
pub struct Mismatch {
    pub step: Step,
    /// Its position in the case, or `None` if it read the state that the case left.
    pub position: Option<usize>,
    pub ours: String,
    pub redis: String,
    /// Whether our server let the time for a reply run out.
    pub hung: bool,
}

impl Pair {
    pub fn start(ours: Program, redis: Program) -> Result<Self> {
        Ok(Self { ours: Side::start(ours)?, redis: Side::start(redis)? })
    }

    /// The commands of our server, and those of Redis.
    pub fn command_names(&mut self) -> Result<(Names, Names)> {
        Ok((
            command_names(&mut self.ours.control, &[])?,
            command_names(&mut self.redis.control, &[])?,
        ))
    }

    /// A new connection to our server and one to Redis, with both as they were at the start.
    pub fn begin_case(&mut self) -> Result<(Client, Client)> {
        Ok((self.ours.begin_case()?, self.redis.begin_case()?))
    }

    pub fn run(&mut self, steps: &[Step]) -> Result<Option<Mismatch>> {
        let (mut ours, mut redis) = self.begin_case()?;
        let started = Instant::now();
        let mut case = Exchange { ours: &mut ours, redis: &mut redis, started };
        for (position, step) in steps.iter().enumerate() {
            let outcome = case.compare(step.clone());
            let watchers = [&mut self.ours.watcher, &mut self.redis.watcher];
            if let Err(mismatch) = outcome.and_then(|_| compare_messages(watchers, step)) {
                return Ok(Some(Mismatch { position: Some(position), ..*mismatch }));
            }
        }
        let (ours, redis) = (&mut self.ours.control, &mut self.redis.control);
        Ok(Exchange { ours, redis, started }.compare_state().err().map(|mismatch| *mismatch))
    }

    pub fn ours_is_alive(&mut self) -> bool {
        self.ours.control.call(&["PING"]).is_ok()
    }

    /// What our server has printed since it was last started.
    pub fn our_log(&self) -> String {
        self.ours.server.log()
    }
}

impl Side {
    fn start(program: Program) -> Result<Self> {
        let server = Server::start(&program)?;
        Ok(Self { control: server.connect()?, watcher: watch(&server)?, server, program })
    }

    fn begin_case(&mut self) -> Result<Client> {
        if clean_up(&mut self.control).is_err() {
            // The last case crashed or hung the server, and has been reported for it.
            self.server = Server::start(&self.program).context("cannot restart a server")?;
            (self.control, self.watcher) = (self.server.connect()?, watch(&self.server)?);
        }
        self.watcher.take_messages()?;
        self.server.connect()
    }
}

/// Undoes whatever a case has changed. An error reply is let pass: the lines for the same command
/// report it.
pub fn clean_up(client: &mut Client) -> Result<()> {
    CLEAN_UP.iter().try_for_each(|command| client.call(command).map(drop))
}

fn watch(server: &Server) -> Result<Client> {
    let mut watcher = server.connect()?;
    watcher.call(&["PSUBSCRIBE", "*"])?;
    Ok(watcher)
}

/// Compares what the watchers, ours first, have received since the last step.
fn compare_messages(watchers: [&mut Client; 2], step: &Step) -> Result<(), Box<Mismatch>> {
    let [ours, redis] = watchers.map(|watcher| {
        let messages = watcher.take_messages().map_err(|error| format!("{NO_REPLY}: {error:#}"))?;
        let show = |message| {
            let words = children(message).into_iter().skip(2).filter_map(|word| word.as_bytes());
            words.collect::<Vec<_>>().join(&b' ').escape_ascii().to_string()
        };
        let mut messages: Vec<_> = messages.iter().map(show).collect();
        // Redis looks up the weights of a sorted set's members in the order of its hash table.
        if step.command[0].to_ascii_uppercase().starts_with(b"SORT") {
            messages.sort_by_key(|message| message.contains("keymiss").then(|| message.clone()));
        }
        Ok(format!("published: {}", messages.join(", ")))
    });
    let [ours, redis] = [ours, redis].map(|view| view.unwrap_or_else(|failure: String| failure));
    if ours == redis {
        return Ok(());
    }
    Err(Box::new(Mismatch { step: step.clone(), position: None, ours, redis, hung: false }))
}

pub fn command_names(client: &mut Client, filter: &[&str]) -> Result<Names> {
    let list = client.call(&[&["COMMAND", "LIST"], filter].concat())?;
    let names = children(&list.frame).into_iter().filter_map(|name| name.as_bytes());
    let names: Names = names.map(|name| String::from_utf8_lossy(name).to_lowercase()).collect();
    ensure!(!names.is_empty(), "COMMAND LIST replied {}", list.bytes.escape_ascii());
    Ok(names)
}

struct Exchange<'a> {
    ours: &'a mut Client,
    redis: &'a mut Client,
    started: Instant,
}

impl Exchange<'_> {
    /// Gives Redis's reply if ours agrees with it.
    fn compare(&mut self, step: Step) -> Result<Reply, Box<Mismatch>> {
        let (rule, asked) = (step.rule, Instant::now());
        match (step.ask(self.ours), step.ask(self.redis)) {
            (Ok(ours), Ok(redis)) if rule.agree(&ours, &redis, self.started.elapsed()) => Ok(redis),
            (ours, redis) => {
                let view = |reply: Result<Reply>| match reply {
                    Ok(reply) => rule.view(&reply),
                    Err(error) => format!("{NO_REPLY}: {error:#}"),
                };
                let hung = ours.is_err() && asked.elapsed() >= Client::TIMEOUT;
                let (ours, redis) = (view(ours), view(redis));
                Err(Box::new(Mismatch { step, position: None, ours, redis, hung }))
            }
        }
    }

    /// Compares every key of every database: its type, encoding, deadline and value.
    fn compare_state(&mut self) -> Result<(), Box<Mismatch>> {
        for database in 0..DATABASES {
            self.compare(Step::new(&["SELECT", &database.to_string()], Rule::Exact))?;
            let keys = self.compare(Step::new(&["KEYS", "*"], Rule::Unordered))?;
            let mut keys: Vec<_> =
                children(&keys.frame).iter().flat_map(|k| k.as_bytes()).collect();
            keys.sort_unstable();
            for key in keys {
                let mut read = |before: &[&str], after: &[&str], rule| {
                    let mut step = Step::new(before, rule);
                    step.command.push(key.into());
                    step.command.extend(after.iter().map(|&word| word.into()));
                    self.compare(step)
                };
                let kind = read(&["TYPE"], &[], Rule::Exact)?.frame;
                let &(_, reader, arguments, rule) = READERS
                    .iter()
                    .find(|(name, ..)| kind.as_bytes() == Some(name.as_bytes()))
                    .expect("READERS has every type that a line can store");
                read(&[reader], arguments, rule)?;
                read(&["PEXPIRETIME"], &[], Rule::Clock { unit_ms: 1 })?;
                read(&["OBJECT", "ENCODING"], &[], Rule::Encoding)?;
            }
        }
        self.compare(Step::new(&["INFO", "keysizes"], Rule::Exact)).map(drop)
    }
}
