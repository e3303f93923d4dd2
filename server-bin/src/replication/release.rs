//! Tells the engine which replies may leave, as the in-sync set confirms their writes.

use engine::{Engine, Position};
use replication::Node;

/// It is used under the node's lock, so the engine hears of changes in their order.
pub struct Release {
    /// What the engine was last told.
    confirmed: Position,
    /// Replies are held that can no longer be made safe. Nothing more is released until their
    /// clients are closed, which needs the gate alone.
    pub must_abandon: bool,
}

impl Release {
    pub fn new() -> Self {
        Self { confirmed: Position::END, must_abandon: false }
    }

    /// Call it after the node has taken the write at `position`, before its writer unlocks.
    #[inline]
    pub fn note_write(&mut self, position: Position, node: &Node, engine: &Engine) {
        // Otherwise an earlier write holds this one's reply too.
        if self.confirmed == Position::END {
            match node.confirmed_position() {
                Some(confirmed) => self.confirm(Position(confirmed), engine),
                // The engine has yet to hear that it must not serve.
                None if engine.is_serving() => {
                    self.confirm(Position(position.0 - 1), engine);
                    self.must_abandon = true;
                }
                None => {}
            }
        }
    }

    /// Call it after anything else has happened to the node.
    pub fn review(&mut self, node: &Node, engine: &Engine) {
        match node.confirmed_position() {
            _ if self.must_abandon => {}
            Some(confirmed) => self.confirm(Position(confirmed), engine),
            None => self.must_abandon = self.confirmed != Position::END,
        }
    }

    #[inline]
    fn confirm(&mut self, position: Position, engine: &Engine) {
        if std::mem::replace(&mut self.confirmed, position) != position {
            engine.confirm(position);
        }
    }
}
