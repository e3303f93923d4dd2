//! What happens to the master besides its clients: saves, rewrites, and a replica that comes and goes.

use anyhow::Result;
use testbed::{Server, Setup};

#[derive(Clone, Copy)]
enum Chore {
    /// On the master, which may refuse it while another is at work.
    Command(&'static [&'static str]),
    StartReplica,
    RestartReplica,
    KillReplica,
    /// For a partial resync of both replicas.
    CutLinks,
}

const ROUND: &[Chore] = &[
    Chore::StartReplica,
    Chore::Command(&["BGREWRITEAOF"]),
    Chore::CutLinks,
    Chore::Command(&["BGSAVE", "SCHEDULE"]),
    Chore::RestartReplica,
    Chore::Command(&["CONFIG", "SET", "slowlog-max-len", "128"]),
    Chore::KillReplica,
];

pub struct Chores {
    follower: Setup,
    replica: Option<Server>,
    done: usize,
}

impl Chores {
    pub fn new(follower: Setup) -> Self {
        Self { follower, replica: None, done: 0 }
    }

    pub fn do_next(&mut self, master: &Server) -> Result<()> {
        match ROUND[self.done % ROUND.len()] {
            Chore::Command(words) => drop(master.connect()?.call(words)?),
            Chore::StartReplica => {
                self.replica = Some(Server::node(&self.follower)?);
                // Every other time it dies as its sync begins.
                if self.done.is_multiple_of(2) {
                    self.dismiss_replica();
                }
            }
            Chore::RestartReplica => self.replica.iter_mut().try_for_each(Server::restart)?,
            Chore::KillReplica => self.dismiss_replica(),
            Chore::CutLinks => drop(master.run("CLIENT KILL TYPE replica")?),
        }
        self.done += 1;
        Ok(())
    }

    pub fn dismiss_replica(&mut self) {
        self.replica = None;
    }
}
