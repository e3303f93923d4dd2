//! The program as an operator's scripts and service managers run it.

use std::fs;
use std::io::Write;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getsid, kill_process, waitpid};
use tempfile::TempDir;

use crate::harness::{Client, Server, encode, eventually, status};

/// A folder in which the program serves on a Unix socket. Whatever wrote `pid` there ends with it.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_server-bin"));
        command.arg0(format!("/usr/bin/{name}")).current_dir(&self.0);
        command.env_remove("NOTIFY_SOCKET").env_remove("UPSTART_JOB");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn server(&self, name: &str, args: &str) -> Command {
        let mut command = self.program(name);
        command.args(args.split(' '));
        command.args("--port 0 --unixsocket socket --pidfile pid --threads 1".split(' '));
        command
    }

    /// Starts a server, and gives systemd's end of its socket.
    fn supervised(&self, name: &str, args: &str) -> (Child, UnixDatagram) {
        let path = self.0.path().join("notify");
        let manager = UnixDatagram::bind(&path).unwrap();
        manager.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        (self.server(name, args).env("NOTIFY_SOCKET", path).spawn().unwrap(), manager)
    }

    fn connect(&self) -> Client<UnixStream> {
        Client::over(UnixStream::connect(self.0.path().join("socket")).unwrap())
    }

    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(fs::read_to_string(self.0.path().join("pid")).ok()?.trim().parse().ok()?)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.pid().map(|pid| kill_process(pid, Signal::KILL));
    }
}

#[track_caller]
fn expect(manager: &UnixDatagram, lines: &[&str]) {
    for line in lines {
        let mut message = [0; 256];
        let len = manager.recv(&mut message).unwrap();
        let message = str::from_utf8(&message[..len]).unwrap();
        assert!(message.starts_with(line) && message.ends_with('\n'), "{message:?}, not {line:?}");
    }
}

fn has_info(client: &mut Client<UnixStream>, field: &str) -> bool {
    str::from_utf8(client.call("INFO").as_bytes().unwrap()).unwrap().contains(field)
}

fn complaint(output: &Output) -> &str {
    assert_eq!(output.status.code(), Some(1));
    str::from_utf8(&output.stderr).unwrap()
}

const LOADING: &str = "STATUS=Redis is loading...";
const READY: [&str; 3] = [LOADING, "STATUS=Ready to accept connections\n", "READY=1"];

#[test]
fn a_daemon_is_ready_and_detached_when_its_starter_exits() {
    let site = Site::new();
    // With no manager in the environment, `supervised` does not keep it in the foreground.
    let mut starter = site.server("redis-server", "- --supervised systemd").spawn().unwrap();
    starter.stdin.take().unwrap().write_all(b"daemonize yes\nrequirepass secret\n").unwrap();
    // This also waits for every process to let go of the pipes.
    assert!(starter.wait_with_output().unwrap().status.success());
    let (mut client, pid) = (site.connect(), site.pid().unwrap());
    assert_eq!(client.call("AUTH secret"), status("OK"));
    assert_eq!(client.info("process_id"), pid.as_raw_pid() as usize);
    assert_eq!((client.info("loading"), getsid(Some(pid))), (0, Ok(pid)));

    let second = site.server("redis-server", "--daemonize yes").output().unwrap();
    assert!(complaint(&second).contains("cannot listen"));
    assert_eq!(site.pid(), Some(pid));

    kill_process(pid, Signal::TERM).unwrap();
    eventually("the exit", || site.pid().is_none());
}

#[test]
fn a_daemon_that_cannot_load_says_so_to_its_starter_and_its_log() {
    let site = Site::new();
    site.write("dump.rdb", "REDIS0011");
    let output = site.server("server-bin", "--daemonize yes --logfile log").output().unwrap();
    assert!(complaint(&output).contains("cannot load"));
    assert!(fs::read_to_string(site.0.path().join("log")).unwrap().contains("cannot load"));
    assert_eq!(site.pid(), None);
}

