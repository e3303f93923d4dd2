//! A value of every type, in each size and shape that is stored in a way of its own.

use fastrand::Rng;

use crate::interop::words::Word;

pub const LIBRARY: &str =
    "#!lua name=sample\nredis.register_function('answer', function() return 42 end)";
/// The start of the year 2200.
const DEADLINE: &str = "7258118400000";
const NUMBERS: &str = "0 12 13 127 128 -1 -128 -129 4095 4096 -4096 -4097 32767 32768 8388608 \
    -8388609 2147483647 2147483648 -2147483649 9223372036854775807 -9223372036854775808";

/// What a server must have to hold a sample. Each includes those before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    FieldDeadlines,
    /// Idempotent ids, `XNACK`, and the very encodings of Redis 8.8.
    Newest,
}

pub struct Sample {
    pub key: String,
    pub needs: Needs,
    pub commands: Vec<Vec<Word>>,
}

impl Sample {
    fn new(key: impl Into<String>, needs: Needs) -> Self {
        Self { key: key.into(), needs, commands: Vec::new() }
    }

    /// Adds a command: `words`, in which `@` is the key, and then `more`.
    fn with(mut self, words: &str, more: impl IntoIterator<Item = Word>) -> Self {
        let words = words.split(' ').map(|word| if word == "@" { &self.key } else { word }.into());
        self.commands.push(words.chain(more).collect());
        self
    }

    /// Adds the commands between semicolons.
    fn then(self, commands: &str) -> Self {
        commands.split("; ").fold(self, |sample, command| sample.with(command, []))
    }
}

pub fn all() -> Vec<Sample> {
    let rng = &mut Rng::with_seed(1);
    let mut noise = |len: usize| (0..len).map(|_| rng.u8(..)).collect::<Word>();
    let numbered =
        |count, prefix: &str| (0..count).map(|n| format!("{prefix}{n}").into()).collect();
    // Not 16,378 bytes: Redis 7 and Redis 8 frame an element of that length differently.
    let lengths = [0, 63, 64, 125, 126, 4095, 4096, 9000, 16_377, 16_379, 70_000];
    let shapes: [(&str, Vec<Word>); _] = [
        ("one", vec![b"\0\r\n\xff".into()]),
        ("small integers", numbered(20, "")),
        ("numbers", NUMBERS.split(' ').map(Word::from).collect()),
        (
            "near numbers",
            ["1", "01", "-0", "+1", "1.0", " 1", "18446744073709551616"].map(Word::from).into(),
        ),
        ("words", numbered(100, "a word of some length ")),
        ("many integers", numbered(1500, "")),
        ("many words", numbered(5000, "word ")),
        ("noise", lengths.map(&mut noise).into()),
        ("repeats", lengths.map(|len| vec![b'x'; len]).into()),
    ];
    let plain = |key: String| Sample::new(key, Needs::Nothing);
    let mut samples = vec![
        plain("long string".into()).with("SET @", [[noise(100_000), vec![0; 1_200_000]].concat()]),
        plain("expiring".into()).then(&format!("RPUSH @ a; PEXPIREAT @ {DEADLINE}")),
        plain("hyperloglog".into()).with("PFADD @", numbered(100, "")),
        plain("scores".into()).then("ZADD @ -inf a 5e-324 b 0.1 c 1e22 d 9007199254740993 e inf f"),
    ];
    for (shape, words) in shapes {
        let each = || words.iter().cloned();
        let named = |kind: &str| plain(format!("{kind} of {shape}"));
        let pairs = || each().zip(each().rev()).flat_map(<[Word; 2]>::from);
        let scored = (0..).zip(each()).flat_map(|(n, word)| [format!("{}.25", n / 3).into(), word]);
        samples.extend([
            named("list").with("RPUSH @", each()),
            named("set").with("SADD @", each()),
            named("hash").with("HSET @", pairs()),
            named("sorted set").with("ZADD @", scored),
            named("stream").with("XADD @ 1-1", pairs()).with("XADD @ 1-2", pairs()),
        ]);
        if words.len() < 30 {
            let strings = (0..).zip(each());
            samples
                .extend(strings.map(|(n, it)| named(&format!("string {n}")).with("SET @", [it])));
        }
        let timed = Sample::new(format!("timed hash of {shape}"), Needs::FieldDeadlines);
        let timed = timed.with("HSET @", pairs());
        samples.push((0..).zip(each().step_by(2).take(5)).fold(timed, |hash, (n, name)| {
            hash.with(&format!("HPEXPIREAT @ 72581184{}0000 FIELDS 1", 9 - n), [name])
        }));
    }
    samples.extend(streams());
    samples
}

fn streams() -> [Sample; 6] {
    let long = |key, needs| {
        (1..250).fold(Sample::new(key, needs), |stream, n| {
            let name = if n % 7 == 0 { "other" } else { "usual" };
            stream.then(&format!("XADD @ {}-{} {name} {n} b x", 1 + n / 3 * 1000, n % 3 * 5))
        })
    };
    let read = "XGROUP CREATE @ g 0; XREADGROUP GROUP g ann COUNT 120 STREAMS @ >; \
        XREADGROUP GROUP g bob COUNT 5 STREAMS @ >; XACK @ g 1-5; XCLAIM @ g bob 0 1-10 RETRYCOUNT 7";
    [
        Sample::new("empty stream", Needs::Nothing).then("XGROUP CREATE @ g $ MKSTREAM"),
        Sample::new("emptied stream", Needs::Nothing).then("XADD @ 5-5 a b; XDEL @ 5-5"),
        long("thinned stream", Needs::Nothing).then("XDEL @ 1-5 9001-0; XTRIM @ MAXLEN 240"),
        long("stream with groups", Needs::Nothing)
            .then(read)
            .then("XGROUP CREATE @ h $; XGROUP CREATECONSUMER @ h idle"),
        long("stream with entries handed back", Needs::Newest)
            .then(read)
            .then("XNACK @ g FAIL IDS 1 2001-0; XNACK @ g FATAL IDS 1 1001-0"),
        Sample::new("stream with idempotent ids", Needs::Newest).then(
            "XADD @ 1-1 a b; XCFGSET @ IDMP-DURATION 9000 IDMP-MAXSIZE 7; \
             XADD @ IDMP p 1 * a b; XADD @ IDMP p two * a b; XADD @ IDMP q 1 * a b",
        ),
    ]
}
