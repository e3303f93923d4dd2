//! Encoding Bloom and cuckoo filters as RedisBloom does, in the layouts that the reading side
//! describes. Their fields come from the filter's [header](Filter::header).

use std::io::{Result, Write};
use std::ops::Range;

use store_core::{Bloom, Cuckoo, Filter};

use super::output::Output;
use super::value::RecordWriter;
use crate::rdb::format::{kind, module};

pub fn write_bloom(record: &mut RecordWriter<'_, impl Write>, filter: &Bloom) -> Result<()> {
    record.start(kind::MODULE)?;
    let (out, header) = (&mut record.out, filter.header());
    let (mut header, mut offset) = (&header[..], 0);
    out.number(module::BLOOM)?;
    put_numbers(out, &take(&mut header, [8, 4, 4, 4]))?;
    for _ in filter.layers() {
        let [len, bits, items, rate, per_item, hashes, capacity, log2] =
            take(&mut header, [8, 8, 8, 8, 8, 4, 8, 1]);
        for (number, double) in [(capacity, rate), (hashes, per_item)] {
            put_numbers(out, &[number])?;
            out.number(module::DOUBLE)?;
            out.bytes(&double.to_le_bytes())?;
        }
        put_numbers(out, &[bits, log2])?;
        put_cells(out, filter, offset..offset + len as usize)?;
        put_numbers(out, &[items])?;
        offset += len as usize;
    }
    out.number(module::END)
}

pub fn write_cuckoo(record: &mut RecordWriter<'_, impl Write>, filter: &Cuckoo) -> Result<()> {
    record.start(kind::MODULE)?;
    let (out, mut offset) = (&mut record.out, 0);
    let [items, mut buckets, deletions, layers, bucket_size, max_moves, expansion] =
        take(&mut &filter.header()[..], [8, 8, 8, 8, 2, 2, 2]);
    out.number(module::CUCKOO)?;
    put_numbers(out, &[layers, buckets, items, deletions, bucket_size, max_moves, expansion])?;
    for _ in 0..layers {
        let len = (buckets * bucket_size) as usize;
        put_numbers(out, &[buckets])?;
        put_cells(out, filter, offset..offset + len)?;
        (offset, buckets) = (offset + len, buckets * expansion);
    }
    out.number(module::END)
}

/// Takes little-endian numbers of these `widths` off the start of a header.
fn take<const N: usize>(header: &mut &[u8], widths: [usize; N]) -> [u64; N] {
    widths.map(|width| {
        let bytes = header.split_off(..width).expect("the header has this field");
        bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    })
}

fn put_numbers(out: &mut Output<'_, impl Write>, numbers: &[u64]) -> Result<()> {
    numbers.iter().flat_map(|&it| [module::UNSIGNED, it]).try_for_each(|it| out.number(it))
}

/// Writes the cells of the layer that lies at `range` in the filter's dump.
fn put_cells(
    out: &mut Output<'_, impl Write>,
    filter: &impl Filter,
    mut range: Range<usize>,
) -> Result<()> {
    out.number(module::STRING)?;
    let len = range.len();
    let next_piece = move || {
        let piece = (!range.is_empty()).then(|| filter.piece(range.start))?;
        range.start += piece.len();
        Some(piece)
    };
    out.long_blob(len, std::iter::from_fn(next_piece))
}
