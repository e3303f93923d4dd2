//! Command templates: words with placeholders, rendered as RESP requests.
//!
//! | Text | Becomes |
//! |---|---|
//! | `{1M}` | an index below 1,000,000, as ten digits (so `key:{1M}` has 14 bytes) |
//! | `{@1}` | the first index again |
//! | `{#500}` | a random integer below 500, unpadded |
//! | `{32B}`, `{16KiB}` | that many letters |
//! | `word*10` | the word ten times, each with its own placeholders |
//! | `` `a {b}` `` | one word, as it stands |
//! | `` #`a {b}` `` | the SHA-1 of that word |
//! | `;` | the start of another command |

use std::io::Write;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use regex_lite::Regex;
use sha1::{Digest, Sha1};

pub struct Template {
    commands: Vec<Vec<Word>>,
    /// How many values each index takes, in the order that the indexes appear.
    ranges: Vec<usize>,
}

type Word = Vec<Part>;

enum Part {
    Text(Vec<u8>),
    /// A position in `Template::ranges`.
    Index(usize),
    RandomBelow(usize),
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        let token = Regex::new(r"#?`[^`]*`|;|[^\s;]+")?;
        let tokens: Vec<_> = token.find_iter(text).map(|found| found.as_str()).collect();
        let commands: Result<_> =
            tokens.split(|&token| token == ";").map(|c| parse_command(c, &mut ranges)).collect();
        Ok(Self { commands: commands.with_context(|| format!("in template {text:?}"))?, ranges })
    }

    /// Puts `bytes`, which no text could spell, in the place of each word that is just `marker`.
    pub fn replace(&mut self, marker: &str, bytes: &[u8]) {
        for word in self.commands.iter_mut().flatten() {
            if let [Part::Text(text)] = &mut word[..]
                && text == marker.as_bytes()
            {
                *text = bytes.into();
            }
        }
    }

    pub fn ranges(&self) -> &[usize] {
        &self.ranges
    }

    pub fn commands(&self) -> usize {
        self.commands.len()
    }

    /// How many ways there are to choose the indexes.
    pub fn combinations(&self) -> usize {
        self.ranges.iter().product()
    }

    /// Appends the commands to `out`, with one of `indexes` for each of [`Self::ranges`].
    pub fn render(&self, indexes: &[usize], rng: &mut Rng, out: &mut Vec<u8>) -> Result<()> {
        for command in &self.commands {
            let mut args = vec![Vec::new(); command.len()];
            for (word, arg) in command.iter().zip(&mut args) {
                for part in word {
                    match part {
                        Part::Text(text) => arg.extend_from_slice(text),
                        Part::Index(position) => write!(arg, "{:010}", indexes[*position])?,
                        Part::RandomBelow(limit) => write!(arg, "{}", rng.usize(..limit))?,
                    }
                }
            }
            resp_proto::write_command(out, &args);
        }
        Ok(())
    }
}

fn parse_command(tokens: &[&str], ranges: &mut Vec<usize>) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    for &word in tokens {
        if let Some((lead, quoted)) = word.strip_suffix('`').and_then(|word| word.split_once('`')) {
            let text =
                if lead == "#" { format!("{:x}", Sha1::digest(quoted)) } else { quoted.into() };
            words.push(vec![Part::Text(text.into())]);
            continue;
        }
        let repeated = word.rsplit_once('*').and_then(|(word, n)| Some((word, n.parse().ok()?)));
        let (word, times) = repeated.unwrap_or((word, 1));
        for _ in 0..times {
            words.push(parse_word(word, ranges)?);
        }
    }
    ensure!(!words.is_empty(), "a command is empty");
    Ok(words)
}

fn parse_word(mut text: &str, ranges: &mut Vec<usize>) -> Result<Word> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once('{') {
        let (placeholder, after) = rest.split_once('}').context("a { is not closed")?;
        parts.push(Part::Text(before.into()));
        parts.push(if let Some(size) = placeholder.strip_suffix('B') {
            Part::Text((b'a'..=b'z').cycle().take(parse_count(size)?).collect())
        } else if let Some(limit) = placeholder.strip_prefix('#') {
            Part::RandomBelow(parse_count(limit)?)
        } else if let Some(number) = placeholder.strip_prefix('@') {
            let number = parse_count(number)?;
            ensure!(number <= ranges.len(), "there is no index {number} yet");
            Part::Index(number - 1)
        } else {
            ranges.push(parse_count(placeholder)?);
            Part::Index(ranges.len() - 1)
        });
        text = after;
    }
    parts.push(Part::Text(text.into()));
    Ok(parts)
}

fn parse_count(text: &str) -> Result<usize> {
    let (digits, unit) = [("Ki", 1024), ("K", 1000), ("M", 1_000_000)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    let count = digits.parse::<usize>().ok().filter(|&count| count > 0);
    Ok(count.with_context(|| format!("{text:?} is not a positive count"))? * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &str, indexes: &[usize]) -> String {
        let mut out = Vec::new();
        Template::parse(text).unwrap().render(indexes, &mut Rng::with_seed(1), &mut out).unwrap();
        String::from_utf8(out).unwrap().replace("\r\n", " ")
    }

    #[test]
    fn placeholders_are_filled_in() {
        assert_eq!(
            render("SET key:{1M}! {3B} {#1}", &[42]),
            "*4 $3 SET $15 key:0000000042! $3 abc $1 0 "
        );
        assert!(render("{2KiB}", &[]).starts_with("*1 $2048 abc"));
    }

    #[test]
    fn repeated_words_and_later_commands_have_their_own_indexes() {
        let text = "A {5}*2 *; B {3K}";
        assert_eq!(Template::parse(text).unwrap().ranges(), [5, 5, 3000]);
        assert_eq!(
            render(text, &[1, 2, 3]),
            "*4 $1 A $10 0000000001 $10 0000000002 $1 * *2 $1 B $10 0000000003 "
        );
    }

    #[test]
    fn an_index_can_be_repeated() {
        assert_eq!(render("{9}; {@1}", &[7]), "*1 $10 0000000007 *1 $10 0000000007 ");
    }

    #[test]
    fn a_quoted_word_stands_as_it_is_or_for_its_digest() {
        assert_eq!(
            render("`a; {b}*2` #`return 1`", &[]),
            "*2 $8 a; {b}*2 $40 e0e1f9fabfc9d4800c877a703b823ac0578ff8db "
        );
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "GET {1M", "GET {key}", "GET {0}", "GET k;", "GET {@1}"] {
            assert!(Template::parse(text).is_err(), "{text:?}");
        }
    }
}
