//! What a would-be replica tells its master: `REPLCONF`, and then `SYNC` or `PSYNC`.

use resp_proto::parse_int;

use crate::refusal::integer;
use crate::{Refusal, ReplId};

const MAX_HOST_BYTES: usize = 255;

/// How a replica asks for the stream.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Request {
    /// By `SYNC`. It learns no offset, and acknowledges nothing.
    #[default]
    Legacy,
    /// By `PSYNC`, with nothing to go on from.
    Fresh,
    /// By `PSYNC`, having that many bytes of that stream.
    Resume(ReplId, u64),
}

impl Request {
    /// From the arguments of `PSYNC`, whose offset is that of the first byte wanted, counting from 1.
    pub fn psync(id: &[u8], offset: &[u8]) -> Result<Self, Refusal> {
        Ok(match (ReplId::parse(id), integer(offset)?) {
            (Some(id), first @ 1..) => Self::Resume(id, first as u64 - 1),
            _ => Self::Fresh,
        })
    }
}

/// What a snapshot is to hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Contents {
    /// Keys and function libraries.
    #[default]
    Everything,
    /// Function libraries alone.
    Functions,
    /// Neither, for a tool that only wants the stream.
    Nothing,
}

/// All that a connection has said of itself.
#[derive(Debug, Clone, Default)]
pub struct Handshake {
    /// Its `SYNC` or `PSYNC`.
    pub request: Request,
    /// What it wants in the snapshot.
    pub contents: Contents,
    /// It wants no stream after the snapshot.
    pub is_snapshot_only: bool,
    is_cinnabar: bool,
    has_valkey_9_version: bool,
    pub(crate) host: Option<String>,
    pub(crate) port: u16,
    pub(crate) reads_marks: bool,
    pub(crate) follows_renames: bool,
    pub(crate) reads_notices: bool,
    /// It has had a promise from the server at this address.
    pub(crate) is_witness: bool,
}

impl Handshake {
    /// Whether it is a Valkey that has deadlines of hash fields, in a form of its own.
    pub fn is_valkey_9(&self) -> bool {
        self.has_valkey_9_version && !self.is_cinnabar
    }

    /// Takes the arguments of a `REPLCONF`, and says whether it is one that gets a reply.
    pub fn configure(&mut self, arguments: &[&[u8]]) -> Result<bool, Refusal> {
        let (pairs, []) = arguments.as_chunks() else { return Err(Refusal::Syntax) };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for &[option, value] in pairs {
            match &option.to_ascii_lowercase()[..] {
                b"listening-port" => self.port = integer(value)?.try_into().unwrap_or(0),
                b"ip-address" if value.len() > MAX_HOST_BYTES => {
                    return Err(Refusal::LongAddress(value.len()));
                }
                b"ip-address" => self.host = Some(text(value)),
                b"capa" => {
                    self.reads_marks |= value.eq_ignore_ascii_case(b"eof");
                    self.is_cinnabar |= value.eq_ignore_ascii_case(b"cinnabar");
                    self.follows_renames |= value.eq_ignore_ascii_case(b"psync2");
                    self.reads_notices |= value.eq_ignore_ascii_case(b"in-sync");
                    self.is_witness |= value.eq_ignore_ascii_case(b"in-sync-witness");
                }
                b"rdb-only" => self.is_snapshot_only = switch(value)?,
                b"rdb-filter-only" => {
                    self.contents = Contents::Nothing;
                    for filter in value.split(|&byte| byte == b' ').filter(|it| !it.is_empty()) {
                        if !filter.eq_ignore_ascii_case(b"functions") {
                            return Err(Refusal::UnknownFilter(text(filter)));
                        }
                        self.contents = Contents::Functions;
                    }
                }
                // These only allow a shortcut.
                b"rdb-no-compress" | b"rdb-no-checksum" => _ = switch(value)?,
                b"version" => {
                    let major = value.split(|&byte| byte == b'.').next().and_then(parse_int);
                    self.has_valkey_9_version = major >= Some(9);
                }
                b"ack" | b"getack" => return Ok(false),
                _ => return Err(Refusal::UnknownOption(text(option))),
            }
        }
        Ok(true)
    }
}

fn switch(value: &[u8]) -> Result<bool, Refusal> {
    match integer(value)? {
        number @ 0..=1 => Ok(number == 1),
        _ => Err(Refusal::NotSwitch),
    }
}
