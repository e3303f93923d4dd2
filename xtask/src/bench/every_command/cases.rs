//! A template for every command that reads or writes data. One that removes something is paired
//! with one that puts it back, so that the data keeps its size.
//!
//! | Text | Small | Large |
//! |---|---|---|
//! | `{K}`, a key | one of 10,000 | one of 20 |
//! | `{N}`, `{#N}`, an element of it | one of 10 | one of 10,000 |
//! | `{=N}` | 10 | 10000 |
//! | `{V}`, a value | 32 B | 16 KiB |
//! | `{M}`, a key among many | one of 10,000 | one of 1M |
//! | `<dump>` | the `DUMP` of the first key | the same |

pub struct Size {
    pub name: &'static str,
    words: [(&'static str, &'static str); 6],
}

pub const SIZES: [Size; 2] = [
    Size {
        name: "small",
        words: [
            ("{K}", "{10K}"),
            ("{N}", "{10}"),
            ("{#N}", "{#10}"),
            ("{=N}", "10"),
            ("{V}", "{32B}"),
            ("{M}", "{10K}"),
        ],
    },
    Size {
        name: "large",
        words: [
            ("{K}", "{20}"),
            ("{N}", "{10K}"),
            ("{#N}", "{#10K}"),
            ("{=N}", "10000"),
            ("{V}", "{16KiB}"),
            ("{M}", "{1M}"),
        ],
    },
];

impl Size {
    pub fn apply(&self, template: &str) -> String {
        self.words.iter().fold(template.into(), |text, (from, to)| text.replace(from, to))
    }
}

/// Templates that are timed one after another, on the same data.
pub struct Family {
    pub data: &'static [&'static str],
    pub templates: &'static [&'static str],
    /// Nothing can put back what they remove, so each round sends them once, to new data.
    pub uses_up: bool,
}

impl Family {
    /// The template, and the type that it meets if any would do.
    pub fn name_of(&self, template: &str) -> String {
        match template.split(' ').next() {
            Some("DUMP" | "RESTORE") => {
                format!("{template}, after {}", self.data[0].split(' ').next().unwrap_or_default())
            }
            _ => template.into(),
        }
    }
}

const fn on(data: &'static [&'static str], templates: &'static [&'static str]) -> Family {
    Family { data, templates, uses_up: false }
}

/// Commands without a template, by the start of their names, and why.
pub const EXEMPT: &[(&str, &str)] = &[
    ("bf.", "no peer has it"),
    ("cf.", "no peer has it"),
    ("function|", "it manages scripts, not data"),
    ("migrate", "it needs a second server"),
    ("restore-asking", "it is RESTORE"),
    ("pfdebug", "it is for tests"),
    ("lolwut", "it has no data"),
    ("object|freq", "it needs another eviction policy"),
];

const HASHES: &str = "HSET k{K} f{N} {#1M}";
const STREAMS: &str = "XADD k{K} {N}-1 sensor {#100} reading {12B}";
const PENDING: &[&str] =
    &[STREAMS, "XGROUP CREATE k{K} g 0", "XREADGROUP GROUP g c STREAMS k{K} >"];

