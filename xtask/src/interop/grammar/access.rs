//! `ACL`. The connections that are compared stay the default user, and `DRYRUN` speaks for the other.

use super::Rule::{Shape, Unordered};
use super::{Line, line};

/// Rules, with `;` between them. No first argument has a space, which ends Redis.
pub const RULES: &str = "on;OFF;nopass;resetpass;reset;skip-sanitize-payload;>a;>b;<a;\
    #ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb;\
    allkeys;resetkeys;~k1;~k*;%R~k2;%W~k2;%rw~k[13];%R~*;allchannels;resetchannels;&k*;&a;\
    +@all;-@all;nocommands;+@read;-@WRITE;+@string;-@slow;-@dangerous;+get;-SET;+config;-config;\
    +config|get;-client|kill;+select|0;+select;clearselectors;();(+@all ~k1);(+@write %W~k*)";
pub const ODD_RULES: &str = "+nope;+@nope;-get|a;+get|;+config|nope;+config|get|a;+;%~a;%RR~a;%R;~;\
    &;~a b;#ab;!ab;(on);(+get +nope);(;(+get;";

const READER_AND_WRITER: &[&str] = &["ACL SETUSER u reset +@all %R~k1 %W~k2 ~k3 &k1"];

pub const LINES: &[Line] = &[
    line("ACL SETUSER u <rule>..."),
    line("ACL GETUSER (u | default | nobody)").after(&["ACL SETUSER u <rule> <rule> <rule>"]),
    line("ACL DELUSER (u | nobody | default)..."),
    line("ACL LIST"),
    line("ACL USERS"),
    line("ACL WHOAMI"),
    line("ACL DRYRUN u <command>").after(READER_AND_WRITER),
    line("ACL CAT TRANSACTION").by(Unordered),
    line("ACL CAT nothing"),
    line("ACL GENPASS [<int>]").by(Shape),
    line("ACL LOG RESET"),
    line("ACL LOG -1"),
    line("ACL LOAD"),
    line("ACL SAVE"),
    line("ACL HELP").by(Shape),
    line("ACL <junk>"),
];
