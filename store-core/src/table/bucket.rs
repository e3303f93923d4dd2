//! Seven entries and their tags, in one cache line.

use crate::Entry;

pub const SLOTS: usize = 7;

#[derive(Default)]
#[repr(C, align(64))]
pub struct Bucket {
    /// A tag for each slot, and then the count of entries that found this bucket full and went on
    /// to a later one. They share an array so that one load reads all the tags.
    control: [u8; SLOTS + 1],
    slots: [Option<Entry>; SLOTS],
}

impl Bucket {
    /// The slots that have this tag.
    #[inline]
    pub fn tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
        const SLOT_BYTES: u64 = u64::MAX >> 8;
        let difference = u64::from_le_bytes(self.control) ^ u64::from_ne_bytes([tag; 8]);
        // The high bit of each byte that is zero.
        let mut equal =
            !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS) & SLOT_BYTES;
        std::iter::from_fn(move || {
            let slot = (equal != 0).then(|| equal.trailing_zeros() as usize / 8);
            equal &= equal.wrapping_sub(1);
            slot
        })
    }

    #[inline]
    pub fn free_slot(&self) -> Option<usize> {
        self.tagged(0).next()
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&Entry> {
        self.slots[slot].as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Entry> {
        self.slots[slot].as_mut()
    }

    #[inline]
    pub fn put(&mut self, slot: usize, tag: u8, entry: Entry) {
        self.slots[slot] = Some(entry);
        self.control[slot] = tag;
    }

    #[inline]
    pub fn take(&mut self, slot: usize) -> Option<Entry> {
        self.control[slot] = 0;
        self.slots[slot].take()
    }

    #[inline]
    pub fn take_all(&mut self) -> impl Iterator<Item = Entry> {
        self.control = Default::default();
        self.slots.iter_mut().filter_map(Option::take)
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().flatten()
    }

    #[inline]
    pub fn slots_mut(&mut self) -> impl Iterator<Item = Option<&mut Entry>> {
        self.slots.iter_mut().map(Option::as_mut)
    }

    /// Whether a search that fails here must go on to the next bucket.
    #[inline]
    pub fn has_overflowed(&self) -> bool {
        self.control[SLOTS] != 0
    }

    #[inline]
    pub fn add_overflow(&mut self) {
        self.control[SLOTS] = self.control[SLOTS].saturating_add(1);
    }

    #[inline]
    pub fn remove_overflow(&mut self) {
        // A count that reached the top is no longer exact, and stays until the next rebuild.
        if self.control[SLOTS] != u8::MAX {
            self.control[SLOTS] -= 1;
        }
    }
}
