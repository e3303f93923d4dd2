//! A master and its replicas, watched by Sentinels.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::Topology;
use crate::reply::{children, fields, info_fields};
use crate::{Server, Setup, eventually};

/// What the Sentinels call the master.
pub const MASTER_NAME: &str = "mymaster";

impl Topology {
    /// Like [`Self::replicas`], with Sentinels whose quorum is a majority. Unless their setups say
    /// otherwise, `down-after-milliseconds` is 3,000 and `failover-timeout` 10,000.
    pub fn sentinel(nodes: &[Setup], sentinels: &[Setup]) -> Result<Self> {
        let mut group = Self::replicas(nodes)?;
        let (master, quorum) = (group.nodes[0].address(), sentinels.len() / 2 + 1);
        let lines = format!(
            "sentinel monitor {MASTER_NAME} {} {} {quorum}
            sentinel down-after-milliseconds {MASTER_NAME} 3000
            sentinel failover-timeout {MASTER_NAME} 10000",
            master.ip(),
            master.port()
        );
        for setup in sentinels {
            group.sentinels.push(Server::sentinel(&setup.after(&lines))?);
        }
        group.await_sentinels()?;
        group.await_in_sync(0)?;
        Ok(group)
    }

    /// Waits until our Sentinels have appointed the master, if they will, and each running replica
    /// that can be is in its record.
    pub fn await_in_sync(&self, master: usize) -> Result<()> {
        eventually("the in-sync set", || {
            let mut is_promised = false;
            for sentinel in self.sentinels.iter().filter(|sentinel| sentinel.is_running()) {
                let said = fields(&sentinel.run(&format!("SENTINEL MASTER {MASTER_NAME}"))?);
                let reason = said.get("replication-ack-reason");
                ensure!(reason.is_none_or(|it| !it.contains("yet to")), "{said:?}");
                is_promised |= said.get("replication-ack").is_some_and(|it| it == "in-sync");
            }
            if is_promised {
                let can_join = |node: &&Server| {
                    node.is_running()
                        && node.info("in_sync_claim").is_ok()
                        && node.info("slave_priority").is_ok_and(|priority| priority != "0")
                };
                let info = info_fields(&self.nodes[master].run("INFO replication")?);
                let members = info["in_sync_replicas"].split_terminator(',').count();
                let is_whole = members == self.nodes.iter().filter(can_join).count();
                ensure!(is_whole && info["in_sync_record_pending"] == "0", "{info:?}");
            }
            Ok(())
        })
    }

    /// The index of the node that every running Sentinel names as the master.
    pub fn master_by_sentinels(&self) -> Result<usize> {
        let question = format!("SENTINEL GET-MASTER-ADDR-BY-NAME {MASTER_NAME}");
        let running = self.sentinels.iter().filter(|sentinel| sentinel.is_running());
        let answers: BTreeSet<_> = running.map(|it| it.text(&question)).collect::<Result<_>>()?;
        let [address] = Vec::from_iter(&answers)[..] else { bail!("Sentinels say {answers:?}") };
        self.node_on(address.split_once(' ').context("the Sentinels know no master")?.1.parse()?)
    }

    /// Waits until each running Sentinel is in touch with all other running servers.
    pub fn await_sentinels(&self) -> Result<()> {
        let running = |servers: &[Server]| servers.iter().filter(|it| it.is_running()).count();
        let kinds = [
            ("REPLICAS", "slave", running(&self.nodes)),
            ("SENTINELS", "sentinel", running(&self.sentinels)),
        ];
        eventually("the Sentinels to know the group", || {
            for sentinel in self.sentinels.iter().filter(|sentinel| sentinel.is_running()) {
                for (subcommand, flags, all) in kinds {
                    let reply = sentinel.run(&format!("SENTINEL {subcommand} {MASTER_NAME}"))?;
                    let known: Vec<_> = children(&reply).into_iter().map(fields).collect();
                    let ready = known.iter().filter(|it| {
                        it.get("flags").is_some_and(|found| found == flags)
                            && it.get("master-link-status").is_none_or(|status| status == "ok")
                    });
                    ensure!(ready.count() + 1 >= all, "{} knows {known:?}", sentinel.address());
                }
            }
            Ok(())
        })
    }
}
