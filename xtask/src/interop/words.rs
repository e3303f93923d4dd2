//! The arguments of one case: mostly sensible, often odd, and all from the case's seed.
//!
//! Nothing here lets the clock decide a reply. A deadline is already past or at least an hour
//! away, and no two relative ones lie within an hour of each other, since `GT` and `LT` would then
//! depend on the time between two commands.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::grammar::{access, scripts};

pub type Word = Vec<u8>;

/// Draws a word of one kind.
pub type Kind = fn(&mut Words) -> Word;

/// Never a number, so that it can replace any argument without making a near deadline.
const JUNK: &[&[u8]] = &[b"", b" ", b"junk", b"a b", b"\r\n", b"\0", b"\xff\xfe", b"-", b"%s"];
const ODD_KEYS: &[&[u8]] = &[b"", b"K1", b"k\0\xff", b"k\r\n", b"{tag}k", b"k*", b"k[1]", b"k\\"];
/// Integers at the edges, and near misses, between bars.
const ODD_INTEGERS: &str = "9223372036854775807|9223372036854775806|-9223372036854775808|\
    -9223372036854775807|9223372036854775808|-9223372036854775809|18446744073709551615|\
    18446744073709551616|2147483647|2147483648|-2147483648|-2147483649|4294967296|9999|10000|\
    +1|01|-0| 1|1 |1.0|1e3|0x10|1\0|";
const FLOATS: &str = "0.1|0.2|-0.1|1.5|-2.25|3.0|10.50|0.0|5.0e3|1e-5|123456789.123456789";
const ODD_FLOATS: &str = "inf|-inf|+Infinity|nan|-0.0|.5|5.|.|+1.5|1e|1E2|1e17|1e-17|1e-18|1e30|\
    1e308|1e309|1e4932|1e4933|1e-4940|1e-5000|0x1p4|0x.8| 1.5|1.5 |1,5|1_0|9007199254740993|\
    0.30000000000000004|1.00000000000000000000000001";
/// As a span of time or a date these are past, out of range or malformed, in either unit.
const ODD_TIMES: &str = "0|-1|-100000|9223372036854775807|9223372036854775808|\
    -9223372036854775808|-9223372036854776|1.5|+100000000|0100000000|";
const ODD_IDS: &str = "0|0-0|0-*|12-*|-|+|$|>|*-1|1-|-1|1-2-3|002-01| +2- +1|2--0|2--1|2--01|2\0x|1.5|\
    18446744073709551615|18446744073709551616|5-18446744073709551615|\
    18446744073709551615-18446744073709551615|";
const ODD_ID_BOUNDS: &str = "(|(-|(+|(0-0|((1|(18446744073709551615-18446744073709551615";
const GLOBS: &str = "*|k*|k?|*1|k[12]|k[^1]|k[1-3]|k[3-1]|k[|k[]|k[^|k[1-|k\\*|k\\|[\\k]*|\
    **?*|?|K*|k1|*\0*|{tag}*|";
/// For `RESTORE`, which takes zeros in place of a checksum: a value of each plain type, then an
/// empty one, one with a repeat, one that is cut short, a future version and a wrong checksum.
const PAYLOADS: &[&[u8]] = &[
    b"\x00\xc0\x07\x0b\0\0\0\0\0\0\0\0\0",
    b"\x01\x02\x01a\x015\x06\0\0\0\0\0\0\0\0\0",
    b"\x02\x02\x012\x011\x09\0\0\0\0\0\0\0\0\0",
    b"\x02\x03\x012\x011\x01a\x09\0\0\0\0\0\0\0\0\0",
    b"\x03\x02\x01a\xfe\x01b\x031.5\x06\0\0\0\0\0\0\0\0\0",
    b"\x04\x02\x01b\x01x\x01a\x01y\x0e\0\0\0\0\0\0\0\0\0",
    b"\x02\x00\x0b\0\0\0\0\0\0\0\0\0",
    b"\x02\x02\x01a\x01a\x0b\0\0\0\0\0\0\0\0\0",
    b"\x00\x3fa\x0b\0\0\0\0\0\0\0\0\0",
    b"\x00\x01a\x63\0\0\0\0\0\0\0\0\0",
    b"\x00\x01a\x0b\0\x01\0\0\0\0\0\0\0",
];
/// Lengths on both sides of the sizes at which servers tend to change representation.
const LENGTHS: &[usize] = &[7, 8, 15, 16, 20, 21, 31, 32, 39, 43, 44, 45, 64, 65, 127, 255, 256];
const HOUR_MS: i64 = 3_600_000;
/// The start of the year 2200.
const FAR_DATE_MS: i64 = 7_258_118_400_000;
/// Deadlines in this range were given as dates, so the clock has had no part in them.
pub const FIXED_DATES_MS: RangeInclusive<i64> = FAR_DATE_MS..=FAR_DATE_MS + HOUR_MS;

