//! Writes the settings in force back to the config file, so that a restart gives the same ones.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io::{self};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use engine::settings::{Setting, Settings, Visibility};

use super::access::{included_users, is_about_access, state_users};
use super::loader::{INCLUDE, Loader};
use super::replacing::{check_loadable, read_for_replacing, replace};
use super::sentinel::{Subject, is_sentinel};
use super::{Lines, Origin};

/// The config file that the server was started with.
#[derive(Debug)]
pub struct ConfigFile {
    path: PathBuf,
    /// Where the server was started, which is where a relative `include` starts from.
    working_dir: PathBuf,
    pub(super) rewriting: Mutex<()>,
    /// What flags and included files say of a Sentinel. The file must state those, even as defaults.
    pub(super) subjects_to_outrank: BTreeSet<Subject>,
}

impl ConfigFile {
    pub(super) fn new(path: PathBuf, working_dir: &Path) -> Self {
        let (rewriting, subjects_to_outrank) = Default::default();
        Self { path, working_dir: working_dir.to_owned(), rewriting, subjects_to_outrank }
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `settings` into the file, and whatever `add_own_lines` changes after that. It blocks
    /// until the result is durable, and a crash meanwhile leaves the old file or the new one.
    ///
    /// ```no_run
    /// # fn save(file: &server_bin::config::ConfigFile) -> std::io::Result<()> {
    /// # let settings = engine::settings::Settings::default();
    /// file.rewrite(&settings, |lines| {
    ///     let is_ours = |words: &[Vec<u8>]| words[0].eq_ignore_ascii_case(b"sentinel");
    ///     lines.replace(is_ours, [["sentinel", "current-epoch", "7"]]);
    /// })
    /// # }
    /// ```
    pub fn rewrite(
        &self,
        settings: &Settings,
        add_own_lines: impl FnOnce(&mut Lines),
    ) -> io::Result<()> {
        check_master(settings)?;
        let _alone = self.rewriting.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, old, text) = read_for_replacing(&self.path)?;
        let mut lines = Lines::parse(&text, |name| {
            is_include(name)
                || is_sentinel(name)
                || is_about_access(name)
                || Setting::find(name).is_some()
        });
        state_settings(&mut lines, settings);
        let included_users = match lines.has(|words| is_include(&words[0])) {
            true => self.outrank_includes(&mut lines, settings),
            false => BTreeSet::new(),
        };
        state_users(&mut lines, settings, &included_users);
        add_own_lines(&mut lines);
        let text = lines.to_bytes();
        check_loadable(&text)?;
        replace(&path, old.as_ref(), &text)
    }

    /// Moves to the end each setting to which an included file would give another value. Gives the
    /// users that those files define.
    fn outrank_includes(&self, lines: &mut Lines, settings: &Settings) -> BTreeSet<Vec<u8>> {
        let mut loader = Loader::new(&self.working_dir);
        let read = loader.load_text(&self.path, &lines.to_bytes()[..], &Origin::CommandLine);
        if let Err(error) = read {
            tracing::warn!("the config file has a fault that may stop the next start: {error}");
            return BTreeSet::new();
        }
        let (loaded, access) = loader.into_parts();
        for setting in rewritable().filter(|it| loaded.get(it) != settings.get(it)) {
            let mut directives = settings.directives(setting);
            // Rules add up, from every file.
            if setting.name == "save" && !settings.save.0.is_empty() {
                directives.insert(0, vec![b"save".into(), Vec::new()]);
            }
            lines.remove(naming(setting));
            lines.replace(naming(setting), directives);
        }
        included_users(&access, &self.path)
    }
}

fn state_settings(lines: &mut Lines, settings: &Settings) {
    for setting in rewritable() {
        // Left unsaid, it depends on `save`; and Redis would take it for `no`, and load stale data.
        let is_needed = setting.name == "appendonly" || !settings.is_default(setting);
        // Tools take any `replicaof` line to mean a replica.
        if setting.name == "replicaof" && !is_needed {
            lines.remove(naming(setting));
        } else if is_needed || lines.has(naming(setting)) {
            lines.replace(naming(setting), settings.directives(setting));
        }
    }
}

fn rewritable() -> impl Iterator<Item = &'static Setting> {
    Setting::all().filter(|setting| setting.visibility != Visibility::FileOnly)
}

fn naming(setting: &Setting) -> impl Fn(&[Vec<u8>]) -> bool {
    |words| setting.names().any(|name| words[0].eq_ignore_ascii_case(name.as_bytes()))
}

fn is_include(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(INCLUDE.as_bytes())
}

/// `REPLICAOF` takes any bytes for a host, but the next start would not.
fn check_master(settings: &Settings) -> io::Result<()> {
    match &settings.replicaof {
        Some(master) if master.host.is_empty() || master.host.contains(char::is_whitespace) => {
            Err(io::Error::other("the master's host is not one word"))
        }
        _ => Ok(()),
    }
}
