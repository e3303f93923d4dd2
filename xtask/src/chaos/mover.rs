//! An operator who moves the busy slots between shards, key by key, whatever else is going on. A
//! move that a fault breaks off is taken up again with the masters of the day.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use testbed::PATIENCE;

use super::route::Tag;
use super::shards::{self, Master, SHARDS};
use super::timeline::Timeline;

const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// Keeps a slot split for long enough that clients and faults meet it so.
const KEY_PERIOD: Duration = Duration::from_millis(50);

struct Mover<'a> {
    nodes: &'a [SocketAddr],
    /// The newest seen in each shard, so that no step goes to a master known to be deposed.
    epochs: [u64; SHARDS],
}

/// Goes on until `stop`, and then finishes the move that it has begun.
pub fn move_slots(
    nodes: &[SocketAddr],
    tags: &[Tag],
    seed: u64,
    timeline: &Timeline,
    stop: &AtomicBool,
) -> Result<()> {
    let (mut mover, mut rng) = (Mover { nodes, epochs: [0; SHARDS] }, Rng::with_seed(!seed));
    loop {
        thread::sleep(Duration::from_millis(rng.u64(1000..4000)));
        if stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (slot, step) = (tags[rng.usize(..tags.len())].slot, rng.usize(1..SHARDS));
        let Some(from) = mover.sole_owner(slot) else { continue };
        let to = (from + step) % SHARDS;
        timeline.note(format!("slot {slot} starts to move from shard {from} to shard {to}"));
        let mut stopped = None;
        while let Err(error) = mover.try_move(slot, from, to) {
            if stop.load(Ordering::Relaxed)
                && stopped.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            {
                return Err(error).context(format!("the move of slot {slot} cannot be finished"));
            }
            thread::sleep(RETRY_PERIOD);
        }
        timeline.note(format!("slot {slot} has moved"));
    }
}

impl Mover<'_> {
    fn masters(&mut self) -> [Option<Master>; SHARDS] {
        let mut masters = shards::masters(self.nodes);
        for (master, newest) in masters.iter_mut().zip(&mut self.epochs) {
            master.take_if(|it| it.myself.config_epoch < *newest);
            *newest = master.as_ref().map_or(*newest, |it| it.myself.config_epoch);
        }
        masters
    }

    fn sole_owner(&mut self, slot: u16) -> Option<usize> {
        let owns = self.masters().map(|master| master.is_some_and(|it| it.myself.owns(slot)));
        let mut owners = (0..SHARDS).filter(|shard| owns[*shard]);
        owners.next().filter(|_| owners.next().is_none())
    }

    fn try_move(&mut self, slot: u16, from: usize, to: usize) -> Result<()> {
        let mut masters = self.masters();
        let (Some(mut source), Some(mut target)) = (masters[from].take(), masters[to].take())
        else {
            bail!("a shard has no master");
        };
        let set_slot = format!("CLUSTER SETSLOT {slot}");
        if !target.myself.owns(slot) {
            target.client.run(&format!("{set_slot} IMPORTING {}", source.myself.id))?;
            if source.myself.owns(slot) {
                source.client.run(&format!("{set_slot} MIGRATING {}", target.myself.id))?;
                self.move_keys(slot, &mut source, &mut target)?;
            }
        }
        let hand_over = format!("{set_slot} NODE {}", target.myself.id);
        target.client.run(&hand_over)?;
        source.client.run(&hand_over).map(drop)
    }

    fn move_keys(&self, slot: u16, source: &mut Master, target: &mut Master) -> Result<()> {
        let address = self.nodes[target.index];
        loop {
            let key = source.client.text(&format!("CLUSTER GETKEYSINSLOT {slot} 1"))?;
            if key.is_empty() {
                return Ok(());
            }
            // No REPLACE: an attempt that a partition delays would overwrite later writes.
            let migrate = format!("MIGRATE {} {} {key} 0 1000", address.ip(), address.port());
            match source.client.run(&migrate) {
                Ok(_) => thread::sleep(KEY_PERIOD),
                // An attempt that timed out left a copy. Clients have gone on with the source's.
                Err(error) if error.to_string().contains("BUSYKEY") => {
                    target.client.run("ASKING")?;
                    target.client.ask(&["DEL", &key])?;
                }
                Err(error) => bail!(error),
            }
        }
    }
}
