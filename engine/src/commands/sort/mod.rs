//! `SORT` and `SORT_RO`, over lists, sets and sorted sets.

mod options;
mod order;
mod pattern;
#[cfg(test)]
mod tests;

use bumpalo::Bump;
use options::Options;
use store_core::{Element, Entry, ListBuilder, Stamp, Type};

use super::prelude::*;
use super::sorted_set;
use crate::Group;
use crate::exec::Caller;

pub const FILES: &[(Group, &[Spec])] = &[(Group::Generic, &[SORT, SORT_RO])];

const VALUES_PER_EFFECT: usize = 1024;

const fn sorting(spec: Spec) -> Spec {
    spec.arity(-2)
        .key_at(1, KeyUse::READ)
        .keys(KeySpec::unknown(|_| 0..0, KeyUse::READ))
        .scope_by(options::scope)
        .categories(&["set", "sortedset", "list", "dangerous"])
}

const SORT: Spec = sorting(Spec::new("sort", |cx, args, out| sort(cx, args, true, out)))
    .flags(&[Flag::Write, Flag::DenyOom])
    .keys(KeySpec::unknown(options::destination, KeyUse::OVERWRITE))
    .doc(
        "1.0.0",
        "key [BY by:pattern] [LIMIT offset:int count:int] [GET get:pattern]... [ASC | DESC] [ALPHA] [STORE destination:key]",
        "Sorts a list, set or sorted set, by its elements or by values in other keys.",
    );

const SORT_RO: Spec = sorting(Spec::new("sort_ro", |cx, args, out| sort(cx, args, false, out)))
    .flags(&[Flag::ReadOnly])
    .doc(
        "7.0.0",
        "key [BY by:pattern] [LIMIT offset:int count:int] [GET get:pattern]... [ASC | DESC] [ALPHA]",
        "Does `SORT`, but cannot store the result.",
    );

fn sort(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    may_store: bool,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let may_read_any_key = cx.may_read_any_key(&args);
    let key = args.key()?;
    let slot = cx.is_routed().then(|| key.hash_slot());
    let mut options = Options::read(args, may_store, slot, may_read_any_key)?;
    let (arena, name) = (Bump::new(), &mut Vec::new());
    let mut elements = gather(cx, key, &mut options, &arena)?;
    if !options.keeps_order {
        elements = order::sorted(cx, &elements, &options, &arena)?;
    }
    let wanted =
        elements.iter().flat_map(|&element| options.gets.iter().map(move |get| (element, get)));

    let Some(destination) = options.destination else {
        out.array(elements.len() * options.gets.len());
        for (element, get) in wanted {
            get.follow(cx, element, name, |value| out.bulk(value)).unwrap_or_else(|| out.null());
            if out.overflowed() {
                break;
            }
        }
        return Ok(());
    };
    let copy = |value: &[u8]| &*arena.alloc_slice_copy(value);
    let mut values = Vec::with_capacity(elements.len());
    values.extend(wanted.map(|(it, get)| get.follow(cx, it, name, copy).unwrap_or_default()));
    let mut list = ListBuilder::new(cx.settings().list_limits());
    values.iter().for_each(|&value| list.push(value.into()));
    let mut slot = cx.slot(destination);
    if let Some(list) = list.finish() {
        slot.put(Entry::new(destination.name(), list, None, Stamp::default()));
        cx.changed(destination, Event::SortStore);
        if options.is_alpha && options.by.is_some() {
            // Ties keep the order of the source, which for a set differs from server to server.
            cx.effect(effect!["DEL", destination]);
            for values in values.chunks(VALUES_PER_EFFECT) {
                let values = values.iter().map(|&value| value.into());
                cx.effect(effect!["RPUSH", destination].into_iter().chain(values));
            }
        }
    } else if slot.delete() {
        cx.changed(destination, Event::Del);
    }
    out.count(values.len());
    Ok(())
}

/// Copies the elements out of `key`, so that other keys can be looked up meanwhile. If they are
/// not to be sorted, these are just the ones that are wanted, in the order of the result.
fn gather<'b>(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    options: &mut Options<'_>,
    arena: &'b Bump,
) -> Result<Vec<Element<'b>>, CmdError> {
    let must_repeat = options.destination.is_some() || cx.caller == Caller::Script;
    let mut slot = cx.slot_to_read(key);
    if let Ok(Some(_)) = slot.sorted_set() {
        // Redis does, and clients can tell by `OBJECT ENCODING`.
        slot.edit_sorted_set()?.outgrow();
    }
    let Some(entry) = slot.entry() else { return Ok(Vec::new()) };
    let value_type = entry.value().value_type();
    if value_type == Type::Set && options.keeps_order && must_repeat {
        // A set has no order of its own, and a replica must store the same list. As in
        // Redis, a script gets the same order too.
        (options.keeps_order, options.is_alpha, options.by) = (false, true, None);
    }

    let places = |len| if options.keeps_order { options.places(len) } else { 0..len };
    let is_reversed = options.keeps_order && options.is_descending;
    let copy = |element: Element<'_>| match element {
        Element::Bytes(bytes) => Element::Bytes(arena.alloc_slice_copy(bytes)),
        Element::Int(int) => Element::Int(int),
    };
    let ranks = |len| sorted_set::part_of(0..len, places(len), is_reversed);
    let mut elements: Vec<_> = match value_type {
        Type::Set => {
            let set = entry.set()?;
            let places = places(set.len());
            return Ok(set.iter().take(places.end).skip(places.start).map(copy).collect());
        }
        Type::SortedSet => {
            let set = entry.sorted_set()?;
            set.range(ranks(set.len())).map(|(member, _)| copy(member)).collect()
        }
        _ => {
            let list = entry.list()?;
            let ranks = ranks(list.len());
            let mut elements = Vec::with_capacity(ranks.len());
            elements.extend(list.iter_from(ranks.start).take(ranks.len()).map(copy));
            elements
        }
    };
    if is_reversed {
        elements.reverse();
    }
    Ok(elements)
}
