//! Scenarios with many clients, or with one that listens to or waits for many names.

use anyhow::Result;

use super::Scenario;
use super::job::{Job, Link};

/// Ten times this is within the default `maxclients`.
const CROWD: usize = 800;

pub const SCENARIOS: &[Scenario] = &[
    Scenario("connections", CROWD, connections),
    Scenario("subscribers", CROWD, subscribers),
    Scenario("channels", 5000, channels),
    Scenario("patterns", 2000, patterns),
    Scenario("waiters", CROWD, waiters),
    Scenario("awaited keys", 5000, awaited_keys),
    Scenario("watchers and trackers", CROWD, watchers),
    Scenario("tracked names", 2000, tracked_names),
];

fn connections(job: &mut Job<'_>) -> Result<()> {
    job.step("connecting", job.size, Job::gather)?;
    job.all_call("SET key:% value")?;
    job.once("CLIENT LIST")?;
    job.once("INFO")?;
    ["CLIENT LIST ID %", "CLIENT UNBLOCK %", "CLIENT KILL ID 9%00000"]
        .iter()
        .try_for_each(|line| job.often(line))?;
    job.all_leave()?;
    job.gather()?;
    job.step("`CLIENT KILL TYPE normal`", job.size, |job| {
        job.client.call("CLIENT KILL TYPE normal")?;
        job.await_reply("INFO clients", "connected_clients:2")
    })
}

fn subscribers(job: &mut Job<'_>) -> Result<()> {
    job.gather()?;
    job.all_call("SUBSCRIBE news")?;
    job.all_hear("PUBLISH news message")?;
    job.often("PUBSUB NUMSUB news")?;
    job.all_call("UNSUBSCRIBE news")?;
    job.all_call("PSUBSCRIBE n*")?;
    job.all_leave()
}

fn channels(job: &mut Job<'_>) -> Result<()> {
    job.each("SUBSCRIBE channel:%")?;
    job.each("UNSUBSCRIBE channel:%")?;
    job.once_with_replies("SUBSCRIBE <channel:%>", job.size)?;
    publish_to_client(job, "PUBLISH channel:% message")?;
    job.once_with_replies("UNSUBSCRIBE", job.size)
}

fn patterns(job: &mut Job<'_>) -> Result<()> {
    job.each("PSUBSCRIBE user:%:*")?;
    publish_to_client(job, "PUBLISH user:%:news message")?;
    job.each("PUNSUBSCRIBE user:%:*")?;
    job.each("PSUBSCRIBE *:user:%")?;
    publish_to_client(job, "PUBLISH news:user:% message")?;
    job.once_with_replies("PUNSUBSCRIBE", job.size)?;
    job.fill("PSUBSCRIBE *:%:*")?;
    job.step("publishing among `*:%:*`", 100, |job| {
        let mut publisher = Link::to(&job.servers[0])?;
        (0..100).try_for_each(|_| publisher.call("PUBLISH news message"))
    })
}

/// Another client sends `line` for each number, and each time the job's own gets one message.
fn publish_to_client(job: &mut Job<'_>, line: &str) -> Result<()> {
    let mut listener = std::mem::replace(&mut job.client, Link::to(&job.servers[0])?);
    job.each(line)?;
    listener.expect(job.size)?;
    job.client = listener;
    Ok(())
}

fn waiters(job: &mut Job<'_>) -> Result<()> {
    let all_served = |job: &mut Job<'_>| job.crowd.iter_mut().try_for_each(|it| it.expect(1));
    job.gather()?;
    job.all_block("BLPOP queue 0")?;
    job.each("RPUSH queue %")?;
    all_served(job)?;
    job.all_block("BLMOVE queue done LEFT LEFT 0")?;
    job.all_hear("RPUSH queue <%>")?;
    job.all_block("XREAD BLOCK 0 STREAMS stream $")?;
    job.all_hear("XADD stream * f v")?;
    job.client.call("XGROUP CREATE stream g $")?;
    job.all_block("XREADGROUP GROUP g c% BLOCK 0 COUNT 1 STREAMS stream >")?;
    job.each("XADD stream * f v")?;
    all_served(job)?;
    let lines = job.lines("BLPOP queue 0.1%");
    job.step("blocking and timing out", job.size, |job| {
        job.crowd.iter_mut().zip(&lines).try_for_each(|(link, line)| link.block(line))?;
        all_served(job)
    })?;
    job.all_block("BZPOPMIN ranks other:% 0")?;
    job.all_leave()
}

fn awaited_keys(job: &mut Job<'_>) -> Result<()> {
    let mut waiter = Link::to(&job.servers[0])?;
    let line = job.expand("BLPOP <key:%> 0");
    job.step("`BLPOP <key:%> 0`", job.size, |job| {
        waiter.block(&line)?;
        job.await_reply("INFO clients", "blocked_clients:1")
    })?;
    job.each("SET key:% 'not a list'")?;
    job.client.call("FLUSHALL")?;
    job.client.call("MULTI")?;
    job.fill("RPUSH key:% element")?;
    job.once("EXEC")?;
    waiter.expect(1)
}

fn watchers(job: &mut Job<'_>) -> Result<()> {
    job.gather()?;
    job.all_call("WATCH key")?;
    job.each("INCR key")?;
    job.all_call("UNWATCH")?;
    job.all_call("CLIENT TRACKING ON")?;
    job.all_call("GET key")?;
    job.each("DECR key")?;
    job.all_call("CLIENT TRACKING OFF")?;
    job.all_call("CLIENT TRACKING ON BCAST PREFIX user:%:")?;
    job.each("SET user:%:name value")?;
    job.all_call("WATCH key")?;
    job.all_leave()
}

fn tracked_names(job: &mut Job<'_>) -> Result<()> {
    job.client.call("CLIENT TRACKING ON")?;
    job.each("GET key:%")?;
    job.each("SET key:% value")?;
    job.client.call("CLIENT TRACKING OFF")?;
    job.once("CLIENT TRACKING ON BCAST <PREFIX a:%:>")?;
    job.each("CLIENT TRACKING ON BCAST PREFIX b:%:")?;
    job.each("SET b:%:name value")?;
    job.once("CLIENT TRACKING OFF")
}
