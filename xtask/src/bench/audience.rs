//! The subscribers of a workload that publishes. Every byte that they get is checked.

use std::io::Read;
use std::net::TcpStream;

use anyhow::{Result, ensure};
use resp_proto::write_command;
use testbed::Server;

use super::load::{READ_BUFFER_BYTES, unless_blocked};

#[derive(Default)]
pub struct Audience {
    /// Each with the bytes that it has received.
    subscribers: Vec<(TcpStream, usize)>,
    message_bytes: usize,
    /// The message again and again, for longer than one read.
    expected: Vec<u8>,
}

impl Audience {
    /// Subscribes `count` clients to the channel of `publish`, a command without placeholders.
    pub fn gather(server: &Server, count: usize, publish: &str) -> Result<Self> {
        let words: Vec<_> = ["message"].into_iter().chain(publish.split(' ').skip(1)).collect();
        let mut message = Vec::new();
        write_command(&mut message, &words);
        let subscribe = |_| {
            let mut client = server.connect()?;
            client.call(&["SUBSCRIBE", words[1]])?;
            let socket = client.into_socket();
            socket.set_nonblocking(true)?;
            Ok((socket, 0))
        };
        Ok(Self {
            subscribers: (0..count).map(subscribe).collect::<Result<_>>()?,
            message_bytes: message.len(),
            expected: message.repeat(READ_BUFFER_BYTES / message.len() + 2),
        })
    }

    /// Reads once for each subscriber that lacks some of the `published` messages, and says whether
    /// all now have them all.
    pub fn listen(&mut self, published: usize, buffer: &mut [u8]) -> Result<bool> {
        let due = published * self.message_bytes;
        for (socket, received) in self.subscribers.iter_mut().filter(|(_, got)| *got < due) {
            let Some(bytes) = unless_blocked(socket.read(buffer))? else { continue };
            ensure!(bytes > 0, "the server dropped a subscriber");
            let expected = &self.expected[*received % self.message_bytes..];
            *received += bytes;
            ensure!(
                *received <= due && expected.starts_with(&buffer[..bytes]),
                "a subscriber got something that was not published"
            );
        }
        Ok(self.subscribers.iter().all(|(_, received)| *received == due))
    }

    /// Counts from zero again, once everything has been received.
    pub fn start_over(&mut self) {
        self.subscribers.iter_mut().for_each(|(_, received)| *received = 0);
    }
}
