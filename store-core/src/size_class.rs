//! The sizes that allocators really hand out. Asking for exactly those wastes nothing, and lets a
//! value grow in place until its block is full.

/// What an `Arc` puts before its contents.
pub const COUNTS_BYTES: usize = 2 * size_of::<usize>();

/// Rounds up to a multiple of 16 and, past 128, to one of four steps in each doubling, as mimalloc
/// and jemalloc do.
#[inline]
pub fn size_class(bytes: usize) -> usize {
    let step = 1 << ((bytes.saturating_sub(1) | 64).ilog2() - 2);
    (bytes.max(1) + step - 1) & !(step - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_up_to_the_next_step() {
        let sizes = [0, 16, 17, 48, 128, 129, 256, 257, 4096, 4097];
        assert_eq!(sizes.map(size_class), [16, 16, 32, 48, 128, 160, 256, 320, 4096, 5120]);
    }
}
