//! Putting elements in the order that the options of `SORT` ask for.

use std::cmp::Ordering;
use std::ops::Range;

use bumpalo::Bump;
use store_core::Element;

use super::options::Options;
use super::pattern::Pattern;
use crate::error::until_nul;
use crate::number::parse_double;
use crate::{CmdError, Cx};

const NOT_A_NUMBER: CmdError =
    CmdError::new("ERR One or more scores can't be converted into double");

/// The `elements` that the options ask for, in order.
pub fn sorted<'b>(
    cx: &mut Cx<'_>,
    elements: &[Element<'b>],
    options: &Options<'_>,
    arena: &'b Bump,
) -> Result<Vec<Element<'b>>, CmdError> {
    let (by, name) = (options.by.unwrap_or(Pattern::Itself), &mut Vec::new());
    let places = options.places(elements.len());
    let directed = |order: Ordering| if options.is_descending { order.reverse() } else { order };
    if options.is_alpha {
        // Redis collates what it sends, which stops at a NUL, and compares the bytes that it stores.
        let copy = |text: &[u8]| -> &[u8] {
            arena.alloc_slice_copy(if options.destination.is_some() {
                text
            } else {
                until_nul(text)
            })
        };
        let texts = elements.iter().map(|&element| by.follow(cx, element, name, copy));
        let mut items: Vec<_> = texts.zip(0..).collect();
        let chosen = select(&mut items, places, |a, b| directed(a.0.cmp(&b.0)).then(a.1.cmp(&b.1)));
        return Ok(chosen.iter().map(|&(_, index): &(_, usize)| elements[index]).collect());
    }
    let mut items = Vec::with_capacity(elements.len());
    for &element in elements {
        let weight = match (by, element) {
            (Pattern::Itself, Element::Int(int)) => int as f64,
            _ => by
                .follow(cx, element, name, parse_double)
                .unwrap_or(Some(0.0))
                .ok_or(NOT_A_NUMBER)?,
        };
        items.push((element, weight));
    }
    let chosen = select(&mut items, places, |a, b| directed(store_core::compare_scored(a, b)));
    Ok(chosen.iter().map(|&(element, _)| element).collect())
}

/// The items that belong at `places`, in order. The others are not sorted.
fn select<T>(items: &mut [T], places: Range<usize>, compare: impl Fn(&T, &T) -> Ordering) -> &[T] {
    if places.end < items.len() {
        items.select_nth_unstable_by(places.end, &compare);
    }
    if places.start > 0 && !places.is_empty() {
        items[..places.end].select_nth_unstable_by(places.start, &compare);
    }
    items[places.clone()].sort_unstable_by(compare);
    &items[places]
}
