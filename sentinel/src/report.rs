//! What a node says of itself in `INFO`.

use replication::in_sync::{CLAIM_FIELD, Claim};

use crate::address::Address;
use crate::config::parse_id;
use crate::number;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Master,
    Replica,
    Sentinel,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Replica => "slave",
            Self::Sentinel => "sentinel",
        }
    }
}

/// A field that the node leaves out keeps its last value.
#[derive(Debug, Clone)]
pub struct Report {
    pub run_id: String,
    pub role: Role,
    /// Names the history that its offsets count.
    pub repl_id: String,
    /// How much of that history it has made or received.
    pub stream_offset: u64,
    /// Whether it knows of in-sync sets, once it has answered `INFO`.
    pub is_ours: Option<bool>,
    /// What a node of ours has last said on the present link. It says nothing while it loads.
    pub claim: Option<Claim>,

    // These are given by replicas only.
    pub master: Option<Address>,
    pub is_link_up: bool,
    /// Negative if it has never been up.
    pub link_down_ms: i64,
    pub priority: u32,
    /// How much of the history it has applied.
    pub offset: u64,
    pub is_announced: bool,
}

impl Report {
    /// What is assumed of a node that has not spoken yet.
    pub fn new(role: Role) -> Self {
        Self {
            run_id: String::new(),
            role,
            repl_id: String::new(),
            stream_offset: 0,
            is_ours: None,
            claim: None,
            master: None,
            is_link_up: false,
            link_down_ms: 0,
            priority: 100,
            offset: 0,
            is_announced: true,
        }
    }

    /// Reads the text of `INFO`, and gives the replicas that it lists.
    pub fn update(&mut self, info: &str) -> Vec<Address> {
        let (mut replicas, mut master_host) = (Vec::new(), "");
        (self.link_down_ms, self.is_ours, self.claim) = (0, Some(false), None);
        for (name, value) in info.lines().filter_map(|line| line.split_once(':')) {
            match name {
                "run_id" => self.run_id = parse_id(value.as_bytes()).unwrap_or_default().into(),
                "role" if value == "master" => self.role = Role::Master,
                "role" if value == "slave" => self.role = Role::Replica,
                "master_replid" => value.clone_into(&mut self.repl_id),
                "master_repl_offset" => self.stream_offset = number(value).unwrap_or(0),
                CLAIM_FIELD => (self.is_ours, self.claim) = (Some(true), Claim::parse(value)),
                "master_host" => master_host = value,
                "master_port" => self.master = Address::parse(master_host, value),
                "master_link_status" => self.is_link_up = value == "up",
                "master_link_down_since_seconds" => {
                    self.link_down_ms = number(value).unwrap_or(0i64).saturating_mul(1000);
                }
                "slave_priority" => self.priority = number(value).unwrap_or(0),
                "slave_repl_offset" => self.offset = number(value).unwrap_or(0),
                "replica_announced" => self.is_announced = value != "0",
                _ if name.strip_prefix("slave").and_then(number::<u32>).is_some() => {
                    replicas.extend(listed_replica(value));
                }
                _ => {}
            }
        }
        replicas
    }
}

/// Reads `ip=10.0.0.2,port=6379,state=online,...`. A port of 0 is a tool such as `redis-cli --rdb`.
fn listed_replica(line: &str) -> Option<Address> {
    let field = |name| line.split(',').find_map(|field| field.strip_prefix(name));
    Address::parse(field("ip=")?, field("port=")?).filter(|address| address.port != 0)
}
