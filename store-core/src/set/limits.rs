//! Redis's three encodings of a set, and the limits at which it leaves one for the next.

use crate::Element;

/// No setting makes a write move more integers than this.
const INTEGERS_MAX_LEN: usize = 1 << 17;

/// How Redis holds a set. That decides the order of its members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetEncoding {
    /// Only integers, in ascending order.
    IntSet,
    /// In the order in which they were added.
    Listpack,
    /// In no order.
    HashTable,
}

/// The most that the compact encodings hold.
#[derive(Debug, Clone, Copy)]
pub struct SetLimits {
    /// Members of an `IntSet`.
    pub intset_len: usize,
    /// Members of a `Listpack`.
    pub listpack_len: usize,
    /// Bytes of text in one of those.
    pub member_bytes: usize,
}

impl SetLimits {
    #[inline]
    pub(super) fn allow_intset(self, len: usize) -> bool {
        len <= self.intset_len.min(INTEGERS_MAX_LEN)
    }

    /// Whether a listpack of `len` members can have these among them.
    #[inline]
    pub(super) fn allow_listpack(self, len: usize, members: &[Element<'_>]) -> bool {
        len <= self.listpack_len
            && members.iter().all(|member| member.with_text(<[u8]>::len) <= self.member_bytes)
    }

    /// The encoding of a set that starts as an empty `IntSet` and is given these distinct `members`
    /// one by one. Puts them in the order that this leaves them in.
    pub(super) fn arrange(self, members: &mut [Element<'_>]) -> SetEncoding {
        let integers = members.iter().take_while(|member| as_int(member).is_some()).count();
        if !self.allow_intset(integers) {
            return SetEncoding::HashTable;
        }
        members[..integers].sort_unstable_by_key(as_int);
        if integers == members.len() { SetEncoding::IntSet } else { self.without_intset(members) }
    }

    /// The encoding of a set of `members` that is not to be an `IntSet`.
    pub(super) fn without_intset(self, members: &[Element<'_>]) -> SetEncoding {
        match self.allow_listpack(members.len(), members) {
            true => SetEncoding::Listpack,
            false => SetEncoding::HashTable,
        }
    }
}

pub fn as_int(member: &Element<'_>) -> Option<i64> {
    match *member {
        Element::Int(value) => Some(value),
        Element::Bytes(_) => None,
    }
}
