//! The files of a package. Their modes do not depend on the checkout's, or on the umask.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use testbed::workspace_dir;

const ROLES: [&str; 2] = ["server", "sentinel"];
const PROGRAM: &str = "cinnabar-server";

/// A folder in which a package is put together.
pub struct Tree(PathBuf);

impl Tree {
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn program(&self, program: &Path, folder: &str) -> Result<()> {
        self.write(format!("{folder}/{PROGRAM}"), read(program)?, 0o755)?;
        Ok(symlink(PROGRAM, self.0.join(folder).join("cinnabar-sentinel"))?)
    }

    /// Redis's names for the program, which lies at `way` from `folder`.
    pub fn links(&self, folder: &str, way: &str) -> Result<()> {
        for name in ["redis-server", "redis-sentinel", "redis-check-rdb", "redis-check-aof"] {
            symlink(format!("{way}{PROGRAM}"), self.place(format!("{folder}/{name}"))?)?;
        }
        Ok(())
    }

    /// They will hold passwords, so others may not read them.
    pub fn configs(&self, folder: &str) -> Result<()> {
        ROLES.iter().try_for_each(|role| {
            let text = source(format!("packaging/{role}.conf"))?;
            self.write(format!("{folder}/{role}.conf"), text, 0o640)
        })
    }

    /// One for each role, from a template that says `ROLE`.
    pub fn units(&self, folder: &str) -> Result<()> {
        let unit = String::from_utf8(source("packaging/cinnabar.service")?)?;
        ROLES.iter().try_for_each(|role| {
            self.write(
                format!("{folder}/cinnabar-{role}.service"),
                unit.replace("ROLE", role),
                0o644,
            )
        })
    }

    pub fn manual(&self, folder: &str) -> Result<()> {
        let mut left = ["README.md", "CHANGELOG.md", "LICENSE", "docs"].map(PathBuf::from).to_vec();
        while let Some(path) = left.pop() {
            match fs::read_dir(workspace_dir().join(&path)) {
                Ok(entries) => {
                    for entry in entries {
                        left.push(path.join(entry?.file_name()));
                    }
                }
                Err(_) => self.write(Path::new(folder).join(&path), source(&path)?, 0o644)?,
            }
        }
        Ok(())
    }

    pub fn debian_scripts(&self) -> Result<()> {
        for name in ["postinst", "prerm"] {
            self.write(
                format!("DEBIAN/{name}"),
                source(format!("packaging/debian/{name}"))?,
                0o755,
            )?;
        }
        let configs = ROLES.map(|role| format!("/etc/cinnabar/{role}.conf\n"));
        self.write("DEBIAN/conffiles", configs.concat(), 0o644)
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>, mode: u32) -> Result<()> {
        let path = self.place(path)?;
        fs::write(&path, bytes)?;
        Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
    }

    /// Makes the folders above `path`, and gives it in full.
    fn place(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path: PathBuf = self.0.join(path).components().collect();
        fs::create_dir_all(path.parent().context("the path has no folder")?)?;
        for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(&self.0)) {
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        Ok(path)
    }
}

fn source(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    read(&workspace_dir().join(path))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
