//! The effects of a run of commands, encoded outside the journal's lock.

use std::cell::Cell;

use resp_proto::{write_array_header, write_bulk, write_command};
use smallvec::SmallVec;
use store_core::stream::StreamId;
use store_core::{DbIndex, Element, Key, Millis};

use super::Destinations;

const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
/// A buffer that a large value has stretched past this is not kept.
const KEPT_BYTES: usize = 64 * 1024;

thread_local! {
    /// The buffer of the last run on this thread, so that the next allocates nothing.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Where commands go, and in which database if that matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub to: Destinations,
    pub db: Option<DbIndex>,
}

#[derive(Default)]
pub struct Effects {
    commands: Vec<u8>,
    /// The places in `commands` where the route changes. The first is 0.
    routes: SmallVec<[(usize, Route); 2]>,
    /// Where the commands that must replay as one start, and how many they are so far.
    unit_start: usize,
    unit_len: usize,
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    /// Where to write the next `count` commands, which act on `db`.
    #[inline]
    pub fn add(&mut self, to: Destinations, db: DbIndex, count: usize) -> &mut Vec<u8> {
        if self.unit_len == 0 {
            self.unit_start = self.commands.len();
        }
        self.unit_len += count;
        let route = Route { to, db: Some(db) };
        if self.routes.last().is_none_or(|&(_, last)| last != route) {
            self.change_route(route);
        }
        &mut self.commands
    }

    fn change_route(&mut self, route: Route) {
        if self.is_empty() {
            self.commands = SPARE.take();
        }
        self.routes.push((self.commands.len(), route));
    }

    /// Puts the commands since the last call in a transaction, if they are several.
    #[inline]
    pub fn end_unit(&mut self) {
        if std::mem::take(&mut self.unit_len) > 1 {
            self.wrap_unit();
        }
    }

    fn wrap_unit(&mut self) {
        let start = self.unit_start;
        let later = self.routes.partition_point(|&(at, _)| at <= start);
        let first = self.routes[later - 1].1;
        let mut wrapper = Route { to: first.to, db: None };
        for (at, route) in &mut self.routes[later..] {
            *at += MULTI.len();
            wrapper.to = wrapper.to | route.to;
        }
        self.routes.insert_from_slice(later, &[(start, wrapper), (start + MULTI.len(), first)]);
        self.commands.splice(start..start, MULTI.iter().copied());
        self.change_route(wrapper);
        write_command(&mut self.commands, &["EXEC"]);
    }

    /// Hands over the commands, a route at a time, and forgets them.
    #[inline]
    pub fn drain(&mut self, mut each: impl FnMut(Route, &[u8])) {
        for (index, &(start, route)) in self.routes.iter().enumerate() {
            let end = self.routes.get(index + 1).map_or(self.commands.len(), |&(at, _)| at);
            if start < end {
                each(route, &self.commands[start..end]);
            }
        }
        self.routes.clear();
        self.unit_len = 0;
        let mut buffer = std::mem::take(&mut self.commands);
        if buffer.capacity() <= KEPT_BYTES {
            buffer.clear();
            SPARE.set(buffer);
        }
    }
}

/// A word of an effect. Numbers are printed only if there is a journal.
#[derive(Debug, Clone, Copy)]
pub enum EffectWord<'a> {
    /// As it stands.
    Bytes(&'a [u8]),
    /// In decimal.
    Int(i64),
    /// As its two numbers, with a dash between them.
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
