//! Access control: who the users are, and what each may do. `exec/access.rs` enforces it.
//!
//! The users are part of the [`Settings`], so they change under the closed gate, and a run of commands
//! sees one version of them. Whatever [`Users::describe`] prints, [`Users::define`] reads back the same.

mod command_rules;
mod denials;
mod login;
mod pattern;
mod selector;
#[cfg(test)]
mod tests;
mod user;

use std::fmt;
use std::sync::Arc;

pub(crate) use command_rules::MAX_COMMANDS;
pub(crate) use denials::{Context, Denial, Denials, Reason};
pub(crate) use login::Login;
use rpds::RedBlackTreeMapSync;
pub(crate) use selector::{Objection, Selector};
pub(crate) use user::{Digest, User, hex};

use crate::CommandTable;
use crate::settings::{Secret, Settings};

/// The user that a new connection is. It always exists.
pub const DEFAULT_USER: &[u8] = b"default";

/// Every user, by name. A copy is cheap.
///
/// ```
/// use engine::{CommandTable, Engine, InProcess, Peer, acl::Users, settings::Settings};
/// use resp_proto::Frame;
///
/// let (mut settings, commands) = (Settings::default(), CommandTable::built_in());
/// let mut users = Users::default();
/// users.define(b"reader", &["on", ">sesame", "~news:*", "+@read"], &commands, &settings)?;
/// settings.users = users;
///
/// let engine = Engine::with_host(settings, commands, std::sync::Arc::new(InProcess));
/// let mut session = engine.connect(Peer::in_process())?;
/// session.call(&["AUTH", "reader", "sesame"]);
/// assert_eq!(session.call(&["EXISTS", "news:1"]), Some(Frame::Int(0)));
/// assert!(matches!(session.call(&["EXISTS", "mail:1"]), Some(Frame::Error(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Users {
    /// Copies share its nodes, so changing one user does not copy the others.
    by_name: RedBlackTreeMapSync<Arc<[u8]>, Arc<User>>,
    /// It rises with each change that is put in force.
    pub(crate) version: u64,
}

/// Why a user could not be defined. Its text quotes nothing that may be a password.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub struct RuleError {
    pub(crate) fault: Fault,
    pub(crate) rule: Vec<u8>,
    /// Which of the rules it is, from 1, or 0 for the name.
    place: usize,
}

/// What is wrong with a rule, in Redis's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownCommand,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not \
         have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does \
         not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadDigest,
    #[error("Unmatched parenthesis in acl selector")]
    OpenSelector,
    #[error("Usernames can't contain spaces or null characters")]
    SpaceInName,
    #[error("Usernames can't be empty")]
    EmptyName,
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fault, rule, place } = self;
        match (fault, &rule[..]) {
            (Fault::SpaceInName | Fault::EmptyName, _) => write!(f, "{fault}"),
            (Fault::UnknownCommand, [b'+' | b'-', ..]) => {
                write!(f, "rule {place} ({}): {fault}", rule.escape_ascii())
            }
            (_, b"#") => write!(f, "rule {place}: a comment needs a line of its own"),
            _ => write!(f, "rule {place}: {fault}"),
        }
    }
}

impl fmt::Debug for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Users {
    fn eq(&self, other: &Self) -> bool {
        self.by_name == other.by_name
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names().map(String::from_utf8_lossy)).finish()
    }
}

impl Users {
    /// Makes a user from nothing but `rules`, in place of any of that name. An error changes nothing.
    pub fn define(
        &mut self,
        name: &[u8],
        rules: &[impl AsRef<[u8]>],
        commands: &CommandTable,
        settings: &Settings,
    ) -> Result<(), RuleError> {
        let mut user = User::new(name, settings)?;
        user.apply(rules, commands, settings)?;
        self.insert(user);
        Ok(())
    }

    /// Adds the default user if it is missing, and gives it `requirepass` if it asks for no password.
    pub fn complete(&mut self, requirepass: Option<&Secret>) {
        match self.get(DEFAULT_USER) {
            None => self.insert(User::stock(requirepass)),
            Some(user) if user.takes_any_password && requirepass.is_some() => {
                tracing::warn!("the default user is 'nopass', but 'requirepass' is set and holds");
                self.require_password(requirepass);
            }
            Some(_) => {}
        }
    }

    /// Whether the default user is just what `requirepass` alone would make it.
    pub fn has_stock_default(&self, requirepass: Option<&Secret>) -> bool {
        self.get(DEFAULT_USER).is_none_or(|user| **user == User::stock(requirepass))
    }

    /// Whether there is a user of this name.
    pub fn contains(&self, name: &[u8]) -> bool {
        self.by_name.contains_key(name)
    }

    /// Each user as the words of its line: `user`, its name and its rules. None holds a space.
    pub fn describe(&self) -> impl Iterator<Item = Vec<Vec<u8>>> {
        let line = |user: &Arc<User>| [vec![b"user".into(), user.name.to_vec()], user.rules()];
        self.by_name.values().map(move |user| line(user).concat())
    }

    pub(crate) fn names(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.by_name.keys().map(|name| &**name)
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.by_name.get(name)
    }

    /// That of an engine's users, which are complete.
    pub(crate) fn default_user(&self) -> &Arc<User> {
        self.get(DEFAULT_USER).expect("the default user cannot be removed")
    }

    pub(crate) fn insert(&mut self, user: User) {
        self.by_name.insert_mut(user.name.clone(), user.into());
    }

    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        self.by_name.remove_mut(name)
    }

    /// Replaces the default user's passwords.
    pub(crate) fn require_password(&mut self, password: Option<&Secret>) {
        let mut user = User::clone(self.default_user());
        user.set_password(password);
        self.insert(user);
    }

    /// Whether it is an unchanged copy of `other`.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.by_name.ptr_eq(&other.by_name)
    }

    /// Whether a user of that name is gone in `new`, or has other channels there.
    pub(crate) fn may_lose_clients_to(&self, new: &Self, name: &[u8]) -> bool {
        self.get(name).is_some_and(|old| new.get(name).is_none_or(|new| !old.has_channels_of(new)))
    }
}

/// Whether `word` would not stay one word in an ACL file.
fn has_space(word: &[u8]) -> bool {
    word.iter().any(|byte| byte.is_ascii_whitespace() || b"\0\x0b".contains(byte))
}
