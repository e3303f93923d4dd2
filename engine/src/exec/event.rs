//! What happened to a key.

/// The kind of a change, under the name that Redis's keyspace notifications give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    // Any key.
    Del,
    Expire,
    Expired,
    Persist,
    RenameFrom,
    RenameTo,
    MoveFrom,
    MoveTo,
    CopyTo,
    Restore,
    /// Only the way a value is stored changed, of which Redis notifies no one.
    Unannounced,
    // Any change to a Bloom or cuckoo filter, for which Redis has no notification.
    Filter,
    // Strings.
    SetBit,
    PfAdd,
    Set,
    SetRange,
    Append,
    IncrBy,
    IncrByFloat,
    // Hashes.
    HSet,
    HDel,
    HIncrBy,
    HIncrByFloat,
    HExpire,
    HExpired,
    HPersist,
    // Streams.
    XAdd,
    XTrim,
    XDel,
    XSetId,
    XGroupCreate,
    XGroupSetId,
    XGroupDestroy,
    XGroupCreateConsumer,
    XGroupDelConsumer,
    /// A change to what is pending or to idempotent ids, of which Redis notifies nobody.
    XBookkeeping,
    // Lists.
    LPush,
    RPush,
    LPop,
    RPop,
    LSet,
    LInsert,
    LRem,
    LTrim,
    SortStore,
    // Sorted sets.
    ZAdd,
    ZIncr,
    ZRem,
    ZRemRangeByRank,
    ZRemRangeByScore,
    ZRemRangeByLex,
    ZPopMin,
    ZPopMax,
    ZRangeStore,
    ZUnionStore,
    ZInterStore,
    ZDiffStore,
    GeoRadiusStore,
    GeoSearchStore,
    // Sets.
    SAdd,
    SRem,
    SPop,
    SInterStore,
    SUnionStore,
    SDiffStore,
}

impl Event {
    /// Whether it trips `WATCH`. In Redis, a stream's groups and counters are not its value.
    pub(crate) fn changes_value(self) -> bool {
        !matches!(
            self,
            Self::XSetId
                | Self::XGroupCreate
                | Self::XGroupSetId
                | Self::XGroupDestroy
                | Self::XGroupCreateConsumer
                | Self::XGroupDelConsumer
                | Self::XBookkeeping
        )
    }
}
