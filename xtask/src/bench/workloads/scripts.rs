//! Short scripts of the kinds that applications run most.

use super::{Dataset, Group, Target, Workload};

const SCRIPTS: Group = Group {
    name: "scripts, pipelined",
    depths: &[32],
    targets: &[Target::Mean(2.0), Target::Lowest(1.3)],
};

macro_rules! release {
    () => {
        "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end"
    };
}

macro_rules! limiter {
    () => {
        "local key, now, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
         redis.call('ZREMRANGEBYSCORE', key, '-inf', now - window)
         if redis.call('ZCARD', key) >= tonumber(ARGV[3]) then return 0 end
         redis.call('ZADD', key, now, ARGV[4])
         redis.call('PEXPIRE', key, window)
         return 1"
    };
}

macro_rules! update_json {
    () => {
        "local user = cjson.decode(redis.call('GET', KEYS[1]))
         user.visits = user.visits + 1
         redis.call('SET', KEYS[1], cjson.encode(user))
         return user.visits"
    };
}

const LOCKS: Dataset = &[
    "SET lock:{500K} {20B}",
    concat!("SCRIPT LOAD `", release!(), "`"),
    concat!(
        "FUNCTION LOAD `#!lua name=locks\nredis.register_function('release', function(KEYS, ARGV) ",
        release!(),
        " end)`"
    ),
];
const WINDOWS: Dataset =
    &["ZADD rate:{10K} {#60K} r{5}", concat!("SCRIPT LOAD `", limiter!(), "`")];
const USERS: Dataset = &[
    r#"SET user:{100K} `{"id":48213,"name":"A. User","visits":1,"score":97.5,"tags":["new","trial"],"active":true}`"#,
    concat!("SCRIPT LOAD `", update_json!(), "`"),
];

pub const WORKLOADS: &[Workload] = &[
    SCRIPTS
        .row(
            "EVALSHA: lock release",
            concat!("EVALSHA #`", release!(), "` 1 lock:{500K} {20B}"),
            LOCKS,
        )
        .hits()
        .once(),
    SCRIPTS
        .row("EVAL: lock release", concat!("EVAL `", release!(), "` 1 lock:{500K} {20B}"), LOCKS)
        .hits()
        .once(),
    SCRIPTS.row("FCALL: lock release", "FCALL release 1 lock:{500K} {20B}", LOCKS).hits().once(),
    SCRIPTS.row(
        "EVALSHA: sliding-window limiter",
        concat!("EVALSHA #`", limiter!(), "` 1 rate:{10K} {#60K} 50000 20 r{#1M}"),
        WINDOWS,
    ),
    SCRIPTS.row(
        "EVALSHA: cjson round trip",
        concat!("EVALSHA #`", update_json!(), "` 1 user:{100K}"),
        USERS,
    ),
];
