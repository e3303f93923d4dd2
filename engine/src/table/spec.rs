//! The declaration of a command, which stands beside its handler.

use std::ops::Range;

use resp_proto::ReplyBuf;

use super::{Extent, FromWords, KeySpec, KeyUse};
use crate::{Args, CmdError, Cx};

/// Checks the arguments, changes the data and writes one reply. It sees no lock. An error must
/// come before any change; whatever was written of the reply is then dropped.
pub type Handler = fn(&mut Cx<'_>, Args<'_>, &mut ReplyBuf) -> Result<(), CmdError>;

/// Says, from the words that come before it, whether a word is a secret.
pub type IsSecret = fn(&[&[u8]]) -> bool;

/// What a command needs to hold while it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Nothing: it touches no key.
    None,
    /// The shards of the keys that its spec names.
    Keys,
    /// One shard at a time, through [`Cx::in_shard`].
    Walk,
    /// Everything: no other command that touches a key runs meanwhile.
    All,
}

/// Which of a command's arguments need the leave of a channel rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channels {
    /// No argument.
    None,
    /// The first argument.
    First,
    /// Every argument.
    All,
    /// All, and they are patterns.
    Patterns,
}

/// A fact about a command, in the order in which `COMMAND` lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// May change the data.
    Write,
    /// Reads keys, and changes none.
    ReadOnly,
    /// Refused when memory is over its limit.
    DenyOom,
    /// For operators.
    Admin,
    /// Belongs to pub/sub.
    PubSub,
    /// Refused in a script.
    NoScript,
    /// May wait for a key to be written.
    Blocking,
    /// Allowed while the data is loading.
    Loading,
    /// Allowed on a replica that refuses to serve stale data.
    Stale,
    /// Not shown by `MONITOR`.
    SkipMonitor,
    /// Kept out of the slow log.
    SkipSlowlog,
    /// It is served in a slot that is being imported, as if it followed `ASKING`.
    Asking,
    /// Takes constant or logarithmic time.
    Fast,
    /// Allowed before the client has logged in.
    NoAuth,
    /// It may be given no keys at all.
    NoMandatoryKeys,
    /// Redis refuses it while a replica loads beside its old data.
    NoAsyncLoading,
    /// Refused in a transaction.
    NoMulti,
    /// Allowed while a slow script runs.
    AllowBusy,
    /// Ours, and not shown to clients: not `Fast` in Redis's table, yet its work is no more than
    /// reading its arguments and writing its reply, so the clock need not be read again after it.
    Brief,
    /// Not shown to clients: refused unless `enable-debug-command` allows it.
    Debug,
    /// Not shown: it runs at once between `MULTI` and `EXEC`.
    NoQueue,
    /// Not shown: it is not `Write`, yet may reach the journal, so a pause of writes holds it.
    MayWrite,
    /// Not shown: a subscriber may use it under RESP2.
    AllowSubscribed,
    /// Not shown: it is admitted by the flags of the script that it runs.
    RunsScript,
    /// Not shown: it is served in a slot that is on the move, wherever its keys are.
    MovesKeys,
    /// Not shown: on a master it needs data to be served, like a write, and it may be in the stream.
    MovesSlots,
    /// Not shown: any node of a cluster serves it, whatever slots it names.
    Unrouted,
}

impl Flag {
    /// The flags that clients see, with their names.
    const SHOWN: &[(Self, &str)] = &[
        (Self::Write, "write"),
        (Self::ReadOnly, "readonly"),
        (Self::DenyOom, "denyoom"),
        (Self::Admin, "admin"),
        (Self::PubSub, "pubsub"),
        (Self::NoScript, "noscript"),
        (Self::Blocking, "blocking"),
        (Self::Loading, "loading"),
        (Self::Stale, "stale"),
        (Self::SkipMonitor, "skip_monitor"),
        (Self::SkipSlowlog, "skip_slowlog"),
        (Self::Asking, "asking"),
        (Self::Fast, "fast"),
        (Self::NoAuth, "no_auth"),
        (Self::NoMandatoryKeys, "no_mandatory_keys"),
        (Self::NoAsyncLoading, "no_async_loading"),
        (Self::NoMulti, "no_multi"),
        (Self::AllowBusy, "allow_busy"),
    ];
}

/// Everything that is known of a command.
#[derive(Debug, Clone, Copy)]
pub struct Spec {
    /// In lower case; for a subcommand, its own word alone.
    pub name: &'static str,
    pub(crate) handler: Option<Handler>,
    pub(crate) arity: i32,
    flags: u32,
    scope: Scope,
    scope_by: Option<FromWords<Scope>>,
    is_secret: IsSecret,
    keys: [KeySpec; 3],
    key_count: usize,
    pub(crate) channels: Channels,
    pub(crate) members: Option<(usize, usize)>,
    pub(crate) subcommands: &'static [Spec],
    pub(crate) categories: &'static [&'static str],
    pub(crate) tips: &'static [&'static str],
    pub(crate) since: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) summary: &'static str,
}

impl Spec {
    /// A command that takes any number of arguments and touches no key.
    pub const fn new(name: &'static str, handler: Handler) -> Self {
        Self { handler: Some(handler), arity: -1, ..Self::container(name, &[]) }
    }

