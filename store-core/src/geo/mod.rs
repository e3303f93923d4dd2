//! Places on the Earth, as members of a sorted set whose scores are 52-bit geohashes.
//!
//! Scores, coordinates and distances are Redis's to the last bit, so the order of floating-point
//! operations here is part of the format.
//!
//! ```
//! use store_core::geo::Point;
//!
//! let paris = Point::new(2.3522, 48.8566).unwrap();
//! let rome = Point::new(12.4964, 41.9028).unwrap();
//! assert_eq!((paris.distance(rome) / 1000.0).round(), 1106.0);
//! assert!(Point::from_score(paris.score()).distance(paris) < 0.5);
//! ```

mod grid;
mod search;

use grid::{Cell, LATITUDE, LONGITUDE};
pub use search::{Match, Search, Shape};

const EARTH_RADIUS_METRES: f64 = 6_372_797.560_856;

/// A place within the bounds of the Web Mercator map, in degrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    longitude: f64,
    latitude: f64,
}

impl Point {
    /// The point, unless it lies beyond 180 degrees of longitude or about 85.05 of latitude.
    #[inline]
    pub fn new(longitude: f64, latitude: f64) -> Option<Self> {
        let is_on_map = longitude.abs() <= LONGITUDE.limit && latitude.abs() <= LATITUDE.limit;
        is_on_map.then_some(Self { longitude, latitude })
    }

    /// The middle of the cell that `score` names. Any score names one.
    #[inline]
    pub fn from_score(score: f64) -> Self {
        let cell = Cell::from_code(grid::code_of(score));
        Self { longitude: LONGITUDE.middle(cell.x), latitude: LATITUDE.middle(cell.y) }
    }

    /// Its longitude and latitude.
    #[inline]
    pub fn coordinates(self) -> [f64; 2] {
        [self.longitude, self.latitude]
    }

    /// The score under which it is stored.
    #[inline]
    pub fn score(self) -> f64 {
        Cell::around(self, LATITUDE).code() as f64
    }

    /// The standard geohash, whose latitudes reach the poles. The last character is always `0`.
    pub fn geohash(self) -> [u8; 11] {
        const DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let code = Cell::around(self, grid::POLE_TO_POLE).code() >> 2 << 5;
        std::array::from_fn(|place| DIGITS[(code >> (50 - 5 * place)) as usize % 32])
    }

    /// The distance in metres over a spherical Earth, by the haversine formula.
    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        self.distance_with(self.latitude.to_radians().cos(), other)
    }

    /// For measuring many distances from one point, whose latitude has that `cosine`.
    #[inline]
    fn distance_with(self, cosine: f64, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.north_south_distance(other);
        }
        let along = half_sine(self.latitude, other.latitude);
        let haversine =
            along * along + cosine * other.latitude.to_radians().cos() * across * across;
        2.0 * EARTH_RADIUS_METRES * haversine.min(1.0).sqrt().asin()
    }

    #[inline]
    fn north_south_distance(self, other: Self) -> f64 {
        EARTH_RADIUS_METRES * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }
}

#[cfg(test)]
mod tests;
