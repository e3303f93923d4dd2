//! Names a process so that no later one can be mistaken for it, though it gets the same id.

use std::fs;

use anyhow::Result;
use testbed::wait_until;

#[derive(Debug, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    /// The boot, and the clock tick in it, at which the process began.
    pub birth: String,
}

impl Process {
    /// The live process that has this id now.
    pub fn with_id(id: u32) -> Option<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        // The name may hold spaces. After it comes the state, and nineteen fields later the start.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, start) = (fields.next()?, fields.nth(18)?);
        (state != "Z").then(|| Self { id, birth: format!("{}/{start}", boot.trim()) })
    }

    pub fn is_alive(&self) -> bool {
        Self::with_id(self.id).as_ref() == Some(self)
    }

    /// Sends `kill -9` and waits for the end. Says whether there was anything to kill.
    pub fn kill(&self) -> Result<bool> {
        let was_alive = self.signal()?;
        wait_until("a killed server to end", || Ok(!self.is_alive()))?;
        Ok(was_alive)
    }

    #[cfg(target_os = "linux")]
    fn signal(&self) -> Result<bool> {
        use anyhow::Context;
        use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

        // A descriptor stays with its process. Taken before the check, it leaves no moment in which
        // the id could pass to another.
        let pid = Pid::from_raw(self.id.try_into()?).context("0 is no process id")?;
        let descriptor = pidfd_open(pid, PidfdFlags::empty());
        if !self.is_alive() {
            return Ok(false);
        }
        pidfd_send_signal(descriptor?, Signal::KILL)?;
        Ok(true)
    }

    #[cfg(not(target_os = "linux"))]
    fn signal(&self) -> Result<bool> {
        anyhow::bail!("this needs Linux")
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_only_has_the_same_id_is_spared() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let process = Process::with_id(child.id()).unwrap();
        let earlier = Process { id: process.id, birth: format!("{}0", process.birth) };
        assert!(!earlier.kill().unwrap() && child.try_wait().unwrap().is_none());
        assert!(process.kill().unwrap() && !child.wait().unwrap().success());
        assert!(!process.kill().unwrap());
    }
}
