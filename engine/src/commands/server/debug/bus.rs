//! Subcommands that disturb the cluster bus.

use super::Subcommand;
use crate::commands::prelude::*;

pub const CLUSTERLINK: Subcommand = Subcommand {
    name: "CLUSTERLINK",
    syntax: "KILL (TO | FROM | ALL) node-id",
    summary: "Closes the bus's links with a node. They are made again.",
    arguments: 3..=3,
    handler: cluster_link,
};

fn cluster_link(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if !args.bytes()?.eq_ignore_ascii_case(b"kill") {
        return Err(CmdError::bad_subcommand("debug", b"clusterlink"));
    }
    let node = cx.engine.host.cluster_node();
    node.ok_or(CmdError::new("ERR Debug option only available for cluster mode enabled setup!"))?
        .close_links(args.bytes()?, args.bytes()?)?;
    out.ok();
    Ok(())
}

pub const DROP_CLUSTER_PACKET_FILTER: Subcommand = Subcommand {
    name: "DROP-CLUSTER-PACKET-FILTER",
    syntax: "type",
    summary: "Ignores the bus's messages of that type, such as 0 for PING. With -1, ignores none.",
    arguments: 1..=1,
    handler: |cx, mut args, out| {
        let kind = args.int()?.try_into().ok();
        cx.engine.host.cluster_node().inspect(|node| node.ignore_messages(kind));
        out.ok();
        Ok(())
    },
};
