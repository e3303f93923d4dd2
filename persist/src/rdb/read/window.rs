//! A window on a stream of bytes, which can hold on to those it has passed, and sums them all.

use std::io::{BufRead, ErrorKind};

use crc_fast::Digest;

use super::source::Source;
use crate::rdb::checksum;
use crate::rdb::error::{Fault, Result};

/// The most that is copied from the input at a time.
const STEP_BYTES: usize = 64 << 10;

pub struct Window<R> {
    input: R,
    /// How many of the last bytes here the input still has. They are consumed only once more are
    /// needed, so that the input can be left exactly where the file ends.
    unconsumed: usize,
    bytes: Vec<u8>,
    at: usize,
    /// The offset of `bytes`, and the sum of all that came before them.
    start_offset: u64,
    digest: Digest,
    /// Where the bytes start that are held, and how many there may be.
    hold: Option<(usize, usize)>,
}

impl<R: BufRead> Window<R> {
    pub fn new(input: R) -> Self {
        let (bytes, digest) = (Vec::new(), checksum::start());
        Self { input, unconsumed: 0, bytes, at: 0, start_offset: 0, digest, hold: None }
    }

    /// Keeps the bytes from here on. Past about `max_bytes` of them, the input seems to end.
    pub fn hold(&mut self, max_bytes: usize) {
        self.hold = Some((self.at, max_bytes));
    }

    /// Goes back to `offset`, which is held, and gives the held bytes before it.
    pub fn release(&mut self, offset: u64) -> &[u8] {
        let (start, _) = self.hold.take().expect("bytes are held");
        self.at = (offset - self.start_offset) as usize;
        &self.bytes[start..self.at]
    }

    /// The sum of all that has been taken.
    pub fn checksum(&mut self) -> u64 {
        self.discard(self.at);
        self.digest.finalize()
    }

    /// Leaves the input right after the last byte that was taken.
    pub fn close(&mut self) {
        let untaken = self.bytes.len() - self.at;
        self.input.consume(std::mem::take(&mut self.unconsumed).saturating_sub(untaken));
    }

    fn discard(&mut self, len: usize) {
        self.digest.update(&self.bytes[..len]);
        self.bytes.drain(..len);
        self.start_offset += len as u64;
        self.at -= len;
    }

    #[cold]
    fn fill(&mut self, len: usize) -> Result<()> {
        let (start, max_bytes) = self.hold.unwrap_or((self.at, usize::MAX));
        self.discard(start);
        self.hold = self.hold.map(|_| (0, max_bytes));
        while self.bytes.len() - self.at < len {
            if self.bytes.len() >= max_bytes {
                return Err(Fault::Truncated);
            }
            self.input.consume(std::mem::take(&mut self.unconsumed));
            match self.input.fill_buf() {
                Ok([]) => return Err(Fault::Truncated),
                Ok(more) => {
                    self.unconsumed = more.len().min(STEP_BYTES);
                    self.bytes.extend_from_slice(&more[..self.unconsumed]);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl<R: BufRead> Source for Window<R> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&[u8]> {
        if self.bytes.len() - self.at < len {
            self.fill(len)?;
        }
        self.at += len;
        Ok(&self.bytes[self.at - len..self.at])
    }

    #[inline]
    fn offset(&self) -> u64 {
        self.start_offset + self.at as u64
    }
}
