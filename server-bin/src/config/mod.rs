//! Turns the command line, and the config files that it names, into [`Settings`].
//!
//! Both are read as `redis-server` reads them: the file first, then standard input, then the flags,
//! and the last value of a setting wins. Nothing about the process is changed here.
//! [`ConfigFile::rewrite`] goes the other way.

mod access;
mod command_line;
mod draft;
mod error;
mod lines;
mod loader;
mod mark;
mod replacing;
mod rewrite;
mod sentinel;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(crate) use self::sentinel::is_executable;
pub(crate) use access::{load_users, save_users};
use command_line::CommandLine;
pub(crate) use draft::Draft;
use engine::CommandTable;
use engine::settings::Settings;
pub use error::ConfigError;
use error::{Origin, Problem};
pub use lines::Lines;
use loader::Loader;
pub use rewrite::ConfigFile;

const HELP: &str = "\
Cinnabar, an in-memory data server for Redis clients

Usage: server-bin [CONFIG-FILE] [-] [--NAME VALUE...]...
       server-bin SENTINEL-CONFIG-FILE --sentinel
       server-bin check FILE [--repair COPY]

  CONFIG-FILE      A file of settings, in the format of redis.conf
  -                Read more settings from standard input
  --NAME VALUE...  Any setting of that file; flags win over the file
  -h, --help       Print this help
  -v, --version    Print the version

Common settings (docs/settings.md has them all):
  --port 6379            The TCP port; 0 turns TCP off
  --bind ADDRESS...      Where to listen
  --unixsocket PATH      Listen on a Unix socket too
  --requirepass SECRET   The password; without one, only local clients are served
  --threads N            Threads that execute commands; one per core by default
  --maxmemory SIZE       Evict keys or refuse writes beyond this, such as 4gb
  --loglevel LEVEL       debug, verbose, notice, warning or nothing

Examples:
  server-bin --port 7000
  server-bin /etc/redis/redis.conf --threads 4 --loglevel verbose
";

/// What the command line asks for.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for the life of the process")]
pub enum Invocation {
    /// Print this text.
    Help(String),
    /// Print the version.
    Version,
    /// Run the server.
    Serve(Config),
}

/// Everything that start-up was told.
#[derive(Debug)]
pub struct Config {
    /// Its `dir` is absolute and exists. Its other paths, if relative, are relative to `dir`.
    pub settings: Settings,
    /// Those of a data node or of a Sentinel, under the names that clients are to use.
    pub commands: CommandTable,
    /// The config file, if one was named.
    pub file: Option<ConfigFile>,
    /// What the `sentinel` lines say, if the server is to be a Sentinel. It then has a `file`.
    pub sentinel: Option<::sentinel::Config>,
    /// The settings that were given and have no effect here, each once, in the order given.
    pub without_effect: Vec<&'static str>,
}

/// Reads the arguments that follow the program's name.
pub fn from_args(args: impl IntoIterator<Item = OsString>) -> Result<Invocation, ConfigError> {
    read(args, &working_dir()?, io::stdin())
}

fn working_dir() -> Result<PathBuf, ConfigError> {
    std::env::current_dir()
        .map_err(|error| Origin::CommandLine.error(Problem::Dir(".".into(), error)))
}

fn read(
    args: impl IntoIterator<Item = OsString>,
    working_dir: &Path,
    stdin: impl Read,
) -> Result<Invocation, ConfigError> {
    let sources = match command_line::parse(args)? {
        CommandLine::Help => return Ok(Invocation::Help(HELP.to_owned())),
        CommandLine::Version => return Ok(Invocation::Version),
        CommandLine::Serve(sources) => sources,
    };
    let file = sources.file.map(|file| working_dir.join(file));
    let mut loader = Loader::new(working_dir);
    if let Some(file) = &file {
        loader.load_file(file, &Origin::CommandLine)?;
    }
    if sources.stdin {
        loader.load_text(Path::new("standard input"), stdin, &Origin::CommandLine)?;
    }
    for words in &sources.directives {
        loader.apply(words, &Origin::CommandLine)?;
    }
    loader.finish(file.map(|path| ConfigFile::new(path, working_dir))).map(Invocation::Serve)
}
