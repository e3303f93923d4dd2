//! Where bytes come from, and the lengths and strings of which all else is made.

use std::borrow::Cow;
use std::io::Write;

use store_core::stream::StreamId;
use store_core::{Element, Millis, short};

use crate::rdb::error::{Fault, Result, require};
use crate::rdb::format::prefix;
use crate::rdb::lzf;
use crate::rdb::packed::signed;

/// A longer string is taken in pieces, so that a stream's buffer need not hold it too.
const PIECE_BYTES: usize = 1 << 20;
/// What an entry can hold as a key or an element, with room for its own headers.
const MAX_NAME_BYTES: usize = u32::MAX as usize - (1 << 20);

/// How a string is stored.
#[derive(Clone, Copy)]
pub enum Stored {
    Plain { len: usize },
    Int { width: usize },
    Compressed { len: usize, full_len: usize },
}

pub trait Source {
    /// The most that one compressed string may stand for.
    const MAX_EXPANDED_BYTES: usize = usize::MAX;

    /// The next `len` bytes.
    fn take(&mut self, len: usize) -> Result<&[u8]>;

    /// How far the next byte is from the start of the input.
    fn offset(&self) -> u64;

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("that many bytes were taken"))
    }

    #[inline]
    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    fn time(&mut self) -> Result<Millis> {
        Ok(Millis(i64::from_le_bytes(self.array()?)))
    }

    /// A number in the form of a length.
    #[inline]
    fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.number_from(first)
    }

    #[inline(always)]
    fn number_from(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..prefix::LENGTH_14 => first.into(),
            prefix::LENGTH_14..prefix::LENGTH_32 => {
                u16::from_be_bytes([first - prefix::LENGTH_14, self.byte()?]).into()
            }
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Fault::Damaged("a length is invalid")),
        })
    }

    /// A stream id as two numbers.
    fn id(&mut self) -> Result<StreamId> {
        Ok(StreamId { ms: self.number()?, seq: self.number()? })
    }

    /// A stream id as 16 bytes.
    fn raw_id(&mut self) -> Result<StreamId> {
        let [ms, seq] = [self.array()?, self.array()?].map(u64::from_be_bytes);
        Ok(StreamId { ms, seq })
    }

    #[inline(always)]
    fn string_header(&mut self) -> Result<Stored> {
        let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
        Ok(match self.byte()? {
            first @ prefix::INT_8..=prefix::INT_32 => {
                Stored::Int { width: 1 << (first - prefix::INT_8) }
            }
            prefix::LZF => {
                Stored::Compressed { len: size(self.number()?), full_len: size(self.number()?) }
            }
            first => Stored::Plain { len: size(self.number_from(first)?) },
        })
    }

    /// A string: borrowed from the input or from `scratch`, or owned if it is long.
    #[inline]
    fn string<'s>(&'s mut self, scratch: &'s mut Vec<u8>) -> Result<Cow<'s, [u8]>> {
        match self.string_header()? {
            Stored::Plain { len: len @ ..=PIECE_BYTES } => return self.take(len).map(Cow::from),
            stored => self.string_body(stored, scratch)?,
        }
        if scratch.len() <= PIECE_BYTES {
            return Ok(Cow::Borrowed(scratch));
        }
        scratch.shrink_to_fit();
        Ok(Cow::Owned(std::mem::take(scratch)))
    }

    fn owned_string(&mut self) -> Result<Vec<u8>> {
        self.string(&mut Vec::new()).map(Cow::into_owned)
    }

    /// Copies a key, or the name of a field or the like, to `out`.
    #[inline]
    fn name<'s>(&mut self, out: &'s mut Vec<u8>) -> Result<&'s [u8]> {
        let stored = self.string_header()?;
        self.name_body(stored, out)
    }

    /// A string as an element of a collection.
    #[inline(always)]
    fn element<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<Element<'s>> {
        Ok(match self.string_header()? {
            Stored::Int { width } => Element::Int(signed(self.take(width)?)),
            stored => Element::from(self.name_body(stored, scratch)?),
        })
    }

    #[inline(always)]
    fn name_body<'s>(&mut self, stored: Stored, out: &'s mut Vec<u8>) -> Result<&'s [u8]> {
        if let Stored::Plain { len } | Stored::Compressed { full_len: len, .. } = stored {
            require(len <= MAX_NAME_BYTES, "a key or an element has 4 GB or more")?;
        }
        self.string_body(stored, out)?;
        Ok(out)
    }

    #[inline(always)]
    fn string_body(&mut self, stored: Stored, out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        match stored {
            Stored::Plain { len } => self.pieces(len, |piece| short::append(piece, out)),
            Stored::Int { width } => self.digits(width, out),
            Stored::Compressed { len, full_len } => self.expand(len, full_len, out),
        }
    }

    fn digits(&mut self, width: usize, out: &mut Vec<u8>) -> Result<()> {
        Ok(Element::Int(signed(self.take(width)?)).with_text(|text| out.write_all(text))?)
    }

    fn expand(&mut self, len: usize, full_len: usize, out: &mut Vec<u8>) -> Result<()> {
        require(full_len <= Self::MAX_EXPANDED_BYTES, "a compressed string has 4 GB or more")?;
        lzf::decompress(self.take(len)?, full_len, out)
    }

    #[inline]
    fn skip_string(&mut self) -> Result<()> {
        let (Stored::Plain { len } | Stored::Int { width: len } | Stored::Compressed { len, .. }) =
            self.string_header()?;
        self.pieces(len, |_| ())
    }

    #[inline(always)]
    fn pieces(&mut self, mut len: usize, mut visit: impl FnMut(&[u8])) -> Result<()> {
        while len > 0 {
            let piece = self.take(len.min(PIECE_BYTES))?;
            len -= piece.len();
            visit(piece);
        }
        Ok(())
    }
}

/// Bytes that are all in memory.
pub struct Slice<'a> {
    rest: &'a [u8],
    end_offset: u64,
}

impl<'a> Slice<'a> {
    /// The `bytes` that lie at `offset` in the input.
    pub fn new(bytes: &'a [u8], offset: u64) -> Self {
        Self { rest: bytes, end_offset: offset + bytes.len() as u64 }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }
}

impl Source for Slice<'_> {
    /// A batch is too short to reach this, so it limits only what a client sends.
    const MAX_EXPANDED_BYTES: usize = MAX_NAME_BYTES;

    #[inline]
    fn take(&mut self, len: usize) -> Result<&[u8]> {
        let Some(taken) = self.rest.split_off(..len) else { return Err(Fault::Truncated) };
        Ok(taken)
    }

    #[inline]
    fn offset(&self) -> u64 {
        self.end_offset - self.rest.len() as u64
    }
}
