//! Hosts around a router that can drop their packets. Each host is a network namespace. The router
//! is the sandbox's own, so the thread that runs the faults always reaches everyone.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;

use anyhow::{Context, Result};
use testbed::Host;

use crate::sandbox::run_tool;

/// Marks the router's rules that drop packets.
const RULE_PRIORITY: u32 = 100;
/// Servers listen on these, which lie below the ports that hosts call from.
const FIRST_PORT: u16 = 10_000;
const LAST_PORT: u16 = 30_000;

pub fn create_hosts(count: usize) -> Result<Vec<Host>> {
    let settings = [
        ("ip_forward", "1"),
        // It would make each cut work both ways.
        ("conf/all/rp_filter", "0"),
        ("conf/default/rp_filter", "0"),
        // The testbed takes the servers' ports from the router's namespace.
        ("ip_local_port_range", &format!("{FIRST_PORT} {LAST_PORT}")),
    ];
    for (name, value) in settings {
        let path = format!("/proc/sys/net/ipv4/{name}");
        fs::write(&path, value).with_context(|| format!("cannot write {path}"))?;
    }
    run_tool("ip link set lo up")?;
    (0..count).map(create_host).collect()
}

fn create_host(index: usize) -> Result<Host> {
    let name = format!("host{index}");
    let (router, ip) = (format!("10.0.{index}.1"), format!("10.0.{index}.2"));
    for line in [
        format!("netns add {name}"),
        format!("link add {name} up type veth peer name eth0 netns {name}"),
        format!("address add {router}/24 dev {name}"),
        format!("-n {name} link set lo up"),
        format!("-n {name} link set eth0 up"),
        format!("-n {name} address add {ip}/24 dev eth0"),
        format!("-n {name} route add default via {router}"),
    ] {
        run_tool(&format!("ip {line}"))?;
    }
    Ok(Host { ip: ip.parse()?, namespace: format!("/run/netns/{name}").into() })
}

/// Moves the calling thread to that host.
#[cfg(target_os = "linux")]
pub fn enter(host: &Host) -> Result<()> {
    use std::os::fd::AsFd;
    Ok(rustix::thread::move_into_link_name_space(fs::File::open(&host.namespace)?.as_fd(), None)?)
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Host) -> Result<()> {
    anyhow::bail!("only Linux has network namespaces")
}

/// The router's rules that are in force. It refuses one that it has already.
#[derive(Default)]
pub struct Blockade(BTreeSet<String>);

impl Blockade {
    /// Silently drops the packets along each of these ways, or only those of the connections that
    /// the sender opened. All begin at nearly the same moment.
    pub fn add(&mut self, ways: &[(IpAddr, IpAddr)], only_calls: bool) -> Result<()> {
        let ports =
            if only_calls { format!("dport {FIRST_PORT}-{LAST_PORT}") } else { String::new() };
        let rules = ways.iter().map(|(from, to)| {
            format!("rule add priority {RULE_PRIORITY} from {from} to {to} {ports} blackhole\n")
        });
        let batch = tempfile::NamedTempFile::new()?;
        fs::write(&batch, rules.filter(|rule| self.0.insert(rule.clone())).collect::<String>())?;
        run_tool(&format!("ip -batch {}", batch.path().display()))
    }

    pub fn lift(self) -> Result<()> {
        run_tool(&format!("ip rule flush priority {RULE_PRIORITY}"))
    }
}
