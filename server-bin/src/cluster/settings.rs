//! From the server's settings to the cluster's.

use anyhow::ensure;
use cluster::{Address, Config, EndpointType, Host};
use engine::settings::{MasterAddress, PreferredEndpoint, Settings};

/// What may wait for one link if no limit is set. Redis then has none, and runs out of memory.
const DEFAULT_QUEUE_LIMIT_BYTES: usize = 256 << 20;

pub fn check(settings: &Settings) -> anyhow::Result<()> {
    ensure!(
        settings.replicaof.is_none(),
        "replicaof is not allowed in cluster mode; use CLUSTER REPLICATE"
    );
    ensure!(
        client_port(settings) != 0,
        "a node of a cluster needs a tls-port if tls-cluster is on, and otherwise a port"
    );
    ensure!(
        bus_port(settings) != 0,
        "the cluster bus would be at port {} plus 10000, which is too high; set cluster-port",
        client_port(settings)
    );
    Ok(())
}

/// That of the same kind as the bus.
fn client_port(settings: &Settings) -> u16 {
    if settings.tls_cluster { settings.tls_port } else { settings.port }
}

pub fn bus_port(settings: &Settings) -> u16 {
    or_else(settings.cluster_port, Config::on_port(client_port(settings)).address.bus_port)
}

pub fn queue_limit(settings: &Settings) -> usize {
    or_else(settings.cluster_link_sendbuf_limit, DEFAULT_QUEUE_LIMIT_BYTES)
}

pub fn master_address(address: Address, settings: &Settings) -> MasterAddress {
    MasterAddress {
        host: address.host.to_string(),
        port: address.client_port(settings.tls_replication),
    }
}

pub fn config(settings: &Settings, bus_port: u16) -> Config {
    Config {
        address: Address {
            host: Host::parse(settings.cluster_announce_ip.as_bytes()).unwrap_or_default(),
            port: or_else(settings.cluster_announce_port, settings.port),
            tls_port: or_else(settings.cluster_announce_tls_port, settings.tls_port),
            bus_port: or_else(settings.cluster_announce_bus_port, bus_port),
        },
        is_bus_tls: settings.tls_cluster,
        is_replication_tls: settings.tls_replication,
        hostname: settings.cluster_announce_hostname.clone(),
        human_name: settings.cluster_announce_human_nodename.clone(),
        endpoint_type: match settings.cluster_preferred_endpoint_type {
            PreferredEndpoint::Ip => EndpointType::Ip,
            PreferredEndpoint::Hostname => EndpointType::Hostname,
            PreferredEndpoint::Unknown => EndpointType::Unknown,
        },
        node_timeout: settings.cluster_node_timeout,
        ping_interval: Some(settings.cluster_ping_interval).filter(|&interval| interval > 0),
        requires_full_coverage: settings.cluster_require_full_coverage,
        allows_replica_migration: settings.cluster_allow_replica_migration,
        migration_barrier: settings.cluster_migration_barrier,
        no_failover: settings.cluster_replica_no_failover,
        replica_validity_factor: settings.cluster_replica_validity_factor,
        replication_ping_period: u64::from(settings.repl_ping_replica_period) * 1000,
        ..Config::on_port(settings.port)
    }
}

/// These settings are 0 when they are not set.
fn or_else<T: Default + PartialEq>(setting: T, otherwise: T) -> T {
    if setting == T::default() { otherwise } else { setting }
}
