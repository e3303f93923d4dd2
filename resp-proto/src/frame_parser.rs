//! The client's side of reading: replies, as [`Frame`]s.

use bytes::{Buf, Bytes, BytesMut};
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{i64 as signed, one_of, usize as length};
use nom::combinator::{all_consuming, map, map_opt, rest, value, verify};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::Frame;

/// Dropping or printing a frame recurses, so its depth is bounded. A script's reply can be deeper.
const MAX_DEPTH: usize = 512;
const TOO_DEEP: &str = "ERR this part of the reply is nested too deeply";

/// Input that is not RESP. Nothing after it can be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// Holds the start of the offending text.
    #[error("not a RESP reply: \"{}\"", .0.escape_ascii())]
    Malformed(Vec<u8>),
}

/// Reads replies from the front of a growing buffer, keeping the finished parts of an unfinished
/// one so that nothing is parsed twice. An aggregate that lies within 512 others is passed over, and
/// read as one [`Frame::Error`].
#[derive(Debug, Default)]
pub struct FrameParser {
    /// The aggregates that have started and not ended, outermost first.
    open: Vec<Aggregate>,
    /// How many frames are still to come of an aggregate that is passed over.
    to_skip: usize,
    /// The type and length of a string whose header has been read.
    body: Option<(char, usize)>,
    /// How far the search for the end of an unfinished line has come.
    searched: usize,
}

#[derive(Debug)]
struct Aggregate {
    kind: char,
    len: usize,
    items: Vec<Frame>,
}

/// What one line says.
#[derive(Clone)]
enum Line {
    Whole(Frame),
    Body(char, usize),
    Open(char, usize),
}

impl FrameParser {
    /// Takes the next reply from `input`. `None` asks for more, and may have taken a part.
    pub fn parse(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, FrameError> {
        loop {
            let mut frame = if let Some((kind, len)) = self.body {
                if input.len() < len.saturating_add(2) {
                    return Ok(None);
                }
                self.body = None;
                take_body(input, kind, len)?
            } else {
                match self.take_line(input)? {
                    None => return Ok(None),
                    Some(Line::Whole(frame)) => frame,
                    Some(Line::Body(kind, len)) => {
                        self.body = Some((kind, len));
                        continue;
                    }
                    Some(Line::Open(kind, 0)) => close(kind, Vec::new()),
                    Some(Line::Open(_, len)) if self.open.len() == MAX_DEPTH => {
                        self.to_skip = self.to_skip.saturating_sub(1).saturating_add(len);
                        continue;
                    }
                    Some(Line::Open(kind, len)) => {
                        self.open.push(Aggregate { kind, len, items: Vec::new() });
                        continue;
                    }
                }
            };
            if self.to_skip > 0 {
                self.to_skip -= 1;
                if self.to_skip > 0 {
                    continue;
                }
                frame = Frame::Error(TOO_DEEP.into());
            }
            loop {
                let Some(parent) = self.open.last_mut() else { return Ok(Some(frame)) };
                parent.items.push(frame);
                match self.open.pop_if(|parent| parent.items.len() == parent.len) {
                    Some(full) => frame = close(full.kind, full.items),
                    None => break,
                }
            }
        }
    }

    fn take_line(&mut self, input: &mut BytesMut) -> Result<Option<Line>, FrameError> {
        let from = std::mem::take(&mut self.searched).min(input.len());
        let Some(found) = memchr::memchr(b'\n', &input[from..]) else {
            self.searched = input.len();
            return Ok(None);
        };
        let text = &input[..=from + found];
        let parsed = text.strip_suffix(b"\r\n").and_then(|text| line(text).ok());
        let (_, line) = parsed.ok_or_else(|| malformed(text))?;
        input.advance(text.len());
        Ok(Some(line))
    }
}

fn line(input: &[u8]) -> IResult<&[u8], Line> {
    let text = || map(rest, Bytes::copy_from_slice);
    let double = map_opt(rest, |text| str::from_utf8(text).ok()?.parse().ok());
    let whole = alt((
        map(preceded(tag("+"), text()), Frame::Status),
        map(preceded(tag("-"), text()), Frame::Error),
        map(preceded(tag(":"), signed), Frame::Int),
        map(preceded(tag(","), double), Frame::Double),
        // A script can make a big number of any text, here as in Redis.
        map(preceded(tag("("), text()), Frame::BigNumber),
        value(Frame::Null, alt((tag("_"), tag("$-1")))),
        value(Frame::NullArray, tag("*-1")),
        value(Frame::Bool(true), tag("#t")),
        value(Frame::Bool(false), tag("#f")),
    ));
    let pairs = || verify(length, |&pairs| pairs < usize::MAX / 2);
    all_consuming(alt((
        map((one_of("$=!"), length), |(kind, len)| Line::Body(kind, len)),
        map((one_of("*~>"), length), |(kind, len)| Line::Open(kind, len)),
        map(preceded(tag("%"), pairs()), |pairs| Line::Open('%', pairs * 2)),
        map(preceded(tag("|"), pairs()), |pairs| Line::Open('|', pairs * 2 + 1)),
        map(whole, Line::Whole),
    )))
    .parse(input)
}

fn take_body(input: &mut BytesMut, kind: char, len: usize) -> Result<Frame, FrameError> {
    if !input[len..].starts_with(b"\r\n") {
        return Err(malformed(&input[len..]));
    }
    let body = input.split_to(len).freeze();
    input.advance(2);
    match (kind, &body[..]) {
        ('$', _) => Ok(Frame::Bulk(body)),
        ('!', _) => Ok(Frame::Error(body)),
        (_, &[a, b, c, b':', ..]) => Ok(Frame::Verbatim([a, b, c], body.slice(4..))),
        _ => Err(malformed(&body)),
    }
}

fn close(kind: char, mut items: Vec<Frame>) -> Frame {
    let pairs = |items: Vec<Frame>| {
        let mut items = items.into_iter();
        std::iter::from_fn(|| items.next().zip(items.next())).collect()
    };
    match kind {
        '~' => Frame::Set(items),
        '>' => Frame::Push(items),
        '%' => Frame::Map(pairs(items)),
        '|' => {
            let reply = items.pop().expect("the length counts the reply after the attributes");
            Frame::Attributed(pairs(items), Box::new(reply))
        }
        _ => Frame::Array(items),
    }
}

fn malformed(text: &[u8]) -> FrameError {
    FrameError::Malformed(text[..text.len().min(40)].to_vec())
}
