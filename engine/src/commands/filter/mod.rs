//! Bloom and cuckoo filter commands. Redis has them in a module, whose habits clients see here:
//! many errors lack the `ERR` code, and asking a key of another type for an item is no error.

mod bloom;
mod cuckoo;
mod describe;
mod dump;
mod options;
#[cfg(test)]
mod tests;

use store_core::{Filter, FilterError};

use crate::Group;
use crate::commands::prelude::*;
use crate::settings::Settings;

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Bloom, bloom::COMMANDS),
    (Group::Bloom, describe::BLOOM_COMMANDS),
    (Group::Bloom, dump::BLOOM_COMMANDS),
    (Group::Cuckoo, cuckoo::COMMANDS),
    (Group::Cuckoo, describe::CUCKOO_COMMANDS),
    (Group::Cuckoo, dump::CUCKOO_COMMANDS),
];

const NOT_FOUND: CmdError = CmdError::new("ERR not found");
const EXISTS_ALREADY: CmdError = CmdError::new("ERR item exists");

/// A kind of filter, as its commands speak of it.
trait Kind: Filter {
    /// The command that makes one from its header.
    const LOADCHUNK: &str;
    const CANNOT_CREATE: CmdError;
}

const fn reading(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::ReadOnly]).key_at(1, KeyUse::INSPECT)
}

const fn writing(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::Write]).key_at(1, KeyUse(&["RW"]))
}

const fn adding(spec: Spec, arity: i32) -> Spec {
    writing(spec, arity).flags(&[Flag::DenyOom, Flag::Brief])
}

/// A filter that must exist.
fn filter<'s, F: Kind>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Result<&'s F, CmdError> {
    Ok(cx.read(key).ok_or(NOT_FOUND)?.filter()?)
}

/// A filter to ask for items; any other value has none.
#[inline]
fn filter_if_any<'s, F: Kind>(cx: &'s mut Cx<'_>, key: Key<'s>) -> Option<&'s F> {
    cx.read(key)?.filter().ok()
}

fn exists<F: Kind>(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    let filter = filter_if_any::<F>(cx, args.key()?);
    for item in args.rest() {
        out.bool(filter.is_some_and(|filter| filter.contains(item)));
    }
    Ok(())
}

fn mexists<F: Kind>(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(args.len() - 1);
    exists::<F>(cx, args, out)
}

/// Stores a `new` filter under a key that must be free.
fn reserve<F: Kind>(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    new: Result<F, FilterError>,
    out: &mut ReplyBuf,
) -> Result<(), CmdError> {
    if cx.slot(key).edit_filter::<F>()?.is_some() {
        return Err(EXISTS_ALREADY);
    }
    let filter = new.map_err(creation_error::<F>)?;
    let header = filter.header();
    create(cx, key, filter, &header);
    out.ok();
    Ok(())
}

/// Calls `add`, which says whether it changed anything, on the filter that `args` begin with. If
/// there is none it uses a `new` one, unless that is `None`.
#[inline]
fn add_to<F: Kind>(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    new: impl FnOnce(&Settings) -> Option<Result<F, FilterError>>,
    add: impl FnOnce(&mut F) -> Result<bool, CmdError>,
) -> Result<(), CmdError> {
    let (words, key) = (args.rest(), args.key()?);
    if let Some(filter) = cx.slot(key).edit_filter()? {
        if add(filter)? {
            cx.changed(key, Event::Filter);
        }
        return Ok(());
    }
    let mut filter = new(cx.settings()).ok_or(NOT_FOUND)?.map_err(creation_error::<F>)?;
    let header = filter.header();
    add(&mut filter)?;
    create(cx, key, filter, &header);
    let words = words.iter().map(|&word| word.into());
    cx.effect(effect![args.command_name()].into_iter().chain(words));
    Ok(())
}

/// The journal gets the filter's `header` from when it was empty, since the defaults that shaped it
/// may differ where the journal is replayed.
fn create<F: Kind>(cx: &mut Cx<'_>, key: Key<'_>, filter: F, header: &[u8]) {
    cx.slot(key).set_filter(filter);
    cx.effect(effect![F::LOADCHUNK, key, 1, header]);
    cx.changed(key, Event::Filter);
}

fn creation_error<F: Kind>(error: FilterError) -> CmdError {
    match error {
        FilterError::TooLarge => CmdError::new("ERR Insufficient memory to create filter"),
        _ => F::CANNOT_CREATE,
    }
}
