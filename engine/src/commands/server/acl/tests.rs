use std::sync::Arc;

use resp_proto::Frame;

use crate::exec::Replay;
use crate::settings::Settings;
use crate::transcript::{Rig, check};
use crate::{CommandTable, Engine, InProcess, JournalSink, Peer, Position, RenameError};

/// Runs a transcript in which client `u` is a user with these rules, and `a` is the default user.
#[track_caller]
fn check_as(rules: &str, transcript: &str) {
    check(&format!("a> ACL SETUSER u on nopass {rules} | +OK\nu> AUTH u x | +OK\n{transcript}"));
}

#[test]
fn a_user_is_shown_as_redis_shows_it() {
    check(
        r"
        a> ACL SETUSER u                             | +OK
        a> ACL LIST | *2 $51 user default on nopass sanitize-payload ~* &* +@all $47 user u off sanitize-payload resetchannels -@all
        a> ACL SETUSER u ON >x ~b* %R~c %W~c %W~d &e +@READ +config|get -config (+get ~a*) | +OK
        a> ACL LIST | *2 ... user u on sanitize-payload #2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881 ~b* ~c %W~d resetchannels &e -@all +@read -config (~a* resetchannels -@all +get)
        a> HELLO 3                                   | %7 ...
        a> ACL GETUSER u | %6 $5 flags ~2 $2 on $16 sanitize-payload $9 passwords *1 $64 2d71... $8 commands $20 -@all +@read -config $4 keys $11 ~b* ~c %W~d $8 channels $2 &e $9 selectors *1 %3 $8 commands $10 -@all +get $4 keys $3 ~a* $8 channels $0
        a> ACL GETUSER U                             | _
        a> CONFIG SET acl-pubsub-default allchannels | +OK
        a> ACL SETUSER u reset                       | +OK
        a> ACL LIST                                  | *2 ... user u off sanitize-payload &* -@all
        a> ACL USERS                                 | *2 $7 default $1 u
        journal                                      |
        ",
    );
}

