//! The error that a command answers with.

use std::borrow::Cow;
use std::fmt;

/// An error reply, starting with its code, in Redis's words. Errors that one family of commands
/// gives are constants beside its handlers; the common ones are here.
#[derive(Clone, PartialEq, Eq)]
pub struct CmdError(Cow<'static, [u8]>);

impl CmdError {
    /// The arguments fit no form of the command.
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    /// An argument or a value is no 64-bit integer.
    pub const NOT_INT: Self = Self::new("ERR value is not an integer or out of range");
    /// The command needs a key that is missing.
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    /// A command of cluster mode was sent to a server that is not in it.
    pub const CLUSTER_DISABLED: Self = Self::new("ERR This instance has cluster support disabled");
    /// The key holds another type.
    pub const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");

    /// No reply at all: the command has done nothing, and runs when its client's wait is over.
    pub(crate) const POSTPONED: Self = Self::new("");

    /// An error with this text, whose first word is its code.
    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }

    /// An error that quotes a client's `word` between two texts. As in Redis, a NUL ends the word;
    /// line breaks are dropped at the end, and elsewhere become spaces when the reply is written.
    pub fn quoting(before: &str, word: &[u8], after: &str) -> Self {
        let mut text = [before.as_bytes(), until_nul(word), after.as_bytes()].concat();
        while text.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
        Self::from(text)
    }

    /// `command` is its full name, such as `config|get`.
    pub fn wrong_arity(command: &str) -> Self {
        Self::from(format!("ERR wrong number of arguments for '{command}' command"))
    }

    /// `container` cannot make sense of subcommand `name` and its arguments.
    pub fn bad_subcommand(container: &str, name: &[u8]) -> Self {
        let lead = "ERR unknown subcommand or wrong number of arguments for '";
        let shown = &name[..name.len().min(128)];
        Self::quoting(lead, shown, &format!("'. Try {} HELP.", container.to_uppercase()))
    }

    /// The whole text.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn is_postponement(&self) -> bool {
        self.0.is_empty()
    }

    /// The first word, by which `INFO errorstats` counts.
    pub(crate) fn code(&self) -> &[u8] {
        // As in Redis, a text that starts with no short word has no code of its own.
        self.0.iter().take(32).position(|&b| b == b' ').map_or(b"ERR", |end| &self.0[..end])
    }
}

/// What Redis, being C, sees of a word that it prints.
pub(crate) fn until_nul(word: &[u8]) -> &[u8] {
    word.split(|&b| b == 0).next().unwrap_or_default()
}

/// An error as Redis quotes it: the system's words, without their number.
pub(crate) fn system_words(error: &std::io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}

impl From<String> for CmdError {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<Vec<u8>> for CmdError {
    fn from(text: Vec<u8>) -> Self {
        Self(Cow::Owned(text))
    }
}

impl From<store_core::WrongType> for CmdError {
    fn from(_: store_core::WrongType) -> Self {
        Self::WRONG_TYPE
    }
}

impl fmt::Debug for CmdError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.escape_ascii())
    }
}
