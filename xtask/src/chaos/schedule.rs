//! The faults that a seed chooses. They name servers by role, since who has which role depends on
//! how the earlier ones turned out.

use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;

use super::Shape;
use super::client::TIMEOUTS;
use super::shards::SHARDS;

pub const SENTINELS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// kill -9, and a restart with the same files
    Kill,
    /// SIGSTOP
    Pause,
    /// kill -9, and a restart with no files, or with only the config file
    Wipe,
    /// Dropped packets, one way or both
    Partition,
}

/// A place in the group as a round begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    /// Rank 0 is the shard's master.
    Node {
        shard: usize,
        rank: usize,
    },
    Sentinel(usize),
    Clients(usize),
}

/// What is dropped between two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Everything,
    /// The packets from the first to the second.
    Packets,
    /// The connections that the first opens, while those that the second opens work.
    Calls,
}

/// What a server restarts without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Its data, and all that was added to its config file. Only the others can tell it what it was.
    Everything,
    /// Its data. It returns at once and only clients reach it, so only its config file can tell it.
    Dir,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Kill(Vec<Seat>),
    Pause(Seat),
    Wipe(Seat, Loss),
    Partition(Vec<Seat>, Vec<Seat>, Cut),
}

/// A calm, and then faults that pile up, each followed by a wait. All are mended together.
#[derive(Debug, PartialEq, Eq)]
pub struct Round {
    pub calm: Duration,
    pub faults: Vec<(Fault, Duration)>,
}

/// Endless rounds.
pub struct Schedule {
    shape: Shape,
    kinds: Vec<Kind>,
    rng: Rng,
    is_first: bool,
    /// The last node that was wiped kept its config file. They take turns.
    keeps_config: bool,
}

impl Shape {
    /// How many shards there are, and how many nodes in each.
    pub fn size(self) -> (usize, usize) {
        match self {
            Self::Sentinel => (1, 3),
            Self::Cluster => (SHARDS, 2),
        }
    }

    fn servers(self) -> Vec<Seat> {
        let (shards, ranks) = self.size();
        let nodes = (0..shards * ranks).map(|i| Seat::Node { shard: i % shards, rank: i / shards });
        let sentinels = if self == Self::Sentinel { SENTINELS } else { 0 };
        nodes.chain((0..sentinels).map(Seat::Sentinel)).collect()
    }
}

impl Schedule {
    /// With no `kinds`, it has them all.
    pub fn new(shape: Shape, kinds: &[Kind], seed: u64) -> Self {
        use Kind::{Kill, Partition, Pause, Wipe};
        let mut weighted = vec![Partition, Partition, Partition, Kill, Kill, Pause, Wipe];
        weighted.retain(|kind| kinds.is_empty() || kinds.contains(kind));
        Self {
            shape,
            kinds: weighted,
            rng: Rng::with_seed(seed),
            is_first: true,
            keeps_config: false,
        }
    }

    fn fault(&mut self, kind: Kind) -> Fault {
        let server = self.server();
        match kind {
            Kind::Pause => Fault::Pause(server),
            Kind::Wipe => {
                // A cluster node without its data is a stranger, whatever else it has.
                let may_keep_config =
                    self.shape == Shape::Sentinel && matches!(server, Seat::Node { .. });
                self.keeps_config ^= may_keep_config;
                Fault::Wipe(
                    server,
                    if may_keep_config && self.keeps_config { Loss::Dir } else { Loss::Everything },
                )
            }
            Kind::Kill => Fault::Kill(match self.rng.u8(..8) {
                0 => self.shape.servers(),
                1 => self
                    .shape
                    .servers()
                    .into_iter()
                    .filter(|it| in_one_shard(*it, server))
                    .collect(),
                _ => vec![server],
            }),
            Kind::Partition => {
                let (mut near, mut far) = self.sides(server);
                if self.rng.bool() {
                    std::mem::swap(&mut near, &mut far);
                }
                let cuts = [Cut::Everything, Cut::Everything, Cut::Packets, Cut::Calls];
                Fault::Partition(near, far, cuts[self.rng.usize(..cuts.len())])
            }
        }
    }

