//! Pub/sub, with one name at a time so that each command has a single reply. A client listens only
//! to what no line publishes on; the watcher of [`crate::interop::pair`] receives the rest.

use super::Rule::{Shape, Unordered};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("SUBSCRIBE (one | two)"),
    line("SSUBSCRIBE (one | two)"),
    line("PSUBSCRIBE (o* | t[vw]o)"),
    line("UNSUBSCRIBE (one | two)"),
    line("SUNSUBSCRIBE (one | two)"),
    line("PUNSUBSCRIBE (o* | t[vw]o)"),
    line("PUBLISH <key> <value>"),
    line("SPUBLISH <key> <value>"),
    line("PUBSUB <junk>"),
    line("PUBSUB CHANNELS [<glob> | o*]").by(Unordered),
    line("PUBSUB SHARDCHANNELS [<glob> | o*]").by(Unordered),
    line("PUBSUB NUMSUB {one | two | <key>}"),
    line("PUBSUB SHARDNUMSUB {one | two | <key>}"),
    line("PUBSUB NUMPAT"),
    line("PUBSUB HELP").by(Shape),
];
