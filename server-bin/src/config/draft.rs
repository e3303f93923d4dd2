//! A config that a program gives as text, and completes with defaults of its own.

use std::path::Path;

use engine::settings::Settings;

use super::loader::Loader;
use super::{Config, ConfigError, ConfigFile, Origin, working_dir};

pub(crate) struct Draft {
    loader: Loader,
    file: Option<ConfigFile>,
}

impl Draft {
    /// Reads `file`, and then `lines`.
    pub fn read(file: Option<&Path>, lines: &str) -> Result<Self, ConfigError> {
        let working_dir = working_dir()?;
        let mut loader = Loader::new(&working_dir);
        let file = file.map(|file| ConfigFile::new(working_dir.join(file), &working_dir));
        if let Some(file) = &file {
            loader.load_file(file.path(), &Origin::Program)?;
        }
        loader.load_text(Path::new("the config"), lines.as_bytes(), &Origin::Program)?;
        Ok(Self { loader, file })
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.loader.is_given(name)
    }

    pub fn settings(&self) -> &Settings {
        self.loader.settings()
    }

    /// Sets `name`, unless it was given.
    pub fn default_to(&mut self, name: &str, value: impl AsRef<[u8]>) -> Result<(), ConfigError> {
        match self.is_given(name) {
            true => Ok(()),
            false => self.loader.apply(&[name.into(), value.as_ref().into()], &Origin::Program),
        }
    }

    pub fn finish(self) -> Result<Config, ConfigError> {
        self.loader.finish(self.file)
    }
}
