//! The writing side: replies go straight to bytes, in the protocol that the client chose.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes, BytesMut};

/// A long reply is kept in pieces of this size, so that growing it copies nothing and sending it
/// frees memory as it goes.
const PIECE_BYTES: usize = 128 * 1024;
/// Below this, copying a value costs less than sending it as a piece of its own.
const SHARE_FROM_BYTES: usize = 8 * 1024;
/// A type byte, an `i64` and CRLF.
const HEADER_BYTES: usize = 23;

/// The protocol version that a connection speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Protocol {
    /// What every connection starts with.
    #[default]
    Resp2 = 2,
    /// Chosen by `HELLO 3`.
    Resp3 = 3,
}

/// A place in a [`ReplyBuf`], good until some of the buffer is sent.
#[derive(Debug, Clone, Copy)]
pub struct Mark(usize);

/// Replies that wait to be sent; read them out through [`Buf`].
///
/// Each method writes one RESP3 type, or what Redis sends in its place under RESP2.
#[derive(Debug)]
pub struct ReplyBuf {
    protocol: Protocol,
    /// Finished pieces, which go out before `tail`.
    pieces: VecDeque<Piece>,
    pieces_bytes: usize,
    shared_bytes: usize,
    tail: BytesMut,
    /// The tail was allocated for one huge reply, and is not worth keeping once that is sent.
    is_tail_huge: bool,
    limit_bytes: usize,
    overflowed: bool,
}

#[derive(Debug)]
struct Piece {
    bytes: Bytes,
    /// The bytes belong to a stored value, so holding them costs no memory.
    shared: bool,
}

impl Default for ReplyBuf {
    fn default() -> Self {
        Self {
            protocol: Protocol::Resp2,
            pieces: VecDeque::new(),
            pieces_bytes: 0,
            shared_bytes: 0,
            tail: BytesMut::new(),
            is_tail_huge: false,
            limit_bytes: usize::MAX,
            overflowed: false,
        }
    }
}

