use crate::settings::{MasterAddress, Settings};
use crate::transcript::Rig;
use crate::{Delay, Flag, MasterSession, Peer, Role, Spec};

/// An engine, and the session in which the test plays its master.
struct Replica {
    rig: Rig,
    master: MasterSession,
}

impl Replica {
    /// It is a master through `transcript`, and a replica after it.
    fn after(transcript: &str) -> Self {
        let mut rig = Rig::new(Settings::default());
        rig.check(transcript);
        let master = Some(MasterAddress { host: "there".into(), port: 7 });
        take_role(&rig, Role { master, ..Role::default() });
        Self { master: rig.engine.connect_master(Peer::in_process(), 0), rig }
    }

    /// Gives the database that is then selected, or what went wrong.
    fn apply(&mut self, stream: &str) -> String {
        let commands =
            stream.split("; ").map(|it| Vec::from_iter(it.split(' ').map(str::as_bytes)));
        let commands = Vec::from_iter(commands);
        match self.master.admit(commands.iter().map(Vec::as_slice)) {
            Ok(mut admitted) => {
                admitted.apply().map_or_else(|it| it.to_string(), |it| it.0.to_string())
            }
            Err(Delay::Halted) => "halted".into(),
            Err(Delay::Wait(_)) => panic!("no other thread has the gate"),
        }
    }
}

fn take_role(rig: &Rig, role: Role) {
    rig.engine.alone(|cx| cx.change_role(|| (role, ())));
}

#[test]
fn a_replica_refuses_writes_however_they_come() {
    Replica::after("t> MULTI | +OK\n t> SET k v | +QUEUED").rig.check(
        r##"
        t> EXEC                                 | -EXECABORT Transaction discarded because of: READONLY ...
        a> SET k v                              | -READONLY You can't write against a read only replica.
        a> EVAL "redis.call('del','k')" 0       | -READONLY ... script: ...
        a> EVAL "#!lua\nreturn 1" 0             | -READONLY You can't write against a read only replica.
        a> EVAL "return redis.call('get','k')" 0 | $-1
        a> PUBLISH c m                          | :0
        a> WAIT 0 0                             | -ERR WAIT cannot be used with replica instances. ...
        a> WAITAOF 0 0 0                        | -ERR WAITAOF cannot be used with replica instances. ...
        a> CONFIG GET replicaof                 | *2 $9 replicaof $7 there 7
        a> HELLO                                | ... $4 role $7 replica ...
        a> CLIENT LIST TYPE master              | $... flags=M ...
        "##,
    );
}

#[test]
fn what_is_due_is_hidden_from_readers_and_kept_for_the_master() {
    let many = String::from_iter((0..600).map(|n| format!(" f{n} v")));
    let mut replica = Replica::after(&format!(
        "a> SET k 1 PX 5                    | +OK
         a> HSET small a 1 b 2              | :2
         a> HSET large a 1{many}            | :601
         a> HSET lone a 1                   | :1
         a> HPEXPIRE small 5 FIELDS 1 a     | *1 :1
         a> HPEXPIRE large 5 FIELDS 1 a     | *1 :1
         a> HPEXPIRE lone 5 FIELDS 1 a      | *1 :1"
    ));
    replica.rig.check(
        r"
        clock +6ms
        upkeep
        a> GET k            | $-1
        a> HGETALL small    | *2 $1 b $1 2
        a> HMGET large a f1 | *2 $-1 $1 v
        a> HGET large f2    | $1 v
        a> HVALS large      | *600 ...
        a> HGETALL lone     | *0
        a> DBSIZE           | :4
        ",
    );
    let revive = |key| format!("; HINCRBY {key} a 1; HPERSIST {key} FIELDS 1 a");
    let revivals = ["small", "large", "lone"].map(revive).concat();
    assert_eq!(replica.apply(&format!("INCR k; PERSIST k{revivals}")), "0");
    replica.rig.check(
        r"
        a> GET k        | $1 2
        a> HGET small a | $1 2
        a> HGET large a | $1 2
        a> HGET lone a  | $1 2
        ",
    );
}

#[test]
fn a_writable_replica_replaces_due_keys_and_in_time_removes_its_own() {
    Replica::after("a> CONFIG SET replica-read-only no | +OK").rig.check(
        r"
        a> SET k 5 PX 5 | +OK
        a> SET j 5 PX 5 | +OK
        clock +6ms
        a> INCR k       | :1
        upkeep
        a> DBSIZE       | :2
        clock +60000ms
        upkeep
        a> DBSIZE       | :1
        ",
    );
}

