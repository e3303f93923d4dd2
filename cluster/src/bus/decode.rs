//! Bytes to messages. Nothing is allocated for a length or a count that a peer only claims.

use bytes::{Bytes, BytesMut};
use nom::Parser;
use nom::bytes::complete::take;
use nom::error::{ErrorKind, ParseError};
use nom::number::complete::{be_u16, be_u32, be_u64};

use super::layout::{self, GossipEntry, Prefix, Sender, Update, extension, kind, mark};
use super::{Body, Claim, Extension, Flags, Gossip, Header, Message, News, Note, Publication};
use crate::node::plain_word;
use crate::{Address, Epoch, Host, LAST_EPOCH, NodeId, SlotSet};

/// More than gossip about the 65,535 nodes that a message can count. Only clients' data is longer.
const MAX_CONTROL_BYTES: usize = 8 << 20;
const MAX_NAME_BYTES: usize = 1024;

/// Why bytes are not a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// Something other than a node has connected.
    #[error("it does not start as a message of the cluster bus does")]
    Signature,
    /// The protocol's version is not 1.
    #[error("it is of version {0} of the protocol")]
    Version(u16),
    /// Its parts do not add up to its length.
    #[error("its length does not fit its contents")]
    Length,
    /// This field holds what it cannot.
    #[error("it has an invalid {0}")]
    Field(&'static str),
}

impl ParseError<&[u8]> for Malformed {
    fn from_error_kind(_: &[u8], _: ErrorKind) -> Self {
        Self::Length
    }

    fn append(_: &[u8], _: ErrorKind, other: Self) -> Self {
        other
    }
}

/// Takes the first message out of `input`, if all of it has come.
pub fn decode(input: &mut BytesMut) -> Result<Option<Message>, Malformed> {
    if !input.iter().zip(layout::SIGNATURE).all(|(&byte, expected)| byte == expected) {
        return Err(Malformed::Signature);
    }
    let Ok(prefix) = fixed::<Prefix>(&mut &input[..]) else { return Ok(None) };
    let (length, kind) = (prefix.length as usize, prefix.kind & !kind::LIGHT);
    let is_data = matches!(kind, kind::PUBLISH | kind::PUBLISH_SHARD | kind::MODULE);
    if prefix.version != layout::VERSION {
        return Err(Malformed::Version(prefix.version));
    } else if length < size_of::<Prefix>() || (length > MAX_CONTROL_BYTES && !is_data) {
        return Err(Malformed::Length);
    } else if prefix.kind != kind && !is_data {
        return Err(Malformed::Field("kind"));
    } else if input.len() < length {
        return Ok(None);
    }
    message(&prefix, &input.split_to(length).freeze()).map(Some)
}

fn message(prefix: &Prefix, bytes: &Bytes) -> Result<Message, Malformed> {
    let rest = &mut &bytes[size_of::<Prefix>()..];
    let sender = (prefix.kind & kind::LIGHT == 0).then(|| fixed::<Sender>(rest)).transpose()?;
    let extended = sender.as_ref().filter(|sender| sender.marks & mark::EXTENSIONS != 0);
    let counts = (prefix.gossip_count, extended.map_or(0, |sender| sender.extension_count));
    let body = match prefix.kind & !kind::LIGHT {
        kind::PING => Body::Ping(news(rest, counts)?),
        kind::PONG => Body::Pong(news(rest, counts)?),
        kind::MEET => Body::Meet(news(rest, counts)?),
        kind::FAIL => Body::Fail(id(&fixed(rest)?)?),
        kind @ (kind::PUBLISH | kind::PUBLISH_SHARD) => {
            let lengths = next(rest, (be_u32, be_u32))?;
            let (channel, payload) = next(rest, (take(lengths.0), take(lengths.1)))?;
            let (channel, payload) = (bytes.slice_ref(channel), bytes.slice_ref(payload));
            Body::Publish(Publication { is_sharded: kind == kind::PUBLISH_SHARD, channel, payload })
        }
        kind::VOTE_REQUEST => Body::VoteRequest,
        kind::VOTE => Body::Vote,
        kind::UPDATE => {
            let update: Update = fixed(rest)?;
            let slots = SlotSet::from_bitmap(&update.slots);
            Body::Update(Claim { owner: id(&update.owner)?, epoch: epoch(update.epoch)?, slots })
        }
        kind::START_MANUAL_FAILOVER => Body::StartManualFailover,
        kind::IN_SYNC => {
            Body::InSync(Note::parse(std::mem::take(rest)).ok_or(Malformed::Field("note"))?)
        }
        other => {
            *rest = &[];
            Body::Other(other)
        }
    };
    if !rest.is_empty() {
        return Err(Malformed::Length);
    }
    Ok(Message { header: sender.map(|sender| header(prefix, &sender)).transpose()?, body })
}

