//! One master, replica or other Sentinel: the links to it, what it is sent, and what it has said.

use bytes::Bytes;
use replication::in_sync::Order;
use resp_proto::Frame;

use crate::address::Address;
use crate::config::Policy;
use crate::context::Context;
use crate::group::Opinion;
use crate::link::{Link, Request};
use crate::report::{Report, Role};
use crate::{HELLO_CHANNEL, Millis};

/// A master that dies without closing its connections is missed within a tenth of
/// `down-after-milliseconds`, but it is not pinged more often than this.
const MIN_MASTER_PING_PERIOD: Millis = 100;

#[derive(Debug)]
pub struct Instance {
    /// What it is meant to be. The report has what it claims to be.
    pub role: Role,
    pub address: Address,
    pub commands: Link,
    /// Subscribed to hellos. A Sentinel has none.
    pub hellos: Link,
    /// The node has refused that subscription, as it does after a wrong password.
    pub is_refused_hellos: bool,

    pub pinged_at: Option<Millis>,
    pub replied_at: Millis,
    pub replied_well_at: Millis,
    /// Since when a good reply has been owed: from a ping, or from the loss of the link.
    pub silent_since: Option<Millis>,
    /// Since when it has been subjectively down.
    pub down_since: Option<Millis>,
    /// Set when a master is found to have restarted, until it has loaded its data.
    pub rebooted_at: Option<Millis>,
    pub is_script_killed: bool,
    pub greeted_at: Option<Millis>,

    pub report: Report,
    pub info: Option<Info>,
    pub info_asked_at: Option<Millis>,
    pub role_since: Millis,
    /// Since when it has followed the master that it reports.
    pub following_since: Millis,
    /// When it last went down or came back.
    pub troubled_at: Option<Millis>,
    /// When it was last told to stop straying.
    pub repaired_at: Option<Millis>,

    /// A command that the promise needs, and that this Sentinel's user may not run there.
    pub denied: Option<&'static str>,

    pub opinion: Opinion,
}

/// The last reply to `INFO`.
#[derive(Debug)]
pub struct Info {
    pub text: Bytes,
    pub received_at: Millis,
    serial: u64,
}

/// A point in the commands sent to a node. A report since then shows their effect.
#[derive(Debug, Clone, Copy)]
pub struct Mark(u64);

impl Mark {
    pub fn now(cx: &mut Context) -> Self {
        Self(cx.next_serial())
    }
}

impl Instance {
    pub fn new(cx: &Context, group: u64, role: Role, address: Address) -> Self {
        Self {
            role,
            address,
            commands: Link::new(group),
            hellos: Link::new(group),
            is_refused_hellos: false,
            pinged_at: None,
            replied_at: cx.now,
            replied_well_at: cx.now,
            silent_since: Some(cx.now),
            down_since: None,
            rebooted_at: None,
            is_script_killed: false,
            greeted_at: None,
            report: Report::new(role),
            info: None,
            info_asked_at: None,
            role_since: cx.now,
            following_since: cx.now,
            troubled_at: None,
            repaired_at: None,
            denied: None,
            opinion: Opinion::new(cx.now),
        }
    }

    /// Gives a node a role after a failover, and forgets what it reported before. Its links stay.
    pub fn recast(&mut self, cx: &Context, role: Role) {
        (self.role, self.report.role) = (role, role);
        (self.role_since, self.following_since, self.report.claim) = (cx.now, cx.now, None);
        (self.info, self.info_asked_at, self.down_since, self.rebooted_at) = Default::default();
    }

    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn is_reachable(&self) -> bool {
        !self.is_down() && self.commands.is_up()
    }

    pub fn is_disconnected(&self) -> bool {
        let hears_hellos = self.hellos.is_up() && !self.is_refused_hellos;
        !self.commands.is_up() || (self.role != Role::Sentinel && !hears_hellos)
    }

    pub fn has_reported_since(&self, mark: Mark) -> bool {
        self.info.as_ref().is_some_and(|info| info.serial > mark.0)
    }

