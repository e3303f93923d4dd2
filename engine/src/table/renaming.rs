//! `rename-command`. Only clients and scripts use a new name: ACL rules and the journal keep to a
//! command's own, so files and replicas do not depend on it.

use super::{CommandTable, Names};

/// Why a command cannot be renamed. It quotes no name, since a new one is a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RenameError {
    /// No command has the old name.
    #[error("there is no such command")]
    Unknown,
    /// A command has the new name.
    #[error("another command has that name")]
    Taken,
}

impl CommandTable {
    /// Makes clients call a command `new_name`, or hides it from them if that is empty.
    pub fn rename(&mut self, name: &[u8], new_name: &[u8]) -> Result<(), RenameError> {
        let command = self.find(name).ok_or(RenameError::Unknown)?;
        if self.find(new_name).is_some_and(|other| other.id != command.id) {
            return Err(RenameError::Taken);
        }
        let called = (!new_name.is_empty()).then(|| Box::from(new_name.to_ascii_lowercase()));
        let family = command.id..command.subcommands.end;
        let is_renamed = called.as_deref().is_some_and(|it| it != command.spec.name.as_bytes());
        for command in &mut self.commands[family] {
            (command.called, command.is_renamed) = (called.clone(), is_renamed);
        }

        (self.by_name, self.by_journalled_name) = (Names::default(), Names::default());
        let commands = || self.commands.iter().filter(|command| !command.is_subcommand);
        commands().for_each(|it| self.by_journalled_name.insert(it.spec.name.as_bytes(), it.id));
        for (name, id) in commands().filter_map(|it| Some((it.called.as_deref()?, it.id))) {
            self.by_name.insert(name, id);
            if self.by_journalled_name.find(name).is_none() {
                self.by_journalled_name.insert(name, id);
            }
        }
        Ok(())
    }
}
