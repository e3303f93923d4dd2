use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::pattern::Pattern;
use super::*;
use crate::glob;
use crate::settings::PubSubDefault;

static TABLE: LazyLock<CommandTable> = LazyLock::new(CommandTable::built_in);
static SETTINGS: LazyLock<[Settings; 2]> = LazyLock::new(|| {
    let mut open = Settings::default();
    open.acl_pubsub_default = PubSubDefault::AllChannels;
    [Settings::default(), open]
});

#[rustfmt::skip]
const COMMAND_RULES: &[&str] = &[
    "+@all", "-@all", "+@read", "-@READ", "+@admin", "-@dangerous", "+@connection", "-@slow", "+get",
    "-GET", "+config", "-config", "+config|get", "-config|set", "+select", "-select", "+select|0",
    "+SELECT|a", "+client|id",
];

fn selector_rule() -> impl Strategy<Value = String> {
    let words = &["allkeys", "resetkeys", "allchannels", "resetchannels", "nocommands"][..];
    prop_oneof![
        select(COMMAND_RULES).prop_map(String::from),
        select(words).prop_map(String::from),
        r#"(~|%R~|%w~|%RW~|&|\+get\|)[aB*?()"'\\ #é]{0,2}"#,
    ]
}

fn rule() -> impl Strategy<Value = String> {
    let words = "on off nopass resetpass reset clearselectors skip-sanitize-payload >a >b <a";
    prop_oneof![
        3 => selector_rule(),
        1 => select(Vec::from_iter(words.split(' '))).prop_map(String::from),
        1 => vec(selector_rule(), 0..3).prop_map(|rules| format!("({})", rules.join(" "))),
    ]
}

/// The last rule that concerns a call decides.
fn model_allows(rules: &[&str], call: &str) -> bool {
    let words: Vec<_> = call.split(' ').map(str::as_bytes).collect();
    let family = [TABLE.find(words[0]).unwrap(), TABLE.resolve(&words).unwrap()];
    let concerns = |subject: &str| match subject.strip_prefix('@') {
        Some(name) => name == "all" || family.iter().any(|it| it.categories().any(|c| c == name)),
        None => subject.split('|').map(str::as_bytes).zip(&words).all(|(a, b)| a == *b),
    };
    rules
        .iter()
        .rfind(|rule| concerns(&rule[1..].to_lowercase()))
        .is_some_and(|it| it.starts_with('+'))
}

proptest! {
    #[test]
    fn what_is_printed_reads_back_as_an_equal_user(
        rules in vec(rule(), 0..16), before in 0..2usize, after in 0..2usize,
    ) {
        let mut user = User::new(b"u", &SETTINGS[before]).unwrap();
        for rule in &rules {
            let mut changed = user.clone();
            if changed.apply(&[rule], &TABLE, &SETTINGS[before]).is_ok() {
                user = changed;
            }
        }
        let line = user.rules().join(&b' ');
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).collect();
        let mut read = Users::default();
        read.define(b"u", &words, &TABLE, &SETTINGS[after]).unwrap();
        prop_assert_eq!(&**read.get(b"u").unwrap(), &user);
    }

    #[test]
    fn the_last_rule_that_concerns_a_command_decides(rules in vec(select(COMMAND_RULES), 0..8)) {
        let mut user = User::new(b"u", &SETTINGS[0]).unwrap();
        user.apply(&[&["~*"], &rules[..]].concat(), &TABLE, &SETTINGS[0]).unwrap();
        for call in ["get k", "keys *", "select 0", "select 1", "config get x", "config set x y", "client id"] {
            let words: Vec<_> = call.split(' ').map(str::as_bytes).collect();
            let is_allowed = user.check(TABLE.resolve(&words).unwrap(), &words).is_ok();
            prop_assert_eq!(is_allowed, model_allows(&rules, call), "{}", call);
        }
    }

    #[test]
    fn a_pattern_matches_as_a_glob_does(pattern in r"[ab*?\[\]\\]{0,4}", name in r"[ab*\\]{0,3}") {
        let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
        prop_assert_eq!(Pattern::new(pattern).matches(name), glob::matches(pattern, name));
    }
}

#[test]
fn an_error_names_a_rule_only_if_that_is_no_password() {
    let error = |rules: &str| {
        let rules: Vec<_> = rules.split(' ').collect();
        Users::default().define(b"u", &rules, &TABLE, &SETTINGS[0]).unwrap_err().to_string()
    };
    assert_eq!(error("on +nope"), "rule 2 (+nope): Unknown command or category name in ACL");
    assert_eq!(error("on hunter2"), "rule 2: Syntax error");
    assert_eq!(error("(+get >hunter2)"), "rule 1: Syntax error");
    assert!(!error("<hunter2").contains("hunter2"));
}