/// Writing.
impl ReplyBuf {
    /// `+OK`.
    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    /// A simple string. Line breaks in `text` become spaces, so it cannot forge a reply.
    pub fn status(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'+', text.as_ref());
    }

    /// An error, whose first word is its code. Line breaks become spaces.
    pub fn error(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'-', text.as_ref());
    }

    /// An integer.
    #[inline]
    pub fn int(&mut self, value: i64) {
        self.reserve(HEADER_BYTES);
        put_header(&mut self.tail, b':', value);
    }

    /// An integer that the caller has printed.
    #[inline]
    pub fn int_text(&mut self, digits: &[u8]) {
        self.reserve(digits.len() + 3);
        for part in [b":", digits, b"\r\n"] {
            self.tail.extend_from_slice(part);
        }
    }

    /// A count or a length, as an integer.
    #[inline]
    pub fn count(&mut self, value: usize) {
        self.int(value as i64);
    }

    /// A binary-safe string.
    #[inline]
    pub fn bulk(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.reserve(HEADER_BYTES + value.len() + 2);
        write_bulk(&mut self.tail, value);
    }

    /// A binary-safe string that, if it is large, is sent from where it lies without a copy.
    pub fn bulk_shared(&mut self, value: &Bytes) {
        if value.len() < SHARE_FROM_BYTES {
            return self.bulk(value);
        }
        self.header(b'$', value.len());
        self.raw_shared(value);
        self.raw(b"\r\n");
    }

    /// Like [`Self::raw`], but many bytes are sent from where they lie without a copy.
    pub fn raw_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM_BYTES {
            return self.raw(bytes);
        }
        self.seal();
        self.push_piece(self.pieces.len(), Piece { bytes: bytes.clone(), shared: true });
    }

    /// A string, or null.
    #[inline(always)]
    pub fn bulk_or_null(&mut self, value: Option<impl AsRef<[u8]>>) {
        match value {
            Some(value) => self.bulk(value),
            None => self.null(),
        }
    }

    /// The null that stands for a missing string.
    #[inline]
    pub fn null(&mut self) {
        self.raw(self.choose(b"$-1\r\n".as_slice(), b"_\r\n"));
    }

    /// The null that stands for a missing array.
    pub fn null_array(&mut self) {
        self.raw(self.choose(b"*-1\r\n".as_slice(), b"_\r\n"));
    }

    /// A boolean; 1 or 0 under RESP2.
    pub fn bool(&mut self, value: bool) {
        match self.protocol {
            Protocol::Resp2 => self.int(value.into()),
            Protocol::Resp3 => self.raw(if value { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    /// A floating-point number that the caller has printed; a string under RESP2.
    #[inline]
    pub fn double_text(&mut self, text: impl AsRef<[u8]>) {
        self.number(b',', text.as_ref());
    }

    /// An integer of any size; a string under RESP2.
    pub fn big_number(&mut self, digits: impl AsRef<[u8]>) {
        self.number(b'(', digits.as_ref());
    }

    /// Text to show as it is, in a `format` such as `txt`; a string under RESP2.
    pub fn verbatim(&mut self, format: &[u8; 3], text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        self.header(b'=', text.len() + 4);
        for part in [format, &b":"[..], text, b"\r\n"] {
            self.raw(part);
        }
    }

    /// Opens an array of the next `len` replies.
    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    /// Opens a map of the next `pairs` keys and values; a flat array under RESP2.
    pub fn map(&mut self, pairs: usize) {
        self.header(self.choose(b'*', b'%'), self.choose(pairs * 2, pairs));
    }

    /// Opens a set of the next `len` replies; an array under RESP2.
    pub fn set(&mut self, len: usize) {
        self.header(self.choose(b'*', b'~'), len);
    }

    /// Opens a message that answers no command; an array under RESP2.
    pub fn push(&mut self, len: usize) {
        self.header(self.choose(b'*', b'>'), len);
    }

    /// Opens `pairs` keys and values that describe the reply after them. RESP2 has no such thing.
    pub fn attributes(&mut self, pairs: usize) {
        self.header(b'|', pairs);
    }

    /// Bytes that are already RESP.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        self.tail.extend_from_slice(bytes);
    }

    #[inline]
    fn header(&mut self, kind: u8, len: usize) {
        self.reserve(HEADER_BYTES);
        put_header(&mut self.tail, kind, len as i64);
    }

    fn line(&mut self, kind: u8, text: &[u8]) {
        self.reserve(text.len() + 3);
        self.tail.put_u8(kind);
        let start = self.tail.len();
        self.tail.extend_from_slice(text);
        self.tail[start..]
            .iter_mut()
            .filter(|b| matches!(b, b'\r' | b'\n'))
            .for_each(|b| *b = b' ');
        self.tail.extend_from_slice(b"\r\n");
    }

    #[inline]
    fn number(&mut self, kind: u8, text: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(text),
            Protocol::Resp3 => self.line(kind, text),
        }
    }

    #[inline]
    fn choose<T>(&self, resp2: T, resp3: T) -> T {
        if self.protocol == Protocol::Resp2 { resp2 } else { resp3 }
    }
}

/// Going back over what was written.
impl ReplyBuf {
    /// The current end.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.len())
    }

    /// Drops all that was written after `mark`.
    pub fn truncate(&mut self, mark: Mark) {
        if let Some(in_tail) = mark.0.checked_sub(self.pieces_bytes) {
            return self.tail.truncate(in_tail);
        }
        self.tail.clear();
        let keep = self.split_pieces_at(mark);
        for piece in self.pieces.split_off(keep) {
            self.forget(piece.bytes.len(), piece.shared);
        }
    }

    /// Opens an array at `mark`, for replies that were written before they could be counted.
    pub fn array_at(&mut self, mark: Mark, len: usize) {
        self.header_at(mark, b'*', len);
    }

    /// Like [`Self::array_at`], for a [`Self::map`].
    pub fn map_at(&mut self, mark: Mark, pairs: usize) {
        self.header_at(mark, self.choose(b'*', b'%'), self.choose(pairs * 2, pairs));
    }

    fn header_at(&mut self, mark: Mark, kind: u8, len: usize) {
        if self.overflowed {
            return;
        }
        if let Some(at) = mark.0.checked_sub(self.pieces_bytes) {
            let end = self.tail.len();
            put_header(&mut self.tail, kind, len as i64);
            let header_bytes = self.tail.len() - end;
            self.tail[at..].rotate_right(header_bytes);
        } else {
            let mut header = BytesMut::new();
            put_header(&mut header, kind, len as i64);
            let index = self.split_pieces_at(mark);
            self.push_piece(index, Piece { bytes: header.freeze(), shared: false });
        }
    }

    /// Makes a piece start at `mark`, and gives its index.
    fn split_pieces_at(&mut self, mark: Mark) -> usize {
        let (mut index, mut start) = (self.pieces.len(), self.pieces_bytes);
        while start > mark.0 {
            index -= 1;
            start -= self.pieces[index].bytes.len();
        }
        if start == mark.0 {
            return index;
        }
        let piece = &mut self.pieces[index];
        let rest = Piece { bytes: piece.bytes.split_off(mark.0 - start), shared: piece.shared };
        self.pieces.insert(index + 1, rest);
        index + 1
    }
}

