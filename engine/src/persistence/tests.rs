//! Saving and loading through commands, on a simulated disk.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use persist::disk::{Fault, SimulatedDisk};
use resp_proto::Frame;

use super::{LoadOptions, StartError};
use crate::settings::{Setting, Settings};
use crate::{CommandTable, Engine, Host, Next, Peer, Session};

const FILE: &str = "dump.rdb";

/// A host whose clock moves when told, and that is willing to stop.
struct Machine(Mutex<Duration>);

impl Host for Machine {
    fn now(&self) -> Duration {
        *self.0.lock()
    }

    fn used_memory(&self) -> usize {
        0
    }

    fn shut_down(&self) -> bool {
        true
    }
}

struct Server {
    engine: Arc<Engine>,
    machine: Arc<Machine>,
    session: Session,
}

impl Server {
    fn unattached(given: &[(&str, &str)]) -> Self {
        let mut settings = Settings::default();
        let usual = [("threads", "2"), ("enable-debug-command", "yes"), ("appendonly", "no")];
        for (name, value) in usual.iter().chain(given) {
            settings.set(Setting::find(name.as_bytes()).unwrap(), value.as_bytes()).unwrap();
        }
        (settings.appendonly, settings.is_appendonly_stated) = (false, true);
        let machine = Arc::new(Machine(Duration::from_secs(1_700_000_000).into()));
        let engine = Engine::with_host(settings, CommandTable::built_in(), machine.clone());
        Self { session: engine.connect(Peer::in_process()).unwrap(), engine, machine }
    }

    fn try_on(disk: &SimulatedDisk, given: &[(&str, &str)]) -> Result<Self, StartError> {
        let server = Self::unattached(given);
        server.engine.attach_disk(Arc::new(disk.clone()))?.run().map(|()| server)
    }

    fn on(disk: &SimulatedDisk) -> Self {
        Self::try_on(disk, &[]).unwrap()
    }

    /// The reply to the last of some commands, which `; ` separates.
    fn call(&mut self, commands: &str) -> String {
        let call = |command: &str| self.session.call(&command.split(' ').collect::<Vec<_>>());
        match commands.split("; ").map(call).fold(None, |_, reply| reply) {
            Some(Frame::Status(text) | Frame::Error(text) | Frame::Bulk(text)) => {
                String::from_utf8_lossy(&text).into()
            }
            Some(Frame::Int(number)) => number.to_string(),
            Some(other) => format!("{other:?}"),
            None => "(closed)".into(),
        }
    }

    fn info(&mut self, field: &str) -> String {
        let info = self.call("INFO persistence");
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap().into()
    }

