//! A connection to an instance, which reopens itself and matches replies to their requests.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;

use crate::address::Address;
use crate::context::Context;
use crate::{Action, Epoch, LinkId, Millis};

/// An instance that leaves so many commands unanswered gets a new connection.
const MAX_PENDING: usize = 100;

/// What a reply will mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Ping,
    /// With the serial number of its sending.
    Info(u64),
    Hello,
    Subscribe,
    /// Whether a peer sees the master of that config epoch down, and perhaps for its vote.
    Opinion {
        config_epoch: Epoch,
        election: Option<Epoch>,
    },
    /// The `INFO` of a peer, which shows whose make it is.
    Make,
    /// An order to the master of that config epoch, about its records.
    Poll {
        config_epoch: Epoch,
    },
    Pause,
    /// A refusal is worth a warning.
    Order,
    /// The reply does not matter.
    Other,
}

#[derive(Debug)]
pub struct Link {
    group: u64,
    connection: Option<Connection>,
    tried_at: Option<Millis>,
    /// It does not connect before this.
    pub rests_until: Millis,
}

#[derive(Debug)]
struct Connection {
    id: LinkId,
    far_ip: IpAddr,
    /// Known once it is open.
    near_ip: Option<IpAddr>,
    heard_at: Millis,
    pending: VecDeque<Request>,
}

impl Link {
    pub fn new(group: u64) -> Self {
        Self { group, connection: None, tried_at: None, rests_until: 0 }
    }

    pub fn is(&self, id: LinkId) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.id == id)
    }

    pub fn near_ip(&self) -> Option<IpAddr> {
        self.connection.as_ref()?.near_ip
    }

    /// Whether it is up, or on its way to that.
    pub fn has_connection(&self) -> bool {
        self.connection.is_some()
    }

    pub fn is_up(&self) -> bool {
        self.near_ip().is_some()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Request> {
        self.connection.iter().flat_map(|connection| &connection.pending)
    }

    /// Connects if there is no connection, but only once in `retry_period`.
    pub fn keep_open(&mut self, cx: &mut Context, address: &Address, retry_period: Millis) {
        let is_opening = self.connection.is_some() && !self.is_up();
        // The system's own retries soon come many seconds apart.
        if is_opening && cx.is_time_for(self.tried_at, 2 * cx.timing.ping_period)
            || self.pending().count() > MAX_PENDING
        {
            self.close(cx);
        }
        if self.connection.is_some()
            || !cx.is_due(self.rests_until)
            || !cx.is_time_for(self.tried_at, retry_period)
        {
            return;
        }
        self.tried_at = Some(cx.now);
        cx.is_due(cx.now + retry_period);
        cx.refresh(address);
        if let Some(far_ip) = cx.ip_of(address) {
            let id = LinkId { group: self.group, serial: cx.next_serial() };
            let (heard_at, pending) = (cx.now, VecDeque::new());
            self.connection = Some(Connection { id, far_ip, near_ip: None, heard_at, pending });
            cx.actions.push_back(Action::Connect(id, SocketAddr::new(far_ip, address.port)));
        }
    }

    /// Starts anew at once, unless the connection leads to where `address` now points.
    pub fn follow(&mut self, cx: &mut Context, address: &Address) {
        if self.connection.as_ref().map(|connection| connection.far_ip) != cx.ip_of(address) {
            self.restart(cx);
        }
    }

    /// Closes a connection that has been silent since `silent_since` for over `patience`, as a
    /// half-open one is for ever. A young one is left alone.
    pub fn close_if_silent(&mut self, cx: &mut Context, silent_since: Millis, patience: Millis) {
        if let Some(connection) = &self.connection
            && cx.is_due(connection.heard_at.max(silent_since) + patience)
            && cx.is_time_for(self.tried_at, cx.timing.min_link_reconnect_period)
        {
            self.close(cx);
        }
    }

    pub fn note_open(&mut self, near_ip: IpAddr) {
        self.connection.iter_mut().for_each(|connection| connection.near_ip = Some(near_ip));
    }

    pub fn note_closed(&mut self) {
        self.connection = None;
    }

    /// The request that a frame which has just come answers, if any.
    pub fn note_frame(&mut self, now: Millis) -> Option<Request> {
        let connection = self.connection.as_mut()?;
        connection.heard_at = now;
        connection.pending.pop_front()
    }

    /// Does nothing unless the link is up.
    pub fn send(&mut self, cx: &mut Context, request: Request, words: Vec<Bytes>) {
        if let Some(connection) = self.connection.as_mut().filter(|it| it.near_ip.is_some()) {
            connection.pending.push_back(request);
            cx.actions.push_back(Action::Send(connection.id, words));
        }
    }

    pub fn restart(&mut self, cx: &mut Context) {
        self.close(cx);
        self.tried_at = None;
    }

    fn close(&mut self, cx: &mut Context) {
        cx.actions.extend(self.connection.take().map(|connection| Action::Close(connection.id)));
    }
}
