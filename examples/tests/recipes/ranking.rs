//! The recipes that rest on the order of a sorted set.

use std::num::NonZeroU32;
use std::time::Duration;

use recipes::leaderboard::Leaderboard;
use recipes::limiter::{Limiter, Verdict};
use recipes::nearby::{Places, Point};

use crate::{HOUR, run, start};

#[test]
fn a_burst_across_the_hour_gets_the_limit_once() {
    let (_server, redis) = &mut start();
    let limiter = Limiter { prefix: "rate:".into(), limit: 3, window: HOUR };
    let at = |seconds: u64| Some(Duration::from_secs(1_800_000_000 + seconds));
    let (mut naive, mut allowed) = (0, 0);
    for second in [3599, 3599, 3599, 3600, 3600, 3600] {
        naive += u32::from(run::<u32>(redis, &format!("INCR naive:{}", second / 3600)) <= 3);
        allowed += u32::from(limiter.check_at(redis, "a", at(second)) == Ok(Verdict::Allowed));
    }
    assert_eq!((naive, allowed), (6, 3));
    let one_second = Verdict::RetryAfter(Duration::from_secs(1));
    assert_eq!(limiter.check_at(redis, "a", at(7198)), Ok(one_second));
    assert_eq!(limiter.check_at(redis, "a", at(7199)), Ok(Verdict::Allowed));

    assert_eq!(limiter.check(redis, "b"), Ok(Verdict::Allowed));
    assert!(run::<i64>(redis, "TTL rate:b") > 0);
    let closed = Limiter { limit: 0, ..limiter };
    assert_eq!(closed.check(redis, "c"), Ok(Verdict::RetryAfter(HOUR)));
}

#[test]
fn a_tie_goes_to_whoever_got_there_first() {
    let (_server, redis) = &mut start();
    let board = Leaderboard::new("cup");
    for (player, points) in [("zoe", 4), ("ada", 10), ("zoe", 6), ("max", 1 << 52), ("ada", 0)] {
        run::<()>(redis, &format!("ZINCRBY naive {points} {player}"));
        board.add(redis, player, points).unwrap();
    }
    assert_eq!(run::<Vec<String>>(redis, "ZRANGE naive 0 -1 REV"), ["max", "zoe", "ada"]);
    let expected = [("max".into(), 1 << 52), ("ada".into(), 10), ("zoe".into(), 10)];
    assert_eq!(board.page(redis, 0, 10).unwrap(), expected);
    assert_eq!(board.page(redis, 1, 1).unwrap(), expected[1..2]);
    assert_eq!(board.page(redis, 0, 0).unwrap(), []);
    assert_eq!((board.rank(redis, "zoe"), board.rank(redis, "nobody")), (Ok(Some(3)), Ok(None)));
    assert_eq!((board.add(redis, "ada", -1), board.rank(redis, "ada")), (Ok(9), Ok(Some(3))));
}

#[test]
fn the_nearest_place_may_be_across_the_date_line() {
    let (_server, redis) = &mut start();
    let (places, at) = (Places::new("fiji"), |longitude| Point { longitude, latitude: -16.8 });
    for (place, longitude) in [("across", -179.99), ("near", 179.9), ("far", 178.0)] {
        run::<()>(redis, &format!("ZADD naive {longitude} {place}"));
        places.put(redis, place, at(longitude)).unwrap();
    }
    assert_eq!(run::<Vec<String>>(redis, "ZRANGE naive 179.49 180.49 BYSCORE"), ["near"]);

    let found = places.nearest(redis, at(179.99), 50_000.0, NonZeroU32::MAX).unwrap();
    let found =
        Vec::from_iter(found.iter().map(|(name, metres)| (&**name, (metres / 1e3).round())));
    assert_eq!(found, [("across", 2.0), ("near", 10.0)]);
    places.remove(redis, "across").unwrap();
    assert_eq!(places.nearest(redis, at(179.99), 1e6, NonZeroU32::MIN).unwrap()[0].0, "near");
}
