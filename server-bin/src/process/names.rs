//! Called through a link with the name of one of Redis's or Valkey's programs, this one acts as that.

use std::ffi::OsStr;
use std::path::Path;

use engine::{Allocator, REDIS_VERSION};

use crate::VERSION;
use crate::allocator::Mimalloc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Own,
    Server,
    Sentinel,
    Checker(&'static str),
}

impl Name {
    /// As in Redis, the file's name may go on, as `redis-sentinel-8` does.
    pub fn of(program: &OsStr) -> Self {
        let file = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let file = file.replace("valkey-", "redis-");
        let checker = |name| (name, Self::Checker(name));
        let known = [
            ("redis-server", Self::Server),
            ("redis-sentinel", Self::Sentinel),
            // The packages have this link.
            ("cinnabar-sentinel", Self::Sentinel),
            checker("redis-check-rdb"),
            checker("redis-check-aof"),
        ];
        known.into_iter().find(|(name, _)| file.contains(name)).map_or(Self::Own, |(_, it)| it)
    }

    /// Scripts pick the fields of Redis's line by their names or their places.
    pub fn version_line(self) -> String {
        let program = match self {
            Self::Own => "Cinnabar server",
            Self::Server | Self::Sentinel => "Redis server",
            Self::Checker(name) => name,
        };
        let (malloc, bits) = (Mimalloc.name(), usize::BITS);
        format!(
            "{program} v={REDIS_VERSION} sha=00000000:0 malloc={malloc} bits={bits} build=0 cinnabar={VERSION}\n"
        )
    }
}
