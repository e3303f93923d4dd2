//! Removing keys. Any value that is slow to free goes to the background, so `DEL` is `UNLINK`.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[DEL, UNLINK];

const fn deleting(name: &'static str) -> Spec {
    Spec::new(name, del)
        .arity(-2)
        .keys(KeySpec::range(1, -1, KeyUse::DELETE))
        .tips(&["request_policy:multi_shard", "response_policy:agg_sum"])
}

const DEL: Spec = deleting("del").flags(&[Flag::Write, Flag::Brief]).doc(
    "1.0.0",
    "key...",
    "Removes keys, and counts those that existed.",
);

const UNLINK: Spec = deleting("unlink").flags(&[Flag::Write, Flag::Fast]).doc(
    "4.0.0",
    "key...",
    "Removes keys as DEL does, freeing large values in the background.",
);

fn del(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut removed = 0;
    for key in args.keys() {
        if cx.slot(key).delete() {
            cx.changed(key, Event::Del);
            removed += 1;
        }
    }
    out.count(removed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn counts_each_live_key_once_and_journals_only_a_change() {
        check(
            r"
            a> MSET a 1 b 2 c 3 | +OK
            a> PEXPIRE c 5      | :1
            journal             | ...
            a> DEL nothing      | :0
            journal             |
            a> DEL a a nothing  | :1
            clock +6ms
            a> UNLINK b c       | :1
            a> DBSIZE           | :0
            journal             | DEL a a nothing; MULTI; DEL c; UNLINK b c; EXEC
            ",
        );
    }
}
