//! The subcommands that only read, and what `INFO` and `ROLE` say.

use bytes::Bytes;
use replication::in_sync::Stance;
use resp_proto::Frame;

use super::{Answer, Reply, Subcommand, text};
use crate::Sentinel;
use crate::context::Context;
use crate::group::{Group, Who};
use crate::scripts::Job;

pub const MYID: Subcommand = Subcommand {
    name: "myid",
    arity: 2,
    since: "6.2.0",
    syntax: "",
    summary: "Gives this Sentinel's id.",
    handler: |sentinel, _| Ok(Reply::Now(text(sentinel.id()))),
};

pub const GET_MASTER_ADDR_BY_NAME: Subcommand = Subcommand {
    name: "get-master-addr-by-name",
    arity: 3,
    since: "2.8.4",
    syntax: "master-name",
    summary: "Gives the host and port of a master.",
    handler: |sentinel, args| {
        let Ok(group) = sentinel.group(&args[0]) else { return Ok(Reply::Now(Frame::NullArray)) };
        let address = group.current_address();
        list([text(sentinel.cx.announced(address)), text(address.port)])
    },
};

pub const MASTER: Subcommand = Subcommand {
    name: "master",
    arity: 3,
    since: "2.8.4",
    syntax: "master-name",
    summary: "Describes a master.",
    handler: |it, args| Ok(Reply::Now(describe(&it.cx, it.group(&args[0])?, Who::Master))),
};

pub const MASTERS: Subcommand = Subcommand {
    name: "masters",
    arity: 2,
    since: "2.8.4",
    syntax: "",
    summary: "Describes every master.",
    handler: |it, _| list(it.groups.iter().map(|group| describe(&it.cx, group, Who::Master))),
};

pub const REPLICAS: Subcommand = Subcommand {
    name: "replicas",
    arity: 3,
    since: "5.0.0",
    syntax: "master-name",
    summary: "Describes the replicas of a master.",
    handler: |sentinel, args| {
        let group = sentinel.group(&args[0])?;
        let replicas = (0..group.members.replicas.len()).map(Who::Replica);
        let announced = replicas.filter(|&who| group.members[who].report.is_announced);
        list(announced.map(|who| describe(&sentinel.cx, group, who)))
    },
};

pub const SLAVES: Subcommand =
    Subcommand { name: "slaves", since: "2.8.0", summary: "The old name of REPLICAS.", ..REPLICAS };

pub const SENTINELS: Subcommand = Subcommand {
    name: "sentinels",
    arity: 3,
    since: "2.8.4",
    syntax: "master-name",
    summary: "Describes the other Sentinels that watch a master.",
    handler: |sentinel, args| {
        let group = sentinel.group(&args[0])?;
        let peers = (0..group.members.peers.len()).map(Who::Peer);
        list(peers.map(|who| describe(&sentinel.cx, group, who)))
    },
};

pub const INFO_CACHE: Subcommand = Subcommand {
    name: "info-cache",
    arity: -3,
    since: "3.2.0",
    syntax: "master-name...",
    summary: "Gives the last INFO of masters and their replicas, each with its age.",
    handler: info_cache,
};

fn info_cache(sentinel: &mut Sentinel, names: &[Bytes]) -> Answer {
    let named = sentinel.groups.iter().filter(|it| names.iter().any(|name| *name == it.name));
    list(named.flat_map(|group| {
        let nodes = [&group.members.master].into_iter().chain(&group.members.replicas);
        let infos = nodes.map(|node| match &node.info {
            Some(info) => {
                let age = sentinel.cx.age(info.received_at) as i64;
                Frame::Array(vec![Frame::Int(age), Frame::Bulk(info.text.clone())])
            }
            None => Frame::Array(vec![Frame::Int(0), Frame::Null]),
        });
        [text(&group.name), Frame::Array(infos.collect())]
    }))
}

pub const PENDING_SCRIPTS: Subcommand = Subcommand {
    name: "pending-scripts",
    arity: 2,
    since: "2.8.4",
    syntax: "",
    summary: "Describes the scripts that are running or waiting to.",
    handler: |it, _| list(it.cx.scripts.0.iter().map(|job| describe_script(&it.cx, job))),
};

