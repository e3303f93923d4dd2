//! Geospatial commands.

use super::{Line, line};

pub const LINES: &[Line] = &[
    line("GEOADD <key> (<place> <value>)...").stores_data(),
    line("GEOADD <key> {NX | XX | CH} (<place> <value>)..."),
    line("GEOPOS <key> [<value>...]"),
    line("GEOHASH <key> [<value>...]"),
    line("GEODIST <key> <value> <value> [<unit>]"),
    line("GEOSEARCH <key> <centre> <area> {<geo-option>}"),
    line("GEOSEARCH <key> {<centre> | <area>} {<centre> | <area> | ANY | STOREDIST}"),
    line("GEOSEARCHSTORE <key> <key> <centre> <area> {<geo-option> | STOREDIST}"),
    line("GEORADIUS <key> <place> <length> <unit> {<geo-option> | (STORE | STOREDIST) <key>}"),
    line("GEORADIUS_RO <key> <place> <length> <unit> {<geo-option> | STORE <key>}"),
    line(
        "GEORADIUSBYMEMBER <key> <value> <length> <unit> {<geo-option> | (STORE | STOREDIST) <key>}",
    ),
    line("GEORADIUSBYMEMBER_RO <key> <value> <length> <unit> {<geo-option>}"),
];
