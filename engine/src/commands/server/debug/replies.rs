//! Subcommands that touch no data: sample replies for testing clients, and a line in the log.

use resp_proto::Protocol;

use super::Subcommand;
use crate::commands::prelude::*;
use crate::glob;

pub const ERROR: Subcommand = Subcommand {
    name: "ERROR",
    syntax: "text",
    summary: "Answers with that error.",
    arguments: 1..=1,
    handler: |_, mut args, out| {
        out.error(args.bytes()?);
        Ok(())
    },
};

pub const LOG: Subcommand = Subcommand {
    name: "LOG",
    syntax: "text",
    summary: "Writes a warning to the log.",
    arguments: 1..=1,
    handler: |_, mut args, out| {
        let text = args.bytes()?.escape_ascii();
        tracing::warn!("DEBUG LOG: {text}");
        out.ok();
        Ok(())
    },
};

pub const PROTOCOL: Subcommand = Subcommand {
    name: "PROTOCOL",
    syntax: "type",
    summary: "Gives a fixed reply of that RESP3 type, in the form that the connection speaks.",
    arguments: 1..=1,
    handler: protocol,
};

const UNKNOWN_TYPE: CmdError = CmdError::new(
    "ERR Wrong protocol type name. Please use one of the following: \
     string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
);

/// The test suites of client libraries expect these very values.
fn protocol(_: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let is_resp3 = out.protocol() == Protocol::Resp3;
    match &args.bytes()?.to_ascii_lowercase()[..] {
        b"string" => out.bulk("Hello World"),
        b"integer" => out.int(12345),
        b"double" => out.double_text("3.141"),
        b"bignum" => out.big_number("1234567999999999999999999999999999999"),
        b"null" => out.null(),
        b"true" => out.bool(true),
        b"false" => out.bool(false),
        b"verbatim" => out.verbatim(b"txt", "This is a verbatim\nstring"),
        kind @ (b"array" | b"set") => {
            let header = if kind == b"set" { ReplyBuf::set } else { ReplyBuf::array };
            header(out, 3);
            (0..3).for_each(|number| out.int(number));
        }
        b"map" => {
            out.map(3);
            for number in 0..3 {
                out.int(number);
                out.bool(number == 1);
            }
        }
        b"attrib" => {
            if is_resp3 {
                out.attributes(1);
                out.bulk("key-popularity");
                out.array(2);
                out.bulk("key:123");
                out.int(90);
            }
            out.bulk("Some real reply following the attribute");
        }
        b"push" if is_resp3 => {
            // Despite its text, Redis sends the reply first.
            out.bulk("Some real reply following the push reply");
            out.push(2);
            out.bulk("server-cpu-usage");
            out.int(42);
        }
        b"push" => return Err(CmdError::new("ERR RESP2 is not supported by this command")),
        _ => return Err(UNKNOWN_TYPE),
    }
    Ok(())
}

pub const STRINGMATCH_TEST: Subcommand = Subcommand {
    name: "STRINGMATCH-TEST",
    syntax: "",
    summary: "Runs the glob matcher on random patterns, and answers if the server survives.",
    arguments: 0..=0,
    handler: stringmatch_test,
};

fn stringmatch_test(_: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let word = || -> Vec<u8> {
        (0..fastrand::usize(..32)).filter_map(|_| fastrand::choice(*br"ab*?[]^-\")).collect()
    };
    for _ in 0..10_000 {
        std::hint::black_box(glob::matches(&word(), &word()));
    }
    out.status("Apparently Redis did not crash: test passed");
    Ok(())
}
