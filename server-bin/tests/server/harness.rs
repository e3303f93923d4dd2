//! Starts a server in a folder of its own, and talks to it.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use resp_proto::{Frame, FrameParser, write_command};
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Server {
    pub port: u16,
    pub dir: TempDir,
    pub process: Child,
}

impl Server {
    /// Starts a server with two threads, and waits until it is ready.
    pub fn start(args: &[&str]) -> Self {
        Self::start_with(&[], args)
    }

    /// Like [`Self::start`], in a folder that holds `files`.
    pub fn start_with(files: &[(&str, &str)], args: &[&str]) -> Self {
        loop {
            let mut server = Self::spawn(files, args);
            eventually("start-up", || {
                server.is_ready() || server.process.try_wait().unwrap().is_some()
            });
            if server.is_ready() {
                return server;
            }
            // Another test can take the port between its choice and its use.
            assert!(server.log().contains("Address already in use"), "{}", server.log());
        }
    }

    pub fn spawn(files: &[(&str, &str)], args: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let dir = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let output = fs::File::create(dir.path().join("output")).unwrap();
        let process = Command::new(env!("CARGO_BIN_EXE_server-bin"))
            .args(args)
            .args(if args.contains(&"--threads") { &[][..] } else { &["--threads", "2"] })
            .args(["--port", &port.to_string(), "--bind", "127.0.0.1", "-::1"])
            .current_dir(dir.path())
            .stderr(output.try_clone().unwrap())
            .stdout(output)
            .spawn()
            .unwrap();
        Self { port, dir, process }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("output")).unwrap()
    }

    pub fn connect(&self) -> Client<TcpStream> {
        let socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Client::over(socket)
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the exit", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }

    fn is_ready(&self) -> bool {
        self.log().contains("Ready to accept connections")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Client<S> {
    pub socket: S,
    parser: FrameParser,
    input: BytesMut,
}

impl<S: Read + Write> Client<S> {
    pub fn over(socket: S) -> Self {
        Self { socket, parser: FrameParser::default(), input: BytesMut::new() }
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket.write_all(bytes.as_ref()).unwrap();
    }

    /// The next reply, or `None` once the server has hung up.
    pub fn reply(&mut self) -> Option<Frame> {
        loop {
            if let Some(frame) = self.parser.parse(&mut self.input).unwrap() {
                return Some(frame);
            }
            let mut piece = [0; 1 << 16];
            match self.socket.read(&mut piece) {
                Ok(0) => return None,
                Ok(bytes) => self.input.extend_from_slice(&piece[..bytes]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) => panic!("{error}"),
            }
        }
    }

    /// Runs a command whose words are separated by single spaces.
    pub fn call(&mut self, command: &str) -> Frame {
        self.send(encode(command));
        self.reply().expect("a reply")
    }

    /// A number from `INFO`.
    pub fn info(&mut self, field: &str) -> usize {
        let (info, label) = (self.call("INFO"), format!("{field}:"));
        let mut lines = str::from_utf8(info.as_bytes().unwrap()).unwrap().lines();
        lines.find_map(|line| line.strip_prefix(&label)).expect(field).parse().unwrap()
    }
}

pub fn encode(command: &str) -> Vec<u8> {
    let mut wire = Vec::new();
    write_command(&mut wire, &command.split(' ').collect::<Vec<_>>());
    wire
}

pub fn status(text: &'static str) -> Frame {
    Frame::Status(text.into())
}

pub fn error(text: &'static str) -> Option<Frame> {
    Some(Frame::Error(text.into()))
}

#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
