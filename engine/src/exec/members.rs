//! Starts the cache misses that a run's commands will meet inside collections.

use super::Cx;
use super::batch::{Batch, Call};

/// Past this many for one command, prefetched lines would leave the cache before they were used.
const MAX_MEMBERS: usize = 128;

impl Cx<'_> {
    /// For the `calls` whose specs have [`members`](crate::Spec::members). Their shards are held.
    #[inline]
    pub(super) fn prefetch_members(&self, batch: &Batch<'_>, calls: &[Call<'_>]) {
        let members_of =
            |call: &Call<'_>| call.command?.spec.members.filter(|_| call.is_well_formed);
        // A lone command with one member has nothing to overlap its misses with.
        let is_lone = matches!(calls, [call] if call.words.len() <= 4);
        if is_lone || !calls.iter().any(|call| members_of(call).is_some()) {
            return;
        }
        let wanted = calls.iter().filter_map(|call| {
            let (first, step) = members_of(call)?;
            let words = &batch.words[call.words.clone()];
            let members = (0..MAX_MEMBERS).map_while(move |index| words.get(first + index * step));
            Some((batch.keys[call.keys.start], members.copied()))
        });
        self.access.prefetch_members(self.db(), wanted);
    }
}
