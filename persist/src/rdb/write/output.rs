//! Writing the lengths and strings of which all else is made.

use std::io::{Result, Write};

use store_core::stream::StreamId;
use store_core::{Element, Millis};

use crate::rdb::format::prefix;
use crate::rdb::lzf::{Compressor, MAX_PIECE_BYTES};

/// A shorter string seldom gains more than its two lengths cost.
const COMPRESSED_MIN_BYTES: usize = 32;

/// Writes a number in the form of a length.
#[inline]
pub fn put_number(out: &mut impl Write, number: u64) -> Result<()> {
    match number {
        ..0x40 => out.write_all(&[number as u8]),
        0x40..0x4000 => out.write_all(&[prefix::LENGTH_14 | (number >> 8) as u8, number as u8]),
        0x4000..=0xffff_ffff => put_prefixed(out, prefix::LENGTH_32, (number as u32).to_be_bytes()),
        _ => put_prefixed(out, prefix::LENGTH_64, number.to_be_bytes()),
    }
}

#[inline]
pub fn put_prefixed<const N: usize>(out: &mut impl Write, first: u8, rest: [u8; N]) -> Result<()> {
    out.write_all(&[first])?;
    out.write_all(&rest)
}

/// Compresses strings, with buffers that outlast them.
#[derive(Debug, Default)]
pub struct Compression {
    compressor: Compressor,
    compressed: Vec<u8>,
}

impl Compression {
    pub fn buffer_bytes(&self) -> usize {
        self.compressed.capacity()
    }

    #[inline]
    fn of(&mut self, piece: &[u8]) -> &[u8] {
        self.compressed.clear();
        self.compressor.compress(piece, &mut self.compressed);
        &self.compressed
    }
}

pub struct Output<'a, W> {
    pub out: &'a mut W,
    pub compression: Option<&'a mut Compression>,
}

impl<W: Write> Output<'_, W> {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes)
    }

    #[inline]
    pub fn number(&mut self, number: u64) -> Result<()> {
        put_number(self.out, number)
    }

    #[inline]
    pub fn count(&mut self, count: usize) -> Result<()> {
        self.number(count as u64)
    }

    pub fn time(&mut self, time: Millis) -> Result<()> {
        self.bytes(&time.0.to_le_bytes())
    }

    /// A stream id as two numbers.
    pub fn id(&mut self, id: StreamId) -> Result<()> {
        self.number(id.ms)?;
        self.number(id.seq)
    }

    /// A stream id as 16 bytes.
    pub fn raw_id(&mut self, id: StreamId) -> Result<()> {
        self.bytes([id.ms, id.seq].map(u64::to_be_bytes).as_flattened())
    }

    /// A string, in its shortest form.
    #[inline]
    pub fn string(&mut self, text: &[u8]) -> Result<()> {
        self.element(text.into())
    }

    #[inline]
    pub fn element(&mut self, element: Element<'_>) -> Result<()> {
        let value = match element {
            Element::Bytes(bytes) => return self.blob(bytes),
            Element::Int(value) => value,
        };
        if let Ok(value) = i8::try_from(value) {
            put_prefixed(self.out, prefix::INT_8, value.to_le_bytes())
        } else if let Ok(value) = i16::try_from(value) {
            put_prefixed(self.out, prefix::INT_16, value.to_le_bytes())
        } else if let Ok(value) = i32::try_from(value) {
            put_prefixed(self.out, prefix::INT_32, value.to_le_bytes())
        } else {
            element.with_text(|digits| self.plain(digits))
        }
    }

    /// A string that is no integer.
    #[inline]
    pub fn blob(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(compression) = &mut self.compression else { return self.plain(bytes) };
        match bytes.len() {
            ..COMPRESSED_MIN_BYTES => self.plain(bytes),
            len @ ..=MAX_PIECE_BYTES => match compression.of(bytes) {
                compressed if pays(compressed.len(), len) => {
                    put_compressed_header(self.out, compressed.len(), len)?;
                    self.out.write_all(compressed)
                }
                _ => self.plain(bytes),
            },
            len => self.long_blob(len, bytes.chunks(MAX_PIECE_BYTES)),
        }
    }

    /// A string of `len` bytes, in `pieces` of at most [`MAX_PIECE_BYTES`]. Its compressed length
    /// comes first, so it is compressed twice rather than held.
    pub fn long_blob(
        &mut self,
        len: usize,
        mut pieces: impl Iterator<Item = impl AsRef<[u8]>> + Clone,
    ) -> Result<()> {
        if let Some(compression) = &mut self.compression {
            let compressed = pieces.clone().map(|it| compression.of(it.as_ref()).len()).sum();
            if pays(compressed, len) {
                put_compressed_header(self.out, compressed, len)?;
                return pieces.try_for_each(|it| self.out.write_all(compression.of(it.as_ref())));
            }
        }
        self.count(len)?;
        pieces.try_for_each(|piece| self.bytes(piece.as_ref()))
    }

    #[inline]
    fn plain(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes.len())?;
        self.bytes(bytes)
    }
}

/// Whether the saving is worth decompressing for. Readers limit how far a string may expand.
#[inline]
fn pays(compressed_len: usize, len: usize) -> bool {
    compressed_len + 4 + len / 16 <= len && i32::try_from(len).is_ok()
}

#[inline]
fn put_compressed_header(out: &mut impl Write, compressed_len: usize, len: usize) -> Result<()> {
    out.write_all(&[prefix::LZF])?;
    put_number(out, compressed_len as u64)?;
    put_number(out, len as u64)
}
