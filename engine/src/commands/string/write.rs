//! Replacing a whole string: the steps that `SET` shares with its relatives.

use store_core::Slot;

use crate::commands::deadline::Lifetime;
use crate::commands::prelude::*;
use crate::stats::Count;

/// `NX` or `XX`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Missing,
    Existing,
}

impl Presence {
    /// Takes the next option into `chosen` if it is one of the two, which exclude each other.
    #[inline(always)]
    pub fn take(chosen: &mut Option<Self>, args: &mut Args<'_>) -> Result<bool, CmdError> {
        match args.one_of(&[("NX", Self::Missing), ("XX", Self::Existing)]) {
            Some(new) if *chosen.get_or_insert(new) != new => Err(CmdError::SYNTAX),
            new => Ok(new.is_some()),
        }
    }

    #[inline]
    pub fn holds(self, slot: &Slot<'_>) -> bool {
        slot.exists() == (self == Self::Existing)
    }
}

/// A value on its way to a key.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub key: Key<'a>,
    pub value: &'a [u8],
    pub lifetime: Lifetime,
}

impl Write<'_> {
    /// Changes the key's slot, and says whether there was anything to change.
    #[inline(always)]
    pub fn apply(self, slot: &mut Slot<'_>) -> bool {
        self.apply_with(slot, Slot::set_string)
    }

    /// Like [`Self::apply`], with another way to `store` the string.
    #[inline(always)]
    pub fn apply_with<'s>(
        self,
        slot: &mut Slot<'s>,
        store: impl FnOnce(&mut Slot<'s>, &[u8], Option<Millis>),
    ) -> bool {
        let deadline = match self.lifetime {
            Lifetime::Unchanged => slot.deadline(),
            Lifetime::Endless => None,
            Lifetime::Until(deadline) => Some(deadline),
            Lifetime::Over => return slot.delete(),
        };
        store(slot, self.value, deadline);
        true
    }

    /// Records what [`Self::apply`] did, as a command that depends on neither time nor conditions.
    #[inline(always)]
    pub fn record(self, cx: &mut Cx<'_>, has_changed: bool, event: Event) {
        let Self { key, value, lifetime } = self;
        match lifetime {
            Lifetime::Unchanged => cx.effect(effect!["SET", key, value, "KEEPTTL"]),
            Lifetime::Endless => cx.effect(effect!["SET", key, value]),
            Lifetime::Until(deadline) => cx.effect(effect!["SET", key, value, "PXAT", deadline]),
            Lifetime::Over => {
                // The new value counts as expired even if it replaced nothing.
                cx.recorder.counts[Count::ExpiredKeys] += 1;
                if has_changed {
                    record_deletion(cx, key);
                }
                return;
            }
        }
        let (first, second) = match (lifetime, event) {
            (Lifetime::Until(_), Event::SetAfterExpire) => (Event::ExpireBeforeSet, Some(event)),
            (Lifetime::Until(_), _) => (event, Some(Event::Expire)),
            _ => (event, None),
        };
        cx.changed(key, first);
        second.into_iter().for_each(|event| cx.also(key, event));
    }

    /// Writes unconditionally.
    #[inline(always)]
    pub fn perform(self, cx: &mut Cx<'_>, event: Event) {
        let has_changed = self.apply(&mut cx.slot(self.key));
        self.record(cx, has_changed, event);
    }
}

/// Stores a value with no deadline, for a command that goes to the journal as it was sent.
#[inline(always)]
pub fn overwrite(cx: &mut Cx<'_>, key: Key<'_>, value: &[u8]) {
    cx.slot(key).set_string(value, None);
    cx.changed(key, Event::Set);
}

pub fn record_deletion(cx: &mut Cx<'_>, key: Key<'_>) {
    cx.effect(effect!["DEL", key]);
    cx.changed(key, Event::Del);
}
