//! The settings of one monitored master.

use bytes::Bytes;

use super::{Refused, unless_empty};
use crate::timing::{Timing, parse_millis};
use crate::{Millis, number};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    /// How many Sentinels must see the master down.
    pub quorum: usize,
    pub down_after: Millis,
    pub failover_timeout: Millis,
    pub parallel_syncs: usize,
    /// How long a restarted master may take to load its data; 0 is for ever.
    pub reboot_down_after: Millis,
    pub notification_script: Option<Bytes>,
    pub reconfig_script: Option<Bytes>,
    /// For logging in to the nodes.
    pub user: Option<Bytes>,
    pub password: Option<Bytes>,
    /// Commands, with the names under which the nodes know them.
    pub renamed: Vec<(Bytes, Bytes)>,
}

impl Policy {
    pub fn new(quorum: usize, timing: &Timing) -> Self {
        Self {
            quorum,
            down_after: timing.default_down_after,
            failover_timeout: timing.default_failover_timeout,
            parallel_syncs: 1,
            reboot_down_after: 0,
            notification_script: None,
            reconfig_script: None,
            user: None,
            password: None,
            renamed: Vec::new(),
        }
    }

    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), Refused> {
        let millis = |least, what| parse_millis(value, least).ok_or(Refused::BadValue(what));
        let period = || millis(1, "a whole number of milliseconds above 0");
        let count =
            || number(value).filter(|n| *n > 0).ok_or(Refused::BadValue("a number above 0"));
        match name {
            "quorum" => self.quorum = count()?,
            "down-after-milliseconds" => self.down_after = period()?,
            "failover-timeout" => self.failover_timeout = period()?,
            "parallel-syncs" => self.parallel_syncs = count()?,
            "master-reboot-down-after-period" => {
                self.reboot_down_after = millis(0, "a whole number of milliseconds")?;
            }
            "notification-script" => self.notification_script = unless_empty(value),
            "client-reconfig-script" => self.reconfig_script = unless_empty(value),
            "auth-user" => self.user = unless_empty(value),
            "auth-pass" => self.password = unless_empty(value),
            _ => return Err(Refused::UnknownName),
        }
        Ok(())
    }

    /// Those that have a directive of their own.
    pub fn values(&self) -> [(&'static str, Bytes); 8] {
        [
            ("down-after-milliseconds", self.down_after.to_string().into()),
            ("failover-timeout", self.failover_timeout.to_string().into()),
            ("parallel-syncs", self.parallel_syncs.to_string().into()),
            ("master-reboot-down-after-period", self.reboot_down_after.to_string().into()),
            ("notification-script", self.notification_script.clone().unwrap_or_default()),
            ("client-reconfig-script", self.reconfig_script.clone().unwrap_or_default()),
            ("auth-user", self.user.clone().unwrap_or_default()),
            ("auth-pass", self.password.clone().unwrap_or_default()),
        ]
    }

    /// Giving a command its own name takes a renaming back.
    pub fn rename(&mut self, command: &[u8], name: &[u8]) {
        self.renamed.retain(|(known, _)| !known.eq_ignore_ascii_case(command));
        if !command.eq_ignore_ascii_case(name) {
            self.renamed.push((Bytes::copy_from_slice(command), Bytes::copy_from_slice(name)));
        }
    }

    /// A command as it must be sent.
    pub fn command(&self, words: &[&str]) -> Vec<Bytes> {
        let mut words =
            Vec::from_iter(words.iter().map(|it| Bytes::copy_from_slice(it.as_bytes())));
        let renamed = self.renamed.iter().find(|(known, _)| known.eq_ignore_ascii_case(&words[0]));
        if let Some((_, name)) = renamed {
            words[0] = name.clone();
        }
        words
    }
}
