//! What happened to a key.

/// The kind of a change, under the name that Redis's keyspace notifications give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "most are only that name")]
pub enum Event {
    // Any key.
    Del,
    Expire,
    Expired,
    Evicted,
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
    /// `MSETEX` announces a value's deadline first, with this,
    ExpireBeforeSet,
    /// and then the value.
    SetAfterExpire,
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
    /// The letter of its class in `notify-keyspace-events`, and its name, if it is published.
    pub(crate) fn notification(self) -> Option<(u8, &'static str)> {
        Some(match self {
            Self::Del => (b'g', "del"),
            Self::Expire | Self::ExpireBeforeSet => (b'g', "expire"),
            Self::Persist => (b'g', "persist"),
            Self::RenameFrom => (b'g', "rename_from"),
            Self::RenameTo => (b'g', "rename_to"),
            Self::MoveFrom => (b'g', "move_from"),
            Self::MoveTo => (b'g', "move_to"),
            Self::CopyTo => (b'g', "copy_to"),
            Self::Restore => (b'g', "restore"),
            Self::Expired => (b'x', "expired"),
            Self::Evicted => (b'e', "evicted"),
            Self::SetBit => (b'$', "setbit"),
            Self::PfAdd => (b'$', "pfadd"),
            Self::Set | Self::SetAfterExpire => (b'$', "set"),
            Self::SetRange => (b'$', "setrange"),
            Self::Append => (b'$', "append"),
            Self::IncrBy => (b'$', "incrby"),
            Self::IncrByFloat => (b'$', "incrbyfloat"),
            Self::HSet => (b'h', "hset"),
            Self::HDel => (b'h', "hdel"),
            Self::HIncrBy => (b'h', "hincrby"),
            Self::HIncrByFloat => (b'h', "hincrbyfloat"),
            Self::HExpire => (b'h', "hexpire"),
            Self::HExpired => (b'h', "hexpired"),
            Self::HPersist => (b'h', "hpersist"),
            Self::XAdd => (b't', "xadd"),
            Self::XTrim => (b't', "xtrim"),
            Self::XDel => (b't', "xdel"),
            Self::XSetId => (b't', "xsetid"),
            Self::XGroupCreate => (b't', "xgroup-create"),
            Self::XGroupSetId => (b't', "xgroup-setid"),
            Self::XGroupDestroy => (b't', "xgroup-destroy"),
            Self::XGroupCreateConsumer => (b't', "xgroup-createconsumer"),
            Self::XGroupDelConsumer => (b't', "xgroup-delconsumer"),
            Self::LPush => (b'l', "lpush"),
            Self::RPush => (b'l', "rpush"),
            Self::LPop => (b'l', "lpop"),
            Self::RPop => (b'l', "rpop"),
            Self::LSet => (b'l', "lset"),
            Self::LInsert => (b'l', "linsert"),
            Self::LRem => (b'l', "lrem"),
            Self::LTrim => (b'l', "ltrim"),
            Self::SortStore => (b'l', "sortstore"),
            Self::ZAdd => (b'z', "zadd"),
            Self::ZIncr => (b'z', "zincr"),
            Self::ZRem => (b'z', "zrem"),
            Self::ZRemRangeByRank => (b'z', "zremrangebyrank"),
            Self::ZRemRangeByScore => (b'z', "zremrangebyscore"),
            Self::ZRemRangeByLex => (b'z', "zremrangebylex"),
            Self::ZPopMin => (b'z', "zpopmin"),
            Self::ZPopMax => (b'z', "zpopmax"),
            Self::ZRangeStore => (b'z', "zrangestore"),
            Self::ZUnionStore => (b'z', "zunionstore"),
            Self::ZInterStore => (b'z', "zinterstore"),
            Self::ZDiffStore => (b'z', "zdiffstore"),
            Self::GeoRadiusStore => (b'z', "georadiusstore"),
            Self::GeoSearchStore => (b'z', "geosearchstore"),
            Self::SAdd => (b's', "sadd"),
            Self::SRem => (b's', "srem"),
            Self::SPop => (b's', "spop"),
            Self::SInterStore => (b's', "sinterstore"),
            Self::SUnionStore => (b's', "sunionstore"),
            Self::SDiffStore => (b's', "sdiffstore"),
            Self::Unannounced | Self::Filter | Self::XBookkeeping => return None,
        })
    }

    /// Whether the running command did it, rather than came upon it.
    pub(crate) fn is_by_client(self) -> bool {
        !matches!(self, Self::Expired | Self::HExpired | Self::Evicted)
    }

    pub(crate) fn removes_key(self) -> bool {
        matches!(
            self,
            Self::Del | Self::Expired | Self::Evicted | Self::RenameFrom | Self::MoveFrom
        )
    }

    /// Whether a whole key took the place of any that was there, and so counts as new regardless.
    pub(crate) fn puts_key_in_place(self) -> bool {
        matches!(self, Self::RenameTo | Self::MoveTo | Self::CopyTo | Self::Restore)
    }

    /// Whether any old value is gone, rather than changed.
    pub(crate) fn replaces_value(self) -> bool {
        use Event::*;
        self.puts_key_in_place()
            || matches!(
                self,
                Set | ExpireBeforeSet | SortStore | SInterStore | SUnionStore | SDiffStore
            )
            || matches!(self, ZRangeStore | ZUnionStore | ZInterStore | ZDiffStore)
            || matches!(self, GeoRadiusStore | GeoSearchStore)
    }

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
