//! Hints that start a cache miss early, so that the misses of a batch overlap.

#![allow(unsafe_code)]

macro_rules! hint {
    ($address:expr, x86_64: $x86_64:literal, aarch64: $aarch64:literal) => {{
        let _address = $address.addr();
        // SAFETY: a prefetch never faults and changes nothing that a program can see.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!($x86_64, in(reg) _address, options(nomem, nostack, preserves_flags));
        }
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!($aarch64, in(reg) _address, options(nomem, nostack, preserves_flags));
        }
    }};
}

/// The cache line at `address` will soon be read. Any address will do.
#[inline(always)]
pub fn for_read<T>(address: *const T) {
    hint!(address, x86_64: "prefetcht0 [{}]", aarch64: "prfm pldl1keep, [{}]");
}

/// Every cache line of `value` will soon be read.
#[inline(always)]
pub fn all_of<T>(value: &T) {
    let offsets = (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]);
    offsets.for_each(|at| for_read(std::ptr::from_ref(value).wrapping_byte_add(at)));
}

/// The cache line at `address` will soon be written, so take it from other cores now.
#[inline(always)]
pub fn for_write<T>(address: *const T) {
    hint!(address, x86_64: "prefetchw [{}]", aarch64: "prfm pstl1keep, [{}]");
}

/// All of `bytes` will soon be read.
#[inline]
pub fn bytes<T>(bytes: &[T]) {
    let (start, end) = (bytes.as_ptr().cast::<u8>(), bytes.as_ptr_range().end.cast::<u8>());
    // With the two ends apart, few bytes need no branch on whether they cross a line.
    for_read(start);
    for_read(end.wrapping_sub(1));
    let mut line = start.wrapping_add(64);
    while line < end {
        for_read(line);
        line = line.wrapping_add(64);
    }
}
