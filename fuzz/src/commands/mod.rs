//! Any series of commands gets one whole reply each, leaves data that can be saved and loaded, and
//! has a journal that gives a replica the same data.
//!
//! An input is text, with an inline command on each line. These lines and words are special:
//!
//! | Text | Meaning |
//! |---|---|
//! | `@client N`, `@hangup N` | Speaks as another client, or disconnects one |
//! | `@pass MS`, `@upkeep` | Moves the clock, or runs active expiry |
//! | `@set NAME VALUE` | Changes one of [`SETTINGS`] on both servers |
//! | `@repeat N`, `@pipeline N` | Sends the next command N times, or the next N together |
//! | `$last` | The last string that a reply ended in, such as a payload |
//! | `1..N`, `text*N` | That many numbers, or one word of so many repeats |

pub(crate) mod grammar;
mod rig;
pub(crate) mod server;
pub(crate) mod words;

use fastrand::Rng;
use resp_proto::{join_words, parse_int, split_words};

use self::rig::{CLIENTS, Rig};
use crate::mutation::pick;

/// The others would lift a limit, or need a host.
const SETTINGS: &str = "hash-max-listpack-entries hash-max-listpack-value list-max-listpack-size \
    set-max-intset-entries set-max-listpack-entries set-max-listpack-value hll-sparse-max-bytes \
    zset-max-listpack-entries zset-max-listpack-value stream-node-max-bytes stream-node-max-entries \
    stream-idmp-duration stream-idmp-maxsize bf-error-rate bf-initial-size bf-expansion-factor \
    cf-initial-size cf-bucket-size cf-max-iterations cf-expansion-factor cf-max-expansions \
    notify-keyspace-events tracking-table-max-keys maxmemory maxmemory-policy maxmemory-samples \
    lfu-log-factor lfu-decay-time slowlog-log-slower-than slowlog-max-len slowlog-entry-max-argc \
    slowlog-entry-max-string-len latency-monitor-threshold acllog-max-len timeout";

const MAX_LINES: usize = 48;
/// Of all repeats and ranges of an input together.
const MAX_EXTRA_WORDS: usize = 1500;

pub fn check(input: &[u8]) {
    run(input).compare();
}

fn run(input: &[u8]) -> Rig {
    fastrand::seed(0);
    let (mut rig, mut room) = (Rig::new(), MAX_EXTRA_WORDS);
    let (mut client, mut repeats, mut pipelined) = (0, 1, 0);
    for words in lines(input).filter_map(|line| split_words(line).ok()) {
        let number = words.get(1).and_then(|it| parse_int(it)).unwrap_or(0).unsigned_abs() as usize;
        match &Vec::from_iter(words.iter().map(Vec::as_slice))[..] {
            [] => continue,
            [b"@client", ..] => client = number % CLIENTS,
            [b"@hangup", ..] => rig.hang_up(number % CLIENTS),
            [b"@pass", ..] => rig.pass(number.min(1 << 36) as u64),
            [b"@upkeep", ..] => rig.do_upkeep(),
            [b"@repeat", ..] => repeats = number.clamp(1, 150),
            [b"@pipeline", ..] => pipelined = number,
            [b"@set", name, value] => {
                if SETTINGS.split(' ').any(|it| it.as_bytes() == *name) && !asks_for_much(&words) {
                    rig.set(name, value);
                }
            }
            _ => {
                let words = Vec::from_iter(words.iter().flat_map(|it| expand(it, &rig, &mut room)));
                let again = (std::mem::replace(&mut repeats, 1) - 1).min(room / words.len());
                room -= again * words.len();
                let is_setting = words.get(1).is_some_and(|it| it.eq_ignore_ascii_case(b"set"))
                    && words[0].eq_ignore_ascii_case(b"config");
                if !is_setting && !asks_for_much(&words) {
                    (0..=again).for_each(|_| rig.send(client, &words));
                }
            }
        }
        match pipelined {
            0 => rig.serve(),
            _ => pipelined -= 1,
        }
    }
    rig.serve();
    rig
}

fn lines(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).take(MAX_LINES)
}

fn expand(word: &[u8], rig: &Rig, room: &mut usize) -> Vec<Vec<u8>> {
    let count = |text: &str| text.parse().ok().filter(|count| (1..=9000).contains(count));
    let text = str::from_utf8(word).unwrap_or_default();
    if word == b"$last" {
        vec![rig.last.to_vec()]
    } else if let Some(count) = text.strip_prefix("1..").and_then(count).filter(|&it| it <= *room) {
        *room -= count;
        (1..=count).map(|number| number.to_string().into()).collect()
    } else if let Some((part, Some(count))) = text.split_once('*').map(|it| (it.0, count(it.1))) {
        vec![part.bytes().cycle().take(9000.min(part.len() * count)).collect()]
    } else {
        vec![word.into()]
    }
}

/// Whether it may be a fair request for a huge filter or string.
pub(crate) fn asks_for_much(words: &[Vec<u8>]) -> bool {
    let sizes = |word: &Vec<u8>| {
        let starts = |start: &str| {
            word.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()))
        };
        ["bf.", "cf.", "bf-", "cf-", "setrange", "setbit", "bitfield"].into_iter().any(starts)
    };
    let is_large = |word: &Vec<u8>| {
        let number = parse_int(word.strip_prefix(b"#").unwrap_or(word));
        number.is_some_and(|number| (5000..1 << 36).contains(&number))
    };
    words.iter().any(sizes) && words.iter().any(is_large)
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    let family = grammar::any_family(rng);
    (format!("{}\n", pick(rng, family.starts)) + &grammar::lines(family, rng.usize(..20), rng))
        .into()
}

/// An RDB file of what some commands have made.
pub(crate) fn sample_file(rng: &mut Rng) -> Vec<u8> {
    run(&sample(rng)).snapshot()
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let mut lines = Vec::from_iter(lines(input).map(|line| [line, b"\n"].concat()));
    if lines.is_empty() || rng.u8(..16) == 0 {
        return false;
    }
    let (at, gap) = (rng.usize(..lines.len()), rng.usize(..=lines.len()));
    let mut words = split_words(&lines[at]).unwrap_or_default();
    let family = words.first().and_then(|name| grammar::family_of(name));
    let family = family.unwrap_or_else(|| grammar::any_family(rng));
    match rng.u8(..16) {
        0 => lines.insert(gap, sample(rng)),
        1 => lines.insert(gap, lines[at].clone()),
        2..5 => drop(lines.remove(at)),
        5..9 if words.len() > 1 => {
            let place = rng.usize(1..words.len());
            match rng.u8(..8) {
                0 => drop(words.remove(place)),
                1 => words.insert(place, words::any(rng)),
                _ => words[place] = words::like(&words[place], rng),
            }
            lines[at] = (join_words(words) + "\n").into();
        }
        _ => lines.insert(gap.max(at + 1), grammar::lines(family, rng.usize(1..10), rng).into()),
    }
    *input = lines.concat();
    true
}
