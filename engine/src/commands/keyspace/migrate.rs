//! The words of `MIGRATE`. The moving itself is in `engine/src/migration`.

use std::ops::Range;
use std::time::Duration;

use resp_proto::parse_int;

use crate::commands::prelude::*;
use crate::migration::{Migration, Target};

pub const COMMANDS: &[Spec] = &[MIGRATE];

const KEY: usize = 3;
const FIRST_OPTION: usize = 6;
const DEFAULT_TIMEOUT_MS: u64 = 1000;

const KEY_BESIDE_KEYS: CmdError = CmdError::new(
    "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string",
);

const MIGRATE: Spec = Spec::new("migrate", migrate)
    .arity(-6)
    .flags(&[Flag::Write, Flag::MovesKeys])
    .keys(KeySpec::at_or_listed(KEY, |words| listed_keys(words).is_none(), KeyUse::TAKE))
    .keys(KeySpec::listed("KEYS", |words| listed_keys(words).unwrap_or_default(), KeyUse::TAKE))
    .secrets(is_login)
    .categories(&["dangerous"])
    .tips(tips::VARIES)
    .doc(
        "2.6.0",
        "host port:int key destination-db:int timeout:int [COPY] [REPLACE] \
         [AUTH password | AUTH2 (username password)] [KEYS key...]",
        "Moves keys to another server. Only those who would write them wait meanwhile.",
    );

fn migrate(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let under_way = cx.take_errand::<Migration>();
    let (host, port, key) = (args.bytes()?, args.bytes()?, args.key()?);
    let (db, timeout) = (args.bytes()?, args.bytes()?);
    let (mut is_copy, mut may_replace, mut login, mut single) = (false, false, None, Some(key));
    while !args.is_empty() && single.is_some() {
        if args.flag("COPY") {
            is_copy = true;
        } else if args.flag("REPLACE") {
            may_replace = true;
        } else if let Some(words) = args.one_of(LOGINS) {
            login = Some(args.take(words).ok_or(CmdError::SYNTAX)?);
        } else if !args.flag("KEYS") {
            return Err(CmdError::SYNTAX);
        } else if single.take().is_some_and(|key| !key.name().is_empty()) {
            return Err(KEY_BESIDE_KEYS);
        }
    }
    let timeout_ms =
        parse_int(timeout).ok_or(CmdError::NOT_INT)?.try_into().ok().filter(|&ms| ms > 0);
    let port = parse_int(port).and_then(|port| port.try_into().ok());
    let target = Target {
        address: (String::from_utf8_lossy(host).into_owned(), port.unwrap_or(0)),
        db: parse_int(db).ok_or(CmdError::NOT_INT)?,
        timeout: Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS)),
        login: login.unwrap_or_default().iter().map(|word| word.to_vec()).collect(),
    };
    let migration = match under_way {
        None => Migration::begin(cx, target, single.into_iter().chain(args.keys()), is_copy)?,
        under_way => under_way,
    };
    match migration {
        Some(migration) => migration.go_on(cx, may_replace).map(|()| out.ok())?,
        None => out.status("NOKEY"),
    }
    Ok(())
}

/// Each with the number of its values.
const LOGINS: &[(&str, usize)] = &[("AUTH", 1), ("AUTH2", 2)];

/// The place of each option among the words, and of the word after its values.
fn options(words: &[&[u8]]) -> impl Iterator<Item = Range<usize>> {
    let option_at = |at: usize| {
        let word = words.get(at)?;
        let login = LOGINS.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
        Some(at..at + 1 + login.map_or(0, |(_, values)| *values))
    };
    std::iter::successors(option_at(FIRST_OPTION), move |last| option_at(last.end))
}

fn listed_keys(words: &[&[u8]]) -> Option<Range<usize>> {
    let keyword =
        options(words).find(|option| words[option.start].eq_ignore_ascii_case(b"KEYS"))?;
    Some(if words[KEY].is_empty() { keyword.end..words.len() } else { 0..0 })
}

fn is_login(before: &[&[u8]]) -> bool {
    let mut options = options(before).map(|option| (before[option.start], option.end));
    let last =
        options.find(|&(name, end)| name.eq_ignore_ascii_case(b"KEYS") || end > before.len());
    last.is_some_and(|(_, end)| end > before.len())
}
