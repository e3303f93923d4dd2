//! Which files are loaded at start-up, and how commands are replayed.

use super::*;

/// A disk with an AOF of these bytes.
fn holding(increment: impl Into<Vec<u8>>) -> SimulatedDisk {
    let disk = SimulatedDisk::new();
    disk.put(
        "appendonlydir/appendonly.aof.manifest",
        "file appendonly.aof.1.incr.aof seq 1 type i",
    );
    disk.put(INCREMENT, increment);
    disk
}

/// Why start-up stops, which it must do without changing a file.
#[track_caller]
fn refusal(disk: &SimulatedDisk, settings: &str) -> String {
    let before = disk.files();
    let error = Server::try_start(disk, settings).err().expect("start-up stops");
    assert_eq!(disk.files(), before);
    error
}

fn rdb_of(command: &str) -> Vec<u8> {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "appendonly no");
    server.ask(command);
    assert_eq!(server.ask("SAVE"), "OK");
    disk.get("dump.rdb").unwrap()
}

#[test]
fn nothing_expires_until_all_has_been_replayed() {
    let disk = holding(resp(
        "SET a 1 PXAT 5; INCR a; PERSIST a; RPUSH b x; PEXPIREAT b 5; RPUSH b y; RENAME b c; \
         PERSIST c; HSETEX h PXAT 5 FIELDS 2 f 1 g 1; HINCRBY h f 1; HPEXPIREAT h 6 FIELDS 1 f; \
         HPERSIST h FIELDS 1 f; SET gone 1 PXAT 5; INCR gone; SET old v EX 100",
    ));
    let mut server = Server::start(&disk, "");
    let replies = ["MGET a gone", "LRANGE c 0 -1", "HGETALL h", "TTL old"].map(|it| server.ask(it));
    assert_eq!(replies, ["2 nil", "x y", "f 2", "100"]);
}

#[test]
fn a_write_is_replayed_even_if_it_is_for_administrators() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "");
    assert_eq!([server.ask("PFADD k a"), server.ask("PFDEBUG TODENSE k")], ["1", "1"]);
    assert_eq!(Server::start(&disk.after_kill(), "").ask("PFDEBUG ENCODING k"), "dense");
}

#[test]
fn the_quirks_of_other_servers_journals_are_replayed_as_they_meant() {
    let disk = holding(resp(
        "XADD x IDMP p i 5-0 f v; XADD x IDMP p i * f v; XADD x IDMPAUTO q * f v; \
         HSETEX h PXAT 9000000000000000000 FIELDS 1 f v; HSET h g v; \
         HPEXPIREAT h 9000000000000000000 FIELDS 1 g",
    ));
    let mut server = Server::start(&disk, "");
    assert_eq!(server.ask("XLEN x"), "1");
    assert_eq!(server.ask("HPEXPIRETIME h FIELDS 2 f g"), "70368744177663 70368744177663");
}

#[test]
fn a_stream_can_be_saved_after_the_replay_of_a_repeat_that_it_has_forgotten() {
    let disk = holding(resp("XADD x 1-0 f v; XADD x IDMPAUTO q * f v"));
    assert_eq!(Server::start(&disk, "").ask("SAVE"), "OK");
}

#[test]
fn nothing_in_the_base_expires_before_the_commands_that_follow_it() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "");
    server.clock.ms.store(START_MS - 9000, Ordering::Relaxed);
    for command in ["SET k 1 PX 100", "HSETEX h PX 100 FIELDS 1 f 1", "BGREWRITEAOF"] {
        server.ask(command);
    }
    server.await_rewrite();
    assert_eq!([server.ask("PERSIST k"), server.ask("HPERSIST h FIELDS 1 f")], ["1", "1"]);
    let mut server = Server::start(&disk.after_kill(), "");
    assert_eq!([server.ask("GET k"), server.ask("HGET h f")], ["1", "1"]);
}

#[test]
fn what_was_accepted_once_is_replayed_whatever_the_settings_are_now() {
    let disk = holding(resp(
        "SETRANGE s 2000000 x; CF.RESERVE cf 4 BUCKETSIZE 1; CF.INSERT cf CAPACITY 4 ITEMS a; \
         XADD x IDMP p i 1700000000000-1 f v; XADD x IDMP p i 1700000000000-2 f v; \
         XADD x MAXLEN = 2 LIMIT 1 1700000000000-3 f v; XIDMPRECORD x p i 1700000000000-3; \
         BLPOP nothing 0",
    ));
    let limits = "maxmemory 1 proto-max-bulk-len 1mb cf-max-expansions 1 cf-bucket-size 8";
    let mut server = Server::start(&disk, limits);
    let replies = ["STRLEN s", "CF.EXISTS cf a", "XLEN x"].map(|it| server.ask(it));
    assert_eq!(replies, ["2000001", "1", "2"]);
    server.ask("CONFIG SET maxmemory 0");
    assert_eq!(server.ask("XADD x IDMP p i * f v"), "1700000000000-3");
}

