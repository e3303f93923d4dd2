//! What scripts and libraries take.

/// The size of a [`Scripts`](crate::Scripts) or a [`Functions`](crate::Functions).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of scripts, or of functions.
    pub callables: usize,
    /// The number of libraries.
    pub libraries: usize,
    /// The memory that their text takes, roughly.
    pub source_bytes: usize,
    /// The memory that Lua holds, garbage included.
    pub lua_bytes: usize,
}
