//! Finding keys without knowing their names. None of these shows a key that is due.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use store_core::{Cursor, Entry};

use super::inspect::type_name;
use super::scan_options::{ScanOptions, read_cursor};
use crate::commands::prelude::*;
use crate::glob;

pub const COMMANDS: &[Spec] = &[KEYS, SCAN, RANDOMKEY];

const KEYS: Spec = Spec::new("keys", keys)
    .arity(2)
    .flags(&[Flag::ReadOnly])
    .scope(Scope::All)
    .categories(&["dangerous"])
    .tips(&["request_policy:all_shards", "nondeterministic_output_order"])
    .doc("1.0.0", "pattern:pattern", "Lists the keys that match, while every other client waits.");

fn keys(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (pattern, db) = (args.bytes()?, cx.db());
    let (start, mut found) = (out.mark(), 0);
    for shard in cx.engine.keyspace.shards() {
        let names = cx.everything().entries(shard, db).map(Entry::key);
        for name in names.filter(|name| glob::matches(pattern, name)) {
            out.bulk(name);
            found += 1;
        }
    }
    out.array_at(start, found);
    Ok(())
}

const SCAN: Spec = Spec::new("scan", scan)
    .arity(-2)
    .flags(&[Flag::ReadOnly])
    .scope(Scope::Walk)
    .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
    .doc(
        "2.8.0",
        "cursor:int [MATCH pattern:pattern] [COUNT count:int] [TYPE type]",
        "Lists some keys, and gives the cursor for the next ones; 0 starts and ends a scan.",
    );

fn scan(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut next = Some(cx.engine.keyspace.cursor(read_cursor(&mut args)?));
    let mut wanted_type = None;
    let options = ScanOptions::read(args, |args| {
        let is_type = args.flag("TYPE");
        if is_type {
            wanted_type = Some(args.bytes()?);
        }
        Ok(is_type)
    })?;
    let (db, now, keyspace) = (cx.db(), cx.now(), &cx.engine.keyspace);
    let is_wanted = |entry: &Entry| {
        wanted_type.is_none_or(|name| name.eq_ignore_ascii_case(type_name(entry).as_bytes()))
    };

    // The cursor comes first in the reply and is known last, so the names wait here.
    let (mut names, mut lengths) = (SmallVec::<[u8; 1024]>::new(), SmallVec::<[_; 32]>::new());
    // Only entries use up the count. Tables shrink as they empty, so few steps find nothing, apart
    // from one for each empty shard; passing those lets one call finish a small database.
    let mut seen = 0;
    while let Some(cursor) = next.filter(|_| seen < options.count) {
        next = cx.in_shard(cursor.shard(), |access| {
            let mut due = Vec::new();
            let next = access.scan(db, cursor, options.count - seen, |entry| {
                seen += 1;
                if !options.matches(entry.key()) {
                    return;
                }
                if entry.is_due(now) {
                    due.push(entry.key().to_vec());
                } else if is_wanted(entry) {
                    names.extend_from_slice(entry.key());
                    lengths.push(entry.key().len());
                }
            });
            // Looking a key up removes it. People scan for just that, to get memory back.
            due.iter().for_each(|name| _ = access.slot(db, keyspace.key(name)));
            next
        });
    }

    out.array(2);
    out.bulk(itoa::Buffer::new().format(next.map_or(0, Cursor::number)));
    out.array(lengths.len());
    let mut start = 0;
    for length in lengths {
        out.bulk(&names[start..start + length]);
        start += length;
    }
    Ok(())
}

/// It holds everything, because a walk could miss the only key while another client renames it.
const RANDOMKEY: Spec = Spec::new("randomkey", randomkey)
    .arity(1)
    .flags(&[Flag::ReadOnly])
    .scope(Scope::All)
    .tips(&["request_policy:all_shards", "response_policy:special", "nondeterministic_output"])
    .doc("1.0.0", "", "Names a key at random, or gives null if there is none.");

/// It chooses among the shards that hold this many keys. Always taking the first shard after a
/// random one would favour the keys that follow many empty shards.
const RANDOM_CANDIDATES: usize = 16;
/// How many of the due keys that it meets it removes.
const RANDOM_REMOVALS: usize = 100;

