//! Reads the `syntax` of [`Spec::doc`](super::Spec::doc) into the tree that `COMMAND DOCS` gives.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{char, space0};
use nom::combinator::{all_consuming, map_opt, opt};
use nom::multi::{many1, separated_list1};
use nom::sequence::delimited;
use nom::{IResult, Parser};

#[derive(Debug, Default)]
pub struct Argument {
    pub name: String,
    /// As `COMMAND DOCS` names it.
    pub kind: &'static str,
    /// The literal word that it starts with.
    pub token: Option<&'static str>,
    pub is_optional: bool,
    pub repeats: bool,
    /// Whether the token comes again with each repeat.
    pub repeats_token: bool,
    /// The members of a block, or the alternatives of a choice.
    pub parts: Vec<Argument>,
}

const LITERAL: &str = "pure-token";
const BLOCK: &str = "block";
const CHOICE: &str = "oneof";

/// A command's arguments, or `None` if `syntax` is malformed.
pub fn parse(syntax: &'static str) -> Option<Vec<Argument>> {
    let (_, whole) = all_consuming(opt(choice)).parse(syntax).ok()?;
    Some(match whole {
        Some(whole) if whole.kind == BLOCK && whole.is_plain() => whole.parts,
        whole => whole.into_iter().collect(),
    })
}

type Parsed = IResult<&'static str, Argument>;

fn choice(input: &'static str) -> Parsed {
    separated_list1(char('|'), sequence).map(|parts| Argument::of(CHOICE, parts)).parse(input)
}

fn sequence(input: &'static str) -> Parsed {
    let items = many1(delimited(space0, item, space0));
    items.map(|items| Argument::of(BLOCK, attach_tokens(items))).parse(input)
}

fn item(input: &'static str) -> Parsed {
    let optional = delimited(char('['), choice, char(']'))
        .map(|inner| Argument { is_optional: true, ..inner });
    let group = delimited(char('('), choice, char(')'));
    let once = alt((optional, group, map_opt(is_not(" []()|."), word)));
    (once, opt(tag("...")))
        .map(|(item, dots)| if dots.is_some() { item.repeated() } else { item })
        .parse(input)
}

fn word(word: &'static str) -> Option<Argument> {
    let (name, kind) = match word.split_once(':') {
        Some((name, "key")) => (name, "key"),
        Some((name, "int")) => (name, "integer"),
        Some((name, "float")) => (name, "double"),
        Some((name, "time")) => (name, "unix-time"),
        Some((name, "pattern")) => (name, "pattern"),
        Some(_) => return None,
        None if word == "key" => (word, "key"),
        None if word.contains(char::is_lowercase) => (word, "string"),
        None => (word, LITERAL),
    };
    let token = (kind == LITERAL).then_some(word);
    Some(Argument { name: name.to_lowercase(), kind, token, ..Argument::default() })
}

/// Makes each literal word the token of the value that must follow it, as in `EX seconds`.
fn attach_tokens(items: Vec<Argument>) -> Vec<Argument> {
    let mut attached: Vec<Argument> = Vec::new();
    for mut item in items {
        let takes_token = item.token.is_none() && !item.is_optional;
        let is_token = |last: &mut Argument| {
            takes_token && last.kind == LITERAL && !last.is_optional && !last.repeats
        };
        if let Some(literal) = attached.pop_if(is_token) {
            item.token = literal.token;
        }
        attached.push(item);
    }
    attached
}

impl Argument {
    /// A block or a choice, unless there is only one part.
    fn of(kind: &'static str, parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(|parts| Self::around(kind, parts), |[only]| only)
    }

    fn around(kind: &'static str, parts: Vec<Self>) -> Self {
        let names: Vec<_> = parts.iter().map(|part| part.name.as_str()).collect();
        let name = names.join(if kind == CHOICE { "-or-" } else { "-" });
        Self { name, kind, parts, ..Self::default() }
    }

    fn repeated(self) -> Self {
        let once = if self.repeats { Self::around(BLOCK, vec![self]) } else { self };
        Self { repeats: true, repeats_token: once.token.is_some(), ..once }
    }

    fn is_plain(&self) -> bool {
        self.token.is_none() && !self.is_optional && !self.repeats
    }

    /// How many keys it names, at any depth.
    #[cfg(test)]
    fn keys(&self) -> usize {
        usize::from(self.kind == "key") + self.parts.iter().map(Self::keys).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CommandTable;

    fn show(arguments: &[Argument]) -> String {
        let show_one = |it: &Argument| {
            let marks = [(it.is_optional, "?"), (it.repeats, "+"), (it.repeats_token, "+")];
            let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
            let token = it.token.map(|token| format!("{token}=")).unwrap_or_default();
            let parts = format!("({})", show(&it.parts));
            format!("{token}{}{}{marks}", it.kind, if it.parts.is_empty() { "" } else { &parts })
        };
        arguments.iter().map(show_one).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn builds_the_shapes_that_redis_gives() {
        for (syntax, tree) in [
            ("", ""),
            ("(key value)...", "block(key string)+"),
            ("ON | OFF", "oneof(ON=pure-token OFF=pure-token)"),
            ("key [EX s:int | PERSIST]", "key oneof(EX=integer PERSIST=pure-token)?"),
            ("[GET p:pattern]...", "GET=pattern?++"),
            ("[NOW] STREAMS key... id...", "NOW=pure-token? STREAMS=key+ string+"),
            ("[AT (* | t:time)] by:float", "AT=oneof(*=pure-token unix-time)? double"),
        ] {
            assert_eq!(show(&parse(syntax).unwrap()), tree, "{syntax}");
        }
    }

    #[test]
    fn refuses_what_is_malformed() {
        for syntax in ["[key", "a | ", "n:integer", "key ...", "()"] {
            assert!(parse(syntax).is_none(), "{syntax}");
        }
    }

    #[test]
    fn every_command_is_documented_and_its_syntax_names_its_keys() {
        for command in CommandTable::built_in().all() {
            let (name, spec) = (&command.full_name, &command.spec);
            assert!(!spec.since.is_empty() && spec.summary.ends_with('.'), "{name}");
            let arguments = parse(spec.syntax).unwrap_or_else(|| panic!("bad syntax of {name}"));
            let keys: usize = arguments.iter().map(Argument::keys).sum();
            assert_eq!(keys > 0, spec.has_keys(), "{name}");
        }
    }
}
