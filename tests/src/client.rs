//! A blocking connection that sends one command at a time.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use resp_proto::{Frame, FrameParser, split_words, write_command};

use crate::{Identity, Stream, reply};

pub struct Client {
    socket: Stream,
}

pub struct Reply {
    pub frame: Frame,
    /// Exactly what the server sent.
    pub bytes: Vec<u8>,
}

impl Client {
    /// How long a read or write may wait: enough for a debug build on a loaded machine.
    pub const TIMEOUT: Duration = Duration::from_secs(20);

    pub fn connect(address: SocketAddr) -> Result<Self> {
        Self::connect_within(address, Self::TIMEOUT)
    }

    pub fn connect_tls(address: SocketAddr, identity: &Identity) -> Result<Self> {
        Ok(Self { socket: identity.shake_hands(Self::connect(address)?.into_socket())? })
    }

    /// With another limit on connecting, and on each read and write.
    pub fn connect_within(address: SocketAddr, timeout: Duration) -> Result<Self> {
        let socket = TcpStream::connect_timeout(&address, timeout)?;
        socket.set_nodelay(true)?;
        let client = Self { socket: Stream::Plain(socket) };
        client.set_timeout(timeout)?;
        Ok(client)
    }

    /// After a call has run out of time, the connection is of no more use.
    pub fn set_timeout(&self, timeout: Duration) -> Result<()> {
        self.socket.socket().set_read_timeout(Some(timeout))?;
        Ok(self.socket.socket().set_write_timeout(Some(timeout))?)
    }

    /// Like [`Self::call`], but an error reply is an error.
    pub fn ask(&mut self, command: &[impl AsRef<[u8]>]) -> Result<Frame> {
        match self.call(command)?.frame {
            Frame::Error(text) => {
                bail!("{} gave {}", command[0].as_ref().escape_ascii(), text.escape_ascii())
            }
            reply => Ok(reply),
        }
    }

    /// Like [`Self::ask`], for a command as it is typed into `redis-cli`.
    pub fn run(&mut self, line: &str) -> Result<Frame> {
        self.ask(&split_words(line.as_bytes())?)
    }

    /// Like [`Self::run`], with the reply as [`reply::text`].
    pub fn text(&mut self, line: &str) -> Result<String> {
        Ok(reply::text(&self.run(line)?))
    }

    /// One field of `INFO`.
    pub fn info(&mut self, field: &str) -> Result<String> {
        let value = reply::info_fields(&self.run("INFO")?).remove(field);
        value.with_context(|| format!("INFO has no {field}"))
    }

    /// Sends a command and waits for its reply, which may be an error reply.
    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Result<Reply> {
        let mut request = Vec::new();
        write_command(&mut request, command);
        self.socket.write_all(&request)?;
        let (mut parser, mut unparsed) = (FrameParser::default(), BytesMut::new());
        let mut bytes = Vec::new();
        loop {
            self.receive(|chunk| {
                bytes.extend_from_slice(chunk);
                unparsed.extend_from_slice(chunk);
            })?;
            if let Some(frame) = parser.parse(&mut unparsed)? {
                ensure!(unparsed.is_empty(), "more than one reply came: {}", bytes.escape_ascii());
                return Ok(Reply { frame, bytes });
            }
        }
    }

    /// Sends that many `commands` at once, and waits for their replies.
    pub fn pipeline(&mut self, request: &[u8], commands: usize) -> Result<Vec<Frame>> {
        self.socket.write_all(request)?;
        let (mut parser, mut unparsed) = (FrameParser::default(), BytesMut::new());
        let mut replies = Vec::with_capacity(commands);
        while replies.len() < commands {
            match parser.parse(&mut unparsed)? {
                Some(frame) => replies.push(frame),
                None => self.receive(|bytes| unparsed.extend_from_slice(bytes))?,
            }
        }
        Ok(replies)
    }

    /// For a subscriber under RESP2: all the messages that have been sent to it so far.
    pub fn take_messages(&mut self) -> Result<Vec<Frame>> {
        self.socket.write_all(b"PING\r\n")?;
        let (mut parser, mut unparsed) = (FrameParser::default(), BytesMut::new());
        let mut messages = Vec::new();
        loop {
            match parser.parse(&mut unparsed)? {
                Some(Frame::Array(words)) if words.len() == 2 => return Ok(messages),
                Some(message) => messages.push(message),
                None => self.receive(|bytes| unparsed.extend_from_slice(bytes))?,
            }
        }
    }

    fn receive(&mut self, take: impl FnOnce(&[u8])) -> Result<()> {
        let mut chunk = [0; 16 * 1024];
        let received = self.socket.read(&mut chunk).context("no reply came")?;
        ensure!(received > 0, "the server closed the connection");
        take(&chunk[..received]);
        Ok(())
    }

    /// The bare socket, for traffic that is not a command and its reply.
    pub fn into_socket(self) -> TcpStream {
        match self.socket {
            Stream::Plain(socket) => socket,
            Stream::Tls(_) => panic!("an encrypted connection needs `into_stream`"),
        }
    }

    /// Like [`Self::into_socket`], with or without TLS.
    pub fn into_stream(self) -> Stream {
        self.socket
    }
}
