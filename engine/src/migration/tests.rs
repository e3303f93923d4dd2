//! The target is a second engine, behind a link that the test can hold up or break.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Stream;
use crate::settings::Settings;
use crate::transcript::Rig;
use crate::{Engine, Host, Next, Peer, Session, Wait};

struct Network {
    clock: Arc<dyn Host>,
    target: Arc<Engine>,
    line: Arc<Line>,
}

#[derive(Default)]
struct Line {
    /// Nothing is sent while the test holds this.
    stall: Mutex<()>,
    /// Reading fails once so many bytes of replies have been read.
    bytes_left: AtomicUsize,
}

struct Link(Session, VecDeque<u8>, Arc<Line>);

impl Host for Network {
    fn now(&self) -> Duration {
        self.clock.now()
    }

    fn connect(
        &self,
        host: &str,
        _: u16,
        _: Duration,
        _: &crate::settings::Settings,
    ) -> io::Result<Box<dyn Stream>> {
        let session = self.target.connect(Peer::in_process()).ok().filter(|_| host == "t");
        let session = session.ok_or(io::ErrorKind::ConnectionRefused)?;
        Ok(Box::new(Link(session, VecDeque::new(), self.line.clone())))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.2.stall.lock());
        let mut rest = bytes;
        while !rest.is_empty() {
            let progress = self.0.serve(rest);
            rest = &rest[progress.consumed..];
            match progress.next {
                Next::Wait(wait) => wait.block(),
                Next::Abort => return Err(io::ErrorKind::BrokenPipe.into()),
                _ => self.1.extend(self.0.replies().drain()),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.2.bytes_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        left.or(Err(io::ErrorKind::TimedOut))?;
        self.1.read(&mut buffer[..1])
    }
}

impl Stream for Link {
    fn set_timeout(&self, _: Duration) -> io::Result<()> {
        Ok(())
    }
}

/// A source, a target at host `t`, and the line between them.
fn pair() -> (Rig, Rig, Arc<Line>) {
    let (target, line) = (Rig::new(Settings::default()), Arc::<Line>::default());
    line.bytes_left.store(usize::MAX, Relaxed);
    let source = Rig::with_host(Settings::default(), |clock, _| {
        Arc::new(Network { clock, target: target.engine.clone(), line: line.clone() })
    });
    (source, target, line)
}

/// A client whose command has had to wait.
struct Waiting(Session, Vec<u8>, Wait);

impl Waiting {
    fn on(rig: &Rig, commands: &str) -> Self {
        let mut session = rig.engine.connect(Peer::in_process()).unwrap();
        let input = format!("{commands}\r\n").into_bytes();
        let progress = session.serve(&input);
        let Next::Wait(wait) = progress.next else { panic!("{commands} did not wait") };
        Self(session, input[progress.consumed..].to_vec(), wait)
    }

