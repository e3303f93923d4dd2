//! The journal: the effect of every write, in one order, as commands that redo it anywhere and at
//! any time. Without a sink, nothing is encoded.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use resp_proto::{write_array_header, write_bulk, write_command};
use store_core::stream::StreamId;
use store_core::{DbIndex, Element, Key, Millis};

/// Where the journal goes.
pub trait JournalSink: Send {
    /// Takes whole commands in RESP. The writer still holds its locks, so this must be quick.
    fn append(&mut self, commands: &[u8]);
}

#[derive(Default)]
pub(crate) struct Journal {
    /// Changes only under the exclusive gate, so it holds still through a run of commands.
    is_on: AtomicBool,
    output: Mutex<Option<Output>>,
}

struct Output {
    sink: Box<dyn JournalSink>,
    db: Option<DbIndex>,
}

impl Journal {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    pub fn set_sink(&self, sink: Option<Box<dyn JournalSink>>) {
        self.is_on.store(sink.is_some(), Ordering::Relaxed);
        *self.output.lock() = sink.map(|sink| Output { sink, db: None });
    }

    /// Moves `effects` to the journal: the one step that writers on different shards share.
    #[inline]
    pub fn append(&self, effects: &mut Effects) {
        let Some((first_db, last_db)) = effects.dbs.take() else { return };
        if let Some(output) = &mut *self.output.lock() {
            if output.db.replace(last_db) != Some(first_db) {
                let mut select = Vec::new();
                write_select(&mut select, first_db);
                output.sink.append(&select);
            }
            output.sink.append(&effects.commands);
        }
        effects.commands.clear();
        effects.unit_len = 0;
    }
}

/// The effects of a run of commands, encoded outside the journal's lock.
#[derive(Default)]
pub(crate) struct Effects {
    commands: Vec<u8>,
    /// The databases of the first and the last command.
    dbs: Option<(DbIndex, DbIndex)>,
    /// Where the commands that must replay as one start, and how many they are so far.
    unit_start: usize,
    unit_len: usize,
}

impl Effects {
    /// Where to write the next `count` commands, which act on `db`.
    pub fn add(&mut self, db: DbIndex, count: usize) -> &mut Vec<u8> {
        if self.unit_len == 0 {
            self.unit_start = self.commands.len();
        }
        self.unit_len += count;
        let (_, last_db) = self.dbs.get_or_insert((db, db));
        if std::mem::replace(last_db, db) != db {
            write_select(&mut self.commands, db);
        }
        &mut self.commands
    }

    /// Puts the commands since the last call in a transaction, if they are several.
    #[inline]
    pub fn end_unit(&mut self) {
        if std::mem::take(&mut self.unit_len) > 1 {
            self.commands.splice(self.unit_start..self.unit_start, *b"*1\r\n$5\r\nMULTI\r\n");
            write_command(&mut self.commands, &["EXEC"]);
        }
    }
}

fn write_select(out: &mut Vec<u8>, db: DbIndex) {
    write_command(out, &["SELECT", itoa::Buffer::new().format(db)]);
}

/// A word of an effect. Numbers are printed only if there is a journal.
#[derive(Debug, Clone, Copy)]
pub enum EffectWord<'a> {
    Bytes(&'a [u8]),
    Int(i64),
    StreamId(StreamId),
}

pub(crate) fn write_effect<'a>(
    out: &mut Vec<u8>,
    words: impl Iterator<Item = EffectWord<'a>> + Clone,
) {
    write_array_header(out, words.clone().count());
    for word in words {
        match word {
            EffectWord::Bytes(bytes) => write_bulk(out, bytes),
            EffectWord::Int(value) => write_bulk(out, itoa::Buffer::new().format(value).as_bytes()),
            EffectWord::StreamId(id) => id.with_text(|text| write_bulk(out, text)),
        }
    }
}

impl<'a> From<&'a [u8]> for EffectWord<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a str> for EffectWord<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl<'a> From<Key<'a>> for EffectWord<'a> {
    fn from(key: Key<'a>) -> Self {
        Self::Bytes(key.name())
    }
}

impl<'a> From<Element<'a>> for EffectWord<'a> {
    fn from(element: Element<'a>) -> Self {
        match element {
            Element::Bytes(bytes) => Self::Bytes(bytes),
            Element::Int(value) => Self::Int(value),
        }
    }
}

impl From<i64> for EffectWord<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<StreamId> for EffectWord<'_> {
    fn from(id: StreamId) -> Self {
        Self::StreamId(id)
    }
}

impl From<Millis> for EffectWord<'_> {
    fn from(time: Millis) -> Self {
        Self::Int(time.0)
    }
}

/// The words of an effect, from anything that converts: `effect!["PEXPIREAT", key, deadline]`.
#[macro_export]
macro_rules! effect {
    ($($word:expr),+ $(,)?) => { [$($crate::EffectWord::from($word)),+] };
}
