//! Turns mismatches into short transcripts, one for each kind of mismatch.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Result, ensure};

use super::case::Step;
use super::pair::{Mismatch, NO_REPLY, Pair};
use super::shrink::shrink;
use super::words::Word;

/// The most of a word or reply that is shown.
const EXCERPT_CHARS: usize = 300;
/// A hang is not shrunk and ends the run, since each repeat would cost a whole timeout.
pub const HUNG: &str = "stopped, because our server hung";

#[derive(Default)]
pub struct Report {
    pub failed_cases: usize,
    /// Cases cut short because Redis gave no proper reply to compare with.
    pub abandoned_cases: usize,
    kinds: HashSet<String>,
}

impl Report {
    /// Runs a case. If it fails in a way not seen yet, shrinks it and prints it.
    pub fn check(&mut self, pair: &mut Pair, origin: &str, mut steps: Vec<Step>) -> Result<()> {
        let Some(mut mismatch) = pair.run(&steps)? else { return Ok(()) };
        // Redis has faults of its own, such as two replies to `SET k v IFDEQ bad GET`.
        if mismatch.redis.starts_with(NO_REPLY) && pair.ours_is_alive() {
            self.abandoned_cases += 1;
            return Ok(());
        }
        let kind = kind_of(&mismatch);
        if !self.count(kind.clone()) {
            return Ok(());
        }
        let log = pair.our_log();
        steps.truncate(mismatch.position.map_or(steps.len(), |position| position + 1));
        if !mismatch.hung {
            steps = shrink_case(steps, |steps| {
                let found = pair.run(steps)?.filter(|found| kind_of(found) == kind);
                Ok(found.map(|found| mismatch = found).is_some())
            })?;
        }

        let mut transcript = String::new();
        for step in &steps[..mismatch.position.unwrap_or(steps.len())] {
            writeln!(transcript, "  > {}", show_command(&step.command))?;
        }
        if mismatch.position.is_none() {
            writeln!(transcript, "  and in the state that this leaves:")?;
        }
        write!(transcript, "  > {}", show_command(&mismatch.step.command))?;
        print(origin, &transcript, &mismatch.ours, &mismatch.redis);
        if mismatch.ours.starts_with(NO_REPLY) {
            println!("Our server's log:\n{log}");
        }
        ensure!(!mismatch.hung, HUNG);
        Ok(())
    }

    /// Counts a failed case, and says whether it is the first of its kind.
    pub fn count(&mut self, kind: String) -> bool {
        self.failed_cases += 1;
        self.kinds.insert(kind)
    }

    pub fn kinds(&self) -> usize {
        self.kinds.len()
    }
}

/// Removes whole steps, and then arguments.
fn shrink_case(
    steps: Vec<Step>,
    mut still_fails: impl FnMut(&[Step]) -> Result<bool>,
) -> Result<Vec<Step>> {
    let mut steps = shrink(steps, &mut still_fails)?;
    for at in 0..steps.len() {
        let Step { command, fixed_words, .. } = &mut steps[at];
        let arguments = shrink(command.split_off(*fixed_words), |arguments| {
            let mut steps = steps.clone();
            steps[at].command.extend_from_slice(arguments);
            still_fails(&steps)
        })?;
        steps[at].command.extend(arguments);
    }
    Ok(steps)
}

/// The command and the gist of both replies. Shrinking keeps this, so that it does not wander
/// from one fault to another.
fn kind_of(Mismatch { step, ours, redis, .. }: &Mismatch) -> String {
    let name_words = if redis.starts_with("-ERR unknown command") { 0 } else { step.fixed_words };
    let name = step.command[..name_words].join(&b' ').to_ascii_lowercase();
    format!("{} {} {}", name.escape_ascii(), gist(ours), gist(redis))
}

/// The start of a reply, up to where it gives data or quotes an argument.
pub fn gist(reply: &str) -> String {
    let is_wording = |c: &char| c.is_ascii_alphabetic() || *c == ' ';
    reply.chars().take(1).chain(reply.chars().skip(1).take_while(is_wording)).collect()
}

pub fn print(origin: &str, transcript: &str, ours: &str, redis: &str) {
    let same = ours.chars().zip(redis.chars()).take_while(|(a, b)| a == b).count();
    let from = same.saturating_sub(EXCERPT_CHARS / 2);
    println!("Mismatch ({origin}):\n{transcript}");
    println!("    ours:  {}\n    Redis: {}\n", excerpt(ours, from), excerpt(redis, from));
}

/// A command as `redis-cli` reads it.
fn show_command(command: &[Word]) -> String {
    let show = |word: &Word| {
        let text = excerpt(&word.escape_ascii().to_string(), 0);
        if text.is_empty() || text.contains([' ', '\\']) { format!("\"{text}\"") } else { text }
    };
    command.iter().map(show).collect::<Vec<_>>().join(" ")
}

pub fn excerpt(text: &str, from: usize) -> String {
    let part: String = text.chars().skip(from).take(EXCERPT_CHARS).collect();
    let before = if from > 0 { "…" } else { "" };
    match text.chars().count().saturating_sub(from + EXCERPT_CHARS) {
        0 => format!("{before}{part}"),
        more => format!("{before}{part}… ({more} more)"),
    }
}
