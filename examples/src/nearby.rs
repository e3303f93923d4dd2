//! The places nearest to a point.

use std::num::NonZeroU32;

use redis::{ConnectionLike, RedisResult, cmd};

/// A point in degrees. The fields have names because the server takes longitude first, and maps last.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    /// East is positive.
    pub longitude: f64,
    /// North is positive. Beyond 85.05 either way it is refused.
    pub latitude: f64,
}

/// A named set of places.
pub struct Places {
    key: String,
}

impl Places {
    /// The set of this name.
    pub fn new(name: &str) -> Self {
        Self { key: format!("places:{name}") }
    }

    /// Adds a place, or moves it.
    pub fn put(&self, redis: &mut dyn ConnectionLike, place: &str, at: Point) -> RedisResult<()> {
        cmd("GEOADD").arg(&self.key).arg(at.longitude).arg(at.latitude).arg(place).exec(redis)
    }

    /// Removes a place.
    pub fn remove(&self, redis: &mut dyn ConnectionLike, place: &str) -> RedisResult<()> {
        cmd("ZREM").arg(&self.key).arg(place).exec(redis)
    }

    /// The nearest places within a radius, nearest first, with their distances in metres. The server
    /// looks at every place within the radius, so start small where they are dense.
    pub fn nearest(
        &self,
        redis: &mut dyn ConnectionLike,
        to: Point,
        radius_metres: f64,
        count: NonZeroU32,
    ) -> RedisResult<Vec<(String, f64)>> {
        let mut search = cmd("GEOSEARCH");
        search.arg(&self.key).arg("FROMLONLAT").arg(to.longitude).arg(to.latitude);
        search.arg("BYRADIUS").arg(radius_metres).arg(&["m", "ASC", "WITHDIST", "COUNT"]);
        search.arg(count.get()).query(redis)
    }
}
