//! Contexts for work that no client has asked for, and the gate that each needs.

use super::Cx;
use crate::client::Client;
use crate::conditions::Condition;
use crate::{Engine, Scope, abort_on_panic};
use event_listener::Listener;
use std::time::{Duration, Instant};

impl Engine {
    /// Does `work` that no client asked for, with the gate shared and one shard at a time. If the
    /// gate is closed, it does nothing.
    pub(crate) fn walk<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> Option<R> {
        let _gate = self.gate.try_shared().ok()?;
        Some(self.walk_inside_gate(work))
    }

    /// Like [`Self::walk`], for `work` that only looks. If the gate stays closed for longer than
    /// `patience`, it is done outside, and reaches no shard.
    pub(crate) fn look_on<R>(&self, patience: Duration, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let deadline = Instant::now() + patience;
        loop {
            match self.gate.try_shared() {
                Ok(_gate) => return self.walk_inside_gate(work),
                Err(_) if self.conditions.has(Condition::Busy) || Instant::now() >= deadline => {
                    break;
                }
                Err(opened) => _ = opened.wait_deadline(deadline),
            }
        }
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.clock_reading = self.host.now();
        work(&mut cx)
    }

    /// Like [`Self::walk`], for a thread that has the gate and holds no shard.
    pub(super) fn walk_inside_gate<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.scope = Scope::Walk;
        cx.read_clock();
        abort_on_panic(|| work(&mut cx))
    }

    /// Does `work` that no client asked for, under [`Scope::All`]. It blocks the thread until it can.
    pub fn alone<R>(&self, work: impl FnOnce(&mut Cx<'_>) -> R) -> R {
        let _everything = self.gate.exclusive();
        let mut client = Client::new(self.clients.nobody.clone());
        let mut cx = Cx::new(self, &mut client);
        cx.scope = Scope::All;
        cx.access.lock_on_demand();
        cx.read_clock();
        abort_on_panic(|| {
            let result = work(&mut cx);
            cx.release();
            result
        })
    }

    /// Does `work` unless the gate is closed, or the server has shut down.
    pub fn while_serving(&self, work: impl FnOnce()) {
        if let Ok(_gate) = self.gate.try_shared()
            && !self.conditions.has(Condition::Stopped)
        {
            work();
        }
    }
}
