//! No call of a Lua library does worse than raise an error, and any result makes a whole reply.
//!
//! An input is a series of calls, which `calls.lua` makes with values that it builds.

use std::cell::RefCell;

use fastrand::Rng;
use resp_proto::{FrameParser, ReplyBuf};
use scripting::{Digest, Host, Scripts};

use crate::commands::words;
use crate::mutation::{insert_after, pick, pick_word, replace_number, splice};
use crate::resp::{self, whole_replies};

const SCRIPT: &[u8] = include_bytes!("calls.lua");
const MEMORY_LIMIT_BYTES: usize = 1 << 20;
const REPLY_LIMIT_BYTES: usize = 1 << 16;
/// Ends a call.
const CALL: u8 = 0x1e;
/// Starts an argument.
const ARGUMENT: u8 = 0x1f;

const JSON: &str = r#"{"a":[1,-2.5e3,true,null],"b":{}} [[[[1]]]] "\u00e9\ud83d\ude00\n\"" [] 1e999
    -0 0x1f nan -Infinity "\ud800" [1,] {"1":2} "\u0000" 12345678901234567890"#;
const FORMATS: &str = "b B h H l L T i i1 i3 I7 i8 I16 i32 c c0 c3 s f d x < > = ! !2 !8 \
    c2147483647 i2147483648 !4294967296 Bc0 dc0";

/// Calls that succeed, each with a letter for every argument: `j` for JSON, `m` for MessagePack,
/// `f` for a format, `r` for RESP, `n` for a number, `s` for a string and `v` for any value.
/// `calls.lua` numbers the functions in this order.
const CALLS: &str = "cjson.decode:j cjson.encode:v cjson.new: cjson.encode_sparse_array:vnn \
    cjson.encode_max_depth:n cjson.decode_max_depth:n cjson.encode_number_precision:n \
    cjson.encode_keep_buffer:v cjson.encode_invalid_numbers:v cjson.decode_invalid_numbers:v \
    cjson.decode_array_with_array_mt:v cmsgpack.pack:vv cmsgpack.unpack:m cmsgpack.unpack_one:mn \
    cmsgpack.unpack_limit:mnn struct.pack:fnns struct.unpack:fmn struct.size:f bit.tobit:n \
    bit.bnot:n bit.bswap:n bit.band:nn bit.bor:nnn bit.bxor:nn bit.lshift:nn bit.rshift:nn \
    bit.arshift:nn bit.rol:nn bit.ror:nn bit.tohex:nn redis.call:rv redis.pcall:rn \
    redis.error_reply:s redis.status_reply:s redis.sha1hex:v redis.setresp:n redis.set_repl:n \
    redis.acl_check_cmd:sv redis.log:nv math.random:nn math.randomseed:n string.rep:sn \
    _G.unpack:vnn _G.rawset:vvv _G.setmetatable:vv _G.getmetatable:v _G.error:vn";

thread_local! {
    static SCRIPTS: RefCell<(Scripts, Digest)> = RefCell::new({
        let names = CALLS.split(' ').map(|call| format!("'{}',", call.split(':').next().unwrap()));
        let head = format!("local names = {{{}}} ", String::from_iter(names));
        let mut scripts = Scripts::new(MEMORY_LIMIT_BYTES);
        let digest = scripts.load(&[head.as_bytes(), SCRIPT].concat()).unwrap();
        (scripts, digest)
    });
}

/// Answers a command with the reply that its name spells in RESP.
struct Mirror;

impl Host for Mirror {
    fn call(&mut self, words: &[&[u8]], out: &mut ReplyBuf) {
        match FrameParser::default().parse(&mut words[0].into()) {
            Ok(Some(frame)) => frame.write(out),
            _ => out.error("ERR unknown command"),
        }
    }
}

pub fn check(input: &[u8]) {
    let calls = Vec::from_iter(input.split(|&byte| byte == CALL).filter(|it| !it.is_empty()));
    let mut out = ReplyBuf::default();
    out.set_protocol([resp_proto::Protocol::Resp2, resp_proto::Protocol::Resp3][input.len() % 2]);
    out.set_limit(REPLY_LIMIT_BYTES);
    let outcome = SCRIPTS.with_borrow_mut(|(scripts, digest)| {
        scripts.find(*digest).unwrap().run(&[], &calls, &mut Mirror, &mut out)
    });
    if let Err(error) = &outcome {
        assert!(memchr::memmem::find(&error.text, b"FAULT:").is_none(), "{error}");
    }
    if !out.overflowed() {
        assert_eq!(whole_replies(&out.drain()).len(), usize::from(outcome.is_ok()));
    }
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    (0..rng.u8(1..4)).flat_map(|_| call(rng)).collect()
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let (call, kind) = (call(rng), rng.choice(*b"jmfv").unwrap());
    let text = argument(rng, kind);
    match rng.u8(..10) {
        0 | 1 => insert_after(input, rng, CALL, &call),
        2 => insert_after(input, rng, ARGUMENT, &[&text[..], &[ARGUMENT]].concat()),
        3 => splice(input, rng, &text[1..], 2),
        4 => return replace_number(input, rng),
        _ => return false,
    }
    true
}

fn call(rng: &mut Rng) -> Vec<u8> {
    let (number, call) = rng.choice(Vec::from_iter((b'0'..).zip(CALLS.split(' ')))).unwrap();
    let kinds = call.bytes().skip_while(|&byte| byte != b':').skip(1);
    let arguments = kinds.flat_map(|kind| [vec![ARGUMENT], argument(rng, kind)].concat());
    [number].into_iter().chain(arguments).chain([CALL]).collect()
}

fn argument(rng: &mut Rng, kind: u8) -> Vec<u8> {
    let string = |text: &[u8]| [b"s", text].concat();
    match kind {
        b'j' => string(pick_word(rng, JSON).as_bytes()),
        b'f' => string(String::from_iter((0..3).map(|_| pick_word(rng, FORMATS))).as_bytes()),
        b'm' => {
            let marker = rng.u8(0x80..0xe0);
            string(&[marker, 0, 0, 0, 2, 0x92, 0xa1, b'a', 0x81, 1, 0xc3, rng.u8(..)])
        }
        b'r' => string(&resp::reply(rng)),
        b's' => string(words::any(rng).as_slice()),
        b'n' => format!("n{}", words::number(rng)).into(),
        _ => vec![pick(rng, b"crrtm"), rng.u8(b'0'..b'P'), rng.u8(b'0'..b'P')],
    }
}
