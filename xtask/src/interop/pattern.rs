//! The notation of a grammar line, and random commands drawn from it.
//!
//! | Text | Becomes |
//! |---|---|
//! | `WORD` | itself; one in capitals sometimes changes case |
//! | `<key>` | a word of that kind: see [`super::words`] |
//! | `<expiry>` | the pattern of that name in [`PHRASES`] |
//! | `<command>` | a whole command from another line |
//! | `(a \| b c)` | one of the alternatives |
//! | `[a \| b c]` | one of them, or nothing |
//! | `{a \| b c}` | up to four of them in any order, so with repeats and conflicts |
//! | `a...` | `a` one to four times, or as often as a `<count>` before it said |

use std::iter::Peekable;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;

use super::grammar::PHRASES;
use super::words::{Kind, Word, Words};

pub struct Pattern(Vec<Node>);

enum Node {
    Literal(&'static str),
    Drawn(Kind),
    Command,
    Choice { alternatives: Vec<Pattern>, picks: RangeInclusive<usize> },
    Repeated(Box<Node>),
}

impl Pattern {
    pub fn parse(text: &'static str) -> Result<Self> {
        let token = Regex::new(r"\.\.\.|[()\[\]{}|]|<[^>]*>|[^\s()\[\]{}|]+")?;
        let mut tokens = token.find_iter(text).map(|found| found.as_str()).peekable();
        let pattern = Self::sequence(&mut tokens).with_context(|| format!("in {text:?}"))?;
        ensure!(tokens.next().is_none(), "a bracket is missing in {text:?}");
        Ok(pattern)
    }

    fn sequence(tokens: &mut Peekable<impl Iterator<Item = &'static str>>) -> Result<Self> {
        let mut nodes = Vec::new();
        while let Some(token) = tokens.next_if(|token| !["|", ")", "]", "}"].contains(token)) {
            let node = match token {
                "(" => Self::choice(tokens, ")", 1..=1)?,
                "[" => Self::choice(tokens, "]", 0..=1)?,
                "{" => Self::choice(tokens, "}", 0..=4)?,
                "..." => Node::Repeated(Box::new(nodes.pop().context("nothing to repeat")?)),
                "<command>" => Node::Command,
                _ if let Some((_, phrase)) = PHRASES.iter().find(|(name, _)| *name == token) => {
                    Node::Choice { alternatives: vec![Self::parse(phrase)?], picks: 1..=1 }
                }
                _ if token.starts_with('<') => Node::Drawn(Words::kind(token)?),
                _ => Node::Literal(token),
            };
            nodes.push(node);
        }
        ensure!(!nodes.is_empty(), "an alternative is empty");
        Ok(Self(nodes))
    }

    fn choice(
        tokens: &mut Peekable<impl Iterator<Item = &'static str>>,
        close: &str,
        picks: RangeInclusive<usize>,
    ) -> Result<Node> {
        let mut alternatives = Vec::new();
        loop {
            alternatives.push(Self::sequence(tokens)?);
            match tokens.next() {
                Some("|") => {}
                Some(token) if token == close => return Ok(Node::Choice { alternatives, picks }),
                _ => bail!("a {close} is missing"),
            }
        }
    }

    /// The fixed words that every command of this pattern begins with.
    pub fn leading_literals(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map_while(|node| match node {
            Node::Literal(word) => Some(*word),
            _ => None,
        })
    }

    /// Appends a random command to `out`. `others` are the patterns that `<command>` draws from.
    pub fn draw(&self, words: &mut Words, others: &[&Pattern], out: &mut Vec<Word>) {
        self.0.iter().for_each(|node| node.draw(words, others, out));
    }
}

impl Node {
    fn draw(&self, words: &mut Words, others: &[&Pattern], out: &mut Vec<Word>) {
        match self {
            Self::Literal(text) => out.push(words.literal(text)),
            Self::Drawn(kind) => out.push(kind(words)),
            Self::Command => {
                if let Some(pattern) = words.rng.choice(others) {
                    pattern.draw(words, &[], out);
                }
            }
            Self::Choice { alternatives, picks } => {
                // Leaning to few picks keeps most commands free of conflicts.
                let mut count = words.rng.usize(picks.clone());
                if count > 1 {
                    count = words.rng.usize(1..=count);
                }
                for _ in 0..count {
                    alternatives[words.rng.usize(..alternatives.len())].draw(words, others, out);
                }
            }
            Self::Repeated(node) => {
                (0..words.repetitions()).for_each(|_| node.draw(words, others, out));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn commands(text: &'static str) -> BTreeSet<String> {
        let (pattern, other) = (Pattern::parse(text).unwrap(), Pattern::parse("o p").unwrap());
        let draw = |seed| {
            let mut command = Vec::new();
            pattern.draw(&mut Words::new(seed), &[&other], &mut command);
            String::from_utf8(command.join(&b' ')).unwrap()
        };
        (0..500).map(draw).collect()
    }

    #[test]
    fn a_pattern_yields_all_its_commands_and_no_others() {
        assert!(commands("x (a | b c) [d]").iter().eq(["x a", "x a d", "x b c", "x b c d"]));
        assert!(commands("(a)...").iter().eq(["a", "a a", "a a a", "a a a a"]));
        assert!(commands("X <command>").iter().eq(["X o p", "x o p"]));
        let options = commands("x {a | b}");
        assert!(["x", "x a a", "x b a", "x a b"].iter().all(|command| options.contains(*command)));
    }

    #[test]
    fn a_count_governs_the_next_repetition() {
        let counted = commands("<count> (a)...");
        assert!(counted.iter().filter(|command| command.starts_with("2 ")).eq(["2 a a"]));
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "x (a", "x [a)", "x a | b", "x (a |)", "x <nothing>", "... x"] {
            assert!(Pattern::parse(text).is_err(), "{text:?}");
        }
    }
}
