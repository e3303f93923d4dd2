use crate::settings::Settings;
use crate::transcript::{Rig, check};

/// A stream `s` with the entries `1-0` to `len-0` in blocks of three, and an empty journal.
fn rig_with(len: usize) -> Rig {
    let mut rig = Rig::new(Settings::default());
    rig.check("a> CONFIG SET stream-node-max-entries 3 | +OK");
    (1..=len).for_each(|id| _ = rig.perform(&format!("a> XADD s {id} f v")));
    rig.perform("journal");
    rig
}

#[test]
fn ids_rise_and_the_journal_names_them() {
    check(
        r"
        a> XADD s 0-0 f v          | -ERR The ID specified in XADD must be greater than 0-0
        a> XADD s 0-* f v          | $3 0-1
        a> XADD s 05-09 f v        | $3 5-9
        a> XADD s 5-* f v          | $4 5-10
        a> XADD s 5-10 f v         | -ERR The ID specified in XADD is equal or smaller than ...
        a> XADD s * f v            | $15 1700000000000-0
        a> XADD s * f v g          | -ERR wrong number of arguments for 'xadd' command
        a> XADD t NOMKSTREAM * f v | $-1
        journal | SELECT 0; XADD s 0-1 f v; XADD s 5-9 f v; XADD s 5-10 f v; XADD s 1700000000000-0 f v
        a> XTRIM s MINID 5-10      | :2
        a> XRANGE s - 5            | *1 *2 $4 5-10 *2 $1 f $1 v
        a> XSETID s 18446744073709551615-18446744073709551615 | +OK
        a> XADD s * f v            | -ERR The stream has exhausted the last possible ID, ...
        a> TYPE s                  | +stream
        a> OBJECT ENCODING s       | $6 stream
        ",
    );
}

