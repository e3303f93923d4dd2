//! What the commands of lists, hashes, sets and sorted sets have in common.

mod draw;
mod index;
mod integers;
mod multi_pop;
mod scan;

pub use draw::Draw;
pub use index::index_range;
pub use integers::{at_least, count_limit, key_count, negatable, non_negative, pop_count};
pub use multi_pop::MultiPop;
use resp_proto::ReplyBuf;
pub use scan::{ScanOptions, empty_scan, read_cursor, reply_scan};
use store_core::{Element, Key};

use crate::{Cx, Event};

/// Records that `count` elements were removed from `key`, which went with them if it `is_emptied`.
#[inline]
pub fn shrank(cx: &mut Cx<'_>, key: Key<'_>, event: Event, count: usize, is_emptied: bool) {
    cx.changed_elements(key, event, count);
    if is_emptied {
        cx.changed_elements(key, Event::Del, 0);
    }
}

/// Replies with a stored element, as a string.
#[inline(always)]
pub fn reply_element(out: &mut ReplyBuf, element: Element<'_>) {
    match element {
        Element::Bytes(bytes) => out.bulk(bytes),
        Element::Int(value) => reply_digits(out, value),
    }
}

/// Replies with a stored element, or null.
#[inline]
pub fn reply_element_or_null(out: &mut ReplyBuf, element: Option<Element<'_>>) {
    match element {
        Some(element) => reply_element(out, element),
        None => out.null(),
    }
}

fn reply_digits(out: &mut ReplyBuf, value: i64) {
    out.bulk(itoa::Buffer::new().format(value));
}
