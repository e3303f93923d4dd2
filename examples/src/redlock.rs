//! Redlock: a lock that a majority of independent masters have granted.

use std::time::{Duration, Instant};

use redis::{Client, Cmd, Connection, RedisResult, cmd};

use crate::{millis, unique};

/// The masters. None may be a replica of another.
pub struct Redlock {
    masters: Vec<(Client, Option<Connection>)>,
    timeout: Duration,
}

/// A lock that is held.
#[derive(Debug)]
pub struct Grant {
    /// The work must end by then.
    pub valid_until: Instant,
    key: String,
    owner: String,
}

impl Redlock {
    /// `timeout` is for each step with each master, and should be far below any lease.
    pub fn new(masters: impl IntoIterator<Item = Client>, timeout: Duration) -> Self {
        Self { masters: masters.into_iter().map(|client| (client, None)).collect(), timeout }
    }

    /// Tries once. Wait a random time before trying again, or rivals can split the masters for ever.
    pub fn try_acquire(&mut self, name: &str, lease: Duration) -> Option<Grant> {
        let (key, owner) = (format!("redlock:{name}"), unique());
        let grant = Grant { valid_until: Instant::now(), key, owner };
        self.set_everywhere(grant, &["NX"], lease)
    }

    /// Starts the lease anew, or gives the lock up if that cannot be done.
    pub fn renew(&mut self, grant: Grant, lease: Duration) -> Option<Grant> {
        let owner = grant.owner.clone();
        self.set_everywhere(grant, &["IFEQ", &owner], lease)
    }

    /// Frees it on every master, since one that did not answer may still have granted it.
    pub fn release(&mut self, grant: Grant) {
        self.count_yeses(cmd("DELEX").arg(grant.key).arg("IFEQ").arg(grant.owner));
    }

    fn set_everywhere(
        &mut self,
        grant: Grant,
        condition: &[&str],
        lease: Duration,
    ) -> Option<Grant> {
        // It counts from before the first request, and allows for clocks that run 1% apart.
        let drift = lease / 100 + Duration::from_millis(2);
        let valid_until = Instant::now() + lease.saturating_sub(drift);
        let mut set = cmd("SET");
        set.arg(&grant.key).arg(&grant.owner).arg(condition).arg("PX").arg(millis(lease));
        if self.count_yeses(&set) > self.masters.len() / 2 && Instant::now() < valid_until {
            return Some(Grant { valid_until, ..grant });
        }
        self.release(grant);
        None
    }

    fn count_yeses(&mut self, command: &Cmd) -> usize {
        let timeout = self.timeout;
        let ask = |(client, kept): &mut (Client, Option<Connection>)| -> RedisResult<bool> {
            // One that fails is not kept, or its late reply would be taken for the next.
            let mut connection = kept.take().map_or_else(|| connect(client, timeout), Ok)?;
            let is_yes = command.query(&mut connection)?;
            *kept = Some(connection);
            Ok(is_yes)
        };
        self.masters.iter_mut().map(ask).filter(|answer| matches!(answer, Ok(true))).count()
    }
}

fn connect(client: &Client, timeout: Duration) -> RedisResult<Connection> {
    let connection = client.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(connection)
}
