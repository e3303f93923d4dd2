//! How large a block would be as one of Redis's nodes. Approximate trimming removes whole nodes, so
//! clients can see where they end, and our blocks end in the same places.

use super::StreamId;
use crate::Element;

/// The settings that end a block. Zero turns one off.
#[derive(Debug, Clone, Copy)]
pub struct NodeLimits {
    /// `stream-node-max-entries`.
    pub entries: usize,
    /// `stream-node-max-bytes`.
    pub bytes: usize,
}

/// The most text in an entry, and the size at which a block ends whatever the settings say.
pub const MAX_BYTES: usize = 1 << 30;

/// What has ever been added to a block: removing an entry frees no room in a node.
#[derive(Debug, Clone, Copy)]
pub struct NodeSize {
    entries: u32,
    /// Without the two counts that change.
    bytes: u32,
}

impl NodeSize {
    /// A node with no entries, which shares the field names of `fields`.
    pub fn new(fields: &[[Element<'_>; 2]]) -> Self {
        const FRAME_BYTES: usize = 7;
        let names: usize = fields.iter().map(|[name, _]| element_bytes(*name)).sum();
        let bytes = FRAME_BYTES + int_bytes(fields.len() as i64) + names + int_bytes(0);
        Self { entries: 0, bytes: bytes as u32 }
    }

    /// Counts an entry of the node that began with the id `first`.
    #[inline]
    pub fn add(
        &mut self,
        first: StreamId,
        id: StreamId,
        fields: &[[Element<'_>; 2]],
        shares_names: bool,
    ) {
        let sum = |part: usize| fields.iter().map(|it| element_bytes(it[part])).sum::<usize>();
        let count = fields.len() as i64;
        let (names, elements) = match shares_names {
            true => (0, count + 3),
            false => (int_bytes(count) + sum(0), 2 * count + 4),
        };
        let id_bytes = int_bytes(id.ms.wrapping_sub(first.ms) as i64)
            + int_bytes(id.seq.wrapping_sub(first.seq) as i64);
        self.bytes += (int_bytes(0) + id_bytes + names + sum(1) + int_bytes(elements)) as u32;
        self.entries += 1;
    }

    /// Whether a node with `live` entries left takes another, of `text_bytes`.
    #[inline]
    pub fn has_room(self, live: u32, text_bytes: usize, limits: NodeLimits) -> bool {
        let counts = int_bytes(live.into()) + int_bytes((self.entries - live).into());
        let max_bytes = if limits.bytes == 0 { MAX_BYTES } else { limits.bytes.min(MAX_BYTES) };
        self.bytes as usize + counts + text_bytes < max_bytes
            && (limits.entries == 0 || (self.entries as usize) < limits.entries)
    }
}

#[inline]
fn int_bytes(value: i64) -> usize {
    element_bytes(Element::Int(value))
}

#[inline]
fn element_bytes(element: Element<'_>) -> usize {
    let front = match element {
        Element::Int(0..128) => 1,
        Element::Int(-0x1000..0x1000) => 2,
        Element::Int(-0x8000..0x8000) => 3,
        Element::Int(-0x80_0000..0x80_0000) => 4,
        Element::Int(-0x8000_0000..0x8000_0000) => 5,
        Element::Int(_) => 9,
        Element::Bytes(bytes) => match bytes.len() {
            len @ ..64 => 1 + len,
            len @ ..4096 => 2 + len,
            len => 5 + len,
        },
    };
    front + (front.ilog2() as usize / 7 + 1)
}
