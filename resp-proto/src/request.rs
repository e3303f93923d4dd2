//! The server's side of reading: commands, as slices of the input, with Redis's protocol errors.

use bumpalo::Bump;

use crate::inline::for_each_word;
use crate::integer::parse_int;

/// The longest inline command or length line.
const MAX_LINE_BYTES: usize = 64 * 1024;
const MAX_WORDS: usize = i32::MAX as usize;
const UNAUTHENTICATED_WORDS: usize = 10;
const UNAUTHENTICATED_WORD_BYTES: usize = 16 * 1024;

/// What a peer may announce.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The longest argument: Redis's `proto-max-bulk-len`. Those under 1,000 bytes always pass.
    pub word_bytes: usize,
    /// Holds a peer that has yet to log in to 10 words of 16 KB.
    pub unauthenticated: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { word_bytes: 512 << 20, unauthenticated: false }
    }
}

/// Input that cannot be a command. Nothing after it can be trusted, so the connection ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum RequestError {
    #[error("invalid multibulk length")]
    WordCount,
    #[error("too big mbulk count string")]
    WordCountLine,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedWordCount,
    #[error("invalid bulk length")]
    WordLength,
    #[error("too big bulk count string")]
    WordLengthLine,
    #[error("unauthenticated bulk length")]
    UnauthenticatedWordLength,
    #[error("expected '$', got '{}'", .0.escape_ascii())]
    ExpectedBulk(u8),
    #[error("too big inline request")]
    InlineLine,
    #[error("unbalanced quotes in request")]
    InlineQuotes,
}

impl RequestError {
    /// The error reply that Redis sends. It can hold a byte of the input, so it is not a `String`.
    pub fn reply(self) -> Vec<u8> {
        let reason = match self {
            Self::ExpectedBulk(got) => [b"expected '$', got '", &[got][..], b"'"].concat(),
            other => other.to_string().into_bytes(),
        };
        [b"ERR Protocol error: ", &reason[..]].concat()
    }
}

/// Holds the words that are not slices of the input: the quoted ones of inline commands.
/// It allocates only when it meets one.
#[derive(Debug, Default)]
pub struct Scratch(Bump);

/// Reads one command at a time from the front of a growing buffer.
///
/// An unfinished command costs three numbers here, whatever it announces, and no byte of it is
/// looked at again until it is whole.
#[derive(Debug, Default)]
pub struct RequestParser {
    /// May change between calls, as when the peer logs in.
    pub limits: Limits,
    /// Where the next word of an unfinished array starts, and how many words are left.
    unfinished: Option<(usize, usize)>,
    /// Where in the input the search for the end of an unfinished line stopped.
    searched: usize,
}

/// Why reading stopped short of a whole command.
enum Stop {
    NeedInput,
    Invalid(RequestError),
}

impl RequestParser {
    /// Appends the words of the first command in `input` to `words`, and gives the bytes it took.
    /// A blank line or an empty array takes bytes and has no words.
    ///
    /// `None` asks for more input: the next call must start with the same bytes. Unless a command
    /// is whole, `words` is left as it was.
    #[inline]
    pub fn parse<'a, W: From<&'a [u8]>>(
        &mut self,
        input: &'a [u8],
        scratch: &'a Scratch,
        words: &mut Vec<W>,
    ) -> Result<Option<usize>, RequestError> {
        let first_word = words.len();
        let parsed = match input.first() {
            None => return Ok(None),
            Some(b'*') => self.array(input, |word| words.push(word.into())),
            Some(_) => self.inline(input, scratch, |word| words.push(word.into())),
        };
        parsed.map(Some).or_else(|stop| {
            words.truncate(first_word);
            match stop {
                Stop::NeedInput => Ok(None),
                Stop::Invalid(error) => {
                    self.rewind();
                    Err(error)
                }
            }
        })
    }

    /// Forgets an unfinished command, for a caller that next offers input from an earlier point.
    pub fn rewind(&mut self) {
        (self.unfinished, self.searched) = (None, 0);
    }

    #[inline(always)]
    fn array<'a>(&mut self, input: &'a [u8], each: impl FnMut(&'a [u8])) -> Result<usize, Stop> {
        if let Some((at, left)) = self.unfinished {
            self.skip_to_end(input, at, left)?;
        }
        let (count, rest) = match short_length(input, b'*') {
            Some(read @ (..=UNAUTHENTICATED_WORDS, _)) => read,
            _ => self.word_count(input)?,
        };
        self.words(input, rest, count, each).inspect(|_| self.searched = 0)
    }

    /// Succeeds once the rest of an unfinished array has come.
    #[inline(never)]
    fn skip_to_end(&mut self, input: &[u8], at: usize, left: usize) -> Result<(), Stop> {
        self.words(input, input.get(at..).ok_or(Stop::NeedInput)?, left, |_| ())?;
        self.rewind();
        Ok(())
    }