#[test]
fn blocked_clients_are_dismissed_by_a_demotion_and_served_by_the_stream() {
    let mut replica = Replica::after("a> BLPOP q 0 | (blocked)\n w> WAIT 1 0 | (blocked)");
    replica.rig.check(
        r"
        a>                             | -UNBLOCKED force unblock ... (closed)
        w>                             | -UNBLOCKED force unblock ... (closed)
        r> XREAD BLOCK 0 STREAMS s $   | (blocked)
        s> SUBSCRIBE c                 | *3 ...
        ",
    );
    let stream = "MULTI; XADD s 1-1 f v; XADD s 1-2 f v; EXEC; PUBLISH c m; SELECT 3; FLUSHDB";
    assert_eq!(replica.apply(stream), "3");
    replica.rig.check("r> | *1 *2 $1 s *2 ...\n s> | *3 $7 message $1 c $1 m");
}

#[test]
fn the_stream_stops_at_a_failure_and_waits_out_a_pause() {
    let mut replica = Replica::after("");
    assert!(
        replica.apply("SET k v; LPUSH k x; SET j v").starts_with("its LPUSH failed: WRONGTYPE")
    );
    assert!(replica.apply("VADD k").starts_with("its VADD failed: ERR unknown command"));
    assert!(replica.apply("CONFIG SET timeout 1").starts_with("its CONFIG failed"));
    replica.rig.check("a> KEYS * | *1 $1 k\n a> CLIENT PAUSE 10 WRITE | +OK");
    assert_eq!(replica.apply("DEL k"), "halted");
    replica.rig.check("clock +10ms");
    assert_eq!(replica.apply("DEL k"), "0");
}

#[test]
fn a_replica_that_is_cut_off_serves_stale_data_only_if_it_may() {
    let mut replica = Replica::after("");
    replica.rig.engine.note_links(true, false);
    replica.rig.check(
        r##"
        a> GET k                                  | $-1
        a> CONFIG SET replica-serve-stale-data no | +OK
        a> GET k                                  | -MASTERDOWN Link with MASTER is down ...
        a> SET k v                                | -READONLY ...
        a> EVAL "return 1" 0                      | -MASTERDOWN ...
        a> EVAL "#!lua flags=no-writes,allow-stale\nreturn redis.call('echo','e')" 0 | $1 e
        a> EVAL "#!lua flags=no-writes,allow-stale\nreturn redis.call('get','k')" 0  | -ERR Can not execute the command on a stale replica ...
        "##,
    );
}

#[test]
fn a_master_refuses_writes_without_its_replicas_and_holds_them_through_a_failover() {
    let mut rig = Rig::new(Settings::default());
    rig.engine.note_links(false, true);
    rig.check("a> SET k v | -NOREPLICAS Not enough good replicas to write.\n a> GET k | $-1");
    rig.engine.note_links(false, false);
    take_role(&rig, Role { holds_writes: true, ..Role::default() });
    rig.check(
        r"
        a> SET k v        | (blocked)
        b> CLIENT UNPAUSE | +OK
        clock +5000ms
        a>                | (blocked)
        b> GET k          | $-1
        ",
    );
    take_role(&rig, Role::default());
    rig.check("a> | +OK");
}

#[test]
fn a_failover_holds_a_move_of_slots_and_a_clients_pause_does_not() {
    let step = Spec::new("step", |_, _, out| {
        out.ok();
        Ok(())
    });
    let mut rig = Rig::with_command(step.arity(1).flags(&[Flag::MovesSlots]));
    rig.check("a> CLIENT PAUSE 5000 WRITE | +OK\n a> STEP | +OK\n a> CLIENT UNPAUSE | +OK");
    take_role(&rig, Role { holds_writes: true, ..Role::default() });
    rig.check("a> STEP | (blocked)");
    take_role(&rig, Role::default());
    rig.check("a> | +OK");
}

#[test]
fn a_message_reaches_replicas_unless_a_script_says_otherwise() {
    crate::transcript::check(
        r#"
        a> PUBLISH c m | :0
        a> EVAL "redis.set_repl(redis.REPL_AOF) redis.call('publish','c','n')" 0 | $-1
        journal        | SELECT 0; PUBLISH c m
        "#,
    );
}
