//! The reader-writer lock in front of all shards. Its shared side touches only the thread's own
//! cache line, and a client that finds it closed waits without blocking its thread.

use event_listener::{Event, EventListener, Listener};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use super::PerThread;

pub struct Gate {
    lanes: PerThread<RwLock<()>>,
    /// Held from before the first lane is closed until after the last is open again.
    closer: Mutex<()>,
    opened: Event,
}

pub struct Exclusive<'a> {
    // Fields drop in this order.
    _lanes: SmallVec<[RwLockWriteGuard<'a, ()>; 8]>,
    _closer: MutexGuard<'a, ()>,
    _announcer: Announcer<'a>,
}

struct Announcer<'a>(&'a Event);

impl Drop for Announcer<'_> {
    fn drop(&mut self) {
        self.0.notify(usize::MAX);
    }
}

impl Gate {
    pub fn new(threads: usize) -> Self {
        Self {
            lanes: PerThread::new(threads, RwLock::default),
            closer: Mutex::new(()),
            opened: Event::new(),
        }
    }

    /// Enters beside other threads, or gives what to wait on before trying again.
    #[inline]
    pub fn try_shared(&self) -> Result<RwLockReadGuard<'_, ()>, EventListener> {
        self.attempt(|| self.lanes.local().try_read())
    }

    /// Enters alone, once the commands that are running have ended, or gives what to wait on.
    pub fn try_exclusive(&self) -> Result<Exclusive<'_>, EventListener> {
        let closer = self.attempt(|| self.closer.try_lock())?;
        let lanes = self.lanes.iter().map(RwLock::write).collect();
        Ok(Exclusive { _lanes: lanes, _closer: closer, _announcer: Announcer(&self.opened) })
    }

    /// Enters alone, blocking the thread.
    pub fn exclusive(&self) -> Exclusive<'_> {
        loop {
            match self.try_exclusive() {
                Ok(guard) => return guard,
                Err(opened) => opened.wait(),
            }
        }
    }

    /// Makes all who wait try again, though the gate stays closed.
    pub fn wake_waiters(&self) {
        self.opened.notify(usize::MAX);
    }

    #[inline]
    fn attempt<G>(&self, enter: impl Fn() -> Option<G>) -> Result<G, EventListener> {
        enter().map(Ok).unwrap_or_else(|| {
            // Listen and then look again, or an opening between the two would be missed.
            let opened = self.opened.listen();
            enter().ok_or(opened)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_gate_turns_everyone_away_until_it_opens() {
        let gate = Gate::new(2);
        let inside = gate.exclusive();
        let waits = [gate.try_shared().err().unwrap(), gate.try_exclusive().err().unwrap()];
        drop(inside);
        waits.into_iter().for_each(Listener::wait);
        assert!(gate.try_shared().is_ok() && gate.try_exclusive().is_ok());
    }
}
