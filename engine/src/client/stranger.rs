//! How little a client that has yet to log in may make the server hold.

use std::sync::Arc;

/// Its commands wait while more of its replies than this are unsent.
pub const OUTPUT_BYTES: usize = 512;
/// The most that is kept of its unfinished command.
const COMMAND_BYTES: usize = 4 * 1024;
/// The same for a few at a time: Redis's longest password, and a little.
const LONG_COMMAND_BYTES: usize = 17 * 1024;
const LONG_COMMANDS_AT_ONCE: usize = 64;

/// Gives out the right to send a long command before logging in. Each clone is one such right.
#[derive(Default)]
pub struct LongCommands(Arc<()>);

impl LongCommands {
    /// Whether to keep an unfinished command of that many `bytes`, for a client with that `right`.
    #[cold]
    pub fn allow(&self, bytes: usize, right: &mut Option<Self>) -> bool {
        if bytes > COMMAND_BYTES && right.is_none() {
            let taken = Self(self.0.clone());
            *right = (Arc::strong_count(&self.0) <= LONG_COMMANDS_AT_ONCE + 1).then_some(taken);
        }
        bytes <= if right.is_some() { LONG_COMMAND_BYTES } else { COMMAND_BYTES }
    }
}
