//! Pub/sub. The subscriptions themselves are in `engine/src/pubsub`.

mod inspect;
#[cfg(test)]
mod notification_tests;
#[cfg(test)]
mod tests;

use crate::commands::prelude::*;
use crate::pubsub::Kind;
use crate::{Channels, Group};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::PubSub, &[SUBSCRIBE, PSUBSCRIBE, SSUBSCRIBE, UNSUBSCRIBE, PUNSUBSCRIBE, SUNSUBSCRIBE]),
    (Group::PubSub, &[PUBLISH, SPUBLISH, inspect::PUBSUB]),
];

/// They hold the gate, so that none runs in the middle of a script.
const fn pubsub(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::PubSub, Flag::Loading, Flag::Stale]).scope(Scope::Keys)
}

const fn joining(spec: Spec) -> Spec {
    leaving(spec).arity(-2).flags(&[Flag::DenyOom]).channels(Channels::All)
}

const fn leaving(spec: Spec) -> Spec {
    pubsub(spec, -1).flags(&[Flag::NoScript, Flag::AllowSubscribed])
}

const fn publishing(spec: Spec) -> Spec {
    pubsub(spec, 3).flags(&[Flag::Fast, Flag::MayWrite]).channels(Channels::First)
}

const SHARD_CHANNELS: KeySpec = KeySpec::range(1, -1, KeyUse::NOT_KEY);

const SUBSCRIBE: Spec =
    joining(Spec::new("subscribe", |cx, args, out| subscribe(cx, args, out, Kind::Channel))).doc(
        "2.0.0",
        "channel...",
        "Starts to receive the messages of channels.",
    );

const PSUBSCRIBE: Spec =
    joining(Spec::new("psubscribe", |cx, args, out| subscribe(cx, args, out, Kind::Pattern)))
        .channels(Channels::Patterns)
        .doc(
            "2.0.0",
            "pattern:pattern...",
            "Starts to receive the messages of all channels that match patterns.",
        );

const SSUBSCRIBE: Spec = joining(Spec::new("ssubscribe", ssubscribe)).keys(SHARD_CHANNELS).doc(
    "7.0.0",
    "shardchannel...",
    "Starts to receive the messages of shard channels.",
);

fn ssubscribe(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if cx.cannot_block() {
        return Err(CmdError::new("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    subscribe(cx, args, out, Kind::ShardChannel)
}

fn subscribe(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    kind: Kind,
) -> Result<(), CmdError> {
    cx.subscribe(kind, args.command_name(), args.rest(), out);
    Ok(())
}

const UNSUBSCRIBE: Spec =
    leaving(Spec::new("unsubscribe", |cx, args, out| unsubscribe(cx, args, out, Kind::Channel)))
        .doc("2.0.0", "[channel...]", "Leaves channels, or all of them.");

const PUNSUBSCRIBE: Spec =
    leaving(Spec::new("punsubscribe", |cx, args, out| unsubscribe(cx, args, out, Kind::Pattern)))
        .doc("2.0.0", "[pattern:pattern...]", "Leaves patterns, or all of them.");

const SUNSUBSCRIBE: Spec = leaving(Spec::new("sunsubscribe", |cx, args, out| {
    unsubscribe(cx, args, out, Kind::ShardChannel)
}))
.flags(&[Flag::Unrouted])
.keys(SHARD_CHANNELS)
.doc("7.0.0", "[shardchannel...]", "Leaves shard channels, or all of them.");

fn unsubscribe(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    kind: Kind,
) -> Result<(), CmdError> {
    cx.unsubscribe(kind, args.command_name(), args.rest(), out);
    Ok(())
}

const PUBLISH: Spec =
    publishing(Spec::new("publish", |cx, args, out| publish(cx, args, out, Kind::Channel))).doc(
        "2.0.0",
        "channel message",
        "Sends a message to a channel, and counts the subscriptions that it reached.",
    );

const SPUBLISH: Spec =
    publishing(Spec::new("spublish", |cx, args, out| publish(cx, args, out, Kind::ShardChannel)))
        .key_at(1, KeyUse::NOT_KEY)
        .doc(
            "7.0.0",
            "shardchannel message",
            "Sends a message to a shard channel, and counts the clients that it reached.",
        );

#[inline]
fn publish(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    kind: Kind,
) -> Result<(), CmdError> {
    let (channel, payload) = (args.bytes()?, args.bytes()?);
    // In a cluster, replicas hear it on the bus.
    if !cx.settings().cluster_enabled {
        cx.tell_replicas(&[args.name_as_sent(), channel, payload]);
    }
    out.count(cx.with_hub(|hub, cx| {
        cx.publish_to_cluster(kind, channel, payload);
        hub.publish((cx.engine, cx.settings()), kind, channel, payload)
    }));
    Ok(())
}
