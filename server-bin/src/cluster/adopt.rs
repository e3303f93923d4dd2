//! Makes the engine and replication go by the cluster's decisions, and tells it how far they are.

use std::collections::HashMap;
use std::mem::{replace, take};
use std::sync::Arc;

use cluster::{Progress, Route as Owner, SlotSet, Standing};
use engine::settings::Settings;
use engine::{ClusterNode, CmdError, Cx, Route, Routing};
use tokio::task::spawn_blocking;

use super::commands::refused;
use super::{Node, settings};

const MOVES_FIELD: &str = "shard-slots";

/// What the server goes by. Its lock is taken last, and only to read or replace it.
#[derive(Default)]
pub struct Adopted {
    standing: Standing,
    pub is_loaded: bool,
    /// What the replicas were last told of the slots.
    pub told: Option<[String; 4]>,
}

/// Adopts what the bus has changed. A command adopts its own changes before it answers.
pub async fn follow_changes(node: Arc<Node>) {
    loop {
        node.standing_changed.notified().await;
        let is_current = node.update_state(|state, _| {
            let Adopted { standing, is_loaded, told, .. } = &*node.adopted.lock();
            let is_done = state.to_drop.is_empty()
                && !state.cluster.has_duty()
                && state.cluster.moves_for_replicas() == *told;
            (is_done || !is_loaded) && state.cluster.standing() == *standing
        });
        if !is_current {
            let node = node.clone();
            _ = spawn_blocking(move || node.engine.alone(|cx| node.adopt(cx))).await;
        }
    }
}

impl Node {
    /// Needs [`engine::Scope::All`].
    pub(super) fn adopt(&self, cx: &mut Cx<'_>) {
        let (standing, duty, to_drop) = self.update_state(|state, _| {
            let is_loaded = self.adopted.lock().is_loaded;
            let to_drop = if is_loaded { take(&mut state.to_drop) } else { SlotSet::new() };
            let duty = is_loaded.then(|| state.cluster.take_duty());
            (
                state.cluster.standing(),
                duty,
                &to_drop - state.cluster.slots().of(state.cluster.id()),
            )
        });
        // First, so that blocked clients are redirected rather than dropped with the role.
        cx.set_routing(routing(&standing, cx.settings()));
        if let Some(duty) = duty {
            let changed = self.replication.change(cx, |node, now| duty.carry_out(node, now));
            changed.expect("only FAILOVER prevents it, and a cluster refuses that");
        }
        self.replication.hold_writes(cx, standing.holds_writes);
        if standing.master.is_none() {
            let dropped: usize = to_drop.iter().map(|slot| cx.delete_keys_in_slot(slot)).sum();
            if dropped > 0 {
                tracing::warn!("{dropped} keys are deleted, as their slots are not this node's");
            }
        }
        self.adopted.lock().standing = standing;
        self.tell_moves(cx);
        self.update(|cluster, now| cluster.observe(self.progress(), now));
        // A change that was undone meanwhile may have been taken for no change.
        self.standing_changed.notify_one();
    }

    /// Puts this master's slots and open moves in the stream, if they have changed.
    fn tell_moves(&self, cx: &mut Cx<'_>) {
        let words = self.state.lock().cluster.moves_for_replicas();
        let (is_news, leaving) = {
            let Adopted { standing, told, .. } = &mut *self.adopted.lock();
            let leaving = Vec::from_iter(standing.migrating.iter().map(|&(slot, _)| slot));
            (replace(told, words.clone()) != words, leaving)
        };
        if let Some(words) = words.filter(|_| is_news) {
            // An `ASK` must wait like a write. Any other slot will do to hold the command's own reply.
            let slots = leaving.into_iter().chain([0]);
            cx.tell_replicas_of_slots(&words.each_ref().map(|word| word.as_bytes()), slots);
        }
    }

    /// The auxiliary field that gives a full sync the slots and moves of its data. The gate must be closed.
    pub fn moves_for_snapshot(&self) -> Option<(&'static str, String)> {
        self.adopted.lock().told.clone().map(|[.., moves]| (MOVES_FIELD, moves))
    }

    /// Takes that field from the snapshot that is about to replace this replica's data.
    pub fn hear_snapshot(&self, fields: &[(Vec<u8>, Vec<u8>)]) {
        if let Some(moves) = replication::aux_field(fields, MOVES_FIELD) {
            self.update(|cluster, now| cluster.hear_masters_moves(&[b"shard", moves], now));
        }
    }

    pub(super) fn progress(&self) -> Progress {
        // In this order, since an offset that is read after the writes have stopped is the last.
        let Standing { master, holds_writes, .. } = self.adopted.lock().standing;
        let standing = Standing { master, holds_writes, ..Standing::default() };
        Progress::of(&self.replication.standing(), &standing, self.replication.now())
    }
}

impl ClusterNode for Node {
    fn data_loaded(&self, cx: &mut Cx<'_>) {
        self.adopted.lock().is_loaded = true;
        self.adopt(cx);
        let with_keys: SlotSet = cx.slots_with_keys().into_iter().collect();
        self.update(|cluster, now| match with_keys.is_empty() {
            true => cluster.start_empty(now),
            false => cluster.account_for_keys(&with_keys, now),
        });
        self.adopt(cx);
    }

    fn configure(&self, cx: &mut Cx<'_>) {
        self.update(|cluster, now| {
            cluster.configure(settings::config(cx.settings(), self.port.number), now)
        });
        self.adopt(cx);
    }

    fn reset_statistics(&self) {
        self.update(|cluster, _| cluster.reset_statistics());
    }

    fn connections(&self) -> usize {
        self.state.lock().links.len()
    }

    fn queued_bytes(&self) -> usize {
        self.state.lock().links.values().map(|link| link.queued_bytes()).sum()
    }

    fn close_links(&self, direction: &[u8], node: &[u8]) -> Result<(), CmdError> {
        self.update(|cluster, now| cluster.close_links(direction, node, now)).map_err(refused)
    }

    fn ignore_messages(&self, kind: Option<u16>) {
        self.update(|cluster, _| cluster.ignore_messages(kind));
    }

    fn info(&self) -> String {
        self.state.lock().cluster.info()
    }
}

fn routing<'a>(standing: &'a Standing, settings: &Settings) -> Routing {
    let mut routing = Routing {
        is_down: !standing.is_up,
        allows_reads_when_down: settings.cluster_allow_reads_when_down,
        allows_shard_channels_when_down: settings.cluster_allow_pubsubshard_when_down,
        ..Routing::default()
    };
    let (Routing { slots, addresses, .. }, mut places) = (&mut routing, HashMap::new());
    let mut place = |address: &'a cluster::Endpoint| {
        *places.entry(address).or_insert_with(|| {
            let cluster::Endpoint { plain, tls } = address.clone();
            addresses.push(engine::Endpoint { plain, tls });
            addresses.len() as u16 - 1
        })
    };
    for (range, owner) in &standing.routes {
        slots[usize::from(*range.start())..=usize::from(*range.end())].fill(match owner {
            Owner::Mine => Route::Mine,
            Owner::Master(address) => Route::MyMasters(place(address)),
            Owner::Other(address) => Route::At(place(address)),
        });
    }
    for (slot, target) in &standing.migrating {
        if let route @ Route::Mine = &mut slots[usize::from(*slot)] {
            *route = Route::MigratingTo(place(target));
        }
    }
    for &slot in &standing.importing {
        if let Route::At(source) = slots[usize::from(slot)] {
            slots[usize::from(slot)] = Route::Importing(source);
        }
    }
    routing
}
