//! Finding where a value ends, without decompressing, checking or building anything.

use super::source::Source;
use super::value::{text_score, unknown_kind};
use crate::rdb::Version;
use crate::rdb::error::{Fault, Result};
use crate::rdb::format::{kind, module};

/// One step of a layout.
#[derive(Clone, Copy)]
enum Item {
    Number,
    Text,
    Bytes(usize),
    /// A count, and then these items that many times.
    Many(&'static [Item]),
}

use Item::{Bytes, Many, Number, Text};

const TIME: Item = Bytes(8);
const RAW_ID: Item = Bytes(16);

#[inline]
pub fn skip_value(source: &mut impl Source, kind: u8, version: Version) -> Result<()> {
    let layout: &[Item] = match kind {
        kind::STRING
        | kind::HASH_ZIPMAP..=kind::HASH_ZIPLIST
        | kind::HASH_LISTPACK
        | kind::SORTED_SET_LISTPACK
        | kind::SET_LISTPACK
        | kind::DRAFT_TIMED_HASH_LISTPACK => return source.skip_string(),
        kind::LIST | kind::SET | kind::LIST_OF_ZIPLISTS => &[Many(&[Text])],
        kind::LIST_OF_NODES => &[Many(&[Number, Text])],
        kind::HASH => &[Many(&[Text, Text])],
        kind::DRAFT_TIMED_HASH if version == Version::VALKEY => &[Many(&[Text, Text, TIME])],
        kind::DRAFT_TIMED_HASH => &[Many(&[Number, Text, Text])],
        kind::TIMED_HASH => &[TIME, Many(&[Number, Text, Text])],
        kind::TIMED_HASH_LISTPACK => &[TIME, Text],
        kind::SORTED_SET => &[Many(&[Text, Bytes(8)])],
        kind::SORTED_SET_TEXT => {
            return (0..source.number()?).try_for_each(|_| {
                source.skip_string().and_then(|()| text_score(source).map(drop))
            });
        }
        kind::STREAM_1 | kind::STREAM_2 | kind::STREAM_3 | kind::STREAM_4 | kind::STREAM_5 => {
            return skip_stream(source, kind);
        }
        kind::MODULE => return source.number().and_then(|_| skip_module_items(source)),
        kind::ARRAY => return skip_array(source),
        _ => return Err(unknown_kind(kind)),
    };
    skip(source, layout)
}

fn skip(source: &mut impl Source, layout: &[Item]) -> Result<()> {
    for &item in layout {
        match item {
            Number => _ = source.number()?,
            Text => source.skip_string()?,
            Bytes(len) => _ = source.take(len)?,
            Many(items) => (0..source.number()?).try_for_each(|_| skip(source, items))?,
        }
    }
    Ok(())
}

fn skip_stream(source: &mut impl Source, kind: u8) -> Result<()> {
    let since = |first, items: &'static [Item]| if kind >= first { items } else { &[] };
    skip(source, &[Many(&[Text, Text]), Number, Number, Number])?;
    skip(source, since(kind::STREAM_2, &[Number; 5]))?;
    for _ in 0..source.number()? {
        skip(source, &[Text, Number, Number])?;
        skip(source, since(kind::STREAM_2, &[Number]))?;
        skip(source, &[Many(&[RAW_ID, TIME, Number])])?;
        match kind >= kind::STREAM_3 {
            true => skip(source, &[Many(&[Text, TIME, TIME, Many(&[RAW_ID])])])?,
            false => skip(source, &[Many(&[Text, TIME, Many(&[RAW_ID])])])?,
        }
        skip(source, since(kind::STREAM_5, &[Many(&[RAW_ID])]))?;
    }
    const PRODUCERS: Item = Many(&[Text, Many(&[Text, Number, Number])]);
    skip(source, since(kind::STREAM_4, &[Number, Number, PRODUCERS, Number, Number]))
}

/// An array is a count, an optional cursor, and then each element with its index and a tag.
pub fn skip_array(source: &mut impl Source) -> Result<()> {
    let len = source.number()?;
    if source.number()? != 0 {
        source.number()?;
    }
    (0..len).try_for_each(|_| match source.number().and_then(|_| source.number())? {
        0 | 3 => source.skip_string(),
        1 | 2 => source.take(8).map(drop),
        _ => Err(Fault::Damaged("an array's element has an unknown tag")),
    })
}

/// Passes what is left of a module's data.
pub fn skip_module_items(source: &mut impl Source) -> Result<()> {
    loop {
        let item = match source.number()? {
            module::END => return Ok(()),
            module::SIGNED | module::UNSIGNED => Number,
            module::FLOAT => Bytes(4),
            module::DOUBLE => Bytes(8),
            module::STRING => Text,
            _ => return Err(Fault::Damaged("a module's data has an unknown tag")),
        };
        skip(source, &[item])?;
    }
}
