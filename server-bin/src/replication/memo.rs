//! The file in which a node under arbiters remembers its term, and what its AOF can be trusted for.
//!
//! It is one line: the node's [`Memo`], its [`Trust`], and the system's boot id.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use engine::settings::{AppendFsync, Settings};
use engine::{Engine, Position, Source};
use persist::disk::{self, RealDisk};
use replication::in_sync::{Holding, Memo};

/// What the AOF keeps every acknowledged write through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Trust {
    Nothing,
    Crash,
    PowerCut,
}

impl Trust {
    fn name(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Crash => "crash",
            Self::PowerCut => "power-cut",
        }
    }

    fn by(settings: &Settings) -> Self {
        match settings.appendfsync {
            _ if !settings.appendonly || settings.replica_ignore_disk_write_errors => Self::Nothing,
            AppendFsync::Always if !settings.no_appendfsync_on_rewrite => Self::PowerCut,
            _ => Self::Crash,
        }
    }
}

pub struct MemoFile {
    path: PathBuf,
    /// Of an AOF that is whole.
    trust: Trust,
    /// Replies up to here may have left before the AOF was waited for.
    unawaited_until: Option<Position>,
    saved: Option<(Memo, Trust)>,
}

impl MemoFile {
    pub fn new(settings: &Settings) -> Self {
        let path = path(settings);
        Self { path, trust: Trust::by(settings), unawaited_until: None, saved: None }
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.trust = Trust::by(settings);
        let old = std::mem::replace(&mut self.path, path(settings));
        if old != self.path && self.saved.take().is_some() {
            // It would go on vouching for files that are no longer kept up.
            _ = fs::remove_file(old);
        }
    }

    /// Says how far the journal has got. Call it now and then.
    pub fn note_position(&mut self, position: Position) {
        self.unawaited_until.get_or_insert(position);
    }

    /// What was saved, if anything, and how complete that shows the loaded data to be. `fresh` stands
    /// in for a file that cannot be read.
    pub fn read(&mut self, source: Source, fresh: Memo) -> (Option<Memo>, Holding) {
        self.unawaited_until = Some(Position(0));
        let at_least = match source {
            Source::Nothing => Holding::Nothing,
            Source::Rdb => Holding::Snapshot,
            Source::Aof | Source::ClosedAof => Holding::Log,
        };
        let text = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return (None, at_least),
            text => text.unwrap_or_default(),
        };
        let mut words = text.split_whitespace();
        let Some(memo) = words.next().and_then(Memo::parse) else {
            tracing::warn!("{:?} cannot be read, so this node is no member of its set", self.path);
            return (Some(Memo { is_bound: true, ..fresh }), at_least);
        };
        let (trust, boot) = (words.next().unwrap_or_default(), words.next());
        let has_kept_power = source == Source::ClosedAof || boot.is_some_and(|it| it == boot_id());
        let is_complete = at_least == Holding::Log
            && (trust == Trust::PowerCut.name()
                || (trust == Trust::Crash.name() && has_kept_power));
        (Some(memo), if is_complete { Holding::Everything } else { at_least })
    }

    /// Saves any change, and blocks until it is on disk. A node that has never had arbiters has no file.
    /// Says whether there was a change.
    pub fn keep(&mut self, memo: Memo, engine: &Engine) -> bool {
        let in_aof = engine.aof_position();
        self.unawaited_until.take_if(|_| in_aof.is_none());
        if memo.term == 0 && !memo.is_bound && self.saved.is_none() {
            return false;
        }
        let is_whole = self.unawaited_until.is_some() && in_aof >= self.unawaited_until;
        let trust = if is_whole { self.trust } else { Trust::Nothing };
        if self.saved.replace((memo, trust)) == Some((memo, trust)) {
            return false;
        }
        let line = format!("{memo} {} {}\n", trust.name(), boot_id());
        if let Err(error) = disk::replace(&RealDisk, &self.path, line.as_bytes()) {
            tracing::warn!(
                "cannot write {:?}, so a restart of this node may lose writes: {error}",
                self.path
            );
            // The old one may vouch for files that are no longer complete.
            _ = fs::remove_file(&self.path);
        }
        true
    }
}

/// Servers that keep no data on disk may share a folder, so the name has the port.
fn path(settings: &Settings) -> PathBuf {
    settings.dir.join(format!("in-sync-{}.state", settings.main_port()))
}

/// It is empty where the system has none.
fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

#[cfg(test)]
mod tests {
    use replication::in_sync::Run;

    use super::*;

    #[test]
    fn files_are_complete_only_if_the_aof_was_trusted_through_what_has_happened() {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings::default();
        settings.dir = folder.path().into();
        let mut file = MemoFile::new(&settings);
        let fresh = Memo { run: Run(1), term: 0, is_bound: false };
        assert_eq!(file.read(Source::Aof, fresh), (None, Holding::Log));

        let (memo, this_boot) = (Memo { run: Run(2), term: 5, is_bound: true }, boot_id());
        let same_boot = if this_boot.is_empty() { Holding::Log } else { Holding::Everything };
        for (trust, boot, source, holding) in [
            ("crash", &*this_boot, Source::Aof, same_boot),
            ("crash", "earlier", Source::Aof, Holding::Log),
            ("crash", "earlier", Source::ClosedAof, Holding::Everything),
            ("power-cut", "earlier", Source::Aof, Holding::Everything),
            ("power-cut", &this_boot, Source::Rdb, Holding::Snapshot),
            ("power-cut", &this_boot, Source::Nothing, Holding::Nothing),
            ("nothing", &this_boot, Source::ClosedAof, Holding::Log),
        ] {
            fs::write(&file.path, format!("{memo} {trust} {boot}\r\n")).unwrap();
            assert_eq!(file.read(source, fresh), (Some(memo), holding), "{trust} {source:?}");
        }
        fs::write(&file.path, b"\xff").unwrap();
        let bound = Memo { is_bound: true, ..fresh };
        assert_eq!(file.read(Source::Aof, fresh), (Some(bound), Holding::Log));
    }
}
