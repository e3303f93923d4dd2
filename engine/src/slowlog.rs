//! The latest commands that took longer than `slowlog-log-slower-than`.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Engine;
use crate::Flag;
use crate::client::ClientHandle;
use crate::settings::Settings;
use crate::table::Command;
use crate::words::Words;

#[derive(Default)]
pub struct SlowLog {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: i64,
}

pub struct Entry {
    pub id: i64,
    /// Since the Unix epoch.
    pub time: Duration,
    pub elapsed: Duration,
    pub words: Words,
    pub address: String,
    pub client_name: Vec<u8>,
}

impl Settings {
    /// Whether a command that took so long belongs in the slow log.
    #[inline]
    pub(crate) fn is_slow(&self, elapsed: Duration) -> bool {
        u64::try_from(self.slowlog_log_slower_than)
            .is_ok_and(|micros| elapsed >= Duration::from_micros(micros))
    }
}

impl Engine {
    /// Logs and counts a command that [is slow](Settings::is_slow). A script is no `client`.
    #[cold]
    pub(crate) fn log_slow_command(
        &self,
        client: Option<&ClientHandle>,
        command: &Command,
        words: &[&[u8]],
        elapsed: Duration,
    ) {
        if !command.spec.has(Flag::SkipSlowlog) {
            self.stats.local().commands[command.id].slow.add(elapsed);
            self.log_slow(client, command.spec.redact(words), elapsed);
        }
    }

    /// Adds an entry to the slow log.
    pub(crate) fn log_slow<'w>(
        &self,
        client: Option<&ClientHandle>,
        words: impl ExactSizeIterator<Item = &'w [u8]>,
        elapsed: Duration,
    ) {
        let settings = self.settings.load();
        let mut entry = Entry {
            id: 0,
            time: self.host.now(),
            elapsed,
            words: abridge(&settings, words),
            address: client.map(|client| client.peer.address.clone()).unwrap_or_default(),
            client_name: client.map(|client| client.status.lock().name.clone()).unwrap_or_default(),
        };
        let mut log = self.slow_log.lock();
        entry.id = log.next_id;
        log.next_id += 1;
        log.entries.push_front(entry);
        log.entries.truncate(settings.slowlog_max_len);
    }
}

fn abridge<'w>(settings: &Settings, words: impl ExactSizeIterator<Item = &'w [u8]>) -> Words {
    let (count, max_count) = (words.len(), settings.slowlog_entry_max_argc);
    let kept = if count > max_count { max_count - 1 } else { count };
    let mut abridged = Words::default();
    for word in words.take(kept) {
        match word.split_at_checked(settings.slowlog_entry_max_string_len) {
            Some((start, rest @ [_, ..])) => {
                let note = format!("... ({} more bytes)", rest.len());
                abridged.push(&[start, note.as_bytes()].concat());
            }
            _ => abridged.push(word),
        }
    }
    if kept < count {
        abridged.push(format!("... ({} more arguments)", count - kept).as_bytes());
    }
    abridged
}
