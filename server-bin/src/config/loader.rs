//! Applies directives in order, and follows `include`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use engine::settings::{Setting, Settings};

use super::lines::{is_note, split_lines, words_of};
use super::{Config, ConfigError, ConfigFile, Origin, Problem};
use super::{access, sentinel};

pub(super) const INCLUDE: &str = "include";

const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 10_000;
/// Of all files together.
pub(super) const MAX_BYTES: usize = 16 << 20;

pub(super) struct Loader {
    /// Its `dir` is always absolute. Redis moves there at once, so later paths are relative to it.
    settings: Settings,
    /// Each setting that was given, and where it was last given.
    given: Vec<(&'static Setting, Origin)>,
    sentinel: Vec<sentinel::Directive>,
    access: Vec<access::Directive>,
    /// The device and inode of each file that is being read, outermost first.
    open_files: Vec<(u64, u64)>,
    files_read: usize,
    bytes_read: usize,
}

impl Loader {
    pub(super) fn new(working_dir: &Path) -> Self {
        let mut settings = Settings::default();
        settings.dir = working_dir.to_owned();
        let (given, sentinel, access, open_files) = Default::default();
        Self { settings, given, sentinel, access, open_files, files_read: 0, bytes_read: 0 }
    }

    /// Applies a file; `origin` is what named it.
    pub(super) fn load_file(&mut self, path: &Path, origin: &Origin) -> Result<(), ConfigError> {
        let unreadable = |error| origin.error(Problem::Read(path.to_owned(), error));
        let file = File::open(path).map_err(unreadable)?;
        let id = file.metadata().map(|meta| (meta.dev(), meta.ino())).map_err(unreadable)?;
        if self.open_files.contains(&id) {
            return Err(origin.error(Problem::IncludeLoop(path.to_owned())));
        }
        if self.open_files.len() > MAX_DEPTH {
            return Err(origin.error(Problem::Limit(MAX_DEPTH, "levels of includes")));
        }
        if self.files_read == MAX_FILES {
            return Err(origin.error(Problem::Limit(MAX_FILES, "files")));
        }
        self.files_read += 1;
        self.open_files.push(id);
        self.load_text(path, file, origin)?;
        self.open_files.pop();
        Ok(())
    }

    /// Applies each line that `source` yields; errors call it `name`.
    pub(super) fn load_text(
        &mut self,
        name: &Path,
        source: impl Read,
        origin: &Origin,
    ) -> Result<(), ConfigError> {
        let text = read_text(name, source, MAX_BYTES - self.bytes_read);
        let text = text.map_err(|problem| origin.error(problem))?;
        self.bytes_read += text.len();
        for (line, number) in split_lines(&text).zip(1..) {
            let origin = Origin::Line { file: name.to_owned(), number };
            self.apply(&words_of(line).map_err(|error| origin.error(error))?, &origin)?;
        }
        Ok(())
    }

    /// Applies one directive: its name, then its values.
    pub(super) fn apply(&mut self, words: &[Vec<u8>], origin: &Origin) -> Result<(), ConfigError> {
        let [name, values @ ..] = words else { return Ok(()) };
        if is_note(name) {
            // A data node's note is read when it is needed.
            let is_for_sentinel = values.first().is_some_and(|it| sentinel::is_sentinel(it));
            return if is_for_sentinel { self.apply(values, origin) } else { Ok(()) };
        }
        if name.eq_ignore_ascii_case(INCLUDE.as_bytes()) {
            return self.include(one_value(INCLUDE, values).map_err(|p| origin.error(p))?, origin);
        }
        if sentinel::is_sentinel(name) {
            self.sentinel.push((values.to_vec(), origin.clone()));
            return Ok(());
        }
        if access::is_about_access(name) {
            self.access.push((words.to_vec(), origin.clone()));
            return Ok(());
        }
        let Some(setting) = Setting::find(name) else {
            // A lone word in a file may be a password that slipped onto a line of its own.
            let may_be_secret = values.is_empty() && matches!(origin, Origin::Line { .. });
            return Err(origin.error(Problem::unknown(name, may_be_secret)));
        };
        self.set(setting, values).map_err(|problem| origin.error(problem))?;
        match self.given.iter_mut().find(|(given, _)| given.name == setting.name) {
            Some((_, last_origin)) => *last_origin = origin.clone(),
            None => self.given.push((setting, origin.clone())),
        }
        Ok(())
    }

