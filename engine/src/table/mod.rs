//! The command table: every command's [`Spec`], found by name.

mod group;
mod keys;
mod names;
#[cfg(test)]
mod reference;
mod spec;
pub(crate) mod syntax;

use std::ops::Range;

pub use group::Group;
pub(crate) use keys::{Extent, KeyRange};
pub use keys::{KeySpec, KeyUse};
use names::Names;
pub use spec::{Flag, Handler, Scope, Spec};

/// Works something out from a command's words, its name included, before anything is locked. Their
/// number suits the command's arity; nothing else has been checked.
pub type FromWords<T> = fn(&[&[u8]]) -> T;

/// A command or subcommand in a table.
pub(crate) struct Command {
    pub spec: Spec,
    /// Its index in the table.
    pub id: usize,
    /// Such as `get` or `config|get`.
    pub full_name: String,
    pub group: Group,
    pub is_subcommand: bool,
    subcommands: Range<usize>,
}

/// The commands that an engine answers to. A host may add its own to the built-in ones.
#[derive(Default)]
pub struct CommandTable {
    commands: Vec<Command>,
    by_name: Names,
}

impl CommandTable {
    /// Every command that needs nothing from the host.
    pub fn built_in() -> Self {
        let mut table = Self::default();
        for (group, specs) in crate::commands::all() {
            table.add(group, specs);
        }
        table
    }

    /// Those built-in commands that have one of these names.
    pub fn built_in_among(names: &[&str]) -> Self {
        let mut table = Self::default();
        for (group, specs) in crate::commands::all() {
            let named = specs.iter().filter(|spec| names.contains(&spec.name));
            named.for_each(|&spec| table.add(group, &[spec]));
        }
        table
    }

    /// Adds commands.
    ///
    /// # Panics
    /// If a name is taken.
    pub fn add(&mut self, group: Group, specs: &[Spec]) {
        for &spec in specs {
            assert!(self.find(spec.name.as_bytes()).is_none(), "'{}' is declared twice", spec.name);
            let id = self.commands.len();
            let subcommands = id + 1..id + 1 + spec.subcommands.len();
            let full_name = spec.name.to_owned();
            self.commands.push(Command {
                spec,
                id,
                full_name,
                group,
                is_subcommand: false,
                subcommands,
            });
            self.commands.extend(spec.subcommands.iter().zip(id + 1..).map(|(&sub, id)| Command {
                spec: sub,
                id,
                full_name: format!("{}|{}", spec.name, sub.name),
                group,
                is_subcommand: true,
                subcommands: 0..0,
            }));
            self.by_name.insert(spec.name.as_bytes(), id);
        }
    }

    /// A command, not a subcommand, by its name in any case.
    #[inline(always)]
    pub(crate) fn find(&self, name: &[u8]) -> Option<&Command> {
        Some(&self.commands[self.by_name.find(name)?])
    }

    /// The command or subcommand that `words` call.
    #[inline(always)]
    pub(crate) fn resolve(&self, words: &[&[u8]]) -> Option<&Command> {
        let command = self.find(words.first()?)?;
        match words.get(1) {
            Some(name) if !command.subcommands.is_empty() => self.find_subcommand(command, name),
            _ => Some(command),
        }
    }

    /// A command or subcommand by a name such as `config|get`, in any case.
    pub(crate) fn find_by_full_name(&self, name: &[u8]) -> Option<&Command> {
        let mut parts = name.splitn(2, |&b| b == b'|');
        let command = self.find(parts.next()?)?;
        parts.next().map_or(Some(command), |name| self.find_subcommand(command, name))
    }

    fn find_subcommand(&self, parent: &Command, name: &[u8]) -> Option<&Command> {
        self.subcommands(parent)
            .iter()
            .find(|sub| sub.spec.name.as_bytes().eq_ignore_ascii_case(name))
    }

    pub(crate) fn subcommands(&self, parent: &Command) -> &[Command] {
        &self.commands[parent.subcommands.clone()]
    }

    /// Commands and subcommands, indexed by id.
    pub(crate) fn all(&self) -> &[Command] {
        &self.commands
    }

    /// Commands without their subcommands.
    pub(crate) fn top_level(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.is_subcommand)
    }

    pub(crate) fn len(&self) -> usize {
        self.commands.len()
    }
}