    pub fn has_reported_within(&self, cx: &Context, period: Millis) -> bool {
        self.info.as_ref().is_some_and(|info| cx.age(info.received_at) <= period)
    }

    pub fn follows(&self, cx: &Context, master: &Address) -> bool {
        let report = &self.report;
        report.role == Role::Replica
            && report.master.as_ref().is_some_and(|it| cx.is_same(it, master))
    }

    /// Its name in events and replies.
    pub fn name(&self, cx: &Context) -> String {
        match (self.role, cx.announced(&self.address), self.address.port) {
            (Role::Sentinel, ..) => self.report.run_id.clone(),
            (_, host, port) if host.contains(':') => format!("[{host}]:{port}"),
            (_, host, port) => format!("{host}:{port}"),
        }
    }

    /// Keeps the links open, and pings.
    pub fn keep_in_touch(&mut self, cx: &mut Context, policy: &Policy) {
        let mut period = cx.timing.ping_period.min(policy.down_after);
        let mut retry_period = period.min((policy.down_after / 10).max(MIN_MASTER_PING_PERIOD));
        if self.role == Role::Master {
            period = retry_period;
            if self.report.is_ours == Some(true) {
                // One that comes back without its files serves until it is told of its record.
                retry_period = retry_period.min(MIN_MASTER_PING_PERIOD);
            }
        }
        if let Some(since) = self.silent_since {
            self.commands.close_if_silent(cx, since, policy.down_after / 2);
        }
        self.commands.keep_open(cx, &self.address, retry_period);
        if self.role != Role::Sentinel {
            self.hellos.close_if_silent(cx, 0, 3 * cx.timing.publish_period);
            self.hellos.keep_open(cx, &self.address, retry_period);
        }
        if !self.commands.is_up() {
            self.silent_since.get_or_insert(cx.now);
        } else if !self.awaits(Request::Ping) && cx.is_time_for(self.pinged_at, period) {
            self.pinged_at = Some(cx.now);
            self.silent_since.get_or_insert(cx.now);
            self.send(cx, policy, Request::Ping, &["PING"]);
            // A rule may be added while the link is up.
            if self.role == Role::Sentinel && self.denied.is_some() {
                self.ask_make(cx, policy);
            }
        }
    }

    pub fn restart_links(&mut self, cx: &mut Context) {
        self.commands.restart(cx);
        self.hellos.restart(cx);
    }

    /// The `AUTH` that it needs, if any.
    pub fn login(&self, cx: &Context, policy: &Policy) -> Option<Vec<Bytes>> {
        let (user, password) = match (self.role, &cx.options.password) {
            (Role::Sentinel, None) => (&None, &cx.surroundings.password),
            (Role::Sentinel, password) => (&cx.options.user, password),
            _ => (&policy.user, &policy.password),
        };
        password.as_ref().map(|password| {
            let mut words = policy.command(&["AUTH"]);
            words.extend(user.iter().chain([password]).cloned());
            words
        })
    }

    /// Sends the first commands on a link that has just opened.
    pub fn introduce(&mut self, cx: &mut Context, policy: &Policy, is_for_hellos: bool) {
        let login = self.login(cx, policy);
        let (link, purpose) = match is_for_hellos {
            true => (&mut self.hellos, "pubsub"),
            false => (&mut self.commands, "cmd"),
        };
        if let Some(words) = login {
            link.send(cx, Request::Order, words);
        }
        let name = format!("sentinel-{:.8}-{purpose}", cx.id);
        link.send(cx, Request::Other, policy.command(&["CLIENT", "SETNAME", &name]));
        if is_for_hellos {
            link.send(cx, Request::Subscribe, policy.command(&["SUBSCRIBE", HELLO_CHANNEL]));
        } else {
            (self.pinged_at, self.info_asked_at, self.greeted_at) = (None, None, None);
            self.report.claim = None;
            if self.role == Role::Sentinel {
                self.ask_make(cx, policy);
            }
        }
    }

    fn ask_make(&mut self, cx: &mut Context, policy: &Policy) {
        self.send(cx, policy, Request::Make, &["INFO", "server"]);
    }

