//! What a node is to be, before it is started.

use std::net::IpAddr;
use std::path::PathBuf;

use resp_proto::split_words;

use crate::{Identity, Program};

/// A program, and the lines of its config file. What they leave unsaid is at the program's default,
/// persistence too.
#[derive(Clone, Debug)]
pub struct Setup {
    pub(crate) program: Program,
    pub(crate) lines: Vec<String>,
    pub(crate) host: Option<Host>,
    pub(crate) identity: Option<Identity>,
}

/// A network namespace that stands for another machine.
#[derive(Clone, Debug)]
pub struct Host {
    pub ip: IpAddr,
    /// The file that `ip netns add` made.
    pub namespace: PathBuf,
}

impl Setup {
    pub fn new(program: &Program) -> Self {
        Self { program: program.clone(), lines: Vec::new(), host: None, identity: None }
    }

    /// Puts the node on that host, and not on loopback.
    #[must_use]
    pub fn on(self, host: &Host) -> Self {
        Self { host: Some(host.clone()), ..self }.with("protected-mode no")
    }

    /// Makes the node's port a TLS port, and encrypts all its links.
    #[must_use]
    pub fn with_tls(self, identity: &Identity) -> Self {
        let setup = Self { identity: Some(identity.clone()), ..self };
        setup.with(identity.lines()).with("tls-replication yes\ntls-cluster yes")
    }

    /// Adds lines, which win over earlier ones and over those that a topology needs.
    #[must_use]
    pub fn with(mut self, lines: impl AsRef<str>) -> Self {
        self.lines.extend(lines.as_ref().lines().map(|line| line.trim().to_owned()));
        self
    }

    /// A copy that starts with `lines`, so that its own win.
    pub(crate) fn after(&self, lines: impl AsRef<str>) -> Self {
        Self { lines: Vec::new(), ..self.clone() }.with(lines).with(self.lines.join("\n"))
    }

    pub(crate) fn password(&self) -> Option<Vec<u8>> {
        let mut directives = self.lines.iter().filter_map(|line| split_words(line.as_bytes()).ok());
        let mut words = directives.rfind(|words| words.len() == 2 && words[0] == b"requirepass")?;
        words.pop().filter(|password| !password.is_empty())
    }
}
