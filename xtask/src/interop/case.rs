//! Which grammar lines apply to our server, and the random cases that are drawn from them.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use testbed::{Client, Reply};

use super::grammar::{EXEMPT, FAMILIES, Line};
use super::pattern::Pattern;
use super::rule::Rule;
use super::words::{Word, Words};
use crate::filter::Filter;

const STEPS_PER_CASE: usize = 40;

fn is_exempt(name: &str) -> bool {
    EXEMPT.iter().any(|&(exempt, _)| {
        exempt.strip_suffix('*').map_or(name == exempt, |start| name.starts_with(start))
    })
}

/// Command names as `COMMAND LIST` gives them: `get`, `client|kill`.
pub type Names = BTreeSet<String>;

/// A command, and how to compare the replies to it.
#[derive(Clone)]
pub struct Step {
    pub command: Vec<Word>,
    pub rule: Rule,
    /// The leading words that the rule relies on, which spoiling and shrinking leave alone.
    pub fixed_words: usize,
    /// It is sent between `MULTI` and `EXEC`, where it cannot block.
    pub is_queued: bool,
}

impl Step {
    pub fn new(command: &[&str], rule: Rule) -> Self {
        let fixed_words = command.len();
        let command = command.iter().map(|&word| word.into()).collect();
        Self { command, rule, fixed_words, is_queued: false }
    }

    /// Sends it. The bytes of a queued step's reply start with those to `MULTI` and the queueing.
    pub fn ask(&self, client: &mut Client) -> Result<Reply> {
        if !self.is_queued {
            let reply = self.rule.ask(client, &self.command)?;
            // Redis sends the push for a flush well before its reply, so they may be read apart.
            ensure!(!reply.bytes.starts_with(b">2\r\n$10\r\ninvalidate"), "a push came first");
            return Ok(reply);
        }
        let (opened, queued) = (client.call(&["MULTI"])?, client.call(&self.command)?);
        let run = client.call(&["EXEC"])?;
        Ok(Reply { bytes: [opened.bytes, queued.bytes, run.bytes].concat(), frame: run.frame })
    }
}

pub struct Generator {
    /// The lines for commands that both servers have.
    forms: Vec<Form>,
    /// Selected commands that have a line, but that our server lacks.
    pub skipped: Names,
    /// Commands of our server that have neither a line nor an exemption.
    pub uncovered: Names,
}

struct Form {
    line: &'static Line,
    pattern: Pattern,
    setup: Vec<Pattern>,
    selected: bool,
}

impl Generator {
    pub fn new(filter: &Filter, ours: &Names, redis: &Names) -> Result<Self> {
        let mut this = Self { forms: Vec::new(), skipped: Names::new(), uncovered: ours.clone() };
        this.uncovered.retain(|name| !is_exempt(name));
        for (family, lines) in FAMILIES {
            for line in *lines {
                let pattern = Pattern::parse(line.pattern)?;
                let mut words: Vec<&str> = pattern.leading_literals().take(2).collect();
                if !redis.contains(&words.join("|").to_lowercase()) {
                    words.truncate(1);
                }
                // A line that begins with a placeholder has no name: it tests unknown commands.
                let name = words.join("|").to_lowercase();
                ensure!(name.is_empty() || redis.contains(&name), "Redis has no command {name}");
                this.uncovered.remove(&name);
                let selected = filter.selects(family, &name);
                if name.is_empty() || ours.contains(&name) {
                    let setup = line.setup.iter().copied().map(Pattern::parse);
                    this.forms.push(Form {
                        line,
                        pattern,
                        setup: setup.collect::<Result<_>>()?,
                        selected,
                    });
                } else if selected {
                    this.skipped.insert(name);
                }
            }
        }
        Ok(this)
    }

    pub fn selected_lines(&self) -> usize {
        self.forms.iter().filter(|form| form.selected).count()
    }

    /// A case dwells on a few lines, which reaches deeper than an even mix of all. Consecutive
    /// seeds take the selected lines in turn, so that none is left to chance.
    pub fn case(&self, seed: u64) -> Vec<Step> {
        let mut words = Words::new(seed);
        let selected: Vec<&Form> = self.forms.iter().filter(|form| form.selected).collect();
        let storing: Vec<&Form> = self.forms.iter().filter(|form| form.line.stores_data).collect();
        let all: Vec<&Pattern> = self.forms.iter().map(|form| &form.pattern).collect();
        let mut focus = vec![selected[(seed % selected.len() as u64) as usize]];
        focus.extend((0..words.rng.usize(..8)).filter_map(|_| words.rng.choice(&selected)));

        let mut steps = Vec::new();
        if words.rng.bool() {
            steps.push(Step::new(&["HELLO", "3"], Rule::Shape));
        }
        for pattern in &focus[0].setup {
            let mut command = Vec::new();
            pattern.draw(&mut words, &all, &mut command);
            steps.push(Step { fixed_words: command.len(), command, ..Step::new(&[], Rule::Exact) });
        }
        while steps.len() < STEPS_PER_CASE + focus[0].setup.len() {
            let stores = !storing.is_empty() && (steps.len() < 3 || words.one_in(5));
            let forms = if stores { &storing } else { &focus };
            let form = forms[words.rng.usize(..forms.len())];
            let mut command = Vec::new();
            form.pattern.draw(&mut words, &all, &mut command);
            let fixed_words = form.pattern.leading_literals().count().max(1);
            if words.one_in(8) {
                spoil(&mut command, fixed_words, &mut words);
            }
            let Line { rule, may_block, .. } = *form.line;
            let is_queued = may_block || (matches!(rule, Rule::Exact) && words.one_in(12));
            steps.push(Step { command, rule, fixed_words, is_queued });
        }
        steps
    }
}

/// Cuts a command short, adds junk to it, or puts junk in it. No word changes its place, which
/// could turn a small number into a deadline.
fn spoil(command: &mut Vec<Word>, fixed_words: usize, words: &mut Words) {
    let at = words.rng.usize(fixed_words..=command.len());
    if at == command.len() {
        command.push(words.junk());
    } else if words.rng.bool() {
        command[at] = words.junk();
    } else {
        command.truncate(at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generator(ours: &[&str]) -> Generator {
        let lines = FAMILIES.iter().flat_map(|(_, lines)| *lines);
        let redis = lines.filter_map(|line| line.pattern.split(' ').next()).map(str::to_lowercase);
        let ours = ours.iter().map(|&name| name.into()).collect();
        Generator::new(&"^(get|incr)$".parse().unwrap(), &ours, &redis.collect()).unwrap()
    }

    #[test]
    fn gaps_on_either_side_are_reported() {
        let generator = generator(&["get", "shutdown", "novel"]);
        assert!(generator.uncovered.iter().eq(["novel"]));
        assert!(generator.skipped.iter().eq(["incr"]));
    }

    #[test]
    fn a_seed_decides_its_case() {
        let generator = generator(&["get", "set"]);
        let case = |seed| generator.case(seed).into_iter().map(|step| step.command);
        assert!(case(1).eq(case(1)));
        assert!(case(1).ne(case(2)));
    }
}