    fn await_save(&self) {
        while self.engine.persistence.saves.current().is_some() {
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn pass(&self, seconds: u64) {
        *self.machine.0.lock() += Duration::from_secs(seconds);
        self.engine.tick();
        self.await_save();
    }
}

const EVERY_TYPE: &str = "SET text v PX 5000; RPUSH list a b; SADD set a; SADD numbers 1 2; \
    HSET hash f v; ZADD board 1.5 a; XADD log 1-1 f v; XGROUP CREATE log g 0; BF.ADD seen a; \
    SELECT 9; SET text other; SELECT 0";

#[test]
fn every_type_comes_back_and_what_has_expired_since_does_not() {
    let disk = SimulatedDisk::new();
    let mut server = Server::on(&disk);
    server.call(EVERY_TYPE);
    for member in 0..5000 {
        server.call(&format!(
            "ZADD huge {} m{member}; HSET wide f{member} {member:0300}",
            member % 7
        ));
    }
    let digest = server.call("DEBUG DIGEST");
    assert_eq!(server.call("SAVE"), "OK");
    assert_eq!(Server::on(&disk.after_power_loss(0)).call("DEBUG DIGEST"), digest);
    assert_eq!(server.call("DEBUG RELOAD; DEBUG DIGEST"), digest);

    server.pass(6);
    assert_eq!(server.call("DEBUG RELOAD NOSAVE; DBSIZE"), "9");
    assert_eq!(server.info("rdb_last_load_keys_expired"), "1");
    assert_eq!(server.info("rdb_last_load_keys_loaded"), "10");
}

#[test]
fn function_libraries_come_back() {
    let disk = SimulatedDisk::new();
    let mut server = Server::on(&disk);
    let code = "#!lua name=lib\nredis.register_function('seven', function() return 7 end)";
    server.session.call(&["FUNCTION", "LOAD", code]);
    assert_eq!(server.call("DEBUG RELOAD"), "OK");
    assert_eq!(server.call("FCALL seven 0"), "7");
    assert_eq!(Server::on(&disk.after_kill()).call("FCALL seven 0"), "7");
}

#[test]
fn a_file_has_the_oldest_version_that_holds_the_data() {
    for (commands, version) in [
        ("PING", "0011"),
        ("HPEXPIRE hash 9000 FIELDS 1 f", "0012"),
        ("XADD log IDMP producer token * f v", "0013"),
        ("XIDMPRECORD log producer token 1-1", "0013"),
        ("XCFGSET log IDMP-MAXSIZE 5", "0013"),
        ("CONFIG SET stream-idmp-maxsize 5; DEL log; XGROUP CREATE log g 0 MKSTREAM", "0013"),
        ("XNACK log g FAIL IDS 1 1-1 FORCE", "0014"),
    ] {
        let disk = SimulatedDisk::new();
        let mut server = Server::on(&disk);
        let version_on = |disk: &SimulatedDisk| disk.get(FILE).unwrap()[5..9].to_vec();
        for commands in [&format!("{EVERY_TYPE}; {commands}; SAVE"), "SAVE"] {
            assert_eq!(server.call(commands), "OK");
            assert_eq!(version_on(&disk), version.as_bytes(), "{commands}");
        }
        let later = disk.after_kill();
        assert_eq!(Server::on(&later).call("SAVE"), "OK", "{commands}");
        assert_eq!(version_on(&later), version.as_bytes(), "{commands}");
        server.call("DEL log hash; SAVE; SAVE");
        assert_eq!(version_on(&disk), b"0011");
    }
}

#[test]
fn a_fault_at_any_step_of_a_save_leaves_one_whole_file_and_no_false_ok() {
    let prepared = || {
        let disk = SimulatedDisk::new();
        let mut server = Server::try_on(&disk, &[("rdbcompression", "no")]).unwrap();
        server.call("SET age old; SAVE; SET age new; SETRANGE long 600000 x");
        (disk, server)
    };
    let (disk, mut server) = prepared();
    let first = disk.steps();
    server.call("SAVE");
    for step in first..disk.steps() {
        for fault in [Fault::Error, Fault::ShortWrite, Fault::Full, Fault::Crash] {
            let (disk, mut server) = prepared();
            disk.fail_at(step, fault);
            let is_saved = server.call("SAVE") == "OK";
            assert_eq!(server.info("rdb_changes_since_last_save") == "0", is_saved);
            for after in (0..4).map(|seed| disk.after_power_loss(seed)).chain([disk.after_kill()]) {
                let age = Server::on(&after).call("GET age");
                assert!(age == "new" || (age == "old" && !is_saved), "{fault:?} at step {step}");
            }
            disk.heal();
            assert_eq!(server.call("SAVE"), "OK");
            assert_eq!(disk.files().len(), 1);
            assert_eq!(Server::on(&disk.after_power_loss(0)).call("GET age"), "new");
        }
    }
}

#[test]
fn the_rules_save_when_both_time_and_changes_suffice() {
    let disk = SimulatedDisk::new();
    let mut server = Server::try_on(&disk, &[("save", "100 1 10 3")]).unwrap();
    server.call("SET a 1; SET b 1");
    server.pass(50);
    assert_eq!((disk.get(FILE), server.call("LASTSAVE")), (None, "1700000000".into()));
    server.call("SET c 1");
    server.pass(1);
    assert_eq!(server.call("LASTSAVE"), "1700000051");
    assert_eq!(server.info("rdb_changes_since_last_save"), "0");
    server.pass(1000);
    assert_eq!(server.info("rdb_saves"), "1");
}

#[test]
fn changes_are_counted_by_element() {
    let mut server = Server::unattached(&[]);
    for (command, total) in [
        ("RPUSH list a b c d", 4),
        ("LPOP list 2", 6),
        ("LMOVE list other LEFT LEFT", 7),
        ("LTRIM list 1 0", 8),
        ("SADD set a b b", 10),
        ("SREM set a b c", 12),
        ("HSET hash f v g w", 14),
        ("HDEL hash f g", 16),
        ("ZADD board 1 a 2 b", 18),
        ("ZPOPMIN board 5", 20),
    ] {
        server.call(command);
        assert_eq!(server.info("rdb_changes_since_last_save"), total.to_string(), "{command}");
    }
}

#[test]
fn a_failed_background_save_stops_writes_until_one_succeeds() {
    let disk = SimulatedDisk::new();
    let mut server = Server::try_on(&disk, &[("save", "1 1")]).unwrap();
    disk.fail_next(Fault::Full);
    server.call("SET k 1");
    server.pass(1);
    assert_eq!(server.info("rdb_last_bgsave_status"), "err");
    assert!(["SET k 2", "PING"].iter().all(|it| server.call(it).starts_with("MISCONF ")));
    assert_eq!(server.call("GET k"), "1");
    assert_eq!(server.call("CONFIG SET stop-writes-on-bgsave-error no; SET k 2"), "OK");
    server.call("CONFIG SET stop-writes-on-bgsave-error yes");

    disk.heal();
    server.pass(1);
    assert!(server.call("SET k 3").starts_with("MISCONF "));
    server.pass(5);
    assert_eq!(
        (server.call("SET k 3"), server.info("rdb_last_bgsave_status")),
        ("OK".into(), "ok".into())
    );
}

#[test]
fn a_background_save_shows_the_instant_of_its_command_and_flushall_replaces_it() {
    let disk = SimulatedDisk::new();
    let mut server = Server::on(&disk);
    assert_eq!(server.call("SET k before; BGSAVE"), "Background saving started");
    server.call("SET k after");
    server.await_save();
    assert_eq!(Server::on(&disk.after_kill()).call("GET k"), "before");
    assert_eq!(server.info("rdb_changes_since_last_save"), "1");

    server.call("DEBUG POPULATE 2000; CONFIG SET rdb-key-save-delay 20000; BGSAVE");
    for command in ["SAVE", "BGSAVE", "BGSAVE SCHEDULE"] {
        assert_eq!(server.call(command), "ERR Background save already in progress");
    }
    assert_eq!(server.info("rdb_bgsave_in_progress"), "1");
    assert_eq!(server.call("FLUSHALL"), "OK");
    assert_eq!(server.info("rdb_last_bgsave_status"), "ok");
    assert_eq!(Server::on(&disk.after_kill()).call("DBSIZE"), "0");
}

#[test]
fn a_save_waits_its_turn_behind_another_snapshot() {
    let disk = SimulatedDisk::new();
    let mut server = Server::on(&disk);
    let engine = server.engine.clone();
    let turn = engine.ask_for_snapshot();
    let (image, ()) = turn.start(&engine, || ());
    assert!(server.call("BGSAVE").starts_with("ERR Another child process is active"));
    assert_eq!(server.call("BGSAVE now"), "ERR syntax error");
    assert_eq!(server.call("BGSAVE SCHEDULE"), "Background saving scheduled");
    assert_eq!((server.call("SET k v"), disk.get(FILE)), ("OK".into(), None));
    drop(image);
    server.await_save();
    assert_eq!(Server::on(&disk.after_kill()).call("GET k"), "v");
}

#[test]
fn shutdown_saves_as_asked_and_stops_only_if_nothing_is_lost_unasked() {
    for (rules, options, is_broken, stops, saves) in [
        ("60 1", "", false, true, true),
        ("60 1", " NOSAVE", false, true, false),
        ("", "", false, true, false),
        ("", " SAVE", false, true, true),
        ("60 1", "", true, false, false),
        ("60 1", " FORCE", true, true, false),
    ] {
        let disk = SimulatedDisk::new();
        let mut server = Server::try_on(&disk, &[("save", rules)]).unwrap();
        let mut other = server.engine.connect(Peer::in_process()).unwrap();
        server.call("SET k v");
        is_broken.then(|| disk.fail_next(Fault::Full));
        assert_eq!(server.call(&format!("SHUTDOWN{options}")) == "(closed)", stops);
        assert_eq!(other.call(&["SET", "k", "late"]).is_none(), stops);
        assert_eq!(Server::on(&disk.after_power_loss(0)).call("GET k") == "v", saves);
    }
}

#[test]
fn until_the_data_is_loaded_clients_wait_and_nothing_is_saved_over_it() {
    let disk = SimulatedDisk::new();
    Server::on(&disk).call("SET k v; SAVE");
    let (disk, mut server) = (disk.after_kill(), Server::unattached(&[]));
    let _recovery = server.engine.attach_disk(Arc::new(disk.clone())).unwrap();
    for command in ["GET k", "PING", "SAVE", "DEBUG RELOAD"] {
        assert_eq!(server.call(command), "LOADING Redis is loading the dataset in memory");
    }
    assert_eq!(server.info("loading"), "1");
    assert_eq!(server.call("SHUTDOWN SAVE"), "(closed)");
    assert_eq!(Server::on(&disk.after_kill()).call("GET k"), "v");
}

#[test]
fn start_up_stops_at_a_file_that_it_cannot_load_whole_or_that_another_server_writes() {
    let disk = SimulatedDisk::new();
    let mut first = Server::on(&disk);
    first.call("SELECT 9; SET twin1 v; SET twin2 v; SAVE");
    let complaint =
        |disk: &SimulatedDisk, given| Server::try_on(disk, given).err().unwrap().to_string();
    assert!(complaint(&disk, &[]).contains("another server is using"));
    assert!(complaint(&disk.after_kill(), &[("databases", "9")]).contains("in database 9"));

    let (changed, mut file) = (disk.after_kill(), disk.get(FILE).unwrap());
    let at = file.windows(5).position(|it| it == b"twin2").unwrap();
    file[at + 4] = b'1';
    changed.put(FILE, file);
    assert!(complaint(&changed.after_kill(), &[]).contains("checksum"));
    assert!(
        complaint(&changed, &[("rdbchecksum", "no")]).contains("\"twin1\" is in database 9 twice")
    );
}

/// Takes nothing until it is let go.
struct Stalled(mpsc::Receiver<()>, Vec<u8>);

impl Write for Stalled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        _ = self.0.recv();
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn digest_of(file: &[u8]) -> String {
    let mut server = Server::unattached(&[]);
    let loaded = server.engine.read_rdb(file, LoadOptions::default()).unwrap();
    loaded.install(&server.engine).unwrap();
    server.call("DEBUG DIGEST")
}

#[test]
fn a_stalled_snapshot_holds_back_writers_and_no_readers() {
    let mut server = Server::unattached(&[("rdbcompression", "no")]);
    let (digest, engine) =
        (server.call("DEBUG POPULATE 2000 k 1000; DEBUG DIGEST"), server.engine.clone());
    let turn = engine.ask_for_snapshot();
    let (mut image, ()) = turn.start(&engine, || ());
    let (go, wait) = mpsc::channel();
    let mut out = Stalled(wait, Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| image.write_rdb(&mut out, &[]).unwrap());
        let mut writer = engine.connect(Peer::in_process()).unwrap();
        let wait = (0..2000).find_map(|key| {
            match writer.serve(format!("DEL k:{key}\r\n").as_bytes()).next {
                Next::Wait(wait) => Some(wait),
                _ => None,
            }
        });
        assert_eq!(server.call("STRLEN k:1999"), "1000");
        drop(go);
        wait.expect("the writer was held back").block();
    });
    assert_eq!(digest_of(&out.1), digest);
}

