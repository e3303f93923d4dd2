//! `SLOWLOG`: the commands that took long.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SLOWLOG];

const SLOWLOG: Spec = Spec::container("slowlog", &[GET, LEN, RESET, HELP]).doc(
    "2.2.12",
    "",
    "Shows the latest commands that took long.",
);

const FLAGS: &[Flag] = &[Flag::Admin, Flag::Loading, Flag::Stale];

const GET: Spec = Spec::new("get", get)
    .arity(-2)
    .flags(FLAGS)
    .tips(&["request_policy:all_nodes", "nondeterministic_output"])
    .doc("2.2.12", "[count:int]", "Gives the newest entries: ten, so many, or all for -1.");

fn get(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let wanted = match args.len() {
        0 => 10,
        1 => match args.int() {
            Ok(count @ -1..) => count.try_into().unwrap_or(usize::MAX),
            _ => return Err(CmdError::new("ERR count should be greater than or equal to -1")),
        },
        _ => return Err(args.bad_subcommand()),
    };
    let log = cx.engine.slow_log.lock();
    let entries = log.entries.iter().take(wanted);
    out.array(entries.len());
    for entry in entries {
        out.array(6);
        out.int(entry.id);
        out.int(entry.time.as_secs() as i64);
        out.int(entry.elapsed.as_micros() as i64);
        out.array(entry.words.iter().count());
        entry.words.iter().for_each(|word| out.bulk(word));
        out.bulk(&entry.address);
        out.bulk(&entry.client_name);
    }
    Ok(())
}

const LEN: Spec = Spec::new("len", len)
    .arity(2)
    .flags(FLAGS)
    .tips(&["request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"])
    .doc("2.2.12", "", "Counts the entries.");

fn len(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(cx.engine.slow_log.lock().entries.len());
    Ok(())
}

const RESET: Spec = Spec::new("reset", reset).arity(2).flags(FLAGS).tips(tips::ON_ALL_NODES).doc(
    "2.2.12",
    "",
    "Drops every entry.",
);

fn reset(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.engine.slow_log.lock().entries.clear();
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::Duration;

    use super::*;
    use crate::settings::Settings;
    use crate::transcript::check;
    use crate::{CommandTable, Engine, Group, Host, Peer};

    #[test]
    fn entries_are_trimmed_redacted_and_few() {
        check(
            r#"
            a> CLIENT SETNAME me                    | +OK
            a> CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2 requirepass "" | +OK
            a> SLOWLOG GET | *1 *6 :0 :1700000000 :0 *8 $6 CONFIG ... $10 (redacted) $14 127.0.0.1:5000 $2 me
            a> CONFIG SET slowlog-entry-max-argc 3 slowlog-entry-max-string-len 4 | +OK
            a> MULTI                                | +OK
            a> SADD longer a b                      | +QUEUED
            a> EXEC                                 | *1 :2
            a> SLOWLOG GET -1 | *2 *6 :4 ... *3 $4 SADD $22 long... (2 more bytes) $22 ... (2 more arguments) ... *6 :3 ... MULT...
            a> SLOWLOG GET -2                       | -ERR count should be greater than or equal to -1
            b> BLPOP l 0                            | (blocked)
            a> SLOWLOG GET 1                        | *1 ... SLOW...
            a> RPUSH l 1                            | :1
            a> SLOWLOG GET                          | *2 ... BLPO... RPUS...
            a> CONFIG SET slowlog-log-slower-than -1 | +OK
            a> SLOWLOG RESET                        | +OK
            a> SLOWLOG LEN                          | :0
            "#,
        );
    }

    #[test]
    fn a_brief_command_that_stalls_is_neither_hidden_nor_mistaken_for_another() {
        static MILLIS: AtomicU64 = AtomicU64::new(0);
        struct Clock;
        impl Host for Clock {
            fn now(&self) -> Duration {
                Duration::from_millis(MILLIS.load(Ordering::Relaxed))
            }
        }
        let stall = Spec::new("stall", |_, _, out| {
            MILLIS.fetch_add(20, Ordering::Relaxed);
            out.ok();
            Ok(())
        });
        let mut commands = CommandTable::built_in();
        commands.add(Group::Server, &[stall.flags(&[Flag::Fast])]);
        let engine = Engine::with_host(Settings::default(), commands, Arc::new(Clock));
        let mut session = engine.connect(Peer::in_process()).unwrap();
        let mut logged = |input: &str| {
            assert_eq!(session.serve(input.as_bytes()).consumed, input.len());
            let entries = std::mem::take(&mut engine.slow_log.lock().entries);
            let words = entries.iter().flat_map(|entry| entry.words.iter());
            String::from_utf8(words.collect::<Vec<_>>().join(&b' ')).unwrap()
        };
        assert_eq!(logged("STALL a\r\n"), "STALL a");
        assert_eq!(logged("PING\r\nSTALL\r\nECHO a\r\n"), "(among these commands) ping stall echo");
        let large = format!("ECHO {}\r\n", "a".repeat(40_000));
        assert_eq!(logged(&format!("STALL b\r\n{large}{large}")), "STALL b");
        assert_eq!(logged("CONFIG SET slowlog-log-slower-than 1000\r\n"), "");
        assert_eq!(logged("PING\r\nSTALL c\r\nECHO a\r\n"), "STALL c");
    }
}
