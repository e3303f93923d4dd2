//! Rules are refused, or make a user whose description gives the same user again.
//!
//! An input has a name and then rules, one to a line.

use std::sync::LazyLock;

use engine::CommandTable;
use engine::acl::Users;
use engine::settings::Settings;
use fastrand::Rng;

use crate::commands::grammar;
use crate::mutation::{insert_after, pick, pick_word};

const RULES: &str = "on off nopass resetpass reset allkeys resetkeys allchannels resetchannels \
    allcommands nocommands clearselectors sanitize-payload skip-sanitize-payload ~* ~k* ~[a-c]? \
    %R~a %W~a %RW~b* %R~* &* &news.* >secret <secret +@all -@all +@read -@write +@admin -@slow \
    +select|0 +get|a -client|kill +config -config (~a +get) (+set) () ( ) \
    #2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b \
    !2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b";

static CONTEXT: LazyLock<(CommandTable, Settings)> =
    LazyLock::new(|| (CommandTable::built_in(), Settings::default()));

pub fn check(input: &[u8]) {
    let words = Vec::from_iter(input.split(|&byte| byte == b'\n'));
    let Some(user) = define(&words) else { return };
    let line = user.describe().next().unwrap().join(&b' ');
    // An ACL file is split in this way.
    let words = Vec::from_iter(line.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty()));
    assert!(define(&words[1..]) == Some(user), "{} does not read back", line.escape_ascii());
}

fn define(words: &[&[u8]]) -> Option<Users> {
    let (mut users, (commands, settings)) = (Users::default(), &*CONTEXT);
    let defined = users.define(words[0], &words[1..], commands, settings);
    defined.map_err(|error| assert!(!error.to_string().is_empty())).ok().and(Some(users))
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    (0..rng.u8(..6)).fold("u".to_owned(), |text, _| text + "\n" + &rule(rng)).into()
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let line = rule(rng) + pick(rng, &["\n", "\n", "\n", " "]);
    rng.bool().then(|| insert_after(input, rng, b'\n', line.as_bytes())).is_some()
}

pub(crate) fn rule(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => pick_word(rng, "+ -").to_owned() + grammar::any_name(rng),
        _ => pick_word(rng, RULES).into(),
    }
}
