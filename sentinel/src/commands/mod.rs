//! The `SENTINEL` command: its table, and how a reply comes to be sent.

mod configure;
mod describe;
mod operate;

use bytes::Bytes;
use resp_proto::Frame;

use crate::context::Context;
use crate::group::Group;
use crate::saves::{HeldReply, Version};
use crate::{Action, Sentinel, Ticket, lowercase};

/// A subcommand of `SENTINEL`.
#[derive(Debug, Clone, Copy)]
pub struct Subcommand {
    /// In lower case.
    pub name: &'static str,
    /// How many words it has, counting `SENTINEL` and its name; `-n` means at least `n`.
    pub arity: i32,
    /// The version of Redis that brought it.
    pub since: &'static str,
    /// Its arguments.
    pub syntax: &'static str,
    /// A sentence on what it does.
    pub summary: &'static str,
    /// It is given as many arguments as the arity says.
    handler: fn(&mut Sentinel, &[Bytes]) -> Answer,
}

/// All but `HELP`, which can be written from these.
pub const SUBCOMMANDS: &[Subcommand] = &[
    operate::CKQUORUM,
    configure::CONFIG,
    configure::DEBUG,
    operate::FAILOVER,
    configure::FLUSHCONFIG,
    describe::GET_MASTER_ADDR_BY_NAME,
    describe::INFO_CACHE,
    operate::IS_MASTER_DOWN_BY_ADDR,
    describe::MASTER,
    describe::MASTERS,
    configure::MONITOR,
    describe::MYID,
    describe::PENDING_SCRIPTS,
    configure::REMOVE,
    describe::REPLICAS,
    operate::RESET,
    describe::SENTINELS,
    configure::SET,
    operate::SIMULATE_FAILURE,
    describe::SLAVES,
];

/// The error is the text of an error reply.
type Answer = Result<Reply, String>;

enum Reply {
    Now(Frame),
    OnceSaved {
        needs: Version,
        if_saved: Frame,
        if_failed: Frame,
    },
    /// Run the command again once this host has been looked up.
    AfterLookup(String),
}

impl Reply {
    /// The reply to a command that has changed the config.
    fn after_saving(cx: &mut Context, if_saved: Frame) -> Self {
        let if_failed = Frame::Error("ERR Failed to save config file. Check server logs.".into());
        Self::OnceSaved { needs: cx.saves.note_change(), if_saved, if_failed }
    }
}

const BAD_HOST: &str = "ERR Invalid IP address or hostname specified";

impl Sentinel {
    pub(crate) fn run_command(&mut self, ticket: Ticket, words: Vec<Bytes>) {
        let frame = match self.answer(&words) {
            Ok(Reply::Now(frame)) => frame,
            Ok(Reply::OnceSaved { needs, if_saved, .. }) if self.cx.saves.is_durable(needs) => {
                if_saved
            }
            Ok(Reply::OnceSaved { needs, if_saved, if_failed }) => {
                return self.cx.saves.hold(HeldReply { ticket, needs, if_saved, if_failed });
            }
            Ok(Reply::AfterLookup(host)) => return self.parked.push((host, ticket, words)),
            Err(error) => Frame::Error(error.into()),
        };
        self.cx.actions.push_back(Action::Reply(ticket, frame));
    }

    pub(crate) fn resume_command(&mut self, ticket: Ticket, words: Vec<Bytes>, is_found: bool) {
        match is_found {
            true => self.run_command(ticket, words),
            false => {
                self.cx.actions.push_back(Action::Reply(ticket, Frame::Error(BAD_HOST.into())))
            }
        }
    }

    fn answer(&mut self, words: &[Bytes]) -> Answer {
        let (name, args) = words.split_first().ok_or_else(|| wrong_arity("sentinel"))?;
        let lower = lowercase(name);
        let Some(command) = SUBCOMMANDS.iter().find(|command| command.name == lower) else {
            return Err(format!("ERR unknown subcommand '{}'. Try SENTINEL HELP.", quoted(name)));
        };
        let least = command.arity.unsigned_abs() as usize - 2;
        if args.len() < least || (command.arity > 0 && args.len() > least) {
            return Err(wrong_arity(&format!("sentinel|{lower}")));
        }
        (command.handler)(self, args)
    }

    fn index_of(&self, name: &[u8]) -> Result<usize, String> {
        let index = self.groups.iter().position(|group| group.name.as_bytes() == name);
        index.ok_or_else(|| "ERR No such master with that name".into())
    }

    fn group(&self, name: &[u8]) -> Result<&Group, String> {
        Ok(&self.groups[self.index_of(name)?])
    }

    fn group_to_change(&mut self, name: &[u8]) -> Result<(&mut Group, &mut Context), String> {
        let index = self.index_of(name)?;
        self.groups[index].wake_at = 0;
        Ok((&mut self.groups[index], &mut self.cx))
    }
}

fn wrong_arity(name: &str) -> String {
    format!("ERR wrong number of arguments for '{name}' command")
}

fn ok() -> Frame {
    Frame::Status("OK".into())
}

fn text(value: impl ToString) -> Frame {
    Frame::Bulk(value.to_string().into())
}

/// A client's word, fit to stand in an error or an event.
fn quoted(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(256)]).replace(char::is_control, " ")
}