    /// A command that is nothing without one of its `subcommands`.
    pub const fn container(name: &'static str, subcommands: &'static [Spec]) -> Self {
        Self {
            name,
            handler: None,
            arity: -2,
            flags: 0,
            scope: Scope::None,
            scope_by: None,
            is_secret: |_| false,
            keys: [KeySpec::at(0, KeyUse::INSPECT); 3],
            key_count: 0,
            channels: Channels::None,
            members: None,
            subcommands,
            categories: &[],
            tips: &[],
            since: "",
            syntax: "",
            summary: "",
        }
    }

    /// Gives subcommands to a command that also runs without one.
    pub const fn subcommands(self, subcommands: &'static [Spec]) -> Self {
        Self { subcommands, ..self }
    }

    /// How many words it has, counting its name and a subcommand's; `-n` means at least `n`.
    pub const fn arity(self, arity: i32) -> Self {
        Self { arity, ..self }
    }

    /// Adds these flags.
    pub const fn flags(mut self, mut flags: &[Flag]) -> Self {
        while let [flag, rest @ ..] = flags {
            self.flags |= 1 << *flag as u32;
            flags = rest;
        }
        self
    }

    pub(crate) const fn without(self, flag: Flag) -> Self {
        Self { flags: self.flags & !(1 << flag as u32), ..self }
    }

    /// Word `index` is a key.
    pub const fn key_at(self, index: usize, usage: KeyUse) -> Self {
        self.keys(KeySpec::at(index, usage))
    }

    /// Adds a set of keys. Only keys that are declared get locked, so only they may be used.
    pub const fn keys(mut self, keys: KeySpec) -> Self {
        self.keys[self.key_count] = keys;
        self.key_count += 1;
        self.scope(Scope::Keys)
    }

    /// For a command that sends to channels or joins them.
    pub const fn channels(self, channels: Channels) -> Self {
        Self { channels, ..self }
    }

    /// A hint for prefetching: the command searches the collection at its one key, most likely
    /// for word `first` and every `step`th after it, if it has so many.
    pub const fn members(self, first: usize, step: usize) -> Self {
        assert!(self.key_count == 1, "members follow their key");
        Self { members: Some((first, step)), ..self }
    }

    /// For a command that needs more than its keys. It goes after those.
    pub const fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// For a command that needs more than its keys only with some options, as `SORT` does with `BY`.
    pub const fn scope_by(self, scope: FromWords<Scope>) -> Self {
        Self { scope_by: Some(scope), ..self }
    }

    /// For a command with words that `MONITOR` and the slow log must not show.
    pub const fn secrets(self, is_secret: IsSecret) -> Self {
        Self { is_secret, ..self }
    }

    /// ACL categories beyond those that follow from its flags. One that names a subject, such as
    /// `list` or `connection`, takes the place of its group's.
    pub const fn categories(self, categories: &'static [&'static str]) -> Self {
        Self { categories, ..self }
    }

    /// Hints for cluster clients and proxies, such as `request_policy:all_shards`.
    pub const fn tips(self, tips: &'static [&'static str]) -> Self {
        Self { tips, ..self }
    }

    /// The Redis version that brought it, its arguments, and a sentence on what it does.
    ///
    /// In `syntax`, `UPPER` is a literal word; `lower` is a string (or a key, for `key`), and
    /// `name:type` is a `key`, `int`, `float`, `time` (a Unix time) or `pattern`. `[a]` is
    /// optional, `(a b)` is a group, `a | b` is a choice, and `a...` repeats.
    pub const fn doc(
        self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        Self { since, syntax, summary, ..self }
    }

    #[inline]
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u32 != 0
    }

    /// Whether it takes too little time for the clock to be worth reading after it.
    #[inline]
    pub(crate) fn is_brief(&self) -> bool {
        self.has(Flag::Fast) | self.has(Flag::Brief)
    }

    /// `words`, with a placeholder for each secret.
    pub(crate) fn redact<'w>(&self, words: &[&'w [u8]]) -> impl ExactSizeIterator<Item = &'w [u8]> {
        (0..words.len()).map(|at| match at > 0 && (self.is_secret)(&words[..at]) {
            true => b"(redacted)",
            false => words[at],
        })
    }

    pub(crate) fn flag_names(&self) -> impl Iterator<Item = &'static str> {
        Flag::SHOWN.iter().filter(|(flag, _)| self.has(*flag)).map(|(_, name)| *name)
    }

    #[inline]
    pub(crate) fn scope_for(&self, words: &[&[u8]]) -> Scope {
        self.scope_by.map_or(self.scope, |scope| scope(words))
    }

    #[inline]
    pub(crate) fn key_specs(&self) -> &[KeySpec] {
        &self.keys[..self.key_count]
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.key_specs().iter().any(|keys| keys.usage != KeyUse::NOT_KEY)
    }

    /// Calls `each` with the keys among `words`.
    #[inline(always)]
    pub(crate) fn for_each_key<'a>(&self, words: &[&'a [u8]], mut each: impl FnMut(&'a [u8])) {
        if let [KeySpec { start, extent: Extent::Through(0), .. }] = self.key_specs() {
            // Most commands have just one key, in a fixed place.
            return words.get(*start).copied().into_iter().for_each(each);
        }
        for keys in self.key_specs() {
            // A plain loop: setting up `step_by` takes a division.
            let Range { start: mut position, end } = keys.span(words).unwrap_or_default();
            while position < end {
                each(words[position]);
                position += keys.step;
            }
        }
    }

    #[inline]
    pub(crate) fn accepts(&self, words: usize) -> bool {
        let (words, arity) = (words as i64, i64::from(self.arity));
        words == arity || (arity < 0 && words >= -arity)
    }
}
