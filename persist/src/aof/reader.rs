//! Reads the commands of one file, and finds where the sound part of it ends.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use resp_proto::{Limits, RequestParser, Scratch};

/// Small enough to stay in the cache between reading and replaying.
const READ_BYTES: u64 = 128 * 1024;
/// How many places near the end of a file are tried as the start of its last command.
const LAST_COMMAND_GUESSES: usize = 16;

/// Gives whole commands, and those of a transaction only once its `EXEC` has been read. `MULTI`,
/// `EXEC` and `#` notes are left out.
pub struct CommandReader<R> {
    source: io::Take<R>,
    file_len: u64,
    /// What has been read and not given out. It starts at `offset` in the file.
    buffer: Vec<u8>,
    offset: u64,
    ending: Option<Ending>,
}

/// How much of a file is sound.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extent {
    /// Where its last whole command or transaction ends.
    pub valid_len: u64,
    /// Where the file ends.
    pub file_len: u64,
    /// What lies between the two.
    pub ending: Ending,
}

/// What follows the sound part of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// Nothing.
    Whole,
    /// The start of a command or transaction, or zeros, or both: what a crash leaves.
    Cut,
    /// Something that no crash explains.
    Damaged {
        /// Where the faulty command starts.
        offset: u64,
        /// What is wrong with it.
        reason: String,
    },
}

/// Some consecutive commands.
#[derive(Debug, Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    offset: u64,
    words: Vec<Range<usize>>,
    /// Where each starts in `bytes`, and which words are its own.
    commands: Vec<(usize, Range<usize>)>,
}

/// One command of a [`Chunk`].
#[derive(Debug, Clone, Copy)]
pub struct Command<'a> {
    /// Where it starts in the file.
    pub offset: u64,
    bytes: &'a [u8],
    words: &'a [Range<usize>],
}

impl Chunk {
    /// Its commands, in order.
    pub fn commands(&self) -> impl ExactSizeIterator<Item = Command<'_>> + Clone {
        self.commands.iter().map(|(start, words)| Command {
            offset: self.offset + *start as u64,
            bytes: &self.bytes,
            words: &self.words[words.clone()],
        })
    }

    /// Where it ends in the file.
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

impl<'a> Command<'a> {
    /// Its name and arguments.
    #[inline]
    pub fn words(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.words.iter().map(move |word| &self.bytes[word.clone()])
    }
}

/// Whether a file starts with an RDB, so that its commands, if any, start where that ends.
/// It leaves `source` at its start.
pub fn starts_with_rdb(source: &mut (impl Read + Seek)) -> io::Result<bool> {
    let mut magic = Vec::new();
    source.rewind()?;
    source.by_ref().take(6).read_to_end(&mut magic)?;
    source.rewind()?;
    Ok(crate::rdb::has_signature(&magic))
}

impl<R: Read + Seek> CommandReader<R> {
    /// Reads the commands from offset `start` on.
    pub fn new(mut source: R, start: u64) -> io::Result<Self> {
        let file_len = source.seek(SeekFrom::End(0))?;
        // No command ends in a zero, so any at the end stand for data that never reached the disk.
        let end = start_of_final_zeros(&mut source, start..file_len)?;
        source.seek(SeekFrom::Start(start))?;
        let source = source.take(end.saturating_sub(start));
        Ok(Self { source, file_len, buffer: Vec::new(), offset: start, ending: None })
    }

