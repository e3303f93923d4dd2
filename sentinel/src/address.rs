//! Addresses, and what is known of their host names. A lookup never holds anything up: until it is
//! answered, the last answer stands.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::context::Context;
use crate::{Action, Millis, number};

const MAX_HOST_LEN: usize = 255;
/// Anyone who can publish a hello can name a host.
const MAX_NAMES: usize = 4096;
/// The least time between two lookups of a name that links keep failing to reach.
const LOOKUP_PERIOD: Millis = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// An IP address or a name, as it was given.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse(host: impl AsRef<[u8]>, port: impl AsRef<[u8]>) -> Option<Self> {
        Some(Self { host: parse_host(host.as_ref())?, port: number(port)? })
    }

    pub fn is_numeric(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

pub fn parse_host(host: &[u8]) -> Option<String> {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(byte);
    let is_valid = (1..=MAX_HOST_LEN).contains(&host.len()) && host.iter().all(is_allowed);
    is_valid.then(|| String::from_utf8_lossy(host).into_owned())
}

#[derive(Debug, Default)]
pub struct Names(BTreeMap<String, Lookup>);

#[derive(Debug, Default)]
struct Lookup {
    ip: Option<IpAddr>,
    asked_at: Option<Millis>,
    is_pending: bool,
}

impl Names {
    /// Takes an answer, and says whether it is news. A failure leaves the last answer in force,
    /// since the name server may be lost in the same outage as the master.
    pub fn learn(&mut self, host: &str, ip: Option<IpAddr>) -> bool {
        let Some(lookup) = self.0.get_mut(host) else { return false };
        lookup.is_pending = false;
        ip.is_some() && std::mem::replace(&mut lookup.ip, ip) != ip
    }
}

impl Context {
    pub fn ip_of(&self, address: &Address) -> Option<IpAddr> {
        address.host.parse().ok().or_else(|| self.names.0.get(&address.host)?.ip)
    }

    /// Has a name looked up afresh, unless that was done a moment ago.
    pub fn refresh(&mut self, address: &Address) {
        let now = self.now;
        let asked_at = self.names.0.get(&address.host).and_then(|lookup| lookup.asked_at);
        if !address.is_numeric() && asked_at.is_none_or(|at| now >= at + LOOKUP_PERIOD) {
            self.look_up(address);
        }
    }

    /// Has a name looked up, and says whether an answer will come.
    pub fn look_up(&mut self, address: &Address) -> bool {
        let names = &mut self.names.0;
        if names.len() >= MAX_NAMES {
            names.retain(|_, lookup| lookup.is_pending || lookup.ip.is_some());
        }
        let has_room = names.len() < MAX_NAMES || names.contains_key(&address.host);
        if !has_room || !self.options.resolve_hostnames {
            return false;
        }
        let lookup = names.entry(address.host.clone()).or_default();
        if !lookup.is_pending {
            (lookup.is_pending, lookup.asked_at) = (true, Some(self.now));
            self.actions.push_back(Action::Resolve(address.host.clone()));
        }
        true
    }

    /// Whether an address that a peer gave can be told from the others yet. If not, it is looked up
    /// for when the peer gives it again.
    pub fn can_place(&mut self, address: &Address) -> bool {
        let is_known = self.ip_of(address).is_some();
        if !is_known {
            self.refresh(address);
        }
        is_known
    }

    pub fn is_same(&self, a: &Address, b: &Address) -> bool {
        a.port == b.port
            && (a.host.eq_ignore_ascii_case(&b.host)
                || self.ip_of(a).is_some_and(|ip| Some(ip) == self.ip_of(b)))
    }

    /// The host as clients, nodes and other Sentinels are told it.
    pub fn announced(&self, address: &Address) -> String {
        self.shown(address, self.options.announce_hostnames).host
    }

    /// The address as it is saved: by name only if the next start will accept names.
    pub fn saved(&self, address: &Address) -> Address {
        self.shown(address, self.options.resolve_hostnames)
    }

    fn shown(&self, address: &Address, keeps_name: bool) -> Address {
        match self.names.0.get(&address.host).and_then(|lookup| lookup.ip) {
            Some(ip) if !keeps_name => Address { host: ip.to_string(), port: address.port },
            _ => address.clone(),
        }
    }

    /// `host port`, as events have it.
    pub fn spaced(&self, address: &Address) -> String {
        format!("{} {}", self.announced(address), address.port)
    }
}