#[test]
fn systemd_hears_of_start_up_and_of_each_try_to_stop() {
    let site = Site::new();
    let (mut server, manager) =
        site.supervised("redis-server", "--supervised auto --daemonize yes");
    expect(&manager, &READY);
    assert_eq!(site.pid(), Some(Pid::from_child(&server)));
    let (mut client, obstacle) = (site.connect(), site.0.path().join("dump.rdb"));
    assert!(has_info(&mut client, "process_supervised:systemd"));

    let stopping = ["STOPPING=1", "STATUS=Saving the final RDB snapshot"];
    fs::create_dir(&obstacle).unwrap();
    client.call("SHUTDOWN");
    expect(&manager, &[stopping[0], stopping[1], "STATUS=Error trying to save the DB"]);
    fs::remove_dir(&obstacle).unwrap();
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    expect(&manager, &stopping);
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_replica_is_ready_before_its_sync_and_reports_that_too() {
    let (site, master) = (Site::new(), Server::start(&[]));
    let args = format!("--supervised systemd --replicaof 127.0.0.1 {}", master.port);
    let (mut replica, manager) = site.supervised("redis-server", &args);
    let waiting = "STATUS=Ready to accept connections in read-only mode";
    expect(&manager, &[LOADING, waiting, "READY=1", "STATUS=MASTER <-> REPLICA sync: Finished"]);
    site.connect().send(encode("SHUTDOWN NOSAVE FORCE"));
    expect(&manager, &["STOPPING=1"]);
    assert!(replica.wait().unwrap().success());
}

#[test]
fn the_sentinels_name_starts_a_sentinel() {
    let site = Site::new();
    site.write("sentinel.conf", "daemonize yes\n");
    let (mut sentinel, manager) =
        site.supervised("redis-sentinel", "sentinel.conf --supervised systemd --daemonize no");
    expect(&manager, &READY);
    assert!(has_info(&mut site.connect(), "redis_mode:sentinel"));
    kill_process(Pid::from_child(&sentinel), Signal::TERM).unwrap();
    expect(&manager, &["STOPPING=1"]);
    assert!(sentinel.wait().unwrap().success());
}

#[test]
fn under_upstart_the_server_stops_itself_until_it_is_continued() {
    let site = Site::new();
    let mut command = site.server("redis-server", "--supervised upstart");
    let mut server = command.env("UPSTART_JOB", "redis").spawn().unwrap();
    let pid = Pid::from_child(&server);
    assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    kill_process(pid, Signal::CONT).unwrap();
    eventually("start-up", || site.pid().is_some());
    assert!(has_info(&mut site.connect(), "process_supervised:upstart"));
    kill_process(pid, Signal::TERM).unwrap();
    assert!(server.wait().unwrap().success());
}

#[test]
fn each_name_gives_the_version_as_its_program_does() {
    let site = Site::new();
    for (name, flag, start) in [
        ("server-bin", "--version", "Cinnabar server"),
        ("redis-server", "-v", "Redis server"),
        ("redis-sentinel", "--version", "Redis server"),
        ("cinnabar-sentinel", "--version", "Redis server"),
        ("redis-check-rdb", "-v", "redis-check-rdb"),
        ("valkey-check-aof", "--version", "redis-check-aof"),
    ] {
        let line =
            String::from_utf8(site.program(name).arg(flag).output().unwrap().stdout).unwrap();
        assert!(line.starts_with(&format!("{start} v=8.8.0 sha=")), "{line}");
        assert!(line.ends_with(&format!(" cinnabar={}\n", server_bin::VERSION)), "{line}");
    }
}

#[test]
fn the_checkers_names_check_and_never_change_a_file() {
    let (site, set) = (Site::new(), String::from_utf8(encode("SET a 1")).unwrap());
    site.write("whole.aof", &set);
    site.write("cut.aof", &format!("{set}*3\r\n"));
    site.write("cut.rdb", "REDIS0011");
    let run = |name, args: &[&str]| site.program(name).args(args).output().unwrap();
    assert!(run("redis-check-aof", &["whole.aof"]).status.success());
    assert!(complaint(&run("redis-check-aof", &["cut.aof"])).contains("there are problems"));
    assert!(complaint(&run("redis-check-rdb", &["cut.rdb"])).contains("there are problems"));
    assert!(complaint(&run("redis-check-aof", &["--fix", "cut.aof"])).contains("--repair COPY"));
}
