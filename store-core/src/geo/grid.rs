//! The map as a grid of 2^26 by 2^26 cells. A cell's *code* interleaves the bits of its column and
//! its row, so the cells within one cell of a coarser grid have consecutive codes.
//!
//! A point on the map's very east or north edge falls in an extra column or row, as in Redis.

use std::ops::Range;

use super::Point;

/// The bits of a column or a row in the finest grid.
pub const FINEST: u32 = 26;

const ROW_BITS: u64 = 0x5555_5555_5555_5555;
const COLUMN_BITS: u64 = !ROW_BITS;

pub const LONGITUDE: Axis = Axis { limit: 180.0 };
pub const LATITUDE: Axis = Axis { limit: 85.051_128_78 };
pub const POLE_TO_POLE: Axis = Axis { limit: 90.0 };

/// The degrees from `-limit` to `limit`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub limit: f64,
}

impl Axis {
    /// The column or row of the finest grid that holds `degrees`.
    #[inline]
    fn index(self, degrees: f64) -> u32 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << FINEST)) as u32
    }

    /// The degrees that a column or row covers, in the grid of that `level`.
    #[inline]
    pub fn span(self, index: u32, level: u32) -> Range<f64> {
        let edge = |index: f64| index / f64::from(1 << level) * (2.0 * self.limit) - self.limit;
        edge(index.into())..edge(f64::from(index) + 1.0)
    }

    #[inline]
    pub fn middle(self, index: u32) -> f64 {
        let Range { start, end } = self.span(index, FINEST);
        ((start + end) / 2.0).min(self.limit)
    }

    /// The first and last indexes within `reach` of `degrees`: all, if that passes an edge.
    pub fn indexes_near(self, degrees: f64, reach: f64) -> [u32; 2] {
        // One more on each side covers any rounding.
        if degrees.abs() + reach < self.limit - 1e-4 {
            [self.index(degrees - reach) - 1, self.index(degrees + reach) + 1]
        } else {
            [0, u32::MAX]
        }
    }
}

/// A column and a row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    pub x: u32,
    pub y: u32,
}

impl Cell {
    #[inline]
    pub fn around(point: Point, latitudes: Axis) -> Self {
        Self { x: LONGITUDE.index(point.longitude), y: latitudes.index(point.latitude) }
    }

    #[inline]
    pub fn from_code(code: u64) -> Self {
        Self { x: gather(code >> 1), y: gather(code) }
    }

    #[inline]
    pub fn code(self) -> u64 {
        spread(self.x) << 1 | spread(self.y)
    }

    /// The cell of the grid of `level` that holds this cell of the finest.
    pub fn coarsened(self, level: u32) -> Self {
        Self { x: self.x >> (FINEST - level), y: self.y >> (FINEST - level) }
    }

    /// A neighbour in the grid of `level`, which wraps round both ways.
    pub fn moved(self, east: i32, north: i32, level: u32) -> Self {
        let step = |index: u32, by| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << level),
        };
        Self { x: step(self.x, east), y: step(self.y, north) }
    }

    /// The finest cells within this one of the grid of `level`.
    pub fn patch(self, level: u32) -> Patch {
        let shift = 2 * (FINEST - level);
        Patch { first: self.code() << shift, last: ((self.code() + 1) << shift) - 1 }
    }
}

/// A rectangle of the finest cells, by the codes of its south-west and north-east corners.
/// Masked codes compare as their columns or rows do, so no code is taken apart to be tested.
#[derive(Clone, Copy)]
pub struct Patch {
    first: u64,
    last: u64,
}

impl Patch {
    pub fn new([west, east]: [u32; 2], [south, north]: [u32; 2]) -> Self {
        Self { first: Cell { x: west, y: south }.code(), last: Cell { x: east, y: north }.code() }
    }

    #[inline]
    pub fn contains(self, code: u64) -> bool {
        let is_within =
            |bits: u64| (self.first & bits <= code & bits) & (code & bits <= self.last & bits);
        is_within(COLUMN_BITS) & is_within(ROW_BITS)
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let corner = |a: u64, b: u64, choose: fn(u64, u64) -> u64| {
            choose(a & COLUMN_BITS, b & COLUMN_BITS) | choose(a & ROW_BITS, b & ROW_BITS)
        };
        let first = corner(self.first, other.first, u64::max);
        let shared = Self { first, last: corner(self.last, other.last, u64::min) };
        shared.contains(first).then_some(shared)
    }

    /// A range with the scores of all its cells, among others.
    pub fn scores(self) -> Range<f64> {
        self.first as f64..(self.last + 1) as f64
    }
}

/// Any score can be stored with `ZADD`. One that is no code converts as it does in Redis on x86-64.
#[inline]
pub fn code_of(score: f64) -> u64 {
    match score {
        ..0.0 => (score as i64).cast_unsigned(),
        _ if score < u64::MAX as f64 => score as u64,
        _ => 0,
    }
}

/// Masks that keep every other group of 1, 2, 4, 8, 16 and 32 bits.
const ALTERNATE: [u64; 6] = [
    ROW_BITS,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves bit `i` to bit `2 * i`.
#[inline]
fn spread(bits: u32) -> u64 {
    (0..5).rfold(bits.into(), |bits: u64, size| (bits | bits << (1 << size)) & ALTERNATE[size])
}

/// Moves bit `2 * i` to bit `i`.
#[inline]
fn gather(bits: u64) -> u32 {
    (0..5).fold(bits & ROW_BITS, |bits, size| (bits | bits >> (1 << size)) & ALTERNATE[size + 1])
        as u32
}
