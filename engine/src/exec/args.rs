//! A cursor over a command's arguments, with typed reads.

use resp_proto::parse_int;
use store_core::{Key, Keyspace};

use crate::CmdError;
use crate::table::Command;

/// The arguments after the command's name, and after a subcommand's. A copy is a second cursor.
///
/// Reading past the end is a syntax error, which is what Redis says of an option with no value.
#[derive(Clone)]
pub struct Args<'a> {
    rest: &'a [&'a [u8]],
    /// The word before the arguments, as the client spelled it.
    name: &'a &'a [u8],
    /// The keys that were hashed for locking and have not been read yet.
    planned: &'a [Key<'a>],
    keyspace: &'a Keyspace,
    command: &'a Command,
}

impl<'a> Args<'a> {
    #[inline]
    pub(crate) fn new(
        command: &'a Command,
        words: &'a [&'a [u8]],
        planned: &'a [Key<'a>],
        keyspace: &'a Keyspace,
    ) -> Self {
        let (name, rest) = words[usize::from(command.is_subcommand)..]
            .split_first()
            .expect("a command has a name");
        Self { rest, name, planned, keyspace, command }
    }

    pub(crate) fn command(&self) -> &'a Command {
        self.command
    }

    /// The command's full name, in lower case, for error texts.
    pub fn command_name(&self) -> &'a str {
        &self.command.full_name
    }

    /// The command's or subcommand's name in the client's own letter case.
    pub fn name_as_sent(&self) -> &'a [u8] {
        self.name
    }

    /// The error for a number of arguments that the spec's arity cannot rule out.
    pub fn wrong_arity(&self) -> CmdError {
        CmdError::wrong_arity(self.command_name())
    }

    /// The error of a subcommand that cannot make sense of its arguments.
    pub fn bad_subcommand(&self) -> CmdError {
        let container = self.command_name().split('|').next().unwrap_or_default();
        CmdError::bad_subcommand(container, self.name)
    }

    /// The arguments that are left.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.rest
    }

    /// How many arguments are left.
    #[inline]
    pub fn len(&self) -> usize {
        self.rest.len()
    }

    /// Whether all have been taken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next argument. A missing one is a syntax error.
    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], CmdError> {
        self.rest.split_off_first().copied().ok_or(CmdError::SYNTAX)
    }

    /// The next `count` arguments, if there are so many.
    #[inline]
    pub fn take(&mut self, count: usize) -> Option<&'a [&'a [u8]]> {
        self.rest.split_off(..count)
    }

    /// The next argument, as a key.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Key<'a>, CmdError> {
        let name = self.bytes()?;
        match self.planned {
            [key, later @ ..] if std::ptr::eq(key.name(), name) => {
                self.planned = later;
                Ok(*key)
            }
            _ => Ok(self.unplanned_key(name)),
        }
    }

    #[inline(never)]
    fn unplanned_key(&self, name: &'a [u8]) -> Key<'a> {
        self.keyspace.key(name)
    }

    /// All that is left, as keys.
    #[inline]
    pub fn keys(mut self) -> impl Iterator<Item = Key<'a>> + Clone {
        std::iter::from_fn(move || self.key().ok())
    }

    /// The next argument, as an integer.
    #[inline]
    pub fn int(&mut self) -> Result<i64, CmdError> {
        parse_int(self.bytes()?).ok_or(CmdError::NOT_INT)
    }

    /// Takes the next argument if it is `word`, in any case.
    #[inline(always)]
    pub fn flag(&mut self, word: &str) -> bool {
        self.one_of(&[(word, ())]).is_some()
    }

    /// Takes the next argument if it is one of the words, in any case, and gives its meaning.
    #[inline(always)]
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let (next, rest) = self.rest.split_first()?;
        let (_, meaning) =
            choices.iter().find(|(word, _)| next.eq_ignore_ascii_case(word.as_bytes()))?;
        self.rest = rest;
        Some(*meaning)
    }

    /// Fails if any argument is left.
    #[inline]
    pub fn end(&self) -> Result<(), CmdError> {
        if self.is_empty() { Ok(()) } else { Err(CmdError::SYNTAX) }
    }
}
