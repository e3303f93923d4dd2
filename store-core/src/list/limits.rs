//! When Redis calls a list a listpack. That goes by the size that the list has in Redis's own
//! format, and has no bearing on how it is stored here.

use crate::{Element, Elements};

/// What an empty listpack takes.
const FRAME_BYTES: usize = 7;
/// The most that [`surplus`] gives.
pub const MAX_SURPLUS: usize = 5;

/// The most that a compact list holds.
#[derive(Debug, Clone, Copy)]
pub struct ListLimits {
    len: usize,
    bytes: usize,
}

impl ListLimits {
    /// From `list-max-listpack-size`: a number of elements, or -1 to -5 for 4 to 64 KB.
    #[inline]
    pub fn new(size: i32) -> Self {
        match size {
            0.. => Self { len: size.max(1) as usize, bytes: 8192 },
            _ => Self { len: usize::MAX, bytes: 2048 << size.unsigned_abs().min(5) },
        }
    }

    /// Whether `len` elements that take `bytes` in a listpack are within the limits.
    #[inline]
    pub(super) fn allow(self, len: usize, bytes: usize) -> bool {
        len <= self.len && FRAME_BYTES + bytes <= self.bytes
    }

    /// What a list must shrink to before it is compact again.
    #[inline]
    pub(super) fn halved(self) -> Self {
        Self { len: self.len / 2, bytes: self.bytes / 2 }
    }
}

/// What a `run` of packed elements takes in a listpack.
pub fn listpack_bytes(run: &[u8]) -> usize {
    run.len() + Elements(run).map(surplus).sum::<usize>()
}

/// How many more bytes `element` takes in a listpack than here, if it fits in one.
#[inline(always)]
pub fn surplus(element: Element<'_>) -> usize {
    match element {
        Element::Bytes(bytes) => match bytes.len() {
            ..64 => 1,
            64..126 => 2,
            126..192 => 3,
            192..4096 => 1,
            4096..16_378 => 4,
            _ => 5,
        },
        Element::Int(value) => match value {
            0..54 => 1,
            54..128 => 0,
            -128..0 => 1,
            -4096..4096 => 0,
            -0x8000_0000..0x8000_0000 => 1,
            _ => 10 - element.packed_len(),
        },
    }
}
