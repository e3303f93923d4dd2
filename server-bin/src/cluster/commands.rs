//! The specs of `CLUSTER`. The `cluster` crate has what the subcommands do.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Cluster, LinkId, Refusal, Server, Slot};
use engine::tips::VARIES;
use engine::{Args, CmdError, Cx, Flag, HELP, Scope, Spec};
use resp_proto::ReplyBuf;

use super::Node;
use super::link::Outbox;

/// They belong to [`engine::Group::Cluster`].
pub const COMMANDS: &[Spec] = &[Spec::container("cluster", SUBCOMMANDS).doc(
    "3.0.0",
    "",
    "Describes and changes the cluster.",
)];

const ANY_TIME: &[Flag] = &[Flag::Loading, Flag::Stale];

const fn report(name: &'static str, arity: i32) -> Spec {
    Spec::new(name, run).arity(arity).flags(ANY_TIME)
}

const fn varying(name: &'static str, arity: i32) -> Spec {
    report(name, arity).tips(VARIES)
}

/// A move ends when these find no keys, so a master that may lack some does not answer them.
const fn of_keys(name: &'static str, arity: i32) -> Spec {
    Spec::new(name, run_on_keys)
        .arity(arity)
        .flags(&[Flag::Stale, Flag::MovesSlots])
        .scope(Scope::Walk)
}

const fn for_admins(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::Admin, Flag::Stale]).scope(Scope::All)
}

const fn change(name: &'static str, arity: i32) -> Spec {
    for_admins(Spec::new(name, run_and_adopt), arity).flags(&[Flag::NoAsyncLoading])
}

const RANGES: &str = "(start-slot:int end-slot:int)...";

#[rustfmt::skip]
const SUBCOMMANDS: &[Spec] = &[
    change("addslots", -3).doc("3.0.0", "slot:int...", "Gives this node slots that nobody has."),
    change("addslotsrange", -4).doc("7.0.0", RANGES, "Like ADDSLOTS, for ranges."),
    change("bumpepoch", 2).tips(VARIES).doc("3.0.0", "", "Makes this node's claim to its slots the latest."),
    varying("count-failure-reports", 3).flags(&[Flag::Admin]).doc("3.0.0", "node-id", "Counts the other masters that suspect a node."),
    of_keys("countkeysinslot", 3).doc("3.0.0", "slot:int", "Counts this node's keys in a slot."),
    change("delslots", -3).doc("3.0.0", "slot:int...", "Makes this node forget who has these slots."),
    change("delslotsrange", -4).doc("7.0.0", RANGES, "Like DELSLOTS, for ranges."),
    change("failover", -2).doc("3.0.0", "[FORCE | TAKEOVER]", "Makes this replica replace its master."),
    change("flushslots", 2).doc("3.0.0", "", "Gives up this node's slots."),
    change("forget", 3).doc("3.0.0", "node-id", "Removes a node from the cluster."),
    of_keys("getkeysinslot", 4).tips(VARIES).doc("3.0.0", "slot:int count:int", "Lists this node's keys in a slot."),
    varying("info", 2).doc("3.0.0", "", "Gives the cluster's state and figures."),
    report("keyslot", 3).doc("3.0.0", "name", "Gives the slot of a key."),
    varying("links", 2).doc("7.0.0", "", "Lists the connections of the bus."),
    change("meet", -4).doc("3.0.0", "ip port:int [cluster-bus-port:int]", "Joins this node and another."),
    report("myid", 2).doc("3.0.0", "", "Gives this node's id."),
    varying("myshardid", 2).doc("7.2.0", "", "Gives the id of this node's shard."),
    varying("nodes", 2).doc("3.0.0", "", "Describes each node in a line."),
    varying("replicas", 3).flags(&[Flag::Admin]).doc("5.0.0", "node-id", "Describes a master's replicas."),
    change("replicate", 3).doc("3.0.0", "node-id", "Makes this node a replica of a master."),
    for_admins(Spec::new("reset", run_and_adopt), -2).flags(&[Flag::NoScript]).doc("3.0.0", "[HARD | SOFT]", "Makes this node forget all others, and with HARD its id."),
    change("saveconfig", 2).doc("3.0.0", "", "Writes the cluster's file."),
    change("set-config-epoch", 3).doc("3.0.0", "config-epoch:int", "Sets the epoch of a new node."),
    for_admins(Spec::new("setslot", set_slot), -4).flags(&[Flag::NoAsyncLoading, Flag::MovesSlots])
        .doc("3.0.0", "slot:int (IMPORTING source | MIGRATING target | NODE owner | STABLE)", "Begins, ends or drops a slot's move."),
    varying("shards", 2).doc("7.0.0", "", "Lists each shard's slots and nodes."),
    varying("slaves", 3).flags(&[Flag::Admin]).doc("3.0.0", "node-id", "An older name for REPLICAS."),
    report("slot-stats", -4).scope(Scope::All).tips(&["nondeterministic_output", "request_policy:all_shards"])
        .doc("8.2.0", "(SLOTSRANGE start-slot:int end-slot:int | ORDERBY metric [LIMIT limit:int] [ASC | DESC])", "Counts the keys in each of this shard's slots."),
    varying("slots", 2).doc("3.0.0", "", "Lists each range of slots with its nodes."),
    HELP,
];

