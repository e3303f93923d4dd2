//! The clock of a run, and the record of what was done to the group.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

pub struct Timeline {
    started: Instant,
    text: Mutex<String>,
    faults: Mutex<Vec<Range<Duration>>>,
}

impl Timeline {
    pub fn start() -> Self {
        Self { started: Instant::now(), text: Mutex::default(), faults: Mutex::default() }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Prints and keeps a line. It has the time of day in UTC too, to match the servers' logs.
    pub fn note(&self, event: impl Display) {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (seconds, millis) = (wall.as_secs(), wall.subsec_millis());
        let line = format!(
            "{:02}:{:02}:{:02}.{millis:03} {:8.2}  {event}\n",
            seconds / 3600 % 24,
            seconds / 60 % 60,
            seconds % 60,
            self.now().as_secs_f64()
        );
        print!("{line}");
        self.text.lock().expect("a panic aborts").push_str(&line);
    }

    /// Says that faults which began `since` then are all mended.
    pub fn note_mended(&self, since: Duration) {
        self.faults.lock().expect("a panic aborts").push(since..self.now());
    }

    pub fn faults(&self) -> Vec<Range<Duration>> {
        self.faults.lock().expect("a panic aborts").clone()
    }

    pub fn text(&self) -> String {
        self.text.lock().expect("a panic aborts").clone()
    }
}
