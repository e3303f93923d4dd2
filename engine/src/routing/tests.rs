//! The tags `a`, `b` and `c` are in slots 15495, 3300 and 7365.

use resp_proto::key_slot;

use crate::conditions::Condition;
use crate::settings::Settings;
use crate::transcript::Rig;
use crate::{ChannelKind, Route, Routing};

/// A node that has every slot but that of `b`.
fn node(b: Route) -> Rig {
    let mut settings = Settings::default();
    settings.cluster_enabled = true;
    let rig = Rig::new(settings);
    reroute(&rig, b, |_| ());
    rig
}

fn reroute(rig: &Rig, b: Route, change: impl FnOnce(&mut Routing)) {
    let addresses = vec!["x:1".into(), "y:2".into()];
    let mut routing = Routing { addresses, is_down: false, ..Routing::default() };
    routing.slots.fill(Route::Mine);
    routing.slots[usize::from(key_slot(b"b"))] = b;
    change(&mut routing);
    rig.engine.alone(|cx| cx.set_routing(routing));
}

#[test]
fn a_command_or_a_transaction_keeps_to_one_slot_of_this_node() {
    node(Route::At(1)).check(
        r"
        a> MSET {a}1 v {a}2 v | +OK
        a> GET b              | -MOVED 3300 y:2
        a> MGET a c           | -CROSSSLOT Keys in request don't hash to the same slot
        a> SPUBLISH b hello   | -MOVED 3300 y:2
        a> PUBLISH b hello    | :0
        a> MULTI              | +OK
        a> SET a v            | +QUEUED
        a> SET c v            | +QUEUED
        a> EXEC               | -CROSSSLOT Keys in request don't hash to the same slot
        a> MULTI              | +OK
        a> SET b v            | -MOVED 3300 y:2
        a> EXEC               | -EXECABORT Transaction discarded because of previous errors.
        a> WATCH c            | +OK
        a> MULTI              | +OK
        a> SET a v            | +QUEUED
        a> EXEC               | *1 +OK
        a> DBSIZE             | :3
        ",
    );
}

#[test]
fn a_transaction_is_redirected_if_its_slot_moves_before_exec() {
    let mut rig = node(Route::Mine);
    rig.check("a> MULTI | +OK \n a> SET b v | +QUEUED");
    reroute(&rig, Route::At(0), |_| ());
    rig.check("a> EXEC | -MOVED 3300 x:1 \n a> EXEC | -ERR EXEC without MULTI \n a> DBSIZE | :0");
}

#[test]
fn a_master_that_may_lack_keys_does_not_say_that_they_have_moved() {
    for condition in [Condition::Loading, Condition::Fenced, Condition::TakingOver] {
        let mut rig = node(Route::MigratingTo(1));
        rig.engine.conditions.set(condition, true);
        rig.check("a> SET b v | -LOADING This master cannot tell yet whether the keys have moved");
        rig.engine.conditions.set(condition, false);
        rig.check("a> SET b v | -ASK 3300 y:2");
    }
}

#[test]
fn a_migrating_slot_serves_the_keys_that_it_still_has() {
    let mut rig = node(Route::Mine);
    rig.check("a> SET b v | +OK \n a> SET {b}due v PX 5 | +OK \n clock +6ms");
    reroute(&rig, Route::MigratingTo(1), |_| ());
    rig.check(
        r"
        a> GET b            | $1 v
        a> GET {b}due       | -ASK 3300 y:2
        a> MGET {b}1 {b}2   | -ASK 3300 y:2
        a> MGET b {b}1      | -TRYAGAIN Multiple keys request during rehashing of slot
        a> SPUBLISH {b}1 hi | :0
        ",
    );
}

#[test]
fn asking_opens_an_importing_slot_for_one_command_or_transaction() {
    node(Route::Importing(0)).check(
        r"
        a> SET b v      | -MOVED 3300 x:1
        a> ASKING       | +OK
        a> SET b v      | +OK
        a> GET b        | -MOVED 3300 x:1
        a> ASKING       | +OK
        a> MGET b {b}1  | -TRYAGAIN Multiple keys request during rehashing of slot
        a> ASKING       | +OK
        a> MULTI        | +OK
        a> GET b        | +QUEUED
        a> STRLEN b     | +QUEUED
        a> EXEC         | *2 $1 v :1
        a> GET b        | -MOVED 3300 x:1
        a> RESTORE-ASKING b 0 x | -BUSYKEY ...
        ",
    );
}

#[test]
fn a_replica_serves_reads_on_request() {
    node(Route::MyMasters(0)).check(
        r##"
        a> GET b        | -MOVED 3300 x:1
        a> SPUBLISH b v | :0
        a> READONLY     | +OK
        a> CLIENT INFO  | $... flags=r ...
        a> GET b        | $-1
        a> SET b v      | -MOVED 3300 x:1
        a> EVAL "return 1" 1 b         | :1
        a> EVAL "#!lua\nreturn 1" 1 b  | -MOVED 3300 x:1
        a> READWRITE    | +OK
        a> GET b        | -MOVED 3300 x:1
        "##,
    );
}

