//! The value of `notify-keyspace-events`: a set of letters.

use super::SettingError;
use super::fields::Field;

/// Every letter, in the order in which they are shown.
const LETTERS: &[u8] = b"g$lshzxetdanocKEmSTIV";
/// What `A` stands for.
const ALL: EventClasses = EventClasses::of(b"g$lshzxetda");

/// Which events are published, and on which kinds of channel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EventClasses(u128);

impl EventClasses {
    const fn of(mut letters: &[u8]) -> Self {
        let mut bits = 0;
        while let [letter, rest @ ..] = letters {
            bits |= 1 << *letter;
            letters = rest;
        }
        Self(bits)
    }

    /// Whether it has any of those ASCII `letters`.
    #[inline]
    pub(crate) fn has_any(self, letters: &[u8]) -> bool {
        self.0 & Self::of(letters).0 != 0
    }

    /// Whether anything is published.
    pub(crate) fn is_on(self) -> bool {
        self.has_any(b"KESTIV")
    }
}

impl Field for EventClasses {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        if !value.iter().all(|letter| *letter == b'A' || LETTERS.contains(letter)) {
            return Err("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.".into());
        }
        let named = Self::of(value).0 & Self::of(LETTERS).0;
        *self = Self(if value.contains(&b'A') { named | ALL.0 } else { named });
        Ok(())
    }

    /// As in Redis, `n`, `o` and `c` are not shown beside `A`, though it does not include them.
    fn show(&self) -> Vec<u8> {
        let has_all = self.0 & ALL.0 == ALL.0;
        let rest = Self(if has_all { self.0 & !ALL.0 & !Self::of(b"noc").0 } else { self.0 });
        let letters = LETTERS.iter().copied().filter(|&letter| rest.has_any(&[letter]));
        has_all.then_some(b'A').into_iter().chain(letters).collect()
    }
}