    /// The next commands, or `None` at the end of the sound part.
    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        while self.ending.is_none() {
            // Doubling keeps the rescanning of a long command or transaction linear.
            let wanted = READ_BYTES.max(self.buffer.len() as u64).min(self.source.limit());
            self.buffer.reserve_exact(wanted as usize);
            let read = self.source.by_ref().take(wanted).read_to_end(&mut self.buffer)?;
            let mut chunk = Chunk { offset: self.offset, ..Chunk::default() };
            let Scan { whole, stop, fault } = scan(&self.buffer, &mut chunk);
            let fault = fault.or_else(|| {
                let has_wrong_length = read == 0 && ends_in_a_command(&self.buffer[stop..]);
                has_wrong_length.then(|| "a length runs past the end of the file".into())
            });
            if let Some(reason) = fault {
                self.ending = Some(Ending::Damaged { offset: self.offset + stop as u64, reason });
            } else if read == 0 {
                let is_whole = self.offset + whole as u64 >= self.file_len;
                self.ending = Some(if is_whole { Ending::Whole } else { Ending::Cut });
            }
            if whole > 0 {
                let rest = self.buffer.split_off(whole);
                chunk.bytes = std::mem::replace(&mut self.buffer, rest);
                self.offset = chunk.end();
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    /// Reads whatever is left, and says how much of the file is sound.
    pub fn finish(mut self) -> io::Result<Extent> {
        while self.next_chunk()?.is_some() {}
        let ending = self.ending.expect("only the end stops the chunks");
        Ok(Extent { valid_len: self.offset, file_len: self.file_len, ending })
    }
}

fn start_of_final_zeros(source: &mut (impl Read + Seek), within: Range<u64>) -> io::Result<u64> {
    let (mut end, mut block) = (within.end, [0; 4096]);
    while end > within.start {
        let block = &mut block[..(end - within.start).min(4096) as usize];
        end = source.seek(SeekFrom::Start(end - block.len() as u64))?;
        source.read_exact(block)?;
        if let Some(last) = block.iter().rposition(|&byte| byte != 0) {
            return Ok(end + last as u64 + 1);
        }
    }
    Ok(end)
}

struct Scan {
    /// Where the last whole command or transaction ends.
    whole: usize,
    /// Where the first command that is unfinished or faulty starts.
    stop: usize,
    fault: Option<String>,
}

/// Lists in `chunk` the commands that are whole.
fn scan(bytes: &[u8], chunk: &mut Chunk) -> Scan {
    let (scratch, mut words) = (Scratch::default(), Vec::new());
    let (mut at, mut whole, mut whole_commands, mut in_transaction) = (0, 0, 0, false);
    let fault = loop {
        let len = match next_item(&bytes[at..], &scratch, &mut words) {
            Ok(Some(len)) => len,
            Ok(None) => break None,
            Err(fault) => break Some(fault),
        };
        match words[..] {
            [] => {}
            [name] if name.eq_ignore_ascii_case(b"multi") => {
                if std::mem::replace(&mut in_transaction, true) {
                    break Some("MULTI inside a transaction".into());
                }
            }
            [name] if name.eq_ignore_ascii_case(b"exec") => {
                if !std::mem::take(&mut in_transaction) {
                    break Some("EXEC without MULTI".into());
                }
            }
            _ => {
                let first = chunk.words.len();
                chunk.words.extend(words.iter().map(|word| range_in(bytes, word)));
                chunk.commands.push((at, first..chunk.words.len()));
            }
        }
        at += len;
        if !in_transaction {
            (whole, whole_commands) = (at, chunk.commands.len());
        }
    };
    chunk.commands.truncate(whole_commands);
    Scan { whole, stop: at, fault }
}

/// Reads a command into `words`, or a note, which has none. Gives its length if it is whole.
#[inline]
fn next_item<'a>(
    bytes: &'a [u8],
    scratch: &'a Scratch,
    words: &mut Vec<&'a [u8]>,
) -> Result<Option<usize>, String> {
    words.clear();
    match bytes.first() {
        None => Ok(None),
        Some(b'#') => match bytes.iter().position(|&byte| byte == b'\n' || byte == 0) {
            Some(end) if bytes[end] == 0 => Err("a note runs into zeros".into()),
            end => Ok(end.map(|end| end + 1)),
        },
        Some(b'*') => {
            let mut parser = RequestParser::default();
            parser.limits = Limits { word_bytes: usize::MAX, unauthenticated: false };
            let len = parser.parse(bytes, scratch, words).map_err(|error| error.to_string())?;
            // The parser trusts a length, as a server must. Here the line end is the proof of it.
            if !words.iter().all(|word| bytes[range_in(bytes, word).end..].starts_with(b"\r\n")) {
                return Err("an argument does not end where its length says".into());
            }
            if len.is_some() && words.is_empty() {
                return Err("a command has no name".into());
            }
            Ok(len)
        }
        Some(other) => Err(format!("expected a command, got '{}'", other.escape_ascii())),
    }
}

#[inline]
fn range_in(bytes: &[u8], word: &[u8]) -> Range<usize> {
    let start = word.as_ptr().addr() - bytes.as_ptr().addr();
    start..start + word.len()
}

/// Whether what looks like one unfinished command ends in a whole one. Then it was not cut: one of
/// its lengths is damaged, and has swallowed the rest of the file.
fn ends_in_a_command(tail: &[u8]) -> bool {
    let starts = (2..tail.len()).rev().filter(|&at| tail[at - 2..].starts_with(b"\r\n*"));
    starts.take(LAST_COMMAND_GUESSES).any(|at| {
        next_item(&tail[at..], &Scratch::default(), &mut Vec::new()) == Ok(Some(tail.len() - at))
    })
}
