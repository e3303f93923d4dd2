//! How one test went on one server, and the line of text that stores it.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// Unique within its unit. Trouble between tests has a name in brackets.
    pub test: String,
    /// The suite's tags for it, between spaces.
    pub tags: String,
    /// Why it did not pass.
    pub failure: Option<String>,
}

impl Verdict {
    /// For trouble that belongs to no test.
    pub fn between_tests(place: &str, failure: String) -> Self {
        Self { test: format!("({place})"), tags: String::new(), failure: Some(failure) }
    }

    pub fn is_pass(&self) -> bool {
        self.failure.is_none()
    }

    pub fn is_between_tests(&self) -> bool {
        self.test.starts_with('(') && self.tags.is_empty()
    }

    pub fn to_line(&self) -> String {
        let failure = self.failure.as_ref().map(|text| format!("\t{}", text.replace('\n', " ")));
        format!("{}\t{}{}\n", self.test, self.tags, failure.unwrap_or_default())
    }

    pub fn from_line(line: &str) -> Self {
        let mut fields = line.splitn(3, '\t').map(String::from);
        let mut field = || fields.next();
        Self {
            test: field().unwrap_or_default(),
            tags: field().unwrap_or_default(),
            failure: field(),
        }
    }
}
