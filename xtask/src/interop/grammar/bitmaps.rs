//! Bitmap and HyperLogLog commands.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("SETBIT <key> <bit-offset> (0 | 1 | 1 | <int>)"),
    line("GETBIT <key> <bit-offset>"),
    line("BITCOUNT <key> [<int> <int> [BYTE | BIT]]"),
    line("BITCOUNT <key> <int> <bit-offset> BIT"),
    line("BITPOS <key> (0 | 1 | <int>) [<int> [<int> [BYTE | BIT]]]"),
    line("BITPOS <key> (0 | 1) <bit-offset> (<int> | <bit-offset>) BIT"),
    line("BITOP (AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE) <key> <key>..."),
    line("BITFIELD <key> {GET <bitfield> | (SET | INCRBY) <bitfield> <int> | <overflow>}"),
    line("BITFIELD <key> <overflow> ((SET | INCRBY) <bitfield> <int>)..."),
    line("BITFIELD_RO <key> {GET <bitfield> | GET <bitfield> | SET <bitfield> 1 | <overflow>}"),
    line("PFADD <key> <value>...").stores_data(),
    line("PFADD <key> [(<digest> <float> <int>)...]"),
    line("PFCOUNT <key>"),
    line("PFCOUNT <key>..."),
    line("PFMERGE <key>..."),
    line("PFDEBUG (ENCODING | DECODE | TODENSE | GETREG) <key>"),
    line("CONFIG SET hll-sparse-max-bytes (0 | 24 | 40)"),
];
