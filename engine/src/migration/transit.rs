//! The marks on keys that are in transit, which hold up their writers and record other changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use event_listener::Event;
use parking_lot::Mutex;
use store_core::{DbIndex, Key};

use crate::{CmdError, Cx, Engine, Flag, Spec};

/// Only a script that has not declared the key gets this far.
const ALREADY_MOVING: CmdError =
    CmdError::new("TRYAGAIN A key is being migrated by another client");

/// What the keys of one migration share. It holds up writers of those names in any database.
pub struct Mark {
    pub db: DbIndex,
    client: i64,
    changed: Mutex<BTreeSet<Box<[u8]>>>,
    lifted: Event,
}

impl Mark {
    pub fn note_change(&self, db: DbIndex, key: Key<'_>) {
        if db == self.db {
            self.changed.lock().insert(key.name().into());
        }
    }
}

/// Dropping it lets the writers go on.
pub struct Transit {
    engine: Arc<Engine>,
    mark: Arc<Mark>,
    names: Vec<Box<[u8]>>,
}

impl Transit {
    /// Marks keys whose shards are held.
    pub fn begin(cx: &Cx<'_>, names: &[Box<[u8]>]) -> Result<Self, CmdError> {
        let Engine { interests, keyspace, .. } = cx.engine;
        let keys = names.iter().map(|name| keyspace.key(name));
        if keys.clone().any(|key| cx.visit_mark(key, |_| ()).is_some()) {
            return Err(ALREADY_MOVING);
        }
        let (changed, lifted) = Default::default();
        let mark = Arc::new(Mark { db: cx.db(), client: cx.client.handle.id, changed, lifted });
        keys.for_each(|key| interests.add(keyspace, key, |it| it.transit = Some(mark.clone())));
        interests.transits.fetch_add(1, Relaxed);
        Ok(Self { engine: cx.engine.shared(), mark, names: names.to_vec() })
    }

    /// The keys that have changed since the last call.
    pub fn take_changed(&self) -> BTreeSet<Box<[u8]>> {
        std::mem::take(&mut self.mark.changed.lock())
    }
}

impl Drop for Transit {
    fn drop(&mut self) {
        let Engine { interests, keyspace, .. } = &*self.engine;
        for name in &self.names {
            // A name can be here twice, and have another's mark by the second time.
            interests.visit(keyspace, keyspace.key(name), |interest| {
                interest.transit.take_if(|mark| Arc::ptr_eq(mark, &self.mark));
            });
        }
        interests.transits.fetch_sub(1, Relaxed);
        self.mark.lifted.notify(usize::MAX);
    }
}

impl Cx<'_> {
    /// Postpones a command that may write `keys`, whose shards are held, while any is in transit.
    #[inline(always)]
    pub(crate) fn wait_out_transit(
        &mut self,
        spec: &Spec,
        keys: &[Key<'_>],
    ) -> Result<(), CmdError> {
        match self.engine.interests.transits.load(Relaxed) {
            0 => Ok(()),
            _ => self.wait_if_marked(spec, keys),
        }
    }

    #[cold]
    fn wait_if_marked(&mut self, spec: &Spec, keys: &[Key<'_>]) -> Result<(), CmdError> {
        if !spec.has(Flag::Write) && (!spec.has(Flag::RunsScript) || spec.has(Flag::ReadOnly)) {
            return Ok(());
        }
        let listen =
            |mark: &Mark| (mark.client != self.client.handle.id).then(|| mark.lifted.listen());
        let Some(lifted) = keys.iter().find_map(|&key| self.visit_mark(key, listen)?) else {
            return Ok(());
        };
        self.client.wait_for(lifted);
        Err(CmdError::POSTPONED)
    }

    /// The mark cannot be lifted during the visit.
    fn visit_mark<R>(&self, key: Key<'_>, visit: impl FnOnce(&Mark) -> R) -> Option<R> {
        let Engine { interests, keyspace, .. } = self.engine;
        if !interests.may_include(keyspace, key) {
            return None;
        }
        interests.visit(keyspace, key, |interest| interest.transit.as_deref().map(visit))?
    }
}
