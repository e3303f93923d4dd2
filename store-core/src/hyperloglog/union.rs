//! Registers at a byte each, where sketches are merged and counted with vector instructions.

use super::{Body, Histogram, REGISTERS, Sketch, SketchError, dense, estimate, sparse};
use crate::simd::vectorised;

const GROUPS: usize = REGISTERS / 4;

/// Register `i` is at `[i % 4][i / 4]`, which spares dense registers a shuffle on the way in.
type Planes = [[u8; GROUPS]; 4];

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
        Self { planes: [[0; GROUPS]; 4], has_dense_source: false }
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
        estimate::count(&histogram(&self.planes))
    }

    /// The value of each register, in order.
    pub fn registers(&self) -> impl Iterator<Item = u8> {
        (0..REGISTERS).map(|index| self.planes[index % 4][index / 4])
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
    /// Registers lie within a narrow band of values, so a vectorised pass for each value is several
    /// times quicker than one pass that takes a register at a time.
    fn histogram(planes: &Planes) -> Histogram {
        /// Few enough registers that a byte can count those of each lane.
        const LANES: usize = 128;

        let mut histogram = [0; 64];
        for plane in planes {
            let (mut least, mut most) = (u8::MAX, 0);
            for &value in plane {
                (least, most) = (least.min(value), most.max(value));
            }
            for value in least..most + 1 {
                let mut counts = [0u8; LANES];
                for row in plane.as_chunks::<LANES>().0 {
                    for lane in 0..LANES {
                        counts[lane] += u8::from(row[lane] == value);
                    }
                }
                for count in counts {
                    histogram[usize::from(value)] += u32::from(count);
                }
            }
        }
        histogram
    }
}
