//! Adding to sketches, counting them and merging them.

use store_core::hyperloglog::Union;

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[PFADD, PFCOUNT, PFMERGE];

const PFADD: Spec = Spec::new("pfadd", pfadd)
    .arity(-2)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Fast])
    .key_at(1, KeyUse::INSERT)
    .doc("2.8.9", "key [element...]", "Adds elements to a HyperLogLog, which starts empty.");

fn pfadd(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, sparse_max_bytes) = (args.key()?, cx.settings().hll_sparse_max_bytes);
    let has_changed = cx.slot(key).add_to_sketch(args.rest(), sparse_max_bytes)?;
    if has_changed {
        cx.changed(key, Event::PfAdd);
    }
    out.int(has_changed.into());
    Ok(())
}

const PFCOUNT: Spec = Spec::new("pfcount", pfcount)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::MayWrite])
    .keys(KeySpec::range(1, -1, super::READ_AND_REWRITE))
    .doc("2.8.9", "key...", "Estimates how many distinct elements HyperLogLogs have seen in all.");

fn pfcount(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let count = if args.len() == 1 { count_one(cx, args.key()?)? } else { count_all(cx, args)? };
    out.int(count);
    Ok(())
}

/// The cached count is part of the string, so filling it is a write that replicas must see.
fn count_one(cx: &mut Cx<'_>, key: Key<'_>) -> Result<i64, CmdError> {
    let may_cache = !cx.engine.is_replica() || cx.is_replay();
    let mut slot = cx.slot_to_read(key);
    let Some(sketch) = slot.sketch()? else { return Ok(0) };
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count()?;
    if may_cache {
        slot.cache_sketch_count(count)?;
        cx.changed(key, Event::Unannounced);
    }
    Ok(count)
}

/// Kept apart so that counting one key does not set up a union's 16 KB of stack.
#[inline(never)]
fn count_all(cx: &mut Cx<'_>, keys: Args<'_>) -> Result<i64, CmdError> {
    let mut union = Union::default();
    add_all(cx, keys, &mut union).map(|()| union.count())
}

const PFMERGE: Spec = Spec::new("pfmerge", pfmerge)
    .arity(-2)
    .flags(&[Flag::Write, Flag::DenyOom])
    .key_at(1, KeyUse(&["RW", "access", "insert"]))
    .keys(KeySpec::range(2, -1, KeyUse::READ))
    .doc("2.8.9", "destkey:key [sourcekey:key...]", "Adds all that HyperLogLogs have seen to one.");

fn pfmerge(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (destination, sparse_max_bytes) = (args.clone().key()?, cx.settings().hll_sparse_max_bytes);
    let mut union = Union::default();
    add_all(cx, args, &mut union)?;
    cx.slot(destination).merge_sketch(&union, sparse_max_bytes)?;
    cx.changed(destination, Event::PfAdd);
    out.ok();
    Ok(())
}

fn add_all(cx: &mut Cx<'_>, keys: Args<'_>, union: &mut Union) -> Result<(), CmdError> {
    for key in keys.keys() {
        if let Some(entry) = cx.read(key) {
            union.add(entry.sketch()?)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn the_bytes_and_the_cached_count_are_those_of_redis() {
        check(
            r"
            a> PFADD h        | :1
            a> GET h          | $18 HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f\xff
            a> PFADD h a b c  | :1
            a> PFADD h a      | :0
            a> PFCOUNT h none | :3
            journal           | SELECT 0; PFADD h; PFADD h a b c
            a> PFCOUNT h      | :3
            a> PFCOUNT h      | :3
            journal           | PFCOUNT h
            a> GET h          | $27 HYLL\x01\x00\x00\x00\x03\x00...\x00`\xf3\x80P\xb1\x84K\xfb\x80BZ
            a> PFADD h d      | :1
            a> GETRANGE h 8 15 | $8 \x03\x00\x00\x00\x00\x00\x00\x80
            ",
        );
    }

    #[test]
    fn a_sketch_turns_dense_past_the_limit_or_by_a_merge_and_keeps_its_deadline() {
        check(
            r"
            a> CONFIG SET hll-sparse-max-bytes 24 | +OK
            a> PFADD x a b                        | :1
            a> PFADD y c                          | :1
            a> PFMERGE z y none                   | +OK
            a> STRLEN x                           | :24
            a> STRLEN z                           | :21
            a> GETEX z PX 5                       | $21 ...
            a> PFADD x d                          | :1
            a> PFMERGE z x                        | +OK
            a> STRLEN z                           | :12304
            a> PFCOUNT z                          | :4
            clock +6ms
            a> PFCOUNT z                          | :0
            ",
        );
    }

    #[test]
    fn other_strings_and_corrupt_sketches_are_refused() {
        check(
            r#"
            a> SET s HYLL  | +OK
            a> PFADD s a   | -WRONGTYPE Key is not a valid HyperLogLog string value.
            a> SET c "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x80" | +OK
            a> PFADD c a   | -INVALIDOBJ Corrupted HLL object detected
            a> PFCOUNT c   | -INVALIDOBJ Corrupted HLL object detected
            a> PFMERGE d c | -INVALIDOBJ Corrupted HLL object detected
            a> GET d       | $-1
            "#,
        );
    }
}
