//! Commands read the same however the input is cut, and bad ones get Redis's errors.

use proptest::collection::vec;
use proptest::prelude::*;
use resp_proto::{Limits, RequestError, RequestParser, Scratch, write_command};

type Commands = Vec<Vec<Vec<u8>>>;

/// Offers `wire` in reads of `step` bytes.
fn read(wire: &[u8], step: usize, limits: Limits) -> (Commands, Option<RequestError>) {
    let (mut parser, scratch) = (RequestParser::default(), Scratch::default());
    parser.limits = limits;
    let (mut commands, mut start, mut end) = (Vec::new(), 0, 0);
    loop {
        let mut words = Vec::<Vec<u8>>::new();
        match parser.parse(&wire[start..end], &scratch, &mut words) {
            Ok(Some(used)) => {
                start += used;
                commands.push(words);
            }
            Ok(None) if end < wire.len() => end = wire.len().min(end + step),
            stopped => return (commands, stopped.err()),
        }
    }
}

#[test]
fn bad_requests_get_the_errors_of_redis() {
    let digits = "1".repeat(70_000);
    let cases = [
        ("*01\r\n", "invalid multibulk length"),
        ("*2147483648\r\n", "invalid multibulk length"),
        (&format!("*{digits}"), "too big mbulk count string"),
        (&format!("*1\r\n${digits}"), "too big bulk count string"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\n:1\r\n", "expected '$', got ':'"),
        ("*1\r\n\r1\r\n", "expected '$', got '\r'"),
        (&digits, "too big inline request"),
        ("echo \"a\r\n", "unbalanced quotes in request"),
    ];
    for (wire, reason) in cases {
        for step in [1, 1 << 20] {
            let error = read(wire.as_bytes(), step, Limits::default()).1.expect(reason);
            assert_eq!(error.reply(), format!("ERR Protocol error: {reason}").as_bytes());
        }
    }
}

#[test]
fn a_peer_that_has_not_logged_in_may_announce_little() {
    let limits = Limits { unauthenticated: true, ..Limits::default() };
    assert_eq!(read(b"*10\r\n$16384\r\n", 99, limits).1, None);
    assert_eq!(read(b"*11\r\n", 99, limits).1, Some(RequestError::UnauthenticatedWordCount));
    let too_long = read(b"*1\r\n$16385\r\n", 99, limits).1;
    assert_eq!(too_long, Some(RequestError::UnauthenticatedWordLength));
}

#[test]
fn blank_lines_and_empty_arrays_have_no_words() {
    let (commands, error) = read(b"\r\n*0\r\n*-5\r\nECHO a'b c'\n", 1, Limits::default());
    assert_eq!(error, None);
    assert_eq!(commands, [vec![], vec![], vec![], vec![b"ECHO".to_vec(), b"ab c".to_vec()]]);
}

#[test]
fn the_part_of_a_command_that_was_read_is_not_read_again_while_it_is_unfinished() {
    let (mut parser, scratch) = (RequestParser::default(), Scratch::default());
    let mut parse = |wire| parser.parse::<&[u8]>(wire, &scratch, &mut Vec::new());
    assert_eq!(parse(b"*2\r\n$1\r\na\r\n$9\r\n12"), Ok(None));
    // Starting over would trip on the bytes that were changed.
    assert_eq!(parse(b"*x\r\nxx\r\na\r\n$9\r\n1234"), Ok(None));
}

proptest! {
    #[test]
    fn commands_survive_any_cutting(
        commands in vec(vec(vec(any::<u8>(), 0..120), 1..12), 0..6),
        step in 1..50usize,
    ) {
        let mut wire = Vec::new();
        commands.iter().for_each(|words| write_command(&mut wire, words));
        prop_assert_eq!(read(&wire, step, Limits::default()), (commands, None));
    }

    #[test]
    fn noise_reads_the_same_whole_and_cut(wire in "([*$][0-2]\r\n|[-*$01a \"'\r\n]){0,30}", step in 1..4usize) {
        let read = |step| read(wire.as_bytes(), step, Limits::default());
        prop_assert_eq!(read(step), read(1000));
    }
}
