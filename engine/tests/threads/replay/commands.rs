//! Every write command, by type. [`super::Draw::expand`] fills in the words in lower case.

pub const TYPES: &[(&str, &[&str])] = &[
    ("strings", STRINGS),
    ("bitmaps", BITMAPS),
    ("HyperLogLogs", HYPERLOGLOGS),
    ("hashes", HASHES),
    ("lists", LISTS),
    ("sets", SETS),
    ("sorted sets", SORTED_SETS),
    ("geo", GEO),
    ("streams", STREAMS),
    ("Bloom filters", BLOOM_FILTERS),
    ("cuckoo filters", CUCKOO_FILTERS),
];

/// For keys of any type.
pub const KEYS: &[&str] = &[
    "DEL key key",
    "UNLINK key",
    "RENAME key key",
    "RENAMENX key key",
    "COPY key key",
    "COPY key key DB db REPLACE",
    "MOVE key db",
    "EXPIRE key seconds condition",
    "PEXPIRE key ms condition",
    "EXPIREAT key unix-seconds condition",
    "PEXPIREAT key unix-ms condition",
    "PERSIST key",
    "SELECT db",
];

/// These are rarer, so that a wrong effect is seldom wiped out before it is seen.
pub const SWEEPING: &[&str] = &["SWAPDB db db", "FLUSHDB", "FLUSHALL ASYNC"];

const STRINGS: &[&str] = &[
    "SET key value",
    "SET key value expiry",
    "SET key value NX expiry",
    "SET key value XX GET KEEPTTL",
    "SET key value IFNE value expiry",
    "SETNX key value",
    "SETEX key seconds value",
    "PSETEX key ms value",
    "GETSET key value",
    "GET key",
    "GETDEL key",
    "GETEX key expiry",
    "GETEX key PERSIST",
    "MSET key value key value",
    "MSETNX key value key value",
    "MSETEX 2 key value key value expiry",
    "MSETEX 2 key value key value XX KEEPTTL",
    "APPEND key value",
    "SETRANGE key 2 value",
    "INCR key",
    "DECRBY key value",
    "INCRBYFLOAT key value",
    "INCREX key expiry",
    "INCREX key BYFLOAT value PERSIST",
    "DELEX key IFEQ value",
];

const BITMAPS: &[&str] = &[
    "SETBIT key offset bit",
    "BITFIELD key SET u8 offset count OVERFLOW FAIL INCRBY i4 offset 7",
    "BITOP XOR key key key",
    "BITOP NOT key key",
];

const HYPERLOGLOGS: &[&str] =
    &["PFADD key member member value", "PFCOUNT key", "PFMERGE key key key", "PFDEBUG TODENSE key"];

const HASHES: &[&str] = &[
    "HSET key member value member value member value",
    "HMSET key member value",
    "HSETNX key member value",
    "HSETEX key expiry FIELDS 2 member value member value",
    "HSETEX key FNX expiry FIELDS 1 member value",
    "HSETEX key FXX KEEPTTL FIELDS 1 member value",
    "HINCRBY key member count",
    "HINCRBYFLOAT key member value",
    "HDEL key member member",
    "HGET key member",
    "HGETALL key",
    "HGETDEL key FIELDS 2 member member",
    "HGETEX key expiry FIELDS 2 member member",
    "HGETEX key PERSIST FIELDS 2 member member",
    "HEXPIRE key seconds condition FIELDS 2 member member",
    "HPEXPIRE key ms condition FIELDS 2 member member",
    "HEXPIREAT key unix-seconds condition FIELDS 1 member",
    "HPEXPIREAT key unix-ms condition FIELDS 1 member",
    "HPERSIST key FIELDS 2 member member",
];

const LISTS: &[&str] = &[
    "LPUSH key member member member",
    "RPUSH key member member member",
    "LPUSHX key member",
    "RPUSHX key member",
    "LPOP key",
    "RPOP key count",
    "LMPOP 2 key key end COUNT 2",
    "LMOVE key key end end",
    "RPOPLPUSH key key",
    "LINSERT key BEFORE member value",
    "LSET key index value",
    "LREM key index member",
    "LTRIM key count -2",
    "SORT key ALPHA DESC STORE key",
];

