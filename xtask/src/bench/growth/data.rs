//! Scenarios in which one client makes much of something.

use anyhow::Result;

use super::Scenario;
use super::job::Job;

pub const SCENARIOS: &[Scenario] = &[
    Scenario("keys", 30_000, keys),
    Scenario("deadlines", 20_000, deadlines),
    Scenario("elements", 10_000, elements),
    Scenario("stream entries", 10_000, entries),
    Scenario("consumers and groups", 2000, consumers),
    Scenario("arguments", 5000, arguments),
    Scenario("queued commands", 10_000, transaction),
    Scenario("scripts", 1000, scripts),
    Scenario("Lua values", 1000, lua),
    Scenario("users and rules", 1000, users),
];

fn each_of(job: &mut Job<'_>, lines: &[&str]) -> Result<()> {
    lines.iter().try_for_each(|line| job.each(line))
}

fn keys(job: &mut Job<'_>) -> Result<()> {
    each_of(job, &["SET key:% value", "GET key:%", "EXPIRE key:% 9%000"])?;
    ["RANDOMKEY", "SCAN %", "DBSIZE", "INFO keyspace"].iter().try_for_each(|it| job.often(it))?;
    job.once("KEYS *0")?;
    job.once("DEBUG RELOAD")?;
    job.each("DEL key:%")?;
    job.fill("SET key:% value")?;
    let used = job.servers[0].info("used_memory")?;
    job.client.call(&format!("CONFIG SET maxmemory-policy allkeys-lru maxmemory {used}"))?;
    job.each("SET evicts:% value")
}

fn deadlines(job: &mut Job<'_>) -> Result<()> {
    let mut fall_due = |name: &str, line: &str| {
        job.client.call("DEBUG SET-ACTIVE-EXPIRE 0")?;
        job.fill(line)?;
        job.step(name, job.size, |job| {
            job.client.call("DEBUG SET-ACTIVE-EXPIRE 1")?;
            job.await_reply("DBSIZE", "0")
        })
    };
    fall_due("keys due at once", "SET key:% value PX 1")?;
    fall_due("hashes due at once", "HSETEX key:% PX 1 FIELDS 1 field value")?;
    fall_due("fields of one hash due", "HSETEX hash PX 500 FIELDS 1 field:% value")?;
    job.fill("HSET hash field:% value")?;
    each_of(job, &["HEXPIRE hash 9%000 FIELDS 1 field:%", "HPERSIST hash FIELDS 1 field:%"])
}

fn elements(job: &mut Job<'_>) -> Result<()> {
    each_of(job, &["APPEND string 0123456789", "SETBIT bitmap %00 1"])?;
    each_of(job, &["LPUSH list %", "LMOVE list list LEFT RIGHT"])?;
    job.often("LINDEX list %")?;
    job.each("RPOP list")?;
    each_of(job, &["HSET hash f% value", "HGET hash f%", "HRANDFIELD hash", "HDEL hash f%"])?;
    each_of(job, &["SADD set m%", "SRANDMEMBER set 2", "SPOP set", "SADD set %", "SREM set %"])?;
    each_of(job, &["ZADD zset % m%", "ZRANK zset m%", "ZCOUNT zset % +inf", "ZRANGE zset % %"])?;
    each_of(job, &["ZADD zset 0 m%", "ZLEXCOUNT zset [m% +", "ZPOPMIN zset"])
}

fn entries(job: &mut Job<'_>) -> Result<()> {
    job.client.call("XGROUP CREATE s g 0 MKSTREAM")?;
    each_of(job, &["XADD s 0-* f v", "XRANGE s 0-% + COUNT 1"])?;
    job.each("XREADGROUP GROUP g a COUNT 1 STREAMS s >")?;
    job.client.call("XGROUP CREATECONSUMER s g idle")?;
    for line in ["XPENDING s g", "XPENDING s g - + 1 idle", "XINFO GROUPS s", "XINFO STREAM s"] {
        job.often(line)?;
    }
    each_of(job, &["XCLAIM s g b 0 0-%", "XAUTOCLAIM s g c 0 0-% COUNT 1", "XACK s g 0-%"])?;
    each_of(job, &["XADD s MAXLEN % 1-* f v", "XADD t 0-* f v", "XDEL t 0-%"])?;
    job.each("XADD u IDMP producer:% 1 * f v")
}

