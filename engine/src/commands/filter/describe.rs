//! Facts about a filter. A size is the one that Redis gives: of all the cells, written or not, and
//! of Redis's own bookkeeping.

use resp_proto::{Protocol, print_digits};
use store_core::{Bloom, BloomLayer, Cuckoo, CuckooShape};

use super::{filter, reading};
use crate::commands::prelude::*;

pub const BLOOM_COMMANDS: &[Spec] = &[BF_INFO, BF_DEBUG];
pub const CUCKOO_COMMANDS: &[Spec] = &[CF_INFO, CF_DEBUG];

const BF_INFO: Spec = reading(Spec::new("bf.info", bf_info), -2).flags(&[Flag::Fast]).doc(
    "1.0.0",
    "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]",
    "Describes a Bloom filter, or gives one fact about it.",
);

fn bf_info(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 2 {
        return Err(args.wrong_arity());
    }
    let filter = filter::<Bloom>(cx, args.key()?)?;
    let layers = filter.layers();
    let size = 32 + layers.iter().map(|layer| 64 + layer.bytes() as u64).sum::<u64>();
    let facts = [
        ("CAPACITY", ("Capacity", Some(layers.iter().map(|layer| layer.capacity).sum()))),
        ("SIZE", ("Size", Some(size))),
        ("FILTERS", ("Number of filters", Some(layers.len() as u64))),
        ("ITEMS", ("Number of items inserted", Some(filter.items()))),
        ("EXPANSION", ("Expansion rate", filter.expansion().map(u64::from))),
    ];
    if args.is_empty() {
        reply_facts(out, &facts.map(|(_, fact)| fact));
        return Ok(());
    }
    let fact = args.one_of(&facts).ok_or(CmdError::new("Invalid information value"))?;
    if out.protocol() == Protocol::Resp3 {
        reply_facts(out, &[fact]);
    } else {
        out.array(1);
        reply_value(out, fact.1);
    }
    Ok(())
}

const CF_INFO: Spec = reading(Spec::new("cf.info", cf_info), 2).flags(&[Flag::Fast]).doc(
    "1.0.0",
    "key",
    "Describes a cuckoo filter.",
);

fn cf_info(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let filter = filter::<Cuckoo>(cx, args.key()?)?;
    let (shape, layers) = (filter.shape(), filter.layer_count() as u64);
    let facts = [
        ("Size", 40 + 16 * layers + filter.cell_count() as u64),
        ("Number of buckets", filter.buckets()),
        ("Number of filters", layers),
        ("Number of items inserted", filter.items()),
        ("Number of items deleted", filter.deletions()),
        ("Bucket size", shape.bucket_size.into()),
        ("Expansion rate", shape.expansion.into()),
        ("Max iterations", shape.max_moves.into()),
    ];
    reply_facts(out, &facts.map(|(name, value)| (name, Some(value))));
    Ok(())
}

fn reply_facts(out: &mut ReplyBuf, facts: &[(&str, Option<u64>)]) {
    out.map(facts.len());
    for &(name, value) in facts {
        out.status(name);
        reply_value(out, value);
    }
}

fn reply_value(out: &mut ReplyBuf, value: Option<u64>) {
    match value {
        Some(value) => out.int(value as i64),
        None => out.null(),
    }
}

const BF_DEBUG: Spec = reading(Spec::new("bf.debug", bf_debug), 2).doc(
    "1.0.0",
    "key",
    "Describes each sub-filter of a Bloom filter in a line of text.",
);

fn bf_debug(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let filter = filter::<Bloom>(cx, args.key()?)?;
    out.array(1 + filter.layers().len());
    out.bulk(format!("size:{}", filter.items()));
    for layer @ BloomLayer { capacity, items, hashes, .. } in filter.layers() {
        let (bytes, rate) = (layer.bytes() as u64, print_digits(layer.error_rate, 6));
        out.bulk(format!(
            "bytes:{bytes} bits:{} hashes:{hashes} hashwidth:64 capacity:{capacity} size:{items} \
             ratio:{}",
            bytes * 8,
            rate.escape_ascii()
        ));
    }
    Ok(())
}

const CF_DEBUG: Spec = reading(Spec::new("cf.debug", cf_debug), 2).doc(
    "1.0.0",
    "key",
    "Describes a cuckoo filter in a line of text.",
);

fn cf_debug(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let filter = filter::<Cuckoo>(cx, args.key()?)?;
    let CuckooShape { bucket_size, max_moves, expansion } = filter.shape();
    out.bulk(format!(
        "bktsize:{bucket_size} buckets:{} items:{} deletes:{} filters:{} \
         max_iterations:{max_moves} expansion:{expansion}",
        filter.buckets(),
        filter.items(),
        filter.deletions(),
        filter.layer_count(),
    ));
    Ok(())
}
