//! Scenarios in a cluster of two masters. The costs are those of both.

use anyhow::{Context, Result};
use resp_proto::key_slot;
use testbed::{Client, Server};

use super::Scenario;
use super::job::Job;

pub const SCENARIOS: &[Scenario] =
    &[Scenario("slots", 50, slots), Scenario("keys in a slot", 10_000, keys_in_a_slot)];

fn slots(job: &mut Job<'_>) -> Result<()> {
    job.form_cluster()?;
    job.each("CLUSTER DELSLOTS %")?;
    job.each("CLUSTER ADDSLOTS %")?;
    job.await_reply("CLUSTER INFO", "cluster_state:ok")?;
    let mut keys = vec![None; job.size];
    for key in (0..200_000).map(|number| number.to_string()) {
        if let Some(place) = keys.get_mut(usize::from(key_slot(key.as_bytes()))) {
            *place = Some(key);
        }
    }
    for key in keys {
        job.client.call(&format!("SET {} value", key.context("a slot has no key")?))?;
    }
    let mut mover = Mover::between(&job.servers)?;
    let size = job.size;
    job.step("moving a slot of one key", size, |_| (0..size).try_for_each(|it| mover.shift(it)))
}

fn keys_in_a_slot(job: &mut Job<'_>) -> Result<()> {
    job.form_cluster()?;
    job.each("SET {b}% value")?;
    let mut mover = Mover::between(&job.servers)?;
    job.step("moving the slot", job.size, |_| mover.shift(key_slot(b"b").into()))
}

/// Moves slots from the first server to the second, as `redis-cli --cluster reshard` does.
struct Mover {
    source: Client,
    target: Client,
    ids: [String; 2],
    migrate: String,
}

impl Mover {
    fn between(servers: &[Server]) -> Result<Self> {
        let (source, target) = (&servers[0], &servers[1]);
        Ok(Self {
            source: source.connect()?,
            target: target.connect()?,
            ids: [source.text("CLUSTER MYID")?, target.text("CLUSTER MYID")?],
            migrate: format!("MIGRATE {} {} '' 0 9000 KEYS", target.address().ip(), target.port()),
        })
    }

    fn shift(&mut self, slot: usize) -> Result<()> {
        let Self { source, target, ids: [from, to], migrate } = self;
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {from}"))?;
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to}"))?;
        loop {
            let keys = source.text(&format!("CLUSTER GETKEYSINSLOT {slot} 100"))?;
            if keys.is_empty() {
                break;
            }
            source.run(&format!("{migrate} {keys}"))?;
        }
        target.run(&format!("CLUSTER SETSLOT {slot} NODE {to}"))?;
        source.run(&format!("CLUSTER SETSLOT {slot} NODE {to}")).map(drop)
    }
}
