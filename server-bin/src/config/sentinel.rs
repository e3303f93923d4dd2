//! The `sentinel` lines of a config: they are read after all the others, and written back whenever
//! the Sentinel has learnt something.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use engine::settings::Settings;
use rustix::fs::{Access, access};
use sentinel::Config;

use super::lines::{NOTE, is_note};
use super::{ConfigError, ConfigFile, Origin, Problem};

pub(super) const SENTINEL: &str = "sentinel";

/// Where a Sentinel's defaults differ from a data node's. The first two are Redis's.
pub(super) const DEFAULTS: [[&str; 2]; 3] =
    [["port", "26379"], ["protected-mode", "no"], ["appendonly", "no"]];

/// The words after `sentinel`, and where they were written.
pub(super) type Directive = (Vec<Vec<u8>>, Origin);

/// A directive's name, and perhaps a master's.
pub(super) type Subject = (Vec<u8>, Vec<u8>);

pub(super) fn is_sentinel(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(SENTINEL.as_bytes())
}

/// Gives `None` for a data node. A bare `sentinel`, such as the flag, asks for a Sentinel.
pub(super) fn read(
    mut directives: Vec<Directive>,
    file: Option<&mut ConfigFile>,
    dir: &Path,
) -> Result<Option<Config>, ConfigError> {
    let Some((_, first)) = directives.first() else { return Ok(None) };
    if !directives.iter().any(|(words, _)| words.is_empty()) {
        return Err(first.error(Problem::NotSentinel));
    }
    let file = file.ok_or_else(|| first.error(Problem::NoStateFile))?;
    let path = &file.path().to_owned();
    // The file holds the newest state, so it outranks the flags and included files that it began from.
    let is_state = |origin: &Origin| matches!(origin, Origin::Line { file, .. } if file == path);
    let [stated, elsewhere] = [true, false].map(|is_in_file| {
        let there = directives.iter().filter(|(_, origin)| is_state(origin) == is_in_file);
        BTreeSet::from_iter(there.map(|(words, _)| subject(words)))
    });
    file.subjects_to_outrank = elsewhere;
    directives.retain(|(words, origin)| {
        !words.is_empty() && (is_state(origin) || !stated.contains(&subject(words)))
    });
    directives.sort_by_key(|(words, _)| Config::rank(words));

    let mut config = Config::default();
    for (words, origin) in &directives {
        config.apply(words).map_err(|error| origin.error(error))?;
        let mut scripts =
            config.scripts().filter(|&script| Some(script) == words.last().map(|it| &it[..]));
        if scripts.any(|script| !is_executable(&dir.join(OsStr::from_bytes(script)))) {
            return Err(origin.error(Problem::NotExecutable));
        }
    }
    Ok(Some(config))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

impl ConfigFile {
    /// Like [`Self::rewrite`], with a Sentinel's state.
    pub fn save_sentinel(&self, settings: &Settings, config: &Config) -> io::Result<()> {
        let is_needed = |words: &[Bytes]| self.subjects_to_outrank.contains(&subject(words));
        let (mut subjects, mut lines_of) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for words in config.directives_stating(is_needed) {
            let lines = lines_of.entry(subject(&words)).or_insert_with(|| {
                subjects.push(subject(&words));
                Vec::new()
            });
            let start = (!Config::is_known_to_redis(&words)).then_some(NOTE).into_iter();
            lines.push(Vec::from_iter(start.chain([SENTINEL]).map(Bytes::from).chain(words)));
        }
        self.rewrite(settings, |lines| {
            lines
                .remove(|line| stated(line).is_some_and(|it| !lines_of.contains_key(&subject(it))));
            for wanted @ (name, master) in &subjects {
                let selects = |line: &[Vec<u8>]| {
                    let about = stated(line).map(Config::subject);
                    about.is_some_and(|it| it.1 == master && it.0.eq_ignore_ascii_case(name))
                };
                lines.replace(selects, &lines_of[wanted]);
            }
        })
    }
}

/// The words after `sentinel`, if the line has any.
fn stated(line: &[Vec<u8>]) -> Option<&[Vec<u8>]> {
    let (first, rest) = line[usize::from(is_note(&line[0]))..].split_first()?;
    (is_sentinel(first) && !rest.is_empty()).then_some(rest)
}

fn subject(words: &[impl AsRef<[u8]>]) -> Subject {
    let (name, master) = Config::subject(words);
    (name.to_ascii_lowercase(), master.to_vec())
}
