//! The dictionary of usual and odd arguments. A word is usual more often than not, so that a
//! command with several arguments still gets past its checks.

use fastrand::Rng;

use super::server::START_MS;
use crate::mutation::{EDGES, pick, pick_word};

const SMALL: &str = "0 0 1 1 2 2 3 4 7 10 -1 -1 -2 -5 63 64 100 129 300 -300 1000 4096";
const FLOATS: &str = "0.5 -1.5 0.1 0.01 0.999999 1e-9 1e-300 5e-324 -0 1e17 1e308 -1e308 1e4000 \
    1.7976931348623157e308 inf -inf +inf nan 0x1p3 1e 180 -180 85.05112878 -85.05112878 13.4 38.1";
const IDS: &str = "0 1 2 1-1 1-2 2-0 3-0 5-5 0-0 0-1 1-* 9-* * $ > > - + (1-1 (0-0 $last \
    1700000000000-0 1700000000000-1 18446744073709551615 18446744073709551615-* \
    1-18446744073709551615 18446744073709551615-18446744073709551615 9223372036854775808-0 \
    (18446744073709551615-18446744073709551615 18446744073709551615-18446744073709551614";
const BOUNDS: &str = "- + - + -inf +inf -inf +inf [a (a [c (z [ ( (1 (2.5 (inf [1 0 -1 1 3";
const MEMBERS: &str = "a a a b b c d 1 1 2 3 -7 0 007 1.5 $last x*65 x*300 x*9000 9*20 1..4 1..140";
const PATTERNS: &str =
    r"* * a* *a ? [a-c] [^a]* [ [a- \ *\ *a*a*a*a*b # nosort hash->* *->a string* s*";
const ENCODINGS: &str = "u1 i1 u4 i5 u8 i8 u31 i32 u63 i63 i64 u64 u0 i65";
const ODD: &[&[u8]] = &[
    b"",
    b" ",
    b"\r\n",
    b"a\r\n+b",
    b"\0",
    b"\xff\xfe",
    b"\"'",
    b"{a}",
    b"%s",
    b"+1",
    b" 1",
    b"yes",
    b"no",
    b"1gb",
    b"18446744073709551615",
    b"9223372036854775808",
    b"17179869184gb",
];
const SCRIPTS: &[&str] = &[
    "return redis.call(unpack(ARGV))",
    "redis.setresp(3) return {redis.pcall(unpack(ARGV)), redis.pcall(unpack(ARGV))}",
    "redis.call('rpush', KEYS[1], 1) redis.call('incr', KEYS[1])",
    "#!lua flags=no-writes,allow-oom\nreturn redis.call(unpack(ARGV))",
    "return {KEYS, ARGV}",
];
const LIBRARIES: &[&str] = &[
    "#!lua name=a\nredis.register_function('f', function(_, a) return redis.call(unpack(a)) end)",
    "#!lua name=b\nredis.register_function{function_name='g', callback=error, flags={'no-writes'}}",
];

/// The scripts that run their arguments as a command.
pub fn relay(rng: &mut Rng) -> &'static str {
    pick(rng, &SCRIPTS[..2])
}

pub fn integer(rng: &mut Rng) -> String {
    if rng.u8(..5) == 0 { pick(rng, EDGES).to_string() } else { pick_word(rng, SMALL).into() }
}

pub fn number(rng: &mut Rng) -> String {
    if rng.u8(..3) == 0 { pick_word(rng, FLOATS).into() } else { integer(rng) }
}

pub fn any(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..6) {
        0 | 1 => pick(rng, ODD).into(),
        2 | 3 => number(rng).into(),
        _ => {
            let list = pick(rng, &[IDS, BOUNDS, MEMBERS, PATTERNS]);
            pick_word(rng, list).into()
        }
    }
}

/// Another word of the same sort.
pub fn like(word: &[u8], rng: &mut Rng) -> Vec<u8> {
    let has_it = |list: &&str| list.split_ascii_whitespace().any(|it| it.as_bytes() == word);
    if resp_proto::parse_int(word).is_some() && rng.u8(..4) > 0 {
        return if rng.bool() { pick(rng, EDGES).to_string() } else { number(rng) }.into();
    }
    let list = [FLOATS, MEMBERS, IDS, BOUNDS, PATTERNS, ENCODINGS].into_iter().find(has_it);
    match list.filter(|_| rng.u8(..4) > 0) {
        Some(list) => pick_word(rng, list).into(),
        None => any(rng),
    }
}

/// A word for an argument with this name and type in `COMMAND DOCS`.
pub fn suiting(name: &str, kind: &str, is_for_stream: bool, rng: &mut Rng) -> Vec<u8> {
    let text = match (name, kind) {
        _ if rng.u8(..40) == 0 => return any(rng),
        (_, "unix-time") if rng.u8(..4) > 0 => {
            let ms = START_MS + pick(rng, &[0, 1, 1000, 5000, 1 << 30]);
            (if name.ends_with("milliseconds") { ms } else { ms / 1000 }).to_string()
        }
        (_, "integer" | "unix-time") | ("min-idle-time", _) => integer(rng),
        ("rule", _) => crate::acl::rule(rng),
        ("script", _) => pick(rng, SCRIPTS).into(),
        ("function-code", _) => pick(rng, LIBRARIES).into(),
        ("command" | "command-name", _) => super::grammar::any_name(rng).into(),
        ("min" | "max", _) if rng.bool() => pick_word(rng, BOUNDS).into(),
        (_, "double") | ("lowerbound" | "upperbound", _) => number(rng),
        ("threshold", _) if rng.bool() => integer(rng),
        _ => pick_word(rng, list_for(name, kind, is_for_stream)).into(),
    };
    text.into()
}

fn list_for(name: &str, kind: &str, is_for_stream: bool) -> &'static str {
    match name {
        _ if kind == "pattern" || name == "parameter" => PATTERNS,
        "group" => "g g g h",
        "consumer" | "pid" => "p p q",
        "username" => "u u default",
        "function" => "f f g",
        "encoding" => ENCODINGS,
        "serialized-value" | "data" | "sha1" => "$last",
        "type" | "category" | "section" => "string list hash set zset stream keyspace clients",
        "start" | "end" | "threshold" if is_for_stream => IDS,
        "start" | "stop" | "min" | "max" => BOUNDS,
        _ if is_for_stream && name.ends_with("id") && name != "iid" => IDS,
        _ => MEMBERS,
    }
}