/// Shards are locked through it, so beside the node's lock it serves only under [`Scope::All`].
struct Data<'c, 'a> {
    cx: RefCell<&'c mut Cx<'a>>,
    links: &'c BTreeMap<LinkId, Outbox>,
}

impl Server for Data<'_, '_> {
    fn has_keys(&self) -> bool {
        !self.cx.borrow_mut().slots_with_keys().is_empty()
    }

    fn count_keys(&self, slot: Slot) -> usize {
        self.cx.borrow_mut().count_keys_in_slot(slot)
    }

    fn list_keys(&self, slot: Slot, limit: usize) -> Vec<Vec<u8>> {
        self.cx.borrow_mut().keys_in_slot(slot, limit)
    }

    fn is_client_tls(&self) -> bool {
        self.cx.borrow().is_client_tls()
    }

    fn queued_bytes(&self, link: LinkId) -> usize {
        self.links.get(&link).map_or(0, Outbox::queued_bytes)
    }
}

fn node(cx: &Cx<'_>) -> Result<Arc<Node>, CmdError> {
    cx.cluster_node().ok_or(CmdError::CLUSTER_DISABLED)
}

fn words<'a>(args: &Args<'a>) -> Vec<&'a [u8]> {
    [&[args.name_as_sent()], args.rest()].concat()
}

pub(super) fn refused(refusal: Refusal) -> CmdError {
    refusal.to_string().into()
}

fn run(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let node = node(cx)?;
    node.update_state(|state, now| {
        // Reports give this node's offset.
        state.cluster.observe(node.progress(), now);
        let data = Data { cx: cx.into(), links: &state.links };
        state.cluster.command(&words(&args), &data, out, now).map_err(refused)
    })
}

fn run_and_adopt(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let node = node(cx)?;
    run(cx, args, out)?;
    node.adopt(cx);
    Ok(())
}

fn set_slot(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let node = node(cx)?;
    if cx.is_routed() {
        run(cx, args, out)?;
        // Even if nothing has changed: an earlier try may not have reached the replicas yet.
        node.adopted.lock().told = None;
        node.adopt(cx);
    } else {
        node.update(|cluster, now| cluster.hear_masters_moves(args.rest(), now));
        out.ok();
    }
    Ok(())
}

fn run_on_keys(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    node(cx)?;
    let data = Data { cx: cx.into(), links: &BTreeMap::new() };
    Cluster::key_command(&words(&args), &data, out).map_err(refused)
}
