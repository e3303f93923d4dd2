//! What producers have added lately, so that one who tries again does not add an entry twice.
//!
//! A producer gives each message a *token* (Redis's "idempotent id"). A token is remembered until
//! its entry's id is too old, or the producer has too many newer ones.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use super::sorted::{deque_bytes, give_back_room};
use super::{StreamId, map_bytes};
use crate::Millis;
use crate::size_class::{COUNTS_BYTES, size_class};

/// How much is remembered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenLimits {
    /// For how long.
    pub seconds: u32,
    /// How many tokens of each producer.
    pub tokens: u32,
}

impl TokenLimits {
    fn is_stale(self, id: StreamId, now: Millis) -> bool {
        id.ms.saturating_add(u64::from(self.seconds) * 1000) <= now.0 as u64
    }
}

/// What `XINFO` says of producers.
#[derive(Debug, Clone, Copy, Default)]
pub struct TokenCounts {
    /// The producers that have a token.
    pub producers: usize,
    /// Their tokens.
    pub tokens: usize,
    /// The tokens that were ever recorded.
    pub recorded: u64,
    /// The repeats that were ever caught.
    pub repeats: u64,
}

/// The tokens of a stream's producers.
#[derive(Debug, Clone)]
pub struct Producers {
    limits: TokenLimits,
    /// Most streams never need one.
    memory: Option<Box<Memory>>,
}

#[derive(Debug, Clone, Default)]
struct Memory {
    by_name: BTreeMap<Arc<[u8]>, Arc<Tokens>>,
    last_swept: Option<Arc<[u8]>>,
    recorded: u64,
    repeats: u64,
}

#[derive(Debug, Clone, Default)]
struct Tokens {
    ids: BTreeMap<Arc<[u8]>, StreamId>,
    oldest_first: VecDeque<(Arc<[u8]>, StreamId)>,
}

impl Tokens {
    fn stale_count(&self, limits: TokenLimits, now: Millis) -> usize {
        self.oldest_first.iter().take_while(|(_, id)| limits.is_stale(*id, now)).count()
    }

    fn forget_oldest(self: &mut Arc<Self>, count: usize) {
        if count > 0 {
            let Self { ids, oldest_first } = Arc::make_mut(self);
            oldest_first.drain(..count).for_each(|(token, _)| _ = ids.remove(&token));
            give_back_room(oldest_first);
        }
    }
}

impl Producers {
    pub(super) fn new(limits: TokenLimits) -> Self {
        Self { limits, memory: None }
    }

    /// How much is remembered.
    pub fn limits(&self) -> TokenLimits {
        self.limits
    }

    /// Whether a token was ever recorded.
    pub fn is_used(&self) -> bool {
        self.memory.is_some()
    }

