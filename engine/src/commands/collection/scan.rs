//! One step of `HSCAN`, `SSCAN` or `ZSCAN`.
//!
//! They check in this order: the cursor ([`read_cursor`]), the key, whose absence is an
//! [`empty_scan`] whatever follows, and only then the options.

use resp_proto::ReplyBuf;
use store_core::Element;

pub use crate::commands::keyspace::{ScanOptions, read_cursor};

/// The reply for a missing key.
pub fn empty_scan(out: &mut ReplyBuf) {
    start_reply(out, 0, 0);
}

/// Replies with the members that `scan` visits and the options let through.
///
/// `scan` gets the count and a visitor, and gives the next cursor. `reply` writes one member and
/// what is stored beside it, as `width` elements.
pub fn reply_scan<'a, V>(
    out: &mut ReplyBuf,
    options: &ScanOptions<'_>,
    width: usize,
    scan: impl FnOnce(usize, &mut dyn FnMut(Element<'a>, V)) -> u64,
    mut reply: impl FnMut(&mut ReplyBuf, Element<'a>, V),
) {
    // The cursor comes first in the reply and is known last, so the members wait here.
    let mut found = Vec::with_capacity(options.count.min(1000) + 8);
    let next = scan(options.count, &mut |member, beside| {
        if options.matches_all() || member.with_text(|name| options.matches(name)) {
            found.push((member, beside));
        }
    });
    start_reply(out, next, found.len() * width);
    found.into_iter().for_each(|(member, beside)| reply(out, member, beside));
}

fn start_reply(out: &mut ReplyBuf, cursor: u64, elements: usize) {
    out.array(2);
    out.bulk(itoa::Buffer::new().format(cursor));
    out.array(elements);
}
