//! Codecs for `tokio_util`'s `Framed`, one for each end of a connection.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

use crate::{Frame, FrameParser, Protocol, ReplyBuf, RequestParser, Scratch, write_command};

/// Sends commands and reads replies.
#[derive(Debug, Default)]
pub struct ClientCodec(FrameParser);

impl Decoder for ClientCodec {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Frame>> {
        self.0.parse(input).map_err(invalid_data)
    }
}

impl<W: AsRef<[u8]>> Encoder<&[W]> for ClientCodec {
    type Error = io::Error;

    fn encode(&mut self, words: &[W], out: &mut BytesMut) -> io::Result<()> {
        write_command(out, words);
        Ok(())
    }
}

/// Reads commands and sends replies.
#[derive(Debug, Default)]
pub struct ServerCodec {
    /// Holds the limits on what the client may send.
    pub parser: RequestParser,
    /// The protocol that replies are written in.
    pub protocol: Protocol,
}

impl Decoder for ServerCodec {
    type Item = Vec<Bytes>;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Vec<Bytes>>> {
        loop {
            let (scratch, mut words) = (Scratch::default(), Vec::new());
            let parsed = self.parser.parse(input, &scratch, &mut words).map_err(invalid_data)?;
            let Some(used) = parsed else { return Ok(None) };
            let command: Vec<_> = words.into_iter().map(Bytes::copy_from_slice).collect();
            input.advance(used);
            if !command.is_empty() {
                return Ok(Some(command));
            }
        }
    }
}

impl Encoder<Frame> for ServerCodec {
    type Error = io::Error;

    fn encode(&mut self, frame: Frame, out: &mut BytesMut) -> io::Result<()> {
        let mut reply = ReplyBuf::default();
        reply.set_protocol(self.protocol);
        frame.write(&mut reply);
        out.put(reply);
        Ok(())
    }
}

fn invalid_data(error: impl std::error::Error + Send + Sync + 'static) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_reads_what_the_other_writes() {
        let (mut client, mut server) = (ClientCodec::default(), ServerCodec::default());
        let mut wire = BytesMut::from("\r\n");
        client.encode(&["GET", "k"][..], &mut wire).unwrap();
        assert_eq!(server.decode(&mut wire).unwrap().unwrap(), ["GET", "k"]);
        server.encode(Frame::Bool(true), &mut wire).unwrap();
        assert_eq!(client.decode(&mut wire).unwrap(), Some(Frame::Int(1)));
        assert!(wire.is_empty());
    }
}
