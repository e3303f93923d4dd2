//! The errors of `CLUSTER`. Tools match some of these texts.

use crate::Slot;

/// Why a subcommand was refused. Its text is the whole error reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its text")]
pub enum Refusal {
    #[error("ERR unknown subcommand or wrong number of arguments for '{0}'. Try CLUSTER HELP.")]
    Usage(String),
    #[error("ERR wrong number of arguments for 'cluster|{0}' command")]
    Arity(&'static str),
    #[error("ERR syntax error")]
    Syntax,
    #[error("ERR value is not an integer or out of range")]
    NotAnInteger,

    #[error("ERR Invalid {0} port specified: {1}")]
    Port(&'static str, String),
    #[error("ERR Invalid node address specified: {0}:{1}")]
    Address(String, String),
    #[error("ERR Unknown node {0}")]
    UnknownNode(String),
    #[error("ERR Unknown direction {0}")]
    UnknownDirection(String),
    #[error("ERR I tried hard but I can't forget myself...")]
    ForgetMyself,
    #[error("ERR Can't forget my master!")]
    ForgetMaster,
    #[error("ERR Can't replicate myself")]
    ReplicateMyself,
    #[error("ERR I can only replicate a master, not a replica.")]
    ReplicateReplica,
    #[error("ERR To set a master the node must be empty and without assigned slots.")]
    ReplicateWithData,
    #[error("ERR The specified node is not a master")]
    NotAMaster,
    #[error("ERR You should send CLUSTER FAILOVER to a replica")]
    FailoverOfMaster,
    #[error("ERR I'm a replica but my master is unknown to me")]
    MasterUnknown,
    #[error("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")]
    MasterDown,
    #[error("ERR CLUSTER RESET can't be called with master nodes containing keys")]
    ResetWithKeys,
    #[error("ERR Invalid config epoch specified: {0}")]
    NegativeEpoch(i64),
    #[error(
        "ERR The user can assign a config epoch only when the node does not know any other node."
    )]
    EpochInCompany,
    #[error("ERR Node config epoch is already non-zero")]
    EpochIsSet,

    #[error("ERR Invalid or out of range slot")]
    SlotOutOfRange,
    #[error("ERR start slot number {0} is greater than end slot number {1}")]
    BackwardRange(Slot, Slot),
    #[error("ERR Slot {0} is already busy")]
    SlotBusy(Slot),
    #[error("ERR Slot {0} is already unassigned")]
    SlotUnassigned(Slot),
    #[error("ERR Slot {0} specified multiple times")]
    SlotRepeated(Slot),
    #[error("ERR Only a master can be given slots")]
    SlotsForReplica,
    #[error("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")]
    FlushWithKeys,
    #[error("ERR Please use SETSLOT only with masters.")]
    SetSlotOnReplica,
    #[error("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")]
    SetSlotUsage,
    #[error("ERR I'm not the owner of hash slot {0}")]
    NotOwner(Slot),
    #[error("ERR I'm already the owner of hash slot {0}")]
    AlreadyOwner(Slot),
    #[error("ERR I don't know about node {0}")]
    UnknownPartner(String),
    #[error("ERR Target node is not a master")]
    PartnerIsReplica,
    #[error(
        "ERR Can't assign hashslot {0} to a different node while I still hold keys for this hash slot."
    )]
    SlotHasKeys(Slot),

    #[error("ERR Invalid slot")]
    InvalidSlot,
    #[error("ERR Invalid slot or number of keys")]
    InvalidSlotOrCount,
    #[error("ERR Start slot number {0} is greater than end slot number {1}")]
    BackwardStatistics(Slot, Slot),
    #[error("ERR Unrecognized sort metric for ORDERBY.")]
    UnknownMetric,
    #[error("ERR Limit has to lie in between 1 and 16384 (maximum number of slots).")]
    LimitOutOfRange,
    #[error("ERR Multiple filters of the same type are disallowed.")]
    RepeatedFilter,
}