#[test]
fn a_file_that_is_written_among_transfers_swaps_and_flushes_shows_one_instant() {
    let (server, is_over) = (Server::unattached(&[]), AtomicBool::new(false));
    let work = |seed| {
        let mut session = server.engine.connect(Peer::in_process()).unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        while !is_over.load(Ordering::Relaxed) {
            let (from, to) = (rng.u32(..3000), rng.u32(..3000));
            let commands = match rng.u32(..1000) {
                0 => "FLUSHALL ASYNC".into(),
                1..10 => "SWAPDB 0 1".into(),
                _ => format!("MULTI; DECR {from}; INCR {to}; EXEC"),
            };
            commands
                .split("; ")
                .for_each(|it| drop(session.call(&it.split(' ').collect::<Vec<_>>())));
        }
    };
    let files: Vec<Vec<u8>> = thread::scope(|scope| {
        (0..2).for_each(|seed| drop(scope.spawn(move || work(seed))));
        let write = |_| {
            thread::sleep(Duration::from_millis(10));
            let (turn, mut file) = (server.engine.ask_for_snapshot(), Vec::new());
            _ = turn.start(&server.engine, || ()).0.write_rdb(&mut file, &[]);
            file
        };
        let files = (0..15).map(write).collect();
        is_over.store(true, Ordering::Relaxed);
        files
    });
    for file in files {
        let mut sums = [0; 2];
        for part in persist::rdb::Reader::new(&file[..], Default::default()).unwrap() {
            let persist::rdb::Part::Keys(batch) = part.unwrap() else { continue };
            for record in batch.into_iter().map(Result::unwrap) {
                sums[record.db as usize] +=
                    resp_proto::parse_int(&record.entry.string().unwrap()).unwrap();
            }
        }
        assert_eq!(sums, [0; 2]);
    }
}
