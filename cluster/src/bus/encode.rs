//! Messages to bytes.

use bytes::BufMut;

use super::layout::{self, GossipEntry, HostField, Prefix, Sender, Update, extension, kind, mark};
use super::{Body, Extension, Gossip, Header, Message};
use crate::Host;

impl Message {
    /// How many bytes [`Self::encode`] gives.
    pub fn encoded_len(&self) -> usize {
        let body = match &self.body {
            Body::Ping(news) | Body::Pong(news) | Body::Meet(news) => {
                let extensions: usize = news.extensions.iter().map(extension_len).sum();
                news.gossip.len() * size_of::<GossipEntry>() + extensions
            }
            Body::Fail(id) => id.0.len(),
            Body::Publish(it) => 2 * size_of::<u32>() + it.channel.len() + it.payload.len(),
            Body::InSync(note) => note.to_string().len(),
            Body::Update(_) => size_of::<Update>(),
            Body::VoteRequest | Body::Vote | Body::StartManualFailover | Body::Other(_) => 0,
        };
        size_of::<Prefix>() + self.header.as_ref().map_or(0, |_| size_of::<Sender>()) + body
    }

    /// The bytes to send.
    pub fn encode(&self) -> Vec<u8> {
        let (length, news) = (self.encoded_len(), self.body.news());
        let mut out = Vec::with_capacity(length);
        let prefix = Prefix {
            signature: layout::SIGNATURE,
            length: length as u32,
            version: layout::VERSION,
            port: self.header.as_ref().map_or(0, |header| header.address.port),
            kind: self.body.kind() | if self.header.is_some() { 0 } else { kind::LIGHT },
            gossip_count: news.map_or(0, |news| news.gossip.len() as u16),
        };
        put(&mut out, prefix);
        if let Some(header) = &self.header {
            put(&mut out, sender(header, news.map_or(0, |news| news.extensions.len() as u16)));
        }
        match &self.body {
            Body::Ping(news) | Body::Pong(news) | Body::Meet(news) => {
                news.gossip.iter().for_each(|gossip| put(&mut out, gossip_entry(gossip)));
                news.extensions.iter().for_each(|extension| put_extension(&mut out, extension));
            }
            Body::Fail(id) => out.put_slice(&id.0),
            Body::Publish(publication) => {
                let parts = [&publication.channel, &publication.payload];
                parts.iter().for_each(|part| out.put_u32(part.len() as u32));
                parts.iter().for_each(|part| out.put_slice(part));
            }
            Body::InSync(note) => out.put_slice(note.to_string().as_bytes()),
            Body::Update(claim) => {
                let slots = claim.slots.to_bitmap();
                put(&mut out, Update { epoch: claim.epoch, owner: claim.owner.0, slots });
            }
            Body::VoteRequest | Body::Vote | Body::StartManualFailover | Body::Other(_) => {}
        }
        out
    }
}

fn put(out: &mut Vec<u8>, part: impl bincode::Encode) {
    bincode::encode_into_std_write(part, out, layout::FORMAT).expect("a Vec takes any write");
}

fn sender(header: &Header, extension_count: u16) -> Sender {
    Sender {
        current_epoch: header.current_epoch,
        config_epoch: header.config_epoch,
        offset: header.offset,
        id: header.sender.0,
        slots: header.slots.to_bitmap(),
        master: header.master.map_or([0; 40], |master| master.0),
        host: host_field(header.address.host),
        extension_count,
        spare: [0; _],
        tls_port: header.address.tls_port,
        bus_port: header.address.bus_port,
        flags: header.flags.0,
        is_down: u8::from(!header.is_up),
        marks: (u8::from(header.is_paused) * mark::PAUSED)
            | (u8::from(header.is_forced) * mark::FORCED)
            | (u8::from(header.reads_extensions) * mark::EXTENSIONS),
        is_bound: u8::from(header.is_bound),
        own_mark: u8::from(header.knows_records) * layout::KNOWS_RECORDS,
    }
}

fn gossip_entry(gossip: &Gossip) -> GossipEntry {
    GossipEntry {
        id: gossip.id.0,
        awaited_since: gossip.awaited_since,
        answered_at: gossip.answered_at,
        host: host_field(gossip.address.host),
        port: gossip.address.port,
        bus_port: gossip.address.bus_port,
        flags: gossip.flags.0,
        tls_port: gossip.address.tls_port,
        spare: 0,
    }
}

fn host_field(host: Host) -> HostField {
    let (mut field, text) = ([0; _], host.as_str().as_bytes());
    field[..text.len()].copy_from_slice(text);
    field
}

fn extension_len(extension: &Extension) -> usize {
    let data = match extension {
        // Text ends with a zero.
        Extension::Hostname(text) | Extension::HumanName(text) => text.len() + 1,
        Extension::Forgotten(id, seconds) => id.0.len() + size_of_val(seconds),
        Extension::Shard(id) => id.0.len(),
    };
    extension::HEAD_BYTES + data.next_multiple_of(extension::ALIGNMENT)
}

fn put_extension(out: &mut Vec<u8>, extension: &Extension) {
    let (start, length) = (out.len(), extension_len(extension));
    let (kind, data) = match extension {
        Extension::Hostname(text) => (extension::HOSTNAME, text.as_bytes()),
        Extension::HumanName(text) => (extension::HUMAN_NAME, text.as_bytes()),
        Extension::Forgotten(id, _) => (extension::FORGOTTEN, &id.0[..]),
        Extension::Shard(id) => (extension::SHARD, &id.0[..]),
    };
    put(out, (length as u32, kind, 0u16));
    out.put_slice(data);
    if let Extension::Forgotten(_, seconds) = extension {
        out.put_u64(*seconds);
    }
    out.resize(start + length, 0);
}
