//! The patterns of `BY` and `GET`, which lead from an element to a value in another key.

use memchr::memmem;
use store_core::{Element, Reach, short};

use crate::Cx;
use crate::error::until_nul;

#[derive(Debug, Clone, Copy)]
pub enum Pattern<'a> {
    /// `#`.
    Itself,
    /// `before*after`, for a string, or `before*after->field`, for a field of a hash.
    Key { before: &'a [u8], after: &'a [u8], field: Option<&'a [u8]> },
    /// Without a star, it leads nowhere.
    Fixed,
}

impl<'a> Pattern<'a> {
    /// As in Redis, the marks count only before any NUL.
    pub fn new(word: &'a [u8]) -> Self {
        let marks = until_nul(word);
        let Some(star) = marks.iter().position(|&byte| byte == b'*') else {
            return if marks == b"#" { Self::Itself } else { Self::Fixed };
        };
        let arrow = memmem::find(&marks[star..], b"->").map(|at| star + at);
        let arrow = arrow.filter(|arrow| arrow + 2 < marks.len());
        Self::Key {
            before: &word[..star],
            after: &word[star + 1..arrow.unwrap_or(word.len())],
            field: arrow.map(|arrow| &word[arrow + 2..]),
        }
    }

    pub fn names_keys(self) -> bool {
        matches!(self, Self::Key { .. })
    }

    /// Gives `read` the value for `element`, unless it is missing or of another type. `name` is
    /// room for the key's name.
    pub fn follow<R>(
        self,
        cx: &mut Cx<'_>,
        element: Element<'_>,
        name: &mut Vec<u8>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<R> {
        let (before, after, field) = match self {
            Self::Itself => return Some(element.with_text(read)),
            Self::Key { before, after, field } => (before, after, field),
            Self::Fixed => return None,
        };
        name.clear();
        name.reserve(before.len() + after.len() + 32);
        element.with_text(|text| [before, text, after].map(|part| short::append(part, name)));
        let key = cx.engine.keyspace.key(name);
        let Some(field) = field else { return Some(read(&cx.read(key)?.string().ok()?)) };
        let hash = cx.read_hash(key, Reach::Named(&[field]))?.hash().ok()?;
        Some(hash.get(field.into())?.value.with_text(read))
    }
}
