//! Enforces [access control](crate::acl): on a command as it comes, in a transaction, in a script and
//! when it wakes, and on the clients of a user that changes.

use std::sync::Arc;

use super::{Args, Caller, Cx};
use crate::acl::{Context, Denial, Digest, Login, Objection, Reason, User, Users};
use crate::client::{ClientHandle, Waiter};
use crate::commands::describe_client;
use crate::pubsub::Kind;
use crate::stats::Count;
use crate::table::Command;
use crate::{CmdError, Flag};

const NOT_AUTHENTICATED: CmdError = CmdError::new("NOAUTH Authentication required.");
const WRONG_PASSWORD: CmdError =
    CmdError::new("WRONGPASS invalid username-password pair or user is disabled.");

/// Logging in.
impl Cx<'_> {
    /// A failure leaves an earlier login in force. `command` is the one that asks.
    pub(crate) fn log_in(
        &mut self,
        command: &[u8],
        name: &[u8],
        password: &[u8],
    ) -> Result<(), CmdError> {
        let password = Digest::of(password);
        if self.become_user(name, |user| user.accepts(&password)) {
            return Ok(());
        }
        self.log_denial(Reason::Auth, command, name);
        Err(WRONG_PASSWORD)
    }

    pub(crate) fn log_in_by_certificate(&mut self, name: &[u8]) {
        if !self.become_user(name, |user| user.is_on) {
            self.read_clock();
            self.log_denial(Reason::Certificate, b"", name);
        }
    }

    fn become_user(&mut self, name: &[u8], may: impl FnOnce(&User) -> bool) -> bool {
        // Whoever deletes the user takes this lock afterwards, and so cannot miss the client.
        let mut status = self.client.handle.status.lock();
        let settings = self.engine.settings.load();
        let Some(user) = settings.users.get(name).filter(|user| may(user)) else { return false };
        self.client.login = Login::new(user.clone(), true, &settings.users);
        status.user = self.client.login.name();
        true
    }

    /// Takes up the settings now in force, and with them any change to the client's user.
    #[inline]
    pub(crate) fn load_settings(&mut self) {
        self.settings = self.engine.settings.load();
        self.review_login();
    }

    #[inline]
    pub(crate) fn review_login(&mut self) {
        if self.client.login.version < self.settings.users.version {
            self.client.is_closing |= !self.client.login.renew(&self.settings);
        }
    }
}

