//! The types of the settings that say when to save.

use super::SettingError;
use super::fields::Field;
use super::syntax::{join, parse_number, words};

/// Save once both have passed since the last save.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SaveRule {
    /// The least time since the last save.
    pub seconds: u64,
    /// The fewest changes since then.
    pub changes: u64,
}

/// Any one of these starts a save.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SaveRules(pub Vec<SaveRule>);

impl Field for SaveRules {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let numbers: Vec<u64> = words(value).into_iter().filter_map(parse_number).collect();
        let rule = |&[seconds, changes]: &[u64; 2]| SaveRule { seconds, changes };
        self.0 = numbers.as_chunks().0.iter().map(rule).collect();
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        join(self.0.iter().flat_map(|rule| [rule.seconds, rule.changes]))
    }
}

/// The options of `SHUTDOWN`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ShutdownFlags {
    /// Saves even if there are no `save` rules.
    pub save: bool,
    /// Does not save even if there are.
    pub nosave: bool,
    /// Does not wait for replicas.
    pub now: bool,
    /// Stops even if saving fails.
    pub force: bool,
}

impl Field for ShutdownFlags {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let has = |flag: &str| words(value).contains(&flag.as_bytes());
        *self =
            Self { save: has("save"), nosave: has("nosave"), now: has("now"), force: has("force") };
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        let Self { save, nosave, now, force } = *self;
        let flags = [(save, "save"), (nosave, "nosave"), (now, "now"), (force, "force")];
        let names = flags.into_iter().filter_map(|(is_set, name)| is_set.then_some(name));
        join(names.chain((*self == Self::default()).then_some("default")))
    }
}
