//! What each member of the topology says of itself, as a table.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::reply::{fields, info_fields};
use testbed::{Client, ClusterNode, MASTER_NAME};

use super::roster::Member;
use crate::bench::Table;

/// A server that is silent for this long is shown as such.
const TIMEOUT: Duration = Duration::from_secs(2);

/// `INFO`. A Sentinel's `role` and `master_port`, and a cluster node's `slots`, are added.
type Report = BTreeMap<String, String>;

pub fn table(members: &[Member]) -> Table {
    let reports: Vec<_> = members.iter().map(ask).collect();
    let mut table = Table::new(
        "Lag is in bytes of the replication stream. Each folder has a server's config, data and log.",
        ["Node", "Address", "Role", "Master", "Lag", "Slots", "Folder"],
    );
    for (member, report) in members.iter().zip(&reports) {
        let field = |name: &str| report.as_ref().ok()?.get(name).cloned();
        let is_master = |it: &Member| Some(it.address.port().to_string()) == field("master_port");
        let master = members.iter().position(is_master);
        let role = match report {
            Ok(_) => field("role").unwrap_or_default().replace("slave", "replica"),
            Err(error) => error.to_string(),
        };
        let lag = field("master_link_status").map(|status| {
            let ahead = master.and_then(|master| offset(&reports[master], "master_repl_offset"));
            match ahead.zip(offset(report, "slave_repl_offset")) {
                Some((ahead, own)) if status == "up" => ahead.saturating_sub(own).to_string(),
                _ => "link down".into(),
            }
        });
        table.push([
            member.name.clone(),
            member.address.to_string(),
            role,
            master
                .map(|master| members[master].name.clone())
                .or(field("master_port"))
                .unwrap_or_default(),
            lag.unwrap_or_default(),
            field("slots").unwrap_or_default(),
            member.dir.display().to_string(),
        ]);
    }
    table
}

fn offset(report: &Result<Report>, field: &str) -> Option<u64> {
    report.as_ref().ok()?.get(field)?.parse().ok()
}

fn ask(member: &Member) -> Result<Report> {
    // Its port may be another program's by now.
    ensure!(member.process.is_alive(), "ended");
    let mut client = Client::connect(member.address)?;
    client.set_timeout(TIMEOUT)?;
    let mut report = info_fields(&client.run("INFO")?);
    if report.contains_key("sentinel_masters") {
        let port = fields(&client.run(&format!("SENTINEL MASTER {MASTER_NAME}"))?).remove("port");
        report.insert("role".into(), "sentinel".into());
        report.insert("master_port".into(), port.unwrap_or_default());
    } else if report.get("cluster_enabled").is_some_and(|enabled| enabled == "1") {
        let slots = ClusterNode::myself(&mut client)?.slots;
        let ranges = slots.iter().map(|it| format!("{}-{}", it.start(), it.end()));
        report.insert("slots".into(), ranges.collect::<Vec<_>>().join(" "));
    }
    Ok(report)
}
