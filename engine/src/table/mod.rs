//! The command table: every command's [`Spec`], found by name.

mod group;
mod keys;
mod names;
#[cfg(test)]
mod reference;
mod renaming;
mod spec;
pub(crate) mod syntax;

use std::ops::Range;

pub use group::Group;
pub(crate) use group::{CATEGORIES, category_named};
pub(crate) use keys::{Extent, KeyRange, Rights};
pub use keys::{KeySpec, KeyUse};
pub(crate) use names::Names;
pub use renaming::RenameError;
pub use spec::{Channels, Flag, Handler, Scope, Spec};

/// Works something out from a command's words, its name included, before anything is locked. Their
/// number suits the command's arity; nothing else has been checked.
pub type FromWords<T> = fn(&[&[u8]]) -> T;

/// A command or subcommand in a table.
#[derive(Clone)]
pub(crate) struct Command {
    pub spec: Spec,
    /// Its index in the table.
    pub id: usize,
    /// Such as `get` or `config|get`.
    pub full_name: String,
    pub group: Group,
    pub is_subcommand: bool,
    subcommands: Range<usize>,
    /// What clients call it, or its container, in lower case. `None` if it is hidden from them.
    called: Option<Box<[u8]>>,
    /// That is not its own name, or its container's.
    pub is_renamed: bool,
}

/// The commands that an engine answers to. A host may add its own to the built-in ones.
#[derive(Clone, Default)]
pub struct CommandTable {
    commands: Vec<Command>,
    /// The names that clients use.
    pub(crate) by_name: Names,
    /// Every command's own name, which the journal uses. Redis journals new names, so they follow.
    pub(crate) by_journalled_name: Names,
}

impl std::fmt::Debug for CommandTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} commands", self.len())
    }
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

    /// Those built-in commands that have one of these names, less the subcommands that are `lacking`.
    pub fn built_in_among(names: &[&str], lacking: &[&str]) -> Self {
        let mut table = Self::default();
        for (group, specs) in crate::commands::all() {
            for spec in specs.iter().filter(|spec| names.contains(&spec.name)) {
                let kept = spec.subcommands.iter().filter(|sub| !lacking.contains(&sub.name));
                table.add_family(group, *spec, &Vec::from_iter(kept.copied()));
            }
        }
        table
    }

    /// Adds commands.
    ///
    /// # Panics
    /// If a name is taken, or there are too many commands.
    pub fn add(&mut self, group: Group, specs: &[Spec]) {
        specs.iter().for_each(|&spec| self.add_family(group, spec, spec.subcommands));
    }

    fn add_family(&mut self, group: Group, spec: Spec, members: &[Spec]) {
        assert!(self.find(spec.name.as_bytes()).is_none(), "'{}' is declared twice", spec.name);
        let id = self.commands.len();
        let subcommands = id + 1..id + 1 + members.len();
        assert!(subcommands.end <= crate::acl::MAX_COMMANDS, "there are too many commands");
        let (full_name, called) = (spec.name.to_owned(), Some(spec.name.as_bytes().into()));
        self.commands.push(Command {
            spec,
            id,
            full_name,
            group,
            is_subcommand: false,
            subcommands,
            called: called.clone(),
            is_renamed: false,
        });
        self.commands.extend(members.iter().zip(id + 1..).map(|(&sub, id)| Command {
            spec: sub,
            id,
            full_name: format!("{}|{}", spec.name, sub.name),
            group,
            is_subcommand: true,
            subcommands: 0..0,
            called: called.clone(),
            is_renamed: false,
        }));
        self.by_name.insert(spec.name.as_bytes(), id);
        self.by_journalled_name.insert(spec.name.as_bytes(), id);
    }

    /// A command, not a subcommand, by its name in any case.
    #[inline(always)]
    pub(crate) fn find(&self, name: &[u8]) -> Option<&Command> {
        Some(&self.commands[self.by_name.find(name)?])
    }

    /// The command or subcommand that `words` call.
    #[inline(always)]
    pub(crate) fn resolve(&self, words: &[&[u8]]) -> Option<&Command> {
        self.resolve_among(&self.by_name, words)
    }

    #[inline(always)]
    pub(crate) fn resolve_among(&self, names: &Names, words: &[&[u8]]) -> Option<&Command> {
        let command = &self.commands[names.find(words.first()?)?];
        match words.get(1) {
            Some(name) if !command.subcommands.is_empty() => self.find_subcommand(command, name),
            _ => Some(command),
        }
    }

    /// A command or subcommand by a name such as `config|get`, in any case.
    pub(crate) fn find_by_full_name(&self, name: &[u8]) -> Option<&Command> {
        self.find_among(&self.by_name, name)
    }

    /// Like [`Self::find_by_full_name`], as if no command were renamed or hidden.
    pub(crate) fn find_by_own_name(&self, name: &[u8]) -> Option<&Command> {
        let found = self.find_among(&self.by_journalled_name, name);
        found.filter(|command| name.eq_ignore_ascii_case(command.full_name.as_bytes()))
    }

    fn find_among(&self, names: &Names, name: &[u8]) -> Option<&Command> {
        let mut parts = name.splitn(2, |&b| b == b'|');
        let command = &self.commands[names.find(parts.next()?)?];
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

    /// The commands and subcommands that are not hidden.
    pub(crate) fn visible(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| command.called.is_some())
    }

    /// The commands that are not hidden, without their subcommands.
    pub(crate) fn top_level(&self) -> impl Iterator<Item = &Command> {
        self.visible().filter(|command| !command.is_subcommand)
    }

    pub(crate) fn len(&self) -> usize {
        self.commands.len()
    }
}