pub const FAMILIES: &[Family] = &[
    on(
        &["SET k{K} {V}"],
        &[
            "GET k{K}",
            "MGET k{K}*4",
            "GETRANGE k{K} 4 -4",
            "SUBSTR k{K} 4 20",
            "STRLEN k{K}",
            "DIGEST k{K}",
            "GETEX k{K} EX 86400",
            "SET k{K} {V}",
            "SET k{K} {V} XX GET",
            "SETNX k{K} {V}",
            "SETEX k{K} 86400 {V}",
            "PSETEX k{K} 86400000 {V}",
            "GETSET k{K} {V}",
            "MSET k{K} {V} k{K} {V} k{K} {V}",
            "MSETNX k{K} {V} k{K} {V}",
            "MSETEX 2 k{K} {V} k{K} {V} EX 86400",
            "SETRANGE k{K} {#20} {8B}",
            "APPEND k{K} {16B}; SET k{@1} {V}",
            "GETDEL k{K}; SET k{@1} {V}",
            "DELEX k{K} IFEQ {V}; SET k{@1} {V}",
            "GETBIT k{K} {#256}",
            "SETBIT k{K} {#256} {#2}",
            "BITCOUNT k{K}",
            "BITPOS k{K} 1 {#20}",
            "BITOP XOR out k{K} k{K}",
            "BITFIELD k{K} INCRBY u8 {#200} 1 GET i16 {#200}",
            "BITFIELD_RO k{K} GET u8 {#200}",
        ],
    ),
    on(&["SET k{K} {32B}", "SETRANGE k{K} {#N} {8B}", "SET j {60B}"], &["LCS k{K} j"]),
    on(
        &["SET k{M} {#1M}"],
        &[
            "INCR k{M}",
            "DECR k{M}",
            "INCRBY k{M} {#100}",
            "DECRBY k{M} {#100}",
            "INCREX k{M} BYINT 2 EX 86400",
            "INCRBYFLOAT k{M} 0.25",
            "EXISTS k{M}",
            "TOUCH k{M}",
            "TYPE k{M}",
            "EXPIRE k{M} 86400",
            "PEXPIRE k{M} 86400000",
            "EXPIREAT k{M} 4000000000",
            "PEXPIREAT k{M} 4000000000000",
            "TTL k{M}",
            "PTTL k{M}",
            "EXPIRETIME k{M}",
            "PEXPIRETIME k{M}",
            "PERSIST k{M}; EXPIRE k{@1} 86400",
            "OBJECT ENCODING k{M}",
            "OBJECT IDLETIME k{M}",
            "OBJECT REFCOUNT k{M}",
            "RANDOMKEY",
            "DBSIZE",
            "SCAN 0",
            "SCAN 0 MATCH *77* COUNT 1000",
            "KEYS *777?",
            "SWAPDB 0 1; SWAPDB 1 0",
        ],
    ),
    Family {
        data: &["SET k{M} {#1M}"],
        templates: &[
            "DEL k{M}",
            "UNLINK k{M}",
            "RENAME k{M} new{@1}",
            "RENAMENX k{M} new{@1}",
            "MOVE k{M} 1",
        ],
        uses_up: true,
    },
    on(&[], &["SET k{K} {V}; FLUSHDB", "SET k{K} {V}; FLUSHALL"]),
    on(
        &[HASHES],
        &[
            "HGET k{K} f{N}",
            "HMGET k{K} f{N}*4",
            "HEXISTS k{K} f{N}",
            "HSTRLEN k{K} f{N}",
            "HLEN k{K}",
            "HGETALL k{K}",
            "HKEYS k{K}",
            "HVALS k{K}",
            "HRANDFIELD k{K}",
            "HRANDFIELD k{K} 5 WITHVALUES",
            "HSCAN k{K} 0 COUNT 100",
            "HSET k{K} f{N} {#1M}",
            "HMSET k{K} f{N} {#1M} f{N} {#1M} f{N} {#1M}",
            "HSETNX k{K} f{N} 1",
            "HDEL k{K} f{N}; HSET k{@1} f{@2} 1",
            "HGETDEL k{K} FIELDS 1 f{N}; HSET k{@1} f{@2} 1",
            "HINCRBY k{K} f{N} 3",
            "HINCRBYFLOAT k{K} f{N} 0.25",
            "MEMORY USAGE k{K}",
            "COPY k{K} out REPLACE",
            "DUMP k{K}",
            "RESTORE out 0 <dump> REPLACE",
        ],
    ),
    on(
        &[HASHES, "HEXPIRE k{K} 86400 FIELDS 1 f{N}"],
        &[
            "HEXPIRE k{K} 86400 FIELDS 1 f{N}",
            "HPEXPIRE k{K} 86400000 FIELDS 1 f{N}",
            "HEXPIREAT k{K} 4000000000 FIELDS 1 f{N}",
            "HPEXPIREAT k{K} 4000000000000 FIELDS 1 f{N}",
            "HTTL k{K} FIELDS 1 f{N}",
            "HPTTL k{K} FIELDS 1 f{N}",
            "HEXPIRETIME k{K} FIELDS 1 f{N}",
            "HPEXPIRETIME k{K} FIELDS 1 f{N}",
            "HPERSIST k{K} FIELDS 1 f{N}; HEXPIRE k{@1} 86400 FIELDS 1 f{@2}",
            "HGETEX k{K} EX 86400 FIELDS 1 f{N}",
            "HSETEX k{K} EX 86400 FIELDS 1 f{N} {#1M}",
        ],
    ),
    on(
        &["RPUSH k{K} {N}", "SET weight{N} {#1M}"],
        &[
            "LLEN k{K}",
            "LINDEX k{K} {#N}",
            "LRANGE k{K} 0 -1",
            "LPOS k{K} {N}",
            "SORT k{K} DESC LIMIT 0 10",
            "SORT k{K} BY weight* STORE out",
            "SORT_RO k{K} ALPHA",
            "DUMP k{K}",
            "RESTORE out 0 <dump> REPLACE",
            "LINSERT k{K} BEFORE {N} new; LREM k{@1} 1 new",
            "RPUSH k{K} {10B}; RPOP k{@1}",
            "LPUSH k{K} {10B}; LPOP k{@1}",
            "RPUSHX k{K} {10B}; BRPOP k{@1} 0",
            "LPUSHX k{K} {10B}; BLPOP k{@1} 0",
            "LPUSH k{K} {10B}*2; LMPOP 1 k{@1} LEFT COUNT 2",
            "LPUSH k{K} {10B}*2; BLMPOP 0 1 k{@1} LEFT COUNT 2",
            "LPUSH k{K} {10B}; LTRIM k{@1} 1 -1",
            "LMOVE k{K} k{@1} LEFT RIGHT",
            "BLMOVE k{K} k{@1} LEFT RIGHT 0",
            "RPOPLPUSH k{K} k{@1}",
            "BRPOPLPUSH k{K} k{@1} 0",
            "LSET k{K} {#N} {10B}",
        ],
    ),
    on(
        &["SADD k{K} m{N}", "SADD j{K} m{N}", "SREM j{K} m0000000001 m0000000003"],
        &[
            "SCARD k{K}",
            "SISMEMBER k{K} m{N}",
            "SMISMEMBER k{K} m{N}*4",
            "SMEMBERS k{K}",
            "SRANDMEMBER k{K}",
            "SRANDMEMBER k{K} 5",
            "SSCAN k{K} 0 COUNT 100",
            "SINTER k{K} j{K}",
            "SINTERCARD 2 k{K} j{K}",
            "SINTERSTORE out k{K} j{K}",
            "SUNION k{K} j{K}",
            "SUNIONSTORE out k{K} j{K}",
            "SDIFF k{K} j{K}",
            "SDIFFSTORE out k{K} j{K}",
            "DUMP k{K}",
            "RESTORE out 0 <dump> REPLACE",
            "SREM k{K} m{N}; SADD k{@1} m{@2}",
            "SMOVE k{K} other{@1} m{N}; SMOVE other{@1} k{@1} m{@2}",
            "SADD k{K} new{1M}; SPOP k{@1}",
        ],
    ),
    on(
        &["ZADD k{K} {N} m{@2}", "ZADD j{K} {#1M}.5 m{N}", "ZREM j{K} m0000000001 m0000000003"],
        &[
            "ZCARD k{K}",
            "ZSCORE k{K} m{N}",
            "ZMSCORE k{K} m{N}*4",
            "ZRANK k{K} m{N}",
            "ZREVRANK k{K} m{N}",
            "ZCOUNT k{K} {#N} +inf",
            "ZRANGE k{K} 0 -1",
            "ZRANGE j{K} 0 9 WITHSCORES",
            "ZREVRANGE k{K} 0 9",
            "ZRANGEBYSCORE k{K} {#N} +inf LIMIT 0 10",
            "ZREVRANGEBYSCORE k{K} {#N} -inf LIMIT 0 10",
            "ZRANGESTORE out k{K} 0 -1",
            "ZRANDMEMBER k{K}",
            "ZRANDMEMBER k{K} 5 WITHSCORES",
            "ZSCAN k{K} 0 COUNT 100",
            "ZUNION 2 k{K} j{K}",
            "ZUNIONSTORE out 2 k{K} j{K}",
            "ZINTER 2 k{K} j{K}",
            "ZINTERCARD 2 k{K} j{K}",
            "ZINTERSTORE out 2 k{K} j{K}",
            "ZDIFF 2 k{K} j{K}",
            "ZDIFFSTORE out 2 k{K} j{K}",
            "DUMP j{K}",
            "RESTORE out 0 <dump> REPLACE",
            "ZADD k{K} -1 low; ZPOPMIN k{@1}",
            "ZADD k{K} 1e9 high; ZPOPMAX k{@1}",
            "ZADD k{K} -1 low; BZPOPMIN k{@1} 0",
            "ZADD k{K} 1e9 high; BZPOPMAX k{@1} 0",
            "ZADD k{K} -1 low; ZMPOP 1 k{@1} MIN",
            "ZADD k{K} -1 low; BZMPOP 0 1 k{@1} MIN",
            "ZADD k{K} -1 low; ZREMRANGEBYRANK k{@1} 0 0",
            "ZREMRANGEBYSCORE k{K} {N} {@2}; ZADD k{@1} {@2} m{@2}",
            "ZREM k{K} m{N}; ZADD k{@1} {@2} m{@2}",
            "ZADD j{K} {#1M}.5 m{N}",
            "ZINCRBY j{K} {#100} m{N}",
        ],
    ),
    on(
        &["ZADD k{K} 0 m{N}"],
        &[
            "ZLEXCOUNT k{K} [m{N} +",
            "ZRANGEBYLEX k{K} [m{N} + LIMIT 0 10",
            "ZREVRANGEBYLEX k{K} [m{N} - LIMIT 0 10",
            "ZREMRANGEBYLEX k{K} [m{N} [m{@2}; ZADD k{@1} 0 m{@2}",
        ],
    ),
    on(
        &["PFADD k{K} e{N}{#1M}"],
        &["PFADD k{K} e{N}", "PFCOUNT k{K}", "PFCOUNT k{K} k{K}", "DEL out; PFMERGE out k{K} k{K}"],
    ),
    on(
        &["GEOADD k{K} 13.{#1M} 52.{#1M} p{N}"],
        &[
            "GEOPOS k{K} p{N}",
            "GEODIST k{K} p{N} p{N}",
            "GEOHASH k{K} p{N}",
            "GEOSEARCH k{K} FROMLONLAT 13.5 52.5 BYBOX 20 20 km ASC COUNT 10 WITHDIST",
            "GEOSEARCHSTORE out k{K} FROMMEMBER p{N} BYRADIUS 10 km",
            "GEORADIUS k{K} 13.5 52.5 10 km WITHCOORD",
            "GEORADIUS_RO k{K} 13.5 52.5 10 km",
            "GEORADIUSBYMEMBER k{K} p{N} 10 km ASC",
            "GEORADIUSBYMEMBER_RO k{K} p{N} 10 km COUNT 5 ANY",
            "GEOADD k{K} 13.{#1M} 52.{#1M} p{N}",
        ],
    ),
    on(
        PENDING,
        &[
            "XLEN k{K}",
            "XRANGE k{K} - +",
            "XREVRANGE k{K} {#N} - COUNT 10",
            "XREAD COUNT 10 STREAMS k{K} {#N}",
            "XREADGROUP GROUP g c COUNT 10 STREAMS k{K} {#N}",
            "XPENDING k{K} g",
            "XPENDING k{K} g {#N} + 10",
            "XINFO STREAM k{K}",
            "XINFO GROUPS k{K}",
            "XINFO CONSUMERS k{K} g",
            "DUMP k{K}",
            "RESTORE out 0 <dump> REPLACE",
            "XCLAIM k{K} g c{#2} 0 {N}-1",
            "XAUTOCLAIM k{K} g c{#2} 0 {#N} COUNT 10",
            "XNACK k{K} g FAIL IDS 1 {N}-1; XCLAIM k{@1} g c 0 {@2}-1 JUSTID",
            "XGROUP SETID k{K} g {#N}",
            "XGROUP CREATECONSUMER k{K} g new; XGROUP DELCONSUMER k{@1} g new",
            "XCFGSET k{K} IDMP-MAXSIZE 100",
            "XIDMPRECORD k{K} producer item{N} {@2}-1",
            "XSETID k{K} 99999-1",
        ],
    ),
    on(&[STREAMS], &["XADD k{K} * sensor {#100} reading {12B}; XTRIM k{@1} MAXLEN {=N}"]),
    Family {
        data: PENDING,
        templates: &[
            "XACK k{K} g {N}-1",
            "XACKDEL k{K} g IDS 1 {N}-1",
            "XDEL k{K} {N}-1",
            "XDELEX k{K} DELREF IDS 1 {N}-1",
            "XGROUP CREATE k{K} new{N} 0; XGROUP DESTROY k{@1} new{@2}",
        ],
        uses_up: true,
    },
];
