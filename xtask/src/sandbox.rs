//! Namespaces for users, processes, mounts and the network, which need no special rights. The run
//! is their first process, so however it ends, the kernel ends the servers and frees all the rest.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};

/// Gets a file system in memory, for the servers' folders and the files of `ip netns`.
const SCRATCH: &str = "/run";

/// This program in a new sandbox, which ends when the child's standard input is closed.
fn this_program() -> Result<Command> {
    let search_path = env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin";
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"])
        .arg(env::current_exe()?)
        .envs([("TMPDIR", SCRATCH), ("PATH", &search_path)])
        .stdin(Stdio::piped())
        // Ctrl-C ends this process alone, and the sandbox follows when the pipe closes.
        .process_group(0);
    Ok(command)
}

/// Runs this program again in a new sandbox, with more arguments.
pub fn run_again(more_args: &[&OsStr]) -> Result<()> {
    let child = this_program()?.args(env::args_os().skip(1)).args(more_args).spawn();
    let mut child = child.context("cannot run unshare, which comes with util-linux")?;
    let _lifeline = child.stdin.take();
    ensure!(child.wait()?.success(), "the run failed");
    Ok(())
}

/// A command for `program` in a sandbox whose only network is its own loopback.
pub fn on_loopback(program: &str) -> Result<Command> {
    let mut command = this_program()?;
    command.args(["on-loopback", program]);
    Ok(command)
}

/// What [`on_loopback`] does inside.
pub fn run_on_loopback(program: &OsStr, args: &[OsString]) -> Result<()> {
    settle_in()?;
    run_tool("ip link set lo up")?;
    run_to_end(Command::new(program).args(args))
}

/// The first thing to do inside.
pub fn settle_in() -> Result<()> {
    ensure!(process::id() == 1, "this is not the sandbox");
    thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1);
    });
    run_tool(&format!("mount -t tmpfs scratch {SCRATCH}"))
}

/// Runs a program of the system to its end.
pub fn run_tool(line: &str) -> Result<()> {
    let mut words = line.split(' ');
    run_to_end(Command::new(words.next().unwrap_or_default()).args(words))
}

fn run_to_end(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).status();
    ensure!(
        status.with_context(|| format!("cannot run {command:?}"))?.success(),
        "{command:?} failed"
    );
    Ok(())
}
