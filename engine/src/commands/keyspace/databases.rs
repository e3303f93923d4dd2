//! Commands on whole databases.

use store_core::DbIndex;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[DBSIZE, FLUSHDB, FLUSHALL];

const DBSIZE: Spec = Spec::new("dbsize", dbsize)
    .arity(1)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .scope(Scope::All)
    .categories(&["keyspace"])
    .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
    .doc("1.0.0", "", "Counts the keys of the selected database.");

fn dbsize(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (db, shards, access) = (cx.db(), cx.engine.keyspace.shards(), cx.everything());
    let sizes = shards.filter_map(|shard| access.sizes(shard).find(|(index, _)| *index == db));
    out.count(sizes.map(|(_, size)| size.keys).sum());
    Ok(())
}

const fn flushing(spec: Spec, summary: &'static str) -> Spec {
    spec.flags(&[Flag::Write])
        .scope(Scope::All)
        .categories(&["keyspace", "dangerous"])
        .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
        .doc("1.0.0", "[ASYNC | SYNC]", summary)
}

const FLUSHDB: Spec = flushing(Spec::new("flushdb", flushdb), "Empties the selected database.");

fn flushdb(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    flush(cx, Some(cx.db()), args, out)
}

const FLUSHALL: Spec = flushing(Spec::new("flushall", flushall), "Empties every database.");

fn flushall(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    flush(cx, None, args, out)
}

/// The keys are always freed in the background. `SYNC` holds only its own reply until they are.
fn flush(
    cx: &mut Cx<'_>,
    only: Option<DbIndex>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    struct NotifyOnDrop(event_listener::Event);
    impl Drop for NotifyOnDrop {
        fn drop(&mut self) {
            self.0.notify(1);
        }
    }

    let is_sync = args.one_of(&[("SYNC", true), ("ASYNC", false)]).unwrap_or(true);
    args.end()?;
    let flushed = cx.everything().flush(only);
    let keys = flushed.keys();
    if keys > 0 {
        let freed = NotifyOnDrop(event_listener::Event::new());
        if is_sync {
            cx.client.wait_for(freed.0.listen());
        }
        cx.engine.keyspace.reclaimer().free((flushed, freed), keys);
    }
    cx.changed_many(keys);
    out.ok();
    Ok(())
}
