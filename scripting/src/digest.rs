//! The name by which clients know a script.

use sha1::{Digest as _, Sha1};

/// The SHA-1 of a script, in lower-case hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 40]);

impl Digest {
    /// The digest of `body`.
    pub fn of(body: &[u8]) -> Self {
        let hash = Sha1::digest(body);
        let nibble =
            |at: usize| if at.is_multiple_of(2) { hash[at / 2] >> 4 } else { hash[at / 2] & 15 };
        Self(std::array::from_fn(|at| b"0123456789abcdef"[usize::from(nibble(at))]))
    }

    /// A digest as a client spells it, in either case, if it has the right length.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut digits: [u8; 40] = text.try_into().ok()?;
        digits.make_ascii_lowercase();
        Some(Self(digits))
    }
}

impl AsRef<[u8]> for Digest {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
