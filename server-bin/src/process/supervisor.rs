//! `supervised`: what a service manager is told, in Redis's words and at its moments.

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;
use std::{env, io};

use engine::Milestone;
use engine::settings::Supervised;
use rustix::process::{Signal, getpid, kill_process};

/// A manager that has stopped reading must not stop the server too.
const SEND_TIMEOUT: Duration = Duration::from_secs(1);

pub enum Supervisor {
    Upstart,
    Systemd(SocketAddr),
}

impl Supervisor {
    /// The one that is asked for, if the environment shows that it is there.
    pub fn find(asked: Supervised) -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        match (asked, variable("UPSTART_JOB"), variable("NOTIFY_SOCKET")) {
            (Supervised::Upstart | Supervised::Auto, Some(_), _) => return Some(Self::Upstart),
            (Supervised::Systemd | Supervised::Auto, _, Some(name)) => match address(&name) {
                Ok(address) => return Some(Self::Systemd(address)),
                Err(error) => tracing::warn!("NOTIFY_SOCKET cannot be used: {error}"),
            },
            (Supervised::Upstart, ..) => {
                tracing::warn!("supervised is upstart, but UPSTART_JOB is not set");
            }
            (Supervised::Systemd, ..) => {
                tracing::warn!("supervised is systemd, but NOTIFY_SOCKET is not set");
            }
            (Supervised::Auto | Supervised::No, ..) => {}
        }
        None
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Upstart => "upstart",
            Self::Systemd(_) => "systemd",
        }
    }

    /// Start-up has begun.
    pub fn begin(&self) {
        tracing::info!("supervised by {}", self.name());
        match self {
            // Its `expect stop` takes that for readiness, and sends SIGCONT.
            Self::Upstart => _ = kill_process(getpid(), Signal::STOP),
            Self::Systemd(_) => self.send("STATUS=Redis is loading..."),
        }
    }

    /// The data is loaded. A replica does not wait for its master, which may be down.
    pub fn ready(&self, is_replica: bool) {
        self.send(match is_replica {
            true => {
                "STATUS=Ready to accept connections in read-only mode. Waiting for MASTER <-> \
                 REPLICA sync"
            }
            false => "STATUS=Ready to accept connections",
        });
        self.send("READY=1");
    }

    pub fn reach(&self, milestone: Milestone) {
        self.send(match milestone {
            Milestone::Synced => {
                "STATUS=MASTER <-> REPLICA sync: Finished with success. Ready to accept \
                 connections in read-write mode."
            }
            Milestone::Stopping => "STOPPING=1",
            Milestone::SavingLast => "STATUS=Saving the final RDB snapshot",
            Milestone::SaveFailed => "STATUS=Error trying to save the DB, can't exit.",
        });
    }

    fn send(&self, line: &str) {
        let Self::Systemd(address) = self else { return };
        let sent = UnixDatagram::unbound().and_then(|socket| {
            socket.set_write_timeout(Some(SEND_TIMEOUT))?;
            socket.send_to_addr(format!("{line}\n").as_bytes(), address)
        });
        if let Err(error) = sent {
            tracing::warn!("cannot notify systemd: {error}");
        }
    }
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let [b'@', name @ ..] = name.as_encoded_bytes() {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}
