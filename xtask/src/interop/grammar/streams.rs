//! Stream commands. `*` goes only to the stream `future`, whose ids are ahead of the clock, and
//! `BLOCK` only where it is refused or has something to read.

use super::{Line, line};
use crate::interop::rule::Rule::{Shape, StreamTimes};

/// Streams of several blocks, and a group with pending entries.
const SETUP: &[&str] = &[
    "CONFIG SET stream-node-max-entries (0 | 1 | 2 | 3 | 100) stream-node-max-bytes (0 | 60 | 4096)",
    "XADD future 9000000000000 f v",
    "XADD k1 1 f <value>",
    "XADD k1 2 f <value>",
    "XADD k1 2-1 (<value> <value>)...",
    "XADD k1 3 f <value>",
    "XADD k1 4 f <value>",
    "XADD k1 5 f <value>",
    "XADD k1 6 f <value>",
    "XADD k1 7 f <value>",
    "XGROUP CREATE k1 g 0",
    "XREADGROUP GROUP g a COUNT 3 STREAMS k1 >",
    "XREADGROUP GROUP g b COUNT 2 STREAMS k1 >",
];

const fn stream(pattern: &'static str) -> Line {
    line(pattern).after(SETUP)
}

pub const LINES: &[Line] = &[
    line("XADD <key> 9-* <value> <value>").stores_data(),
    stream("XADD <stream> {NOMKSTREAM | <references> | <trim> | LIMIT <int>} <id> (f <value>)..."),
    stream("XADD <stream> [<trim>] [<references>] 12-* (<value> <value>)..."),
    stream("XADD future NOMKSTREAM {IDMP <consumer> <value> | IDMPAUTO <consumer> | <trim>} * f <value>"),
    stream("XADD future NOMKSTREAM (IDMP a <value> | IDMPAUTO a) (* | * | <id>) (f v | g w)..."),
    stream("XIDMPRECORD future <consumer> <value> (9000000000000 | 9000000000000-1 | 5)"),
    stream("XCFGSET (future | <key>) {IDMP-MAXSIZE <int> | IDMP-DURATION <int>}"),
    stream("XSETID <stream> <id> {ENTRIESADDED <int> | MAXDELETEDID <id>}"),
    stream("XTRIM <stream> <trim> [<references>]"),
    stream("XTRIM <stream> {<trim> | <references> | LIMIT <int>}"),
    stream("XDEL <stream> <id>..."),
    stream("XDELEX <stream> [<references>] IDS <count> <id>... [<references>]"),
    stream("XACKDEL <stream> <group> [<references>] IDS <count> <id>... [<references>]"),
    stream("XLEN <stream>"),
    stream("XRANGE <stream> (- | <bound>) (+ | <bound>) {COUNT <int>}"),
    stream("XREVRANGE <stream> (+ | <bound>) (- | <bound>) {COUNT <int>}"),
    stream("XREAD [COUNT <int>] STREAMS (<stream> (+ | <id>) | <key> <key> <id> ($ | <id>))"),
    stream("XREAD BLOCK <int> STREAMS <stream> (+ | $ | <id>)").may_block(),
    stream("XREAD {BLOCK -1 | BLOCK x | NOACK | CLAIM 0 | GROUP g a | COUNT 1} STREAMS <stream> 0"),
    stream("XREADGROUP GROUP <group> <consumer> {COUNT <int> | NOACK} STREAMS <stream> (> | <id>)"),
    stream("XREADGROUP COUNT 1 GROUP <group> <consumer> [BLOCK <int>] STREAMS <stream> <key> > 0"),
    stream("XREADGROUP GROUP g <consumer> CLAIM <min-idle> {COUNT <int> | NOACK} STREAMS k1 (> | 0)")
        .by(StreamTimes),
    stream("XGROUP CREATE <stream> <group> ($ | <id>) {MKSTREAM | ENTRIESREAD <int>}"),
    stream("XGROUP SETID <stream> <group> ($ | <id>) {ENTRIESREAD <int>}"),
    stream("XGROUP DESTROY <stream> <group>"),
    stream("XGROUP CREATECONSUMER <stream> <group> <consumer>"),
    stream("XGROUP DELCONSUMER <stream> <group> <consumer>"),
    line("XGROUP <junk> [<key>]"),
    line("XGROUP HELP").by(Shape),
    stream("XACK <stream> <group> <id>..."),
    stream(
        "XNACK <stream> <group> (SILENT | FAIL | FATAL) [FORCE] IDS <count> <id>... \
         {RETRYCOUNT <int> | FORCE}",
    ),
    stream(
        "XCLAIM <stream> <group> <consumer> <min-idle> <id>... \
         {IDLE (0 | -5 | 200000000) | TIME (5 | 6 | -1) | RETRYCOUNT <int> | FORCE | JUSTID | LASTID <id>}",
    ),
    stream("XAUTOCLAIM <stream> <group> <consumer> <min-idle> <bound> {COUNT (1 | 2 | 0) | JUSTID}"),
    stream("XPENDING <stream> <group>"),
    stream("XPENDING <stream> <group> [IDLE <min-idle>] (- | <bound>) (+ | <bound>) <int> [<consumer>]")
        .by(StreamTimes),
    stream("XINFO STREAM (<stream> | future) [FULL [COUNT <int>]]").by(StreamTimes),
    stream("XINFO GROUPS <stream>"),
    stream("XINFO CONSUMERS <stream> <group>").by(StreamTimes),
    line("XINFO <junk> [<key>]"),
    line("XINFO HELP").by(Shape),
    stream("CONFIG SET (stream-node-max-entries | stream-idmp-maxsize) <int>"),
];
