//! Cinnabar's data: compact entries, in tables that grow a segment at a time, in a keyspace that
//! is sharded so that many threads can work in it.
//!
//! It knows nothing of RESP, files or the clock: the caller says what time it is.
//!
//! ```
//! use store_core::{Keyspace, Millis};
//!
//! let keyspace = Keyspace::new(64);
//! let key = keyspace.key(b"session:1");
//!
//! let mut access = keyspace.access();
//! access.lock(&[key]);
//! access.set_now(Millis(1_000));
//! access.slot(0, key).set_string(b"alice", Some(Millis(2_000)));
//! assert_eq!(access.slot(0, key).string()?.as_deref(), Some(&b"alice"[..]));
//!
//! access.set_now(Millis(2_001));
//! assert!(access.slot(0, key).entry().is_none());
//! # Ok::<(), store_core::WrongType>(())
//! ```

#![warn(missing_docs)]

pub mod bitmap;
mod build;
pub mod defrag;
mod entry;
mod filter;
pub mod geo;
mod hash;
pub mod hyperloglog;
mod keyspace;
mod linear;
mod list;
mod murmur;
mod pack;
mod prefetch;
mod records;
mod set;
mod sharing;
mod simd;
mod size_class;
mod snapshot;
mod sorted_set;
pub mod stream;
mod string;
mod table;
mod time;
mod tracking;
mod value;

pub use build::{NewValue, Repeated};
pub use entry::Entry;
pub use filter::{Bloom, BloomLayer, Cuckoo, CuckooShape, Filter, FilterError};
pub use hash::{
    ExpiredFields, Field, FieldDeadline, HashBuilder, HashLimits, HashMut, HashRef, HashStage,
    Reach,
};
pub use keyspace::{
    Access, Arrivals, Cursor, DbIndex, DbSize, Flushed, Key, Keyspace, Reclaimer, ShardArrivals,
    ShardId, Slot, SlotOf, eviction,
};
pub use list::{ChunkedList, End, List, ListBuilder, ListIter, ListLimits, ListMut};
pub use pack::{Element, Elements};
pub use records::{Place, Record, RecordTable};
pub use set::{Combination, NewSet, Set, SetBuilder, SetEncoding, SetLimits, SetMut};
pub use snapshot::{Collection, Members, Pace, Records, Saved, ScoredMembers, Snapshot};
pub use sorted_set::{
    LargeSortedSet, NewSortedSet, Scored, SortedSet, SortedSetBuilder, SortedSetIter,
    SortedSetLimits, SortedSetMut, compare_scored, sort_scored,
};
pub use string::Str;
pub use table::{Expired, LengthClass};
pub use time::{Millis, Stamp};
pub use tracking::{Counter, Tracking};
pub use value::{Object, Packing, Type, Value, ValueMut, WrongType};
