//! Cutting a master's stream into whole commands and transactions.

use std::ops::Range;

use resp_proto::{Limits, RequestError, RequestParser, Scratch};

use crate::in_sync::Notice;

/// What a master has accepted is not refused for its size.
const LIMITS: Limits = Limits { word_bytes: u32::MAX as usize, unauthenticated: false };

/// The commands at the start of some input. No transaction is cut.
#[derive(Default)]
pub struct Commands<'a> {
    /// The input that they came in, to be relayed as it is.
    pub bytes: &'a [u8],
    /// The master has asked for an acknowledgement.
    pub wants_ack: bool,
    /// It follows them, and is for [`Node::hear_notice`](crate::Node::hear_notice). More may be whole
    /// after it.
    pub notice: Option<&'a [u8]>,
    /// How much of the input they and the notice take.
    pub used: usize,
    words: Vec<&'a [u8]>,
    commands: Vec<Range<usize>>,
}

impl<'a> Commands<'a> {
    /// The words of each, `MULTI` and `EXEC` too, but not of those that only serve the link.
    pub fn iter(&self) -> impl Iterator<Item = &[&'a [u8]]> {
        self.commands.iter().map(|range| &self.words[range.clone()])
    }
}

/// Reads one link's stream, in time that is linear however it arrives.
#[derive(Default)]
pub struct StreamReader {
    parser: RequestParser,
    /// How much of the input is the start of a transaction. Nothing else is left scanned.
    scanned: usize,
    is_in_transaction: bool,
}

impl StreamReader {
    /// Gives all that is whole. The next `input` must start with the rest of this one.
    pub fn read<'a>(
        &mut self,
        input: &'a [u8],
        scratch: &'a Scratch,
    ) -> Result<Commands<'a>, RequestError> {
        let is_resumed = self.is_in_transaction;
        let found = self.scan(input, scratch)?;
        self.scanned -= found.used;
        if is_resumed { Self::default().scan(&input[..found.used], scratch) } else { Ok(found) }
    }

    fn scan<'a>(
        &mut self,
        input: &'a [u8],
        scratch: &'a Scratch,
    ) -> Result<Commands<'a>, RequestError> {
        self.parser.limits = LIMITS;
        let (mut found, mut whole) = (Commands::default(), 0);
        loop {
            let first = found.words.len();
            let Some(used) =
                self.parser.parse(&input[self.scanned..], scratch, &mut found.words)?
            else {
                found.commands.truncate(whole);
                return Ok(found);
            };
            self.scanned += used;
            let words = &found.words[first..];
            let is = |at: usize, name: &str| {
                words.get(at).is_some_and(|word| word.eq_ignore_ascii_case(name.as_bytes()))
            };
            if is(0, Notice::WORD) && !self.is_in_transaction {
                (found.notice, found.used) = (words.last().copied(), self.scanned);
                return Ok(found);
            } else if is(0, "replconf") {
                found.wants_ack |= is(1, "getack");
            } else if !words.is_empty() && !is(0, "ping") {
                self.is_in_transaction =
                    is(0, "multi") || (self.is_in_transaction && !is(0, "exec"));
                found.commands.push(first..found.words.len());
            }
            if !self.is_in_transaction {
                (found.bytes, whole) = (&input[..self.scanned], found.commands.len());
                found.used = self.scanned;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_transaction_is_cut_however_the_stream_arrives() {
        let mut wire = Vec::new();
        for command in
            "SET a 1;PING;MULTI;INCR a;INCR b;EXEC;REPLCONF GETACK *;multi;DEL a;exec".split(';')
        {
            resp_proto::write_command(&mut wire, &Vec::from_iter(command.split(' ')));
        }
        for step in 1..=wire.len() {
            let (mut reader, mut done, mut seen, mut wants_ack) =
                (StreamReader::default(), 0, Vec::new(), false);
            for end in (step..wire.len()).step_by(step).chain([wire.len()]) {
                let scratch = Scratch::default();
                let found = reader.read(&wire[done..end], &scratch).unwrap();
                seen.extend(found.iter().map(|words| words.join(&b' ')));
                assert!([0, 1, 5, 8].contains(&seen.len()));
                (done, wants_ack) = (done + found.bytes.len(), wants_ack | found.wants_ack);
            }
            assert_eq!(seen.join(&b';'), b"SET a 1;MULTI;INCR a;INCR b;EXEC;multi;DEL a;exec");
            assert!(done == wire.len() && wants_ack);
        }
    }
}
