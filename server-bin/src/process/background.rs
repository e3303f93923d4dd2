//! `daemonize`. The process in the foreground stays until the server is ready, so its exit status
//! and its standard error say how start-up went.
//!
//! It forks before there is any data or thread. Starting the program again would mean reading the
//! config again, which may have come from a pipe.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use fork::Fork;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// Redis's, for a server in the background that was given none.
pub const PID_FILE: &str = "/var/run/redis.pid";

pub enum Side {
    /// Start-up is over, and this process is to exit.
    Foreground(ExitCode),
    Background(Starter),
}

/// The process in the foreground, as the one in the background sees it.
pub struct Starter {
    pipe: PipeWriter,
    nowhere: File,
}

/// Returns in both processes. There must be no other thread.
pub fn detach() -> io::Result<Side> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    let (mut news, pipe) = io::pipe()?;
    let Fork::Parent(server) = fork::fork()? else {
        fork::setsid()?;
        dup2_stdin(&nowhere)?;
        dup2_stdout(&nowhere)?;
        return Ok(Side::Background(Starter { pipe, nowhere }));
    };
    drop(pipe);
    if news.read_exact(&mut [0]).is_ok() {
        return Ok(Side::Foreground(ExitCode::SUCCESS));
    }
    match ExitStatus::from_raw(fork::waitpid(server)?) {
        // It has said why.
        status if status.code().is_some_and(|code| code != 0) => {
            Ok(Side::Foreground(ExitCode::FAILURE))
        }
        status => Err(io::Error::other(format!("the server ended before it was ready ({status})"))),
    }
}

impl Starter {
    /// Lets go of the terminal, and says that start-up has worked.
    pub fn release(mut self) -> io::Result<()> {
        dup2_stderr(&self.nowhere)?;
        // Whoever started the server may have stopped waiting.
        _ = self.pipe.write_all(&[1]);
        Ok(())
    }
}