fn header(prefix: &Prefix, sender: &Sender) -> Result<Header, Malformed> {
    let Sender { tls_port, bus_port, .. } = *sender;
    Ok(Header {
        sender: id(&sender.id)?,
        address: Address { host: host(&sender.host)?, port: prefix.port, tls_port, bus_port },
        flags: Flags(sender.flags),
        master: (sender.master != [0; 40]).then(|| id(&sender.master)).transpose()?,
        current_epoch: epoch(sender.current_epoch)?,
        config_epoch: epoch(sender.config_epoch)?,
        slots: SlotSet::from_bitmap(&sender.slots),
        offset: sender.offset,
        is_up: sender.is_down == 0,
        is_paused: sender.marks & mark::PAUSED != 0,
        is_forced: sender.marks & mark::FORCED != 0,
        reads_extensions: sender.marks & mark::EXTENSIONS != 0,
        knows_records: sender.own_mark == layout::KNOWS_RECORDS,
        is_bound: sender.own_mark == layout::KNOWS_RECORDS && sender.is_bound == 1,
    })
}

fn news(rest: &mut &[u8], (gossip_count, extension_count): (u16, u16)) -> Result<News, Malformed> {
    let mut news = News::default();
    for _ in 0..gossip_count {
        let entry: GossipEntry = fixed(rest)?;
        let GossipEntry { port, tls_port, bus_port, awaited_since, answered_at, .. } = entry;
        let address = Address { host: host(&entry.host)?, port, tls_port, bus_port };
        let (id, flags) = (id(&entry.id)?, Flags(entry.flags));
        news.gossip.push(Gossip { id, address, flags, awaited_since, answered_at });
    }
    for _ in 0..extension_count {
        let (length, kind, _spare) = next(rest, (be_u32, be_u16, be_u16))?;
        let length = (length as usize).checked_sub(extension::HEAD_BYTES);
        let length = length.filter(|length| length.is_multiple_of(extension::ALIGNMENT));
        let data = &mut next(rest, take(length.ok_or(Malformed::Length)?))?;
        news.extensions.extend(match kind {
            extension::HOSTNAME => name(data).map(Extension::Hostname),
            extension::HUMAN_NAME => name(data).map(Extension::HumanName),
            extension::FORGOTTEN => {
                Some(Extension::Forgotten(id(&fixed(data)?)?, next(data, be_u64)?))
            }
            extension::SHARD => Some(Extension::Shard(id(&fixed(data)?)?)),
            _ => None,
        });
    }
    Ok(news)
}

fn next<'a, T>(
    rest: &mut &'a [u8],
    mut parser: impl Parser<&'a [u8], Output = T, Error = Malformed>,
) -> Result<T, Malformed> {
    let value;
    (*rest, value) = parser.parse(rest).map_err(|_| Malformed::Length)?;
    Ok(value)
}

fn fixed<T: bincode::Decode<()>>(rest: &mut &[u8]) -> Result<T, Malformed> {
    bincode::decode_from_std_read(rest, layout::FORMAT).map_err(|_| Malformed::Length)
}

fn id(field: &[u8; 40]) -> Result<NodeId, Malformed> {
    NodeId::parse(field).ok_or(Malformed::Field("node id"))
}

/// Leaves room to count on.
fn epoch(field: u64) -> Result<Epoch, Malformed> {
    (field <= LAST_EPOCH).then_some(field).ok_or(Malformed::Field("epoch"))
}

fn host(field: &[u8]) -> Result<Host, Malformed> {
    Host::parse(before_zero(field)).ok_or(Malformed::Field("address"))
}

/// A name that could not be saved is done without, since peers allow more in theirs.
fn name(field: &[u8]) -> Option<Box<str>> {
    plain_word(before_zero(field)).filter(|name| name.len() <= MAX_NAME_BYTES).map(Box::from)
}

fn before_zero(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}
