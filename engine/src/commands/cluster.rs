//! How a client asks a node of a cluster for slots that the node does not own.

use crate::Group;
use crate::commands::prelude::*;
use crate::routing::Asking;

pub const FILES: &[(Group, &[Spec])] = &[(Group::Cluster, &[ASKING, READONLY, READWRITE])];

const fn choosing(spec: Spec, summary: &'static str) -> Spec {
    spec.arity(1).flags(&[Flag::Fast]).categories(&["connection"]).doc("3.0.0", "", summary)
}

const ASKING: Spec = choosing(
    Spec::new("asking", asking),
    "Lets the next command or transaction use a slot that this node is importing.",
);

fn asking(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    require_cluster(cx)?;
    cx.client.activity.asking = Asking::Given;
    out.ok();
    Ok(())
}

const READONLY: Spec = choosing(
    Spec::new("readonly", |cx, _, out| read_replicas(cx, true, out)),
    "Lets the connection read from a replica in a cluster.",
)
.flags(&[Flag::Loading, Flag::Stale]);

const READWRITE: Spec = choosing(
    Spec::new("readwrite", |cx, _, out| read_replicas(cx, false, out)),
    "Undoes `READONLY`.",
)
.flags(&[Flag::Loading, Flag::Stale]);

fn read_replicas(cx: &mut Cx<'_>, is_on: bool, out: &mut ReplyBuf) -> Result<(), CmdError> {
    require_cluster(cx)?;
    cx.client.activity.reads_replicas = is_on;
    out.ok();
    Ok(())
}

fn require_cluster(cx: &Cx<'_>) -> Result<(), CmdError> {
    cx.settings().cluster_enabled.then_some(()).ok_or(CmdError::CLUSTER_DISABLED)
}
