//! Reads and writes the `sentinel` lines of a config file, each as the words after `sentinel`.

use std::iter::zip;

use bytes::Bytes;
use replication::in_sync::Arbiter;

use super::{Config, GroupConfig, Options, Policy, Refused, parse_id};
use crate::address::Address;
use crate::timing::Timing;
use crate::{Epoch, lowercase, number, printable};

/// A directive that cannot be used. It quotes no value, since that may be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// No directive has that name.
    #[error("unknown directive; docs/sentinel.md lists those that may follow 'sentinel'")]
    Unknown,
    /// It has too few or too many words. This holds its name and what should follow.
    #[error("wrong number of arguments; write 'sentinel {0} {1}', and comments on their own lines")]
    Arity(String, &'static str),
    /// A word is not what this describes.
    #[error("expected {0}")]
    Value(&'static str),
    /// It names a master that is not monitored.
    #[error("no 'sentinel monitor' line gives this master's name")]
    NoSuchMaster,
    /// It monitors a second master under one name.
    #[error("another 'sentinel monitor' line has this master's name")]
    DuplicateMaster,
    /// It has a host name, and those are not allowed.
    #[error("a host name needs 'sentinel resolve-hostnames yes'")]
    HostName,
}

impl Config {
    /// Directives depend on others, so they must be applied in rising order of this.
    pub fn rank(words: &[impl AsRef<[u8]>]) -> u8 {
        match words.first().map(|name| lowercase(name.as_ref())).as_deref() {
            Some("resolve-hostnames") => 0,
            Some("monitor") => 1,
            Some("in-sync") => 3,
            _ => 2,
        }
    }

    /// Whether Redis knows a directive. A file that it is to read must hide the others in comments.
    pub fn is_known_to_redis(words: &[impl AsRef<[u8]>]) -> bool {
        !Self::subject(words).0.eq_ignore_ascii_case(b"in-sync")
    }

    /// What a directive is about: its name, and perhaps a master's. A rewrite puts each where the
    /// file has others on the same subject, so that it stays beside its comment.
    pub fn subject(words: &[impl AsRef<[u8]>]) -> (&[u8], &[u8]) {
        let name = words.first().map(AsRef::as_ref).unwrap_or_default();
        let name = if name.eq_ignore_ascii_case(b"known-slave") { b"known-replica" } else { name };
        (name, if words.len() > 2 { words[1].as_ref() } else { b"" })
    }

    /// Applies one directive.
    pub fn apply(&mut self, words: &[impl AsRef<[u8]>]) -> Result<(), ConfigError> {
        let words = Vec::from_iter(words.iter().map(AsRef::as_ref));
        let (name, values) = words.split_first().ok_or(ConfigError::Unknown)?;
        let name = lowercase(name);
        let usage = usage(&name).ok_or(ConfigError::Unknown)?;
        if values.len() != usage.split(' ').count() {
            return Err(ConfigError::Arity(name, usage));
        }
        match (&*name, values) {
            ("myid", [id]) => self.id = Some(id_of(id)?),
            ("current-epoch", [epoch]) => self.epoch = self.epoch.max(epoch_of(epoch)?),
            (_, [value]) => self.options.set(&name, value)?,
            ("monitor", [master, host, port, quorum]) => {
                self.monitor(master, host, port, quorum)?
            }
            _ => self.apply_to_group(&name, values[0], &values[1..])?,
        }
        Ok(())
    }

    fn monitor(&mut self, name: &[u8], host: &[u8], port: &[u8], quorum: &[u8]) -> Applied {
        let name = printable(name).ok_or(ConfigError::Value("a name of printable UTF-8"))?;
        if self.groups.iter().any(|group| group.name == name) {
            return Err(ConfigError::DuplicateMaster);
        }
        let mut policy = Policy::new(1, &Timing::DEFAULT);
        policy.set("quorum", quorum).or(Err(ConfigError::Value("a quorum of 1 or more")))?;
        self.groups.push(GroupConfig::new(name, address_of(&self.options, host, port)?, policy));
        Ok(())
    }

    fn apply_to_group(&mut self, name: &str, master: &[u8], values: &[&[u8]]) -> Applied {
        let group = self.groups.iter_mut().find(|group| group.name.as_bytes() == master);
        let group = group.ok_or(ConfigError::NoSuchMaster)?;
        match (name, values) {
            ("config-epoch", [epoch]) => group.config_epoch = epoch_of(epoch)?,
            ("leader-epoch", [epoch]) => group.leader_epoch = epoch_of(epoch)?,
            ("in-sync", [epoch, word]) => {
                let arbiter = str::from_utf8(word).ok().and_then(Arbiter::parse);
                let arbiter =
                    arbiter.ok_or(ConfigError::Value("a record as a Sentinel wrote it"))?;
                // Otherwise Redis has had the file, kept the comment, and moved the master.
                if epoch_of(epoch)? == group.config_epoch {
                    group.arbiter = arbiter;
                }
            }
            (_, [value]) => group.policy.set(name, value)?,
            ("rename-command", [command, new_name]) => group.policy.rename(command, new_name),
            (_, [host, port]) => group.replicas.push(address_of(&self.options, host, port)?),
            (_, [host, port, id]) => {
                group.peers.push((address_of(&self.options, host, port)?, id_of(id)?));
            }
            _ => return Err(ConfigError::Unknown),
        }
        Ok(())
    }

    /// The paths of the scripts, which the caller should check at start-up.
    pub fn scripts(&self) -> impl Iterator<Item = &[u8]> {
        let policies = self.groups.iter().map(|group| &group.policy);
        let scripts = policies.flat_map(|it| [&it.notification_script, &it.reconfig_script]);
        scripts.filter_map(|path| path.as_deref())
    }

    /// The directives that give this config. Settings that have their defaults are left out.
    pub fn directives(&self) -> Vec<Vec<Bytes>> {
        self.directives_stating(|_| false)
    }

    /// Like [`Self::directives`], with those for defaults that are `needed`.
    pub fn directives_stating(&self, needed: impl Fn(&[Bytes]) -> bool) -> Vec<Vec<Bytes>> {
        let mut lines = Vec::from_iter(self.id.iter().map(|id| line(&[&"myid", id])));
        lines.push(line(&[&"current-epoch", &self.epoch.to_string()]));
        for ((name, value), (_, usual)) in zip(self.options.values(), Options::default().values()) {
            lines.extend(Some(line(&[&name, &value])).filter(|it| value != usual || needed(it)));
        }
        for group in &self.groups {
            let GroupConfig { name, master, policy, .. } = group;
            let (port, quorum) = (master.port.to_string(), policy.quorum.to_string());
            lines.push(line(&[&"monitor", name, &master.host, &port, &quorum]));
            let defaults = Policy::new(1, &Timing::DEFAULT);
            for ((setting, value), (_, usual)) in zip(policy.values(), defaults.values()) {
                let line = line(&[&setting, name, &value]);
                lines.extend(Some(line).filter(|it| value != usual || needed(it)));
            }
            for (command, new_name) in &policy.renamed {
                lines.push(line(&[&"rename-command", name, command, new_name]));
            }
            let config_epoch = group.config_epoch.to_string();
            lines.push(line(&[&"config-epoch", name, &config_epoch]));
            lines.push(line(&[&"leader-epoch", name, &group.leader_epoch.to_string()]));
            if group.arbiter.record().is_some() {
                lines.push(line(&[&"in-sync", name, &config_epoch, &group.arbiter.to_string()]));
            }
            for Address { host, port } in &group.replicas {
                lines.push(line(&[&"known-replica", name, host, &port.to_string()]));
            }
            for (Address { host, port }, id) in &group.peers {
                lines.push(line(&[&"known-sentinel", name, host, &port.to_string(), id]));
            }
        }
        lines
    }
}

type Applied = Result<(), ConfigError>;

impl From<Refused> for ConfigError {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::UnknownName => Self::Unknown,
            Refused::BadValue(expected) => Self::Value(expected),
        }
    }
}

