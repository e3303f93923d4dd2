//! A disk in memory that does the worst that [the module's assumptions](super) allow.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug};
use std::io::{self, Cursor, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, DiskFile, Source};

/// What goes wrong at a chosen step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// That step fails. If it is a sync, the bytes that it covered never become durable.
    Error,
    /// If that step is an append, it takes half of its bytes.
    ShortWrite,
    /// The next append takes half of its bytes. Then nothing can be appended or created until
    /// [`SimulatedDisk::heal`].
    Full,
    /// That step and all later ones fail, which leaves the disk as it was at that moment.
    Crash,
}

/// A disk for tests. Clones are the same disk.
///
/// Every operation that changes or syncs something is one *step*. To try a fault at every step, run
/// once without one, read [`steps`](Self::steps), and run again on a new disk for each. `.`, `/`
/// and the folder of any file that is [`put`](Self::put) exist from the start.
#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    names: Names,
    durable_names: Names,
    /// Changes of names, each atomic, that no sync of their folder has covered.
    unsynced: Vec<Vec<(PathBuf, Option<Node>)>>,
    locks: BTreeSet<PathBuf>,
    steps: u64,
    planned: BTreeMap<u64, Fault>,
    /// A fault that lasts.
    condition: Option<Fault>,
    filled: bool,
}

type Names = BTreeMap<PathBuf, Node>;

#[derive(Clone)]
enum Node {
    Folder,
    File(Arc<Mutex<Contents>>),
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    /// What the medium holds. It has zeros where a sync failed.
    durable: Vec<u8>,
    /// How many of `bytes` a sync has dealt with.
    clean: usize,
}

impl Node {
    fn durable_file(bytes: Vec<u8>) -> Self {
        let contents = Contents { durable: bytes.clone(), clean: bytes.len(), bytes };
        Self::File(Arc::new(Mutex::new(contents)))
    }
}

impl Contents {
    fn after_power_loss(&self, rng: &mut Rng) -> Vec<u8> {
        if self.durable.len() > self.clean && rng.bool() {
            return self.durable.clone(); // The truncation was lost.
        }
        let dirty = &self.bytes[self.clean..];
        let kept = [0, rng.usize(..=dirty.len()), dirty.len()][rng.usize(..3)];
        let mut bytes = [&self.durable[..self.clean], &dirty[..kept]].concat();
        if rng.bool() {
            bytes.resize(rng.usize(bytes.len()..=self.bytes.len()), 0);
        }
        bytes
    }
}

/// The one spelling of a path, in which `.` and `/` are the empty path.
fn key(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

fn apply(names: &mut Names, change: &[(PathBuf, Option<Node>)]) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), node.clone()),
            None => names.remove(path),
        };
    }
}

fn folder_exists_for(names: &Names, path: &Path) -> bool {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder.is_none_or(|folder| matches!(names.get(folder), Some(Node::Folder)))
}

fn io_error() -> io::Error {
    io::Error::other("Input/output error")
}

fn no_space() -> io::Error {
    io::Error::new(ErrorKind::StorageFull, "No space left on device")
}

impl State {
    /// Counts a step, and says what is wrong with it.
    fn step(&mut self) -> Option<Fault> {
        let planned = self.planned.remove(&self.steps);
        self.steps += 1;
        if self.condition != Some(Fault::Crash)
            && matches!(planned, Some(Fault::Full | Fault::Crash))
        {
            self.condition = planned;
        }
        self.condition.or(planned)
    }

    /// Counts a step that needs no space.
    fn try_step(&mut self) -> io::Result<()> {
        match self.step() {
            Some(Fault::Error | Fault::Crash) => Err(io_error()),
            _ => Ok(()),
        }
    }

