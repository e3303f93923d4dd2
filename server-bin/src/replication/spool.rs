//! A queue of bytes that keeps a few megabytes in memory, and the rest in a file without a name.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const MEMORY_BYTES: usize = if cfg!(test) { 1000 } else { 8 << 20 };

pub struct Spool {
    folder: PathBuf,
    /// How long the file may grow.
    limit_bytes: u64,
    pieces: VecDeque<Piece>,
    memory_bytes: usize,
    file: Option<File>,
    /// The part of the file that is in the queue.
    unread: std::ops::Range<u64>,
}

enum Piece {
    InMemory(Vec<u8>),
    InFile(usize),
}

impl Spool {
    pub fn new(folder: PathBuf, limit_bytes: u64) -> Self {
        Self {
            folder,
            limit_bytes,
            pieces: VecDeque::new(),
            memory_bytes: 0,
            file: None,
            unread: 0..0,
        }
    }

    pub fn len(&self) -> u64 {
        self.memory_bytes as u64 + (self.unread.end - self.unread.start)
    }

    pub fn has_room_in_memory(&self) -> bool {
        self.memory_bytes < MEMORY_BYTES
    }

    /// Whether more may be pushed. If not, it must wait until some has been popped.
    pub fn has_room(&self) -> bool {
        self.has_room_in_memory() || self.unread.end < self.limit_bytes
    }

    /// It takes the bytes even if the disk fails. From then on it has room only in memory.
    pub fn push(&mut self, bytes: &[u8]) {
        if !self.has_room_in_memory() && self.has_room() {
            match self.spill(bytes) {
                Ok(()) => return self.pieces.push_back(Piece::InFile(bytes.len())),
                Err(error) => {
                    tracing::warn!("cannot spill a full sync to {:?}: {error}", self.folder)
                }
            }
            self.limit_bytes = 0;
        }
        self.memory_bytes += bytes.len();
        self.pieces.push_back(Piece::InMemory(bytes.to_vec()));
    }

    fn spill(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(bytes, self.unread.end)?;
        self.unread.end += bytes.len() as u64;
        Ok(())
    }

    /// The oldest pieces, until they come to `enough_bytes`.
    pub fn pop(&mut self, enough_bytes: usize) -> io::Result<Vec<Vec<u8>>> {
        let (mut popped, mut bytes) = (Vec::new(), 0);
        while bytes < enough_bytes
            && let Some(piece) = self.pieces.pop_front()
        {
            let piece = match piece {
                Piece::InMemory(piece) => {
                    self.memory_bytes -= piece.len();
                    piece
                }
                Piece::InFile(len) => self.read_back(len)?,
            };
            bytes += piece.len();
            popped.push(piece);
        }
        Ok(popped)
    }

    fn read_back(&mut self, len: usize) -> io::Result<Vec<u8>> {
        let mut piece = vec![0; len];
        self.file.as_ref().expect("it was spilled").read_exact_at(&mut piece, self.unread.start)?;
        self.unread.start += len as u64;
        if self.unread.is_empty() {
            (self.file, self.unread) = (None, 0..0);
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_all_that_it_took_in_order_whatever_the_disk_does() {
        let folder = tempfile::tempdir().unwrap();
        let (good, missing) = (folder.path().to_owned(), folder.path().join("missing"));
        for (folder, limit, most) in
            [(good.clone(), 9000, 11_000), (good, 0, 1500), (missing, 9000, 2000)]
        {
            let (mut spool, mut rng) = (Spool::new(folder, limit), fastrand::Rng::with_seed(limit));
            let (mut pushed, mut popped, mut longest) = (Vec::new(), Vec::new(), 0);
            for _ in 0..2000 {
                if spool.has_room() && rng.u8(..4) > 0 {
                    let piece = Vec::from_iter((0..rng.usize(1..500)).map(|_| rng.u8(..)));
                    spool.push(&piece);
                    pushed.extend(piece);
                } else {
                    popped.extend(spool.pop(rng.usize(..600)).unwrap().concat());
                }
                assert_eq!(spool.len(), (pushed.len() - popped.len()) as u64);
                longest = spool.len().max(longest);
            }
            popped.extend(spool.pop(usize::MAX).unwrap().concat());
            assert!(popped == pushed && (most / 2..=most).contains(&longest), "{longest}");
        }
    }
}
