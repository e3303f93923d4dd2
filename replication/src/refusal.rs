//! Why a node turns a command down.

/// The text is the error reply, in Redis's words where Redis has it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each text says it")]
pub enum Refusal {
    #[error("ERR syntax error")]
    Syntax,
    #[error("ERR value is not an integer or out of range")]
    NotInteger,
    #[error("ERR value is out of range, value must between 0 and 1")]
    NotSwitch,
    #[error("ERR Unrecognized REPLCONF option: {0}")]
    UnknownOption(String),
    #[error("ERR Unsupported rdb-filter-only option: {0}")]
    UnknownFilter(String),
    #[error("ERR REPLCONF ip-address provided by replica instance is too long: {0} bytes")]
    LongAddress(usize),
    #[error("ERR Filtered replica requires EOF capability")]
    FilterNeedsEof,
    #[error("NOMASTERLINK Can't SYNC while not connected with my master")]
    NoMasterLink,
    #[error("NOMASTERLINK Can't SYNC while failing over")]
    SyncDuringFailover,
    #[error("ERR REPLICAOF not allowed while failing over.")]
    FollowDuringFailover,
    #[error("ERR PSYNC FAILOVER can't be sent to a master.")]
    TakeOverByMaster,
    #[error("ERR PSYNC FAILOVER replid must match my replid.")]
    TakeOverOfStranger,
    #[error("ERR PSYNC FAILOVER is refused: this replica has restarted, and lacks some writes.")]
    TakeOverAfterRestart,
    #[error("ERR No failover in progress.")]
    NoFailover,
    #[error("ERR FAILOVER timeout must be greater than 0")]
    FailoverTimeout,
    #[error("ERR FAILOVER already in progress.")]
    FailoverInProgress,
    #[error("ERR FAILOVER is not valid when server is a replica.")]
    FailoverOfReplica,
    #[error("ERR FAILOVER requires connected replicas.")]
    FailoverWithoutReplicas,
    #[error("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")]
    ForceNeedsTarget,
    #[error("ERR FAILOVER target HOST and PORT is not a replica.")]
    TargetUnknown,
    #[error("ERR FAILOVER target replica is not online.")]
    TargetOffline,
    #[error("NOMASTERLINK Can't SYNC until the arbiters have appointed this master")]
    SyncWithoutTerm,
    #[error("ERR this node has lost the data that it is appointed for")]
    OtherRun,
    #[error("ERR this node is already in term {0}")]
    OldTerm(u64),
}

pub(crate) fn integer(word: &[u8]) -> Result<i64, Refusal> {
    resp_proto::parse_int(word).ok_or(Refusal::NotInteger)
}
