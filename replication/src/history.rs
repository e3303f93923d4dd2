//! Naming a stream. Two servers with the same id and offset have the same data.

use std::fmt;

use resp_proto::parse_int;

/// The name of a stream: 40 characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReplId(pub(crate) [u8; 40]);

impl ReplId {
    pub(crate) const NONE: Self = Self([b'0'; 40]);

    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        Self(std::array::from_fn(|_| rng.digit(16) as u8))
    }

    /// The id that `text` is, if it is one.
    pub fn parse(text: &[u8]) -> Option<Self> {
        text.try_into().ok().filter(|_| text.iter().all(u8::is_ascii_alphanumeric)).map(Self)
    }
}

impl fmt::Display for ReplId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(out)
    }
}

impl fmt::Debug for ReplId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// A stream's name, and the name that its first part also has.
pub(crate) struct History {
    pub id: ReplId,
    /// With the offset at which the two parted.
    pub previous: Option<(ReplId, u64)>,
}

impl History {
    pub fn new(id: ReplId) -> Self {
        Self { id, previous: None }
    }

    /// Goes on from `offset` under a new name.
    pub fn rename(&mut self, id: ReplId, offset: u64) {
        self.previous = Some((std::mem::replace(&mut self.id, id), offset));
    }

    /// Whether the first `offset` bytes of the stream `id` are also the start of this one.
    pub fn includes(&self, id: ReplId, offset: u64) -> bool {
        id == self.id || self.previous.is_some_and(|(old, parted)| id == old && offset <= parted)
    }
}

/// The place in a stream that some data stands at. Saved with the data, it spares a full sync.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bookmark {
    /// The stream.
    pub id: ReplId,
    /// How many of its bytes the data reflects.
    pub offset: u64,
    /// The database that it has selected there.
    pub db: u32,
}

impl Bookmark {
    /// As auxiliary fields of an RDB file.
    pub fn fields(&self) -> [(&'static str, String); 3] {
        [
            ("repl-stream-db", self.db.to_string()),
            ("repl-id", self.id.to_string()),
            ("repl-offset", self.offset.to_string()),
        ]
    }

    /// The bookmark among the auxiliary fields of an RDB file, if they hold one.
    pub fn from_fields(fields: &[(Vec<u8>, Vec<u8>)]) -> Option<Self> {
        Some(Self {
            id: ReplId::parse(aux_field(fields, "repl-id")?)?,
            offset: parse_offset(aux_field(fields, "repl-offset")?)?,
            db: Self::selected_db(fields)?,
        })
    }

    /// The database alone, which is all that a full sync needs of them.
    pub fn selected_db(fields: &[(Vec<u8>, Vec<u8>)]) -> Option<u32> {
        parse_int(aux_field(fields, "repl-stream-db")?)?.try_into().ok()
    }
}

/// The value of one of an RDB file's auxiliary `fields`.
pub fn aux_field<'a>(fields: &'a [(Vec<u8>, Vec<u8>)], wanted: &str) -> Option<&'a [u8]> {
    fields.iter().find(|(name, _)| name == wanted.as_bytes()).map(|(_, value)| &value[..])
}

/// It is below 2^63, so adding to it cannot overflow.
pub(crate) fn parse_offset(text: &[u8]) -> Option<u64> {
    parse_int(text)?.try_into().ok()
}
