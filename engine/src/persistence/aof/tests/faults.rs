//! A disk that fails, fills or stops at every step of starting, appending and rewriting.

use std::task::{Context, Waker};

use persist::disk::Fault;

use super::*;
use crate::persistence::aof::append::PATIENCE;

/// A client whose every transaction adds the next number to two lists.
struct Writer {
    session: Session,
    /// The transactions that were not refused, and how many of those have their reply.
    accepted: usize,
    acknowledged: usize,
}

impl Writer {
    fn new(server: &Server) -> Self {
        let session = server.engine.connect(Peer::in_process()).unwrap();
        Self { session, accepted: 0, acknowledged: 0 }
    }

    /// Takes the reply to the last transaction, if it may leave. Says whether none is held.
    fn collect(&mut self) -> bool {
        if self.session.poll_held(&mut Context::from_waker(Waker::noop())) > 0 {
            return false;
        }
        let replies = self.session.replies().drain();
        if replies.contains(&b'-') {
            assert!(replies.escape_ascii().to_string().contains("MISCONF"), "{replies:?}");
            self.accepted -= 1;
        }
        self.acknowledged = self.accepted;
        true
    }

    /// Writes, and waits for the reply unless the AOF fails first.
    fn write(&mut self, server: &mut Server) {
        if self.collect() {
            let n = self.accepted;
            let mut input = &resp(&format!("MULTI; RPUSH a {n}; RPUSH b {n}; EXEC"))[..];
            while !input.is_empty() {
                input = &input[self.session.serve(input).consumed..];
            }
            self.accepted += 1;
        }
        server.wait_until(|server| self.collect() || server.shows("aof_last_write_status:err"));
    }

    fn check(&self, disk: &SimulatedDisk, is_synced: bool, case: &str) {
        let seed = disk.steps();
        let after_power_loss = (disk.after_power_loss(seed), usize::from(is_synced));
        for (disk, is_promised) in [(disk.after_kill(), 1), after_power_loss] {
            let mut server = Server::try_start(&disk, "").expect(case);
            let found: usize = server.ask("LLEN a").parse().unwrap();
            assert!(found >= self.acknowledged * is_promised, "{case}: {found} in {disk:?}");
            let all = (0..found).map(|n| n.to_string()).collect::<Vec<_>>().join(" ");
            assert_eq!([server.ask("LRANGE a 0 -1"), server.ask("LRANGE b 0 -1")], [&*all; 2]);
        }
    }
}

/// Gives the number of steps that were open to the fault.
fn live(disk: &SimulatedDisk, policy: &str, case: &str) -> u64 {
    let Ok(mut server) = Server::try_start(disk, &format!("appendfsync {policy}")) else {
        Server::try_start(&disk.after_power_loss(disk.steps()), "").expect(case);
        return 0;
    };
    let mut writer = Writer::new(&server);
    writer.write(&mut server);
    server.ask("BGREWRITEAOF");
    for _ in 0..2 {
        writer.write(&mut server);
    }
    server.wait_until(|server| server.shows("aof_rewrite_in_progress:0"));
    writer.write(&mut server);
    assert_eq!(server.ask("LLEN a"), server.ask("LLEN b"), "{case}: reads go on");
    writer.check(disk, policy == "always", case);

    let steps = disk.steps();
    disk.heal();
    server.wait_until(|server| {
        server.pass(Duration::from_millis(500));
        server.shows("aof_last_write_status:ok")
    });
    server.wait_until(|_| writer.collect());
    let before = writer.acknowledged;
    writer.write(&mut server);
    assert_eq!(writer.acknowledged, before + 1, "{case}: writes resume");
    writer.check(disk, policy == "always", case);
    steps
}

fn fail_every_step(policy: &str) {
    let steps = live(&SimulatedDisk::new(), policy, "no fault");
    assert!(steps > 50);
    for fault in [Fault::Error, Fault::Full, Fault::Crash] {
        for step in 0..steps {
            let disk = SimulatedDisk::new();
            disk.fail_at(step, fault);
            live(&disk, policy, &format!("{fault:?} at step {step}"));
        }
    }
}

#[test]
fn under_everysec_an_acknowledged_write_outlives_the_process() {
    fail_every_step("everysec");
}

#[test]
fn under_always_an_acknowledged_write_outlives_a_power_cut() {
    fail_every_step("always");
}

#[test]
fn clients_that_share_syncs_each_hear_only_of_writes_that_are_synced() {
    let disk = SimulatedDisk::new();
    let server = Server::start(&disk, "appendfsync always");
    // They stop at different times, so the keeper also waits for some that never come.
    let write = |client: usize| {
        let (mut session, key) =
            (server.engine.connect(Peer::in_process()).unwrap(), client.to_string());
        let writes = 20 * client;
        (0..writes).for_each(|_| _ = session.call(&["INCR", &key]).unwrap());
        let mut survivor = Server::start(&disk.after_power_loss(client as u64), "");
        assert_eq!(survivor.ask(&format!("GET {key}")), writes.to_string());
    };
    std::thread::scope(|scope| (1..=6).for_each(|client| _ = scope.spawn(move || write(client))));
}

#[test]
fn on_a_full_disk_reads_go_on_and_no_write_is_acknowledged() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "appendfsync no");
    let [mut writer, mut waiter] =
        [(); 2].map(|()| server.engine.connect(Peer::in_process()).unwrap());
    _ = waiter.serve(b"BLPOP list 0\r\n");
    server.ask("SET due v PX 5");
    disk.fail_next(Fault::Full);
    _ = writer.serve(b"RPUSH list x y\r\n");
    waiter.collect_mail();
    let task = &mut Context::from_waker(Waker::noop());
    server.wait_until(|server| server.shows("aof_last_write_status:err"));
    assert_eq!([writer.poll_held(task), waiter.poll_held(task)], [4, 21]);

    let refusal = "-MISCONF Errors writing to the AOF file: No space left on device";
    assert_eq!(server.ask("SET k v"), refusal);
    assert_eq!(server.ask("LRANGE list 0 -1"), "y");
    server.pass(PATIENCE);
    assert_eq!(server.ask("GET due"), "nil");
    assert!(!writer.wait_while_held() && !waiter.wait_while_held());

    disk.heal();
    server.wait_until(|server| server.ask("SET k v") == "OK");
    let mut server = Server::start(&disk.after_kill(), "");
    assert_eq!([server.ask("LRANGE list 0 -1"), server.ask("MGET k due")], ["y", "v nil"]);
}
