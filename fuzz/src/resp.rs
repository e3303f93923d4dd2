//! Requests and replies read the same however they are split, and again once they are written.
//!
//! The first byte of an input sets the limits and seeds the splitting.

use bytes::BytesMut;
use fastrand::Rng;
use resp_proto::{
    Frame, FrameError, FrameParser, Limits, Protocol, ReplyBuf, RequestError, RequestParser,
    Scratch, join_words, split_words, write_command,
};

use crate::commands::grammar;
use crate::mutation::{insert_after, pick, replace_number};

type Words = Vec<Vec<u8>>;

pub fn check(input: &[u8]) {
    let Some((&seed, wire)) = input.split_first() else { return };
    let limits = Limits { word_bytes: 1 << (10 + seed % 30), unauthenticated: seed > 200 };
    let mut rng = Rng::with_seed(seed.into());
    let mut piece_len = || rng.usize(1..2 + usize::from(seed % 16));

    let whole = requests(wire, limits, || wire.len());
    assert_eq!(whole, requests(wire, limits, &mut piece_len));
    for (words, _) in whole.0.iter().filter(|(words, _)| !words.is_empty()) {
        let mut again = Vec::new();
        write_command(&mut again, words);
        let expected = (vec![(words.clone(), again.len())], None);
        assert_eq!(requests(&again, Limits::default(), || again.len()), expected);
        assert_eq!(&split_words(join_words(words).as_bytes()).unwrap(), words);
    }

    let (whole, split) = (replies(wire, || wire.len()), replies(wire, piece_len));
    // Compared as text, since a NaN does not equal itself.
    assert_eq!(format!("{:?}", whole.0), format!("{:?}", split.0));
    assert_eq!(whole.1.is_some(), split.1.is_some());
    for protocol in [Protocol::Resp2, Protocol::Resp3] {
        let mut out = ReplyBuf::default();
        out.set_protocol(protocol);
        whole.0.iter().for_each(|frame| frame.write(&mut out));
        assert_eq!(whole_replies(&out.drain()).len(), whole.0.len());
    }
}

/// Each command with its end, and the error that follows them.
fn requests(
    wire: &[u8],
    limits: Limits,
    mut piece_len: impl FnMut() -> usize,
) -> (Vec<(Words, usize)>, Option<RequestError>) {
    let (mut parser, scratch, mut commands) =
        (RequestParser::default(), Scratch::default(), vec![]);
    parser.limits = limits;
    let (mut start, mut end) = (0, 0);
    loop {
        let mut words = Words::new();
        match parser.parse(&wire[start..end], &scratch, &mut words) {
            Ok(Some(used)) => {
                start += used;
                commands.push((words, start));
            }
            Ok(None) if end < wire.len() => end = wire.len().min(end + piece_len()),
            stopped => return (commands, stopped.err()),
        }
    }
}

fn replies(
    mut wire: &[u8],
    mut piece_len: impl FnMut() -> usize,
) -> (Vec<Frame>, Option<FrameError>) {
    let (mut parser, mut buffer, mut frames) = (FrameParser::default(), BytesMut::new(), vec![]);
    loop {
        match parser.parse(&mut buffer) {
            Ok(Some(frame)) => frames.push(frame),
            Ok(None) if !wire.is_empty() => {
                let (piece, rest) = wire.split_at(wire.len().min(piece_len()));
                buffer.extend_from_slice(piece);
                wire = rest;
            }
            stopped => return (frames, stopped.err()),
        }
    }
}

/// The replies that some output consists of. Panics unless all of it is whole replies.
pub(crate) fn whole_replies(output: &[u8]) -> Vec<Frame> {
    // An unfinished reply would swallow this one.
    let wire = [output, b"+END\r\n"].concat();
    let (mut frames, error) = replies(&wire, || wire.len());
    let is_whole = error.is_none() && frames.pop() == Some(Frame::Status("END".into()));
    assert!(is_whole, "{error:?} in {}", output.escape_ascii());
    frames
}

/// The words of each command that `wire` starts with.
pub(crate) fn commands_in(wire: &[u8]) -> Vec<Words> {
    let (commands, _) = requests(wire, Limits::default(), || wire.len());
    commands.into_iter().map(|(words, _)| words).collect()
}

/// The words of the command that `wire` starts with.
pub(crate) fn first_command(wire: &[u8]) -> Option<Words> {
    let mut words = Words::new();
    RequestParser::default().parse(wire, &Scratch::default(), &mut words).ok()?.and(Some(words))
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    let mut input = vec![rng.u8(..)];
    (0..rng.u8(1..4)).for_each(|_| input.extend(message(rng)));
    input
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    match rng.u8(..10) {
        0 => {
            let message = message(rng);
            insert_after(input, rng, b'\n', &message);
            true
        }
        1 => replace_number(input, rng),
        _ => false,
    }
}

fn message(rng: &mut Rng) -> Vec<u8> {
    let (words, mut wire) = (grammar::any_command(rng), Vec::new());
    match rng.u8(..4) {
        0 => write_command(&mut wire, &words),
        1 => wire = format!("{}\r\n", join_words(words)).into(),
        _ => wire = reply(rng),
    }
    wire
}

/// A reply of any type, in RESP3.
pub(crate) fn reply(rng: &mut Rng) -> Vec<u8> {
    let mut out = ReplyBuf::default();
    out.set_protocol(Protocol::Resp3);
    frame(rng, 3).write(&mut out);
    out.drain().into()
}

fn frame(rng: &mut Rng, depth: u8) -> Frame {
    let items = |rng: &mut Rng| Vec::from_iter((0..rng.u8(..4)).map(|_| frame(rng, depth - 1)));
    let pairs = |rng: &mut Rng| items(rng).into_iter().zip(items(rng)).collect();
    match rng.u8(..if depth == 0 { 9 } else { 14 }) {
        0 => Frame::Status("OK".into()),
        1 => Frame::Error("ERR no".into()),
        2 => Frame::Int(rng.i64(..) >> rng.u8(..64)),
        3 => Frame::Bulk(b"a\r\n".repeat(rng.usize(..5)).into()),
        4 => Frame::Null,
        5 => Frame::Bool(rng.bool()),
        6 => Frame::Double(pick(rng, &[1.5, -0.0, f64::NAN, f64::INFINITY])),
        7 => Frame::BigNumber("-123456789012345678901234567890".into()),
        8 => Frame::Verbatim(*b"txt", "text".into()),
        9 => Frame::Array(items(rng)),
        10 => Frame::Set(items(rng)),
        11 => Frame::Push(items(rng)),
        12 => Frame::Map(pairs(rng)),
        _ => Frame::Attributed(pairs(rng), frame(rng, depth - 1).into()),
    }
}
