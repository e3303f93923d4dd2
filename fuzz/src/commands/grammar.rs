//! Draws commands from the engine's own table, as `COMMAND DOCS` describes it, so a new command is
//! fuzzed with no change here.

use std::sync::LazyLock;

use engine::settings::Settings;
use engine::{Engine, Peer};
use fastrand::Rng;
use resp_proto::{Frame, join_words};

use super::{SETTINGS, words};
use crate::mutation::{pick, pick_word};

/// These act on the process, its files or its peers, or only take long. The engine lacks them here.
const LEFT_OUT: &[&str] =
    &["debug", "shutdown", "migrate", "save", "bgsave", "bgrewriteaof", "pfselftest"];

/// The commands of one group.
pub struct Family {
    group: &'static str,
    /// The key that they mostly use.
    pub key: &'static str,
    /// Ways to reach a state that they have work to do in.
    pub starts: &'static [&'static str],
}

const fn of(group: &'static str, key: &'static str, starts: &'static [&'static str]) -> Family {
    Family { group, key, starts }
}

const FAMILIES: &[Family] = &[
    of("string", "string", &["SET string 10", "SET string text PX 2000\nSET string2 x*300"]),
    of("bitmap", "string", &["SETBIT string 100 1", "SET string x*300\nSET string2 a"]),
    of("hyperloglog", "hll", &["PFADD hll a b c", "PFADD hll 1..140\nPFDEBUG TODENSE hll"]),
    of(
        "list",
        "list",
        &["RPUSH list a b 1 a", "RPUSH list 1..140 x*9000 a", "BLPOP list 0\n@client 1"],
    ),
    of("set", "set", &["SADD set 1 2 3\nSADD set2 a 1", "SADD set a b 1", "SADD set a 1..300"]),
    of(
        "hash",
        "hash",
        &[
            "HSET hash a 1 b 2 c x",
            "HSETEX hash PX 1000 FIELDS 2 a 1 b 2\nHSET hash c 3",
            "HSET hash a x*65 1..200\nHPEXPIRE hash 5000 FIELDS 2 a 1",
        ],
    ),
    of(
        "sorted-set",
        "zset",
        &["ZADD zset 1 a 2 b inf c\nZADD zset2 0 a 0 b", "ZADD zset 1..600 0 a"],
    ),
    of("geo", "zset", &["GEOADD zset 13.4 38.1 a 0 0 b 180 85 c"]),
    of(
        "stream",
        "stream",
        &[
            "XADD stream 1-1 a 1\nXADD stream 2-0 b 2\nXGROUP CREATE stream g 0",
            "XGROUP CREATE stream g 0 MKSTREAM\n@repeat 5\nXADD stream 1-* a 1\n\
         XREADGROUP GROUP g p COUNT 3 STREAMS stream >",
            "@set stream-node-max-entries 2\n@repeat 7\nXADD stream 1-* a 1\nXGROUP CREATE stream g 0\n\
         XREADGROUP GROUP g p STREAMS stream >\nXDEL stream 1-2\nXNACK stream g FAIL IDS 1 1-1",
            "XADD stream IDMP p a * a 1\nXADD stream IDMPAUTO q * b 2",
        ],
    ),
    of(
        "bf",
        "bf",
        &["BF.RESERVE bf 0.1 2\nBF.MADD bf a b c 1 2 3", "BF.ADD bf a\nBF.SCANDUMP bf 0"],
    ),
    of(
        "cf",
        "cf",
        &["CF.RESERVE cf 4\nCF.INSERT cf ITEMS a a b 1..4", "CF.ADD cf a\nCF.SCANDUMP cf 0"],
    ),
    of("generic", "list", &["RPUSH list 3 1 2\nHSET hash a 1\nSET string 1 PX 1000\nDUMP hash"]),
    of("transactions", "string", &["WATCH string\nMULTI"]),
    of("scripting", "list", &["SCRIPT LOAD \"return 1\""]),
    of("pubsub", "string", &["@set notify-keyspace-events KEA\nPSUBSCRIBE *\n@client 1"]),
    of("connection", "string", &["HELLO 3", "HELLO 3\nCLIENT TRACKING ON\nGET string"]),
    of("server", "string", &["ACL SETUSER u on nopass +@all ~s*\nAUTH u a", "MONITOR\n@client 1"]),
];

struct Command {
    /// Such as `get` or `client|kill`.
    name: String,
    group: String,
    arguments: Vec<Argument>,
}

struct Argument {
    name: String,
    kind: String,
    token: Option<String>,
    flags: Vec<String>,
    parts: Vec<Argument>,
}

static COMMANDS: LazyLock<Vec<Command>> = LazyLock::new(|| {
    let mut session = Engine::new(Settings::default()).connect(Peer::in_process()).unwrap();
    let mut commands = read_commands(&session.call(&["COMMAND", "DOCS"]).unwrap());
    commands.retain(|command| !LEFT_OUT.contains(&&*command.name));
    for family in FAMILIES {
        assert!(commands.iter().any(|it| it.group == family.group), "{}", family.group);
    }
    commands
});

fn read_commands(docs: &Frame) -> Vec<Command> {
    let read = |[name, docs]: &[Frame; 2]| match field(docs, "subcommands") {
        Some(subcommands) => read_commands(subcommands),
        None => {
            let (name, group) = (text(name), text(field(docs, "group").unwrap()));
            let group = name.split_once('.').map_or(group, |(prefix, _)| prefix.into());
            vec![Command { name, group, arguments: read_arguments(docs) }]
        }
    };
    items(Some(docs)).as_chunks().0.iter().flat_map(read).collect()
}

