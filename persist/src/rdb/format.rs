//! The numbers that the format gives to its versions, records and types of value.

use store_core::stream::{Stream, TokenLimits};
use store_core::{Collection, Entry, Members, Millis, Object, Stamp, Tracking, Value};

use super::error::{Fault, Result};

pub const HEADER_BYTES: usize = 9;

/// The limits on idempotent ids that Redis gives a stream by default, and so need not be written.
pub const USUAL_TOKEN_LIMITS: TokenLimits = TokenLimits { seconds: 100, tokens: 100 };

/// Redis keeps a field's deadline in 48 bits.
pub const MAX_FIELD_DEADLINE: i64 = (1 << 48) - 1;

/// A version of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u16);

impl Version {
    /// The oldest that is written: that of Redis 7.2 and Valkey 8.
    pub const BASE: Self = Self(11);
    /// Adds deadlines of hash fields (Redis 7.4).
    pub const FIELD_DEADLINES: Self = Self(12);
    /// Adds idempotent ids of streams (Redis 8.6).
    pub const IDEMPOTENT_IDS: Self = Self(13);
    /// Adds stream entries that were handed back by `XNACK` (Redis 8.8). It holds every entry.
    pub const NEWEST: Self = Self(14);
    /// That of Valkey 9. It holds what [`Self::FIELD_DEADLINES`] does, which Valkey cannot read.
    pub const VALKEY: Self = Self(80);

    /// The oldest version that can hold `entry`.
    #[inline]
    pub fn needed_by(entry: &Entry) -> Self {
        match entry.value() {
            Value::Object(Object::Stream(stream)) => Self::needed_by_stream(stream),
            _ if entry.field_deadline().is_some() => Self::FIELD_DEADLINES,
            _ => Self::BASE,
        }
    }

    /// The oldest version that can hold a huge `collection` of a snapshot.
    pub fn needed_by_collection(collection: &Collection) -> Self {
        match &collection.members {
            Members::Hash(fields) if fields.table().earliest().is_some() => Self::FIELD_DEADLINES,
            _ => Self::BASE,
        }
    }

    /// Its number.
    pub fn number(self) -> u16 {
        self.0
    }

    pub(super) fn needed_by_stream(stream: &Stream) -> Self {
        if stream.groups.iter().any(|(_, group)| group.handed_back_count() > 0) {
            Self::NEWEST
        } else if stream.producers.is_used() || stream.producers.limits() != USUAL_TOKEN_LIMITS {
            Self::IDEMPOTENT_IDS
        } else {
            Self::BASE
        }
    }

    pub(super) fn new(number: u16) -> Result<Self> {
        let is_known = number <= Self::NEWEST.0 || number == Self::VALKEY.0;
        if is_known { Ok(Self(number)) } else { Err(Fault::Version(number)) }
    }

    pub(super) fn of_header(header: &[u8]) -> Result<Self> {
        let digits = digits_of(header).filter(|digits| digits.iter().all(u8::is_ascii_digit));
        let add = |number: u16, digit: &u8| number * 10 + u16::from(digit - b'0');
        match digits.ok_or(Fault::NotRdb)?.iter().fold(0, add) {
            0 => Err(Fault::Version(0)),
            number => Self::new(number),
        }
    }

    pub(super) fn has_checksum(self) -> bool {
        self.0 >= 5
    }
}

/// Whether a file that starts with these bytes claims to be an RDB file. Six are enough to tell.
pub fn has_signature(start: &[u8]) -> bool {
    digits_of(start).is_some()
}

fn digits_of(header: &[u8]) -> Option<&[u8]> {
    header.strip_prefix(b"REDIS").or_else(|| header.strip_prefix(b"VALKEY"))
}

/// What a file says of how a key has been used, for eviction to go on from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// It was last used this many seconds ago.
    IdleSeconds(u64),
    /// Its logarithmic count of uses.
    Frequency(u8),
}

