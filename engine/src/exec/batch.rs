//! Plans a few commands at a time: parses them, finds their specs and hashes their keys, so that
//! their locks can be taken and their cache misses started together.

use std::ops::Range;

use resp_proto::{RequestError, RequestParser, Scratch};
use store_core::Key;

use crate::error::until_nul;
use crate::table::{Command, Names};
use crate::{CmdError, Engine, Scope};

/// Enough for the misses to overlap, and few enough that what is fetched stays in the cache.
pub const MAX_CALLS: usize = 16;
const MAX_KEYS: usize = 32;

/// One command as a client sent it.
pub struct Call<'a> {
    /// The command or subcommand, if there is one of that name.
    pub command: Option<&'a Command>,
    /// Whether it is known and has a right number of arguments.
    pub is_well_formed: bool,
    pub scope: Scope,
    pub words: Range<usize>,
    pub keys: Range<usize>,
    /// Where it ends in the input.
    pub end: usize,
}

pub struct Batch<'a> {
    engine: &'a Engine,
    names: &'a Names,
    pub calls: Vec<Call<'a>>,
    pub words: Vec<&'a [u8]>,
    pub keys: Vec<Key<'a>>,
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            names: &engine.commands.by_name,
            calls: Vec::with_capacity(MAX_CALLS),
            words: Vec::with_capacity(MAX_CALLS * 4),
            keys: Vec::with_capacity(MAX_CALLS),
        }
    }

    /// For commands that were journalled, which run even if they are renamed or hidden.
    pub fn for_replay(engine: &'a Engine) -> Self {
        Self { names: &engine.commands.by_journalled_name, ..Self::new(engine) }
    }

    /// Plans the commands of `input` from `start` on, in place of the last batch. Gives where the
    /// last of them ends, which is `start` if the first is not whole.
    #[inline(never)]
    pub fn read(
        &mut self,
        parser: &mut RequestParser,
        input: &'a [u8],
        start: usize,
        scratch: &'a Scratch,
    ) -> Result<usize, RequestError> {
        self.clear();
        let mut end = start;
        while self.has_room() {
            let first_word = self.words.len();
            match parser.parse(&input[end..], scratch, &mut self.words) {
                Ok(Some(used)) => end += used,
                Err(error) if end == start => return Err(error),
                // Earlier commands run first, and may lift the limit that was met: `AUTH` does.
                Ok(None) | Err(_) => break,
            }
            self.plan(first_word, end);
        }
        Ok(end)
    }

    /// Plans the next few of `commands`, which need no parsing, in place of the last batch.
    pub fn refill(&mut self, commands: &mut impl Iterator<Item = impl Iterator<Item = &'a [u8]>>) {
        self.clear();
        while self.has_room()
            && let Some(words) = commands.next()
        {
            self.push(words);
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.calls.clear();
        self.words.clear();
        self.keys.clear();
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.calls.len() < MAX_CALLS && self.keys.len() < MAX_KEYS
    }

    /// Plans one command that needs no parsing.
    pub fn push(&mut self, words: impl Iterator<Item = &'a [u8]>) {
        let first_word = self.words.len();
        self.words.extend(words);
        self.plan(first_word, 0);
    }

    #[inline(always)]
    fn plan(&mut self, first_word: usize, end: usize) {
        let Engine { commands, keyspace, .. } = self.engine;
        let words = &self.words[first_word..];
        if words.is_empty() {
            return;
        }
        let command = commands.resolve_among(self.names, words);
        let first_key = self.keys.len();
        let (mut scope, mut is_well_formed) = (Scope::None, false);
        if let Some(Command { spec, .. }) = command
            && spec.accepts(words.len())
        {
            spec.for_each_key(words, |name| {
                let key = keyspace.key(name);
                keyspace.prefetch_lock(key);
                self.keys.push(key);
            });
            (scope, is_well_formed) = (spec.scope_for(words), true);
        }
        let (words, keys) = (first_word..self.words.len(), first_key..self.keys.len());
        self.calls.push(Call { command, is_well_formed, scope, words, keys, end });
    }

    /// The words and the keys of a call.
    #[inline(always)]
    pub fn parts(&self, call: &Call<'_>) -> (&[&'a [u8]], &[Key<'a>]) {
        (&self.words[call.words.clone()], &self.keys[call.keys.clone()])
    }

    /// Redis's error for a call that is not well formed.
    pub fn complaint(&self, call: &Call<'_>) -> CmdError {
        /// How much of a client's words an error repeats.
        const QUOTED_BYTES: usize = 128;
        let cut = |word: &'a [u8], room: usize| until_nul(&word[..word.len().min(room)]);

        let (name, args) = (self.words[call.words.start], &self.words[call.words.clone()][1..]);
        if let Some(command) = call.command {
            return CmdError::wrong_arity(&command.full_name);
        }
        if self.names.find(name).is_some() {
            let advice = format!("'. Try {} HELP.", name.to_ascii_uppercase().escape_ascii());
            return CmdError::quoting(
                "ERR unknown subcommand '",
                cut(args[0], QUOTED_BYTES),
                &advice,
            );
        }
        let mut quoted = Vec::new();
        for arg in args {
            let Some(room @ 1..) = QUOTED_BYTES.checked_sub(quoted.len()) else { break };
            quoted.extend([b"'", cut(arg, room), b"' "].concat());
        }
        let lead: &[u8] = if args.is_empty() { b"'" } else { b"', with args beginning with: " };
        [b"ERR unknown command '", cut(name, QUOTED_BYTES), lead, &quoted].concat().into()
    }
}
