//! Filters, which say whether an item is absent or probably present, without storing it.
//!
//! Both kinds grow by adding *layers* (Redis's sub-filters). Hashes, cell layouts and dumps are
//! those of Redis, and nothing is random: the same calls give the same bytes on every server.
//!
//! A dump is a header, and then the cells of every layer in a row, in pieces.

mod bloom;
mod cells;
mod cuckoo;
#[cfg(test)]
mod tests;

pub use bloom::{Bloom, BloomLayer};
use cells::Cells;
pub use cuckoo::{Cuckoo, CuckooShape};

use crate::{Entry, Object, Slot, Value, ValueMut, WrongType};

/// The most bytes of cells in one filter.
const MAX_BYTES: u64 = 4 << 30;
/// The most layers in one filter. A lookup may have to ask each.
const MAX_LAYERS: usize = 1024;
/// The most bytes in a piece of a dump, which are copied while others wait.
const PIECE_BYTES: usize = 1 << 20;

/// Why a filter was not made or changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    /// It has no room, and was told not to grow.
    #[error("the filter is full")]
    Full,
    /// It would pass 4 GiB or 1,024 layers.
    #[error("the filter would be too large")]
    TooLarge,
    /// The parameters or the header describe no filter.
    #[error("the filter's description is invalid")]
    Invalid,
    /// A piece of a dump starts past the last layer.
    #[error("the piece starts outside the filter")]
    PieceOutside,
    /// A piece of a dump runs past the end of its layer.
    #[error("the piece is too long for its layer")]
    PieceTooLong,
}

/// What both kinds of filter can do.
pub trait Filter: Into<Object> {
    /// Whether `item` may have been added. It is never false of one that was, and is still here.
    fn contains(&self, item: &[u8]) -> bool;

    /// The start of a dump: everything but the cells.
    fn header(&self) -> Vec<u8>;

    /// The filter that `header` describes, with blank cells.
    fn from_header(header: &[u8]) -> Result<Self, FilterError>;

    /// The piece of the dump that starts at `offset` among the cells; empty past the last.
    fn piece(&self, offset: usize) -> Vec<u8>;

    /// Overwrites the cells from `offset` on, within one layer.
    fn load_piece(&mut self, offset: usize, piece: &[u8]) -> Result<(), FilterError>;

    /// The filter in `object`, if it is of this kind.
    fn within(object: &Object) -> Option<&Self>;

    /// Like [`Self::within`], to change it.
    fn within_mut(object: &mut Object) -> Option<&mut Self>;
}

impl Entry {
    /// The value, as a filter.
    #[inline]
    pub fn filter<F: Filter>(&self) -> Result<&F, WrongType> {
        match self.value() {
            Value::Object(object) => F::within(object).ok_or(WrongType),
            Value::Packed(..) => Err(WrongType),
        }
    }
}

impl Slot<'_> {
    /// The value, as a filter to change, if there is one.
    #[inline]
    pub fn edit_filter<F: Filter>(&mut self) -> Result<Option<&mut F>, WrongType> {
        match self.value_mut() {
            Some(ValueMut::Object(object)) => F::within_mut(object).map(Some).ok_or(WrongType),
            Some(ValueMut::Packed(..)) => Err(WrongType),
            None => Ok(None),
        }
    }

    /// Replaces whatever is here, and its deadline.
    pub fn set_filter(&mut self, filter: impl Filter) {
        self.set_object(filter.into(), None);
    }
}

/// Blank cells for a layer of `bytes` on top of `layers`, if the limits allow it.
fn next_layer<'a>(
    layers: impl ExactSizeIterator<Item = &'a Cells>,
    bytes: u64,
) -> Result<Cells, FilterError> {
    let has_room = layers.len() < MAX_LAYERS
        && bytes <= MAX_BYTES - layers.map(|cells| cells.len() as u64).sum::<u64>();
    usize::try_from(bytes).ok().filter(|_| has_room).map(Cells::new).ok_or(FilterError::TooLarge)
}

/// The layer that holds the `len` cells from `offset` in a dump, and where they start in it.
fn locate<'a>(
    layers: impl Iterator<Item = &'a Cells>,
    mut offset: usize,
    len: usize,
) -> Result<(usize, usize), FilterError> {
    for (index, cells) in layers.enumerate() {
        match offset.checked_sub(cells.len()) {
            Some(beyond) => offset = beyond,
            None if len > cells.len() - offset => return Err(FilterError::PieceTooLong),
            None => return Ok((index, offset)),
        }
    }
    Err(FilterError::PieceOutside)
}

fn piece<'a>(mut layers: impl Iterator<Item = &'a Cells> + Clone, offset: usize) -> Vec<u8> {
    let Ok((index, start)) = locate(layers.clone(), offset, 0) else { return Vec::new() };
    let cells = layers.nth(index).expect("the layer was just found");
    cells.runs(start..cells.len().min(start + PIECE_BYTES)).collect::<Vec<_>>().concat()
}