const SETS: &[&str] = &[
    "SADD key member member member member",
    "SADD key count count offset",
    "SREM key member count",
    "SPOP key",
    "SPOP key count",
    "SMOVE key key member",
    "SINTERSTORE key key key",
    "SUNIONSTORE key key key",
    "SDIFFSTORE key key key",
    "SORT key BY nosort LIMIT 0 3 STORE key",
    "SORT key BY missing:* ALPHA LIMIT 0 3 STORE key",
    "ZUNIONSTORE key 2 key key",
];

const SORTED_SETS: &[&str] = &[
    "ZADD key score member score member score member",
    "ZADD key condition CH score member",
    "ZADD key INCR score member",
    "ZINCRBY key score member",
    "ZREM key member",
    "ZPOPMIN key",
    "ZPOPMAX key count",
    "ZMPOP 2 key key MAX COUNT 2",
    "ZREMRANGEBYRANK key index index",
    "ZREMRANGEBYSCORE key score score",
    "ZREMRANGEBYLEX key [m1 (m3",
    "ZRANGESTORE key key count -1 REV",
    "ZUNIONSTORE key 3 key key key WEIGHTS score score score",
    "ZINTERSTORE key 2 key key AGGREGATE MAX",
    "ZDIFFSTORE key 2 key key",
];

const GEO: &[&str] = &[
    "GEOADD key score score member score score member",
    "GEOADD key XX CH score score member",
    "GEOSEARCHSTORE key key FROMLONLAT 0 0 BYRADIUS 500 KM COUNT 2 ANY STOREDIST",
    "GEORADIUS key 0 0 500 KM STORE key",
    "GEORADIUSBYMEMBER key member 500 KM COUNT 2 STORE key",
];

const STREAMS: &[&str] = &[
    "XADD key id member value",
    "XADD key 0-* member value",
    "XADD key 0-* member value member value",
    "XADD key references MAXLEN ~ 3 0-* member value",
    "XADD key NOMKSTREAM IDMP consumer member * member value",
    "XTRIM key MINID ~ id references",
    "XTRIM key MAXLEN count references",
    "XDEL key id",
    "XDELEX key references IDS 2 id id",
    "XSETID key 0-9 ENTRIESADDED 20 MAXDELETEDID id",
    "XCFGSET key IDMP-DURATION 86400 IDMP-MAXSIZE 2",
    "XIDMPRECORD key consumer member id",
    "XGROUP CREATE key group 0 MKSTREAM",
    "XGROUP CREATE key group $ MKSTREAM ENTRIESREAD count",
    "XGROUP SETID key group id",
    "XGROUP DESTROY key h",
    "XGROUP CREATECONSUMER key group consumer",
    "XGROUP DELCONSUMER key group consumer",
    "XREADGROUP GROUP group consumer STREAMS key >",
    "XREADGROUP GROUP group consumer COUNT 2 CLAIM 200 STREAMS key >",
    "XREADGROUP GROUP group consumer COUNT 1 NOACK STREAMS key >",
    "XREADGROUP GROUP group consumer STREAMS key 0",
    "XACK key group id",
    "XACKDEL key group references IDS 2 id id",
    "XNACK key group release IDS 2 id id",
    "XNACK key group release IDS 1 id RETRYCOUNT count FORCE",
    "XCLAIM key group consumer 200 id id",
    "XCLAIM key group consumer 0 id IDLE 500 FORCE JUSTID LASTID id",
    "XAUTOCLAIM key group consumer 200 0 COUNT 2",
];

const BLOOM_FILTERS: &[&str] = &[
    "BF.RESERVE key 0.1 2",
    "BF.RESERVE key 0.01 4 NONSCALING",
    "BF.ADD key member",
    "BF.MADD key member offset offset",
    "BF.INSERT key CAPACITY 3 ITEMS member offset",
    "BF.LOADCHUNK key 4 bad",
];

const CUCKOO_FILTERS: &[&str] = &[
    "CF.RESERVE key 4 EXPANSION count",
    "CF.ADD key member",
    "CF.ADDNX key member",
    "CF.INSERT key CAPACITY 8 ITEMS member member offset",
    "CF.INSERTNX key ITEMS member offset",
    "CF.DEL key member",
    "CF.COMPACT key",
    "CF.LOADCHUNK key 4 bad",
];
