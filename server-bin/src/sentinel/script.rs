//! One run of a notification or reconfiguration script.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;

use bytes::Bytes;
use sentinel::{Exit, Input, ScriptId};
use tokio::process::Command;
use tokio::sync::oneshot;

use super::driver::Reporter;

/// What Redis reports of a script that it cannot start. It earns no other try.
const NOT_STARTED: Exit = Exit::Code(2);

/// Runs a program with its arguments, and no shell. It is killed when `killed` is ready.
pub async fn run(
    id: ScriptId,
    dir: PathBuf,
    words: Vec<Bytes>,
    killed: oneshot::Receiver<()>,
    reporter: Reporter,
) {
    let words = Vec::from_iter(words.iter().map(|word| OsStr::from_bytes(word)));
    let ended = async {
        // A bare name is a file in `dir`, and is not looked for in `PATH`.
        let mut command = Command::new(dir.join(words[0]));
        let mut child = command.args(&words[1..]).current_dir(&dir).stdin(Stdio::null()).spawn()?;
        reporter.report(Input::ScriptStarted(id, child.id().unwrap_or(0))).await;
        tokio::select! {
            status = child.wait() => return status,
            _ = killed => child.start_kill()?,
        }
        child.wait().await
    };
    let exit = match ended.await {
        Ok(status) => status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code),
        Err(error) => {
            tracing::warn!("cannot run {:?}: {error}", words[0]);
            NOT_STARTED
        }
    };
    reporter.report(Input::ScriptEnded(id, exit)).await;
}
