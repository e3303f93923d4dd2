//! How much memory a key takes, and giving back what is free.

use super::memory_report::{DOCTOR, MALLOC_STATS, STATS};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[MEMORY];

const MEMORY: Spec = Spec::container("memory", &[DOCTOR, MALLOC_STATS, PURGE, STATS, USAGE, HELP])
    .doc("4.0.0", "", "Tells how memory is used.");

const PURGE: Spec = Spec::new("purge", purge).arity(2).tips(tips::ON_ALL_SHARDS).doc(
    "4.0.0",
    "",
    "Gives free memory back to the system now, rather than within a second.",
);

fn purge(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if let Some(allocator) = cx.engine.host.allocator() {
        allocator.release_free_memory();
    }
    out.ok();
    Ok(())
}

const USAGE: Spec =
    Spec::new("usage", usage).arity(-3).flags(&[Flag::ReadOnly]).key_at(2, KeyUse::INSPECT).doc(
        "4.0.0",
        "key [SAMPLES count:int]",
        "Gives the bytes allocated for a key and its value. It never samples.",
    );

fn usage(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let key = args.key()?;
    while args.flag("SAMPLES") {
        if args.int()? < 0 {
            return Err(CmdError::SYNTAX);
        }
    }
    args.end()?;
    match cx.slot_unnoticed(key).allocated_bytes() {
        Some(bytes) => out.count(bytes),
        None => out.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn usage_checks_its_options_first_and_is_not_a_use_of_the_key() {
        check(
            r"
            a> MEMORY USAGE k                     | $-1
            a> MEMORY USAGE k SAMPLES -1          | -ERR syntax error
            a> MEMORY USAGE k SAMPLES             | -ERR syntax error
            a> MEMORY USAGE k SAMPLES x           | -ERR value is not an integer or out of range
            a> MEMORY USAGE k x y                 | -ERR syntax error
            a> SET k v PX 6000                    | +OK
            clock +5000ms
            a> MEMORY USAGE k SAMPLES 0 samples 3 | :...
            a> INFO stats                         | $...keyspace_hits:0 keyspace_misses:0 ...
            a> OBJECT IDLETIME k                  | :5
            clock +1001ms
            a> MEMORY USAGE k                     | $-1
            a> MEMORY HELP                        | *...+USAGE key ...
            a> MEMORY PURGE                       | +OK
            ",
        );
    }
}
