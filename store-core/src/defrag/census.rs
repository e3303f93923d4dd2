//! How many bytes of each of the allocator's pages the keyspace uses.

use ahash::AHashMap;

use super::Extent;

/// The size of page that the census makes room for, so that growing does not lengthen a step.
const USUAL_PAGE_BYTES: usize = 64 * 1024;

pub struct Census {
    live_bytes: AHashMap<Extent, usize>,
}

impl Census {
    pub fn with_room_for(heap_bytes: usize) -> Self {
        Self { live_bytes: AHashMap::with_capacity(heap_bytes / USUAL_PAGE_BYTES) }
    }

    #[inline]
    pub fn add(&mut self, page: Extent, bytes: usize) {
        *self.live_bytes.entry(page).or_default() += bytes;
    }

    #[inline]
    pub fn subtract(&mut self, page: Extent, bytes: usize) {
        if let Some(live) = self.live_bytes.get_mut(&page) {
            *live = live.saturating_sub(bytes);
        }
    }

    /// A page that was not counted is newer than the census, and so is not sparse.
    #[inline]
    pub fn is_sparse(&self, page: Extent) -> bool {
        self.live_bytes.get(&page).is_some_and(|&live| is_sparse(page, live))
    }

    /// The room in all sparse pages, which is the most that emptying them can free.
    pub fn spare_bytes(&self) -> usize {
        let sparse = self.live_bytes.iter().filter(|&(&page, &live)| is_sparse(page, live));
        sparse.map(|(page, live)| page.bytes - live).sum()
    }
}

/// Large blocks leave up to an eighth of a full page over.
#[inline]
fn is_sparse(page: Extent, live_bytes: usize) -> bool {
    live_bytes < page.bytes - page.bytes / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_moved_blocks_fill_is_no_longer_sparse() {
        let [from, to, newer] = [0, 800, 1600].map(|address| Extent { address, bytes: 800 });
        let mut census = Census::with_room_for(0);
        census.add(from, 500);
        census.add(to, 300);
        assert_eq!([from, to, newer].map(|page| census.is_sparse(page)), [true, true, false]);
        assert_eq!(census.spare_bytes(), 800);
        census.subtract(from, 400);
        census.add(to, 400);
        assert_eq!([from, to].map(|page| census.is_sparse(page)), [true, false]);
        assert_eq!(census.spare_bytes(), 700);
    }
}