    fn sides(&mut self, server: Seat) -> (Vec<Seat>, Vec<Seat>) {
        let mut near = vec![server];
        if self.rng.u8(..4) == 0 {
            // Only some links fail, and the other servers see both sides.
            let (_, mut far) = self.against_the_rest(vec![server]);
            far.retain(|seat| !matches!(seat, Seat::Clients(_)));
            self.rng.shuffle(&mut far);
            far.truncate(self.rng.usize(1..far.len()));
            return (near, far);
        }
        near.extend(
            self.shape.servers().iter().filter(|it| **it != server && self.rng.u8(..6) == 0),
        );
        near.extend((0..TIMEOUTS.len()).filter(|_| self.rng.bool()).map(Seat::Clients));
        self.against_the_rest(near)
    }

    fn against_the_rest(&self, near: Vec<Seat>) -> (Vec<Seat>, Vec<Seat>) {
        let all = self.shape.servers().into_iter().chain((0..TIMEOUTS.len()).map(Seat::Clients));
        let far = all.filter(|seat| !near.contains(seat)).collect();
        (near, far)
    }

    /// A master, more often than not.
    fn server(&mut self) -> Seat {
        let servers = self.shape.servers();
        if self.rng.bool() { self.master() } else { servers[self.rng.usize(..servers.len())] }
    }

    fn master(&mut self) -> Seat {
        Seat::Node { shard: self.rng.usize(..self.shape.size().0), rank: 0 }
    }

    /// Well under the 3 seconds after which a server counts as down, about that, or well over.
    fn wait(&mut self) -> Duration {
        let millis = [0..1500, 2500..4500, 5000..9000][self.rng.usize(..3)].clone();
        Duration::from_millis(self.rng.u64(millis))
    }
}

fn in_one_shard(one: Seat, other: Seat) -> bool {
    match (one, other) {
        (Seat::Node { shard: one, .. }, Seat::Node { shard: other, .. }) => one == other,
        _ => matches!((one, other), (Seat::Sentinel(_), Seat::Sentinel(_))),
    }
}

impl Iterator for Schedule {
    type Item = Round;

    fn next(&mut self) -> Option<Round> {
        let calm = Duration::from_millis(self.rng.u64(1000..6000));
        // Even the shortest run has the fault that asynchronous replication cannot survive.
        if std::mem::take(&mut self.is_first) && self.kinds.contains(&Kind::Partition) {
            let master = self.master();
            let (near, far) = self.against_the_rest(vec![master, Seat::Clients(0)]);
            let fault = Fault::Partition(near, far, Cut::Everything);
            return Some(Round { calm, faults: vec![(fault, Duration::from_secs(8))] });
        }
        let mut kinds = Vec::from_iter(
            (0..self.rng.usize(1..=3)).map(|_| self.kinds[self.rng.usize(..self.kinds.len())]),
        );
        // After another fault, that disk might hold the only copy.
        if kinds[0] == Kind::Wipe {
            kinds.truncate(1);
        } else {
            kinds.retain(|kind| *kind != Kind::Wipe);
        }
        let faults = kinds.into_iter().map(|kind| (self.fault(kind), self.wait())).collect();
        Some(Round { calm, faults })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(shape: Shape, kinds: &[Kind], seed: u64) -> Vec<Round> {
        Schedule::new(shape, kinds, seed).take(500).collect()
    }

    #[test]
    fn the_seed_decides_the_faults() {
        assert_eq!(rounds(Shape::Cluster, &[], 1), rounds(Shape::Cluster, &[], 1));
        assert_ne!(rounds(Shape::Cluster, &[], 1), rounds(Shape::Cluster, &[], 2));
    }

    #[test]
    fn a_lost_disk_is_the_only_fault_of_its_round() {
        for shape in [Shape::Sentinel, Shape::Cluster] {
            let mut wipes = rounds(shape, &[], 1);
            wipes.retain(|round| round.faults.iter().any(|it| matches!(it.0, Fault::Wipe(..))));
            assert!(wipes.len() > 20);
            assert!(wipes.iter().all(|round| round.faults.len() == 1));
        }
    }

    #[test]
    fn only_the_chosen_kinds_occur() {
        let rounds = rounds(Shape::Sentinel, &[Kind::Pause], 1);
        assert!(rounds.iter().flat_map(|it| &it.faults).all(|it| matches!(it.0, Fault::Pause(_))));
    }
}