#[test]
fn a_bad_rule_changes_nothing() {
    check(
        r#"
        a> ACL SETUSER u on +nope      | -ERR Error in ACL SETUSER modifier '+nope': Unknown command or category name in ACL
        a> ACL SETUSER u +nope (+get   | -ERR Unmatched parenthesis in acl selector starting at '(+get'.
        a> ACL SETUSER u (on +get)     | -ERR Error in ACL SETUSER modifier '(on +get)': Syntax error
        a> ACL SETUSER u "+get|a b"    | -ERR Error in ACL SETUSER modifier '+get|a b': Syntax error
        a> ACL SETUSER u ~* ~a         | -ERR Error in ACL SETUSER modifier '~a': Adding a pattern after ...
        a> ACL SETUSER "u\n"           | -ERR Usernames can't contain spaces or null characters
        a> ACL SETUSER ""              | -ERR Usernames can't be empty
        a> ACL SETUSER default off <x  | -ERR Error in ACL SETUSER modifier '<x': The password you ...
        b> ACL USERS                   | *1 $7 default
        "#,
    );
}

#[test]
fn only_a_user_that_is_on_logs_in_and_with_any_of_its_passwords() {
    check(
        r"
        a> ACL SETUSER u >one >two +acl|whoami | +OK
        u> AUTH u one                          | -WRONGPASS ...
        a> ACL SETUSER u on                    | +OK
        u> AUTH u one                          | +OK
        v> HELLO 2 AUTH u two                  | *14 ...
        a> ACL SETUSER u <one                  | +OK
        w> AUTH u one                          | -WRONGPASS ...
        a> ACL SETUSER u off                   | +OK
        u> ACL WHOAMI                          | $1 u
        a> CLIENT LIST ID 2                    | $... user=u ...
        u> RESET                               | +RESET
        u> ACL WHOAMI                          | $7 default
        a> CLIENT KILL USER u                  | :1
        v> PING                                | (closed)
        ",
    );
}

#[test]
fn requirepass_is_the_password_of_the_default_user() {
    check(
        r"
        a> ACL SETUSER default >old      | +OK
        b> PING                          | -NOAUTH ...
        a> CONFIG SET requirepass new    | +OK
        b> AUTH old                      | -WRONGPASS ...
        b> AUTH new                      | +OK
        c> PING                          | -NOAUTH ...
        a> ACL SETUSER default nopass    | +OK
        c> PING                          | +PONG
        a> CONFIG GET requirepass        | *2 $11 requirepass $0
        a> ACL SETUSER default off       | +OK
        c> PING                          | -NOAUTH ...
        c> AUTH default x                | -WRONGPASS ...
        a> ACL DELUSER default           | -ERR The 'default' user cannot be removed
        ",
    );
}

#[test]
fn keys_need_the_rights_that_the_options_ask_for() {
    check_as(
        "+@all %R~r* %W~w* ~b?",
        r"
        u> GET r1          | $-1
        u> SET r1 v        | -NOPERM No permissions to access a key
        u> SET w1 v        | +OK
        u> SET w1 v GET    | -NOPERM No permissions to access a key
        u> STRLEN w1       | :1
        u> STRLEN x        | -NOPERM No permissions to access a key
        u> COPY r1 w2      | :0
        u> COPY w1 b1      | -NOPERM No permissions to access a key
        u> MSET b1 x b22 y | -NOPERM No permissions to access a key
        a> DBSIZE          | :1
        ",
    );
}

#[test]
fn a_repeated_keyword_hides_no_key() {
    check_as(
        "+@all ~own* ~c ~STREAMS",
        r"
        u> GEOADD own 1 1 m                                     | :1
        u> GEORADIUS own 1 1 5 km STORE own2 STORE other        | -NOPERM No permissions to access a key
        u> GEORADIUSBYMEMBER own m 5 km STOREDIST own2 STOREDIST other | -NOPERM No permissions to access a key
        u> GEORADIUS own 1 1 5 km STORE own2 STOREDIST own3     | :1
        u> SORT own STORE own2 STORE other                      | -NOPERM No permissions to access a key
        u> XREADGROUP COUNT 1 GROUP streams c STREAMS other >   | -NOPERM No permissions to access a key
        u> XREADGROUP COUNT 1 GROUP streams d STREAMS own9 >    | -NOGROUP ...
        ",
    );
}

#[test]
fn one_selector_must_allow_the_whole_call() {
    check_as(
        "+select|0 (+mget ~a ~b) (+mget ~c) (+sort ~l) (+sort_ro %R~*)",
        r"
        u> MGET a b                | *2 $-1 $-1
        u> MGET a c                | -NOPERM No permissions to access a key
        a> ACL DRYRUN u MGET a b x | $47 User u has no permissions to access the 'x' key
        u> SELECT 0                | +OK
        u> SELECT 1                | -NOPERM User u has no permissions to run the 'select' command
        u> SORT l BY nosort        | *0
        u> SORT l BY w*            | -ERR BY option of SORT denied due to insufficient ACL permissions.
        u> SORT l GET w*           | -ERR GET option of SORT denied due to insufficient ACL permissions.
        u> SORT_RO l BY w* GET w*  | *0
        ",
    );
}

#[test]
fn a_transaction_is_checked_as_it_is_queued_and_as_it_runs() {
    check_as(
        "+@all ~a ~b",
        r"
        u> MULTI                      | +OK
        u> SET c 1                    | -NOPERM No permissions to access a key
        u> EXEC                       | -EXECABORT Transaction discarded because of previous errors.
        u> MULTI                      | +OK
        u> SET a 1                    | +QUEUED
        u> SET b 1                    | +QUEUED
        a> ACL SETUSER u resetkeys ~b | +OK
        u> EXEC                       | *2 -NOPERM ACLs rules changed ... no permission to touch the specified keys +OK
        a> ACL LOG 1                  | *1 ... $3 key $7 context $5 multi $6 object $1 a ... cmd=exec ...
        a> MULTI                      | +OK
        a> AUTH u x                   | +QUEUED
        a> GET a                      | +QUEUED
        a> EXEC                       | *2 +OK -NOPERM ...
        ",
    );
}

#[test]
fn a_script_has_the_rights_of_its_caller() {
    check_as(
        "+eval +set ~a",
        r#"
        u> EVAL "return redis.call('set','a',1)" 0          | +OK
        u> EVAL "return redis.pcall('set','b',1)" 0         | -ERR ACL failure in script: No permissions to access a key
        u> EVAL "return redis.call('get','a')" 0            | -ERR ACL failure in script: User u has no permissions to run the 'get' command script: ...
        u> EVAL "return redis.acl_check_cmd('set','a',1)" 0 | :1
        u> EVAL "return redis.acl_check_cmd('set','b',1)" 0 | $-1
        a> ACL LOG                                          | *2 ... $7 command $7 context $3 lua $6 object $3 get ...
        "#,
    );
}

#[test]
fn a_blocked_client_that_lost_its_right_takes_nothing() {
    check_as(
        "+@all ~*",
        r"
        u> BLPOP l 0               | (blocked)
        a> ACL SETUSER other       | +OK
        a> RPUSH l one             | :1
        u>                         | *2 $1 l $3 one
        u> BLPOP l 0               | (blocked)
        a> ACL SETUSER u resetkeys | +OK
        a> RPUSH l two             | :1
        u>                         | -NOPERM No permissions to access a key
        a> LLEN l                  | :1
        a> ACL LOG                 | *1 ... $8 toplevel $6 object $1 l $8 username $1 u ... cmd=blpop user=u ...
        ",
    );
}

#[test]
fn a_subscriber_is_closed_when_it_loses_a_channel_that_it_hears() {
    check_as(
        "+@all &news:* &other",
        r"
        u> PSUBSCRIBE news:a*                  | -NOPERM No permissions to access a channel
        u> PUBLISH mail x                      | -NOPERM No permissions to access a channel
        u> SSUBSCRIBE other mail               | -NOPERM No permissions to access a channel
        u> PSUBSCRIBE news:*                   | *3 ...
        v> AUTH u x                            | +OK
        v> SUBSCRIBE news:a                    | *3 ...
        a> ACL SETUSER u resetchannels &news:* | +OK
        u> PING                                | *2 $4 pong $0
        a> ACL SETUSER u resetchannels &news:? | +OK
        a> PUBLISH news:a x                    | :...
        u>                                     | (closed)
        v>                                     | *3 $7 message $6 news:a $1 x
        ",
    );
}

#[test]
fn the_clients_of_a_deleted_user_are_closed() {
    check_as(
        "+@all ~*",
        r"
        v> AUTH u x               | +OK
        v> BLPOP l 0              | (blocked)
        u> MULTI                  | +OK
        u> ACL DELUSER u u nobody | +QUEUED
        u> SET k v                | +QUEUED
        u> EXEC                   | *2 :1 -NOPERM ... (closed)
        a> RPUSH l x              | :1
        v>                        | (closed)
        a> DBSIZE                 | :1
        ",
    );
}

#[test]
fn denials_are_counted_and_the_log_folds_repeats() {
    check_as(
        "+get +publish",
        &format!(
            r"
            u> PING           | -NOPERM ...
            u> GET k          | -NOPERM ...
            clock +1000ms
            u> PING           | -NOPERM ...
            clock +500ms
            a> ACL LOG 1      | *1 *20 $5 count :2 $6 reason $7 command $7 context $8 toplevel $6 object $4 ping $8 username $1 u $11 age-seconds $3 0.5 $11 client-info $... $8 entry-id :0 $17 timestamp-created :1700000000000 $22 timestamp-last-updated :1700000001000
            clock +60000ms
            u> PING           | -NOPERM ...
            u> PUBLISH c m    | -NOPERM ...
            u> AUTH {} p      | -WRONGPASS ...
            a> ACL LOG        | *5 ... $4 auth $7 context $8 toplevel $6 object $4 AUTH $8 username $256 n...
            a> INFO stats     | $... acl_access_denied_auth:1 acl_access_denied_cmd:3 acl_access_denied_key:1 acl_access_denied_channel:1...
            a> CONFIG SET acllog-max-len 2 | +OK
            a> ACL LOG        | *2 ...
            a> ACL LOG RESET  | +OK
            a> ACL LOG        | *0
            ",
            "n".repeat(5000)
        ),
    );
}

#[test]
fn no_password_reaches_a_monitor_or_a_log() {
    let mut rig = Rig::new(Settings::default());
    rig.check(
        r"
        m> MONITOR                                | +OK
        a> CONFIG SET slowlog-log-slower-than 0   | +OK
        a> ACL SETUSER u on >hunter2 +@all        | +OK
        a> ACL DRYRUN u AUTH hunter2              | +OK
        a> AUTH u hunter2x                        | -WRONGPASS ...
        a> HELLO 2 AUTH u hunter2                 | *14 ...
        a> MULTI                                  | +OK
        a> ACL SETUSER u <hunter2                 | +QUEUED
        a> EXEC                                   | *1 +OK
        ",
    );
    for action in ["a> SLOWLOG GET -1", "a> ACL LOG", "m>"] {
        let shown = rig.perform(action);
        assert!(shown.contains("AUTH") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn generated_passwords_differ_and_have_a_digit_for_four_bits() {
    let mut rig = Rig::new(Settings::default());
    assert_ne!(rig.perform("a> ACL GENPASS"), rig.perform("a> ACL GENPASS"));
    rig.check(
        "a> ACL GENPASS | $64 ...\na> ACL GENPASS 9 | $3 ...\na> ACL GENPASS 4097 | -ERR ...",
    );
}

#[test]
fn a_new_name_is_for_clients_and_the_journal_keeps_the_old() {
    struct Sink(std::sync::mpsc::Sender<Vec<u8>>);
    impl JournalSink for Sink {
        fn append(&mut self, commands: &[u8], _: Position) {
            self.0.send(commands.into()).unwrap();
        }
    }

    let mut table = CommandTable::built_in();
    for (name, new_name) in [("INCR", "Up"), ("del", ""), ("object", "thing")] {
        table.rename(name.as_bytes(), new_name.as_bytes()).unwrap();
    }
    assert_eq!(table.rename(b"del", b"x"), Err(RenameError::Unknown));
    assert_eq!(table.rename(b"get", b"UP"), Err(RenameError::Taken));
    let engine = Engine::with_host(Settings::default(), table, Arc::new(InProcess));
    let (sender, journal) = std::sync::mpsc::channel();
    engine.set_journal(Some(Box::new(Sink(sender))));
    let mut session = engine.connect(Peer::in_process()).unwrap();
    let mut call = |line: &str| session.call(&Vec::from_iter(line.split(' '))).unwrap();

    for refused in ["INCR n", "DEL n", "OBJECT HELP", "ACL SETUSER u +up"] {
        assert!(matches!(call(refused), Frame::Error(_)), "{refused}");
    }
    assert_eq!(call("uP n"), Frame::Int(1));
    assert!(journal.try_iter().last().unwrap().ends_with(b"$4\r\nincr\r\n$1\r\nn\r\n"));
    assert!(matches!(call("THING HELP"), Frame::Array(_)));
    assert_eq!(call("COMMAND LIST FILTERBY PATTERN del"), Frame::Array(Vec::new()));
    assert_eq!(call("ACL SETUSER u +incr -del ~*"), Frame::Status("OK".into()));
    assert_eq!(call("ACL DRYRUN u UP n"), Frame::Status("OK".into()));

    let replayed = ["del n", "incr n", "up n"].map(|line| line.split(' ').map(str::as_bytes));
    Replay::new(&engine).run(&engine, replayed.into_iter(), |_, error| Err(error)).unwrap();
    assert_eq!(call("GET n"), Frame::Bulk("2".into()));
}