#[test]
fn a_command_that_fails_stops_start_up_unless_it_may_be_skipped() {
    for command in ["LPUSH a x", "NOVEL a", "GET", "SHUTDOWN"] {
        let disk = holding(resp(&format!("SET a 1; {command}; SET b 2")));
        let error = refusal(&disk, "");
        assert!(error.contains(INCREMENT) && error.contains("offset 27 fails"), "{error}");
        assert_eq!(Server::start(&disk, "aof-skip-failed-commands yes").ask("MGET a b"), "1 2");
    }
    let error = refusal(&holding(resp("SELECT 16")), "aof-skip-failed-commands yes");
    assert!(error.contains("`databases`"), "{error}");
}

#[test]
fn a_cut_tail_is_set_aside_and_other_damage_stops_start_up() {
    let (whole, tail) = (resp("SET a 1"), [resp("MULTI; INCR a"), vec![0; 99]].concat());
    let disk = holding([&whole[..], &tail].concat());
    assert!(refusal(&disk, "aof-load-truncated no").contains("cut short at offset 27"));
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET a"), "1");
    let mut server = Server::start(&disk, "");
    assert_eq!(server.ask("INCRBY a 5"), "6");
    assert_eq!(disk.get(format!("{INCREMENT}.tail-1")), Some(tail));
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET a"), "6");

    let disk = holding([&whole[..], b"junk", &whole].concat());
    assert!(refusal(&disk, "aof-load-corrupt-tail-max-size 30").contains("damaged at offset 27"));
    Server::start(&disk, "aof-load-corrupt-tail-max-size 31");

    let disk = holding(&whole[..20]);
    disk.put("appendonlydir/appendonly.aof.manifest", "file a seq 1 type i\nfile b seq 2 type i\n");
    disk.put("appendonlydir/a", &whole[..20]);
    disk.put("appendonlydir/b", whole);
    assert!(refusal(&disk, "").contains("a later file follows"));
}

#[test]
fn an_old_single_file_may_start_with_an_rdb_and_is_moved_into_the_folder() {
    let disk = SimulatedDisk::new();
    disk.put("appendonly.aof", [rdb_of("SET n 1"), resp("INCR n")].concat());
    assert_eq!(Server::start(&disk, "").ask("INCR n"), "3");
    assert_eq!(disk.get("appendonly.aof"), None);
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET n"), "3");
}

#[test]
fn an_rdb_alone_is_loaded_and_the_aof_wins_from_then_on() {
    let disk = SimulatedDisk::new();
    disk.put("dump.rdb", rdb_of("SET n 1"));
    assert_eq!(Server::start(&disk, "").ask("INCR n"), "2");
    let disk = disk.after_kill();
    let mut server = Server::start(&disk, "");
    assert_eq!(["INCR n", "SAVE", "INCR n"].map(|it| server.ask(it)), ["3", "OK", "4"]);
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET n"), "4");
}

#[test]
fn an_rdb_that_the_aof_does_not_supersede_stops_start_up() {
    let disk = SimulatedDisk::new();
    let mut server = Server::start(&disk, "");
    server.ask("SAVE");
    let backup = disk.get("dump.rdb").unwrap();
    for command in ["SET k v", "SAVE"] {
        server.ask(command);
    }
    let restored = disk.after_kill();
    restored.put("dump.rdb", backup);
    assert!(refusal(&restored, "appendonly yes").contains("dump.rdb"));

    for command in ["CONFIG SET appendonly no", "SET k newer", "SAVE"] {
        server.ask(command);
    }
    assert!(refusal(&disk.after_kill(), "").contains("dump.rdb"));
    assert_eq!(Server::start(&disk.after_kill(), "appendonly no").ask("GET k"), "newer");
    server.ask("CONFIG SET appendonly yes");
    server.await_rewrite();
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET k"), "newer");
}

#[test]
fn of_the_two_files_that_redis_left_only_a_stated_setting_chooses() {
    let disk = holding(resp("SET k aof"));
    disk.put("dump.rdb", rdb_of("SET k rdb"));
    assert!(refusal(&disk, "").contains("appendonly yes"));
    assert_eq!(Server::start(&disk.after_kill(), "appendonly no").ask("GET k"), "rdb");
    assert_eq!(Server::start(&disk, "appendonly yes").ask("GET k"), "aof");
    assert_eq!(Server::start(&disk.after_kill(), "").ask("GET k"), "aof");
}

#[test]
fn a_crash_at_any_step_of_a_save_leaves_files_that_load() {
    for step in 0..20 {
        let disk = SimulatedDisk::new();
        let mut server = Server::start(&disk, "appendfsync always");
        for command in ["SAVE", "SET k v"] {
            server.ask(command);
        }
        disk.fail_at(disk.steps() + step, persist::disk::Fault::Crash);
        server.ask("SAVE");
        for seed in 0..4 {
            assert_eq!(Server::start(&disk.after_power_loss(seed), "").ask("GET k"), "v");
        }
    }
}

#[test]
fn two_servers_share_a_folder_only_under_different_names() {
    let disk = SimulatedDisk::new();
    let _first = Server::start(&disk, "");
    assert!(refusal(&disk, "dbfilename b.rdb").contains("another server"));
    let mut second = Server::start(&disk, "dbfilename c.rdb appendonly no");
    assert!(second.ask("CONFIG SET appendonly yes").contains("another server"));
    assert_eq!(second.ask("CONFIG GET appendonly"), "appendonly no");
    Server::start(&disk, "dbfilename d.rdb appendfilename d.aof");
}
