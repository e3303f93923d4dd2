//! What the engine asks of the program that it runs in.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::acl::Users;
use crate::settings::{Setting, Settings, TlsState};
use crate::system::resident_bytes;
use crate::{ChannelKind, CommandTable, Cx, Extent, Stream};

/// The engine's surroundings. Each default suits a program that only embeds it.
pub trait Host: Any + Send + Sync {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// Holds up this thread until [`Self::now`] is that much later.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    /// The bytes that `maxmemory` limits. While that is set, every write asks, so a host that
    /// chooses the allocator should count there; the default asks the system for resident memory.
    fn used_memory(&self) -> usize {
        resident_bytes()
    }

    /// Whether [`Self::used_memory`] falls as soon as something is freed. Unless it does, no key is
    /// ever evicted, and every `maxmemory-policy` refuses writes as `noeviction` does.
    fn counts_allocations(&self) -> bool {
        false
    }

    /// The program's allocator. Without it, memory is neither given back nor defragmented.
    fn allocator(&self) -> Option<&dyn Allocator> {
        None
    }

    /// The file that the settings came from.
    fn config_file(&self) -> Option<&Path> {
        None
    }

    /// Durably writes these settings to that file, for `CONFIG REWRITE`. `None` if there is no file.
    fn rewrite_config(&self, _settings: &Settings) -> Option<std::io::Result<()>> {
        None
    }

    /// Reads the users of `aclfile`, or says what is wrong with it. `None` if there is no such file.
    fn load_users(&self, _: &Settings, _: &CommandTable) -> Option<Result<Users, String>> {
        None
    }

    /// Durably writes the users to `aclfile`. `None` if there is no such file.
    fn save_users(&self, _settings: &Settings) -> Option<std::io::Result<()>> {
        None
    }

    /// Whether the program is a Sentinel, which `INFO` and `HELLO` then say.
    fn is_sentinel(&self) -> bool {
        false
    }

    /// The fields of a Sentinel's own section of `INFO`.
    fn sentinel_info(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The most clients that the system could hold, which `maxclients` may not exceed.
    fn client_capacity(&self) -> usize {
        usize::MAX
    }

    /// Whether the other end of a blocked client's open socket has closed. It is asked just before
    /// the client would be given an element.
    fn has_hung_up(&self, _fd: i32) -> bool {
        false
    }

    /// Listens where `port`, `tls-port` and `bind` say, in place of where it did. After a failure it may listen
    /// nowhere, and is asked again with the old settings.
    fn listen(&self, _settings: &Settings) -> bool {
        true
    }

    /// Why this host cannot do what `setting` asks for in `settings`, if it cannot.
    fn objection(&self, _setting: &Setting, _settings: &Settings) -> Option<&'static str> {
        None
    }

    /// Reads the files of the `tls-*` settings anew, for [`Settings::tls`]. It is asked whenever one
    /// of them is set while TLS is in use. `None` is a failure, whose cause the host logs.
    fn load_tls(&self, _settings: &Settings) -> Option<TlsState> {
        None
    }

    /// `CONFIG SET` has put these settings in force.
    fn settings_changed(&self, _settings: &Settings) {}

    /// A slow script will keep this thread for a long time yet, so if other clients depend on it,
    /// another thread must take them over. It is said again every so often.
    fn hand_over_thread(&self) {}

    /// A client of this node of a cluster has published a message, which the other nodes are to
    /// [deliver](crate::Engine::deliver) in this order. Locks are held, so it must only be queued.
    fn published(&self, _kind: ChannelKind, _channel: &[u8], _payload: &[u8]) {}

    /// Connects to another server, for `MIGRATE`. It may block for as long as `timeout`.
    fn connect(
        &self,
        _host: &str,
        _port: u16,
        _timeout: Duration,
        _settings: &Settings,
    ) -> std::io::Result<Box<dyn Stream>> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    /// In a cluster, what speaks to the other nodes.
    fn cluster_node(&self) -> Option<Arc<dyn crate::ClusterNode>> {
        None
    }

    /// A client sent `SHUTDOWN`. Says whether the host will stop.
    fn shut_down(&self) -> bool {
        false
    }

    /// The server has stopped without saving. A process of its own would exit with this status.
    fn give_up(&self, _status: i32) {}

    /// The name of the service manager that the host reports to.
    fn supervisor(&self) -> Option<&'static str> {
        None
    }

    /// The server has got this far. Locks may be held.
    fn reach(&self, _milestone: Milestone) {}
}

/// A moment in a server's life that a service manager wants to hear of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Milestone {
    /// A replica has begun to follow its master's stream.
    Synced,
    /// A shutdown has begun.
    Stopping,
    /// It has come to its last snapshot.
    SavingLast,
    /// That has failed, so the server goes on.
    SaveFailed,
}

impl<'a> Cx<'a> {
    /// The engine's host, if it is an `H`.
    pub fn host<H: Host>(&self) -> Option<&'a H> {
        (&*self.engine.host as &dyn Any).downcast_ref()
    }
}

/// What [`Engine::tend_memory`](crate::Engine::tend_memory) needs of the global allocator.
pub trait Allocator {
    /// With its version, for `INFO`.
    fn name(&self) -> String;

    /// The memory that it keeps resident, if that can be told from the whole process's.
    fn resident_bytes(&self) -> Option<usize>;

    /// Gives its free pages back to the system.
    fn release_free_memory(&self);

    /// The page that can be freed only once `block` has left it, unless the block has pages of its
    /// own. A wrong answer makes defragmenting gain less, and does no other harm.
    fn page_of(&self, block: Extent) -> Option<Extent>;
}

/// The host that takes every default.
pub struct InProcess;

impl Host for InProcess {}
