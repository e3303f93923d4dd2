//! The subcommands that take part in a failover, or prepare for one.

use bytes::Bytes;
use resp_proto::{Frame, glob};

use super::{Answer, Reply, Subcommand, ok, text, wrong_arity};
use crate::address::Address;
use crate::config::parse_id;
use crate::context::Crashes;
use crate::group::{Cause, Who};
use crate::{Epoch, Sentinel, lowercase, number};

pub const IS_MASTER_DOWN_BY_ADDR: Subcommand = Subcommand {
    name: "is-master-down-by-addr",
    arity: -6,
    since: "2.8.4",
    syntax: "ip port:int current-epoch:int runid [WITHRECORD]",
    summary: "Says whether the master at an address is down, and votes for a Sentinel unless the id is `*`.",
    handler: is_master_down,
};

/// Whether `rest` is that option. Anything else is refused as by Redis, which lacks it.
fn has_option(rest: &[Bytes], option: &str, command: Subcommand) -> Result<bool, String> {
    match rest {
        [] => Ok(false),
        [word] if lowercase(word) == option => Ok(true),
        _ => Err(wrong_arity(&format!("sentinel|{}", command.name))),
    }
}

fn is_master_down(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    let wants_record = has_option(&args[4..], "withrecord", IS_MASTER_DOWN_BY_ADDR)?;
    let (Some(_), Some(epoch)) = (number::<i64>(&args[1]), number::<i64>(&args[2])) else {
        return Err("ERR value is not an integer or out of range".into());
    };
    let opinion = |is_down: bool, leader: Option<&str>, epoch: Epoch| {
        let leader = text(leader.unwrap_or("*"));
        Frame::Array(vec![Frame::Int(is_down.into()), leader, Frame::Int(epoch as i64)])
    };
    let Sentinel { cx, groups, .. } = sentinel;
    let group = Address::parse(&args[0], &args[1]).and_then(|address| {
        cx.can_place(&address);
        groups.iter_mut().find(|group| cx.is_same(group.current_address(), &address))
    });
    let Some(group) = group else { return Ok(Reply::Now(opinion(false, None, 0))) };
    let is_down = cx.tilt_since.is_none()
        && group.current_master() == Who::Master
        && group.members.master.is_down();
    let no_vote = opinion(is_down, None, 0);
    if args[3] == "*" {
        return Ok(Reply::Now(no_vote));
    }
    // A request that is not well formed learns of the last vote, and gets none.
    let (candidate, epoch) = parse_id(&args[3]).zip(epoch.try_into().ok()).unwrap_or_default();
    let (vote, needs) = group.vote(cx, candidate, epoch);
    group.wake_at = 0;
    let mut if_saved = opinion(is_down, vote.leader.as_deref(), vote.epoch);
    if let (Frame::Array(parts), true) = (&mut if_saved, wants_record) {
        parts.push(text(&group.arbitration.arbiter));
    }
    Ok(Reply::OnceSaved { needs, if_saved, if_failed: no_vote })
}

pub const FAILOVER: Subcommand = Subcommand {
    name: "failover",
    arity: -3,
    since: "2.8.4",
    syntax: "master-name [FORCE]",
    summary: "Promotes a replica, once it has all the writes of a master that answers. FORCE makes a group that waits go on from the node with the most data.",
    handler: failover,
};

fn failover(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    let is_override = has_option(&args[1..], "force", FAILOVER)?;
    let cause = if is_override { Cause::Override } else { Cause::Planned };
    let (group, cx) = sentinel.group_to_change(&args[0])?;
    // A Sentinel without a majority is nearly always in an election.
    if group.failover.as_ref().is_some_and(|it| !is_override || it.election().is_none()) {
        return Err("INPROG Failover already in progress".into());
    }
    if !group.has_candidate(cx, cause) {
        return Err("NOGOODSLAVE No suitable replica to promote".into());
    }
    group.start_failover(cx, cause);
    Ok(Reply::after_saving(cx, ok()))
}

pub const CKQUORUM: Subcommand = Subcommand {
    name: "ckquorum",
    arity: 3,
    since: "2.8.4",
    syntax: "master-name",
    summary: "Checks that enough Sentinels are up to fail a master over.",
    handler: check_quorum,
};

fn check_quorum(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    let group = sentinel.group(&args[0])?;
    let usable = 1 + group.members.peers.iter().filter(|peer| !peer.is_down()).count();
    let needs = [
        (group.policy.quorum, "the specified quorum for this master"),
        (group.majority(), "the majority and authorize a failover"),
    ];
    let unmet = needs.iter().filter(|(needed, _)| usable < *needed);
    let unmet = Vec::from_iter(
        unmet.map(|(_, what)| format!("Not enough available Sentinels to reach {what}")),
    );
    if !unmet.is_empty() {
        return Err(format!("NOQUORUM {usable} usable Sentinels. {}", unmet.join(". ")));
    }
    let verdict =
        format!("OK {usable} usable Sentinels. Quorum and failover authorization can be reached");
    Ok(Reply::Now(Frame::Status(verdict.into())))
}

pub const RESET: Subcommand = Subcommand {
    name: "reset",
    arity: 3,
    since: "2.8.4",
    syntax: "pattern:pattern",
    summary: "Forgets the replicas and Sentinels of the masters that match, and finds the live ones anew.",
    handler: |Sentinel { cx, groups, .. }, args| {
        let mut count = 0;
        for group in groups.iter_mut().filter(|it| glob::matches(&args[0], it.name.as_bytes())) {
            group.reset(cx);
            (group.wake_at, count) = (0, count + 1);
        }
        Ok(Reply::after_saving(cx, Frame::Int(count)))
    },
};

pub const SIMULATE_FAILURE: Subcommand = Subcommand {
    name: "simulate-failure",
    arity: -3,
    since: "3.2.0",
    syntax: "(CRASH-AFTER-ELECTION | CRASH-AFTER-PROMOTION | HELP)...",
    summary: "Makes this Sentinel exit in the middle of its next failover.",
    handler: simulate_failure,
};

fn simulate_failure(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    const AFTER_ELECTION: &str = "crash-after-election";
    const AFTER_PROMOTION: &str = "crash-after-promotion";
    let cx = &mut sentinel.cx;
    cx.crashes = Crashes::default();
    for word in args.iter().map(|word| lowercase(word)) {
        match &*word {
            AFTER_ELECTION => cx.crashes.after_election = true,
            AFTER_PROMOTION => cx.crashes.after_promotion = true,
            "help" => {
                return Ok(Reply::Now(Frame::Array(vec![
                    text(AFTER_ELECTION),
                    text(AFTER_PROMOTION),
                ])));
            }
            _ => return Err("ERR Unknown failure simulation specified".into()),
        }
        cx.warn(format!("this Sentinel will simulate a failure: {word}"));
    }
    Ok(Reply::Now(ok()))
}
