//! Reading a file. One thread *skims* it, finding where records end and cutting them into batches,
//! which leaves nearly all the work to whichever threads decode those.

mod batch;
mod filter;
mod head;
mod skip;
mod source;
mod stream;
mod value;
mod window;

use std::io::BufRead;

pub use batch::{Batch, Record, Records};
use head::Head;
pub(super) use source::{Slice, Source};
use store_core::{DbIndex, Millis, Tracking};
pub(super) use value::Decoder;
pub use value::Limits;
use window::Window;

use super::error::{Error, Fault, Result};
use super::format::{HEADER_BYTES, module, opcode};
use super::{Version, checksum};

/// A batch ends with the record that takes it past this.
const BATCH_BYTES: u64 = 128 << 10;
/// A record that would take a batch past this is decoded straight from the input.
const MAX_BATCH_BYTES: usize = 8 << 20;

/// How to read a file.
#[derive(Debug, Clone, Copy)]
pub struct ReadOptions {
    /// The settings that shape values.
    pub limits: Limits,
    /// The time, for the stamps of entries. Nothing is left out for having expired.
    pub now: Millis,
    /// What those stamps record.
    pub tracking: Tracking,
    /// Whether a wrong checksum is an error (`rdbchecksum`).
    pub checksum: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            now: Millis(0),
            tracking: Tracking::default(),
            checksum: true,
        }
    }
}

/// A part of a file.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every part is a batch")]
pub enum Part {
    /// A fact about the file or its server, such as `redis-ver`, `ctime` or `repl-id`.
    Aux {
        /// What it is about.
        name: Vec<u8>,
        /// What it says.
        value: Vec<u8>,
    },
    /// The code of a function library.
    Library(Vec<u8>),
    /// Some keys.
    Keys(Batch),
}

/// Reads a file, as an iterator of its [`Part`]s.
///
/// The checksum comes last, so nothing is known to be right until the iterator has ended with no
/// error. The input is then right after the file, where an AOF's commands may follow. It goes on
/// after an error only if that is a [`Fault::Unsupported`] whose end it could find.
///
/// Whether a key is repeated is for the caller to see.
pub struct Reader<R> {
    window: Window<R>,
    decoder: Decoder,
    options: ReadOptions,
    db: DbIndex,
    has_stopped: bool,
    has_reached_the_end: bool,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header. A buffer of 64 KB or more suits `input`.
    pub fn new(input: R, options: ReadOptions) -> Result<Self, Error> {
        let mut window = Window::new(input);
        let version = window.take(HEADER_BYTES).and_then(Version::of_header);
        let decoder = Decoder::new(version.map_err(|fault| fault.at(0))?, options.limits);
        Ok(Self { window, decoder, options, db: 0, has_stopped: false, has_reached_the_end: false })
    }

    /// The file's version.
    pub fn version(&self) -> Version {
        self.decoder.version
    }

    /// How many bytes the parts so far took. At the end, that is the length of the file.
    pub fn offset(&self) -> u64 {
        self.window.offset()
    }

    /// Whether the last byte of the file has been read, even if its checksum was then wrong.
    pub fn has_reached_the_end(&self) -> bool {
        self.has_reached_the_end
    }

    /// Cuts off the records that come next, up to one that cannot be in a batch.
    fn cut(&mut self) -> Result<Option<Batch>, Error> {
        let (start, db, version) = (self.offset(), self.db, self.version());
        let mut end = start;
        self.window.hold(MAX_BATCH_BYTES);
        while end - start < BATCH_BYTES {
            match skim(&mut self.window, version) {
                Ok(Head::Key(_) | Head::Sizes) => {}
                Ok(Head::Select(db)) => self.db = db,
                Err(fault @ Fault::Io(_)) => return Err(fault.at(end)),
                // Decoding it will say what is wrong, unless it is only large.
                Ok(Head::Other(_)) | Err(_) => break,
            }
            end = self.offset();
        }
        let bytes = self.window.release(end).to_vec();
        Ok((end > start).then(|| Batch::undecoded(bytes, start, db, version, self.options)))
    }

    /// Decodes the next record here and now.
    fn decode(&mut self) -> Result<Option<Part>, Error> {
        let (offset, version) = (self.offset(), self.version());
        let head = match Head::read(&mut self.window, version).map_err(|fault| fault.at(offset))? {
            Head::Key(head) => head,
            Head::Other(first) => return self.keyless(first).map_err(|fault| fault.at(offset)),
            Head::Sizes => return Ok(None),
            Head::Select(db) => {
                self.db = db;
                return Ok(None);
            }
        };
        let entry = self.decoder.entry(&mut self.window, &head, offset, &self.options)?;
        let (db, usage, len) = (self.db, head.usage, self.offset() - offset);
        let record = entry.map(|entry| Record { db, entry, usage, offset, len });
        Ok(record.map(|record| Part::Keys(Batch::decoded(record, version, self.options))))
    }

    fn keyless(&mut self, first: u8) -> Result<Option<Part>> {
        let window = &mut self.window;
        match first {
            opcode::AUX => {
                Ok(Some(Part::Aux { name: window.owned_string()?, value: window.owned_string()? }))
            }
            opcode::LIBRARY => Ok(Some(Part::Library(window.owned_string()?))),
            opcode::MODULE_AUX => {
                let module = module::describe(window.number()?);
                skip::skip_module_items(window)?;
                Err(Fault::Unsupported(format!("data outside any key of {module}")))
            }
            opcode::END => self.end().map(|()| None),
            _ => {
                self.has_stopped = true;
                Err(match first {
                    opcode::DRAFT_LIBRARY => draft_library(),
                    _ => Fault::Unsupported("an unfinished import of Valkey's slots".into()),
                })
            }
        }
    }

    fn end(&mut self) -> Result<()> {
        self.has_stopped = true;
        let actual = self.window.checksum();
        let stored = self.version().has_checksum().then(|| self.window.array()).transpose()?;
        self.has_reached_the_end = true;
        self.window.close();
        stored.filter(|_| self.options.checksum).map_or(Ok(()), |it| checksum::verify(it, actual))
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Part, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_stopped {
            let part = self.cut().and_then(|batch| match batch {
                Some(batch) => Ok(Some(Part::Keys(batch))),
                None => self.decode(),
            });
            if let Err(error) = &part {
                self.has_stopped |= !matches!(error.fault, Fault::Unsupported(_));
            }
            if let Some(part) = part.transpose() {
                return Some(part);
            }
        }
        None
    }
}

/// Passes a record, or only the opcode of a [`Head::Other`].
#[inline]
fn skim(source: &mut impl Source, version: Version) -> Result<Head> {
    let head = Head::read(source, version)?;
    if let Head::Key(key) = &head {
        source.skip_string()?;
        skip::skip_value(source, key.kind, version)?;
    }
    Ok(head)
}

pub(super) fn draft_library() -> Fault {
    Fault::Unsupported("a function library from a Redis 7.0 release candidate".into())
}
