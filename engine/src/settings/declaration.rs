//! What is known of one setting, and the vocabulary in which the tables say it.

use super::fields::Field;
use super::syntax::Syntax;
use super::{SettingError, Settings, table};

/// A further check of a value, which yields the form that `CONFIG GET` shows.
pub(super) type Refine = fn(&[u8]) -> Result<Vec<u8>, SettingError>;

/// The declaration of one setting.
pub struct Setting {
    /// Its name, in lower case.
    pub name: &'static str,
    /// An older name that means the same.
    pub alias: Option<&'static str>,
    /// Whether `CONFIG` knows it.
    pub visibility: Visibility,
    /// Whether it keeps its start-up value for the life of the process.
    pub immutable: bool,
    /// Whether `CONFIG SET` needs the leave of `enable-protected-configs`.
    pub protected: bool,
    pub(super) syntax: Syntax,
    pub(super) refine: Refine,
    /// The default, or a description of it where it is computed.
    pub(super) default: &'static str,
    pub(super) compute_default: Option<fn() -> String>,
    pub(super) support: Support,
    pub(super) doc: &'static str,
}

/// How `CONFIG` sees a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// By name or by pattern.
    Listed,
    /// By its exact name alone.
    Hidden,
    /// Not at all: it is a directive of the config file and the command line.
    FileOnly,
}

/// What this server does with a setting.
pub(super) enum Support {
    InEffect { field: fn(&Settings) -> &dyn Field, field_mut: fn(&mut Settings) -> &mut dyn Field },
    NoEffect,
    NotBuilt { reason: &'static str },
}

impl Setting {
    /// Every setting.
    pub fn all() -> impl Iterator<Item = &'static Setting> {
        table::SUBJECTS.iter().flat_map(|(_, settings)| *settings)
    }

    /// The setting of this name or alias, in any letter case.
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        Self::all().find(|setting| setting.names().any(|n| n.as_bytes().eq_ignore_ascii_case(name)))
    }

    /// Its name, then its alias.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.alias)
    }

    /// Whether its value is any number of words, rather than exactly one.
    pub fn takes_list(&self) -> bool {
        matches!(self.syntax, Syntax::List(_))
    }

    /// Whether it is merely remembered.
    pub fn is_without_effect(&self) -> bool {
        matches!(self.support, Support::NoEffect)
    }

    pub(super) fn default_value(&self) -> Vec<u8> {
        self.compute_default.map_or_else(|| self.default.into(), |compute| compute().into_bytes())
    }

    pub(super) const fn new(name: &'static str, syntax: Syntax, default: &'static str) -> Self {
        Self {
            name,
            alias: None,
            visibility: Visibility::Listed,
            immutable: false,
            protected: false,
            syntax,
            refine: |value| Ok(value.to_vec()),
            default,
            compute_default: None,
            support: Support::NoEffect,
            doc: "",
        }
    }

    pub(super) const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub(super) const fn hidden(self) -> Self {
        Self { visibility: Visibility::Hidden, ..self }
    }

    pub(super) const fn file_only(self) -> Self {
        Self { visibility: Visibility::FileOnly, immutable: true, ..self }
    }

    pub(super) const fn immutable(self) -> Self {
        Self { immutable: true, ..self }
    }

    pub(super) const fn protected(self) -> Self {
        Self { protected: true, ..self }
    }

    pub(super) const fn refine(self, refine: Refine) -> Self {
        Self { refine, ..self }
    }

    pub(super) const fn computed(self, compute: fn() -> String) -> Self {
        Self { compute_default: Some(compute), ..self }
    }

    pub(super) const fn refused(self, reason: &'static str) -> Self {
        Self { support: Support::NotBuilt { reason }, ..self }
    }
}
