//! The `FILTER` argument that the tools share.

use regex_lite::{Regex, RegexBuilder};

/// A case-blind regular expression that selects by name.
#[derive(Clone)]
pub struct Filter(Regex);

impl Filter {
    /// Whether the thing called `name`, or its whole `group`, is selected.
    pub fn selects(&self, group: &str, name: &str) -> bool {
        self.0.is_match(group) || self.0.is_match(name)
    }
}

impl std::str::FromStr for Filter {
    type Err = regex_lite::Error;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        RegexBuilder::new(pattern).case_insensitive(true).build().map(Self)
    }
}
