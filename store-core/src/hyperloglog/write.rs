//! Changing a stored sketch. An error leaves it as it was.

use std::borrow::Cow;

use super::sparse::{self, Place};
use super::{
    COUNT_AT, DENSE, DENSE_BYTES, ENCODING_AT, HEADER_BYTES, STALE, Sketch, SketchError, Union,
    dense, observe,
};
use crate::Slot;

/// A stale count of zero, and one run of zeros.
const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

/// A sketch turns dense for good once its sparse form would outgrow `sparse_max_bytes`.
impl Slot<'_> {
    /// Adds `elements` to the sketch, which starts empty. Says whether the value changed.
    #[inline]
    pub fn add_to_sketch(
        &mut self,
        elements: &[&[u8]],
        sparse_max_bytes: usize,
    ) -> Result<bool, SketchError> {
        let is_new = self.ensure_sketch()?;
        let observations = elements.iter().map(|element| observe(element));
        Ok(self.raise_registers(observations, sparse_max_bytes)? || is_new)
    }

    /// Makes the sketch, which starts empty, equal to a `union` that includes it.
    pub fn merge_sketch(
        &mut self,
        union: &Union,
        sparse_max_bytes: usize,
    ) -> Result<(), SketchError> {
        self.ensure_sketch()?;
        if union.has_dense_source {
            self.make_sketch_dense()?;
            union.write_dense(&mut self.edit_string(0)?[HEADER_BYTES..]);
        } else {
            self.raise_registers(union.used_registers(), sparse_max_bytes)?;
        }
        mark_stale(self.edit_string(0)?);
        Ok(())
    }

    /// Says whether there was a sparse sketch to convert.
    pub fn make_sketch_dense(&mut self) -> Result<bool, SketchError> {
        let Some(sketch) = self.sketch()?.filter(|it| it.runs().is_some()) else {
            return Ok(false);
        };
        self.set_edited_string(to_dense(sketch)?, self.deadline());
        Ok(true)
    }

    /// Stores the sketch's `count` in its header, if there is a sketch.
    pub fn cache_sketch_count(&mut self, count: i64) -> Result<(), SketchError> {
        if self.sketch()?.is_some() {
            self.edit_string(0)?[COUNT_AT..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        }
        Ok(())
    }

    /// Says whether the sketch had to be created.
    #[inline]
    fn ensure_sketch(&mut self) -> Result<bool, SketchError> {
        let is_new = self.sketch()?.is_none();
        if is_new {
            self.set_edited_string(EMPTY, None);
        }
        Ok(is_new)
    }

    /// Raises each register to at least its value, and says whether any was lower.
    #[inline]
    fn raise_registers(
        &mut self,
        observations: impl Iterator<Item = (usize, u8)>,
        sparse_max_bytes: usize,
    ) -> Result<bool, SketchError> {
        let bytes = self.edit_string(0)?;
        if bytes[ENCODING_AT] == DENSE {
            return Ok(raise_dense(bytes, observations));
        }
        let Cow::Owned(bytes) = raise_sparse(bytes, observations, sparse_max_bytes)? else {
            return Ok(false);
        };
        self.set_edited_string(bytes, self.deadline());
        Ok(true)
    }
}

#[inline]
fn raise_dense(bytes: &mut [u8], observations: impl Iterator<Item = (usize, u8)>) -> bool {
    let mut has_changed = false;
    for (index, value) in observations {
        has_changed |= dense::raise(&mut bytes[HEADER_BYTES..], index, value);
    }
    if has_changed {
        mark_stale(bytes);
    }
    has_changed
}

/// Works on a copy from the first change on, since a later register may prove the runs corrupt.
fn raise_sparse(
    original: &[u8],
    mut observations: impl Iterator<Item = (usize, u8)>,
    max_bytes: usize,
) -> Result<Cow<'_, [u8]>, SketchError> {
    /// Room for the copy to grow by a few splits without moving.
    const SPARE_BYTES: usize = 32;

    let mut bytes = Cow::Borrowed(original);
    while let Some((index, value)) = observations.next() {
        let place = Place::find(&bytes[HEADER_BYTES..], index)?;
        if place.value() >= value {
            continue;
        }
        if let Cow::Borrowed(_) = bytes {
            let mut copy = Vec::with_capacity(original.len() + SPARE_BYTES);
            copy.extend_from_slice(original);
            mark_stale(&mut copy);
            bytes = Cow::Owned(copy);
        }
        if value > sparse::MAX_VALUE || !place.set(bytes.to_mut(), HEADER_BYTES, value, max_bytes) {
            let mut bytes = to_dense(Sketch::new(&bytes)?)?;
            raise_dense(&mut bytes, [(index, value)].into_iter().chain(observations));
            return Ok(Cow::Owned(bytes));
        }
    }
    Ok(bytes)
}

fn to_dense(sketch: Sketch<'_>) -> Result<Vec<u8>, SketchError> {
    let mut union = Union::default();
    union.add(sketch)?;
    let mut bytes = vec![0; DENSE_BYTES];
    bytes[..HEADER_BYTES].copy_from_slice(sketch.header);
    bytes[ENCODING_AT] = DENSE;
    union.write_dense(&mut bytes[HEADER_BYTES..]);
    Ok(bytes)
}

#[inline]
fn mark_stale(bytes: &mut [u8]) {
    bytes[HEADER_BYTES - 1] |= STALE;
}