/// The buffer itself.
impl ReplyBuf {
    /// The protocol that replies are written in.
    #[inline]
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Changes the protocol for the replies that follow.
    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    /// Caps the memory that unsent replies take; see [`Self::overflowed`].
    pub fn set_limit(&mut self, limit_bytes: usize) {
        self.limit_bytes = limit_bytes;
    }

    /// Whether the limit was passed. From then on replies are lost, so the connection must end.
    #[inline]
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The bytes that wait to be sent.
    #[inline]
    pub fn len(&self) -> usize {
        self.pieces_bytes + self.tail.len()
    }

    /// Whether everything has been sent.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Moves all of `other` to the end of this, copying little however much it is.
    pub fn append(&mut self, other: &mut Self) {
        if other.overflowed {
            *self = Self { protocol: self.protocol, overflowed: true, ..Self::default() };
        }
        if !other.pieces.is_empty() {
            self.seal();
        }
        for piece in other.pieces.drain(..) {
            self.push_piece(self.pieces.len(), piece);
        }
        (other.pieces_bytes, other.shared_bytes) = (0, 0);
        if self.tail.is_empty() && self.tail.capacity() < other.tail.len() {
            std::mem::swap(&mut self.tail, &mut other.tail);
            std::mem::swap(&mut self.is_tail_huge, &mut other.is_tail_huge);
        }
        self.raw(&std::mem::take(&mut other.tail));
    }

    /// Takes out everything, as one piece.
    pub fn drain(&mut self) -> Bytes {
        self.copy_to_bytes(self.len())
    }

    /// If this has no room of its own, takes that of `spare`, which must be empty. With
    /// [`Self::return_room`], many connections can take turns with one allocation.
    #[inline]
    pub fn borrow_room(&mut self, spare: &mut BytesMut) {
        if self.tail.capacity() == 0 && spare.is_empty() {
            self.tail = std::mem::take(spare);
        }
    }

    /// If everything has been sent, gives up this buffer's room; `spare` keeps the larger one.
    #[inline]
    pub fn return_room(&mut self, spare: &mut BytesMut) {
        if self.is_empty() {
            let room = std::mem::take(&mut self.tail);
            if room.capacity() > spare.capacity() {
                *spare = room;
            }
        }
    }

