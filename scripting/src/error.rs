//! The error that a client gets for a script.

/// An error reply, in Redis's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", text.escape_ascii())]
pub struct ScriptError {
    /// The whole text, starting with its code.
    pub text: Vec<u8>,
    /// It passes on the error of a command that the script called.
    pub is_from_command: bool,
}

impl ScriptError {
    pub(crate) fn new(text: impl Into<Vec<u8>>) -> Self {
        Self { text: text.into(), is_from_command: false }
    }

    /// An error that quotes a user's `word` between two texts.
    pub(crate) fn quoting(before: &str, word: &[u8], after: &str) -> Self {
        Self::new([before.as_bytes(), until_nul(word), after.as_bytes()].concat())
    }
}

/// What Redis, being C, sees of a text.
pub fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

/// `text` without the line breaks at its end.
pub fn trim_line_end(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)]
}
