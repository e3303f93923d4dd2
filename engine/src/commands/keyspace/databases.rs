//! Commands on whole databases.

use std::sync::Arc;

use store_core::DbIndex;

use crate::commands::prelude::*;
use crate::signal::NotifyOnDrop;

pub const COMMANDS: &[Spec] = &[DBSIZE, FLUSHDB, FLUSHALL, SWAPDB];

/// Reads the number of a database.
pub fn read_db(cx: &Cx<'_>, args: &mut Args<'_>) -> Result<DbIndex, CmdError> {
    const NOT_32_BITS: CmdError =
        CmdError::new("ERR value is out of range, value must between -2147483648 and 2147483647");
    existing_db(cx, args.int()?.try_into().or(Err(NOT_32_BITS))?)
}

fn existing_db(cx: &Cx<'_>, number: i32) -> Result<DbIndex, CmdError> {
    let db = DbIndex::try_from(number).ok().filter(|&db| (db as usize) < cx.settings().databases);
    db.ok_or(CmdError::new("ERR DB index is out of range"))
}

const DBSIZE: Spec = Spec::new("dbsize", dbsize)
    .arity(1)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .scope(Scope::All)
    .categories(&["keyspace"])
    .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
    .doc("1.0.0", "", "Counts the keys of the selected database.");

fn dbsize(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (db, shards, access) = (cx.db(), cx.engine.keyspace.shards(), cx.everything());
    out.count(shards.map(|shard| access.count(shard, db)).sum());
    Ok(())
}

const fn flushing(spec: Spec, summary: &'static str) -> Spec {
    spec.flags(&[Flag::Write])
        .scope(Scope::All)
        .categories(&["keyspace", "dangerous"])
        .tips(tips::ON_ALL_SHARDS)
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

/// All but a few small keys are freed in the background. `SYNC` holds only its own reply until they
/// are, as the save that follows `FLUSHALL` does.
fn flush(
    cx: &mut Cx<'_>,
    only: Option<DbIndex>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let is_sync = args.one_of(&[("SYNC", true), ("ASYNC", false)]);
    let is_sync = is_sync.unwrap_or(!cx.settings().lazyfree_lazy_user_flush);
    args.end()?;
    cx.announce_departures(|db| only.is_none_or(|only| only == db));
    cx.invalidate_everything();
    let flushed = cx.everything().flush(only);
    let keys = flushed.keys();
    let (done, reclaimer) = (Arc::new(NotifyOnDrop::default()), cx.engine.keyspace.reclaimer());
    // `SYNC` also waits for whatever is ahead of its keys.
    if flushed.is_heavy() || (keys > 0 && reclaimer.is_busy()) {
        reclaimer.free((flushed, is_sync.then(|| done.clone())), keys);
    } else {
        reclaimer.free_now(flushed, keys);
    }
    if only.is_none() {
        cx.engine.save_after_flush(done.clone());
    }
    if Arc::strong_count(&done) > 1 {
        // This holds `done` too, so it cannot have ended before anyone listens.
        cx.client.wait_for(done.listen());
    }
    cx.changed_many(keys);
    out.ok();
    Ok(())
}

const SWAPDB: Spec = Spec::new("swapdb", swapdb)
    .arity(3)
    .flags(&[Flag::Write, Flag::Fast])
    .scope(Scope::All)
    .categories(&["keyspace", "dangerous"])
    .doc("4.0.0", "index1:int index2:int", "Gives each of two databases the keys of the other.");

fn swapdb(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.refuse_in_cluster("SWAPDB")?;
    let mut number = |complaint| {
        args.int().ok().and_then(|number| number.try_into().ok()).ok_or(CmdError::new(complaint))
    };
    let first = number("ERR invalid first DB index")?;
    let second = number("ERR invalid second DB index")?;
    let (first, second) = (existing_db(cx, first)?, existing_db(cx, second)?);
    let is_swapped = |db| first != second && (db == first || db == second);
    cx.announce_departures(is_swapped);
    cx.everything().swap(first, second);
    if first != second {
        cx.invalidate_everything();
    }
    cx.announce_arrivals(is_swapped);
    // Redis counts a swap as one change, whatever the databases hold.
    cx.changed_many(1);
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn clients_stay_where_they_are_while_keys_and_deadlines_swap() {
        check(
            r"
            a> SET k v PX 5 | +OK
            b> SELECT 3     | +OK
            a> SWAPDB 0 0   | +OK
            a> SWAPDB 3 0   | +OK
            a> DBSIZE       | :0
            b> PTTL k       | :5
            journal         | ...; SWAPDB 0 0; SWAPDB 3 0
            clock +6ms
            upkeep
            journal         | SELECT 3; DEL k
            ",
        );
    }

    #[test]
    fn a_due_key_that_a_swap_brings_to_a_waiter_is_deleted_only_after_the_swap() {
        check(
            r"
            a> RPUSH k v   | :1
            a> PEXPIRE k 5 | :1
            b> SELECT 3    | +OK
            b> BLPOP k 0   | (blocked)
            clock +6ms
            a> SWAPDB 0 3  | +OK
            upkeep
            journal        | ...; PEXPIREAT k 1700000000005; SWAPDB 0 3; SELECT 3; DEL k
            ",
        );
    }

    #[test]
    fn swapdb_reads_both_numbers_before_it_checks_either() {
        check(
            r"
            a> SWAPDB x y          | -ERR invalid first DB index
            a> SWAPDB 99 y         | -ERR invalid second DB index
            a> SWAPDB 4294967296 1 | -ERR invalid first DB index
            a> SWAPDB 0 16         | -ERR DB index is out of range
            a> SWAPDB -1 0         | -ERR DB index is out of range
            ",
        );
    }

    #[test]
    fn flushdb_empties_one_database_and_flushall_every_one() {
        check(
            r"
            a> SET k v            | +OK
            a> COPY k k DB 1      | :1
            b> SELECT 1           | +OK
            a> FLUSHDB SYNC ASYNC | -ERR syntax error
            a> FLUSHDB            | +OK
            a> DBSIZE             | :0
            b> DBSIZE             | :1
            a> FLUSHALL async     | +OK
            b> DBSIZE             | :0
            ",
        );
    }
}