#[test]
fn ranges_may_be_open_reversed_or_empty() {
    rig_with(7).check(
        r"
        a> XRANGE s (2 (4-0        | *1 *2 $3 3-0 *2 $1 f $1 v
        a> XREVRANGE s 4 - COUNT 2 | *2 *2 $3 4-0 *2 $1 f $1 v *2 $3 3-0 *2 $1 f $1 v
        a> XRANGE s 5 4            | *0
        a> XRANGE s - + COUNT 0    | *-1
        a> XRANGE no - + COUNT 0   | *0
        a> XRANGE s - (0-0         | -ERR invalid end ID for the interval
        a> XRANGE s (- +           | -ERR Invalid stream ID specified as stream command argument
        ",
    );
}

#[test]
fn approximate_trims_take_whole_blocks_and_are_journalled_exactly() {
    rig_with(10).check(
        r"
        a> XTRIM s MAXLEN ~ 8         | :0
        a> XTRIM s MAXLEN ~ 0 LIMIT 5 | :3
        a> XADD s MINID ~ 9 11 f v    | $4 11-0
        a> XTRIM s MAXLEN 0           | :5
        a> EXISTS s                   | :1
        journal | XTRIM s MAXLEN = 7; XADD s MAXLEN = 5 11-0 f v; XTRIM s MAXLEN = 0
        ",
    );
}

#[test]
fn a_long_trim_is_freed_in_the_background() {
    let mut rig = rig_with(1000);
    rig.check("a> XTRIM s MAXLEN 1 | :999");
    let reclaimer = rig.engine.keyspace.reclaimer();
    assert!(reclaimer.pending() > 0 || reclaimer.freed() > 0);
}

#[test]
fn removal_can_heed_or_clear_what_is_pending() {
    rig_with(8).check(
        r"
        a> XGROUP CREATE s g 0                       | +OK
        a> XREADGROUP GROUP g c COUNT 6 STREAMS s >  | *1 ...
        a> XACK s g 2 4 4                            | :2
        a> XTRIM s MAXLEN 0 ACKED                    | :2
        journal                                      | ...; XTRIM s MINID = 4-1 ACKED
        a> XDELEX s ACKED IDS 3 1 2 8                | *3 :2 :-1 :2
        a> XACKDEL s g ACKED IDS 2 1 8               | *2 :1 :-1
        a> XDEL s 3 3                                | :1
        a> XTRIM s MINID 6 DELREF                    | :1
        a> XPENDING s g                              | *4 :2 $3 3-0 $3 6-0 *1 *2 $1 c $1 2
        a> XDELEX s DELREF IDS 1 3                   | *1 :-1
        journal                                      | ...; XDELEX s DELREF IDS 1 3
        ",
    );
}

#[test]
fn reads_answer_at_once_when_there_is_something_or_no_block() {
    rig_with(2).check(
        r"
        a> XREAD BLOCK 0 STREAMS no s 0 + | *1 *2 $1 s *1 *2 $3 2-0 *2 $1 f $1 v
        a> XREAD STREAMS s $              | *-1
        a> XREAD BLOCK -1 STREAMS s 0     | -ERR timeout is negative
        a> HELLO 3                        | ...
        a> XREAD STREAMS s 1              | %1 $1 s *1 *2 $3 2-0 *2 $1 f $1 v
        ",
    );
}

#[test]
fn a_history_read_names_every_stream_even_if_it_is_empty() {
    check(
        r"
        a> XGROUP CREATE p g 0 MKSTREAM             | +OK
        a> XGROUP CREATE q g 0 MKSTREAM             | +OK
        a> XREADGROUP GROUP g c STREAMS p q 0 0     | *2 *2 $1 p *0 *2 $1 q *0
        a> XREADGROUP GROUP g c STREAMS p q > >     | *-1
        a> XPENDING p g                             | *4 :0 $-1 $-1 *-1
        a> XREADGROUP NOACK GROUP g streams STREAMS q 0 | *1 *2 $1 q *0
        ",
    );
}

#[test]
fn group_reads_are_journalled_as_claims() {
    rig_with(3).check(
        r"
        a> XGROUP CREATE s g 0                      | +OK
        a> XREADGROUP GROUP g c COUNT 2 STREAMS s > | *1 *2 $1 s *2 ...
        journal | ...; MULTI; XGROUP CREATECONSUMER s g c; XCLAIM s g c 0 1-0 2-0 TIME 1700000000000 RETRYCOUNT 1 FORCE JUSTID; XGROUP SETID s g 2-0 ENTRIESREAD 2; EXEC
        a> XDEL s 1                                 | :1
        clock +5ms
        a> XREADGROUP GROUP g c STREAMS s 0         | *1 *2 $1 s *2 *2 $3 1-0 *-1 *2 $3 2-0 ...
        a> XREADGROUP GROUP g c NOACK STREAMS s >   | *1 ...
        journal | XDEL s 1; XCLAIM s g c 0 2-0 TIME 1700000000005 RETRYCOUNT 2 FORCE JUSTID; XGROUP SETID s g 3-0 ENTRIESREAD 3
        ",
    );
}

#[test]
fn claims_go_by_idle_time_and_what_was_handed_back_comes_first() {
    rig_with(5).check(
        r"
        a> XGROUP CREATE s g 0                      | +OK
        a> XREADGROUP GROUP g c COUNT 4 STREAMS s > | ...
        clock +10ms
        a> XCLAIM s g d 11 1                        | *0
        a> XCLAIM s g d 10 1 JUSTID                 | *1 $3 1-0
        a> XNACK s g SILENT IDS 2 4 9               | :1
        a> XPENDING s g IDLE 11 - + 9               | *1 *4 $3 4-0 $0  :-1 :0
        a> XDEL s 2                                 | :1
        a> XREADGROUP GROUP g e CLAIM 10 STREAMS s > | *1 *2 $1 s *3 *4 $3 4-0 ... :1700000000010 :0 *4 $3 3-0 ... :10 :1 *4 $3 5-0 ... :0 :0
        a> XAUTOCLAIM s g c 0 - COUNT 2 JUSTID      | *3 $3 3-0 *1 $3 1-0 *1 $3 2-0
        journal                                     | ...; XACK s g 2-0; EXEC
        clock +3ms
        a> XINFO CONSUMERS s g                      | *3 *8 $4 name $1 c $7 pending :1 $4 idle :3 $8 inactive :3 ...
        a> XGROUP DELCONSUMER s g e                 | :3
        ",
    );
}

#[test]
fn lag_is_unknown_while_a_deleted_entry_lies_ahead() {
    rig_with(4).check(
        r"
        a> XGROUP CREATE s g 0                      | +OK
        a> XINFO GROUPS s                           | ... $12 entries-read $-1 $3 lag :4
        a> XREADGROUP GROUP g c COUNT 1 STREAMS s > | ...
        a> XINFO GROUPS s                           | ... $12 entries-read :1 $3 lag :3
        a> XDEL s 3                                 | :1
        a> XINFO GROUPS s                           | ... $12 entries-read :1 $3 lag $-1
        a> XREADGROUP GROUP g c STREAMS s >         | ...
        a> XINFO GROUPS s                           | ... $12 entries-read :4 $3 lag :0
        a> XINFO stream s FULL 1                    | -ERR unknown subcommand or wrong number of arguments for 'stream'. Try XINFO HELP.
        ",
    );
}

#[test]
fn a_repeated_message_is_added_once_for_as_long_as_it_is_remembered() {
    check(
        r"
        a> XADD s IDMP p 1 MAXLEN 0 * f v | $15 1700000000000-0
        a> XADD s IDMP p 1 * g w          | $15 1700000000000-0
        journal | MULTI; SELECT 0; XADD s 1700000000000-0 f v; XIDMPRECORD s p 1 1700000000000-0; XTRIM s MAXLEN = 0; EXEC
        a> XADD s IDMPAUTO p * a b c d    | $15 1700000000000-1
        a> XADD s IDMPAUTO p * c d a b    | $15 1700000000000-1
        a> XADD s IDMPAUTO p * a d c b    | $15 1700000000000-2
        a> XIDMPRECORD s p 1 1700000000000-1 | -ERR IID already exists for this producer with a different stream ID
        clock +100000ms
        a> XADD s IDMP p 1 * f v          | $15 1700000100000-0
        a> XINFO STREAM s                 | ... iids-tracked :1 $10 iids-added :4 $15 iids-duplicates :2 ...
        a> XCFGSET s IDMP-MAXSIZE 0       | -ERR IDMP-MAXSIZE must be between 1 and 10000 entries
        a> XCFGSET s IDMP-MAXSIZE 5       | +OK
        a> XADD s IDMP p 1 * f v          | $15 1700000100000-1
        ",
    );
}

/// The copy runs later and has other blocks, as a replica or a restarted server may.
#[test]
fn the_journal_rebuilds_the_stream_and_its_groups() {
    const COMMANDS: &[&str] = &[
        "XADD s #-* f v",
        "XADD s 30-* f #",
        "XADD s MAXLEN ~ # 30-* f v",
        "XTRIM s MAXLEN ~ # ACKED",
        "XTRIM s MINID 30-# DELREF",
        "XDELEX s DELREF IDS 1 30-#",
        "XACKDEL s g ACKED IDS 2 30-# #",
        "XREADGROUP GROUP g c# COUNT 3 STREAMS s >",
        "XREADGROUP GROUP g c1 CLAIM # COUNT 3 NOACK STREAMS s >",
        "XREADGROUP GROUP g c1 STREAMS s 0",
        "XACK s g 30-# 30-# #",
        "XNACK s g SILENT IDS 2 30-# # FORCE",
        "XCLAIM s g c# # 30-# 30-# IDLE # FORCE",
        "XAUTOCLAIM s g c# # - COUNT 2",
    ];
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut original, mut copy) = (rig_with(0), Rig::new(Settings::default()));
        original.check("a> XGROUP CREATE s g 0 MKSTREAM | +OK");
        copy.check("clock +1000ms");
        for _ in 0..200 {
            let parts: Vec<_> = rng.choice(COMMANDS).unwrap().split('#').collect();
            let fill = |text: String, part: &&str| format!("{text}{}{part}", rng.u8(1..25));
            let command = parts[1..].iter().fold(parts[0].to_owned(), fill);
            original.perform(&format!("a> {command}"));
            original.perform("clock +1ms");
            for effect in original.perform("journal").split_terminator("; ") {
                assert!(!copy.perform(&format!("a> {effect}")).starts_with('-'), "{effect}");
            }
            let [expected, got] = [&mut original, &mut copy].map(|rig| {
                const LOCAL: &[&str] =
                    &["radix-tree-keys", "radix-tree-nodes", "seen-time", "active-time"];
                let state = rig.perform("a> XINFO STREAM s FULL COUNT 0");
                let words: Vec<_> = state.split(' ').collect();
                let shared = words.windows(2).filter(|pair| !LOCAL.contains(&pair[0]));
                shared.map(|pair| pair[1]).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(got, expected, "seed {seed}: {command}");
        }
    }
}
