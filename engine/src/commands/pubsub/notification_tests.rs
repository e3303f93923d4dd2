use crate::settings::Settings;
use crate::transcript::{Rig, check};

/// Each line has an action, and the events that it causes with their keys.
#[track_caller]
fn check_events(classes: &str, lines: &str) {
    let mut rig = Rig::new(Settings::default());
    rig.check(&format!("a> CONFIG SET notify-keyspace-events E{classes} | +OK"));
    rig.check("n> PSUBSCRIBE * | *3 ...");
    for line in lines.trim().lines() {
        let (action, expected) = line.split_once('|').unwrap_or((line, ""));
        rig.perform(action.trim());
        let messages = rig.perform("n>");
        let words: Vec<_> = messages.split(' ').collect();
        let events = words.as_chunks().0.iter().map(|[.., channel, _, key]: &[&str; 9]| {
            format!("{} {key}", channel.trim_start_matches("__keyevent@").replace("0__:", ""))
        });
        assert_eq!(events.collect::<Vec<_>>().join(", "), expected.trim(), "{line}");
    }
}

#[test]
fn only_the_chosen_classes_are_published() {
    check_events(
        "lx",
        "a> SET k v PX 10
         a> RPUSH l 1     | rpush l
         a> LPOP l        | lpop l
         clock +11ms
         upkeep           | expired k",
    );
}

#[test]
fn new_overwritten_and_missed_keys_come_in_the_order_of_redis() {
    check_events(
        "Amnoc",
        "a> SET k v PX 10       | new k, set k, expire k
         a> MSET k 1 j 1 j 2    | overwritten k, set k, new j, set j, overwritten j, set j
         a> MSETEX 1 j 1 PX 10  | overwritten j, expire j, set j
         a> SADD s 1            | new s, sadd s
         a> SUNIONSTORE k s no  | keymiss no, overwritten k, type_changed k, sunionstore k
         a> RENAME s j          | new j, rename_from s, rename_to j, overwritten j, type_changed j
         a> MOVE j 1            | 1__:new j, move_from j, 1__:move_to j
         a> OBJECT ENCODING no
         a> PEXPIRE k 10        | expire k
         clock +11ms
         a> GETSET k v          | expired k, keymiss k, new k, set k
         b> BLPOP l 0
         a> RPUSH l 1           | new l, rpush l, lpop l, del l",
    );
}

#[test]
fn a_hash_goes_with_its_last_field() {
    check_events(
        "An",
        "a> HSETEX h PXAT 1 FIELDS 1 f v | new h, hset h, hdel h, del h
         a> HSETEX h PX 10 FIELDS 1 f v  | new h, hset h, hexpire h
         clock +11ms
         a> HSETEX h PX 10 FIELDS 1 f v  | hexpired h, del h, new h, hset h, hexpire h
         clock +11ms
         upkeep                          | hexpired h, del h",
    );
}

#[test]
fn subkey_channels_name_the_fields_that_changed() {
    check(
        r"
        a> HSET h a 1 bb 2 c 3 | :3
        a> CONFIG SET notify-keyspace-events VhTSI | +OK
        a> CONFIG GET notify-keyspace-events       | *2 ... $5 hSTIV
        n> PSUBSCRIBE *        | *3 ...
        a> HDEL h a no bb      | :2
        n> | *4 ... __subkeyspace@0__:h $13 hdel|1:a,2:bb ... __subkeyevent@0__:hdel $12 1:h|1:a,2:bb ... __subkeyspaceitem@0__:h\na $4 hdel ... __subkeyspaceitem@0__:h\nbb $4 hdel ... __subkeyspaceevent@0__:hdel|h $8 1:a,2:bb
        ",
    );
}
