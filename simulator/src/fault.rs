//! What can go wrong, and what puts it right.

use crate::{Millis, NodeId};

/// A fault or its repair. One that does not apply, such as killing a dead node, does nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// `kill -9`: the node's peers get what it sent, see their connections close, and are refused.
    Kill(NodeId),
    /// The machine stops without a word: peers hear nothing, and are not even refused, until it is
    /// back. What it had just sent may be lost.
    PowerOff(NodeId),
    /// Starts a dead node on its files.
    Restart(NodeId),
    /// Starts a dead node on an empty disk.
    RestartEmpty(NodeId),
    /// `SIGSTOP`: connections to the node still open, but it gets no event.
    Pause(NodeId),
    /// Gives a paused node all that it missed.
    Resume(NodeId),
    /// Nothing passes between the two groups. Their connections stall, and lose nothing.
    Partition(Vec<NodeId>, Vec<NodeId>),
    /// Nothing passes from the first group to the second.
    OneWayPartition(Vec<NodeId>, Vec<NodeId>),
    /// Ends every partition.
    Heal,
    /// Breaks one of the node's connections, and loses what was on its way in both directions.
    Reset(NodeId),
    /// One of the node's connections brings it nothing for so long.
    Stall(NodeId, Millis),
    /// Moves the node's wall clock forwards or backwards. Its timers are not affected.
    ClockJump(NodeId, i64),
}
