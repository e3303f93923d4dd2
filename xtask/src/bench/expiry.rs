//! How soon a server removes keys that fall due, untouched, among many that fall due later.

use std::time::{Duration, SystemTime};
use std::{slice, thread};

use anyhow::{Context, Result, bail, ensure};
use resp_proto::Frame;
use testbed::{Client, Server};

use super::host::Rig;
use super::table::{Table, verdict};
use super::{Options, load};

const NAME: &str = "5,000 due among 1M later";
const DUE_KEYS: usize = 5000;
const TARGET: Duration = Duration::from_millis(50);
/// Ample time to store the due keys before their deadline.
const LEAD_TIME: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(3);

pub fn measure(rig: &Rig, options: &Options) -> Result<Vec<Table>> {
    if !options.filter.selects("expiry", NAME) {
        return Ok(Vec::new());
    }
    let servers = rig.start()?;
    let later_keys = load::fill(&servers, "SET key:{1M} {32B} EX 86400")?;
    let outcomes: Vec<_> = servers.iter().map(|s| watch(s, later_keys)).collect::<Result<_>>()?;

    let mut table = Table::new(
        "Time from the keys' deadline until DBSIZE shows them all gone.",
        ["Expiry"].into_iter().chain(rig.names()).chain(["Target"]),
    );
    let cells = outcomes.iter().map(|outcome| match outcome {
        Outcome::AllGone(after) => format!("{} ms", after.as_millis()),
        Outcome::GaveUp { gone } => format!("{gone} gone in {PATIENCE:?}"),
    });
    let met = matches!(outcomes[0], Outcome::AllGone(after) if after <= TARGET);
    let target = verdict(format!("{} ms", TARGET.as_millis()), met);
    table.push([NAME.into()].into_iter().chain(cells).chain([target]));
    Ok(vec![table])
}

enum Outcome {
    AllGone(Duration),
    GaveUp { gone: usize },
}

fn watch(server: &Server, later_keys: usize) -> Result<Outcome> {
    let due_ms = (SystemTime::UNIX_EPOCH.elapsed()? + LEAD_TIME).as_millis();
    let due = SystemTime::UNIX_EPOCH + Duration::from_millis(due_ms.try_into()?);
    load::fill(slice::from_ref(server), &format!("SET due:{{{DUE_KEYS}}} {{32B}} PXAT {due_ms}"))?;
    let mut client = server.connect()?;
    let all_keys = later_keys + DUE_KEYS;
    ensure!(count_keys(&mut client)? == all_keys, "{} lacks keys before they are due", server.name);
    thread::sleep(due.duration_since(SystemTime::now()).context("storing the keys took too long")?);
    loop {
        let gone = all_keys.saturating_sub(count_keys(&mut client)?);
        let waited = due.elapsed().unwrap_or_default();
        ensure!(gone <= DUE_KEYS, "{} removed keys that were not due", server.name);
        if gone == DUE_KEYS {
            return Ok(Outcome::AllGone(waited));
        } else if waited > PATIENCE {
            return Ok(Outcome::GaveUp { gone });
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn count_keys(client: &mut Client) -> Result<usize> {
    match client.call(&["DBSIZE"])?.frame {
        Frame::Int(keys) => Ok(keys.try_into()?),
        reply => bail!("DBSIZE replied {reply:?}"),
    }
}
