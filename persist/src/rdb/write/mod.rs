//! Writing a file.

mod filter;
mod output;
mod stream;
mod value;

use std::io::{self, BufWriter, Write};

use crc_fast::Digest;
use output::put_number;
use store_core::{Collection, DbIndex, Entry};
pub use value::Encoder;

use super::format::opcode;
use super::{Usage, Version, checksum};

/// Small enough to be still in the cache when it is summed and written.
const BUFFER_BYTES: usize = 256 << 10;

/// How to write a file.
#[derive(Debug, Clone, Copy)]
pub struct WriteOptions {
    /// Whether to compress the strings that gain by it (`rdbcompression`).
    pub compression: bool,
    /// Whether to end with a checksum, or with zeros in its place (`rdbchecksum`).
    pub checksum: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { compression: true, checksum: true }
    }
}

/// Writes a file through a buffer of its own, however large its values are. The file is whole only
/// after [`Self::finish`], and is of no use after an error.
pub struct Writer<W: Write> {
    out: BufWriter<Summed<W>>,
    encoder: Encoder,
    version: Version,
    db: Option<DbIndex>,
}

impl<W: Write> Writer<W> {
    /// Starts a file in `version`, or in the nearest that is ever written.
    pub fn new(out: W, version: Version, options: WriteOptions) -> io::Result<Self> {
        let mut encoder = Encoder::new(options.compression);
        encoder.is_for_valkey = version == Version::VALKEY;
        let (header, version) = match version.clamp(Version::BASE, Version::NEWEST) {
            _ if encoder.is_for_valkey => {
                (format!("VALKEY{:03}", version.number()), Version::FIELD_DEADLINES)
            }
            version => (format!("REDIS{:04}", version.number()), version),
        };
        let summed = Summed { out, digest: options.checksum.then(checksum::start) };
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, summed);
        out.write_all(header.as_bytes())?;
        Ok(Self { out, encoder, version, db: None })
    }

    /// Writes a fact about the file or its server, such as `redis-ver` or `ctime`.
    pub fn aux(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> io::Result<()> {
        self.encoder.aux(name.as_ref(), value.as_ref(), &mut self.out)
    }

    /// Writes the code of a function library.
    pub fn library(&mut self, code: &[u8]) -> io::Result<()> {
        self.encoder.library(code, &mut self.out)
    }

    /// Says how many keys `db` has, and how many of them have a deadline, so that Redis can size
    /// its tables. It is optional.
    pub fn db_sizes(&mut self, db: DbIndex, keys: u64, expiring: u64) -> io::Result<()> {
        self.select(db)?;
        self.out.write_all(&[opcode::DB_SIZES])?;
        put_number(&mut self.out, keys)?;
        put_number(&mut self.out, expiring)
    }

    /// Writes a key. Databases may come in any order. It is an error if the entry needs a newer
    /// version than the file has.
    #[inline]
    pub fn entry(&mut self, db: DbIndex, entry: &Entry, usage: Option<Usage>) -> io::Result<()> {
        self.admit(db, Version::needed_by(entry))?;
        self.encoder.entry(entry, usage, &mut self.out)
    }

    /// Like [`Self::entry`], for a huge collection of a snapshot.
    pub fn collection(
        &mut self,
        db: DbIndex,
        collection: Collection,
        usage: Option<Usage>,
    ) -> io::Result<()> {
        self.admit(db, Version::needed_by_collection(&collection))?;
        self.encoder.collection(collection, usage, &mut self.out)
    }

    /// Writes keys of `db` that [`Encoder::entry`] has encoded, none of which may need a newer
    /// version than the file has.
    pub fn encoded(&mut self, db: DbIndex, records: &[u8]) -> io::Result<()> {
        self.select(db)?;
        self.out.write_all(records)
    }

    /// The output, which lacks what is still in the buffer.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out.get_mut().out
    }

    /// Ends the file, and gives the output back, not yet flushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(&[opcode::END])?;
        let Summed { mut out, digest } = self.out.into_inner()?;
        out.write_all(&digest.map_or(checksum::ABSENT, |digest| digest.finalize()).to_le_bytes())?;
        Ok(out)
    }

    #[inline]
    fn admit(&mut self, db: DbIndex, needed: Version) -> io::Result<()> {
        if needed > self.version {
            let problem = "a key needs a newer RDB version than the file has";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        self.select(db)
    }

    #[inline]
    fn select(&mut self, db: DbIndex) -> io::Result<()> {
        if self.db.replace(db) == Some(db) {
            return Ok(());
        }
        self.out.write_all(&[opcode::SELECT])?;
        put_number(&mut self.out, db.into())
    }
}

/// Sums what passes through it.
struct Summed<W> {
    out: W,
    digest: Option<Digest>,
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.out.write(&bytes[..bytes.len().min(BUFFER_BYTES)])?;
        if let Some(digest) = &mut self.digest {
            digest.update(&bytes[..len]);
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