    pub fn hear_pong(&mut self, cx: &mut Context, policy: &Policy, reply: &Frame) {
        let (Frame::Status(text) | Frame::Error(text)) = reply else { return };
        self.replied_at = cx.now;
        if text.starts_with(b"PONG") {
            self.rebooted_at = None;
        }
        if ["PONG", "LOADING", "MASTERDOWN"].iter().any(|word| text.starts_with(word.as_bytes())) {
            (self.replied_well_at, self.silent_since) = (cx.now, None);
            self.is_script_killed = false;
        } else if text.starts_with(b"BUSY") && self.is_down() && !self.is_script_killed {
            self.is_script_killed = true;
            self.send(cx, policy, Request::Other, &["SCRIPT", "KILL"]);
        }
    }

    /// Asks for `INFO` once in `period`.
    pub fn poll_info(&mut self, cx: &mut Context, policy: &Policy, period: Millis) {
        let is_pending = self.commands.pending().any(|it| matches!(it, Request::Info(_)));
        if self.commands.is_up() && !is_pending && cx.is_time_for(self.info_asked_at, period) {
            self.ask_info(cx, policy);
        }
    }

    pub fn ask_info(&mut self, cx: &mut Context, policy: &Policy) -> Mark {
        let (mark, request) = (Mark::now(cx), Request::Info(cx.next_serial()));
        self.info_asked_at = Some(cx.now);
        self.send(cx, policy, request, &["INFO"]);
        mark
    }

    /// Takes a reply to `INFO`, and gives the replicas that it lists.
    pub fn hear_info(&mut self, cx: &Context, serial: u64, text: &[u8]) -> Vec<Address> {
        let (role, master) = (self.report.role, self.report.master.clone());
        let replicas = self.report.update(&String::from_utf8_lossy(text));
        if self.report.role != role {
            (self.role_since, self.following_since) = (cx.now, cx.now);
        } else if self.report.master != master {
            self.following_since = cx.now;
        }
        self.info = Some(Info { text: Bytes::copy_from_slice(text), received_at: cx.now, serial });
        replicas
    }

    /// Makes a node follow `master`, or be one. It keeps that across a restart, and its clients are
    /// dropped so that they ask a Sentinel anew.
    pub fn reconfigure(
        &mut self,
        cx: &mut Context,
        policy: &Policy,
        master: Option<&Address>,
    ) -> Mark {
        let (host, port) = match master {
            Some(master) => (cx.announced(master), master.port.to_string()),
            None => ("NO".into(), "ONE".into()),
        };
        // It is `SLAVEOF` that the ACLs and the `rename-command` lines of Sentinel's users name.
        self.change_role(cx, policy, &["SLAVEOF", &host, &port])
    }

    /// Like [`Self::reconfigure`], for a node of ours.
    pub fn reconfigure_by(&mut self, cx: &mut Context, policy: &Policy, order: &Order) -> Mark {
        self.change_role(cx, policy, &Vec::from_iter(order.words().iter().map(String::as_str)))
    }

    pub fn order(&mut self, cx: &mut Context, policy: &Policy, request: Request, order: &Order) {
        self.send(cx, policy, request, &Vec::from_iter(order.words().iter().map(String::as_str)));
    }

    fn change_role(&mut self, cx: &mut Context, policy: &Policy, command: &[&str]) -> Mark {
        let transaction: [&[&str]; _] = [
            &["MULTI"],
            command,
            &["CONFIG", "REWRITE"],
            &["CLIENT", "KILL", "TYPE", "normal"],
            &["CLIENT", "KILL", "TYPE", "pubsub"],
            &["EXEC"],
        ];
        for words in transaction {
            self.send(cx, policy, Request::Order, words);
        }
        self.ask_info(cx, policy)
    }

    pub fn awaits(&self, request: Request) -> bool {
        self.commands.pending().any(|pending| *pending == request)
    }

    pub fn send(&mut self, cx: &mut Context, policy: &Policy, request: Request, words: &[&str]) {
        self.commands.send(cx, request, policy.command(words));
    }
}
