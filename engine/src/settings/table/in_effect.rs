//! The settings that the server obeys. Each row is also a field of [`Settings`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;
use crate::acl::Users;
use crate::settings::declaration::Support;
use crate::settings::{
    AppendFsync, BindAddress, CertificateUser, ClientCertificates, ErrorRate, EventClasses,
    EvictionPolicy, FileMode, HttpAddress, LogLevel, MasterAddress, OutputLimits, Permission,
    PreferredEndpoint, PubSubDefault, ReplicationAck, SaveRules, Secret, ShutdownFlags,
    SizeOrPercent, Supervised, TlsState, forms,
};

/// Declares `Settings` and `SETTINGS` from the same rows.
macro_rules! fields {
    ($(#[doc = $doc:literal] $field:ident: $type:ty = $setting:expr;)*) => {
        /// The value of every setting. Those in effect are fields; [`get`](Self::get) and
        /// [`set`](Self::set) reach them all.
        #[derive(Debug, Clone)]
        pub struct Settings {
            $(#[doc = $doc] pub $field: $type,)*
            /// Whether the user gave `appendonly`, which settles some doubts about which file to load.
            pub is_appendonly_stated: bool,
            /// Those of `aclfile` or of the `user` lines, which the host reads, and of `ACL SETUSER`.
            pub users: Users,
            /// What the host has loaded for the `tls-*` settings.
            pub tls: Option<TlsState>,
            /// What was given for the other settings, some of which are passwords.
            pub(in crate::settings) remembered: BTreeMap<&'static str, Secret>,
        }

        impl Settings {
            /// A place to put the defaults.
            pub(in crate::settings) fn blank() -> Self {
                Self { $($field: Default::default(),)* is_appendonly_stated: false, users: Users::default(), tls: None, remembered: BTreeMap::new() }
            }
        }

        pub(in crate::settings) const SETTINGS: &[Setting] = &[$(Setting {
            doc: $doc,
            support: Support::InEffect { field: |all| &all.$field, field_mut: |all| &mut all.$field },
            ..$setting
        }),*];
    };
}

const SHUTDOWN_FLAGS: Str = "any of default, save, nosave, now, force";
const MAX_THREADS: usize = 1024;

fn available_cores() -> String {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)).to_string()
}

