//! The payloads of `DUMP` and `FUNCTION DUMP`: a value or some libraries, a version and a checksum.

use std::cell::Cell;

use store_core::{Entry, Millis, Stamp};

use super::error::{Error, Fault, Result, require};
use super::format::opcode;
use super::read::{Decoder, Limits, Slice, Source};
use super::{Encoder, Version, checksum};

const CANNOT_FAIL: &str = "a vector takes all that is written";

/// The payload that stands for the value of `entry`, in the oldest version that can hold it.
pub fn dump(entry: &Entry, compression: bool) -> Vec<u8> {
    /// Saves most payloads from growing.
    const FIRST_BYTES: usize = 512;
    const KEPT_BUFFER_BYTES: usize = 64 * 1024;
    thread_local! {
        /// With compression or without. Setting one up costs more than a small value does.
        static SPARE: [Cell<Option<Encoder>>; 2] = const { [const { Cell::new(None) }; 2] };
    }

    let mut payload = Vec::with_capacity(FIRST_BYTES);
    SPARE.with(|spares| {
        let spare = &spares[usize::from(compression)];
        let mut encoder = spare.take().unwrap_or_else(|| Encoder::new(compression));
        encoder.keyless(entry, &mut payload).expect(CANNOT_FAIL);
        spare.set((encoder.buffer_bytes() <= KEPT_BUFFER_BYTES).then_some(encoder));
    });
    seal(payload, Version::needed_by(entry))
}

/// The payload that stands for function libraries, given the code of each.
pub fn dump_libraries(
    libraries: impl IntoIterator<Item = impl AsRef<[u8]>>,
    compression: bool,
) -> Vec<u8> {
    let (mut payload, mut encoder) = (Vec::new(), Encoder::new(compression));
    for code in libraries {
        encoder.library(code.as_ref(), &mut payload).expect(CANNOT_FAIL);
    }
    seal(payload, Version::BASE)
}

fn seal(mut payload: Vec<u8>, version: Version) -> Vec<u8> {
    payload.extend(version.number().to_le_bytes());
    payload.extend(checksum::of(&payload).to_le_bytes());
    payload
}

/// A payload whose version and checksum are in order.
#[derive(Debug, Clone, Copy)]
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
}

impl<'a> Payload<'a> {
    /// Checks the version and the checksum of `bytes`.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (summed, sum) = bytes.split_last_chunk().ok_or(Fault::Truncated)?;
        let (body, version) = summed.split_last_chunk().ok_or(Fault::Truncated)?;
        let version = Version::new(u16::from_le_bytes(*version))?;
        checksum::verify(*sum, checksum::of(summed))?;
        Ok(Self { body, version })
    }

    /// The value of a `DUMP` payload, in an entry.
    pub fn entry(
        self,
        key: &[u8],
        deadline: Option<Millis>,
        stamp: Stamp,
        limits: Limits,
    ) -> Result<Entry, Error> {
        let decode = || {
            let mut source = Slice::new(self.body, 0);
            let mut decoder = Decoder::new(self.version, limits);
            let value =
                decoder.keyless(&mut source)?.ok_or(Fault::Damaged("the value is empty"))?;
            let entry = Entry::new(key, value, deadline, stamp);
            require(source.is_empty(), "something follows the value")?;
            Ok(entry)
        };
        decode().map_err(|fault| Error { offset: 0, key: Some(key.to_vec()), fault })
    }

    /// The code of each library in a `FUNCTION DUMP` payload.
    pub fn libraries(self) -> Result<Vec<Vec<u8>>, Error> {
        let (mut source, mut libraries) = (Slice::new(self.body, 0), Vec::new());
        while !source.is_empty() {
            let offset = source.offset();
            let code = source.byte().and_then(|first| match first {
                opcode::LIBRARY => source.owned_string(),
                opcode::DRAFT_LIBRARY => Err(super::read::draft_library()),
                _ => Err(Fault::Damaged("this is not a function library")),
            });
            libraries.push(code.map_err(|fault| fault.at(offset))?);
        }
        Ok(libraries)
    }
}