fn randomkey(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (db, now, keyspace) = (cx.db(), cx.now(), &cx.engine.keyspace);
    let mut chosen = keyspace.cursor(fastrand::u64(..)).shard();
    let mut candidates = 0;
    for shard in keyspace.shards_from(chosen) {
        let count = cx.everything().count(shard, db);
        candidates += count;
        if count > 0 && fastrand::usize(..candidates) < count {
            chosen = shard;
        }
        if candidates >= RANDOM_CANDIDATES {
            break;
        }
    }
    let mut due = BTreeSet::new();
    let is_found = keyspace.shards_from(chosen).any(|shard| {
        let live = cx.everything().draw(shard, db).find(|entry| {
            if entry.is_due(now) && due.len() < RANDOM_REMOVALS {
                due.insert(entry.key().to_vec());
            }
            !entry.is_due(now)
        });
        live.map(|entry| out.bulk(entry.key())).is_some()
    });
    if !is_found {
        out.null();
    }
    due.iter().for_each(|name| cx.expire_in_passing(keyspace.key(name)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::settings::Settings;
    use crate::transcript::{Rig, check};

    fn rig_with_keys(count: usize, options: &str) -> Rig {
        let mut rig = Rig::new(Settings::default());
        (0..count).for_each(|i| rig.check(&format!("a> SET key:{i} v {options} | +OK")));
        rig
    }

    #[test]
    fn only_live_keys_of_the_selected_database_are_found() {
        check(
            r"
            a> RANDOMKEY          | $-1
            a> SET due v PX 5     | +OK
            a> SET live v         | +OK
            clock +6ms
            a> KEYS *             | *1 $4 live
            a> KEYS l[h-j]?e      | *1 $4 live
            a> KEYS L*            | *0
            a> SCAN 0             | *2 $1 0 *1 $4 live
            a> SELECT 1           | +OK
            a> KEYS *             | *0
            a> SCAN 0             | *2 $1 0 *0
            a> RANDOMKEY          | $-1
            ",
        );
    }

    #[test]
    fn randomkey_removes_the_due_keys_that_it_meets() {
        rig_with_keys(2, "PX 5").check(
            r"
            journal      | ...
            clock +6ms
            a> RANDOMKEY | $-1
            journal      | DEL key:...; DEL key:...
            ",
        );
    }

    #[test]
    fn scan_reads_its_arguments_as_redis_does() {
        check(
            r#"
            a> SET k v                          | +OK
            a> SCAN x COUNT 0                   | -ERR invalid cursor
            a> SCAN -1                          | -ERR invalid cursor
            a> SCAN ""                          | -ERR invalid cursor
            a> SCAN "0 "                        | -ERR invalid cursor
            a> SCAN 18446744073709551616        | -ERR invalid cursor
            a> SCAN 18446744073709551615        | *2 $1 0 *0
            a> SCAN " +00"                      | *2 $1 0 *1 $1 k
            a> SCAN 0 COUNT 0                   | -ERR syntax error
            a> SCAN 0 COUNT x                   | -ERR value is not an integer or out of range
            a> SCAN 0 MATCH                     | -ERR syntax error
            a> SCAN 0 NOVALUES                  | -ERR NOVALUES option can only be used in HSCAN
            a> SCAN 0 COUNT 9223372036854775807 | *2 $1 0 *1 $1 k
            a> SCAN 0 MATCH x MATCH k           | *2 $1 0 *1 $1 k
            a> SCAN 0 MATCH x                   | *2 $1 0 *0
            a> SCAN 0 type STRING               | *2 $1 0 *1 $1 k
            a> SCAN 0 TYPE list                 | *2 $1 0 *0
            a> SCAN 0 TYPE unheard-of           | *2 $1 0 *0
            "#,
        );
    }

    #[test]
    fn a_scan_gives_every_key_once_in_steps_of_about_count() {
        let mut rig = rig_with_keys(3000, "");
        let (mut cursor, mut found) = ("0".to_owned(), BTreeSet::new());
        loop {
            let reply = rig.perform(&format!("a> SCAN {cursor} COUNT 20"));
            let names: Vec<_> = reply.split(' ').filter(|word| word.starts_with("key:")).collect();
            assert!(names.len() < 60, "{reply}");
            assert!(names.into_iter().all(|name| found.insert(name.to_owned())));
            cursor = reply.split(' ').nth(2).unwrap().to_owned();
            if cursor == "0" {
                break;
            }
        }
        assert_eq!(found.len(), 3000);
        let fruitless = rig.perform("a> SCAN 0 MATCH nothing");
        assert!(!fruitless.starts_with("*2 $1 0 "), "keys that do not match count as work");
    }

    #[test]
    fn randomkey_reaches_every_key() {
        let mut rig = rig_with_keys(8, "");
        let found: BTreeSet<_> = (0..300).map(|_| rig.perform("a> RANDOMKEY")).collect();
        assert_eq!(found.len(), 8);
    }

    #[test]
    fn scan_removes_the_due_keys_that_match_its_pattern() {
        check(
            r"
            a> SET a v PX 5             | +OK
            a> SET b v PX 5             | +OK
            journal                     | ...
            clock +6ms
            a> SCAN 0 MATCH a TYPE list | *2 $1 0 *0
            a> DBSIZE                   | :1
            journal                     | ...DEL a
            ",
        );
    }

    #[test]
    fn randomkey_finds_the_one_live_key_among_due_ones() {
        let mut rig = rig_with_keys(500, "PX 5");
        rig.check("clock +6ms \n a> RANDOMKEY | $-1 \n a> SET live v | +OK");
        (0..50).for_each(|_| rig.check("a> RANDOMKEY | $4 live"));
    }
}
