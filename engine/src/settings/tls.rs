//! What follows from the `tls-*` settings. The encryption itself is the host's.

use std::any::Any;
use std::sync::Arc;

use super::Settings;

/// What the host has made of those settings and their files. See [`crate::Host::load_tls`].
pub type TlsState = Arc<dyn Any + Send + Sync>;

impl Settings {
    /// Whether any connection is encrypted.
    pub fn uses_tls(&self) -> bool {
        self.tls_port != 0 || self.tls_replication || self.tls_cluster
    }

    /// The port that the server is known by: the plain one, unless it has none.
    pub fn main_port(&self) -> u16 {
        if self.port != 0 { self.port } else { self.tls_port }
    }

    /// Where replicas and Sentinels reach this server.
    pub fn replication_port(&self) -> u16 {
        if self.tls_replication && self.tls_port != 0 { self.tls_port } else { self.port }
    }
}