    /// Each producer that has tokens, with those, oldest first. Some may be stale.
    pub fn iter(
        &self,
    ) -> impl Iterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], StreamId)>)> {
        let all = self.memory.iter().flat_map(|memory| &memory.by_name);
        all.filter(|(_, tokens)| !tokens.ids.is_empty()).map(|(name, tokens)| {
            (&**name, tokens.oldest_first.iter().map(|(token, id)| (&**token, *id)))
        })
    }

    /// Sets how many tokens were ever `recorded`, and how many `repeats` were caught.
    pub fn set_totals(&mut self, recorded: u64, repeats: u64) {
        if self.is_used() || recorded > 0 || repeats > 0 {
            let memory = self.memory.get_or_insert_default();
            (memory.recorded, memory.repeats) = (recorded, repeats);
        }
    }

    /// Changes the limits and forgets every token. Gives those, for the caller to drop.
    pub fn reset(&mut self, limits: TokenLimits) -> impl Send + use<> {
        self.limits = limits;
        self.memory.as_mut().map(|memory| std::mem::take(&mut memory.by_name))
    }

    /// The entry that `producer` added with `token`, if that is still remembered.
    pub fn find(&mut self, producer: &[u8], token: &[u8], now: Millis) -> Option<StreamId> {
        let tokens = self.memory.as_mut()?.by_name.get_mut(producer)?;
        tokens.forget_oldest(tokens.stale_count(self.limits, now));
        tokens.ids.get(token).copied()
    }

    /// Counts an entry that was not added, because its token was found.
    pub fn count_repeat(&mut self) {
        let memory = self.memory.get_or_insert_default();
        memory.repeats = memory.repeats.saturating_add(1);
    }

    /// Remembers a token, which from now on stands for `id` alone.
    pub fn record(&mut self, producer: &[u8], token: &[u8], id: StreamId) {
        let memory = self.memory.get_or_insert_default();
        memory.recorded = memory.recorded.saturating_add(1);
        let tokens = match memory.by_name.get_mut(producer) {
            Some(tokens) => tokens,
            None => memory.by_name.entry(producer.into()).or_default(),
        };
        if tokens.ids.contains_key(token) {
            let place = tokens.oldest_first.iter().position(|(old, _)| **old == *token);
            tokens.forget_oldest(place.map_or(0, |place| place + 1));
        }
        tokens.forget_oldest(usize::from(tokens.ids.len() >= self.limits.tokens as usize));
        let (tokens, token) = (Arc::make_mut(tokens), Arc::<[u8]>::from(token));
        tokens.ids.insert(token.clone(), id);
        tokens.oldest_first.push_back((token, id));
    }

    /// Frees the stale tokens of the next two producers in turn. Called for each new entry, it
    /// clears out those who have gone quiet faster than new ones can arrive.
    #[inline]
    pub fn sweep(&mut self, now: Millis) {
        if let Some(memory) = &mut self.memory {
            (0..2).for_each(|_| memory.sweep_next(self.limits, now));
        }
    }

    /// The counts, without stale tokens.
    pub fn counts(&self, now: Millis) -> TokenCounts {
        let Some(memory) = &self.memory else { return TokenCounts::default() };
        let fresh = |tokens: &Arc<Tokens>| tokens.ids.len() - tokens.stale_count(self.limits, now);
        let counts = memory.by_name.values().map(fresh).filter(|&count| count > 0);
        let (producers, tokens) = counts.fold((0, 0), |(n, sum), count| (n + 1, sum + count));
        TokenCounts { producers, tokens, recorded: memory.recorded, repeats: memory.repeats }
    }

    /// Whether freeing the tokens could pause a client, and so belongs in the background.
    pub fn is_heavy(&self) -> bool {
        let producers = self.memory.as_ref().map_or(0, |memory| memory.by_name.len());
        producers * self.limits.tokens as usize > super::HEAVY_ALLOCATIONS
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let Some(memory) = &self.memory else { return 0 };
        let shared = |bytes: usize| size_class(COUNTS_BYTES + bytes);
        let each = |(name, tokens): (&Arc<[u8]>, &Arc<Tokens>)| {
            // One producer's tokens are taken to be of one length.
            let token_bytes = tokens.oldest_first.back().map_or(0, |(token, _)| token.len());
            shared(name.len())
                + shared(size_of::<Tokens>())
                + map_bytes(&tokens.ids)
                + deque_bytes(&tokens.oldest_first)
                + tokens.ids.len() * shared(token_bytes)
        };
        size_class(size_of::<Memory>())
            + map_bytes(&memory.by_name)
            + memory.by_name.iter().map(each).sum::<usize>()
    }
}

impl Memory {
    fn sweep_next(&mut self, limits: TokenLimits, now: Millis) {
        let last = self.last_swept.take();
        let after = last.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let mut later = self.by_name.range_mut::<[u8], _>((after, Bound::Unbounded));
        let Some((name, tokens)) = later.next() else { return };
        let name = self.last_swept.insert(name.clone());
        tokens.forget_oldest(tokens.stale_count(limits, now));
        if tokens.ids.is_empty() {
            self.by_name.remove(name);
        }
    }
}
