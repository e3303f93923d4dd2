//! Groups of servers. Each constructor returns once its group is ready for a failover.

mod cluster;
mod sentinel;

use anyhow::{Context, Result, ensure};

use crate::{Server, Setup, data, eventually};
pub use cluster::ClusterNode;
pub use sentinel::MASTER_NAME;

/// Redis would wait five seconds for more replicas before each full sync.
const NODE_LINES: &str = "repl-diskless-sync-delay 0";

pub struct Topology {
    /// The data nodes, in the order of their setups.
    pub nodes: Vec<Server>,
    pub sentinels: Vec<Server>,
}

impl Topology {
    /// The first node is the master, and the others are its replicas.
    pub fn replicas(setups: &[Setup]) -> Result<Self> {
        let (first, others) = setups.split_first().context("a group needs a master")?;
        let mut nodes = vec![Server::node(&first.after(NODE_LINES))?];
        let master = nodes[0].address();
        let lines = format!("{NODE_LINES}\nreplicaof {} {}", master.ip(), master.port());
        for setup in others {
            nodes.push(Server::node(&setup.after(&lines))?);
        }
        let group = Self { nodes, sentinels: Vec::new() };
        group.await_links()?;
        Ok(group)
    }

    /// The index of the data node on that port.
    pub fn node_on(&self, port: u16) -> Result<usize> {
        let index = self.nodes.iter().position(|node| node.port() == port);
        index.with_context(|| format!("no node has port {port}"))
    }

    /// The index of the node that this one says it copies, or `None` if it is a master.
    pub fn master_of(&self, node: usize) -> Result<Option<usize>> {
        match self.nodes[node].text("ROLE")?.split(' ').collect::<Vec<_>>()[..] {
            ["slave", _, port, ..] => self.node_on(port.parse()?).map(Some),
            _ => Ok(None),
        }
    }

    /// Waits until each running replica is linked to its master and has the same data. Writes must
    /// have stopped.
    pub fn await_equal_data(&self) -> Result<()> {
        self.await_links()?;
        eventually("equal data", || {
            let mut pairs = self.pairs()?.into_iter();
            pairs.try_for_each(|(master, replica)| data::ensure_equal(master, replica))
        })
    }

    /// Waits until each running replica has finished its sync, and its master knows so. In a cluster
    /// it has also joined the in-sync set, if it will.
    pub fn await_links(&self) -> Result<()> {
        eventually("the replicas' links", || {
            for (master, replica) in self.pairs()? {
                let (port, status) = (replica.port(), replica.info("master_link_status")?);
                ensure!(status == "up", "the link of the replica on port {port} is {status}");
                let info = master.text("INFO replication")?;
                ensure!(info.contains(&format!("port={port},state=online")), "{port}: {info}");
                if master.bus_port().is_some() {
                    cluster::ensure_member(replica, master)?;
                }
            }
            Ok(())
        })
    }

    /// Each running replica, after its master.
    fn pairs(&self) -> Result<Vec<(&Server, &Server)>> {
        let mut pairs = Vec::new();
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, it)| it.is_running()) {
            pairs.extend(self.master_of(index)?.map(|master| (&self.nodes[master], node)));
        }
        Ok(pairs)
    }
}
