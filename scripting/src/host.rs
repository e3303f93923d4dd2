//! What a script asks of the program that runs it.

use resp_proto::ReplyBuf;

/// The surroundings of one run of a script.
pub trait Host {
    /// Runs a command, and writes its one reply, in the protocol of `out`. `words` is not empty.
    fn call(&mut self, words: &[&[u8]], out: &mut ReplyBuf);

    /// Whether the script's user may run a command, for `redis.acl_check_cmd`.
    fn permission(&mut self, _words: &[&[u8]]) -> Permission {
        Permission::Granted
    }

    /// The script has chosen where its later writes go, with `redis.set_repl`.
    fn set_replication(&mut self, _replication: Replication) {}

    /// Asked every few microseconds of a run. After a `false` the script ends with an error, which
    /// it cannot catch, and calls no more commands.
    fn may_continue(&mut self) -> bool {
        true
    }
}

/// The answer to [`Host::permission`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// The user may run it.
    Granted,
    /// The user may not.
    Denied,
    /// There is no such command.
    UnknownCommand,
    /// The command takes another number of arguments.
    WrongArity,
}

/// Where writes go. A script starts with both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Replication {
    /// To the append-only file.
    pub aof: bool,
    /// To replicas.
    pub replicas: bool,
}
