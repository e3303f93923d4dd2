//! Registers at a byte each, where sketches are merged and counted with vector instructions.

use super::estimate::{Tally, weight};
use super::{Body, MAX_RANK, REGISTERS, Sketch, SketchError, dense, sparse};
use crate::simd::vectorised;

/// With a spare cache line, since a load waits for any store that is a multiple of 4 KB away.
const PLANE_BYTES: usize = REGISTERS / 4 + 64;

/// Register `i` is at `[i % 4][i / 4]`, which spares dense registers a shuffle on the way in.
type Planes = [[u8; PLANE_BYTES]; 4];

/// The sketch of all that several sketches have seen.
#[derive(Debug, Clone)]
#[repr(align(64))]
pub struct Union {
    planes: Planes,
    pub(super) has_dense_source: bool,
}

impl Default for Union {
    #[inline]
    fn default() -> Self {
        Self { planes: [[0; PLANE_BYTES]; 4], has_dense_source: false }
    }
}

impl Union {
    /// Takes in a sketch. After an error the union may hold part of it.
    pub fn add(&mut self, sketch: Sketch<'_>) -> Result<(), SketchError> {
        match sketch.body {
            Body::Dense(registers) => {
                self.has_dense_source = true;
                add_dense(&mut self.planes, registers);
                Ok(())
            }
            Body::Sparse(bytes) => sparse::for_each_set(bytes, |index, value| {
                let register = &mut self.planes[index % 4][index / 4];
                *register = value.max(*register);
            }),
        }
    }

    /// Estimates the number of distinct elements.
    pub fn count(&self) -> i64 {
        tally(self.planes.as_flattened()).count()
    }

    /// The value of each register, in order.
    pub fn registers(&self) -> impl Iterator<Item = u8> {
        (0..REGISTERS).map(|index| self.planes[index % 4][index / 4])
    }

    /// The index and the value of each register that is not zero, in order.
    pub(super) fn used_registers(&self) -> impl Iterator<Item = (usize, u8)> {
        let [a, b, c, d] = self.planes.each_ref().map(|plane| plane.as_chunks::<8>().0);
        let words = a.iter().zip(b).zip(c.iter().zip(d));
        let used = words.map(|((a, b), (c, d))| [a, b, c, d].map(|word| u64::from_le_bytes(*word)));
        let used = used.map(|[a, b, c, d]| a | b | c | d).enumerate().filter(|&(_, any)| any != 0);
        let columns = used.flat_map(|(word, mut any)| {
            std::iter::from_fn(move || {
                let byte = (any != 0).then(|| any.trailing_zeros() as usize / 8)?;
                any &= !(0xff << (8 * byte));
                Some(8 * word + byte)
            })
        });
        let registers = |at| [0, 1, 2, 3].map(|plane| (4 * at + plane, self.planes[plane][at]));
        columns.flat_map(registers).filter(|&(_, value)| value > 0)
    }

    pub(super) fn write_dense(&self, registers: &mut [u8]) {
        write_dense(&self.planes, registers.try_into().expect("the length is that of a sketch"));
    }
}

vectorised! {
    fn add_dense(planes: &mut Planes, registers: &dense::Registers) {
        for (at, &[a, b, c]) in registers.as_chunks().0.iter().enumerate() {
            let values = dense::unpack([a, b, c]);
            for plane in 0..4 {
                planes[plane][at] = planes[plane][at].max(values[plane]);
            }
        }
    }
}

vectorised! {
    fn write_dense(planes: &Planes, registers: &mut dense::Registers) {
        let [a, b, c, d] = planes;
        for (at, group) in registers.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            [group[0], group[1], group[2]] = dense::pack([a[at], b[at], c[at], d[at]]);
        }
    }
}

vectorised! {
    fn tally(registers: &[u8]) -> Tally {
        let (mut tally, mut highest) = (Tally::default(), 0);
        for &value in registers {
            highest = value.max(highest);
            tally.used += u16::from(value.min(1));
        }
        if highest >= MAX_RANK {
            tally.full = registers.iter().filter(|&&value| value == MAX_RANK).count() as u16;
        }
        // Empty registers are summed too and then taken out, which spares the loop a test.
        for word in registers.as_chunks().0 {
            for byte in 0..8 {
                let value = u64::from_ne_bytes(*word) >> (8 * byte) & 63;
                tally.weight = tally.weight.wrapping_add(weight(value));
            }
        }
        let empty = registers.len() as u64 - u64::from(tally.used);
        tally.weight = tally.weight.wrapping_sub(weight(0).wrapping_mul(empty));
        tally
    }
}
