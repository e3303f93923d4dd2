//! The settings of a Sentinel as a whole.

use bytes::Bytes;

use super::{Refused, unless_empty};
use crate::address::parse_host;
use crate::{lowercase, number};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub resolve_hostnames: bool,
    pub announce_hostnames: bool,
    pub announce_ip: Option<String>,
    /// 0 stands for the port that is listened on.
    pub announce_port: u16,
    /// For logging in to other Sentinels.
    pub user: Option<Bytes>,
    pub password: Option<Bytes>,
    pub allows_script_changes: bool,
}

impl Options {
    /// The one that only the config file can set.
    pub const DENY_SCRIPTS: &str = "deny-scripts-reconfig";

    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), Refused> {
        let yes = || match &*lowercase(value) {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err(Refused::BadValue("yes or no")),
        };
        match name {
            "resolve-hostnames" => self.resolve_hostnames = yes()?,
            "announce-hostnames" => self.announce_hostnames = yes()?,
            "announce-ip" if value.is_empty() => self.announce_ip = None,
            "announce-ip" => {
                let host = parse_host(value).ok_or(Refused::BadValue("an address or a host name"));
                self.announce_ip = Some(host?);
            }
            "announce-port" => {
                self.announce_port = number(value).ok_or(Refused::BadValue("a port"))?;
            }
            "sentinel-user" => self.user = unless_empty(value),
            "sentinel-pass" => self.password = unless_empty(value),
            Self::DENY_SCRIPTS => self.allows_script_changes = !yes()?,
            _ => return Err(Refused::UnknownName),
        }
        Ok(())
    }

    pub fn values(&self) -> [(&'static str, Bytes); 7] {
        let yes = |is_on| Bytes::from(if is_on { "yes" } else { "no" });
        [
            ("resolve-hostnames", yes(self.resolve_hostnames)),
            ("announce-hostnames", yes(self.announce_hostnames)),
            ("announce-ip", self.announce_ip.clone().unwrap_or_default().into()),
            ("announce-port", self.announce_port.to_string().into()),
            ("sentinel-user", self.user.clone().unwrap_or_default()),
            ("sentinel-pass", self.password.clone().unwrap_or_default()),
            (Self::DENY_SCRIPTS, yes(!self.allows_script_changes)),
        ]
    }
}
