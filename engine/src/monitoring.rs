//! What a monitor outside the protocol can learn, whatever the server is busy with.
//!
//! ```
//! use engine::{Engine, Peer, settings::Settings};
//!
//! let engine = Engine::new(Settings::default());
//! engine.connect(Peer::in_process())?.call(&["SET", "k", "v"]);
//!
//! assert!(engine.info().contains(&("total_commands_processed".into(), "1".into())));
//! assert_eq!(engine.hindrance(), None);
//! # Ok::<(), engine::Refusal>(())
//! ```

use std::time::Duration;

use crate::Engine;
use crate::commands::describe_server;
use crate::conditions::Condition;
use crate::latency::Histogram;

/// How long [`Engine::info`] waits for a command that has all the data to itself.
const PATIENCE: Duration = Duration::from_millis(250);

/// Why a client's read would not get a current answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Hindrance {
    #[error("the server is shutting down")]
    Stopping,
    #[error("the data is loading")]
    Loading,
    #[error("a script has run for longer than busy-reply-threshold")]
    SlowScript,
    #[error("the replica is not following its master")]
    MasterDown,
    #[error("the master has yet to be confirmed in its role")]
    Unconfirmed,
    #[error("the cluster is down")]
    ClusterDown,
}

/// How long the calls of one command took.
pub struct Latencies<'e> {
    /// Its own name, even if it has been renamed.
    pub command: &'e str,
    histogram: Histogram,
}

impl Latencies<'_> {
    /// How many calls took no longer than `limit`. Those within a sixteenth of it may be missed.
    pub fn within(&self, limit: Duration) -> u64 {
        let below = |&(nanos, _): &(u64, u64)| u128::from(nanos) <= limit.as_nanos();
        self.histogram.cumulative().take_while(below).last().map_or(0, |(_, calls)| calls)
    }
}

impl Engine {
    /// The names and values of `INFO`, with those of `CLUSTER INFO`, and without the sections
    /// `Latencystats` and `Keysizes`. While a command holds all the data for long, such as a slow
    /// script, the fields that count keys are missing. It may block the thread for a moment.
    pub fn info(&self) -> Vec<(String, String)> {
        let mut fields = self.look_on(PATIENCE, describe_server);
        let cluster = self.host.cluster_node().map(|node| node.info()).unwrap_or_default();
        let cluster = cluster.lines().filter_map(|line| line.split_once(':'));
        fields.extend(cluster.map(|(name, value)| (name.into(), value.into())));
        fields
    }

    /// For each command that has run while `latency-tracking` was on.
    pub fn latencies(&self) -> impl Iterator<Item = Latencies<'_>> {
        let histograms = self.stats.histograms().into_iter();
        histograms.map(|(id, histogram)| Latencies {
            command: &self.commands.all()[id].full_name,
            histogram,
        })
    }

    /// What keeps the server from being ready for clients, if anything. It takes no lock.
    pub fn hindrance(&self) -> Option<Hindrance> {
        let has = |condition| self.conditions.has(condition);
        let is_cluster_down = self.routing.as_ref().is_some_and(|it| it.load().table.is_down);
        [
            (has(Condition::Stopped), Hindrance::Stopping),
            (has(Condition::Loading), Hindrance::Loading),
            (has(Condition::Busy), Hindrance::SlowScript),
            (has(Condition::MasterDown), Hindrance::MasterDown),
            (has(Condition::Fenced) || has(Condition::TakingOver), Hindrance::Unconfirmed),
            (is_cluster_down, Hindrance::ClusterDown),
        ]
        .into_iter()
        .find_map(|(holds, hindrance)| holds.then_some(hindrance))
    }
}
