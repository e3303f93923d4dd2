//! The server's settings: every directive of Redis 8.8, and ours.
//!
//! Each one is declared once, under `table/`. That declaration serves the config file, the flags,
//! `CONFIG GET`, `CONFIG SET` and `docs/settings.md`. A setting is of one of three kinds:
//!
//! - *In effect*: a typed field of [`Settings`].
//! - *Without effect*: checked and remembered for `CONFIG GET`, and that is all.
//! - *Not built*: ignoring it would be a lie, so it is refused.
//!
//! ```
//! use engine::settings::{Setting, Settings};
//!
//! let mut settings = Settings::default();
//! let maxmemory = Setting::find(b"MAXMEMORY").unwrap();
//! settings.set(maxmemory, b"2kb")?;
//! assert_eq!(settings.maxmemory, 2048);
//! assert_eq!(settings.get(maxmemory), b"2048");
//! # Ok::<(), engine::settings::SettingError>(())
//! ```

mod choices;
mod declaration;
mod directives;
mod event_classes;
mod eviction;
mod fields;
mod forms;
mod limits;
mod reference;
mod saving;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod tls;

pub use choices::{
    AppendFsync, CertificateUser, ClientCertificates, EvictionPolicy, LogLevel, Permission,
    PreferredEndpoint, PubSubDefault, ReplicationAck, Supervised,
};
use declaration::Support;
pub use declaration::{Setting, Visibility};
pub use event_classes::EventClasses;
pub use fields::{
    BindAddress, ErrorRate, FileMode, HttpAddress, MasterAddress, OutputLimit, OutputLimits,
    Secret, SizeOrPercent,
};
pub use reference::reference_page;
pub use saving::{SaveRule, SaveRules, ShutdownFlags};
pub use table::in_effect::Settings;
pub use tls::TlsState;

/// Why a value was refused, in Redis's words where Redis refuses it too. It never quotes the value,
/// which may be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(String);

impl From<&str> for SettingError {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

impl Default for Settings {
    fn default() -> Self {
        let mut settings = Self::blank();
        for setting in table::in_effect::SETTINGS {
            settings.set(setting, &setting.default_value()).expect("a default is a valid value");
        }
        settings
    }
}

impl Settings {
    /// Whether protected mode keeps other machines out.
    pub fn is_protected(&self) -> bool {
        self.protected_mode && !self.asks_for_password()
    }

    /// Whether the default user is out of reach without a password.
    pub fn asks_for_password(&self) -> bool {
        let user = self.users.get(crate::acl::DEFAULT_USER);
        self.requirepass.is_some() || user.is_some_and(|user| !user.takes_any_password)
    }

    /// The value as `CONFIG GET` shows it.
    pub fn get(&self, setting: &Setting) -> Vec<u8> {
        match (&setting.support, self.remembered.get(setting.name)) {
            (Support::InEffect { field, .. }, _) => field(self).show(),
            (_, Some(value)) => value.as_bytes().to_vec(),
            (_, None) => setting.default_value(),
        }
    }

    /// Checks and stores a value; the words of a list are separated by single spaces. An error
    /// changes nothing.
    pub fn set(&mut self, setting: &Setting, value: &[u8]) -> Result<(), SettingError> {
        if let Support::NotBuilt { reason } = setting.support {
            let name = setting.name;
            return Err(SettingError(format!("{reason}; to run without that, leave out '{name}'")));
        }
        let value = (setting.refine)(&setting.syntax.parse(value)?)?;
        if let Support::InEffect { field_mut, .. } = setting.support {
            return field_mut(self).assign(&value);
        }
        self.remembered.insert(setting.name, Secret::from(value));
        Ok(())
    }

    /// Whether a setting that is not in effect has been given a value.
    pub(crate) fn remembers(&self, setting: &Setting) -> bool {
        self.remembered.contains_key(setting.name)
    }
}
