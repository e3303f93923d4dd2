//! Commands for keys of any type, and for whole databases.

use super::Rule::{AfterExpiry, Clock, Encoding, Scan, Shape, Unordered};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("WATCH <key>...").stores_data(),
    line("UNWATCH"),
    line("DISCARD"),
    line("DEL <key>..."),
    line("UNLINK <key>..."),
    line("EXISTS <key>..."),
    line("TOUCH <key>..."),
    line("TYPE <key>"),
    line("RENAME <key> <key>"),
    line("RENAMENX <key> <key>"),
    line("COPY <key> <key> {DB <db> | REPLACE}"),
    line("MOVE <key> <db>"),
    line("DUMP <key>").by(Shape),
    line(
        "RESTORE <key> (0 | 0 | 900000000000 | -1 | <junk>) <payload> {REPLACE | IDLETIME <int> | FREQ <int>}",
    ),
    line("RESTORE <key> (0 | <unix-ms>) <payload> ABSTTL {REPLACE | IDLETIME <small>}"),
    line("EXPIRE <key> <seconds> {NX | XX | GT | LT}"),
    line("PEXPIRE <key> <ms> {NX | XX | GT | LT}"),
    line("EXPIREAT <key> <unix-seconds> {NX | XX | GT | LT}"),
    line("PEXPIREAT <key> <unix-ms> {NX | XX | GT | LT}"),
    line("PERSIST <key>"),
    line("TTL <key>").by(Clock { unit_ms: 1000 }),
    line("PTTL <key>").by(Clock { unit_ms: 1 }),
    line("EXPIRETIME <key>").by(Clock { unit_ms: 1000 }),
    line("PEXPIRETIME <key>").by(Clock { unit_ms: 1 }),
    line("KEYS <glob>").by(Unordered),
    line("SCAN (0) {MATCH <glob> | COUNT <int> | TYPE (STRING | LIST | <junk>)}")
        .by(Scan { cursor_at: 1 }),
    line("RANDOMKEY").by(Shape),
    line("OBJECT <junk> <key>"),
    line("OBJECT ENCODING <key>").by(Encoding),
    line("OBJECT FREQ <key>"),
    line("OBJECT IDLETIME <key>").by(Clock { unit_ms: 1000 }),
    line("OBJECT REFCOUNT <key>"),
    line("OBJECT HELP").by(Shape),
    line("DBSIZE").by(AfterExpiry),
    line("SELECT <db>").stores_data(),
    line("SWAPDB <db> <db>"),
    line("FLUSHDB {ASYNC | SYNC}"),
    line("FLUSHALL {ASYNC | SYNC}"),
];
