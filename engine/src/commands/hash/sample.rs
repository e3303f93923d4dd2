//! Reading part of a hash without naming its fields.

use resp_proto::Protocol;
use store_core::{Element, Field, Reach};

use super::hash_to_read;
use crate::commands::collection::{
    Draw, ScanOptions, empty_scan, read_cursor, reply_element, reply_element_or_null, reply_scan,
};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[HRANDFIELD, HSCAN];

const fn sampling(spec: Spec) -> Spec {
    spec.flags(&[Flag::ReadOnly]).key_at(1, KeyUse::READ).tips(tips::VARIES)
}

#[inline]
fn reply_field(out: &mut ReplyBuf, name: Element<'_>, value: Option<Element<'_>>) {
    reply_element(out, name);
    if let Some(value) = value {
        reply_element(out, value);
    }
}

const HRANDFIELD: Spec =
    sampling(Spec::new("hrandfield", hrandfield)).arity(-2).flags(&[Flag::Brief]).doc(
        "6.2.0",
        "key [count:int [WITHVALUES]]",
        "Picks fields at random: different ones for a positive count, any for a negative one.",
    );

fn hrandfield(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut rng) = (args.key()?, fastrand::Rng::new());
    if args.is_empty() {
        let hash = hash_to_read(cx, key, Reach::All)?;
        reply_element_or_null(out, hash.map(|hash| hash.random(&mut rng).name));
        return Ok(());
    }
    let (draw, with_values) = Draw::parse_with(&mut args, "WITHVALUES")?;
    let Some(hash) = hash_to_read(cx, key, Reach::All)? else {
        out.array(0);
        return Ok(());
    };
    let in_pairs = with_values && out.protocol() == Protocol::Resp3;
    out.array(draw.count(hash.len())? * if with_values && !in_pairs { 2 } else { 1 });
    let split = |Field { name, value, .. }| (name, with_values.then_some(value));
    let (all, random) = (hash.iter().map(split), || split(hash.random(&mut rng)));
    draw.reply(out, hash.len(), all, random, |out, name, value| {
        if in_pairs {
            out.array(2);
        }
        reply_field(out, name, value);
    });
    Ok(())
}

const HSCAN: Spec = sampling(Spec::new("hscan", hscan)).arity(-3).doc(
    "2.8.0",
    "key cursor:int [MATCH pattern:pattern] [COUNT count:int] [NOVALUES]",
    "Lists some fields, and gives the cursor for the next ones; 0 starts and ends a scan.",
);

fn hscan(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, cursor, now) = (args.key()?, read_cursor(&mut args)?, cx.now());
    let Some(hash) = hash_to_read(cx, key, Reach::Named(&[]))? else {
        empty_scan(out);
        return Ok(());
    };
    let mut with_values = true;
    let options = ScanOptions::read(args, |args| {
        let is_no_values = args.flag("NOVALUES");
        with_values &= !is_no_values;
        Ok(is_no_values)
    })?;
    let scan = |count, visit: &mut dyn FnMut(_, _)| {
        hash.scan(cursor, count, |field| {
            if field.deadline.is_none_or(|deadline| !deadline.is_due(now)) {
                visit(field.name, with_values.then_some(field.value));
            }
        })
    };
    reply_scan(out, &options, 1 + usize::from(with_values), scan, reply_field);
    Ok(())
}
