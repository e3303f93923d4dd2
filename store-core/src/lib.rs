#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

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
pub mod short;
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
pub use list::{ChunkedList, End, List, ListBuilder, ListIter, ListLimits, ListMut, ListRun};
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