    /// Reads `count` words from `rest`, which is the end of `input`, and says where they stop.
    #[inline(always)]
    fn words<'a>(
        &mut self,
        input: &'a [u8],
        mut rest: &'a [u8],
        count: usize,
        mut each: impl FnMut(&'a [u8]),
    ) -> Result<usize, Stop> {
        for left in (1..count + 1).rev() {
            let length = match short_length(rest, b'$') {
                Some(read) => Ok(read),
                None => self.word_length(input, input.len() - rest.len()),
            };
            // Like Redis, skip the two bytes after a word without checking that they are CRLF.
            match length.map(|(len, body)| body.split_at_checked(len)) {
                Ok(Some((word, [_, _, after @ ..]))) => {
                    each(word);
                    rest = after;
                }
                stopped => {
                    self.unfinished = Some((input.len() - rest.len(), left));
                    return Err(stopped.err().unwrap_or(Stop::NeedInput));
                }
            }
        }
        Ok(input.len() - rest.len())
    }

    #[inline(never)]
    fn word_count<'a>(&mut self, input: &'a [u8]) -> Result<(usize, &'a [u8]), Stop> {
        let (count, rest) = self.length_line(input, 0, RequestError::WordCountLine)?;
        let count = count
            .and_then(|count| usize::try_from(count.max(0)).ok())
            .filter(|&count| count <= MAX_WORDS)
            .ok_or(Stop::Invalid(RequestError::WordCount))?;
        if count > UNAUTHENTICATED_WORDS && self.limits.unauthenticated {
            return Err(Stop::Invalid(RequestError::UnauthenticatedWordCount));
        }
        Ok((count, rest))
    }

    #[inline(never)]
    fn word_length<'a>(&mut self, input: &'a [u8], at: usize) -> Result<(usize, &'a [u8]), Stop> {
        let (len, rest) = self.length_line(input, at, RequestError::WordLengthLine)?;
        if input[at] != b'$' {
            return Err(Stop::Invalid(RequestError::ExpectedBulk(input[at])));
        }
        let len = len
            .and_then(|len| usize::try_from(len).ok())
            .filter(|&len| len <= self.limits.word_bytes)
            .ok_or(Stop::Invalid(RequestError::WordLength))?;
        if len > UNAUTHENTICATED_WORD_BYTES && self.limits.unauthenticated {
            return Err(Stop::Invalid(RequestError::UnauthenticatedWordLength));
        }
        Ok((len, rest))
    }

    /// Reads a type byte, an integer, CR and one more byte. Gives the integer, if the line holds
    /// one, and what follows.
    fn length_line<'a>(
        &mut self,
        input: &'a [u8],
        at: usize,
        too_long: RequestError,
    ) -> Result<(Option<i64>, &'a [u8]), Stop> {
        let end = self.find(input, at, b'\r', too_long)?;
        let rest = input.get(end + 2..).ok_or(Stop::NeedInput)?;
        Ok((input.get(at + 1..end).and_then(parse_int), rest))
    }

    #[inline(never)]
    fn inline<'a>(
        &mut self,
        input: &'a [u8],
        scratch: &'a Scratch,
        mut each: impl FnMut(&'a [u8]),
    ) -> Result<usize, Stop> {
        let end = self.find(input, 0, b'\n', RequestError::InlineLine)?;
        for_each_word(&input[..end], |bare, quoted| match quoted {
            [] => each(bare),
            _ => each(scratch.0.alloc_slice_copy(&[bare, quoted].concat())),
        })
        .map_err(|_| Stop::Invalid(RequestError::InlineQuotes))?;
        Ok(end + 1)
    }

    /// Finds the byte that ends the line starting at `at`.
    fn find(
        &mut self,
        input: &[u8],
        at: usize,
        ending: u8,
        too_long: RequestError,
    ) -> Result<usize, Stop> {
        let line = input.get(at..).ok_or(Stop::NeedInput)?;
        let line = &line[..line.len().min(MAX_LINE_BYTES + 1)];
        let from = std::mem::take(&mut self.searched).saturating_sub(at).min(line.len());
        match memchr::memchr(ending, &line[from..]) {
            Some(found) => Ok(at + from + found),
            None if line.len() > MAX_LINE_BYTES => Err(Stop::Invalid(too_long)),
            None => {
                self.searched = at + line.len();
                Err(Stop::NeedInput)
            }
        }
    }
}

/// Reads a length line of up to three digits, as nearly all are, and gives what follows it.
#[inline(always)]
fn short_length(input: &[u8], kind: u8) -> Option<(usize, &[u8])> {
    let digit =
        |byte: u8| Some(usize::from(byte).wrapping_sub(b'0'.into())).filter(|&digit| digit < 10);
    let &[first, a, b, c, d, _] = input.first_chunk()?;
    let a = digit(a).filter(|_| first == kind)?;
    match (a, b, c, d) {
        (_, b'\r', ..) => Some((a, &input[4..])),
        (1.., _, b'\r', _) => Some((a * 10 + digit(b)?, &input[5..])),
        (1.., _, _, b'\r') => Some((a * 100 + digit(b)? * 10 + digit(c)?, &input[6..])),
        _ => None,
    }
}
