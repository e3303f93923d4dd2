use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use recipes::cache::{Cache, Lookup};
use recipes::known_ids::KnownIds;
use redis::{Connection, ErrorKind, RedisError, RedisResult};

use crate::{HOUR, connect, expire, run, start};

fn cache() -> Cache {
    Cache { prefix: "row:".into(), lifetime: 4 * HOUR, absent_lifetime: HOUR, lease: HOUR }
}

/// Looks up without waiting. `load` is the database, and whatever else happens while it is read.
fn get(redis: &mut Connection, id: &str, mut load: impl FnMut() -> Option<&'static str>) -> Lookup {
    cache().get::<RedisError>(redis, id, Duration::ZERO, || Ok(load().map(Vec::from))).unwrap()
}

fn naive_get(
    redis: &mut Connection,
    id: &str,
    load: impl FnOnce() -> Option<&'static str>,
) -> Lookup {
    let row = run::<Option<String>>(redis, &format!("GET naive:{id}")).or_else(|| {
        let row = load()?;
        run::<()>(redis, &format!("SET naive:{id} {row} EX 14400"));
        Some(row.into())
    });
    row.map_or(Lookup::Absent, |row| found(&row))
}

fn found(row: &str) -> Lookup {
    Lookup::Found(row.into())
}

#[test]
fn readers_that_arrive_during_a_load_do_not_load_too() {
    let (server, redis) = &mut start();
    let (other, loads) = (&mut connect(server), Cell::new(0));
    let load = || {
        loads.update(|count| count + 1);
        Some("row")
    };
    naive_get(redis, "1", || {
        naive_get(other, "1", load);
        load()
    });
    assert_eq!(loads.take(), 2);

    std::thread::scope(|scope| {
        let mut waiter = None;
        get(redis, "1", || {
            assert_eq!(get(other, "1", load), Lookup::Loading);
            let mut redis = connect(server);
            let wait =
                move || cache().get::<RedisError>(&mut redis, "1", HOUR, || panic!("a load"));
            waiter = Some(scope.spawn(wait));
            load()
        });
        assert_eq!(waiter.unwrap().join().unwrap(), Ok(found("row")));
    });
    assert_eq!(loads.get(), 1);
}

#[test]
fn a_load_that_fails_or_stalls_holds_nobody_up_for_good() {
    let (server, redis) = &mut start();
    let down = || Err(RedisError::from((ErrorKind::Io, "the database is down")));
    assert!(cache().get(redis, "1", Duration::ZERO, down).is_err());
    let other = &mut connect(server);
    let stalled = get(redis, "1", || {
        expire(other, "row:1");
        assert_eq!(get(other, "1", || Some("new")), found("new"));
        Some("old")
    });
    assert_eq!((stalled, get(redis, "1", || None)), (found("old"), found("new")));
}

#[test]
fn a_row_read_before_an_update_is_not_cached_after_it() {
    let (server, redis) = &mut start();
    let writer = &mut connect(server);
    naive_get(redis, "1", || {
        run::<()>(writer, "DEL naive:1");
        Some("old")
    });
    assert_eq!(naive_get(redis, "1", || Some("new")), found("old"));

    get(redis, "1", || {
        cache().invalidate(writer, "1").unwrap();
        Some("old")
    });
    assert_eq!(get(redis, "1", || Some("new")), found("new"));
}

#[test]
fn an_absent_row_is_looked_for_once_and_an_empty_one_is_not_absent() {
    let (_server, redis) = &mut start();
    let (mut naive_loads, mut loads) = (0, 0);
    for _ in 0..10 {
        naive_get(redis, "1", || {
            naive_loads += 1;
            None
        });
        let row = get(redis, "1", || {
            loads += 1;
            None
        });
        assert_eq!(row, Lookup::Absent);
    }
    assert_eq!((naive_loads, loads), (10, 1));
    cache().invalidate(redis, "1").unwrap();
    assert_eq!([get(redis, "1", || Some("")), get(redis, "1", || None)], [found(""), found("")]);
}

#[test]
fn rows_loaded_together_do_not_expire_together() {
    let (_server, redis) = &mut start();
    fastrand::seed(1);
    for id in 0..100 {
        naive_get(redis, &id.to_string(), || Some("row"));
        get(redis, &id.to_string(), || Some("row"));
    }
    let [naive, jittered] = ["naive", "row"].map(|prefix| {
        let deadline = |id| run::<u64>(redis, &format!("EXPIRETIME {prefix}:{id}"));
        BTreeSet::from_iter((0..100).map(deadline).map(|seconds| seconds / 300)).len()
    });
    assert!(naive <= 2 && jittered >= 12, "in {naive} and {jittered} spans of five minutes");
}

fn pages(ids: std::ops::Range<u32>) -> [RedisResult<Vec<String>>; 2] {
    [Ok(ids.map(|id| id.to_string()).collect()), Ok(Vec::new())]
}

#[test]
fn the_filter_turns_away_made_up_ids_which_cached_nulls_do_not() {
    let (_server, redis) = &mut start();
    let known = KnownIds::new("rows");
    known.rebuild(redis, 100, || pages(0..100)).unwrap();
    let (mut loads, mut let_through) = (0, 0);
    for id in (1000..1200).map(|id| id.to_string()) {
        get(redis, &id, || {
            loads += 1;
            None
        });
        let_through += u32::from(known.may_exist(redis, &id).unwrap());
    }
    assert!(loads == 200 && let_through < 10, "{loads} and {let_through}");
    assert!((0..100).all(|id| known.may_exist(redis, &id.to_string()).unwrap()));
}

#[test]
fn the_filter_denies_no_row_while_it_is_missing_or_being_rebuilt() {
    let (server, redis) = &mut start();
    run::<()>(redis, "BF.ADD naive new");
    assert!(!run::<bool>(redis, "BF.EXISTS naive 0"), "a lost filter denies the old rows");

    let (known, writer) = (KnownIds::new("rows"), &mut connect(server));
    known.add(redis, "new").unwrap();
    assert_eq!(known.may_exist(redis, "0"), Ok(true));
    let scan = || {
        known.add(writer, "meanwhile").unwrap();
        pages(0..1)
    };
    known.rebuild(redis, 100, scan).unwrap();
    let answers = ["0", "meanwhile", "never"].map(|id| known.may_exist(redis, id).unwrap());
    assert_eq!(answers, [true, true, false]);
}
