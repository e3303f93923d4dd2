//! A set in its entry's own bytes: a 16-bit count, and then the members in the order of arrival.

use std::ops::Range;

use crate::Element;

pub const HEADER_BYTES: usize = 2;
/// The top bit of the count says that the set has passed a limit, though it is still packed.
const OUTGROWN: usize = 1 << 15;

#[derive(Debug, Clone, Copy)]
pub struct Packed<'a> {
    pub len: usize,
    pub is_outgrown: bool,
    pub run: &'a [u8],
}

impl<'a> Packed<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let count = usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
        Self { len: count % OUTGROWN, is_outgrown: count >= OUTGROWN, run: &bytes[HEADER_BYTES..] }
    }

    /// Where `member` is among the entry's bytes.
    #[inline]
    pub fn find(self, member: Element<'_>) -> Option<Range<usize>> {
        self.first(|other| member.is(other))
    }

    /// Where the first member that `is_wanted` is among the entry's bytes.
    #[inline(always)]
    pub fn first(self, mut is_wanted: impl FnMut(Element<'a>) -> bool) -> Option<Range<usize>> {
        let (mut rest, end) = (self.run, HEADER_BYTES + self.run.len());
        while !rest.is_empty() {
            let (member, after) = Element::read(rest);
            if is_wanted(member) {
                return Some(end - rest.len()..end - after.len());
            }
            rest = after;
        }
        None
    }
}

/// Whether `len` members that take `bytes` are packed. Past the limits that users set, a set stays
/// so for as long as a table would cost much and save little.
#[inline]
pub fn can_hold(len: usize, bytes: usize, is_outgrown: bool) -> bool {
    if is_outgrown { len <= 64 && bytes <= 4000 } else { len < OUTGROWN && bytes <= 1 << 20 }
}

#[inline]
pub fn header(len: usize, is_outgrown: bool) -> [u8; HEADER_BYTES] {
    ((len | if is_outgrown { OUTGROWN } else { 0 }) as u16).to_le_bytes()
}

/// The bytes of a set of these distinct `members`, if it [can hold](can_hold) them.
pub fn pack(members: &[Element<'_>], is_outgrown: bool) -> Option<Vec<u8>> {
    let run_bytes = members.iter().map(|member| member.packed_len()).sum();
    can_hold(members.len(), run_bytes, is_outgrown).then(|| {
        let mut bytes = vec![0; HEADER_BYTES + run_bytes];
        bytes[..HEADER_BYTES].copy_from_slice(&header(members.len(), is_outgrown));
        members.iter().fold(&mut bytes[HEADER_BYTES..], |out, member| member.write(out));
        bytes
    })
}
