//! The Sentinel as a whole: it keeps the clock, and passes each input to the group that it concerns.

use std::net::IpAddr;

use bytes::Bytes;

use crate::config::random_id;
use crate::context::Context;
use crate::group::{Group, Who};
use crate::hello::Hello;
use crate::timing::Timing;
use crate::{Action, Config, Input, Level, LinkId, Millis, Surroundings, Ticket};

/// The longest time without an input, so that a much longer one shows that the process was held up.
const HEARTBEAT: Millis = 250;

/// One Sentinel. After each [`handle`](Self::handle), take its actions with [`poll`](Self::poll).
#[derive(Debug)]
pub struct Sentinel {
    pub(crate) cx: Context,
    /// In the order of their ids.
    pub(crate) groups: Vec<Group>,
    /// The commands that wait for a host name to be looked up.
    pub(crate) parked: Vec<(String, Ticket, Vec<Bytes>)>,
    pub(crate) tilts: u64,
    /// The caller's clock at the last input.
    last_reading: Millis,
    wake_at: Millis,
}

impl Sentinel {
    /// A Sentinel that starts at `now`. If the config has no id, `seed` chooses one.
    pub fn new(config: Config, surroundings: Surroundings, seed: u64, now: Millis) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut cx = Context {
            id: config.id.unwrap_or_else(|| random_id(&mut rng)),
            epoch: config.epoch,
            options: config.options,
            surroundings,
            timing: Timing::DEFAULT,
            now: 0,
            wake_at: 0,
            tilt_since: None,
            crashes: Default::default(),
            rng,
            names: Default::default(),
            saves: Default::default(),
            scripts: Default::default(),
            actions: Default::default(),
            last_serial: 0,
        };
        cx.saves.note_change();
        let groups = config.groups.into_iter().map(|group| Group::new(&mut cx, group)).collect();
        let mut sentinel =
            Self { cx, groups, parked: Vec::new(), tilts: 0, last_reading: now, wake_at: 0 };
        sentinel.advance();
        sentinel
    }

    /// The name by which other Sentinels know it.
    pub fn id(&self) -> &str {
        &self.cx.id
    }

    /// What it would save now.
    pub fn config(&self) -> Config {
        let cx = &self.cx;
        let groups = self.groups.iter().map(|group| group.config(cx)).collect();
        Config { id: Some(cx.id.clone()), epoch: cx.epoch, options: cx.options.clone(), groups }
    }

    /// Takes an input that came at `now`. A clock that goes back or leaps ahead, as it does for a
    /// process that was held up, starts TILT: for a while the Sentinel only watches.
    pub fn handle(&mut self, input: Input, now: Millis) {
        self.read_clock(now);
        match input {
            Input::Tick => {}
            Input::Connected(link, ip) => {
                _ = self.on_link(link, |it, cx| it.note_open(cx, link, ip))
            }
            Input::Closed(link) => _ = self.on_link(link, |it, cx| it.note_closed(cx, link)),
            Input::Received(link, frame) => {
                if let Some(Some(hello)) = self.on_link(link, |it, cx| it.hear(cx, link, &frame)) {
                    self.hear_hello(hello);
                }
            }
            Input::Command(ticket, words) => self.run_command(ticket, words),
            Input::Hello(hello) => self.hear_hello(&hello),
            Input::Resolved(host, ip) => self.learn_name(&host, ip),
            Input::Saved(is_saved) => {
                self.cx.actions.extend(self.cx.saves.end(is_saved, self.cx.now));
                self.wake_all();
            }
            Input::ScriptStarted(id, pid) => self.cx.note_script_start(id, pid),
            Input::ScriptEnded(id, exit) => self.cx.note_script_end(id, exit),
        }
        self.advance();
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<Action> {
        let cx = &mut self.cx;
        let action = cx.actions.pop_front();
        if action.is_none() && cx.saves.begin(cx.now) {
            return Some(Action::Save(Box::new(self.config())));
        }
        action
    }

    /// How long after the last input [`Input::Tick`] is due, if no other comes. It is never 0.
    pub fn patience(&self) -> Millis {
        self.wake_at - self.cx.now
    }

    fn read_clock(&mut self, reading: Millis) {
        let cx = &mut self.cx;
        let elapsed = reading.checked_sub(std::mem::replace(&mut self.last_reading, reading));
        cx.now += elapsed.unwrap_or(0);
        if elapsed.is_none_or(|elapsed| elapsed > cx.timing.tilt_trigger) {
            cx.tilt_since = Some(cx.now);
            self.tilts += 1;
            cx.emit(Level::Warning, "+tilt", "#tilt mode entered".into());
        } else if cx.tilt_since.take_if(|since| cx.now >= *since + cx.timing.tilt_period).is_some()
        {
            cx.emit(Level::Warning, "-tilt", "#tilt mode exited".into());
            self.wake_all();
        }
    }

    fn advance(&mut self) {
        let cx = &mut self.cx;
        let mut wake_at = cx.now + HEARTBEAT.min(cx.timing.tilt_trigger.div_ceil(2));
        for group in &mut self.groups {
            if group.wake_at <= cx.now {
                group.advance(cx);
            }
            wake_at = wake_at.min(group.wake_at);
        }
        cx.wake_at = wake_at;
        cx.tend_scripts();
        self.wake_at = cx.wake_at;
    }

    pub(crate) fn wake_all(&mut self) {
        self.groups.iter_mut().for_each(|group| group.wake_at = 0);
    }

    fn on_link<R>(
        &mut self,
        link: LinkId,
        work: impl FnOnce(&mut Group, &mut Context) -> R,
    ) -> Option<R> {
        let index = self.groups.binary_search_by_key(&link.group, |group| group.id).ok()?;
        self.groups[index].wake_at = 0;
        Some(work(&mut self.groups[index], &mut self.cx))
    }

    fn hear_hello(&mut self, message: &[u8]) {
        let cx = &mut self.cx;
        let Some(hello) = Hello::parse(message) else { return };
        let Some(index) = self.groups.iter().position(|it| it.name == hello.name) else { return };
        self.groups[index].wake_at = 0;
        if hello.id == cx.id {
            // A copy of a peer's file lists this Sentinel under an old id, which would vote again.
            return self.groups[index].drop_peers_like(cx, &hello);
        }
        if !self.groups[index].hear_hello(cx, &hello) {
            return;
        }
        let mut others = 0;
        for group in self.groups.iter_mut().filter(|group| group.name != hello.name) {
            if group.find_peer(hello.id).is_some() {
                group.place_peer(cx, &hello);
                (group.wake_at, others) = (0, others + 1);
            }
        }
        if others > 0 {
            let (kind, more) =
                ("+sentinel-address-update", format!(" {others} additional matching instances"));
            self.groups[index].tell_more(cx, Level::Notice, kind, Who::Master, &more);
        }
    }

    fn learn_name(&mut self, host: &str, ip: Option<IpAddr>) {
        if self.cx.names.learn(host, ip) {
            self.groups.iter_mut().for_each(|group| group.follow_names(&mut self.cx));
            self.wake_all();
        }
        let ready = Vec::from_iter(self.parked.extract_if(.., |(awaited, ..)| awaited == host));
        for (_, ticket, words) in ready {
            self.resume_command(ticket, words, ip.is_some());
        }
    }
}
