use std::time::{Duration, Instant};

use recipes::lock::{Lock, fenced_write};
use recipes::redlock::Redlock;
use redis::Client;
use server_bin::Server;

use crate::{HOUR, connect, expire, run, start};

const KEY: &str = "lock:{job}";

#[test]
fn a_late_holder_neither_frees_nor_renews_its_successors_lock() {
    let (_server, redis) = &mut start();
    assert!(run::<bool>(redis, "SET naive a NX EX 3600"));
    expire(redis, "naive");
    assert!(run::<bool>(redis, "SET naive b NX EX 3600"));
    run::<()>(redis, "DEL naive");
    assert!(run::<bool>(redis, "SET naive c NX EX 3600"), "both b and c hold it");

    let [mut a, mut b, mut c] = [(); 3].map(|()| Lock::new("job", HOUR));
    assert_eq!(a.try_acquire(redis), Ok(Some(1)));
    expire(redis, KEY);
    assert_eq!(b.try_acquire(redis), Ok(Some(2)));
    assert_eq!((a.renew(redis), a.release(redis)), (Ok(false), Ok(false)));
    assert_eq!(c.try_acquire(redis), Ok(None));
    assert_eq!((b.release(redis), c.try_acquire(redis)), (Ok(true), Ok(Some(3))));
}

#[test]
fn renewing_gives_a_whole_lease_again() {
    let (_server, redis) = &mut start();
    let mut lock = Lock::new("job", HOUR);
    lock.try_acquire(redis).unwrap();
    run::<()>(redis, &format!("EXPIRE {KEY} 600"));
    assert_eq!(lock.renew(redis), Ok(true));
    assert!(run::<u64>(redis, &format!("TTL {KEY}")) > 3000);
}

#[test]
fn a_holder_can_enter_again_unless_it_has_lost_the_lock_meanwhile() {
    let (_server, redis) = &mut start();
    assert!(run::<bool>(redis, "SET naive a NX EX 3600"));
    assert!(!run::<bool>(redis, "SET naive a NX EX 3600"), "a waits for itself");

    let [mut a, mut b] = [(); 2].map(|()| Lock::new("job", HOUR));
    assert_eq!((a.try_acquire(redis), a.try_acquire(redis)), (Ok(Some(1)), Ok(Some(1))));
    assert_eq!((a.release(redis), b.try_acquire(redis)), (Ok(true), Ok(None)));
    assert_eq!((a.release(redis), b.try_acquire(redis)), (Ok(true), Ok(Some(2))));
    expire(redis, KEY);
    assert_eq!((b.try_acquire(redis), b.release(redis)), (Ok(None), Ok(false)));
    assert_eq!(b.try_acquire(redis), Ok(Some(3)));
}

#[test]
fn a_fence_refuses_the_write_of_a_holder_that_stalled() {
    let (_server, redis) = &mut start();
    let [mut a, mut b] = [(); 2].map(|()| Lock::new("job", HOUR));
    let old = a.try_acquire(redis).unwrap().unwrap();
    assert_eq!(a.renew(redis), Ok(true), "checking just before the write does not help");
    expire(redis, KEY);
    let new = b.try_acquire(redis).unwrap().unwrap();
    for (fence, value) in [(new, "new"), (old, "stale")] {
        run::<()>(redis, &format!("SET naive {value}"));
        assert_eq!(fenced_write(redis, "fenced", fence, value), Ok(fence == new));
    }
    assert_eq!(run::<String>(redis, "GET naive"), "stale");
    assert_eq!(run::<String>(redis, "HGET fenced value"), "new");
}

fn five_masters() -> ([Server; 5], [Redlock; 2]) {
    let masters = [(); 5].map(|()| Server::start("threads 1").unwrap());
    let clients = masters.each_ref().map(|master| Client::open(master.url()).unwrap());
    (masters, [(); 2].map(|()| Redlock::new(clients.clone(), Duration::from_secs(60))))
}

#[test]
fn redlock_outlasts_two_masters_that_forget_and_one_master_does_not() {
    let (masters, [mut a, mut b]) = five_masters();
    let naive = &mut connect(&masters[0]);
    assert!(run::<bool>(naive, "SET naive a NX EX 3600"));
    let grant = a.try_acquire("job", HOUR).unwrap();
    assert!(grant.valid_until < Instant::now() + HOUR * 99 / 100);

    masters[..2].iter().for_each(|master| run(&mut connect(master), "FLUSHALL"));
    assert!(run::<bool>(naive, "SET naive b NX EX 3600"), "both a and b hold it");
    assert!(b.try_acquire("job", HOUR).is_none());
    assert!(!run::<bool>(naive, "EXISTS redlock:job"), "a failed try leaves nothing");
    let grant = a.renew(grant, HOUR).unwrap();
    a.release(grant);
    assert!(b.try_acquire("job", HOUR).is_some());
}

#[test]
fn redlock_needs_a_majority_and_time_left() {
    let (masters, [mut a, _]) = five_masters();
    assert!(a.try_acquire("job", Duration::from_millis(2)).is_none());
    // A server that refuses stands in for one that is down, whose port another test could take.
    let refuse = |master| run::<()>(&mut connect(master), "ACL SETUSER default -@write");
    masters[..2].iter().for_each(refuse);
    let grant = a.try_acquire("job", HOUR).unwrap();
    refuse(&masters[2]);
    assert!(a.renew(grant, HOUR).is_none());
    assert!(a.try_acquire("other", HOUR).is_none());
}
