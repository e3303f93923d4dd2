//! Runs one unit on one server. A test that hangs, ends the server or wrecks its block fails, and
//! the unit is run again without it, so that it hides no other.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use testbed::Program;

use super::stage::Stage;
use super::suite::Suite;
use super::unit::Unit;
use super::verdict::Verdict;

pub struct Runner<'a> {
    pub suite: &'a Suite,
    pub program: &'a Program,
    /// Config lines for every server.
    pub settings: &'a [String],
    pub timeout: Duration,
    /// Whether to leave the servers' files behind after a failure.
    pub keeps_files: bool,
}

impl Runner<'_> {
    /// A verdict for each test that was reached and is not `skipped`.
    pub fn run(&self, unit: &Unit, mut skipped: Vec<String>) -> Result<Vec<Verdict>> {
        eprintln!("Running {} on {}", unit.name, self.program.name);
        let mut verdicts: Vec<Verdict> = Vec::new();
        loop {
            let attempt = self.attempt(unit, &skipped)?;
            // The first verdict stands: a second try is no way to pass.
            for verdict in attempt.verdicts {
                if verdicts.iter().all(|earlier| earlier.test != verdict.test) {
                    verdicts.push(verdict);
                }
            }
            if attempt.culprits.is_empty() {
                return Ok(verdicts);
            }
            eprintln!("Running {} again, without: {}", unit.name, attempt.culprits.join("; "));
            skipped.extend(attempt.culprits);
        }
    }

    fn attempt(&self, unit: &Unit, skipped: &[String]) -> Result<Attempt> {
        let (mut stage, mut command) = Stage::set(self.suite, unit, self.program, self.settings)?;
        command.args(skipped.iter().flat_map(|test| ["--skiptest", test]));
        let tcl = command.stdout(Stdio::piped()).spawn();
        let mut tcl = tcl.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let output = BufReader::new(tcl.stdout.take().expect("it is piped"));
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            let lines = output.split(b'\n').map_while(Result::ok);
            let mut events = lines.filter_map(|line| String::from_utf8(line).ok());
            events.try_for_each(|line| sender.send(line))
        });

        let mut attempt = Attempt::default();
        while !attempt.is_over {
            let event = events.recv_timeout(self.timeout);
            let is_trouble = event.as_ref().map_or(true, |line| Attempt::is_trouble(line));
            if is_trouble && let Some(last_words) = stage.last_words() {
                attempt.interrupt(format!("the server ended: {last_words}"));
                continue;
            }
            match event {
                Ok(line) => attempt.note(&line),
                Err(RecvTimeoutError::Timeout) => {
                    attempt.interrupt(format!("no end after {:?}", self.timeout))
                }
                Err(RecvTimeoutError::Disconnected) => attempt.interrupt("tclsh ended".into()),
            }
        }
        // This fails only if the process has already gone.
        let _ = tcl.kill();
        tcl.wait()?;
        if self.keeps_files && !attempt.verdicts.iter().all(Verdict::is_pass) {
            stage.keep_files(&format!("{} on {}", unit.name, self.program.name));
        }
        Ok(attempt)
    }
}

/// What one pass through a unit has shown so far.
#[derive(Default)]
struct Attempt {
    verdicts: Vec<Verdict>,
    /// Tests can nest. The innermost is last.
    running: Vec<Verdict>,
    /// The tests to skip next time, since they may have cut this pass short.
    culprits: Vec<String>,
    is_over: bool,
}

impl Attempt {
    fn is_trouble(line: &str) -> bool {
        line.starts_with("@@\tfailed") || line.starts_with("@@\tbroke")
    }

    /// Takes a line of the driver's output.
    fn note(&mut self, line: &str) {
        let fields: Vec<&str> = line.split('\t').collect();
        let ["@@", event, subject, detail @ ..] = &fields[..] else { return };
        match *event {
            "started" => {
                let (test, tags) = (subject.to_string(), detail.concat());
                self.running.push(Verdict { test, tags, failure: None });
            }
            "passed" => self.verdicts.extend(self.running.pop()),
            "failed" => {
                let failure = Some(message(detail));
                self.verdicts.extend(self.running.pop().map(|test| Verdict { failure, ..test }));
            }
            "refused" => self.verdicts.push(Verdict::between_tests(subject, message(detail))),
            "broke" if self.running.is_empty() && self.failed_tests().is_empty() => {
                // No test is to blame, and the suite goes on with its next block.
                self.fail_between_tests(message(detail));
            }
            "broke" => self.interrupt(message(detail)),
            "finished" => self.is_over = true,
            _ => {}
        }
    }

    /// Ends the pass, and fails the test that is running. Those that failed before it are to blame
    /// too, as they did not clean up: one may have left the server paused.
    fn interrupt(&mut self, why: String) {
        match self.running.pop() {
            Some(test) => self.verdicts.push(Verdict { failure: Some(why), ..test }),
            None if self.failed_tests().is_empty() => self.fail_between_tests(why),
            None => {}
        }
        (self.culprits, self.is_over) = (self.failed_tests(), true);
    }

    fn tests(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| !verdict.is_between_tests())
    }

    fn failed_tests(&self) -> Vec<String> {
        self.tests().filter(|test| !test.is_pass()).map(|test| test.test.clone()).collect()
    }

    fn fail_between_tests(&mut self, why: String) {
        let place = format!("after {}", self.tests().last().map_or("the start", |last| &last.test));
        self.verdicts.push(Verdict::between_tests(&place, why));
    }
}

/// The suite cuts the start off an exception's text, and gives all of it on the next line.
fn message(lines: &[&str]) -> String {
    let line = match lines {
        [cut, whole, ..] if whole.ends_with(cut) => whole,
        [first, ..] => first,
        [] => "",
    };
    line.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(events: &[&str]) -> Attempt {
        let mut attempt = Attempt::default();
        events.iter().for_each(|event| attempt.note(&format!("@@|{event}").replace('|', "\t")));
        attempt
    }

    fn lines(attempt: &Attempt) -> String {
        attempt.verdicts.iter().map(Verdict::to_line).collect::<String>().replace('\t', "|")
    }

    #[test]
    fn nested_tests_get_their_own_verdicts_and_whole_messages() {
        let events =
            ["started|a|x y", "started|b|x", "failed||n command|ERR unknown command", "passed|a|"];
        let attempt = after(&events);
        assert_eq!(lines(&attempt), "b|x|ERR unknown command\na|x y\n");
        for verdict in attempt.verdicts {
            assert_eq!(Verdict::from_line(verdict.to_line().trim_end()), verdict);
        }
    }

    #[test]
    fn a_hang_fails_the_running_test_and_blames_it() {
        let mut attempt = after(&["started|a|x", "passed|a|", "started|b|x"]);
        attempt.interrupt("hung".into());
        assert_eq!(lines(&attempt), "a|x\nb|x|hung\n");
        assert_eq!(attempt.culprits, ["b"]);
    }

    #[test]
    fn a_broken_block_is_blamed_only_on_tests_that_failed() {
        let attempt = after(&["started|a|x", "failed||no", "broke||closed"]);
        assert_eq!((attempt.culprits, attempt.is_over), (vec!["a".into()], true));
        let attempt = after(&["started|a|x", "passed|a|", "broke||closed"]);
        assert_eq!(lines(&attempt), "a|x\n(after a)||closed\n");
        assert_eq!((attempt.culprits, attempt.is_over), (vec![], false));
    }
}
