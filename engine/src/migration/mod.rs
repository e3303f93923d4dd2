//! Moving keys to another server, for `MIGRATE`.
//!
//! Copies of the keys are encoded and sent on another thread, with no lock held. Meanwhile the keys
//! are *in transit*: they can be read, and a command that names one to write it waits. A key that
//! changes all the same, by a flush or a script that did not declare it, is sent again. Only a key
//! that the target has acknowledged as it now is gets deleted, so no failure loses one.

mod courier;
#[cfg(test)]
mod tests;
mod transit;

use std::sync::Arc;

pub use courier::Stream;
pub(crate) use courier::{Links, Target};
use courier::{Parcel, Receipt};
use store_core::Key;
pub(crate) use transit::Mark;
use transit::Transit;

use crate::{CmdError, Cx, Engine, Event, effect};

/// After so many sendings the keys stay locked for the next, so that none can change again.
const UNLOCKED_ROUNDS: usize = 3;

/// One `MIGRATE`, across the times that it runs.
pub(crate) struct Migration {
    engine: Arc<Engine>,
    target: Target,
    /// Unless the keys are only copied.
    transit: Option<Transit>,
    /// At first those that exist, and later those that the target has taken.
    names: Vec<Box<[u8]>>,
    rounds: usize,
    /// The first that the target gave, or why it could not be reached.
    error: Option<CmdError>,
    is_cut_off: bool,
}

impl Migration {
    /// Starts on those of `keys` that exist, if any does.
    pub fn begin<'k>(
        cx: &mut Cx<'_>,
        target: Target,
        keys: impl Iterator<Item = Key<'k>>,
        is_copy: bool,
    ) -> Result<Option<Self>, CmdError> {
        let found = keys.filter(|&key| cx.read(key).is_some());
        let names: Vec<Box<[u8]>> = found.map(|key| key.name().into()).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let transit = (!is_copy).then(|| Transit::begin(cx, &names)).transpose()?;
        let engine = cx.engine.shared();
        Ok(Some(Self { engine, target, transit, names, rounds: 0, error: None, is_cut_off: false }))
    }

    /// Sends what the target still needs, and then deletes what it has. Needs the keys' shards.
    pub fn go_on(mut self, cx: &mut Cx<'_>, may_replace: bool) -> Result<(), CmdError> {
        loop {
            let parcels = self.pack(cx, may_replace);
            if parcels.is_empty() || self.is_cut_off {
                break;
            } else if cx.can_send_errand() && self.rounds < UNLOCKED_ROUNDS {
                return Err(cx.send_errand(move || {
                    self.send(parcels);
                    self
                }));
            }
            self.send(parcels);
        }
        if self.transit.is_some() {
            self.delete(cx);
        }
        self.error.map_or(Ok(()), Err)
    }

    /// Takes out of [`Self::names`] the keys of which the target lacks the present state.
    fn pack(&mut self, cx: &mut Cx<'_>, may_replace: bool) -> Vec<Parcel> {
        let (keyspace, is_first) = (&cx.engine.keyspace, self.rounds == 0);
        let changed = self.transit.as_ref().map(Transit::take_changed).unwrap_or_default();
        let due = self.names.extract_if(.., |name| is_first || changed.contains(name));
        let parcel = |name: Box<[u8]>| {
            let entry = cx.slot_unnoticed(keyspace.key(&name)).entry().cloned();
            Parcel { name, entry, may_replace: may_replace || !is_first }
        };
        due.map(parcel).collect()
    }

    fn send(&mut self, parcels: Vec<Parcel>) {
        let Receipt { accepted, refusal, failure } = self.target.send(&self.engine, &parcels);
        let taken = parcels.into_iter().zip(accepted).filter(|(_, is_accepted)| *is_accepted);
        self.names.extend(taken.map(|(parcel, _)| parcel.name));
        self.is_cut_off = failure.is_some();
        self.error = self.error.take().or(refusal).or(failure);
        self.rounds += 1;
    }

    fn delete(&mut self, cx: &mut Cx<'_>) {
        let keyspace = &cx.engine.keyspace;
        self.names.retain(|name| {
            let key = keyspace.key(name);
            let existed = cx.slot_unnoticed(key).delete();
            if existed {
                cx.changed(key, Event::Del);
            }
            existed
        });
        if !self.names.is_empty() {
            let names = self.names.iter().map(|name| (&**name).into());
            cx.effect(effect!["DEL"].into_iter().chain(names));
        }
    }
}
