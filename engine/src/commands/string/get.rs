//! Reading whole strings.

use store_core::Entry;

use super::reply_string;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[GET, MGET];

const GET: Spec = Spec::new("get", get)
    .arity(2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .key_at(1, KeyUse::READ)
    .doc("1.0.0", "key", "Gives a string, or null.");

fn get(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    reply_string(out, cx.read(args.key()?).map(Entry::string).transpose()?);
    Ok(())
}

const MGET: Spec = Spec::new("mget", mget)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Fast])
    .keys(KeySpec::range(1, -1, KeyUse::READ))
    .tips(&["request_policy:multi_shard"])
    .doc("1.0.0", "key...", "Gives several strings at one instant, with null for any other key.");

fn mget(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len());
    for key in args.keys() {
        reply_string(out, cx.read(key).and_then(|entry| entry.string().ok()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_missing_key_is_null() {
        check(
            r"
            a> GET k      | $-1
            a> MGET k j   | *2 $-1 $-1
            a> GET        | -ERR wrong number of arguments for 'get' command
            a> FLUSHALL   | +OK
            journal       | SELECT 0; FLUSHALL
            ",
        );
    }
}
