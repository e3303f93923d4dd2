//! Who a client is, with what follows from that worked out beforehand.

use std::sync::Arc;

use super::{User, Users};
use crate::settings::Settings;

/// The default is the server itself, which may do anything.
#[derive(Default)]
pub struct Login {
    pub user: Option<Arc<User>>,
    /// It has given a password, or needed none when it came.
    is_authenticated: bool,
    /// It may do nothing else until it has logged in.
    pub is_awaited: bool,
    /// Some command could be refused. Otherwise this is all that a command looks at.
    pub is_checked: bool,
    /// That of the [`Users`] from which all this comes.
    pub version: u64,
}

impl Login {
    /// That of a new connection.
    pub fn first(users: &Users) -> Self {
        let user = users.default_user();
        Self::new(user.clone(), user.is_open(), users)
    }

    pub fn new(user: Arc<User>, is_authenticated: bool, users: &Users) -> Self {
        let is_awaited = !is_authenticated && !users.default_user().is_open();
        let is_checked = is_awaited || !user.is_unrestricted();
        Self { user: Some(user), is_authenticated, is_awaited, is_checked, version: users.version }
    }

    /// Catches up with the users in `settings`. Says no if its own is gone, and then allows nothing.
    #[cold]
    pub fn renew(&mut self, settings: &Settings) -> bool {
        let Some(User { name, .. }) = self.user.as_deref() else { return true };
        let found = settings.users.get(name).cloned();
        let exists = found.is_some();
        let user = found.unwrap_or_else(|| User::powerless(name.clone(), settings).into());
        *self = Self::new(user, self.is_authenticated, &settings.users);
        exists
    }

    pub fn name(&self) -> Option<Arc<[u8]>> {
        Some(self.user.as_ref()?.name.clone())
    }
}
