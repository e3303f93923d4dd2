//! The program's panics unwind past a server. The server's own abort.

use std::os::unix::process::ExitStatusExt;
use std::panic::catch_unwind;
use std::process::Command;
use std::sync::Arc;

use engine::{Args, CmdError, CommandTable, Cx, Engine, Group, InProcess, Peer, Spec};
use resp_proto::ReplyBuf;
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use server_bin::{Server, Setup};

use crate::{call, text};

#[test]
fn a_panic_of_the_program_stops_its_server_cleanly() {
    let dir = tempfile::tempdir().unwrap();
    let setup = Setup::from("appendonly no").dir(&dir);
    let outcome = catch_unwind(|| {
        let server = Server::start(setup.clone()).unwrap();
        let _client = server.client().unwrap();
        call(&server, "SET kept yes").unwrap();
        panic!("a test fails");
    });
    assert!(outcome.is_err());
    assert_eq!(text(&Server::start(setup).unwrap(), "GET kept"), "yes");
}

#[test]
fn a_panic_in_a_command_aborts_and_says_why() {
    const IS_CHILD: &str = "CINNABAR_TEST_PANIC";
    fn broken(_: &mut Cx<'_>, _: Args<'_>, _: &mut ReplyBuf) -> Result<(), CmdError> {
        panic!("half way");
    }

    if std::env::var_os(IS_CHILD).is_some() {
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
        let mut commands = CommandTable::built_in();
        commands.add(Group::Server, &[Spec::new("broken", broken)]);
        let engine = Engine::with_host(Default::default(), commands, Arc::new(InProcess));
        engine.connect(Peer::in_process()).unwrap().call(&["BROKEN"]);
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.arg("a_panic_in_a_command").env(IS_CHILD, "").output().unwrap();
    assert_eq!(output.status.signal(), Some(Signal::ABORT.as_raw()));
    assert!(String::from_utf8_lossy(&output.stderr).contains("data whole: half way"));
}
