//! `PUBSUB`: what is subscribed to.

use super::pubsub;
use crate::commands::prelude::*;
use crate::glob;
use crate::pubsub::Kind;

pub const PUBSUB: Spec = Spec::container(
    "pubsub",
    &[CHANNELS, NUMSUB, NUMPAT, SHARDCHANNELS, SHARDNUMSUB, HELP],
)
.doc("2.8.0", "", "Describes the subscriptions of all clients.");

const CHANNELS: Spec = pubsub(
    Spec::new("channels", |cx, args, out| channels(cx, args, out, Kind::Channel)),
    -2,
)
.doc("2.8.0", "[pattern:pattern]", "Lists the channels that have a subscriber.");

const SHARDCHANNELS: Spec = pubsub(
    Spec::new("shardchannels", |cx, args, out| channels(cx, args, out, Kind::ShardChannel)),
    -2,
)
.doc("7.0.0", "[pattern:pattern]", "Lists the shard channels that have a subscriber.");

fn channels(
    cx: &mut Cx<'_>,
    args: Args<'_>,
    out: &mut ReplyBuf,
    kind: Kind,
) -> Result<(), CmdError> {
    if args.len() > 1 {
        return Err(args.bad_subcommand());
    }
    let is_wanted = |name: &&[u8]| args.rest().iter().all(|it| glob::matches_channel(it, name));
    let start = out.mark();
    let count = cx
        .with_hub(|hub, _| hub.channels(kind).filter(is_wanted).map(|name| out.bulk(name)).count());
    out.array_at(start, count);
    Ok(())
}

const NUMSUB: Spec = pubsub(
    Spec::new("numsub", |cx, args, out| numsub(cx, args, out, Kind::Channel)),
    -2,
)
.doc("2.8.0", "[channel...]", "Counts the subscribers of each channel, without those by pattern.");

const SHARDNUMSUB: Spec =
    pubsub(Spec::new("shardnumsub", |cx, args, out| numsub(cx, args, out, Kind::ShardChannel)), -2)
        .doc("7.0.0", "[shardchannel...]", "Counts the subscribers of each shard channel.");

fn numsub(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf, kind: Kind) -> Result<(), CmdError> {
    out.array(args.len() * 2);
    for name in args.rest() {
        out.bulk(name);
        out.count(cx.with_hub(|hub, _| hub.count_subscribers(kind, name)));
    }
    Ok(())
}

const NUMPAT: Spec = pubsub(Spec::new("numpat", numpat), 2).doc(
    "2.8.0",
    "",
    "Counts the patterns that have a subscriber.",
);

fn numpat(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(cx.with_hub(|hub, _| hub.count(Kind::Pattern)));
    Ok(())
}
