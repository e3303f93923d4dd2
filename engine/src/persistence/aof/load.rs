//! Loading the files of an AOF: an RDB on all cores, and commands on two, one reading ahead.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use persist::aof::{Aof, Chunk, CommandReader, Ending, Extent, starts_with_rdb};
use persist::disk::{Disk, Source};

use super::AofState;
use crate::exec::Replay;
use crate::persistence::startup::READ_BUFFER_BYTES;
use crate::persistence::{LoadOptions, StartError, delay_for_tests};
use crate::{CmdError, Engine};

const CHUNKS_AHEAD: usize = 4;
/// How many skipped commands are logged one by one.
const LOGGED_FAILURES: usize = 100;

/// Why the commands of a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// No crash explains what is there.
    #[error("it is damaged at offset {0}: {1}; `server-bin check` can copy the part before that")]
    Damaged(u64, String),
    /// It is cut short, and is not the file that was being written.
    #[error("it is cut short at offset {0}, though a later file follows it")]
    CutEarly(u64),
    /// It is cut short, which the settings do not accept.
    #[error("it is cut short at offset {0}; set `aof-load-truncated yes` to load the part before")]
    Cut(u64),
    /// It uses a database that the settings do not allow.
    #[error("the SELECT at offset {0} fails; `databases` may be too low")]
    Database(u64),
    /// A command got an error.
    #[error(
        "the command at offset {0} fails: {1:?}; set `aof-skip-failed-commands yes` to do without it"
    )]
    Command(u64, CmdError),
}

/// The files of an AOF, open, so that a rewrite cannot take them away.
pub struct Parts(Vec<(PathBuf, Box<dyn Source>)>);

impl Parts {
    pub fn open(engine: &Engine, disk: &dyn Disk, files: &Aof) -> Result<Self, StartError> {
        let (mut parts, mut total_bytes) = (Vec::new(), 0);
        for path in files.files() {
            let unreadable = |error| StartError::Io(path.clone(), error);
            total_bytes += disk.size(&path).map_err(unreadable)?.unwrap_or(0);
            parts.push((path.clone(), disk.open(&path).map_err(unreadable)?));
        }
        engine.persistence.loads.expect_bytes(total_bytes);
        Ok(Self(parts))
    }

    /// Adds their contents to `engine`, and gives the extent of the last if its end was left out.
    /// The caller holds no shard, and says whether it has closed the gate.
    pub fn load(self, engine: &Engine, is_inside_gate: bool) -> Result<Option<Extent>, StartError> {
        let (settings, count) = (engine.settings(), self.0.len());
        let mut loader = Loader { engine, is_inside_gate, failures: 0 };
        let mut tail = None;
        for (index, (path, source)) in self.0.into_iter().enumerate() {
            let extent = loader.load_file(&path, source, index > 0)?;
            let (is_last, at) = (index + 1 == count, extent.valid_len);
            let may_go = extent.file_len - at <= settings.aof_load_corrupt_tail_max_size as u64;
            let fault = match extent.ending.clone() {
                Ending::Whole => continue,
                Ending::Cut if !is_last => ReplayError::CutEarly(at),
                Ending::Cut if !settings.aof_load_truncated && !may_go => ReplayError::Cut(at),
                Ending::Damaged { offset, reason } if !is_last || !may_go => {
                    ReplayError::Damaged(offset, reason)
                }
                _ => {
                    tail = Some(extent);
                    continue;
                }
            };
            return Err(StartError::Replay(path, fault));
        }
        if loader.failures > 0 {
            tracing::warn!("{} commands of the AOF failed, and were skipped", loader.failures);
        }
        Ok(tail)
    }
}

struct Loader<'a> {
    engine: &'a Engine,
    is_inside_gate: bool,
    failures: usize,
}

impl Loader<'_> {
    fn load_file(
        &mut self,
        path: &Path,
        mut source: Box<dyn Source>,
        merges: bool,
    ) -> Result<Extent, StartError> {
        let unreadable = |error| StartError::Io(path.into(), error);
        let mut done = 0;
        if starts_with_rdb(&mut source).map_err(unreadable)? {
            let input = BufReader::with_capacity(READ_BUFFER_BYTES, &mut source);
            let loaded = self.engine.read_rdb(input, LoadOptions { keeps_expired: true, merges });
            let installed = loaded.and_then(|loaded| {
                done = loaded.bytes;
                loaded.install(self.engine)
            });
            installed.map_err(|error| StartError::Load(path.into(), error))?;
        }
        let mut reader = CommandReader::new(source, done).map_err(unreadable)?;
        let mut replay = Replay::new(self.engine);
        thread::scope(|scope| {
            let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
            let read_ahead = move || -> io::Result<Extent> {
                while let Some(chunk) = reader.next_chunk()? {
                    sender.send(chunk).or(Err(io::ErrorKind::BrokenPipe))?;
                }
                reader.finish()
            };
            let thread = thread::Builder::new().name("load".into());
            let reading = thread.spawn_scoped(scope, read_ahead).map_err(unreadable)?;
            for chunk in chunks {
                let replayed = self.replay(&mut replay, &chunk, path);
                replayed.map_err(|error| StartError::Replay(path.into(), error))?;
                self.engine.note_loaded(chunk.end() - std::mem::replace(&mut done, chunk.end()));
            }
            reading.join().expect("a panic aborts").map_err(unreadable)
        })
    }

    fn replay(
        &mut self,
        replay: &mut Replay,
        chunk: &Chunk,
        path: &Path,
    ) -> Result<(), ReplayError> {
        let (engine, settings) = (self.engine, self.engine.settings());
        chunk.commands().for_each(|_| delay_for_tests(settings.key_load_delay));
        let _everything = (!self.is_inside_gate).then(|| engine.gate.exclusive());
        replay.run(engine, chunk.commands().map(|command| command.words()), |index, error| {
            let command = chunk.commands().nth(index).expect("it has just been run");
            // Without its `SELECT`, every later command would change the wrong database.
            let is_select =
                command.words().take(1).all(|name| name.eq_ignore_ascii_case(b"select"));
            if is_select {
                return Err(ReplayError::Database(command.offset));
            } else if !settings.aof_skip_failed_commands {
                return Err(ReplayError::Command(command.offset, error));
            }
            self.failures += 1;
            if self.failures <= LOGGED_FAILURES {
                tracing::warn!("skipping offset {} of {path:?}: {error:?}", command.offset);
            }
            Ok(())
        })
    }
}

impl AofState {
    /// Loads the files at start-up, and goes on from them. Until all is loaded, none is changed.
    pub(in crate::persistence) fn recover_data(
        &self,
        engine: &Engine,
        disk: &dyn Disk,
    ) -> Result<(), StartError> {
        let single = engine.settings().aof_location().single_file();
        if matches!(disk.size(&single), Ok(Some(_))) && !self.files().files().contains(&single) {
            tracing::warn!("{single:?} is not loaded, since the manifest does not list it");
        }
        if let Some(extent) = Parts::open(engine, disk, self.files())?.load(engine, false)? {
            let side_file = self.files().set_aside(extent.valid_len)?;
            let cause = match extent.ending {
                Ending::Damaged { reason, .. } => reason,
                _ => "they were not written to the end".into(),
            };
            let bytes = extent.file_len - extent.valid_len;
            tracing::warn!("the last {bytes} bytes of the AOF are now in {side_file:?}: {cause}");
        }
        Ok(self.resume(engine)?)
    }
}
