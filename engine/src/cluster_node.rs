//! What the engine tells the code that speaks to the other nodes of its cluster.

use std::any::Any;
use std::sync::Arc;

use crate::conditions::Condition;
use crate::{CmdError, Cx, Engine};

/// The host's side of cluster mode. It answers with [`Cx::set_routing`].
pub trait ClusterNode: Any + Send + Sync {
    /// The data has been loaded at start-up. No client or replica has been served from it yet.
    fn data_loaded(&self, cx: &mut Cx<'_>);
    /// `CONFIG SET` has put new settings in force.
    fn configure(&self, cx: &mut Cx<'_>);
    /// `CONFIG RESETSTAT` was given.
    fn reset_statistics(&self);
    /// How many sockets the bus has open.
    fn connections(&self) -> usize;
    /// How many bytes wait to be sent over them.
    fn queued_bytes(&self) -> usize;
    /// `DEBUG CLUSTERLINK KILL` was given, with these words.
    fn close_links(&self, direction: &[u8], node: &[u8]) -> Result<(), CmdError>;
    /// `DEBUG DROP-CLUSTER-PACKET-FILTER` was given.
    fn ignore_messages(&self, kind: Option<u16>);
    /// The text of `CLUSTER INFO`. The gate need not be held.
    fn info(&self) -> String;
}

impl Engine {
    /// Whether a command would get an answer now, if only `BUSY` or `LOADING`.
    pub fn is_answering(&self) -> bool {
        self.conditions.has_any(&[Condition::Busy, Condition::Loading])
            || self.gate.try_shared().is_ok()
    }

    /// The host's [`ClusterNode`], if it is a `C`.
    pub fn cluster_node<C: ClusterNode>(&self) -> Option<Arc<C>> {
        (self.host.cluster_node()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }
}

impl Cx<'_> {
    /// As [`Engine::cluster_node`].
    pub fn cluster_node<C: ClusterNode>(&self) -> Option<Arc<C>> {
        self.engine.cluster_node()
    }
}
