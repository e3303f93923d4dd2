//! Searches against measuring every member, and encodings against values from Redis.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::*;
use crate::{Element, Keyspace, SortedSetLimits};

#[test]
fn scores_coordinates_and_geohashes_are_those_of_redis() {
    for (given, score, stored, geohash) in [
        (
            [13.361389, 38.115556],
            3479099956230698.0,
            [13.361389338970184, 38.1155563954963],
            b"sqc8b49rny0",
        ),
        ([180.0, 85.05112878], 13510798882111488.0, [180.0, 85.05112878], b"bp05b5048p0"),
    ] {
        assert_eq!(Point::new(given[0], given[1]).unwrap().score(), score);
        let point = Point::from_score(score);
        assert_eq!((point.coordinates(), &point.geohash()), (stored, geohash));
    }
    assert_eq!(Point::from_score(-1.0).coordinates(), [180.0, 85.05112878]);
    assert_eq!(Point::from_score(1e30), Point::from_score(0.0));
    assert_eq!(
        [Point::new(180.1, 0.0), Point::new(0.0, -86.0), Point::new(f64::NAN, 0.0)],
        [None; 3]
    );
}

#[test]
fn a_search_finds_each_member_within_its_shape_once() {
    let (keyspace, mut rng, mut total) = (Keyspace::new(1), Rng::with_seed(1), 0);
    let (key, mut access) = (keyspace.key(b"k"), keyspace.access());
    access.lock(&[key]);
    let mut slot = access.slot(0, key);
    for round in 0..150 {
        let mut within = |limit: f64| (rng.f64() * 2.0 - 1.0) * limit;
        let degrees = 10f64.powf(within(2.5) - 2.0);
        let longitude = if round % 4 == 0 { 180.0 - degrees / 9.0 } else { within(180.0) };
        let centre = Point::new(longitude, within(75.0)).unwrap();
        slot.delete();
        let mut set = slot.edit_sorted_set().unwrap();
        for number in 0..200 {
            let longitude = (centre.longitude + within(degrees) + 540.0) % 360.0 - 180.0;
            let point = Point::new(longitude, centre.latitude + within(degrees)).unwrap();
            set.update(Element::Int(number), SortedSetLimits::default(), |_| Some(point.score()));
        }
        let [radius, width, height] = [(); 3].map(|()| within(degrees).abs() * 100_000.0);
        for shape in [Shape::Circle { radius }, Shape::Box { width, height }] {
            let (search, mut found) = (Search::new(centre, shape), Vec::new());
            search.run(set.view(), |it| {
                found.push(it.score);
                ControlFlow::Continue(())
            });
            found.sort_by(f64::total_cmp);
            let is_within =
                |&score: &f64| search.distance_if_within(Point::from_score(score)).is_some();
            let scores = set.view().iter().map(|(_, score)| score);
            assert_eq!(found, scores.filter(is_within).collect::<Vec<_>>(), "{search:?}");
            total += found.len();
        }
    }
    assert!(total > 5000);
}