impl Usage {
    /// What `stamp` says at `now`.
    #[inline]
    pub fn of(stamp: Stamp, tracking: Tracking, now: Millis) -> Self {
        match tracking {
            Tracking::Frequency(counter) => Self::Frequency(counter.read(stamp, now)),
            _ => Self::IdleSeconds(stamp.idle_seconds(now).into()),
        }
    }

    /// The stamp of a key that arrives with `usage`. It is new if that is not what is tracked.
    #[inline]
    pub fn stamp(usage: Option<Self>, tracking: Tracking, now: Millis) -> Stamp {
        match (usage, tracking) {
            (Some(Self::Frequency(count)), Tracking::Frequency(_)) => Stamp::counting(count, now),
            (Some(Self::IdleSeconds(_)), Tracking::Frequency(_)) => tracking.new_stamp(now),
            (Some(Self::IdleSeconds(seconds)), _) => Stamp::idle_for(seconds, now),
            _ => tracking.new_stamp(now),
        }
    }
}

/// First bytes of what is not a key and its value.
pub mod opcode {
    /// A module's note on the next key; in Valkey, a slot that is being imported.
    pub const KEY_META: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const LIBRARY: u8 = 245;
    pub const DRAFT_LIBRARY: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const DB_SIZES: u8 = 251;
    pub const DEADLINE_MS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// First bytes of a length, or of a string that is not stored as it is.
pub mod prefix {
    pub const LENGTH_14: u8 = 0x40;
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INT_8: u8 = 0xc0;
    pub const INT_16: u8 = 0xc1;
    pub const INT_32: u8 = 0xc2;
    pub const LZF: u8 = 0xc3;
}

/// Types of value, each in one encoding. "Draft" ones come from release candidates.
pub mod kind {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const DRAFT_MODULE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM_1: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_OF_NODES: u8 = 18;
    /// Adds the counts from which a group's lag follows.
    pub const STREAM_2: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    /// Adds when each consumer was last active.
    pub const STREAM_3: u8 = 21;
    /// Valkey gave this number to another layout.
    pub const DRAFT_TIMED_HASH: u8 = 22;
    pub const DRAFT_TIMED_HASH_LISTPACK: u8 = 23;
    pub const TIMED_HASH: u8 = 24;
    pub const TIMED_HASH_LISTPACK: u8 = 25;
    /// Adds idempotent ids.
    pub const STREAM_4: u8 = 26;
    /// Adds the entries that were handed back.
    pub const STREAM_5: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// What a node of a [`kind::LIST_OF_NODES`] is.
pub mod node {
    pub const ONE_ELEMENT: u64 = 1;
    pub const LISTPACK: u64 = 2;
}

/// Flags of an entry in a stream's listpack.
pub mod stream_flag {
    pub const DELETED: i64 = 1;
    pub const SHARES_NAMES: i64 = 2;
}

/// A module's value is an id, and then tagged items.
pub mod module {
    pub const END: u64 = 0;
    pub const SIGNED: u64 = 1;
    pub const UNSIGNED: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const STRING: u64 = 5;

    pub const BLOOM: u64 = id(b"MBbloom--", 4);
    pub const CUCKOO: u64 = id(b"MBbloomCF", 4);

    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const VERSION_BITS: u32 = 10;

    /// An id is nine letters of six bits, and the version of the value's layout.
    const fn id(name: &[u8; 9], version: u64) -> u64 {
        let (mut id, mut at) = (0, 0);
        while at < name.len() {
            let mut letter = 0;
            while LETTERS[letter] != name[at] {
                letter += 1;
            }
            (id, at) = (id << 6 | letter as u64, at + 1);
        }
        id << VERSION_BITS | version
    }

    /// The name and the version in an id, for a message.
    pub fn describe(id: u64) -> String {
        let letter = |nth: u32| char::from(LETTERS[(id >> (VERSION_BITS + 6 * nth)) as usize % 64]);
        let name: String = (0..9).rev().map(letter).collect();
        format!("the module type \"{name}\" (version {})", id % (1 << VERSION_BITS))
    }
}
