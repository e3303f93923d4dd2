//! The file in which one command leaves the running topology to the next.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use testbed::target_dir;

use super::process::Process;

/// The servers that `up` started. It is locked while it is open.
pub struct Roster {
    file: File,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub address: SocketAddr,
    pub process: Process,
    pub dir: PathBuf,
}

impl Roster {
    pub fn open() -> Result<Self> {
        fs::create_dir_all(target_dir())?;
        let path = target_dir().join("topology");
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        file.lock()?;
        let members: Option<_> = io::read_to_string(&file)?.lines().map(Member::parse).collect();
        Ok(Self {
            file,
            members: members.with_context(|| format!("{} is damaged", path.display()))?,
        })
    }

    /// Like [`Self::open`], but fails if there are no members.
    pub fn of_topology() -> Result<Self> {
        let roster = Self::open()?;
        ensure!(
            !roster.members.is_empty(),
            "nothing is up; start a topology with `cargo xtask up`"
        );
        Ok(roster)
    }

    pub fn save(&mut self) -> Result<()> {
        let line = |Member { name, address, process, dir }: &Member| {
            format!("{name} {address} {} {} {}\n", process.id, process.birth, dir.display())
        };
        self.file.set_len(0)?;
        self.file.rewind()?;
        Ok(self.file.write_all(self.members.iter().map(line).collect::<String>().as_bytes())?)
    }
}

impl Member {
    fn parse(line: &str) -> Option<Self> {
        let [name, address, id, birth, dir] = line.splitn(5, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let process = Process { id: id.parse().ok()?, birth: birth.into() };
        Some(Self { name: name.into(), address: address.parse().ok()?, process, dir: dir.into() })
    }
}