    #[inline]
    fn reserve(&mut self, bytes: usize) {
        if self.tail.capacity() - self.tail.len() < bytes {
            self.grow(bytes);
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        if self.tail.len() + bytes <= PIECE_BYTES {
            return self.tail.reserve(bytes);
        }
        self.seal();
        self.tail = BytesMut::with_capacity(bytes.max(PIECE_BYTES));
        self.is_tail_huge = bytes > PIECE_BYTES;
    }

    /// Turns the tail into a piece.
    fn seal(&mut self) {
        if !self.tail.is_empty() {
            let bytes = self.tail.split().freeze();
            self.push_piece(self.pieces.len(), Piece { bytes, shared: false });
        }
    }

    fn push_piece(&mut self, index: usize, piece: Piece) {
        if self.overflowed {
            return;
        }
        self.pieces_bytes += piece.bytes.len();
        self.shared_bytes += if piece.shared { piece.bytes.len() } else { 0 };
        self.pieces.insert(index, piece);
        let held = self.pieces_bytes - self.shared_bytes + self.pieces.len() * size_of::<Piece>();
        if held > self.limit_bytes {
            *self = Self { protocol: self.protocol, overflowed: true, ..Self::default() };
        }
    }

    fn forget(&mut self, bytes: usize, shared: bool) {
        self.pieces_bytes -= bytes;
        self.shared_bytes -= if shared { bytes } else { 0 };
    }
}

impl Buf for ReplyBuf {
    fn remaining(&self) -> usize {
        self.len()
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&self.tail, |piece| &piece.bytes)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let chunks = self.pieces.iter().map(|piece| &piece.bytes[..]).chain([&self.tail[..]]);
        let chunks = chunks.filter(|chunk| !chunk.is_empty());
        slices.iter_mut().zip(chunks).map(|(slice, chunk)| *slice = IoSlice::new(chunk)).count()
    }

    fn advance(&mut self, mut bytes: usize) {
        while let Some(piece) = self.pieces.front_mut() {
            let (step, shared) = (bytes.min(piece.bytes.len()), piece.shared);
            piece.bytes.advance(step);
            let finished = piece.bytes.is_empty();
            self.forget(step, shared);
            bytes -= step;
            if !finished {
                return;
            }
            self.pieces.pop_front();
        }
        if bytes != self.tail.len() {
            self.tail.advance(bytes);
        } else if std::mem::take(&mut self.is_tail_huge) {
            self.tail = BytesMut::new();
        } else {
            // Clearing keeps all of the room, where advancing gives up the part that was used.
            self.tail.clear();
        }
    }
}

/// Appends a command as clients send it: an array of strings.
pub fn write_command<W: AsRef<[u8]>>(out: &mut impl BufMut, words: &[W]) {
    write_array_header(out, words.len());
    for word in words {
        write_bulk(out, word.as_ref());
    }
}

/// Appends the start of a command of `words` words, for [`write_bulk`] to add one by one.
pub fn write_array_header(out: &mut impl BufMut, words: usize) {
    put_header(out, b'*', words as i64);
}

/// Appends one word of a command.
#[inline(always)]
pub fn write_bulk(out: &mut impl BufMut, value: &[u8]) {
    put_header(out, b'$', value.len() as i64);
    out.put_slice(value);
    out.put_slice(b"\r\n");
}

#[inline(always)]
fn put_header(out: &mut impl BufMut, kind: u8, value: i64) {
    let digit = |value: i64| b'0' + value as u8;
    // Writes of a fixed size compile to plain stores, and most lengths are short.
    match value {
        0..10 => out.put_slice(&[kind, digit(value), b'\r', b'\n']),
        10..100 => out.put_slice(&[kind, digit(value / 10), digit(value % 10), b'\r', b'\n']),
        _ => {
            out.put_slice(&[kind]);
            out.put_slice(itoa::Buffer::new().format(value).as_bytes());
            out.put_slice(b"\r\n");
        }
    }
}
