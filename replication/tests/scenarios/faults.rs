//! Writes, saves, promotions and failovers at random, under every fault of the simulator.

use std::time::Duration;

use replication::{Config, FailoverRequest};
use simulator::Faults;

use crate::group::{Group, address};

const SERVERS: usize = 4;

#[test]
fn no_node_differs_in_silence_and_all_converge_once_faults_stop() {
    simulator::run_seeds(200, |seed| {
        let config = Config {
            backlog_bytes: 16 << 10,
            backlog_ttl: Some(Duration::from_secs(4)),
            timeout: Duration::from_secs(3),
            ping_period: Duration::from_secs(1),
            ..Config::default()
        };
        let mut group = Group::new(seed, &[None, Some(0), Some(0), Some(1)], &config);
        group.sim.start_faults(Faults::among(0..SERVERS));
        for _ in 0..300 {
            let server = group.sim.rng().usize(..SERVERS);
            if group.sim.is_running(server) {
                step(&mut group, server);
            }
            let pause = group.sim.rng().u64(1..150);
            group.run(pause);
        }

        group.sim.stop_faults();
        group.run(10);
        (0..SERVERS).for_each(|server| _ = group.call(server, |node, _| node.abort_failover()));
        // A request to take over that is on its way still promotes its target.
        group.run(5000);
        group.promote(0);
        for server in 1..SERVERS {
            let master = group.sim.rng().usize(..server);
            group.follow(server, master);
        }
        group.write(0, 1);
        group.run(15_000);
        group.assert_converged();
    });
}

fn step(group: &mut Group, server: usize) {
    let standing = group.standing(server);
    let rng = group.sim.rng();
    let (other, bytes) = ((server + rng.usize(1..SERVERS)) % SERVERS, rng.usize(..10_000));
    match rng.u8(..40) {
        0 => _ = group.call(server, |node, _| node.promote()),
        1 | 2 => _ = group.call(server, |node, now| node.follow(address(other), now)),
        3..=5 => {
            let timeout = Some(Duration::from_secs(1));
            let request = FailoverRequest { timeout, ..FailoverRequest::default() };
            _ = group.call(server, |node, now| node.fail_over(request, now));
        }
        6 => _ = group.call(server, |node, _| node.abort_failover()),
        7..=12 => group.save(server),
        _ if standing.master.is_some() || standing.holds_writes => {}
        _ => {
            let write = group.write(server, bytes);
            group.call(server, |node, _| node.request_acks());
            // Too soon for a replica that had it to have lost it again.
            let rounds = group.sim.rng().u64(..6);
            group.run(rounds);
            let holders = group.servers[server].node.count_holders(write, false);
            let others = group
                .servers
                .iter()
                .filter(|it| it.data.contains(&write))
                .count()
                .saturating_sub(1);
            assert!(holders <= others || !group.servers[server].data.contains(&write), "WAIT lies");
        }
    }
}
