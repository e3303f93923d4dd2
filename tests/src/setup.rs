//! What a node is to be, before it is started.

use resp_proto::split_words;

use crate::Program;

/// A program, and the lines of its config file. What they leave unsaid is at the program's default,
/// persistence too.
#[derive(Clone, Debug)]
pub struct Setup {
    pub(crate) program: Program,
    pub(crate) lines: Vec<String>,
}

impl Setup {
    pub fn new(program: &Program) -> Self {
        Self { program: program.clone(), lines: Vec::new() }
    }

    /// Adds lines, which win over earlier ones and over those that a topology needs.
    #[must_use]
    pub fn with(mut self, lines: impl AsRef<str>) -> Self {
        self.lines.extend(lines.as_ref().lines().map(|line| line.trim().to_owned()));
        self
    }

    /// A copy that starts with `lines`, so that its own win.
    pub(crate) fn after(&self, lines: impl AsRef<str>) -> Self {
        Self::new(&self.program).with(lines).with(self.lines.join("\n"))
    }

    pub(crate) fn password(&self) -> Option<Vec<u8>> {
        let mut directives = self.lines.iter().filter_map(|line| split_words(line.as_bytes()).ok());
        let mut words = directives.rfind(|words| words.len() == 2 && words[0] == b"requirepass")?;
        words.pop().filter(|password| !password.is_empty())
    }
}
