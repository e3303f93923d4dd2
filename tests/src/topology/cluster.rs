//! A cluster, formed by the commands that `redis-cli --cluster create` would send.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};

use super::{NODE_LINES, Topology};
use crate::reply::info_fields;
use crate::{Client, Server, Setup, eventually};

const SLOTS: usize = 16384;

/// A line of `CLUSTER NODES`.
#[derive(Clone, Debug)]
pub struct ClusterNode {
    pub id: String,
    pub port: u16,
    pub flags: Vec<String>,
    /// The id of the node that it copies.
    pub master: Option<String>,
    pub config_epoch: u64,
    pub slots: Vec<RangeInclusive<u16>>,
}

impl ClusterNode {
    /// All the nodes, as that server sees them.
    pub fn list(client: &mut Client) -> Result<Vec<Self>> {
        client.text("CLUSTER NODES")?.lines().map(Self::parse).collect()
    }

    /// That server, as it sees itself.
    pub fn myself(client: &mut Client) -> Result<Self> {
        let myself = Self::list(client)?.into_iter().find(|it| it.has_flag("myself"));
        myself.context("a node does not list itself")
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    pub fn owns(&self, slot: u16) -> bool {
        self.slots.iter().any(|range| range.contains(&slot))
    }

    fn parse(line: &str) -> Result<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let [id, address, flags, master, _, _, config_epoch, _, slots @ ..] = &words[..] else {
            bail!("CLUSTER NODES has the line {line:?}");
        };
        let port = address.split('@').next().and_then(|address| address.rsplit(':').next());
        let range = |word: &&str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            Ok(first.parse()?..=last.parse()?)
        };
        Ok(Self {
            id: (*id).into(),
            port: port.unwrap_or_default().parse()?,
            flags: flags.split(',').map(Into::into).collect(),
            master: (*master != "-").then(|| (*master).into()),
            config_epoch: config_epoch.parse()?,
            // Brackets hold the slots that are moving.
            slots: slots
                .iter()
                .filter(|it| !it.starts_with('['))
                .map(range)
                .collect::<Result<_>>()?,
        })
    }
}

impl Topology {
    /// The first `masters` nodes share the slots evenly, and the others are dealt out to them as
    /// replicas: node `i` copies node `i % masters`. Unless the setups say otherwise,
    /// `cluster-node-timeout` is 3,000.
    pub fn cluster(setups: &[Setup], masters: usize) -> Result<Self> {
        ensure!((1..=setups.len().min(SLOTS)).contains(&masters), "a cluster needs its masters");
        let mut cluster = Self { nodes: Vec::new(), sentinels: Vec::new() };
        for (index, setup) in setups.iter().enumerate() {
            let node = start(setup)?;
            if index < masters {
                let (first, end) = (index * SLOTS / masters, (index + 1) * SLOTS / masters);
                node.run(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1))?;
            }
            node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1))?;
            cluster.introduce(node)?;
        }
        for (index, node) in cluster.nodes.iter().enumerate().skip(masters) {
            replicate(node, &cluster.nodes[index % masters])?;
        }
        cluster.await_links()?;
        cluster.await_agreement()?;
        Ok(cluster)
    }

    /// Adds a node to a cluster, as a replica of node `master` or else as a master without slots.
    /// Gives its index.
    pub fn join_cluster(&mut self, setup: &Setup, master: Option<usize>) -> Result<usize> {
        self.introduce(start(setup)?)?;
        let index = self.nodes.len() - 1;
        if let Some(master) = master {
            replicate(&self.nodes[index], &self.nodes[master])?;
            self.await_links()?;
        }
        self.await_agreement()?;
        Ok(index)
    }

    /// The index of the node that owns the key's slot, in the eyes of the first running node.
    pub fn owner_of(&self, key: &str) -> Result<usize> {
        let node = self.nodes.iter().find(|node| node.is_running()).context("no node runs")?;
        let mut client = node.connect()?;
        let slot: u16 = crate::reply::text(&client.ask(&["CLUSTER", "KEYSLOT", key])?).parse()?;
        let owner = ClusterNode::list(&mut client)?.into_iter().find(|node| node.owns(slot));
        self.node_on(owner.with_context(|| format!("nobody owns slot {slot}"))?.port)
    }

    /// Waits until every running node says `cluster_state:ok`, and all agree on who is there, who
    /// copies whom and who owns which slots.
    pub fn await_agreement(&self) -> Result<()> {
        eventually("the cluster to agree", || {
            let mut views = BTreeSet::new();
            for node in self.nodes.iter().filter(|node| node.is_running()) {
                let mut client = node.connect()?;
                let state = info_fields(&client.run("CLUSTER INFO")?).remove("cluster_state");
                ensure!(state.as_deref() == Some("ok"), "{} is in state {state:?}", node.port());
                let describe = |it: ClusterNode| {
                    format!("{} {} {:?} {:?}", it.id, it.port, it.master, it.slots)
                };
                views.insert(BTreeSet::from_iter(
                    ClusterNode::list(&mut client)?.into_iter().map(describe),
                ));
            }
            ensure!(views.len() == 1, "the views are {views:#?}");
            Ok(())
        })
    }

    /// Meeting everyone is quicker than waiting for gossip.
    fn introduce(&mut self, node: Server) -> Result<()> {
        let mut client = node.connect()?;
        for other in self.nodes.iter().filter(|other| other.is_running()) {
            let (address, bus_port) = (other.address(), other.bus_port().context("no cluster")?);
            client.run(&format!("CLUSTER MEET {} {} {bus_port}", address.ip(), address.port()))?;
        }
        self.nodes.push(node);
        Ok(())
    }
}

fn start(setup: &Setup) -> Result<Server> {
    Server::cluster_node(&setup.after(format!("{NODE_LINES}\ncluster-node-timeout 3000")))
}

fn replicate(replica: &Server, master: &Server) -> Result<()> {
    let command = format!("CLUSTER REPLICATE {}", master.text("CLUSTER MYID")?);
    eventually("a replica to meet its master", || replica.run(&command).map(drop))
}

/// Fails while a replica that is going to be in its master's in-sync set is not.
pub(super) fn ensure_member(replica: &Server, master: &Server) -> Result<()> {
    let info = info_fields(&master.run("INFO replication")?);
    let Some(reason) = info.get("replication_ack_reason") else { return Ok(()) };
    let me = ClusterNode::myself(&mut replica.connect()?)?;
    let is_async = reason.contains("Redis or Valkey") || reason.contains("is async");
    let is_member =
        info["in_sync_replicas"].contains(&me.id) && info["in_sync_record_pending"] == "0";
    ensure!(is_member || is_async || me.has_flag("nofailover"), "{info:?}");
    Ok(())
}
