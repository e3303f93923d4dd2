//! All that two servers should say alike of a key that went from one to the other.

use anyhow::Result;
use testbed::Client;

use super::samples::Needs;

/// The fields of `XINFO STREAM FULL` that every peer has.
const STREAM_FIELDS: &str = "length last-generated-id max-deleted-entry-id entries-added \
    recorded-first-entry-id entries groups name last-delivered-id entries-read lag pel-count \
    pending delivery-time consumers";

pub struct View {
    /// What both servers have.
    pub shared: Needs,
    /// Whether it went as commands, which do not say when a consumer was last seen.
    pub was_replayed: bool,
    /// Whether both agree on how many entries a consumer group has read.
    pub compares_lag: bool,
}

impl View {
    /// The first fact about `key` on which the servers differ.
    pub fn difference(
        &self,
        from: &mut Client,
        to: &mut Client,
        key: &[u8],
    ) -> Result<Option<String>> {
        let view = testbed::View {
            has_encodings: self.shared == Needs::Newest && !self.was_replayed,
            has_field_deadlines: self.shared >= Needs::FieldDeadlines,
            has_stream_field: &|name| self.has_stream_field(name),
        };
        view.difference(from, to, key)
    }

    fn has_stream_field(&self, name: &str) -> bool {
        match name {
            "radix-tree-keys" | "radix-tree-nodes" => false,
            "seen-time" | "active-time" if self.was_replayed => false,
            "seen-time" => true,
            "entries-read" | "lag" => self.compares_lag,
            _ => self.shared == Needs::Newest || STREAM_FIELDS.split(' ').any(|it| it == name),
        }
    }
}