    fn finish(self) -> String {
        let Self(mut session, input, mut wait) = self;
        loop {
            wait.block();
            match session.serve(&input).next {
                Next::Wait(next) => wait = next,
                _ => {
                    return String::from_utf8_lossy(&session.replies().drain())
                        .replace("\r\n", " ");
                }
            }
        }
    }
}

#[test]
fn keys_move_with_their_deadlines_and_only_those_that_arrive_are_deleted() {
    let (mut source, mut target, _) = pair();
    target.check("t> SELECT 2 | +OK \n t> SET taken old | +OK");
    source.check(
        r#"
        a> MSET taken new free v copied v           | +OK
        a> SET timed v PX 100                       | +OK
        journal                                     | ...
        a> MIGRATE t 1 missing 2 0                  | +NOKEY
        a> MIGRATE t 1 copied 2 0 COPY              | +OK
        a> MIGRATE t 1 "" 2 0 KEYS timed taken x free | -ERR Target instance replied with error: BUSYKEY Target key name already exists.
        journal                                     | DEL timed free
        a> MULTI                                    | +OK
        a> MIGRATE t 1 taken 2 0 REPLACE            | +QUEUED
        a> EXEC                                     | *1 +OK
        a> KEYS *                                   | *1 $6 copied
        a> INFO stats                               | $... migrate_cached_sockets:1 ...
        clock +10001ms
        upkeep
        a> INFO stats                               | $... migrate_cached_sockets:0 ...
        "#,
    );
    target.check("t> MGET taken free copied | *3 $3 new $1 v $1 v \n t> PTTL timed | :100");
}

#[test]
fn nothing_is_sent_unless_the_target_accepts_the_login_and_the_database() {
    let (mut source, mut target, _) = pair();
    target.check("t> CONFIG SET requirepass KEYS | +OK");
    source.check(
        r#"
        a> SET k v                           | +OK
        a> MIGRATE t 1 k 0 0 AUTH            | -ERR syntax error
        a> MIGRATE t 1 k 0 0 KEYS k          | -ERR When using MIGRATE KEYS option, ...
        a> MIGRATE t 1 k x 0                 | -ERR value is not an integer or out of range
        a> MIGRATE elsewhere 1 k 0 0         | -IOERR error or timeout connecting to the client
        a> MIGRATE t 1 k 0 0                 | -ERR Target instance replied with error: NOAUTH ...
        a> MIGRATE t 1 k 0 0 AUTH wrong      | -ERR Target instance replied with error: WRONGPASS ...
        a> MIGRATE t 1 k 99 0 AUTH KEYS      | -ERR Target instance replied with error: ERR DB index ...
        m> MONITOR                           | +OK
        a> MIGRATE t 1 "" 1 0 AUTH2 default KEYS KEYS auth k | +OK
        m>                                   | +... "AUTH2" "(redacted)" "(redacted)" "KEYS" "auth" "k"
        a> COMMAND GETKEYS MIGRATE t 1 "" 0 0 AUTH KEYS KEYS a | *1 $1 a
        "#,
    );
    target.check("t> DBSIZE | :0 \n t> SELECT 1 | +OK \n t> GET k | $1 v");
}

#[test]
fn a_link_that_breaks_loses_nothing_and_one_that_was_closed_is_replaced() {
    let (mut source, mut target, line) = pair();
    source.check("a> MSET a 1 b 2 c 3 | +OK \n a> MIGRATE t 1 a 0 0 | +OK");
    target.check("t> CLIENT KILL TYPE normal | :1");
    line.bytes_left.store("+OK\r\n+OK\r\n+O".len(), Relaxed);
    source.check(
        r#"
        a> MIGRATE t 1 "" 0 0 KEYS b c | -IOERR error or timeout reading to target instance
        a> MGET b c                    | *2 $-1 $1 3
        a> INCR c                      | :4
        "#,
    );
    target.check("t> MGET a b | *2 $1 1 $1 2");
}

#[test]
fn a_slow_target_holds_up_only_the_writers_of_its_keys() {
    let (mut source, mut target, line) = pair();
    source.check("a> SET k 1 | +OK");
    let stall = line.stall.lock();
    let migration = Waiting::on(&source, "MIGRATE t 1 k 0 0");
    source.check("a> GET k | $1 1 \n a> SET other v | +OK \n a> DBSIZE | :2");
    let writers =
        ["INCR k", "MULTI\r\nINCR k\r\nEXEC", "EVAL \"return redis.call('INCR','k')\" 1 k"]
            .map(|commands| Waiting::on(&source, commands));
    drop(stall);
    assert_eq!(migration.finish(), "+OK ");
    assert_eq!(writers.map(Waiting::finish), [":1 ", "+OK +QUEUED *1 :2 ", ":3 "]);
    target.check("t> GET k | $1 1");
}

#[test]
fn a_key_that_changes_on_its_way_is_sent_again() {
    for (change, arrived) in [
        ("EVAL \"return redis.call('INCR','a')\" 0", "*2 $1 2 $1 1"),
        ("EVAL \"return redis.call('DEL','b')\" 0", "*2 $1 1 $-1"),
        ("FLUSHALL ASYNC", "*2 $-1 $-1"),
    ] {
        let (mut source, mut target, line) = pair();
        source.check("a> MSET a 1 b 1 | +OK");
        let stall = line.stall.lock();
        let migration = Waiting::on(&source, "MIGRATE t 1 \"\" 0 0 KEYS a b");
        source.check(r#"a> EVAL "return redis.call('MIGRATE','t',1,'a',0,0)" 0 | -TRYAGAIN ..."#);
        source.perform(&format!("a> {change}"));
        drop(stall);
        assert_eq!(migration.finish(), "+OK ");
        source.check("a> DBSIZE | :0");
        target.check(&format!("t> MGET a b | {arrived}"));
    }
}

#[test]
fn a_client_that_leaves_its_migration_leaves_the_keys_in_place() {
    let (mut source, _target, line) = pair();
    source.check("a> SET k 1 | +OK");
    let stall = line.stall.lock();
    drop(Waiting::on(&source, "MIGRATE t 1 k 0 0"));
    let writer = Waiting::on(&source, "INCR k");
    drop(stall);
    assert_eq!(writer.finish(), ":2 ");
}

#[test]
fn a_large_key_is_decoded_aside() {
    let (mut source, mut target, _) = pair();
    let fill = "for i=1,20000 do redis.call('SADD','k',redis.sha1hex(i)) end";
    source.check(&format!("a> EVAL \"{fill}\" 0 | $-1 \n a> PEXPIRE k 70 | :1"));
    let digest = source.perform("a> SORT k ALPHA LIMIT 19999 1");
    source.check("a> MIGRATE t 1 k 0 0 | +OK");
    target.check(&format!("t> SORT k ALPHA LIMIT 19999 1 | {digest} \n t> PTTL k | :70"));
}
