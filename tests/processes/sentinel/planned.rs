//! `SENTINEL FAILOVER` while clients write.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::{Setup, Topology, eventually};

use super::{await_new_master, ours, redis, valkey};

#[derive(Default)]
struct Load {
    acknowledged: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    /// Writes to one node for as long as that takes writes, as the most stubborn client would.
    fn write_to(&self, group: &Topology, node: usize) -> Vec<String> {
        let mut written = Vec::new();
        let mut serial = 0;
        while !self.is_over.load(Relaxed) {
            let mut client = group.nodes[node].connect().unwrap();
            while !self.is_over.load(Relaxed) {
                serial += 1;
                let member = format!("{node}:{serial}");
                if client.ask(&["SADD", "written", &member]).is_err() {
                    break;
                }
                written.push(member);
                self.acknowledged.fetch_add(1, Relaxed);
            }
            thread::sleep(Duration::from_millis(10));
        }
        written
    }

    fn await_more(&self) -> Result<()> {
        let target = self.acknowledged.load(Relaxed) + 200;
        eventually("writes", || {
            ensure!(self.acknowledged.load(Relaxed) >= target);
            Ok(())
        })
    }
}

/// Fails over twice under load, and counts the acknowledged writes that are gone.
fn count_lost_writes(nodes: &[Setup], sentinels: &[Setup]) -> Result<usize> {
    let (group, load) = (&Topology::sentinel(nodes, sentinels)?, &Load::default());
    let (master, written) = thread::scope(|scope| {
        let writers = (0..nodes.len()).map(|node| scope.spawn(move || load.write_to(group, node)));
        let writers = Vec::from_iter(writers);
        let master = (0..2).try_fold(0, |master, _| {
            load.await_more()?;
            group.await_sentinels()?;
            eventually("a turn", || group.sentinels[0].run("SENTINEL FAILOVER mymaster"))?;
            await_new_master(group, master)
        });
        let master = master.and_then(|master| load.await_more().map(|()| master));
        load.is_over.store(true, Relaxed);
        (master, Vec::from_iter(writers.into_iter().flat_map(|it| it.join().unwrap())))
    });
    let kept = group.nodes[master?].text("SMEMBERS written")?;
    let kept = std::collections::HashSet::<&str>::from_iter(kept.split(' '));
    Ok(written.iter().filter(|member| !kept.contains(member.as_str())).count())
}

#[test]
fn no_write_is_lost_on_our_nodes() -> Result<()> {
    assert_eq!(count_lost_writes(&vec![ours()?; 3], &vec![ours()?; 3])?, 0);
    Ok(())
}

#[test]
fn no_write_is_lost_on_redis_beside_real_sentinels() -> Result<()> {
    assert_eq!(count_lost_writes(&vec![redis()?; 3], &[ours()?, redis()?, redis()?])?, 0);
    Ok(())
}

#[test]
fn no_write_is_lost_between_valkey_and_ours() -> Result<()> {
    assert_eq!(count_lost_writes(&[valkey()?, ours()?], &[ours()?])?, 0);
    Ok(())
}

#[test]
#[ignore = "it takes half a minute, and shows only that the count can be above 0"]
fn a_real_sentinel_loses_writes() -> Result<()> {
    let lost = count_lost_writes(&vec![redis()?; 2], &[redis()?])?;
    println!("{lost} acknowledged writes are lost");
    ensure!(lost > 0);
    Ok(())
}