pub struct Words {
    pub rng: Rng,
    /// A case has few keys and values, so that its commands meet and its conditions often hold.
    keys: Vec<Word>,
    values: Vec<Word>,
    used_hours: HashSet<i64>,
    promised_count: Option<usize>,
}

impl Words {
    pub fn new(seed: u64) -> Self {
        let mut words = Self {
            rng: Rng::with_seed(seed),
            keys: Vec::new(),
            values: Vec::new(),
            used_hours: HashSet::new(),
            promised_count: None,
        };
        words.keys = (1..=3).map(|number| words.new_key(number)).collect();
        words.values = (0..4).map(|_| words.new_value()).collect();
        words
    }

    /// The kind of word that a placeholder stands for.
    pub fn kind(placeholder: &str) -> Result<Kind> {
        Ok(match placeholder {
            "<key>" => |w| w.keys[w.rng.usize(..w.keys.len())].clone(),
            "<value>" => Self::value,
            "<digest>" => Self::digest,
            "<payload>" => |w| PAYLOADS[w.rng.usize(..PAYLOADS.len())].into(),
            "<int>" => Self::integer,
            "<float>" => Self::float,
            "<count>" => Self::count,
            // Small, or too large to be allocated.
            "<offset>" => |w| w.usually("0|1|2|5|44|300", "-1|536870912|9223372036854775807|1.0"),
            "<bit-offset>" => |w| w.usually("0|1|7|8|13|63|100|40000", "-1|4294967296|#1|1.0"),
            "<longitude>" => |w| w.degrees(180.0),
            "<latitude>" => |w| w.degrees(85.051_128_78),
            "<length>" => |w| w.usually("0|0.5|300|2000|9000|30000", "-1|-0|inf|1e-300|1e300|nan"),
            "<db>" => |w| w.usually("0|0|1|1|15", "16|-1|2147483648|9223372036854775808|00|"),
            "<seconds>" => |w| w.span(1000),
            "<ms>" => |w| w.span(1),
            "<unix-seconds>" => |w| w.date(1000),
            "<unix-ms>" => |w| w.date(1),
            "<id>" => |w| w.usually("1|2|2-1|3-0|4|5|6-0|7|8|9-5|12|40", ODD_IDS),
            "<id-bound>" => |w| w.usually("(1|(2-0|(4|(6-0", ODD_ID_BOUNDS),
            "<script>" => |w| w.one_of(scripts::SCRIPTS),
            "<sha1>" => |w| w.one_of(scripts::DIGESTS),
            "<library>" => |w| w.one_of(scripts::LIBRARIES),
            "<rule>" => Self::rule,
            "<glob>" => |w| w.one_of(GLOBS),
            "<name>" => |w| w.usually("app|worker-1|a=b", "|two words|line\nbreak|é|\x7f"),
            // These two are always valid, for commands of many arguments.
            "<small>" => |w| w.rng.u8(..6).to_string().into(),
            "<number>" => |w| (f64::from(w.rng.i16(-400..400)) / 8.0).to_string().into(),
            "<score-bound>" => Self::score_bound,
            "<lex-bound>" => Self::lex_bound,
            "<lex-key>" => |_| "equal scores".into(),
            "<short-key>" => |_| "short list".into(),
            "<pattern>" => |w| w.usually("w*|h*->f", "*|w*->|w*->f|h*|h*->g|w*\0|h*->f*|**"),
            "<junk>" => Self::junk,
            _ => bail!("there is no kind of word called {placeholder}"),
        })
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn literal(&mut self, text: &str) -> Word {
        if !self.one_in(4) {
            return text.into();
        }
        let mix = |byte: u8| if self.rng.bool() { byte.to_ascii_lowercase() } else { byte };
        text.bytes().map(mix).collect()
    }

    pub fn junk(&mut self) -> Word {
        // Error replies cut off the arguments that they quote.
        if self.one_in(12) {
            return vec![b'x'; 150];
        }
        JUNK[self.rng.usize(..JUNK.len())].into()
    }

    pub fn repetitions(&mut self) -> usize {
        self.promised_count.take().unwrap_or_else(|| self.rng.usize(1..=4))
    }

    fn count(&mut self) -> Word {
        if self.one_in(8) {
            return self.one_of("0|-1|5|2147483647|2147483648|9223372036854775807|01");
        }
        self.promised_count.insert(self.rng.usize(1..=3)).to_string().into()
    }

    fn one_of(&mut self, choices: &str) -> Word {
        let choices: Vec<&str> = choices.split('|').collect();
        choices[self.rng.usize(..choices.len())].into()
    }

    fn usually(&mut self, usual: &str, odd: &str) -> Word {
        let choices = if self.one_in(6) { odd } else { usual };
        self.one_of(choices)
    }

    fn rule(&mut self) -> Word {
        let rules = if self.one_in(12) { access::ODD_RULES } else { access::RULES };
        self.rng.choice(Vec::from_iter(rules.split(';'))).expect("there are some").into()
    }

    fn new_key(&mut self, number: usize) -> Word {
        match self.rng.u32(..10) {
            0 => ODD_KEYS[self.rng.usize(..ODD_KEYS.len())].into(),
            1 => self.text(),
            _ => format!("k{number}").into(),
        }
    }

    fn new_value(&mut self) -> Word {
        match self.rng.u32(..100) {
            0 => vec![b'v'; 20_000],
            1..35 => self.integer(),
            35..50 => self.float(),
            50..60 => self.junk(),
            60..80 => (0..self.rng.usize(1..12)).map(|_| self.rng.u8(b'a'..=b'd')).collect(),
            _ => self.text(),
        }
    }

    fn text(&mut self) -> Word {
        let length = LENGTHS[self.rng.usize(..LENGTHS.len())];
        (0..length).map(|_| self.rng.u8(b'a'..=b'z')).collect()
    }

    fn value(&mut self) -> Word {
        if self.one_in(8) {
            return self.new_value();
        }
        self.values[self.rng.usize(..self.values.len())].clone()
    }

    /// What `DIGEST` gives for one of the case's values, now and then slightly wrong.
    fn digest(&mut self) -> Word {
        let digest = xxh3_64(&self.value());
        match self.rng.u32(..12) {
            0 => format!("{digest:016X}"),
            1 => format!("{digest:017x}"),
            2 => format!("{:015x}", digest >> 4),
            3 => "z".repeat(16),
            _ => format!("{digest:016x}"),
        }
        .into()
    }

    fn integer(&mut self) -> Word {
        match self.rng.u32(..10) {
            0 | 1 => self.one_of(ODD_INTEGERS),
            2 => (self.rng.i64(..) >> self.rng.u32(..64)).to_string().into(),
            _ => self.rng.i32(-5..12).to_string().into(),
        }
    }

    fn float(&mut self) -> Word {
        match self.rng.u32(..5) {
            0 => self.integer(),
            1 => format!("{}e{}", self.rng.f64() - 0.5, self.rng.i32(-20..20)).into(),
            _ => self.usually(FLOATS, ODD_FLOATS),
        }
    }

    fn score_bound(&mut self) -> Word {
        let score = if self.one_in(3) { self.one_of("-inf|+inf") } else { self.float() };
        [self.usually("||(", "((|[| "), score].concat()
    }

    fn lex_bound(&mut self) -> Word {
        match self.rng.u32(..4) {
            0 => self.usually("-|+", "+\0x|-a|"),
            1 => [self.one_of("(|["), self.integer()].concat(),
            _ => [self.usually("(|[", "|+"), self.value()].concat(),
        }
    }

    /// A coordinate up to `limit`, mostly near others so that searches find it.
    fn degrees(&mut self, limit: f64) -> Word {
        let share = self.rng.f64() * 2.0 - 1.0;
        match self.rng.u32(..20) {
            0 => self.float(),
            1 => limit.copysign(share).to_string().into(),
            2..6 => (share * limit).to_string().into(),
            _ => (share * 8.0).to_string().into(),
        }
    }

    fn span(&mut self, unit_ms: i64) -> Word {
        if self.one_in(6) {
            return self.one_of(ODD_TIMES);
        }
        let mut hours = self.rng.i64(1..10_000);
        while !self.used_hours.insert(hours) {
            hours += 1;
        }
        let near_the_limit = if self.one_in(12) { 9_000_000_000_000_000_000 } else { 0 };
        ((near_the_limit + hours * HOUR_MS) / unit_ms).to_string().into()
    }

    fn date(&mut self, unit_ms: i64) -> Word {
        match self.rng.u32(..10) {
            0 => self.one_of(ODD_TIMES),
            1 => self.one_of("1|1000000000"),
            2 => (i64::MAX / unit_ms - self.rng.i64(0..2)).to_string().into(),
            // Few dates, so that some are equal, on both sides of where seconds are rounded.
            _ => {
                let offset_ms = [0, 499, 500, 1000, HOUR_MS][self.rng.usize(..5)];
                ((FAR_DATE_MS + offset_ms) / unit_ms).to_string().into()
            }
        }
    }
}