fn read_arguments(docs: &Frame) -> Vec<Argument> {
    let read = |docs| Argument {
        name: text(field(docs, "name").unwrap()),
        kind: text(field(docs, "type").unwrap()),
        token: field(docs, "token").map(text),
        flags: items(field(docs, "flags")).iter().map(text).collect(),
        parts: read_arguments(docs),
    };
    items(field(docs, "arguments")).iter().map(read).collect()
}

fn items(list: Option<&Frame>) -> &[Frame] {
    if let Some(Frame::Array(items)) = list { items } else { &[] }
}

fn field<'a>(map: &'a Frame, name: &str) -> Option<&'a Frame> {
    items(Some(map)).as_chunks().0.iter().find(|[key, _]| text(key) == name).map(|[_, value]| value)
}

fn text(frame: &Frame) -> String {
    String::from_utf8_lossy(frame.as_bytes().unwrap()).into()
}

pub fn top_level_names() -> Vec<&'static str> {
    COMMANDS.iter().filter_map(|command| command.name.split('|').next()).collect()
}

pub fn any_name(rng: &mut Rng) -> &'static str {
    &COMMANDS[rng.usize(..COMMANDS.len())].name
}

pub fn family(group: &str) -> &'static Family {
    FAMILIES.iter().find(|family| family.group == group).unwrap()
}

pub fn any_family(rng: &mut Rng) -> &'static Family {
    &FAMILIES[rng.usize(..FAMILIES.len())]
}

pub fn family_of(name: &[u8]) -> Option<&'static Family> {
    let command = COMMANDS.iter().find(|it| it.name.as_bytes().eq_ignore_ascii_case(name))?;
    FAMILIES.iter().find(|family| family.group == command.group)
}

pub fn any_command(rng: &mut Rng) -> Vec<Vec<u8>> {
    draw(None, any_family(rng).key, rng)
}

/// Lines of a script, most of which are commands of `family`.
pub fn lines(family: &Family, count: usize, rng: &mut Rng) -> String {
    (0..count).map(|_| line(family, rng)).collect()
}

fn line(family: &Family, rng: &mut Rng) -> String {
    let own = draw(Some(family.group), family.key, rng);
    let line = match rng.u8(..40) {
        0 | 1 => join_words(draw(Some("generic"), family.key, rng)),
        2 => join_words(draw(None, family.key, rng)),
        3 => format!("{} {}", join_words(["EVAL", words::relay(rng), "0"]), join_words(own)),
        4 => format!("MULTI\n{}\nEXEC", join_words(own)),
        5 => format!("@pass {}", pick_word(rng, "1 999 1000 5001 100000 86400000 68719476736")),
        6 => format!("@{} {}", pick_word(rng, "client client hangup upkeep pipeline"), rng.u8(..4)),
        7 => match rng.u8(..8) {
            0 => format!("@set maxmemory-policy {}", pick_word(rng, POLICIES)),
            _ => format!("@set {} {}", pick_word(rng, SETTINGS), words::integer(rng)),
        },
        8 => format!("@repeat {}\n{}", pick(rng, &[2, 5, 40]), join_words(own)),
        _ => join_words(own),
    };
    line + "\n"
}

const POLICIES: &str = "allkeys-lru allkeys-lfu allkeys-random volatile-ttl volatile-lfu";

/// A command of `group`, or of any.
fn draw(group: Option<&str>, key: &'static str, rng: &mut Rng) -> Vec<Vec<u8>> {
    let choices = COMMANDS.iter().filter(|it| group.is_none_or(|group| it.group == group));
    let command = rng.choice(Vec::from_iter(choices)).unwrap();
    let words = command.name.split('|').map(|word| word.to_uppercase().into()).collect();
    let count = pick(rng, &[1, 1, 1, 2, 2, 3]);
    let mut draft = Draft { words, rng, key, count, is_for_stream: command.group == "stream" };
    command.arguments.iter().for_each(|argument| draft.add(argument));
    draft.words
}

struct Draft<'a> {
    words: Vec<Vec<u8>>,
    rng: &'a mut Rng,
    key: &'static str,
    /// How often whatever repeats does so, since such lists must often match a count or each other.
    count: usize,
    is_for_stream: bool,
}

impl Draft<'_> {
    fn add(&mut self, argument: &Argument) {
        let has = |flag: &str| argument.flags.iter().any(|it| it == flag);
        if has("optional") && self.rng.u8(..5) < 3 {
            return;
        }
        for nth in 0..if has("multiple") { self.count } else { 1 } {
            let token = argument.token.as_deref().filter(|_| nth == 0 || has("multiple_token"));
            self.words.extend(token.map(Vec::from));
            self.add_value(argument);
        }
    }

    fn add_value(&mut self, Argument { name, kind, parts, .. }: &Argument) {
        let word = match &**kind {
            "pure-token" => return,
            "block" => return parts.iter().for_each(|part| self.add(part)),
            "oneof" => {
                let part = self.rng.choice(parts).unwrap();
                return self.add(part);
            }
            "key" => match self.rng.u8(..10) {
                0 => any_family(self.rng).key.into(),
                1 | 2 => format!("{}2", self.key).into(),
                _ => self.key.into(),
            },
            _ if ["numkeys", "numfields", "numids"].contains(&&**name) => {
                self.count.to_string().into()
            }
            _ => words::suiting(name, kind, self.is_for_stream, self.rng),
        };
        self.words.push(word);
    }
}
