//! `cargo xtask up`, `status`, `kill` and `down`: a topology on this machine, to try things on.

mod process;
mod roster;
mod status;

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use testbed::{MASTER_NAME, Setup, Topology};

use crate::ours::OurProgram;
use process::Process;
use roster::{Member, Roster};

#[derive(clap::Args)]
pub struct Options {
    shape: Shape,
    /// How many masters a cluster has [default: 3]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=100))]
    masters: Option<u16>,
    /// How many replicas each master has [default: 1 in a cluster, otherwise 2]
    #[arg(long, value_parser = clap::value_parser!(u16).range(..=10))]
    replicas: Option<u16>,
    /// A config line for every data node, such as 'maxmemory 1gb'; it may be repeated
    #[arg(long, value_name = "LINE")]
    set: Vec<String>,
    #[command(flatten)]
    ours: OurProgram,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Shape {
    /// A master and its replicas
    Replicas,
    /// The same, with three Sentinels
    Sentinel,
    /// Masters that share the slots, each with its replicas
    Cluster,
}

pub fn up(options: &Options) -> Result<()> {
    let Options { shape, masters, replicas, set, ours } = options;
    let is_cluster = *shape == Shape::Cluster;
    ensure!(is_cluster || masters.is_none(), "only a cluster has --masters");
    let masters = usize::from(masters.unwrap_or(if is_cluster { 3 } else { 1 }));
    let replicas = usize::from(replicas.unwrap_or(if is_cluster { 1 } else { 2 }));
    let mut roster = Roster::open()?;
    ensure!(roster.members.is_empty(), "a topology is up already; end it with `cargo xtask down`");

    let plain = Setup::new(&ours.get("dev")?);
    let nodes = vec![plain.clone().with(set.join("\n")); masters * (1 + replicas)];
    let Topology { nodes, sentinels } = match shape {
        Shape::Replicas => Topology::replicas(&nodes),
        Shape::Sentinel => Topology::sentinel(&nodes, &vec![plain; 3]),
        Shape::Cluster => Topology::cluster(&nodes, masters),
    }?;
    for (kind, servers) in [("node", &nodes), ("sentinel", &sentinels)] {
        for (server, number) in servers.iter().zip(1..) {
            roster.members.push(Member {
                name: format!("{kind}{number}"),
                address: server.address(),
                process: Process::with_id(server.pid()).context("cannot find a server in /proc")?,
                dir: server.dir().into(),
            });
        }
    }
    roster.save()?;
    let (port, sentinel_port) = (nodes[0].port(), sentinels.first().map(|it| it.port()));
    nodes.into_iter().chain(sentinels).for_each(|server| server.detach());

    println!("{}", status::table(&roster.members));
    println!("Connect:          redis-cli {}-p {port}", if is_cluster { "-c " } else { "" });
    if let Some(port) = sentinel_port {
        println!(
            "Find the master:  redis-cli -p {port} SENTINEL GET-MASTER-ADDR-BY-NAME {MASTER_NAME}"
        );
    }
    println!("Then:             cargo xtask status | kill node1 | down");
    Ok(())
}

pub fn status() -> Result<()> {
    print!("{}", status::table(&Roster::of_topology()?.members));
    Ok(())
}

pub fn kill(node: &str) -> Result<()> {
    let members = Roster::of_topology()?.members;
    let is_named = |it: &&Member| it.name == node || it.address.port().to_string() == node;
    let member = members.iter().find(is_named).with_context(|| {
        let names: Vec<_> = members.iter().map(|member| &member.name[..]).collect();
        format!("there is no {node:?}; give a port or one of {}", names.join(", "))
    })?;
    let outcome = if member.process.kill()? { "is killed" } else { "had already ended" };
    println!("{} {outcome}.", member.name);
    Ok(())
}

pub fn down() -> Result<()> {
    let mut roster = Roster::open()?;
    let mut killed = 0;
    for member in &roster.members {
        killed += usize::from(member.process.kill()?);
    }
    for Member { dir, .. } in roster.members.drain(..) {
        match fs::remove_dir_all(&dir) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                eprintln!("cannot remove {}: {error}", dir.display());
            }
            _ => {}
        }
    }
    roster.save()?;
    println!("Servers ended: {killed}.");
    Ok(())
}
