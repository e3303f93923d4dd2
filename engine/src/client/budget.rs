//! `maxmemory-clients`: a limit on what all clients hold together, kept by closing the largest.
//!
//! While there is a limit, each client adds its changes to a shared total. That only says when to
//! look: before anyone is closed, every client is measured afresh.

use std::collections::BinaryHeap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::{Activity, ClientHandle};
use crate::Engine;
use crate::settings::{Settings, SizeOrPercent};
use crate::stats::Count;

/// As in Redis, a lower limit acts as this, so that a mistake does not shut everyone out.
const LEAST_LIMIT_BYTES: usize = 128 * 1024;
/// A smaller change is not added, so that threads with small commands share no cache line.
const NOTABLE_BYTES: usize = 4096;
/// About what a connection takes before it has sent anything.
const IDLE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Budget {
    /// 0 for none.
    limit_bytes: AtomicUsize,
    /// The sum of every [`ClientHandle::charged_bytes`], once the changes under way are added.
    total_bytes: CachePadded<AtomicUsize>,
    /// Two threads must not each close a client for the same excess.
    evicting: Mutex<()>,
}

impl Budget {
    pub fn configure(&self, settings: &Settings) {
        let limit = match settings.maxmemory_clients {
            SizeOrPercent::Size(bytes) => bytes,
            SizeOrPercent::Percent(percent) => {
                (settings.maxmemory as u128 * u128::from(percent)).div_ceil(100) as usize
            }
        };
        self.limit_bytes.store(if limit == 0 { 0 } else { limit.max(LEAST_LIMIT_BYTES) }, Relaxed);
    }

    #[inline(always)]
    pub fn is_limited(&self) -> bool {
        self.limit_bytes.load(Relaxed) > 0
    }

    /// Counts `client` as holding `bytes`, and says whether the total is then over the limit.
    fn charge(&self, client: &ClientHandle, bytes: usize) -> bool {
        let mut charged = client.charged_bytes.lock();
        // One that has been killed is about to free it all, and is never charged again.
        let bytes = if client.is_killed() { 0 } else { bytes };
        let change = bytes.wrapping_sub(std::mem::replace(&mut *charged, bytes));
        let total = self.total_bytes.fetch_add(change, Relaxed).wrapping_add(change);
        total > self.limit_bytes.load(Relaxed)
    }

    /// Takes a client that has ended off the total.
    pub fn release(&self, client: &ClientHandle) {
        client.mark_killed();
        if *client.charged_bytes.lock() > 0 {
            self.charge(client, 0);
        }
    }
}

impl Engine {
    /// Takes in what `client` now holds, which may close it or others. The caller must hold
    /// neither its status nor its mailbox.
    #[inline(always)]
    pub(crate) fn charge_client(&self, client: &ClientHandle) {
        if self.clients.budget.is_limited() {
            self.charge_under_limit(client);
        }
    }

    #[inline(never)]
    fn charge_under_limit(&self, client: &ClientHandle) {
        let (bytes, charged) = (client.measure().0, *client.charged_bytes.lock());
        let is_notable = bytes.abs_diff(charged) >= NOTABLE_BYTES || (charged == 0 && bytes > 0);
        if is_notable && self.clients.budget.charge(client, bytes) {
            self.evict_clients();
        }
    }

    /// What all clients hold, but for a master and replicas.
    pub(crate) fn clients_memory(&self) -> usize {
        self.clients.all().iter().map(|client| client.measure().0).sum()
    }

    /// Closes the clients that hold most, until the rest are within the limit, if there is one.
    pub(crate) fn evict_clients(&self) {
        let budget = &self.clients.budget;
        let limit @ 1.. = budget.limit_bytes.load(Relaxed) else { return };
        let _alone = budget.evicting.lock();
        let (clients, mut total, mut candidates) = (self.clients.all(), 0, Vec::new());
        for (index, client) in clients.iter().enumerate() {
            let (bytes, may_go) = client.measure();
            budget.charge(client, bytes);
            total += bytes;
            candidates.extend(may_go.then_some((bytes, index)));
        }
        let mut largest = BinaryHeap::from(candidates);
        while total > limit
            && let Some((bytes, index)) = largest.pop()
        {
            let client @ ClientHandle { id, peer, .. } = &*clients[index];
            tracing::warn!(
                "closing client {id} ({}), which holds {bytes} bytes: over maxmemory-clients",
                peer.address
            );
            self.stats.local().counts[Count::EvictedClients] += 1;
            client.kill();
            budget.release(client);
            total -= bytes;
        }
    }
}

impl ClientHandle {
    /// What it holds towards the limit, and whether it may be closed for that.
    fn measure(&self) -> (usize, bool) {
        let unsent_bytes = self.unsent_bytes();
        let activity = &self.status.lock().activity;
        match activity.link.is_some() || self.id == 0 {
            true => (0, false),
            false => (activity.memory_bytes(unsent_bytes), !activity.no_evict),
        }
    }
}

impl Activity {
    /// The memory that the client makes the server hold, if that much of its output is unsent.
    pub fn memory_bytes(&self, unsent_bytes: usize) -> usize {
        let input_bytes = self.unread_bytes.max(self.input_buffer_bytes);
        let held = input_bytes + self.queued_bytes + self.names_bytes + unsent_bytes;
        // Rounded, so that it does not flicker with the length of each small command.
        IDLE_BYTES + held.next_multiple_of(1024)
    }
}
