//! TLS: for clients, and between servers of ours and of Redis.

mod clients;
mod groups;

use anyhow::Result;
use testbed::{Authority, Identity, Program, Setup};

fn identity() -> Result<Identity> {
    Authority::new("authority")?.issue("node")
}

fn ours(identity: &Identity) -> Result<Setup> {
    Ok(Setup::new(&Program::ours()?).with("threads 2").with_tls(identity))
}
