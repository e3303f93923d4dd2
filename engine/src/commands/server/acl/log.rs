//! `ACL LOG`.

use resp_proto::reply_double;

use super::for_admins;
use crate::commands::prelude::*;

const DEFAULT_COUNT: usize = 10;

pub const LOG: Spec = for_admins(Spec::new("log", log), -2).doc(
    "6.0.0",
    "[count:int | RESET]",
    "Gives the latest denials and failed logins, or forgets them.",
);

fn log(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let entries = &mut cx.engine.denials.lock().entries;
    let count = match args.len() {
        0 => DEFAULT_COUNT,
        1 if args.flag("RESET") => {
            entries.clear();
            out.ok();
            return Ok(());
        }
        1 => args.int()?.try_into().unwrap_or(0),
        _ => return Err(args.bad_subcommand()),
    };
    entries.truncate(cx.settings().acllog_max_len);
    out.array(count.min(entries.len()));
    for entry in entries.iter().take(count) {
        out.map(10);
        out.bulk("count");
        out.count(entry.count);
        for (name, value) in [
            ("reason", entry.denial.reason.name().as_bytes()),
            ("context", entry.denial.context.name().as_bytes()),
            ("object", &entry.denial.object),
            ("username", &entry.denial.user),
        ] {
            out.bulk(name);
            out.bulk(value);
        }
        out.bulk("age-seconds");
        reply_double(out, (cx.now().0 - entry.last_at.0).max(0) as f64 / 1000.0);
        out.bulk("client-info");
        out.bulk(&entry.client);
        for (name, value) in [
            ("entry-id", entry.id),
            ("timestamp-created", entry.first_at.0),
            ("timestamp-last-updated", entry.last_at.0),
        ] {
            out.bulk(name);
            out.int(value);
        }
    }
    Ok(())
}
