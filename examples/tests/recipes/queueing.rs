use std::collections::BTreeMap;
use std::time::Duration;

use recipes::delay_queue::{DelayQueue, Job};
use recipes::write_behind::{Change, Table};
use redis::{ErrorKind, RedisError, RedisResult};

use crate::{HOUR, connect, run, start};

const AT_ONCE: Duration = Duration::ZERO;

#[derive(Default)]
struct Database(BTreeMap<String, Change>);

impl Database {
    fn store(&mut self, change: Change) -> RedisResult<()> {
        if self.0.get(&change.id).is_none_or(|row| row.version < change.version) {
            self.0.insert(change.id.clone(), change);
        }
        Ok(())
    }
}

fn crash(_: Change) -> RedisResult<()> {
    Err(RedisError::from((ErrorKind::Io, "the worker dies")))
}

#[test]
fn a_change_outlives_a_worker_that_dies_with_it() {
    let (_server, redis) = &mut start();
    run::<()>(redis, "RPUSH naive change");
    let _dies_with: String = run(redis, "LPOP naive");
    assert_eq!(run::<Option<String>>(redis, "LPOP naive"), None);

    let (table, mut database) = (Table::open(redis, "t").unwrap(), Database::default());
    table.put(redis, "1", b"a").unwrap();
    assert_eq!(table.get(redis, "1"), Ok(Some(b"a".into())));
    assert!(table.worker("first", HOUR).work(redis, HOUR, crash).is_err());
    let table = Table::open(redis, "t").unwrap();
    assert_eq!(table.worker("patient", HOUR).work(redis, Duration::from_millis(1), crash), Ok(0));
    assert_eq!(table.worker("heir", AT_ONCE).work(redis, HOUR, |it| database.store(it)), Ok(1));
    assert_eq!(database.0["1"].value, b"a");
    assert_eq!(run::<u64>(redis, "XLEN changes:{t}"), 0);
}

#[test]
fn a_change_that_comes_late_does_not_undo_a_newer_one() {
    let (_server, redis) = &mut start();
    let table = Table::open(redis, "t").unwrap();
    let (mut naive, mut database) = (Vec::new(), Database::default());
    let mut store = |change: Change| {
        naive = change.value.clone();
        database.store(change)
    };
    table.put(redis, "1", b"old").unwrap();
    assert!(table.worker("first", HOUR).work(redis, AT_ONCE, crash).is_err());
    table.put(redis, "1", b"new").unwrap();
    assert_eq!(table.worker("second", HOUR).work(redis, AT_ONCE, &mut store), Ok(1));
    assert_eq!(table.worker("heir", AT_ONCE).work(redis, AT_ONCE, &mut store), Ok(1));
    assert_eq!((&naive[..], &database.0["1"].value[..]), (&b"old"[..], &b"new"[..]));
}

#[test]
fn a_job_goes_to_one_worker_and_not_before_its_time() {
    let (server, a) = &mut start();
    let b = &mut connect(server);
    run::<()>(a, "ZADD naive 0 job");
    let seen = [&mut *a, &mut *b].map(|it| run::<Vec<String>>(it, "ZRANGE naive -inf 0 BYSCORE"));
    assert_eq!(seen, [["job"], ["job"]], "both look before either removes it");

    let queue = DelayQueue::new("mail");
    queue.schedule(a, b"later", HOUR).unwrap();
    let id = queue.schedule(a, b"now", AT_ONCE).unwrap();
    assert_eq!(queue.take(a, HOUR), Ok(Some(Job { id, payload: b"now".into(), attempt: 1 })));
    assert_eq!(queue.take(b, HOUR), Ok(None));
}

#[test]
fn a_job_comes_back_until_it_is_finished() {
    let (_server, redis) = &mut start();
    run::<()>(redis, "ZADD naive 0 job");
    run::<()>(redis, "ZPOPMIN naive");
    assert!(!run::<bool>(redis, "EXISTS naive"), "it dies with its worker");

    let queue = DelayQueue::new("mail");
    let id = queue.schedule(redis, b"job", AT_ONCE).unwrap();
    for attempt in 1..=2 {
        assert_eq!(queue.take(redis, AT_ONCE).unwrap().unwrap().attempt, attempt);
    }
    queue.finish(redis, &id).unwrap();
    assert_eq!((queue.take(redis, AT_ONCE), run(redis, "DBSIZE")), (Ok(None), 0));
}