fn describe_script(cx: &Context, job: &Job) -> Frame {
    let words = Frame::Array(job.words.iter().cloned().map(Frame::Bulk).collect());
    let mut fields = Fields(vec![(text("argv"), words)]);
    fields.add("flags", if job.run.is_some() { "running" } else { "scheduled" });
    fields.add("pid", job.run.as_ref().map_or(0, |run| run.pid));
    match job.run {
        Some(_) => fields.add("run-time", cx.age(job.start_at)),
        None => fields.add("run-delay", job.start_at.saturating_sub(cx.now)),
    }
    fields.add("retry-num", job.tries);
    Frame::Map(fields.0)
}

fn list(items: impl IntoIterator<Item = Frame>) -> Answer {
    Ok(Reply::Now(Frame::Array(items.into_iter().collect())))
}

struct Fields(Vec<(Frame, Frame)>);

impl Fields {
    fn add(&mut self, name: &str, value: impl ToString) {
        self.0.push((text(name), text(value)));
    }

    fn add_any(&mut self, name: &str, value: Option<impl ToString>) {
        value.into_iter().for_each(|value| self.add(name, value));
    }
}

fn describe(cx: &Context, group: &Group, who: Who) -> Frame {
    let (instance, is_master) = (&group.members[who], who == Who::Master);
    let (report, age) = (&instance.report, |at| cx.age(at));
    let mut fields = Fields(Vec::new());
    fields.add("name", if is_master { group.name.clone() } else { instance.name(cx) });
    fields.add("ip", cx.announced(&instance.address));
    fields.add("port", instance.address.port);
    fields.add("runid", &report.run_id);
    fields.add("flags", flags(group, who));
    fields.add("link-pending-commands", instance.commands.pending().count());
    fields.add("link-refcount", 1);
    let failover = group.failover.as_ref().filter(|_| is_master);
    fields.add_any("failover-state", failover.map(|failover| failover.state_name()));
    fields.add("last-ping-sent", instance.silent_since.map_or(0, age));
    fields.add("last-ok-ping-reply", age(instance.replied_well_at));
    fields.add("last-ping-reply", age(instance.replied_at));
    fields.add_any("s-down-time", instance.down_since.map(age));
    fields.add_any("o-down-time", group.objectively_down_since.filter(|_| is_master).map(age));
    fields.add("down-after-milliseconds", group.policy.down_after);
    if let Who::Peer(_) = who {
        let opinion = &instance.opinion;
        fields.add("last-hello-message", age(opinion.hello_at));
        fields.add("voted-leader", opinion.vote.leader.as_deref().unwrap_or("?"));
        fields.add("voted-leader-epoch", opinion.vote.epoch);
        return Frame::Map(fields.0);
    }
    fields.add("info-refresh", instance.info.as_ref().map_or(0, |info| age(info.received_at)));
    fields.add("role-reported", report.role.name());
    fields.add("role-reported-time", age(instance.role_since));
    if is_master {
        let policy = &group.policy;
        fields.add("config-epoch", group.config_epoch);
        fields.add("num-slaves", group.members.replicas.len());
        fields.add("num-other-sentinels", group.members.peers.len());
        fields.add("quorum", policy.quorum);
        fields.add("failover-timeout", policy.failover_timeout);
        fields.add("parallel-syncs", policy.parallel_syncs);
        let path = |script: &Option<Bytes>| {
            script.as_ref().map(|it| String::from_utf8_lossy(it).into_owned())
        };
        fields.add_any("notification-script", path(&policy.notification_script));
        fields.add_any("client-reconfig-script", path(&policy.reconfig_script));
        if report.is_ours == Some(true) || group.promise().is_some() || instance.denied.is_some() {
            describe_promise(cx, group, &mut fields);
        }
    } else {
        fields.add("master-link-down-time", report.link_down_ms);
        fields.add("master-link-status", if report.is_link_up { "ok" } else { "err" });
        fields.add("master-host", report.master.as_ref().map_or("?", |master| &master.host));
        fields.add("master-port", report.master.as_ref().map_or(0, |master| master.port));
        fields.add("slave-priority", report.priority);
        fields.add("slave-repl-offset", report.offset);
        fields.add("replica-announced", u8::from(report.is_announced));
    }
    Frame::Map(fields.0)
}

