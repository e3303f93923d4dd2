//! What the benchmark measures: one file of tables for each family of commands.
//! [`super::template`] explains the placeholders.

mod access;
mod aof;
mod bitmaps;
mod conditions;
mod filters;
mod geo;
mod hashes;
mod lists;
mod pubsub;
mod scripts;
mod sets;
mod sorted_sets;
mod streams;
mod strings;
mod tls;
mod transactions;

pub const WORKLOADS: &[&[Workload]] = &[
    strings::WORKLOADS,
    hashes::WORKLOADS,
    sorted_sets::WORKLOADS,
    lists::WORKLOADS,
    sets::WORKLOADS,
    bitmaps::WORKLOADS,
    streams::WORKLOADS,
    filters::WORKLOADS,
    geo::WORKLOADS,
    aof::WORKLOADS,
    scripts::WORKLOADS,
    transactions::WORKLOADS,
    pubsub::WORKLOADS,
    access::WORKLOADS,
    tls::WORKLOADS,
    conditions::WORKLOADS,
];
/// Strings come first; all the others count as collections.
pub const FOOTPRINTS: &[&[Footprint]] = &[
    strings::FOOTPRINTS,
    hashes::FOOTPRINTS,
    sorted_sets::FOOTPRINTS,
    lists::FOOTPRINTS,
    sets::FOOTPRINTS,
    bitmaps::FOOTPRINTS,
    streams::FOOTPRINTS,
    filters::FOOTPRINTS,
    geo::FOOTPRINTS,
];

/// Reads and writes of every type but strings.
pub const COLLECTIONS: Group = Group {
    name: "collections, pipelined",
    depths: &[32],
    targets: &[Target::Mean(2.0), Target::Lowest(1.2)],
};

/// Goals for the ratios of our collections' footprints to the smaller peer's.
pub const COLLECTION_MEMORY_MEAN: f64 = 0.72;
pub const COLLECTION_MEMORY_HIGHEST: f64 = 1.0;

/// Templates that fill a server; each is sent once for every combination of its indexes.
/// Workloads with equal datasets share the servers, so a workload must leave its dataset's shape
/// as it was.
pub type Dataset = &'static [&'static str];

/// Commands to time at each of a group's pipeline depths.
pub struct Workload {
    pub group: &'static Group,
    pub name: &'static str,
    pub template: &'static str,
    /// What other connections send, so that the template's commands stop blocking.
    pub feeder: Option<&'static str>,
    /// How many clients must receive each message that the template publishes.
    pub subscribers: usize,
    pub dataset: Dataset,
    pub must_hit: bool,
    pub once: bool,
    pub alone: bool,
    pub is_skewed: bool,
    /// How many clients send it, if not the usual number for its depth.
    pub connections: Option<usize>,
    pub start: Start,
}

/// How a workload's servers are started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    /// One thread on one core, and no persistence.
    Bare,
    /// The same, with a TLS port and no other.
    Tls,
    /// One core, and each program's own defaults: for ours, the AOF.
    Defaults,
    /// No persistence, all cores, and two threads in ours.
    TwoThreads,
}

/// Workloads that run at the same depths and are summed up together.
pub struct Group {
    pub name: &'static str,
    pub depths: &'static [usize],
    pub targets: &'static [Target],
}

/// A goal for the ratios of our rate to the faster peer's.
pub enum Target {
    /// The geometric mean of the group.
    Mean(f64),
    /// The geometric mean of its rows at one depth.
    MeanAtDepth(usize, f64),
    /// Its lowest row.
    Lowest(f64),
}

/// Data whose resident size is measured, per combination of the template's indexes.
pub struct Footprint {
    pub name: &'static str,
    pub template: &'static str,
    pub target_bytes: Option<f64>,
    pub alone: bool,
}

impl Group {
    const fn row(
        &'static self,
        name: &'static str,
        template: &'static str,
        dataset: Dataset,
    ) -> Workload {
        Workload {
            group: self,
            name,
            template,
            feeder: None,
            subscribers: 0,
            dataset,
            must_hit: false,
            once: false,
            is_skewed: false,
            connections: None,
            start: Start::Bare,
            alone: false,
        }
    }
}

impl Workload {
    /// A null reply fails the run.
    const fn hits(self) -> Self {
        Self { must_hit: true, ..self }
    }

    /// After each of its batches, another connection sends a batch of `feeder`.
    const fn fed_by(self, feeder: &'static str) -> Self {
        Self { feeder: Some(feeder), ..self }
    }

    /// So many clients subscribe to the channel of its template, a `PUBLISH` with no placeholder.
    const fn heard_by(self, subscribers: usize) -> Self {
        Self { subscribers, ..self }
    }

    /// Its indexes follow Zipf's law.
    const fn skewed(self) -> Self {
        Self { is_skewed: true, ..self }
    }

    const fn sent_by(self, connections: usize) -> Self {
        Self { connections: Some(connections), ..self }
    }

    const fn on(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Only our server runs it, since the peers lack its commands. It counts towards no target.
    const fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// Each round sends every combination once to new servers, rather than looping for a time:
    /// for commands that change their dataset for good.
    const fn once(self) -> Self {
        Self { once: true, ..self }
    }
}

impl Footprint {
    const fn of(name: &'static str, template: &'static str) -> Self {
        Self { name, template, target_bytes: None, alone: false }
    }

    /// Like [`Workload::alone`].
    const fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    const fn at_most(self, bytes: f64) -> Self {
        Self { target_bytes: Some(bytes), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::template::Template;

    #[test]
    fn every_template_parses() {
        let workloads = WORKLOADS.iter().copied().flatten();
        let speed = workloads.flat_map(|row| row.dataset.iter().chain([&row.template]));
        let memory = FOOTPRINTS.iter().copied().flatten().map(|row| &row.template);
        for template in speed.chain(memory) {
            Template::parse(template).unwrap();
        }
    }
}
