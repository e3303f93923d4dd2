//! Facts about keys. Except for `TOUCH`, asking is not a use of the key.

use store_core::{Entry, Tracking, Type};

use crate::commands::prelude::*;
use crate::commands::{hash, help, list, set, sorted_set, string};

pub const COMMANDS: &[Spec] = &[EXISTS, TOUCH, TYPE, OBJECT];

/// The name that `TYPE` gives and `SCAN` filters by.
pub(super) fn type_name(entry: &Entry) -> &'static str {
    entry.value().value_type().name()
}

/// How Redis would hold the value.
pub fn encoding_name(entry: &Entry) -> Result<&'static str, CmdError> {
    Ok(match entry.value().value_type() {
        Type::String => string::encoding(entry, entry.string()?),
        Type::Bloom | Type::Cuckoo => "raw",
        Type::Hash => hash::encoding(entry.hash()?),
        Type::Stream => "stream",
        Type::List => list::encoding(entry.list()?),
        Type::SortedSet => sorted_set::encoding(entry.sorted_set()?),
        Type::Set => set::encoding(entry.set()?),
    })
}

const fn counting(spec: Spec) -> Spec {
    spec.arity(-2)
        .flags(&[Flag::ReadOnly, Flag::Fast])
        .keys(KeySpec::range(1, -1, KeyUse::INSPECT))
        .tips(&["request_policy:multi_shard", "response_policy:agg_sum"])
}

const EXISTS: Spec = counting(Spec::new("exists", exists)).doc(
    "1.0.0",
    "key...",
    "Counts the keys that exist, each as often as it is named.",
);

fn exists(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(args.keys().filter(|&key| cx.inspect(key).is_some()).count());
    Ok(())
}

const TOUCH: Spec = counting(Spec::new("touch", touch)).doc(
    "3.2.1",
    "key...",
    "Marks keys as just used, and counts those that exist.",
);

fn touch(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut found = 0;
    for key in args.keys() {
        let mut slot = cx.slot_to_read(key);
        // The lookup alone would heed `CLIENT NO-TOUCH`, which this command overrides.
        slot.touch();
        found += usize::from(slot.exists());
    }
    out.count(found);
    Ok(())
}

const TYPE: Spec = Spec::new("type", type_of)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::INSPECT)
    .doc("1.0.0", "key", "Names the type of a key's value, or says none.");

fn type_of(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.status(cx.inspect(args.key()?).map_or("none", type_name));
    Ok(())
}

const OBJECT: Spec = Spec::container("object", &[ENCODING, FREQ, IDLETIME, REFCOUNT, help::HELP])
    .doc("2.2.3", "", "Tells how a key is stored and used.");

const fn about_object(spec: Spec, since: &'static str, summary: &'static str) -> Spec {
    spec.arity(3)
        .flags(&[Flag::ReadOnly, Flag::Brief])
        .key_at(2, KeyUse::INSPECT)
        .tips(tips::VARIES)
        .doc(since, "key", summary)
}

const ENCODING: Spec = about_object(
    Spec::new("encoding", encoding),
    "2.2.3",
    "Names the form in which Redis would hold the value.",
);

fn encoding(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.bulk_or_null(cx.introspect(args.key()?).map(encoding_name).transpose()?);
    Ok(())
}

const FREQ: Spec = about_object(
    Spec::new("freq", freq),
    "4.0.0",
    "Tells how often a key is used, which only an LFU eviction policy tracks.",
);

/// The error for asking about what the policy does not track.
fn untracked(reason: &str) -> CmdError {
    let advice = "Please note that when switching between policies at runtime LRU and LFU data will \
                  take some time to adjust.";
    format!("ERR An LFU maxmemory policy is {reason} not tracked. {advice}").into_bytes().into()
}

fn freq(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match (cx.introspect(args.key()?).map(Entry::stamp), cx.settings().tracking()) {
        (None, _) => out.null(),
        (Some(stamp), Tracking::Frequency(counter)) => {
            out.int(counter.read(stamp, cx.now()).into())
        }
        (Some(_), _) => return Err(untracked("not selected, access frequency")),
    }
    Ok(())
}

const IDLETIME: Spec = about_object(
    Spec::new("idletime", idletime),
    "2.2.3",
    "Gives the seconds since a key was last used.",
);

fn idletime(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match (cx.introspect(args.key()?).map(Entry::stamp), cx.settings().tracking()) {
        (None, _) => out.null(),
        (Some(_), Tracking::Frequency(_)) => return Err(untracked("selected, idle time")),
        (Some(stamp), _) => out.int(stamp.idle_seconds(cx.now()).into()),
    }
    Ok(())
}

const REFCOUNT: Spec = about_object(
    Spec::new("refcount", refcount),
    "2.2.3",
    "Counts the references to a value, which is 1 for every key.",
);

fn refcount(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    match cx.introspect(args.key()?) {
        Some(_) => out.int(1),
        None => out.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;
    use crate::stats::Count;
    use crate::transcript::{Rig, check};

    #[test]
    fn describes_present_and_missing_keys() {
        check(
            r"
            a> MSET n 5 s text        | +OK
            a> EXISTS n n s nothing   | :3
            a> TOUCH n n nothing      | :2
            a> TYPE n                 | +string
            a> TYPE nothing           | +none
            a> OBJECT ENCODING n      | $3 int
            a> OBJECT encoding s      | $6 embstr
            a> OBJECT REFCOUNT n      | :1
            a> OBJECT FREQ n          | -ERR An LFU maxmemory policy is not selected, ...
            a> OBJECT FREQ nothing    | $-1
            a> OBJECT ENCODING no     | $-1
            a> OBJECT IDLETIME no     | $-1
            a> OBJECT REFCOUNT no     | $-1
            a> OBJECT ENCODING        | -ERR wrong number of arguments for 'object|encoding' command
            a> OBJECT SIZE n          | -ERR unknown subcommand 'SIZE'. Try OBJECT HELP.
            a> OBJECT HELP            | *...+IDLETIME...
            ",
        );
    }

    #[test]
    fn asking_about_a_key_leaves_it_idle() {
        check(
            r"
            a> SET k v           | +OK
            clock +5000ms
            a> EXISTS k          | :1
            a> TYPE k            | +string
            a> TTL k             | :-1
            a> OBJECT ENCODING k | $6 embstr
            a> KEYS *            | *1 $1 k
            a> SCAN 0            | *2 $1 0 *1 $1 k
            a> RANDOMKEY         | $1 k
            a> OBJECT IDLETIME k | :5
            a> TOUCH k           | :1
            a> OBJECT IDLETIME k | :0
            ",
        );
    }

    #[test]
    fn reads_count_as_hits_and_misses_and_writes_do_not() {
        let mut rig = Rig::new(Settings::default());
        rig.check(
            r"
            a> SET k v            | +OK
            a> EXISTS k no        | :1
            a> TOUCH k no         | :1
            a> TYPE k             | +string
            a> TTL no             | :-2
            a> OBJECT REFCOUNT no | $-1
            a> COPY k j           | :1
            a> RENAME j i         | +OK
            a> EXPIRE i 5         | :1
            a> PERSIST no         | :0
            a> MOVE no 1          | :0
            a> DEL i no           | :1
            ",
        );
        let counts = rig.engine.stats.total().counts;
        assert_eq!((counts[Count::Hits], counts[Count::Misses]), (4, 4));
    }
}