fn describe_promise(cx: &Context, group: &Group, fields: &mut Fields) {
    let is_unwilling =
        group.members.master.report.claim.is_some_and(|it| it.stance == Stance::Unwilling);
    let missing_right = group.missing_right(cx);
    let (promise, reason) = match (group.foreign_part(), group.arbitration.arbiter.record()) {
        (Some(reason), _) => ("async", reason),
        (None, Some(record)) if !record.is_async => {
            ("in-sync", "this Sentinel has the master's record")
        }
        (None, record) if record.is_some() || is_unwilling => {
            ("async", "the master promises nothing")
        }
        (None, _) => ("async", "the master has yet to be appointed"),
    };
    let reason =
        missing_right.as_deref().filter(|_| group.foreign_part().is_none()).unwrap_or(reason);
    fields.add("replication-ack", promise);
    fields.add("replication-ack-reason", reason);
    fields.add("in-sync-members", group.member_names());
    fields.add_any("in-sync-obstacle", group.arbitration.obstacle.as_ref());
}

fn flags(group: &Group, who: Who) -> String {
    let (instance, is_master) = (&group.members[who], who == Who::Master);
    let failover = group.failover.as_ref();
    let flags = [
        instance.is_down().then_some("s_down"),
        (is_master && group.objectively_down_since.is_some()).then_some("o_down"),
        Some(instance.role.name()),
        instance.is_disconnected().then_some("disconnected"),
        instance.opinion.said_down_at.map(|_| "master_down"),
        (is_master && failover.is_some()).then_some("failover_in_progress"),
        failover.and_then(|failover| failover.flag_of(who)),
        (is_master && failover.is_some_and(|it| it.is_forced())).then_some("force_failover"),
        instance.is_script_killed.then_some("script_kill_sent"),
        instance.rebooted_at.map(|_| "master_reboot"),
    ];
    Vec::from_iter(flags.into_iter().flatten()).join(",")
}

impl Sentinel {
    /// The reply to `ROLE`.
    pub fn role(&self) -> Frame {
        let names = self.groups.iter().map(|group| text(&group.name));
        Frame::Array(vec![text("sentinel"), Frame::Array(names.collect())])
    }

    /// The fields of `INFO sentinel`.
    pub fn info(&self) -> Vec<(String, String)> {
        let cx = &self.cx;
        let crashes =
            u8::from(cx.crashes.after_election) + 2 * u8::from(cx.crashes.after_promotion);
        let counts = [
            ("masters", self.groups.len() as i64),
            ("tilt", cx.tilt_since.is_some().into()),
            ("tilt_since_seconds", cx.tilt_since.map_or(-1, |since| cx.age(since) as i64 / 1000)),
            ("total_tilt", self.tilts as i64),
            ("running_scripts", cx.scripts.running() as i64),
            ("scripts_queue_length", cx.scripts.0.len() as i64),
            ("simulate_failure_flags", crashes.into()),
        ];
        let counts = counts.map(|(name, count)| (format!("sentinel_{name}"), count.to_string()));
        let masters = self.groups.iter().enumerate().map(|(index, group)| {
            let (members, master) = (&group.members, &group.members.master);
            let status = match (group.objectively_down_since, master.down_since) {
                (Some(_), _) => "odown",
                (_, Some(_)) => "sdown",
                _ => "ok",
            };
            let line = format!(
                "name={},status={status},address={}:{},slaves={},sentinels={}",
                group.name,
                cx.announced(&master.address),
                master.address.port,
                members.replicas.len(),
                members.peers.len() + 1,
            );
            (format!("master{index}"), line)
        });
        counts.into_iter().chain(masters).collect()
    }
}
