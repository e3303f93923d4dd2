//! A message, encoded once for all who receive it.

use bytes::Bytes;
use resp_proto::{Protocol, ReplyBuf, write_array_header, write_bulk};

/// A payload of this size is not copied for each receiver.
const SHARE_FROM_BYTES: usize = 8 * 1024;
/// More room than this is not kept for the next message.
const KEPT_BYTES: usize = 64 * 1024;

pub struct Message<'a> {
    /// All but a shared payload.
    bytes: &'a mut Vec<u8>,
    payload: &'a [u8],
    shared: Option<Bytes>,
}

impl<'a> Message<'a> {
    #[inline]
    pub fn new(room: &'a mut Vec<u8>, payload: &'a [u8]) -> Self {
        Self { bytes: room, payload, shared: None }
    }

    /// Makes it a push of the words in `lead`, and then the payload.
    #[inline]
    pub fn encode(&mut self, lead: &[&[u8]]) {
        self.bytes.clear();
        write_array_header(self.bytes, lead.len() + 1);
        lead.iter().for_each(|word| write_bulk(self.bytes, word));
        if self.payload.len() < SHARE_FROM_BYTES {
            write_bulk(self.bytes, self.payload);
        } else {
            self.shared.get_or_insert_with(|| Bytes::copy_from_slice(self.payload));
        }
    }

    #[inline]
    pub fn write(&mut self, out: &mut ReplyBuf) {
        // The two protocols differ in nothing else.
        self.bytes[0] = if out.protocol() == Protocol::Resp2 { b'*' } else { b'>' };
        out.raw(self.bytes);
        if let Some(payload) = &self.shared {
            out.bulk_shared(payload);
        }
    }
}

impl Drop for Message<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.bytes.capacity() > KEPT_BYTES {
            *self.bytes = Vec::new();
        }
    }
}