fn consumers(job: &mut Job<'_>) -> Result<()> {
    job.client.call("XGROUP CREATE s g 0 MKSTREAM")?;
    job.fill("XADD s 0-* f v")?;
    job.each("XREADGROUP GROUP g c% COUNT 1 STREAMS s >")?;
    job.once("XINFO CONSUMERS s g")?;
    job.once("XPENDING s g")?;
    each_of(job, &["XGROUP DELCONSUMER s g c%", "XGROUP CREATE s g% $"])?;
    each_of(job, &["XADD s 0-* f v", "XREADGROUP GROUP g% c COUNT 1 STREAMS s >"])?;
    job.once("XINFO GROUPS s")?;
    job.each("XGROUP DESTROY s g%")
}

fn arguments(job: &mut Job<'_>) -> Result<()> {
    job.fill("SADD set:% common m%")?;
    job.fill("XADD stream:% 1 f v")?;
    let (size, mut once) = (job.size, |line: &str| job.once(line));
    ["MSET <key:% value>", "MGET <key:%>", "DEL <key:%>", "SUNION <set:%>", "SINTER <set:%>"]
        .into_iter()
        .chain(["SDIFF <set:%>", "XREAD STREAMS <stream:%> <0>", "SADD set <m%>", "SREM set <m%>"])
        .chain(["HSET hash <f% v>", "HMGET hash <f%>", "ZADD zset <% m%>", "ZREM zset <m%>"])
        .chain(["RPUSH list <%>", "SORT list", "LREM list 0 1", "WATCH <key:%>", "UNWATCH"])
        .try_for_each(&mut once)?;
    once(&format!("ZUNION {size} <set:%>"))?;
    once(&format!("HEXPIRE hash 1000 FIELDS {size} <f%>"))?;
    once("HDEL hash <f%>")
}

fn transaction(job: &mut Job<'_>) -> Result<()> {
    job.each("WATCH key:%")?;
    job.client.call("MULTI")?;
    job.each("INCR key:%")?;
    job.once("EXEC")
}

fn scripts(job: &mut Job<'_>) -> Result<()> {
    each_of(job, &["SCRIPT LOAD 'return %'", "EVAL 'return -%' 0"])?;
    job.each(r##"FUNCTION LOAD "#!lua name=l%\nredis.register_function('f%', function() end)""##)?;
    job.each("FCALL f% 0")?;
    job.often("INFO memory")?;
    job.once("FUNCTION LIST")?;
    job.once("DEBUG RELOAD")?;
    job.each("FUNCTION DELETE l%")
}

fn lua(job: &mut Job<'_>) -> Result<()> {
    job.once("EVAL 'return ARGV' 0 <%>")?;
    job.once("EVAL \"for _, key in ipairs(ARGV) do redis.call('INCR', key) end\" 0 <%>")?;
    job.once("EVAL 'cjson.decode(cjson.encode(ARGV)) cmsgpack.unpack(cmsgpack.pack(ARGV))' 0 <%>")?;
    // Lua 5.1 hashes only every so many bytes of a long string.
    job.fill(&format!("RPUSH list {0}%{0}", "x".repeat(500)))?;
    job.step("reading similar strings of 1 KB", job.size, |job| {
        job.client.call("EVAL \"return #redis.call('LRANGE', 'list', 0, -1)\" 0")
    })
}

fn users(job: &mut Job<'_>) -> Result<()> {
    job.each("ACL SETUSER user:% on nopass ~* +@all")?;
    job.each("AUTH user:% password")?;
    job.client.call("RESET")?;
    job.once("ACL LIST")?;
    job.often("CONFIG SET timeout 0")?;
    job.each("ACL DELUSER user:%")?;
    job.once("ACL SETUSER user on nopass +@all <~key:%:*> <&channel:%>")?;
    job.client.call("AUTH user password")?;
    each_of(job, &["GET key:%:a", "PUBLISH channel:% message"])
}