#[test]
fn a_cluster_that_is_down_serves_what_the_settings_allow() {
    let mut rig = node(Route::Mine);
    reroute(&rig, Route::Unassigned, |routing| routing.is_down = true);
    rig.check(
        r"
        a> GET a        | -CLUSTERDOWN The cluster is down
        a> GET b        | -CLUSTERDOWN Hash slot not served
        a> SPUBLISH a v | :0
        ",
    );
    reroute(&rig, Route::Mine, |routing| {
        (routing.is_down, routing.allows_reads_when_down) = (true, true);
        routing.allows_shard_channels_when_down = false;
    });
    rig.check(
        r"
        a> GET a        | $-1
        a> SET a v      | -CLUSTERDOWN The cluster is down and only accepts read commands
        a> SPUBLISH a v | -CLUSTERDOWN The cluster is down
        ",
    );
}

#[test]
fn a_script_keeps_to_this_node_and_by_its_flags_to_one_slot() {
    node(Route::At(0)).check(
        r##"
        a> EVAL "return 1" 1 b                             | -MOVED 3300 x:1
        a> EVAL "return redis.call('GET','b')" 0           | -ERR Script attempted to access a non local key in a cluster node ...
        a> EVAL "return redis.call('MGET','a','c')" 0      | -ERR Command 'mget' in script attempted to access keys that don't hash to the same slot ...
        a> EVAL "return redis.call('INCR','c')" 1 a        | :1
        a> EVAL "#!lua\nreturn redis.call('INCR','c')" 1 a | -ERR Script attempted to access keys that do not hash to the same slot ...
        a> EVAL "#!lua\nreturn redis.call('INCR','c')" 0   | :2
        a> EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('INCR','c')" 1 a | :3
        a> EVAL "#!lua flags=no-cluster\nreturn 1" 0       | -ERR Can not run script on cluster, 'no-cluster' flag is set.
        "##,
    );
}

#[test]
fn clients_that_wait_on_a_slot_hear_that_it_has_gone() {
    let mut rig = node(Route::Mine);
    rig.check(
        r"
        a> BLPOP b {b}2 0    | (blocked)
        c> BLPOP c 0         | (blocked)
        s> SSUBSCRIBE a      | *3 $10 ssubscribe $1 a :1
        s> SSUBSCRIBE b      | *3 $10 ssubscribe $1 b :2
        t> SSUBSCRIBE b      | *3 $10 ssubscribe $1 b :1
        ",
    );
    reroute(&rig, Route::MigratingTo(1), |_| ());
    rig.engine.deliver(ChannelKind::Shard, b"b", b"hi");
    rig.check("a> | (blocked) \n t> | *3 $8 smessage $1 b $2 hi \n s> | *3 $8 smessage ...");
    reroute(&rig, Route::At(1), |_| ());
    rig.check(
        r"
        a>                 | -MOVED 3300 y:2
        c>                 | (blocked)
        s>                 | *3 $12 sunsubscribe $1 b :1
        s> SUNSUBSCRIBE    | *3 $12 sunsubscribe $1 a :0
        t> GET a           | *3 $12 sunsubscribe $1 b :0 $-1
        ",
    );
    reroute(&rig, Route::At(1), |routing| routing.is_down = true);
    rig.check("c> | -CLUSTERDOWN The cluster is down");
}

#[test]
fn there_is_one_database_and_sort_keeps_to_its_slot() {
    node(Route::Mine).check(
        r"
        a> SELECT 0               | +OK
        a> SELECT 1               | -ERR SELECT is not allowed in cluster mode
        a> MOVE a 1               | -ERR MOVE is not allowed in cluster mode
        a> SWAPDB 0 0             | -ERR SWAPDB is not allowed in cluster mode
        a> COPY a {a}2 DB 1       | -ERR DB index is out of range
        a> SORT a BY w*           | -ERR BY option of SORT denied in Cluster mode ...
        a> SORT a GET w           | -ERR GET option of SORT denied in Cluster mode ...
        a> SORT a BY w GET # GET {a}* | *0
        a> HELLO                  | *14 ... mode $7 cluster ...
        ",
    );
}

#[test]
fn the_keys_of_a_slot_are_counted_listed_and_deleted() {
    let mut rig = node(Route::Mine);
    rig.check("a> SET a v | +OK \n a> SET b v | +OK \n a> WATCH b | +OK \n journal | ...");
    rig.engine.alone(|cx| {
        assert_eq!(cx.slots_with_keys(), [3300, 15495]);
        assert_eq!(
            (cx.keys_in_slot(3300, 9), cx.keys_in_slot(3300, 0)),
            (vec!["b".into()], vec![])
        );
        assert_eq!(cx.delete_keys_in_slot(3300), 1);
        assert_eq!([3300, 15495, u16::MAX].map(|slot| cx.count_keys_in_slot(slot)), [0, 1, 0]);
    });
    rig.check("journal | DEL b \n a> MULTI | +OK \n a> EXEC | *-1 \n a> SCAN 0 | *2 $1 0 *1 $1 a");
}
