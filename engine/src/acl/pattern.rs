//! A glob of a rule. Nearly all are a name or a prefix, and those need no matcher.

use crate::glob;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub text: Box<[u8]>,
    form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Name,
    /// Its only wildcard is a final `*`.
    Prefix,
    Glob,
}

impl Pattern {
    pub fn new(text: &[u8]) -> Self {
        let form = match &text[glob::literal_start(text).len()..] {
            b"" => Form::Name,
            b"*" => Form::Prefix,
            _ => Form::Glob,
        };
        Self { text: text.into(), form }
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        match self.form {
            Form::Name => name == &*self.text,
            Form::Prefix => name.starts_with(&self.text[..self.text.len() - 1]),
            Form::Glob => glob::matches(&self.text, name),
        }
    }
}
