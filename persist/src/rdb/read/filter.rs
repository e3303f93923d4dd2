//! Decoding a module's value, of which we know RedisBloom's Bloom and cuckoo filters.
//!
//! ```text
//! Bloom   items | layers | flags | expansion
//!         | (capacity | error rate | hashes | bits per item | bits | log2 | cells | items)...
//! cuckoo  layers | buckets | items | deletions | bucket size | most moves | expansion
//!         | (buckets | cells)...
//! ```
//!
//! These are the fields of a filter's [header](Filter::header) in another order, so one is made of
//! them, and the filter checks it as it does any other.

use store_core::{Bloom, Cuckoo, Filter, NewValue};

use super::skip::skip_module_items;
use super::source::Source;
use crate::rdb::error::{Fault, Result, require};
use crate::rdb::format::module;

const DAMAGE: &str = "a filter is invalid";
/// The flag of a Bloom filter whose hashes have 64 bits.
const WIDE_HASHES: u8 = 4;

pub fn read(source: &mut impl Source) -> Result<NewValue<'static>> {
    let what = match source.number()? {
        module::BLOOM => match bloom(&mut Items(source))? {
            Some(filter) => return Ok(NewValue::filter(filter)),
            None => "a Bloom filter with 32-bit hashes".into(),
        },
        module::CUCKOO => return cuckoo(&mut Items(source)).map(NewValue::filter),
        id => format!("a value of {}", module::describe(id)),
    };
    skip_module_items(source)?;
    Err(Fault::Unsupported(what))
}

fn bloom(items: &mut Items<'_, impl Source>) -> Result<Option<Bloom>> {
    let (total, layer_count) = (items.bytes::<8>()?, items.bytes::<4>()?);
    let (flags, expansion) = (items.bytes::<4>()?, items.bytes::<4>()?);
    if flags[0] & WIDE_HASHES == 0 {
        return Ok(None);
    }
    let (mut header, mut layers) =
        ([&total[..], &layer_count, &flags, &expansion].concat(), vec![]);
    for _ in 0..u32::from_le_bytes(layer_count) {
        let (capacity, rate, hashes) = (items.bytes::<8>()?, items.double()?, items.bytes::<4>()?);
        let (per_item, bits, log2) = (items.double()?, items.bytes::<8>()?, items.bytes::<1>()?);
        let (cells, count) = (items.cells()?, items.bytes::<8>()?);
        let len = (cells.len() as u64).to_le_bytes();
        let fields = [&len[..], &bits, &count, &rate, &per_item, &hashes, &capacity, &log2];
        header.extend(fields.concat());
        layers.push(cells);
    }
    items.expect(module::END)?;
    assemble(&header, layers).map(Some)
}

fn cuckoo(items: &mut Items<'_, impl Source>) -> Result<Cuckoo> {
    let (layer_count, buckets) = (items.bytes::<8>()?, items.bytes::<8>()?);
    let (total, deletions) = (items.bytes::<8>()?, items.bytes::<8>()?);
    let shape = [items.bytes::<2>()?, items.bytes()?, items.bytes()?];
    let header = [&total[..], &buckets, &deletions, &layer_count, shape.as_flattened()].concat();
    let (mut layers, mut cell_count) = (Vec::new(), 0);
    for _ in 0..u64::from_le_bytes(layer_count) {
        let (buckets, cells) = (u64::from_le_bytes(items.bytes()?), items.cells()?);
        let len = buckets.checked_mul(u16::from_le_bytes(shape[0]).into());
        require(len == Some(cells.len() as u64), DAMAGE)?;
        cell_count += cells.len();
        layers.push(cells);
    }
    items.expect(module::END)?;
    let filter: Cuckoo = assemble(&header, layers)?;
    require(filter.cell_count() == cell_count, DAMAGE)?;
    Ok(filter)
}

fn assemble<F: Filter>(header: &[u8], layers: Vec<Vec<u8>>) -> Result<F> {
    let mut filter = F::from_header(header).or(Err(Fault::Damaged(DAMAGE)))?;
    let mut offset = 0;
    for cells in layers {
        filter.load_piece(offset, &cells).or(Err(Fault::Damaged(DAMAGE)))?;
        offset += cells.len();
    }
    Ok(filter)
}

/// The tagged items of a module's value.
struct Items<'a, S>(&'a mut S);

impl<S: Source> Items<'_, S> {
    fn expect(&mut self, tag: u64) -> Result<()> {
        require(self.0.number()? == tag, DAMAGE)
    }

    /// A number, as the `N` little-endian bytes that must hold it.
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.expect(module::UNSIGNED)?;
        let bytes = self.0.number()?.to_le_bytes();
        require(bytes[N..].iter().all(|&byte| byte == 0), DAMAGE)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    fn double(&mut self) -> Result<[u8; 8]> {
        self.expect(module::DOUBLE)?;
        self.0.array()
    }

    fn cells(&mut self) -> Result<Vec<u8>> {
        self.expect(module::STRING)?;
        self.0.owned_string()
    }
}