/// The words that follow a directive's name, if there is such a directive.
fn usage(name: &str) -> Option<&'static str> {
    let is_among = |values: &[(&str, Bytes)]| values.iter().any(|(known, _)| *known == name);
    Some(match name {
        "myid" => "ID",
        "current-epoch" => "EPOCH",
        "monitor" => "MASTER HOST PORT QUORUM",
        "config-epoch" | "leader-epoch" => "MASTER EPOCH",
        "in-sync" => "MASTER CONFIG-EPOCH RECORD",
        "known-replica" | "known-slave" => "MASTER HOST PORT",
        "known-sentinel" => "MASTER HOST PORT ID",
        "rename-command" => "MASTER COMMAND NAME",
        _ if is_among(&Options::default().values()) => "VALUE",
        _ if is_among(&Policy::new(1, &Timing::DEFAULT).values()) => "MASTER VALUE",
        _ => return None,
    })
}

fn address_of(options: &Options, host: &[u8], port: &[u8]) -> Result<Address, ConfigError> {
    let address =
        Address::parse(host, port).ok_or(ConfigError::Value("a host, and then a port"))?;
    let is_allowed = options.resolve_hostnames || address.is_numeric();
    if is_allowed { Ok(address) } else { Err(ConfigError::HostName) }
}

fn id_of(word: &[u8]) -> Result<String, ConfigError> {
    parse_id(word).map(String::from).ok_or(ConfigError::Value("an id of 40 letters and digits"))
}

fn epoch_of(word: &[u8]) -> Result<Epoch, ConfigError> {
    number(word).ok_or(ConfigError::Value("an epoch, which is a whole number"))
}

fn line(words: &[&dyn AsRef<[u8]>]) -> Vec<Bytes> {
    words.iter().map(|word| Bytes::copy_from_slice(word.as_ref())).collect()
}