    fn set(&mut self, setting: &Setting, values: &[Vec<u8>]) -> Result<(), Problem> {
        let mut value = if setting.takes_list() {
            // A quoted value may hold several words: `--save "60 1"`.
            let words = values.iter().flat_map(|value| value.split(u8::is_ascii_whitespace));
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(&b' ')
        } else {
            one_value(setting.name, values)?.to_vec()
        };
        // The first `save` line replaces the default rules, and later ones add to it.
        let is_repeated = self.is_given(setting.name);
        if setting.name == "save" && is_repeated && !value.is_empty() {
            value = [self.settings.get(setting), value].join(&b' ').trim_ascii().into();
        }
        let invalid = |error| Problem::Value(setting.name, error);
        let previous_dir = self.settings.dir.clone();
        self.settings.set(setting, &value).map_err(invalid)?;
        if self.settings.dir.as_os_str().is_empty() {
            return Err(Problem::Dir(PathBuf::new(), io::ErrorKind::NotFound.into()));
        }
        self.settings.dir = previous_dir.join(&self.settings.dir);
        Ok(())
    }

    fn include(&mut self, pattern: &[u8], origin: &Origin) -> Result<(), ConfigError> {
        let paths = expand(&self.settings.dir, Path::new(OsStr::from_bytes(pattern)));
        paths.map_err(|p| origin.error(p))?.iter().try_for_each(|path| self.load_file(path, origin))
    }

    /// The values so far, to look at.
    pub(super) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(super) fn is_given(&self, name: &str) -> bool {
        self.given.iter().any(|(given, _)| given.name == name)
    }

    /// The values so far, unjudged.
    pub(super) fn into_parts(self) -> (Settings, Vec<access::Directive>) {
        (self.settings, self.access)
    }

    /// Judges the final values, which may come from several places.
    pub(super) fn finish(mut self, mut file: Option<ConfigFile>) -> Result<Config, ConfigError> {
        let mut dir_origin = &Origin::CommandLine;
        for (setting, origin) in &self.given {
            if setting.name == "dir" {
                dir_origin = origin;
            }
        }
        let settings = &mut self.settings;
        settings.is_appendonly_stated = self.given.iter().any(|(it, _)| it.name == "appendonly");
        // `save ""` is how a user of Redis asks for no persistence at all.
        settings.appendonly &= settings.is_appendonly_stated || !settings.save.0.is_empty();
        let dir = &self.settings.dir;
        self.settings.dir = real_directory(dir)
            .map_err(|error| dir_origin.error(Problem::Dir(dir.clone(), error)))?;
        let sentinel = sentinel::read(self.sentinel, file.as_mut(), &self.settings.dir)?;
        for [name, value] in sentinel::DEFAULTS.iter().filter(|_| sentinel.is_some()) {
            if self.given.iter().all(|(given, _)| given.name != *name) {
                let setting = Setting::find(name.as_bytes()).expect("it is a setting");
                self.settings.set(setting, value.as_bytes()).expect("it is valid");
            }
        }
        let mut commands = crate::commands::table(sentinel.is_some());
        self.settings.users = access::read(self.access, &self.settings, &mut commands)?;
        let given = self.given.iter().map(|(setting, _)| setting);
        let without_effect = given.filter(|s| s.is_without_effect()).map(|s| s.name).collect();
        Ok(Config { settings: self.settings, commands, file, sentinel, without_effect })
    }
}

/// All of `source`, if it is text and fits in `room`.
pub(super) fn read_text(name: &Path, source: impl Read, room: usize) -> Result<Vec<u8>, Problem> {
    let mut text = Vec::new();
    let read = source.take(room as u64 + 1).read_to_end(&mut text);
    if read.map_err(|error| Problem::Read(name.to_owned(), error))? > room {
        Err(Problem::Limit(MAX_BYTES, "bytes"))
    } else if text.contains(&0) {
        Err(Problem::NotText(name.to_owned()))
    } else {
        Ok(text)
    }
}

fn one_value<'a>(name: &'static str, values: &'a [Vec<u8>]) -> Result<&'a [u8], Problem> {
    match values {
        [value] => Ok(value),
        [sign, _] if sign == b"=" => Err(Problem::Separator(name)),
        [_, comment, ..] if comment.starts_with(b"#") => Err(Problem::TrailingComment(name)),
        _ => Err(Problem::Arity(name)),
    }
}

/// The files that an `include` names, in order. As in Redis, a pattern may match nothing.
fn expand(dir: &Path, pattern: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !pattern.as_os_str().as_bytes().iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(vec![dir.join(pattern)]);
    }
    let escaped_dir = glob::Pattern::escape(&dir.to_string_lossy());
    let absolute = Path::new(&escaped_dir).join(pattern);
    let is_hidden = |path: &Path| path.file_name().is_some_and(|n| n.as_bytes().starts_with(b"."));
    let mut paths = Vec::new();
    for path in glob::glob(&absolute.to_string_lossy())? {
        let path = path.map_err(|e| Problem::Read(e.path().to_owned(), e.into()))?;
        // A wildcard skips editors' hidden files, as the shell's does.
        if !path.is_dir() && (is_hidden(pattern) || !is_hidden(&path)) {
            paths.push(path);
        }
    }
    Ok(paths)
}

fn real_directory(path: &Path) -> io::Result<PathBuf> {
    let path = path.canonicalize()?;
    if path.is_dir() { Ok(path) } else { Err(io::ErrorKind::NotADirectory.into()) }
}
