//! Finding the members within a circle or a box.
//!
//! Clients see the order of unsorted results, which in Redis is that of a coarse cell round the
//! centre and then of its neighbours. So the same cells are visited here, but only the part of each
//! that the shape can reach.

use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use super::grid::{self, Cell, FINEST, LATITUDE, LONGITUDE, Patch};
use super::{EARTH_RADIUS_METRES, Point};
use crate::{Element, SortedSet};

/// Steps east and north from the centre's cell, in the order of results.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// An area round a centre. Lengths are in metres, and not negative.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// All within a distance.
    Circle {
        /// That distance.
        radius: f64,
    },
    /// All within half the height to the north or south, and half the width to the east or west.
    Box {
        /// Measured at each member's own latitude.
        width: f64,
        /// From the south edge to the north.
        height: f64,
    },
}

/// A member that a search found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Match<'a> {
    /// Its name.
    pub member: Element<'a>,
    /// Its place, for [`Point::from_score`].
    pub score: f64,
    /// Metres from the centre.
    pub distance: f64,
}

/// A shape at a place.
#[derive(Debug, Clone, Copy)]
pub struct Search {
    centre: Point,
    latitude_cosine: f64,
    shape: Shape,
}

impl Search {
    /// A search of `shape` round `centre`.
    pub fn new(centre: Point, shape: Shape) -> Self {
        Self { centre, latitude_cosine: centre.latitude.to_radians().cos(), shape }
    }

    /// Passes each member of `set` within the shape to `found`, until that says to stop.
    #[inline]
    pub fn run<'a>(&self, set: SortedSet<'a>, mut found: impl FnMut(Match<'a>) -> ControlFlow<()>) {
        for patch in self.patches() {
            for (member, score) in set.range(set.ranks_by_score(patch.scores())) {
                if patch.contains(grid::code_of(score))
                    && let Some(distance) = self.distance_if_within(Point::from_score(score))
                    && found(Match { member, score, distance }).is_break()
                {
                    return;
                }
            }
        }
    }

    #[inline]
    pub(super) fn distance_if_within(&self, point: Point) -> Option<f64> {
        let distance = || self.centre.distance_with(self.latitude_cosine, point);
        match self.shape {
            Shape::Circle { radius } => Some(distance()).filter(|&distance| distance <= radius),
            Shape::Box { width, height } => {
                let abreast = Point { longitude: self.centre.longitude, ..point };
                let is_within = point.north_south_distance(self.centre) <= height / 2.0
                    && point.distance(abreast) <= width / 2.0;
                is_within.then(distance)
            }
        }
    }

    /// Where to look, in order.
    fn patches(&self) -> SmallVec<[Patch; 9]> {
        let (longitudes, latitudes) = self.estimated_bounds();
        let (finest, mut level) = (Cell::around(self.centre, LATITUDE), self.estimated_level());
        let near = |east, north| finest.coarsened(level).moved(east, north, level);
        let is_too_fine = LONGITUDE.span(near(-1, 0).x, level).start > longitudes.start
            || LONGITUDE.span(near(1, 0).x, level).end < longitudes.end
            || LATITUDE.span(near(0, -1).y, level).start > latitudes.start
            || LATITUDE.span(near(0, 1).y, level).end < latitudes.end;
        if is_too_fine && level > 1 {
            level -= 1;
        }

        let middle = finest.coarsened(level);
        let (across, along) = (LONGITUDE.span(middle.x, level), LATITUDE.span(middle.y, level));
        let is_needed = |step, cell: &Range<f64>, bounds: &Range<f64>| {
            let is_covered =
                step < 0 && cell.start < bounds.start || step > 0 && cell.end > bounds.end;
            level == 1 || !is_covered
        };
        let mut cells = SmallVec::<[Cell; 9]>::new();
        for (east, north) in NEIGHBOURS {
            if is_needed(east, &across, &longitudes) && is_needed(north, &along, &latitudes) {
                cells.push(middle.moved(east, north, level));
            }
        }
        // In the coarsest grid, opposite neighbours are one cell.
        cells.dedup();
        let reach = self.reach();
        cells.iter().filter_map(|cell| cell.patch(level).intersection(reach)).collect()
    }

    /// Half the width and half the height, as angles at the Earth's centre.
    fn half_angles(&self) -> [f64; 2] {
        let metres = match self.shape {
            Shape::Circle { radius } => [radius; 2],
            Shape::Box { width, height } => [width / 2.0, height / 2.0],
        };
        metres.map(|metres| metres / EARTH_RADIUS_METRES)
    }

    /// The longitudes and latitudes by which cells are chosen. They are unsound near a pole.
    fn estimated_bounds(&self) -> (Range<f64>, Range<f64>) {
        let degrees = |radians: f64| radians / 1f64.to_radians();
        let (Point { longitude, latitude }, [across, along]) = (self.centre, self.half_angles());
        let along = degrees(along);
        let across = degrees(across / (latitude.abs() + along).to_radians().cos());
        (longitude - across..longitude + across, latitude - along..latitude + along)
    }

    /// A grid whose cells are a few times the size of the shape, and coarser towards the poles.
    fn estimated_level(&self) -> u32 {
        const HALF_EQUATOR_METRES: f64 = 20_037_726.37;
        let radius = match self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { width, height } => (width * width + height * height).sqrt() / 2.0,
        };
        if radius == 0.0 {
            return FINEST;
        }
        let sizes = std::iter::successors(Some(radius), |size| Some(size * 2.0));
        let doublings = sizes.take_while(|&size| size < HALF_EQUATOR_METRES).count() as u32;
        let latitude = self.centre.latitude.abs();
        let polar = u32::from(latitude > 66.0) + u32::from(latitude > 80.0);
        doublings.saturating_sub(1 + polar).clamp(1, FINEST)
    }

    /// A patch that surely holds every point within the shape.
    fn reach(&self) -> Patch {
        let (Point { longitude, latitude }, [across, along]) = (self.centre, self.half_angles());
        let most_polar = (latitude.abs() + along.to_degrees()).min(LATITUDE.limit);
        // By the haversine formula, this bounds the sine of half a difference in longitude; and an
        // angle is less than its tangent.
        let sine = (across / 2.0 / most_polar.to_radians().cos()).min(1.0);
        let across = 2.0 * sine / (1.0 - sine * sine).sqrt();
        Patch::new(
            LONGITUDE.indexes_near(longitude, across.to_degrees()),
            LATITUDE.indexes_near(latitude, along.to_degrees()),
        )
    }
}
