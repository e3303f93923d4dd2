//! Which commands a selector allows: the rules that say so, and a bit for each command.

use super::{Fault, has_space};
use crate::CommandTable;
use crate::table::{Command, category_named};

/// With their subcommands.
pub const MAX_COMMANDS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandRules {
    /// By id in the command table.
    allowed: [u64; MAX_COMMANDS / 64],
    /// Commands that are allowed with this first argument, such as `select|0`.
    first_arguments: Vec<(usize, Box<[u8]>)>,
    starts_from_all: bool,
    /// Those since `+@all` or `-@all` that no later one has replaced, in lower case.
    rules: Vec<Vec<u8>>,
}

impl CommandRules {
    /// `+@all` or `-@all`.
    pub fn all(allows: bool) -> Self {
        Self {
            allowed: [if allows { u64::MAX } else { 0 }; _],
            first_arguments: Vec::new(),
            starts_from_all: allows,
            rules: Vec::new(),
        }
    }

    pub fn allows_all(&self) -> bool {
        self.allowed == [u64::MAX; _]
    }

    #[inline]
    pub fn allows(&self, command: &Command, words: &[&[u8]]) -> bool {
        self.allowed[command.id / 64] & 1 << (command.id % 64) != 0
            || self.first_arguments.iter().any(|(id, argument)| {
                *id == command.id
                    && words.get(1).is_some_and(|it| it.eq_ignore_ascii_case(argument))
            })
    }

    /// Applies `+subject` or `-subject`, where the subject is in lower case.
    pub fn apply(
        &mut self,
        allows: bool,
        subject: &[u8],
        table: &CommandTable,
    ) -> Result<(), Fault> {
        if subject == b"@all" {
            *self = Self::all(allows);
            return Ok(());
        } else if let Some(name) = subject.strip_prefix(b"@") {
            let category = category_named(name).ok_or(Fault::UnknownCommand)?;
            let members = table.all().iter().filter(|command| command.is_in(category));
            members.for_each(|command| self.set(command, allows, table));
        } else if let Some(command) = table.find_by_own_name(subject) {
            self.set(command, allows, table);
        } else if allows {
            self.allow_first_argument(subject, table)?;
        } else {
            return Err(Fault::UnknownCommand);
        }
        // A rule for a command replaces those for its subcommands and its first arguments too.
        self.rules.retain(|rule| !matches!(rule[1..].strip_prefix(subject), Some([] | [b'|', ..])));
        self.rules.push([if allows { b"+" } else { b"-" }, subject].concat());
        Ok(())
    }

    fn set(&mut self, command: &Command, allows: bool, table: &CommandTable) {
        for Command { id, .. } in std::iter::once(command).chain(table.subcommands(command)) {
            let (word, bit) = (&mut self.allowed[id / 64], 1 << (id % 64));
            *word = if allows { *word | bit } else { *word & !bit };
        }
        self.first_arguments.retain(|(id, _)| *id != command.id);
    }

    fn allow_first_argument(&mut self, subject: &[u8], table: &CommandTable) -> Result<(), Fault> {
        let bar = subject.iter().rposition(|&byte| byte == b'|').ok_or(Fault::UnknownCommand)?;
        let command = table.find_by_own_name(&subject[..bar]).ok_or(Fault::UnknownCommand)?;
        let argument = &subject[bar + 1..];
        if command.is_subcommand {
            return Err(Fault::ArgumentOfSubcommand);
        } else if argument.is_empty() || has_space(argument) {
            return Err(Fault::Syntax);
        } else if !table.subcommands(command).is_empty() {
            return Err(Fault::UnknownCommand);
        }
        let entry = (command.id, argument.into());
        self.first_arguments.retain(|other| *other != entry);
        self.first_arguments.push(entry);
        Ok(())
    }

    pub fn rules(&self) -> Vec<Vec<u8>> {
        let first = if self.starts_from_all { b"+@all" } else { b"-@all" };
        std::iter::once(first.into()).chain(self.rules.iter().cloned()).collect()
    }
}
