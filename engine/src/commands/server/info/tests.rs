use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::transcript::{Rig, check};
use crate::{CommandTable, Engine, Host, Peer};

#[test]
fn takes_any_sections_in_any_case_and_gives_them_in_order() {
    check(
        r"
        a> INFO modules             | $11 # Modules
        a> INFO nosuchsection       | $0
        a> INFO SERVER              | $... # Server redis_version:8.8.0 server_name:cinnabar cinnabar_version:... redis_mode:standalone ...
        a> INFO cluster replication | $... # Replication role:master ...  # Cluster cluster_enabled:0
        a> INFO cluster CLUSTER     | $30 # Cluster cluster_enabled:0
        a> INFO                     | $... # Modules  # Errorstats  # Cluster ...
        a> INFO default             | $... # Modules  # Errorstats  # Cluster ...
        a> INFO all                 | $... # Server ... # Modules  # Commandstats ... # Latencystats ...
        a> INFO everything          | $... # Server ... # Modules  # Commandstats ... # Latencystats ...
        a> HELLO 3                  | %7 ...
        a> INFO persistence         | =... txt:# Persistence loading:0 ...
        ",
    );
}

#[test]
fn keyspace_counts_keys_and_their_mean_time_left() {
    check(
        r"
        a> INFO keyspace   | $12 # Keyspace
        a> SET a 1         | +OK
        a> SET b 1 PX 1000 | +OK
        a> SET c 1 PX 3000 | +OK
        clock +500ms
        a> INFO keyspace   | $... # Keyspace db0:keys=3,expires=2,avg_ttl=1500,subexpiry=0
        clock +9000ms
        a> INFO keyspace   | $... # Keyspace db0:keys=3,expires=2,avg_ttl=0,subexpiry=0
        upkeep
        a> INFO keyspace   | $... # Keyspace db0:keys=1,expires=0,avg_ttl=0,subexpiry=0
        ",
    );
}

#[test]
fn keysizes_counts_keys_by_type_and_length() {
    check(
        r"
        a> MSET empty '' short 12345 | +OK
        a> SETRANGE long 3000000 x   | :3000001
        a> RPUSH list 1 2 3          | :3
        a> XADD stream 1 a b         | $3 1-0
        a> SELECT 2                  | +OK
        a> SADD set a                | :1
        a> ZADD zset 1 a 2 b         | :2
        a> HSET hash a 1 b 2         | :2
        a> HPEXPIRE hash 5 FIELDS 1 a | *1 :1
        clock +10ms
        upkeep
        a> INFO keysizes | $... # Keysizes db0_distrib_strings_sizes:0=1,4=1,2M=1 db0_distrib_lists_items:2=1 db2_distrib_sets_items:1=1 db2_distrib_zsets_items:2=1 db2_distrib_hashes_items:1=1
        a> FLUSHDB                   | +OK
        a> SWAPDB 0 1                | +OK
        a> INFO keysizes | $... # Keysizes db1_distrib_strings_sizes:0=1,4=1,2M=1 db1_distrib_lists_items:2=1
        ",
    );
}

#[test]
fn counts_calls_refusals_and_errors() {
    check(
        r"
        a> GET k              | $-1
        b> GET                | -ERR wrong number of arguments for 'get' command
        b> COMMAND LIST x     | -ERR syntax error
        a> INFO commandstats  | $... cmdstat_get:calls=1,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=0 cmdstat_command|list:calls=1,usec=0,usec_per_call=0.00,rejected_calls=0,failed_calls=1
        a> INFO errorstats    | $37 # Errorstats errorstat_ERR:count=2
        a> INFO stats         | $... total_connections_received:2 total_commands_processed:4 ... keyspace_misses:1 ... total_error_replies:2 ...
        a> INFO clients       | $... connected_clients:2 ...
        ",
    );
}

#[test]
fn rates_cover_the_time_between_ticks_and_survive_a_reset() {
    let mut rig = Rig::new(Default::default());
    rig.check(&"a> PING | +PONG\n".repeat(256));
    rig.check(
        r"
        clock +2000ms
        upkeep
        a> INFO stats  | $... instantaneous_ops_per_sec:128 ... instantaneous_input_kbps:0.75 ...
        a> INFO server | $... uptime_in_seconds:2 ...
        a> CONFIG RESETSTAT | +OK
        a> INFO stats  | $... total_commands_processed:1 instantaneous_ops_per_sec:0 ...
        clock +1000ms
        upkeep
        a> INFO stats  | $... instantaneous_ops_per_sec:2 ...
        ",
    );
}

#[test]
fn asks_the_host_for_memory_and_its_config_file() {
    struct Measured(AtomicUsize);
    impl Host for Measured {
        fn used_memory(&self) -> usize {
            self.0.load(Ordering::Relaxed)
        }
        fn config_file(&self) -> Option<&Path> {
            Some(Path::new("/etc/a\r\nrole:slave"))
        }
    }
    let host = Arc::new(Measured(4096.into()));
    let engine = Engine::with_host(Default::default(), CommandTable::built_in(), host.clone());
    engine.tick();
    host.0.store(1024, Ordering::Relaxed);
    let reply = engine.connect(Peer::in_process()).unwrap().call(&["INFO"]).unwrap();
    let lines: Vec<_> = str::from_utf8(reply.as_bytes().unwrap()).unwrap().lines().collect();
    for line in [
        "used_memory:1024",
        "used_memory_peak_human:4.00K",
        "used_memory_peak_perc:25.00%",
        "config_file:/etc/a__role:slave",
    ] {
        assert!(lines.contains(&line), "{line} is not in {lines:?}");
    }
}
