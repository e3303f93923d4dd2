//! The parts of a message that have a fixed size, field by field as they are sent.

use bincode::config::{self, BigEndian, Configuration, Fixint};
use bincode::{Decode, Encode};

pub const FORMAT: Configuration<BigEndian, Fixint> =
    config::standard().with_big_endian().with_fixed_int_encoding();

pub const SIGNATURE: [u8; 4] = *b"RCmb";
pub const VERSION: u16 = 1;

pub mod kind {
    pub const PING: u16 = 0;
    pub const PONG: u16 = 1;
    pub const MEET: u16 = 2;
    pub const FAIL: u16 = 3;
    pub const PUBLISH: u16 = 4;
    pub const VOTE_REQUEST: u16 = 5;
    pub const VOTE: u16 = 6;
    pub const UPDATE: u16 = 7;
    pub const START_MANUAL_FAILOVER: u16 = 8;
    pub const MODULE: u16 = 9;
    pub const PUBLISH_SHARD: u16 = 10;
    /// Ours, and far from the numbers that others will take next.
    pub const IN_SYNC: u16 = 0x4349;
    /// Added to the kind of a message that has no [`Sender`](super::Sender).
    pub const LIGHT: u16 = 0x8000;
}

pub mod extension {
    pub const HOSTNAME: u16 = 0;
    pub const HUMAN_NAME: u16 = 1;
    pub const FORGOTTEN: u16 = 2;
    pub const SHARD: u16 = 3;
    /// An extension starts with its whole length (4 bytes), its kind (2) and two spare bytes.
    pub const HEAD_BYTES: usize = 8;
    pub const ALIGNMENT: usize = 8;
}

/// The bits of [`Sender::marks`].
pub mod mark {
    pub const PAUSED: u8 = 1;
    pub const FORCED: u8 = 2;
    pub const EXTENSIONS: u8 = 4;
}

/// In the last byte of the marks, which others leave empty.
pub const KNOWS_RECORDS: u8 = 0xc1;

/// Text that is padded with zeros.
pub type HostField = [u8; 46];

/// How every message starts.
#[derive(Encode, Decode)]
pub struct Prefix {
    pub signature: [u8; 4],
    pub length: u32,
    pub version: u16,
    pub port: u16,
    pub kind: u16,
    pub gossip_count: u16,
}

#[derive(Encode, Decode)]
pub struct Sender {
    pub current_epoch: u64,
    pub config_epoch: u64,
    pub offset: u64,
    pub id: [u8; 40],
    pub slots: [u8; 2048],
    /// Zeros for a master.
    pub master: [u8; 40],
    pub host: HostField,
    pub extension_count: u16,
    pub spare: [u8; 30],
    pub tls_port: u16,
    pub bus_port: u16,
    pub flags: u16,
    pub is_down: u8,
    pub marks: u8,
    /// 1 or 0, if `own_mark` is ours.
    pub is_bound: u8,
    pub own_mark: u8,
}

#[derive(Encode, Decode)]
pub struct GossipEntry {
    pub id: [u8; 40],
    pub awaited_since: u32,
    pub answered_at: u32,
    pub host: HostField,
    pub port: u16,
    pub bus_port: u16,
    pub flags: u16,
    pub tls_port: u16,
    pub spare: u16,
}

#[derive(Encode, Decode)]
pub struct Update {
    pub epoch: u64,
    pub owner: [u8; 40],
    pub slots: [u8; 2048],
}

// No field leaves a gap, so each of these is as large in memory as on the wire.
const _: () = assert!(size_of::<Prefix>() == 16 && size_of::<Sender>() == 2240);
const _: () = assert!(size_of::<GossipEntry>() == 104 && size_of::<Update>() == 2096);