/// Checks. Those for a running client are needed only if its login [is checked](Login::is_checked).
impl Cx<'_> {
    #[inline(never)]
    pub(super) fn permit_by_login(
        &mut self,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<(), CmdError> {
        if self.client.login.is_awaited && !command.spec.has(Flag::NoAuth) {
            return Err(NOT_AUTHENTICATED);
        }
        // As in Redis, that it cannot be queued comes first.
        if self.client.transaction.is_open && command.spec.has(Flag::NoMulti) {
            return Ok(());
        }
        self.permit_by_user("NOPERM ", command, words)
    }

    /// The error starts with `lead`.
    #[inline]
    pub(super) fn permit_by_user(
        &mut self,
        lead: &str,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<(), CmdError> {
        self.objection(command, words).map_or(Ok(()), |objection| {
            Err(self.deny(&self.user_name(), lead, objection, command, words))
        })
    }

    /// For a command that was allowed when it was queued.
    pub(super) fn permit_queued(
        &mut self,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<(), CmdError> {
        let Some(objection) = self.objection(command, words) else { return Ok(()) };
        self.log_denial(objection.reason, object_of(objection, command, words), &self.user_name());
        let action = match objection.reason {
            Reason::Key => "touch the specified keys",
            Reason::Channel => "access one of the channels used as arguments",
            Reason::Command | Reason::Auth | Reason::Certificate => {
                "execute the command or subcommand"
            }
        };
        let error = CmdError::from(format!(
            "NOPERM ACLs rules changed between the moment the transaction was accumulated and the \
             EXEC call. This command is no longer allowed for the following reason: no permission \
             to {action}"
        ));
        self.engine.stats.count_error(&error, None, false);
        Err(error)
    }

    /// For a command that was allowed when it blocked. The context stands in for its client.
    pub(super) fn permit_retry_by_user(
        &mut self,
        waiter: &Waiter,
        command: &Command,
        words: &[&[u8]],
    ) -> Result<(), CmdError> {
        if waiter.users_version >= self.settings.users.version {
            return Ok(());
        }
        let name = waiter.client.status.lock().user.clone().unwrap_or_default();
        let objection = match self.settings.users.get(&name) {
            Some(user) => user.check(command, words).err(),
            None => Some(Objection { reason: Reason::Command, at: 0 }),
        };
        let Some(objection) = objection else { return Ok(()) };
        let error = self.deny(&name, "NOPERM ", objection, command, words);
        self.engine.stats.count_error(&error, Some(command.id), false);
        Err(error)
    }

    /// What keeps the client's user from running a command, if anything. Nothing is logged.
    #[inline]
    pub(super) fn objection(&self, command: &Command, words: &[&[u8]]) -> Option<Objection> {
        self.client.login.user.as_ref()?.check(command, words).err()
    }

    /// Whether the running command, whose arguments are all in `args`, may read keys that it does not name.
    pub(crate) fn may_read_any_key(&self, args: &Args<'_>) -> bool {
        let Login { user: Some(user), is_checked: true, .. } = &self.client.login else {
            return true;
        };
        user.reads_every_key_in(args.command(), &[&[args.name_as_sent()], args.rest()].concat())
    }

    pub(crate) fn user_name(&self) -> Arc<[u8]> {
        self.client.login.name().unwrap_or_default()
    }

    #[cold]
    fn deny(
        &mut self,
        user: &[u8],
        lead: &str,
        objection: Objection,
        command: &Command,
        words: &[&[u8]],
    ) -> CmdError {
        self.log_denial(objection.reason, object_of(objection, command, words), user);
        let text = match objection.reason {
            Reason::Command => explain(user, objection, command, words),
            reason => format!("No permissions to access a {}", reason.name()).into(),
        };
        CmdError::quoting(lead, &text, "")
    }

    fn log_denial(&mut self, reason: Reason, object: &[u8], user: &[u8]) {
        self.recorder.counts[match reason {
            Reason::Command => Count::DeniedCommands,
            Reason::Key => Count::DeniedKeys,
            Reason::Channel => Count::DeniedChannels,
            Reason::Auth => Count::AuthFailures,
            Reason::Certificate => Count::DeniedCertificates,
        }] += 1;
        let context = match self.caller {
            Caller::Script => Context::Script,
            Caller::Retry => Context::TopLevel,
            _ if self.client.transaction.is_open => Context::Transaction,
            _ => Context::TopLevel,
        };
        if !self.is_retry() {
            self.client.handle.status.lock().activity = self.client.activity;
        }
        let client = describe_client(self, &self.client.handle).trim_end().to_owned();
        let denial = Denial::new(reason, context, object, user);
        self.engine.denials.lock().add(denial, client, self.now(), self.settings.acllog_max_len);
    }
}

fn object_of<'a>(objection: Objection, command: &'a Command, words: &[&'a [u8]]) -> &'a [u8] {
    match objection.reason {
        Reason::Command => command.full_name.as_bytes(),
        _ => words[objection.at],
    }
}

/// An objection in full, as `ACL DRYRUN` gives it.
pub fn explain(user: &[u8], objection: Objection, command: &Command, words: &[&[u8]]) -> Vec<u8> {
    let verb = if objection.reason == Reason::Command { "run" } else { "access" };
    let middle = format!(" has no permissions to {verb} the '");
    let (object, kind) = (object_of(objection, command, words), objection.reason.name());
    [b"User ", user, middle.as_bytes(), object, b"' ", kind.as_bytes()].concat()
}

/// Changes. They need [`Scope::All`](crate::Scope::All).
impl Cx<'_> {
    /// Puts `users` in force, of which only the `changed` differ. Closes the clients of those that
    /// are gone, and the subscribers of channels that they may no longer hear.
    pub(crate) fn replace_users(&mut self, users: Users, changed: &[&[u8]]) {
        let old = &self.settings.users;
        let may_lose_clients = changed.iter().any(|name| old.may_lose_clients_to(&users, name));
        let mut settings = self.settings().clone();
        // Otherwise the next start, or `ACL LOAD`, would bring the password back.
        settings.requirepass.take_if(|_| users.default_user().takes_any_password);
        settings.users = users;
        self.store_settings(settings);
        if may_lose_clients {
            self.clients_without_rights().iter().for_each(|client| self.close_client(client));
        }
    }

    fn clients_without_rights(&mut self) -> Vec<Arc<ClientHandle>> {
        let users = self.settings.users.clone();
        // The server's own clients have no user to lose.
        let fails = |client: &ClientHandle, allows: &dyn Fn(&User) -> bool| {
            let name = client.status.lock().user.clone();
            name.is_some_and(|name| !users.get(&name).is_some_and(|user| allows(user)))
        };
        let mut clients = self.engine.clients.all();
        clients.retain(|client| fails(client, &|_| true));
        self.with_hub(|hub, _| {
            for (kind, name, client) in hub.subscriptions() {
                if fails(client, &|user| user.allows_channel(name, kind == Kind::Pattern)) {
                    clients.push(client.clone());
                }
            }
        });
        clients
    }

    /// The caller's own connection lasts until it has its reply.
    pub(crate) fn close_client(&mut self, client: &ClientHandle) {
        if client.id == self.client.handle.id { self.end_session() } else { client.kill() }
    }
}
