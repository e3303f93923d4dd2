//! Commands about the connection.

use super::Rule::{ClientFields, Except, Shape};
use super::{Line, line};

pub const LINES: &[Line] = &[
    line("<junk> {<value>}"),
    line("PING [<value>]"),
    line("ECHO <value>"),
    line("HELLO [2 | 3 | <int>]").by(Except(&["id", "modules"])),
    line("HELLO (2 | 3) {AUTH (default | nobody) (secret | wrong) | SETNAME <name>}")
        .by(Except(&["id", "modules"])),
    line("AUTH [default | nobody] (secret | wrong)"),
    line("RESET"),
    line("ASKING"),
    line("READONLY"),
    line("READWRITE"),
    line("CLIENT <junk>"),
    line("CLIENT ID").by(Shape),
    line("CLIENT SETNAME <name>"),
    line("CLIENT GETNAME"),
    line("CLIENT SETINFO (LIB-NAME | LIB-VER) <name>"),
    line("CLIENT INFO").by(ClientFields),
    line("CLIENT LIST [TYPE (NORMAL | MASTER | REPLICA | PUBSUB)]").by(Shape),
    line("CLIENT LIST ID (999999999 | 0 | -1)...").by(Shape),
    // No client has this id or address, so the connections that we compare on survive.
    line("CLIENT KILL [ADDR | LADDR] 127.0.0.1:0"),
    line("CLIENT KILL ID (999999999 | 0) {TYPE NORMAL | USER (default | nobody) | MAXAGE <int>}"),
    line("CLIENT KILL ID 999999999 SKIPME (YES | NO)"),
    line("CLIENT NO-EVICT (ON | OFF)"),
    line("CLIENT NO-TOUCH (ON | OFF)"),
    line("CLIENT UNPAUSE"),
    line("CLIENT UNBLOCK 999999999 [TIMEOUT | ERROR]"),
    // No key has these prefixes and no read is tracked, so that no push looks like a second reply.
    line("CLIENT TRACKING ON BCAST PREFIX (p | pq | q) {PREFIX (p | pq | qr) | NOLOOP | OPTIN}"),
    line("CLIENT TRACKING (ON OPTIN | OFF) {OPTOUT | NOLOOP | PREFIX p | REDIRECT 999999999}"),
    line("CLIENT CACHING (NO | maybe)"),
    line("CLIENT GETREDIR"),
    line("CLIENT TRACKINGINFO"),
    line("CLIENT HELP").by(Shape),
];
