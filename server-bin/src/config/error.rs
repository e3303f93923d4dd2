//! Why start-up stops, and where the user should look. An error quotes names and paths, and never
//! a line or a value, which may hold a password.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use engine::RenameError;
use engine::acl::RuleError;
use engine::settings::{Setting, SettingError};
use resp_proto::UnbalancedQuotes;

use super::access::{RENAME, USER};

/// A fault in the command line or a config file.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct ConfigError {
    origin: Origin,
    problem: Problem,
}

/// Where a directive was written.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    CommandLine,
    /// The program that embeds the server.
    Program,
    /// The ACL file as a whole.
    AclFile,
    Line {
        file: PathBuf,
        number: usize,
    },
}

impl Origin {
    pub(super) fn file(&self) -> Option<&Path> {
        if let Self::Line { file, .. } = self { Some(file) } else { None }
    }

    pub(super) fn error(&self, problem: impl Into<Problem>) -> ConfigError {
        ConfigError { origin: self.clone(), problem: problem.into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("command line"),
            Self::Program => f.write_str("the config"),
            Self::AclFile => f.write_str("aclfile"),
            Self::Line { file, number } => write!(f, "{}, line {number}", file.display()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("unknown directive '{name}'; the nearest known name is '{nearest}'")]
    Unknown { name: String, nearest: &'static str },
    #[error("the line starts with '{}', and neither with a directive nor with '#'", .0.escape_ascii())]
    OddStart(u8),
    #[error("unknown directive with no value; the nearest known name is '{nearest}'")]
    StrayWord { nearest: &'static str },
    #[error("{0}: put a space, and nothing else, between the name and its value")]
    Separator(&'static str),
    #[error("{0}: wrong number of arguments; it takes one (quote a value that has spaces)")]
    Arity(&'static str),
    #[error("{0}: wrong number of arguments; a comment needs a line of its own")]
    TrailingComment(&'static str),
    #[error("{0}: {1}")]
    Value(&'static str, SettingError),
    #[error(transparent)]
    Quotes(#[from] UnbalancedQuotes),
    #[error("dir: cannot use {0:?}: {1}")]
    Dir(PathBuf, io::Error),
    #[error("cannot read {0:?}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0:?} holds NUL bytes, as UTF-16 text does; save it as UTF-8")]
    NotText(PathBuf),
    #[error("{0:?} includes itself")]
    IncludeLoop(PathBuf),
    #[error("include: bad pattern: {0}")]
    Pattern(#[from] glob::PatternError),
    #[error("user: {0}")]
    Rule(#[from] RuleError),
    #[error("a user's line is the word 'user', a name, and rules, with plain spaces between them")]
    NotUser,
    #[error("Duplicate user '{0}' found")]
    DuplicateUser(String),
    #[error("user: users are kept either in 'user' lines or in the 'aclfile', not in both")]
    UsersInTwoPlaces,
    #[error("rename-command: {0}")]
    Rename(#[from] RenameError),
    #[error("rename-command: it takes a command and its new name, or \"\" to hide it")]
    RenameArity,
    #[error("sentinel: {0}")]
    Sentinel(#[from] sentinel::ConfigError),
    #[error("sentinel: the script does not exist, or is not executable")]
    NotExecutable,
    #[error("sentinel: this line is for a Sentinel; start the server with --sentinel")]
    NotSentinel,
    #[error("a Sentinel keeps its state in a config file: server-bin sentinel.conf --sentinel")]
    NoStateFile,
    #[error("the config has more than {0} {1}")]
    Limit(usize, &'static str),
}

impl Problem {
    /// The most that is quoted of an unknown name; no real one is as long.
    const MAX_NAME_LEN: usize = 64;

    /// Explains a first word that is no directive. `may_be_secret` keeps it from being quoted.
    pub(super) fn unknown(word: &[u8], may_be_secret: bool) -> Self {
        // Stop at a sign, so that nothing of `requirepas=secret` is shown beyond the name.
        let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let name = word.iter().take_while(in_name).take(Self::MAX_NAME_LEN);
        let name: String = name.map(|byte| char::from(byte.to_ascii_lowercase())).collect();

        let likeness = |known| strsim::normalized_damerau_levenshtein(&name, known);
        let known = Setting::all().flat_map(Setting::names).chain([
            super::sentinel::SENTINEL,
            USER,
            RENAME,
        ]);
        let nearest = known.fold(super::loader::INCLUDE, |best, known| {
            if likeness(known) > likeness(best) { known } else { best }
        });
        if nearest == name {
            Self::Separator(nearest)
        } else if let Some(&byte) = word.first().filter(|_| name.is_empty() && !may_be_secret) {
            Self::OddStart(byte)
        } else if may_be_secret {
            Self::StrayWord { nearest }
        } else {
            Self::Unknown { name, nearest }
        }
    }
}
