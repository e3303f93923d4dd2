//! What a node makes of its past at start-up.
//!
//! Sentinels know a master by its address, so one that returns without its files still gets its
//! clients, and any write that it acknowledged would be lost. It learns better from a mark that has
//! outlived the files, from an arbiter's poll, or from a replica that it has had.

use std::time::Duration;

use super::{Holding, Memo};
use crate::Node;

/// Long enough for those that try ten times a second to reach a master that has just started.
const LISTENING_TIME: Duration = Duration::from_millis(300);

/// What a node finds as it starts.
#[derive(Debug, Clone, Copy)]
pub struct Past {
    /// The last [`Node::memo`] that was saved, if it is still there.
    pub memo: Option<Memo>,
    /// Where the data has come from.
    pub holding: Holding,
    /// Something that is kept apart from the memo says that the last one was bound.
    pub is_marked: bool,
    /// Arbiters may know its address, so it is worth a short wait to hear from them.
    pub may_be_known: bool,
}

impl Node {
    /// Says that [`Self::start_from`] is still to come. Until then the node claims nothing.
    pub fn begin_loading(&mut self) {
        self.in_sync.is_loading = true;
    }

    /// Whether it has yet to learn its past, so that its [memo](Self::memo) must not be saved.
    pub fn is_loading(&self) -> bool {
        self.in_sync.is_loading
    }

    /// Like [`Self::recall`], for a node that may have no memo.
    pub fn start_from(&mut self, past: Past, now: Duration) {
        let Past { memo, holding, is_marked, may_be_known } = past;
        (self.in_sync.is_loading, self.in_sync.is_unaware) = (false, memo.is_none());
        if memo.is_none() && holding == Holding::Nothing && may_be_known {
            (self.in_sync.listens_for, self.in_sync.ticked_at) = (LISTENING_TIME, now);
        }
        self.recall(memo.unwrap_or(Memo { is_bound: is_marked, ..self.memo() }), holding);
    }

    /// Whether this replica has itself had a promise from the server at its master's address. An
    /// address that it was only given may be that of a stranger, who must not be stopped.
    pub(crate) fn is_witness(&self) -> bool {
        let was_linked = self.link.as_ref().is_some_and(|link| link.has_been_up());
        was_linked && self.memo().is_bound && self.memo().term > 0 && self.is_known_by_address()
    }

    /// Takes the word of such a replica.
    pub(crate) fn hear_witness(&mut self) {
        let Memo { term, is_bound, .. } = self.memo();
        if self.in_sync.is_unaware && self.link.is_none() && term == 0 && !is_bound {
            tracing::warn!("a replica has writes that this master promised and has since lost");
            self.in_sync.guard.await_term();
            self.review_promise();
        }
    }
}
