//! What `ReplyBuf` writes, `FrameParser` reads back; and the buffer acts like a plain `Vec`.

use bytes::{Buf, Bytes, BytesMut};
use proptest::collection::vec;
use proptest::prelude::*;
use resp_proto::{Frame, FrameError, FrameParser, Protocol, ReplyBuf};

fn frames() -> impl Strategy<Value = Frame> {
    let binary = || vec(any::<u8>(), 0..150).prop_map(Bytes::from);
    let leaf = prop_oneof![
        "[ -~]*".prop_map(|text| Frame::Status(text.into())),
        "[ -~]*".prop_map(|text| Frame::Error(text.into())),
        "-?[0-9]{1,40}|[ -~]*".prop_map(|digits| Frame::BigNumber(digits.into())),
        any::<i64>().prop_map(Frame::Int),
        any::<bool>().prop_map(Frame::Bool),
        (prop::num::f64::NORMAL | prop::num::f64::INFINITE).prop_map(Frame::Double),
        binary().prop_map(Frame::Bulk),
        binary().prop_map(|text| Frame::Verbatim(*b"txt", text)),
        Just(Frame::Null),
    ];
    leaf.prop_recursive(4, 30, 5, |inner| {
        let items = || vec(inner.clone(), 0..5);
        let pairs = || vec((inner.clone(), inner.clone()), 0..3);
        prop_oneof![
            items().prop_map(Frame::Array),
            items().prop_map(Frame::Set),
            items().prop_map(Frame::Push),
            pairs().prop_map(Frame::Map),
            (pairs(), inner.clone()).prop_map(|(pairs, of)| Frame::Attributed(pairs, of.into())),
        ]
    })
}

fn parse(wire: &str) -> Result<Option<Frame>, FrameError> {
    FrameParser::default().parse(&mut wire.into())
}

#[test]
fn resp2_gets_the_nearest_older_type() {
    let mut out = ReplyBuf::default();
    let pairs = vec![(Frame::Bool(true), Frame::Double(1.5)), (Frame::Null, Frame::NullArray)];
    Frame::Attributed(pairs.clone(), Frame::Map(pairs).into()).write(&mut out);
    assert_eq!(out.drain(), "*4\r\n:1\r\n$3\r\n1.5\r\n$-1\r\n*-1\r\n");
}

#[test]
fn a_line_cannot_forge_a_reply() {
    let mut out = ReplyBuf::default();
    out.error("ERR a\r\n+OK");
    assert_eq!(out.drain(), "-ERR a  +OK\r\n");
}

#[test]
fn claimed_lengths_allocate_nothing_and_bad_replies_are_errors() {
    assert_eq!(parse("*999999999999999\r\n$18446744073709551615\r\n"), Ok(None));
    for wire in ["?\r\n", ":1x\r\n", "+a\n", "$1\r\nabc", "=1\r\na\r\n", "*-2\r\n"] {
        assert!(matches!(parse(wire), Err(FrameError::Malformed(_))), "{wire:?}");
    }
}

#[test]
fn what_is_nested_too_deeply_is_one_error_in_its_place() {
    let within =
        |depth: usize, inner: &str| format!("*2\r\n{}{inner}:7\r\n", "*1\r\n".repeat(depth));
    let deep = within(10_000, "%1\r\n$1\r\na\r\n*2\r\n*0\r\n:1\r\n");
    let cut = within(511, "-ERR this part of the reply is nested too deeply\r\n");
    assert!(parse(&cut).unwrap().is_some());
    assert_eq!(parse(&deep), parse(&cut));
}

#[test]
fn the_limit_counts_copies_and_not_shared_values() {
    let (mut out, value) = (ReplyBuf::default(), Bytes::from(vec![0; 100_000]));
    out.set_limit(1 << 20);
    (0..100).for_each(|_| out.bulk_shared(&value));
    assert!(!out.overflowed());
    (0..100).for_each(|_| out.bulk(&value));
    assert!(out.overflowed());
    assert!(out.len() < 1 << 20);
}

proptest! {
    #[test]
    fn frames_survive_any_cutting(frame in frames(), step in 1..40usize) {
        let mut out = ReplyBuf::default();
        out.set_protocol(Protocol::Resp3);
        frame.write(&mut out);
        let (mut parser, mut input, mut read) = (FrameParser::default(), BytesMut::new(), Vec::new());
        for piece in out.drain().chunks(step) {
            input.extend_from_slice(piece);
            read.extend(parser.parse(&mut input).unwrap());
        }
        prop_assert_eq!(read, [frame]);
        prop_assert!(input.is_empty());
    }

    #[test]
    fn the_buffer_acts_like_a_vec(ops in vec((0..7u8, prop_oneof![0..50usize, 0..150_000usize]), 0..25)) {
        let (mut out, mut model) = (ReplyBuf::default(), Vec::new());
        let mut marked = (out.mark(), 0);
        for (step, (op, len)) in ops.into_iter().enumerate() {
            let value = Bytes::from(vec![step as u8; len]);
            match op {
                0 | 1 => out.bulk(&value),
                2 => out.bulk_shared(&value),
                3 => marked = (out.mark(), model.len()),
                4 => {
                    out.truncate(marked.0);
                    model.truncate(marked.1);
                }
                5 => {
                    out.array_at(marked.0, len);
                    model.splice(marked.1..marked.1, format!("*{len}\r\n").into_bytes());
                }
                _ => {
                    let sent = out.copy_to_bytes(len.min(model.len()));
                    prop_assert!(model.starts_with(&sent));
                    model.drain(..sent.len());
                    marked = (out.mark(), model.len());
                }
            }
            if op <= 2 {
                model.extend_from_slice(&[format!("${len}\r\n").as_bytes(), &value, b"\r\n"].concat());
            }
        }
        prop_assert!(out.drain() == model);
    }
}