    fn file(&self, path: &Path) -> io::Result<Arc<Mutex<Contents>>> {
        match self.names.get(&key(path)) {
            Some(Node::File(contents)) => Ok(Arc::clone(contents)),
            Some(Node::Folder) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn change(&mut self, change: Vec<(PathBuf, Option<Node>)>) -> io::Result<()> {
        if !change.iter().all(|(path, _)| folder_exists_for(&self.names, path)) {
            return Err(ErrorKind::NotFound.into());
        }
        apply(&mut self.names, &change);
        self.unsynced.push(change);
        Ok(())
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        if self.condition == Some(Fault::Full) {
            return Err(no_space());
        }
        self.change(vec![(key(path), Some(node))])
    }
}

impl SimulatedDisk {
    /// An empty disk that works.
    pub fn new() -> Self {
        Self::default()
    }

    /// The steps taken so far, which is the number of the next.
    pub fn steps(&self) -> u64 {
        self.0.lock().steps
    }

    /// Plans a fault for the step of that number.
    pub fn fail_at(&self, step: u64, fault: Fault) {
        self.0.lock().planned.insert(step, fault);
    }

    /// Plans a fault for the next step.
    pub fn fail_next(&self, fault: Fault) {
        let mut state = self.0.lock();
        let step = state.steps;
        state.planned.insert(step, fault);
    }

    /// Ends every fault, and cancels those that are planned.
    pub fn heal(&self) {
        let mut state = self.0.lock();
        (state.condition, state.filled) = (None, false);
        state.planned.clear();
    }

    /// A new disk with what a new process would find now: everything that was written.
    pub fn after_kill(&self) -> Self {
        Self::holding(&self.0.lock().names, |contents| contents.bytes.clone())
    }

    /// A new disk with what a power cut now might leave: all that was synced, and whatever `seed`
    /// chooses of the rest.
    pub fn after_power_loss(&self, seed: u64) -> Self {
        let (state, mut rng) = (self.0.lock(), Rng::with_seed(seed));
        let mut names = state.durable_names.clone();
        state.unsynced.iter().filter(|_| rng.bool()).for_each(|change| apply(&mut names, change));
        Self::holding(&names, |contents| contents.after_power_loss(&mut rng))
    }

    fn holding(old: &Names, mut survives: impl FnMut(&Contents) -> Vec<u8>) -> Self {
        let mut names = Names::new();
        // A folder sorts before what it holds.
        for (path, node) in old {
            if folder_exists_for(&names, path) {
                let node = match node {
                    Node::Folder => Node::Folder,
                    Node::File(contents) => Node::durable_file(survives(&contents.lock())),
                };
                names.insert(path.clone(), node);
            }
        }
        let state = State { durable_names: names.clone(), names, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Places a file, and the folders above it, durably and without a step.
    pub fn put(&self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) {
        let path = key(path.as_ref());
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let mut change: Vec<_> = folders.map(|path| (path.into(), Some(Node::Folder))).collect();
        change.push((path, Some(Node::durable_file(bytes.into()))));
        let mut state = self.0.lock();
        apply(&mut state.names, &change);
        apply(&mut state.durable_names, &change);
    }

    /// The contents of a file, if there is one.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        Some(self.0.lock().file(path.as_ref()).ok()?.lock().bytes.clone())
    }

    /// Every file with its contents. Paths have no leading `./` or `/`.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths: Vec<_> = self.0.lock().names.keys().cloned().collect();
        paths.into_iter().filter_map(|path| Some((path.clone(), self.get(path)?))).collect()
    }

    fn step(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.try_step()?;
        Ok(state)
    }
}

impl Debug for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.files().into_iter().map(|(path, bytes)| (path, bytes.len()));
        f.debug_map().entries(sizes).finish()
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(Cursor::new(self.0.lock().file(path)?.lock().bytes.clone())))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        if let Ok(file) = self.append_to(path) {
            return file.truncate(0).map(|()| file);
        }
        self.step()?.add(path, Node::File(Arc::default()))?;
        self.append_to(path)
    }

    fn append_to(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OpenFile { disk: self.clone(), contents: self.0.lock().file(path)? }))
    }

    fn size(&self, path: &Path) -> io::Result<Option<u64>> {
        Ok(self.0.lock().file(path).ok().map(|contents| contents.lock().bytes.len() as u64))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.step()?;
        let node = Node::File(state.file(from)?);
        // The new name is first, so it is a sync of its folder that makes the change durable.
        state.change(vec![(key(to), Some(node)), (key(from), None)])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.step()?;
        state.file(path)?;
        state.change(vec![(key(path), None)])
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let mut state = self.step()?;
        if state.names.contains_key(&key(path)) { Ok(()) } else { state.add(path, Node::Folder) }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let (state, wanted) = (self.0.lock(), key(folder));
        let inside = state.names.keys().filter(|path| path.parent() == Some(&wanted));
        Ok(inside.filter_map(|path| Some(folder.join(path.file_name()?))).collect())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let (state, folder) = (&mut *self.step()?, key(folder));
        let synced = state.unsynced.extract_if(.., |change| change[0].0.parent() == Some(&folder));
        synced.for_each(|change| apply(&mut state.durable_names, &change));
        Ok(())
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        if !self.0.lock().locks.insert(key(path)) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Held { disk: self.clone(), path: key(path) }))
    }
}

#[derive(Debug)]
struct Held {
    disk: SimulatedDisk,
    path: PathBuf,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.disk.0.lock().locks.remove(&self.path);
    }
}

struct OpenFile {
    disk: SimulatedDisk,
    contents: Arc<Mutex<Contents>>,
}

impl Debug for OpenFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenFile").finish_non_exhaustive()
    }
}

impl DiskFile for OpenFile {
    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.disk.0.lock();
        let taken = match state.step() {
            None => bytes.len(),
            Some(Fault::Error | Fault::Crash) => return Err(io_error()),
            Some(Fault::Full) if std::mem::replace(&mut state.filled, true) => {
                return Err(no_space());
            }
            Some(Fault::Full | Fault::ShortWrite) => bytes.len().div_ceil(2),
        };
        self.contents.lock().bytes.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let _state = self.disk.step()?;
        let mut contents = self.contents.lock();
        contents.bytes.truncate(len as usize);
        contents.clean = contents.clean.min(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let Contents { bytes, durable, clean } = &mut *self.contents.lock();
        let fault = state.step();
        if fault == Some(Fault::Crash) {
            return Err(io_error());
        }
        durable.truncate(*clean);
        let dirty = &bytes[std::mem::replace(clean, bytes.len())..];
        if fault == Some(Fault::Error) {
            durable.resize(bytes.len(), 0);
            return Err(io_error());
        }
        durable.extend_from_slice(dirty);
        Ok(())
    }
}