fields! {
    /// The TCP port to listen on; 0 turns TCP off.
    port: u16 = port("port", "6379");
    /// Where to listen. `*` and `::*` mean every IPv4 and IPv6 address; one that starts with `-` may be missing.
    bind: Vec<BindAddress> = list("bind", "up to 16 addresses", "* -::*");
    /// A Unix socket to listen on.
    unixsocket: Option<PathBuf> = word("unixsocket", "path", "").immutable();
    /// The permissions of the Unix socket; 0 leaves them to the umask.
    unixsocketperm: FileMode = word("unixsocketperm", "octal, 0 to 777", "0").immutable();
    /// How many connections may wait in the kernel to be accepted.
    tcp_backlog: i32 = int("tcp-backlog", 0, INT_MAX, "511").immutable();
    /// Seconds of silence after which TCP probes a new connection's peer; 0 for never.
    tcp_keepalive: u32 = int("tcp-keepalive", 0, INT_MAX, "300");
    /// The local address of outgoing connections. Where it cannot be used, the system chooses.
    bind_source_addr: Option<String> = word("bind-source-addr", "address", "");
    /// On Linux, marks the listening sockets and their connections for firewall and routing rules; 0 for no mark.
    socket_mark_id: u32 = int("socket-mark-id", 0, UINT_MAX, "0").immutable();

    /// The port for clients that use [TLS](security.md#tls); 0 for none.
    tls_port: u16 = port("tls-port", "0");
    /// Encrypts a replica's link to its master, and all of a Sentinel's links.
    tls_replication: bool = switch("tls-replication", "no");
    /// Encrypts the cluster bus and `MIGRATE`.
    tls_cluster: bool = switch("tls-cluster", "no");
    /// The server's certificate, followed by those of any intermediate authorities.
    tls_cert_file: Option<PathBuf> = word("tls-cert-file", "path", "");
    /// The key of that certificate.
    tls_key_file: Option<PathBuf> = word("tls-key-file", "path", "");
    /// The passphrase of that key.
    tls_key_file_pass: Option<Secret> = word("tls-key-file-pass", "password", "");
    /// The certificate for outgoing connections, if not the server's.
    tls_client_cert_file: Option<PathBuf> = word("tls-client-cert-file", "path", "");
    /// The key for outgoing connections.
    tls_client_key_file: Option<PathBuf> = word("tls-client-key-file", "path", "");
    /// The passphrase of the key for outgoing connections.
    tls_client_key_file_pass: Option<Secret> = word("tls-client-key-file-pass", "password", "");
    /// A file of trusted authorities.
    tls_ca_cert_file: Option<PathBuf> = word("tls-ca-cert-file", "path", "");
    /// A directory of trusted authorities, under the names that `openssl rehash` gives.
    tls_ca_cert_dir: Option<PathBuf> = word("tls-ca-cert-dir", "path", "");
    /// Whether TLS clients must show a certificate.
    tls_auth_clients: ClientCertificates = choice("tls-auth-clients", ClientCertificates::WORDS, "yes");
    /// The field of a client's certificate that names the user as whom it is logged in.
    tls_auth_clients_user: CertificateUser = choice("tls-auth-clients-user", CertificateUser::WORDS, "off");
    /// The versions on offer; empty for `TLSv1.2 TLSv1.3`.
    tls_protocols: String = word("tls-protocols", "text", "");
    /// The [ciphers](security.md#versions-and-ciphers) on offer in TLS 1.2, as a list of OpenSSL's; empty for all.
    tls_ciphers: String = word("tls-ciphers", "text", "");
    /// The same for TLS 1.3.
    tls_ciphersuites: String = word("tls-ciphersuites", "text", "");
    /// Picks a cipher by the server's order.
    tls_prefer_server_ciphers: bool = switch("tls-prefer-server-ciphers", "no");
    /// Lets clients resume TLS sessions.
    tls_session_caching: bool = switch("tls-session-caching", "yes");
    /// How many sessions of TLS 1.2 are kept for clients that take no tickets; 0 for no limit.
    tls_session_cache_size: usize = int("tls-session-cache-size", 0, INT_MAX, "20480");
    /// Seconds for which a TLS session can be resumed; above six hours it acts as that.
    tls_session_cache_timeout: u32 = int("tls-session-cache-timeout", 0, INT_MAX, "300");

    /// While the default user has no password, serve only loopback and Unix-socket clients.
    protected_mode: bool = switch("protected-mode", "yes");
    /// The password of the default user.
    requirepass: Option<Secret> = word("requirepass", "password", "");
    /// A file of [users and their rights](security.md#where-users-are-kept).
    aclfile: Option<PathBuf> = word("aclfile", "path", "").immutable();
    /// Which channels a new user may use.
    acl_pubsub_default: PubSubDefault = choice("acl-pubsub-default", PubSubDefault::WORDS, "resetchannels");
    /// How many denials `ACL LOG` keeps.
    acllog_max_len: usize = int("acllog-max-len", 0, LONG_MAX, "128");
    /// Which clients may change protected settings; `local` means loopback and the Unix socket.
    enable_protected_configs: Permission = choice("enable-protected-configs", Permission::WORDS, "no").immutable();
    /// Which clients may use `DEBUG`; `local` means loopback and the Unix socket.
    enable_debug_command: Permission = choice("enable-debug-command", Permission::WORDS, "no").immutable();

    /// Milliseconds from which `LATENCY` records a spike; 0 for never.
    latency_monitor_threshold: usize = int("latency-monitor-threshold", 0, LONG_MAX, "0");
    /// Keeps a histogram of the time that each command takes.
    latency_tracking: bool = switch("latency-tracking", "yes");
    /// Which percentiles of those `INFO latencystats` shows.
    latency_tracking_info_percentiles: Vec<f64> = list("latency-tracking-info-percentiles", "numbers, 0 to 100", "50 99 99.9").refine(forms::percentiles);

    /// How many clients may be connected at once.
    maxclients: usize = int("maxclients", 1, UINT_MAX, "10000");
    /// Seconds after which an idle client is dropped; 0 for never.
    timeout: u32 = int("timeout", 0, INT_MAX, "0");
    /// How much unprocessed input a client may have before it is dropped.
    client_query_buffer_limit: usize = size("client-query-buffer-limit", 1 << 20, "1073741824");
    /// Drops a client whose unsent output reaches *hard*, or stays at *soft* for *seconds*; 0 for no limit.
    client_output_buffer_limit: OutputLimits = list(
        "client-output-buffer-limit",
        "groups of: class (normal, replica or pubsub), hard size, soft size, seconds",
        "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60",
    );
    /// Closes the largest clients once [all together hold](memory.md#the-memory-of-clients) this much, or this share of `maxmemory`; 0 for no limit.
    maxmemory_clients: SizeOrPercent = word("maxmemory-clients", "size or percentage", "0").refine(forms::size_or_percent);
    /// The longest argument of a command, and the longest string.
    proto_max_bulk_len: usize = size("proto-max-bulk-len", 1 << 20, "536870912");
    /// The largest sparse HyperLogLog.
    hll_sparse_max_bytes: usize = size("hll-sparse-max-bytes", 0, "3000");

    /// How many threads execute commands.
    threads: usize = int("threads", 1, MAX_THREADS as i64, "one per available core").computed(available_cores).immutable();
    /// On Linux, how long a thread with nothing to do looks for the next request before it sleeps, while that mostly succeeds. 0 never looks.
    busy_poll_microseconds: u64 = int("busy-poll-microseconds", 0, 1000, "10").immutable();
    /// Runs as a node of a cluster, which has one database.
    cluster_enabled: bool = switch("cluster-enabled", "no").immutable();
    /// Where a node keeps its view of the cluster.
    cluster_config_file: PathBuf = word("cluster-config-file", "path", "nodes.conf").immutable();
    /// The port of the cluster bus; 0 for the client port plus 10000.
    cluster_port: u16 = port("cluster-port", "0").immutable();
    /// Milliseconds of silence after which a node is suspected.
    cluster_node_timeout: u64 = int("cluster-node-timeout", 0, LONG_MAX, "15000");
    /// Milliseconds between pings on the bus, for tests.
    cluster_ping_interval: u64 = int("cluster-ping-interval", 0, LONG_MAX, "0").hidden();
    /// How much unsent output a bus link may have; 0 for 256 MB.
    cluster_link_sendbuf_limit: usize = unsigned_size("cluster-link-sendbuf-limit", "0");
    /// Stops serving while any slot has no master.
    cluster_require_full_coverage: bool = switch("cluster-require-full-coverage", "yes");
    /// Answers reads while the cluster is down.
    cluster_allow_reads_when_down: bool = switch("cluster-allow-reads-when-down", "no");
    /// Serves shard channels while the cluster is down.
    cluster_allow_pubsubshard_when_down: bool = switch("cluster-allow-pubsubshard-when-down", "yes");
    /// Lets a replica move to a master that has none.
    cluster_allow_replica_migration: bool = switch("cluster-allow-replica-migration", "yes");
    /// How many replicas must stay behind when one moves.
    cluster_migration_barrier: usize = int("cluster-migration-barrier", 0, INT_MAX, "1");
    /// Keeps this replica from taking over by itself.
    cluster_replica_no_failover: bool = switch("cluster-replica-no-failover", "no").alias("cluster-slave-no-failover");
    /// Node timeouts after which a cut-off replica may not take over.
    cluster_replica_validity_factor: u64 = int("cluster-replica-validity-factor", 0, INT_MAX, "10").alias("cluster-slave-validity-factor");
    /// The address that a node gives out.
    cluster_announce_ip: String = word("cluster-announce-ip", "address", "").refine(forms::announced_ip);
    /// The host name that a node gives out.
    cluster_announce_hostname: String = word("cluster-announce-hostname", "host name", "").refine(forms::hostname);
    /// What to call this node in logs.
    cluster_announce_human_nodename: String = word("cluster-announce-human-nodename", "name", "").refine(forms::node_name);
    /// The client port that a node gives out.
    cluster_announce_port: u16 = port("cluster-announce-port", "0");
    /// The TLS port that a node gives out.
    cluster_announce_tls_port: u16 = port("cluster-announce-tls-port", "0");
    /// The bus port that a node gives out.
    cluster_announce_bus_port: u16 = port("cluster-announce-bus-port", "0");
    /// How redirections name a node.
    cluster_preferred_endpoint_type: PreferredEndpoint = choice("cluster-preferred-endpoint-type", PreferredEndpoint::WORDS, "ip");
    /// How many databases `SELECT` can choose from.
    databases: usize = int("databases", 1, INT_MAX, "16").immutable();
    /// Memory use above which keys are evicted, or commands that add data are refused; 0 for no limit.
    maxmemory: usize = unsigned_size("maxmemory", "0");
    /// Which keys to evict at `maxmemory`.
    maxmemory_policy: EvictionPolicy = choice("maxmemory-policy", EvictionPolicy::WORDS, "noeviction");
    /// How many keys are looked at for each one that is evicted.
    maxmemory_samples: usize = int("maxmemory-samples", 1, 64, "5");
    /// How long eviction may hold up a thread at a time: 10 is half a millisecond, and 100 has no limit.
    maxmemory_eviction_tenacity: u32 = int("maxmemory-eviction-tenacity", 0, 100, "10");
    /// How slowly a key's count of uses rises.
    lfu_log_factor: u32 = int("lfu-log-factor", 0, INT_MAX, "10");
    /// Idle minutes for each fall of a key's count of uses; 0 for no fall.
    lfu_decay_time: u32 = int("lfu-decay-time", 0, INT_MAX, "1");
    /// Makes `ASYNC` the default of `FLUSHALL` and `FLUSHDB`.
    lazyfree_lazy_user_flush: bool = switch("lazyfree-lazy-user-flush", "no");
    /// Sends replicas `UNLINK` rather than `DEL` for a key that `SPOP` or `RESTORE` removes.
    lazyfree_lazy_server_del: bool = switch("lazyfree-lazy-server-del", "no");
    /// On Linux, opts out of transparent huge pages, whose faults pause clients.
    disable_thp: bool = switch("disable-thp", "yes").immutable();

    /// Moves values out of sparse pages of memory, so that those can go back to the system.
    activedefrag: bool = switch("activedefrag", "yes");
    /// Wasted bytes below which nothing is moved.
    active_defrag_ignore_bytes: usize = size("active-defrag-ignore-bytes", 1, "4194304");
    /// The waste, in percent of the memory in use, above which moving starts.
    active_defrag_threshold_lower: u32 = int("active-defrag-threshold-lower", 0, 1000, "10");
    /// The waste, in percent of the memory in use, at which moving is fastest.
    active_defrag_threshold_upper: u32 = int("active-defrag-threshold-upper", 0, 1000, "100");
    /// The share of one core that moving takes at the lower threshold, in percent.
    active_defrag_cycle_min: u32 = int("active-defrag-cycle-min", 1, 99, "1");
    /// The share of one core that moving takes at the upper threshold, in percent.
    active_defrag_cycle_max: u32 = int("active-defrag-cycle-max", 1, 99, "25");

    /// The most fields in a packed hash; above 32,767 it acts as that.
    hash_max_listpack_entries: usize = int("hash-max-listpack-entries", 0, LONG_MAX, "512").alias("hash-max-ziplist-entries");
    /// The longest name or value in a hash that is reported as a `listpack`.
    hash_max_listpack_value: usize = size("hash-max-listpack-value", 0, "64").alias("hash-max-ziplist-value");
    /// The most elements in a list that is reported as a `listpack`; -1 to -5 mean 4 to 64 KB.
    list_max_listpack_size: i32 = int("list-max-listpack-size", INT_MIN, INT_MAX, "-2").alias("list-max-ziplist-size");
    /// The most members in a packed set of integers.
    set_max_intset_entries: usize = int("set-max-intset-entries", 0, LONG_MAX, "512");
    /// The most members in any other packed set.
    set_max_listpack_entries: usize = int("set-max-listpack-entries", 0, LONG_MAX, "128");
    /// The longest member of a packed set.
    set_max_listpack_value: usize = int("set-max-listpack-value", 0, LONG_MAX, "64");

    /// The most members in a packed sorted set.
    zset_max_listpack_entries: usize = int("zset-max-listpack-entries", 0, LONG_MAX, "128").alias("zset-max-ziplist-entries");
    /// The longest member of a packed sorted set.
    zset_max_listpack_value: usize = size("zset-max-listpack-value", 0, "64").alias("zset-max-ziplist-value");
    /// The size, as Redis counts it, at which a block of a stream is full; 0 for no limit.
    stream_node_max_bytes: usize = size("stream-node-max-bytes", 0, "4096");
    /// The most entries in a block of a stream; 0 for no limit.
    stream_node_max_entries: usize = int("stream-node-max-entries", 0, LONG_MAX, "100");
    /// Seconds for which a new stream recognises a repeated `XADD`.
    stream_idmp_duration: u32 = int("stream-idmp-duration", 1, 86400, "100");
    /// How many of each producer's ids a new stream remembers for that.
    stream_idmp_maxsize: u32 = int("stream-idmp-maxsize", 1, 10000, "100");

    /// The rate of false positives of a Bloom filter that is made without one; above 0.25 it acts as that.
    bf_error_rate: ErrorRate = word("bf-error-rate", "above 0 and below 1", "0.01");
    /// The capacity of a Bloom filter that is made without one.
    bf_initial_size: u32 = int("bf-initial-size", 1, 1 << 30, "100");
    /// How much larger each sub-filter of a new Bloom filter is than the last; 0 for no growth.
    bf_expansion_factor: u32 = int("bf-expansion-factor", 0, 32768, "2");
    /// The capacity of a cuckoo filter that is made without one; it must make two buckets.
    cf_initial_size: u32 = int("cf-initial-size", 2, 1 << 30, "1024");
    /// How many items a bucket of a new cuckoo filter holds.
    cf_bucket_size: u16 = int("cf-bucket-size", 1, 255, "2");
    /// How many items a new cuckoo filter moves to make room for one, before it grows.
    cf_max_iterations: u16 = int("cf-max-iterations", 1, 65535, "20");
    /// How much larger each sub-filter of a new cuckoo filter is than the last; 0 for no growth.
    cf_expansion_factor: u16 = int("cf-expansion-factor", 0, 32768, "1");
    /// How many sub-filters make a cuckoo filter refuse items; none grows past 1,024.
    cf_max_expansions: usize = int("cf-max-expansions", 1, 65536, "32");

    /// Milliseconds that a script runs before others get `BUSY`.
    busy_reply_threshold: usize = int("busy-reply-threshold", 0, LONG_MAX, "5000").alias("lua-time-limit");
    /// The memory that `EVAL` scripts may take in all, and function libraries again. Above 2gb it acts as that.
    lua_memory_limit: usize = size("lua-memory-limit", 1 << 20, "1073741824");

    /// Which [events](pubsub.md#keyspace-notifications) are published.
    notify_keyspace_events: EventClasses = word("notify-keyspace-events", "event classes", "");
    /// How many keys are remembered for `CLIENT TRACKING`; 0 for no limit.
    tracking_table_max_keys: usize = int("tracking-table-max-keys", 0, LONG_MAX, "1000000");

    /// The master to copy. `REPLICAOF` changes it.
    replicaof: Option<MasterAddress> = list("replicaof", "a host and a port", "").alias("slaveof").immutable().refine(forms::master_address);
    /// The user as whom a replica logs in.
    masteruser: Option<Secret> = word("masteruser", "name", "");
    /// The password with which a replica logs in.
    masterauth: Option<Secret> = word("masterauth", "password", "");
    /// Refuses clients' writes on a replica.
    replica_read_only: bool = switch("replica-read-only", "yes").alias("slave-read-only");
    /// Answers reads while cut off from the master.
    replica_serve_stale_data: bool = switch("replica-serve-stale-data", "yes").alias("slave-serve-stale-data");
    /// Leaves eviction to the master.
    replica_ignore_maxmemory: bool = switch("replica-ignore-maxmemory", "yes").alias("slave-ignore-maxmemory");
    /// Keeps a replica applying the stream while it cannot write its AOF.
    replica_ignore_disk_write_errors: bool = switch("replica-ignore-disk-write-errors", "no");
    /// Under Sentinel or in a cluster, `auto` holds each reply until the in-sync replicas have the write, and `async` does not. With `in-sync`, a master also starts by waiting to be appointed. Redis lacks it.
    replication_ack: ReplicationAck = choice("replication-ack", ReplicationAck::WORDS, "auto");
    /// Sentinel promotes the lowest number first, and never 0.
    replica_priority: u32 = int("replica-priority", 0, INT_MAX, "100").alias("slave-priority");
    /// Lets Sentinel tell clients of this replica.
    replica_announced: bool = switch("replica-announced", "yes");
    /// The address that a replica gives its master.
    replica_announce_ip: Option<String> = word("replica-announce-ip", "address", "").alias("slave-announce-ip");
    /// The port that a replica gives its master; 0 for the one that it listens on.
    replica_announce_port: u16 = port("replica-announce-port", "0").alias("slave-announce-port");
    /// Refuses writes while fewer replicas than this keep up.
    min_replicas_to_write: usize = int("min-replicas-to-write", 0, INT_MAX, "0").alias("min-slaves-to-write");
    /// Seconds of silence after which a replica no longer counts as keeping up; 0 for no check.
    min_replicas_max_lag: u32 = int("min-replicas-max-lag", 0, INT_MAX, "10").alias("min-slaves-max-lag");
    /// How much of the stream is kept for replicas that reconnect.
    repl_backlog_size: usize = size("repl-backlog-size", 1, "1048576").refine(|bytes| forms::clamp(bytes, 16384, LONG_MAX));
    /// Seconds for which the backlog outlives the last replica; 0 for ever.
    repl_backlog_ttl: usize = int("repl-backlog-ttl", 0, LONG_MAX, "3600");
    /// Seconds of silence that end a replication link.
    repl_timeout: u32 = int("repl-timeout", 1, INT_MAX, "60");
    /// Seconds between a master's pings.
    repl_ping_replica_period: u32 = int("repl-ping-replica-period", 1, INT_MAX, "10").alias("repl-ping-slave-period");
    /// Lets TCP gather the stream into fewer packets.
    repl_disable_tcp_nodelay: bool = switch("repl-disable-tcp-nodelay", "no");
    /// Sends a full sync as it is made. Otherwise it is first made whole, on disk.
    repl_diskless_sync: bool = switch("repl-diskless-sync", "yes");
    /// How much of the stream may wait on disk for one replica during its full sync.
    repl_spill_limit: usize = size("repl-spill-limit", 0, "4294967296");
    /// Seconds that a shutdown waits for replicas to have every write.
    shutdown_timeout: u32 = int("shutdown-timeout", 0, INT_MAX, "10");

    /// Microseconds from which a command enters the slow log; -1 for never.
    slowlog_log_slower_than: i64 = int("slowlog-log-slower-than", -1, LONG_MAX, "10000");
    /// How many commands the slow log keeps.
    slowlog_max_len: usize = int("slowlog-max-len", 0, LONG_MAX, "128");
    /// How many of a command's words the slow log keeps.
    slowlog_entry_max_argc: usize = int("slowlog-entry-max-argc", 2, INT_MAX, "32");
    /// How much of each word the slow log keeps.
    slowlog_entry_max_string_len: usize = int("slowlog-entry-max-string-len", 1, LONG_MAX, "128");
    /// Where to serve [`/metrics` and `/ready`](monitoring.md#prometheus) over HTTP, such as `127.0.0.1:9121`; empty for nowhere. Redis lacks it.
    metrics_address: HttpAddress = word("metrics-address", "IP address and port", "").immutable();
    /// How much to log.
    loglevel: LogLevel = choice("loglevel", LogLevel::WORDS, "notice");
    /// The file that the log is added to; empty for standard output.
    logfile: Option<PathBuf> = word("logfile", "path", "").immutable();
    /// Goes on in the background once it is ready, unless it is supervised. The exit status says whether start-up worked.
    daemonize: bool = switch("daemonize", "no").immutable();
    /// The service manager to tell when the server is ready or stopping; `auto` goes by `UPSTART_JOB` and `NOTIFY_SOCKET`.
    supervised: Supervised = choice("supervised", Supervised::WORDS, "no").immutable();
    /// A file that holds the process id while the server runs. In the background, empty means `/var/run/redis.pid`.
    pidfile: Option<PathBuf> = word("pidfile", "path", "").immutable();
    /// The working directory, where data files and relative paths are found.
    dir: PathBuf = word("dir", "path", ".").protected().immutable();
    /// The RDB file.
    dbfilename: PathBuf = word("dbfilename", "file name", "dump.rdb").protected()
        .refine(|name| forms::base_name(name, "dbfilename", "filename"));
    /// Saves the RDB file once so many seconds have passed and so many changes were made; empty for never.
    save: SaveRules = list("save", "pairs of seconds and changes", "3600 1 300 100 60 10000").refine(forms::save_points);
    /// While there are `save` rules, refuses writes from a failed background save until one succeeds.
    stop_writes_on_bgsave_error: bool = switch("stop-writes-on-bgsave-error", "yes");
    /// Compresses strings in RDB files and in the payloads of `DUMP`.
    rdbcompression: bool = switch("rdbcompression", "yes");
    /// Writes and verifies the checksum of an RDB file.
    rdbchecksum: bool = switch("rdbchecksum", "yes").immutable();
    /// The options of `SHUTDOWN` that SIGINT stands for.
    shutdown_on_sigint: ShutdownFlags = list("shutdown-on-sigint", SHUTDOWN_FLAGS, "default").refine(forms::shutdown_flags);
    /// The options of `SHUTDOWN` that SIGTERM stands for.
    shutdown_on_sigterm: ShutdownFlags = list("shutdown-on-sigterm", SHUTDOWN_FLAGS, "default").refine(forms::shutdown_flags);
    /// Microseconds to wait after saving each key, for tests.
    rdb_key_save_delay: i32 = int("rdb-key-save-delay", INT_MIN, INT_MAX, "0").hidden();
    /// Microseconds to wait after loading each key, for tests.
    key_load_delay: i32 = int("key-load-delay", INT_MIN, INT_MAX, "0").hidden();
    /// Records every write in the append-only file. Unless it is stated, `save ""` turns it off.
    appendonly: bool = switch("appendonly", "yes");
    /// How often that is synced to disk, which decides what a power cut can take.
    appendfsync: AppendFsync = choice("appendfsync", AppendFsync::WORDS, "everysec");
    /// Skips those syncs during a save or a rewrite.
    no_appendfsync_on_rewrite: bool = switch("no-appendfsync-on-rewrite", "no");
    /// The growth since the last rewrite that starts another; 0 for never.
    auto_aof_rewrite_percentage: u32 = int("auto-aof-rewrite-percentage", 0, INT_MAX, "100");
    /// The size below which no rewrite starts by itself.
    auto_aof_rewrite_min_size: usize = size("auto-aof-rewrite-min-size", 0, "67108864");
    /// Notes the time in the append-only file, once a second.
    aof_timestamp_enabled: bool = switch("aof-timestamp-enabled", "no");
    /// Loads an append-only file whose end is cut short, and sets that end aside.
    aof_load_truncated: bool = switch("aof-load-truncated", "yes");
    /// How long a damaged end of that file may be, to be set aside too.
    aof_load_corrupt_tail_max_size: usize = int("aof-load-corrupt-tail-max-size", 0, LONG_MAX, "0");
    /// Logs and skips a command of that file that fails, which otherwise stops start-up.
    aof_skip_failed_commands: bool = switch("aof-skip-failed-commands", "no");
    /// The directory of append-only files.
    appenddirname: PathBuf = word("appenddirname", "directory name", "appendonlydir").immutable()
        .refine(|name| forms::nonempty_base_name(name, "appenddirname", "dirname"));
    /// What the names of append-only files start with.
    appendfilename: PathBuf = word("appendfilename", "file name", "appendonly.aof").immutable()
        .refine(|name| forms::nonempty_base_name(name, "appendfilename", "filename"));
}
