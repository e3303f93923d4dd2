//! Splits the command line as `redis-server` does. Flags are config lines in another spelling, with
//! rules of their own for where a value ends, so an ordinary option parser does not fit.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::{ConfigError, Origin};

pub(super) enum CommandLine {
    Help,
    Version,
    Serve(Sources),
}

/// Where the settings come from.
#[derive(Default)]
pub(super) struct Sources {
    pub file: Option<PathBuf>,
    pub stdin: bool,
    /// Each flag, as the words of a config line.
    pub directives: Vec<Vec<Vec<u8>>>,
}

pub(super) fn parse(args: impl IntoIterator<Item = OsString>) -> Result<CommandLine, ConfigError> {
    let mut args = args.into_iter().peekable();
    let file = args.next_if(|arg| !arg.as_encoded_bytes().starts_with(b"-")).map(PathBuf::from);
    let mut sources = Sources { file, ..Sources::default() };
    while let Some(arg) = args.next().map(OsString::into_vec) {
        let current = sources.directives.last_mut();
        match (&arg[..], current) {
            // Between flags it is a value.
            (b"-", current) if current.is_none() || args.peek().is_none() => sources.stdin = true,
            (_, Some(words)) if awaits_value(words) => words.push(arg),
            (b"-h" | b"--help", _) => return Ok(CommandLine::Help),
            (b"-v" | b"--version", _) => return Ok(CommandLine::Version),
            // One argument may hold the values too: "--port 7000".
            ([b'-', b'-', line @ ..], _) => sources.directives.push(
                resp_proto::split_words(line).map_err(|error| Origin::CommandLine.error(error))?,
            ),
            (_, Some(words)) => words.push(arg),
            (_, None) => sources.directives.push(vec![arg]),
        }
    }
    Ok(CommandLine::Serve(sources))
}

/// What follows a bare name is its value even if it looks like a flag, as a password may. Only
/// `--sentinel` and `--save` can stand alone, and the second then means `--save ""`.
fn awaits_value(words: &[Vec<u8>]) -> bool {
    matches!(words, [name] if ![&b"save"[..], b"sentinel"].contains(&&*name.to_ascii_lowercase()))
}
