//! The queue of notification and reconfiguration scripts, with its limits and retries.

use bytes::Bytes;

use crate::context::Context;
use crate::{Action, Exit, Level, Millis, ScriptId};

const MAX_QUEUED: usize = 256;
const MAX_RUNNING: usize = 16;
const MAX_TRIES: u32 = 10;

#[derive(Debug, Default)]
pub struct Scripts(pub Vec<Job>);

#[derive(Debug)]
pub struct Job {
    /// The program, and its arguments.
    pub words: Vec<Bytes>,
    pub tries: u32,
    /// When it started if it is running, and otherwise when it may.
    pub start_at: Millis,
    pub run: Option<Run>,
}

#[derive(Debug)]
pub struct Run {
    id: ScriptId,
    pub pid: u32,
    is_killed: bool,
}

impl Job {
    fn path(&self) -> impl std::fmt::Display {
        self.words[0].escape_ascii()
    }
}

impl Scripts {
    pub fn running(&self) -> usize {
        self.0.iter().filter(|job| job.run.is_some()).count()
    }

    fn position(&self, id: ScriptId) -> Option<usize> {
        self.0.iter().position(|job| job.run.as_ref().is_some_and(|run| run.id == id))
    }
}

impl Context {
    pub fn queue_script(&mut self, path: &Bytes, arguments: impl IntoIterator<Item = String>) {
        let jobs = &mut self.scripts.0;
        let words = [path.clone()].into_iter().chain(arguments.into_iter().map(Bytes::from));
        jobs.push(Job { words: words.collect(), tries: 0, start_at: self.now, run: None });
        if jobs.len() > MAX_QUEUED
            && let Some(oldest) = jobs.iter().position(|job| job.run.is_none())
        {
            jobs.remove(oldest);
        }
    }

    /// Starts the scripts whose turn it is, and kills those that have run for too long.
    pub fn tend_scripts(&mut self) {
        let mut running = self.scripts.running();
        let mut jobs = std::mem::take(&mut self.scripts.0);
        for job in &mut jobs {
            let kill_at = job.start_at + self.timing.script_max_runtime;
            match &mut job.run {
                Some(run) if !run.is_killed && self.is_due(kill_at) => {
                    run.is_killed = true;
                    self.actions.push_back(Action::KillScript(run.id));
                    let pid = run.pid;
                    self.emit(Level::Warning, "-script-timeout", format!("{} {pid}", job.path()));
                }
                None if running < MAX_RUNNING && self.is_due(job.start_at) => {
                    let id = ScriptId(self.next_serial());
                    job.run = Some(Run { id, pid: 0, is_killed: false });
                    (job.tries, job.start_at, running) = (job.tries + 1, self.now, running + 1);
                    self.actions.push_back(Action::RunScript(id, job.words.clone()));
                }
                _ => {}
            }
        }
        self.scripts.0 = jobs;
    }

    pub fn note_script_start(&mut self, id: ScriptId, pid: u32) {
        let Some(at) = self.scripts.position(id) else { return };
        self.scripts.0[at].run.iter_mut().for_each(|run| run.pid = pid);
        self.emit(Level::Debug, "+script-child", pid.to_string());
    }

    pub fn note_script_end(&mut self, id: ScriptId, exit: Exit) {
        let Some(at) = self.scripts.position(id) else { return };
        let (code, signal) = match exit {
            Exit::Code(code) => (code, 0),
            Exit::Signal(signal) => (0, signal),
        };
        let pid = self.scripts.0[at].run.take().map_or(0, |run| run.pid);
        self.emit(Level::Debug, "-script-child", format!("{pid} {code} {signal}"));
        let job = &mut self.scripts.0[at];
        if (signal != 0 || code == 1) && job.tries < MAX_TRIES {
            job.start_at = self.now + (self.timing.script_retry_delay << (job.tries - 1));
            return;
        }
        let job = self.scripts.0.remove(at);
        if exit != Exit::Code(0) {
            self.emit(Level::Warning, "-script-error", format!("{} {signal} {code}", job.path()));
        }
    }
}
