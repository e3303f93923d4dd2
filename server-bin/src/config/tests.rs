use std::fs;

use engine::settings::Setting;

use super::*;

/// Reads `args` in a new directory that holds `files`; errors call that directory `~`.
fn invoke(files: &[(&str, &str)], args: &[&str]) -> Result<Invocation, String> {
    let temp = tempfile::Builder::new().prefix("config[1]").tempdir().unwrap();
    let dir = temp.path().canonicalize().unwrap();
    for (name, text) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), text).unwrap();
    }
    read(args.iter().map(OsString::from), &dir, &b"timeout 9\nhz 9"[..])
        .map_err(|error| error.to_string().replace(dir.to_str().unwrap(), "~"))
}

fn load(files: &[(&str, &str)], args: &[&str]) -> Config {
    match invoke(files, args) {
        Ok(Invocation::Serve(config)) => config,
        other => panic!("{args:?} gave {other:?}"),
    }
}

fn file_error(text: &str) -> String {
    invoke(&[("a.conf", text)], &["a.conf"]).unwrap_err()
}

/// The values of some settings, separated by commas.
fn values(config: &Config, names: &str) -> String {
    let value = |name: &str| config.settings.get(Setting::find(name.as_bytes()).unwrap());
    String::from_utf8(names.split(' ').map(value).collect::<Vec<_>>().join(&b',')).unwrap()
}

#[test]
fn flags_are_split_as_redis_splits_them() {
    for (args, expected) in [
        (&[][..], "6379,* -::*,"),
        (&["--PORT", "1", "--bind", "a", "-b"], "1,a -b,"),
        (&["--port 1", "--bind", "a  b"], "1,a b,"),
        (&["--bind a", "b", "--requirepass 'x y'"], "6379,a b,x y"),
        (&["--bind", "", "--requirepass", "x \"y"], "6379,,x \"y"),
        (&["--requirepass", "--port"], "6379,* -::*,--port"),
        (&["--requirepass", "-v"], "6379,* -::*,-v"),
        (&["--requirepass", "-", "--port", "1"], "1,* -::*,-"),
        (&["--save", "--port", "1", "--save", "", "--save"], "1,* -::*,"),
    ] {
        assert_eq!(values(&load(&[], args), "port bind requirepass"), expected, "{args:?}");
    }
}

#[test]
fn help_and_version() {
    for flag in ["-h", "--help"] {
        assert!(matches!(invoke(&[], &[flag]), Ok(Invocation::Help(_))));
    }
    for flag in ["-v", "--version"] {
        assert!(matches!(invoke(&[], &["--port", "1", flag]), Ok(Invocation::Version)));
    }
}

#[test]
fn flags_win_over_standard_input_which_wins_over_the_file() {
    let files = [("a.conf", "port 1\ntimeout 1\nhz 1")];
    for args in [["a.conf", "-", "--hz", "3"], ["a.conf", "--hz", "3", "-"]] {
        let config = load(&files, &args);
        assert_eq!(values(&config, "port timeout hz"), "1,9,3");
        assert_eq!(config.file.as_ref().unwrap().path(), config.settings.dir.join("a.conf"));
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "# it's a comment\nport 1\n\nrequirepass \"a b\\x21\"\nloglevel warning\n";
    for text in [
        clean.to_owned(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n\t "),
        clean.replace("port 1", "Port\t'1'").replace("warning", "WARNING"),
        format!("\u{feff}{}", clean.trim_end()),
    ] {
        let config = load(&[("a.conf", &text)], &["a.conf"]);
        assert_eq!(values(&config, "port requirepass loglevel"), "1,a b!,warning", "{text:?}");
    }
}

#[test]
fn output_limits_add_up_over_lines() {
    let text = "client-output-buffer-limit normal 1 2 3\nclient-output-buffer-limit pubsub 4 5 6";
    let limits = load(&[("a.conf", text)], &["a.conf"]).settings.client_output_buffer_limit;
    assert_eq!((limits.normal.hard, limits.replica.hard, limits.pubsub.hard), (1, 256 << 20, 4));
}

#[test]
fn settings_without_effect_are_named_once() {
    let text =
        "hz 5\nport 1\nappendonly no\nslave-lazy-flush yes\nlua-replicate-commands yes\nhz 6";
    let config = load(&[("a.conf", text)], &["a.conf"]);
    assert_eq!(config.without_effect, ["hz", "replica-lazy-flush", "lua-replicate-commands"]);
}

#[test]
fn what_is_not_built_stops_start_up() {
    let error = file_error("loadmodule a.so\nloadmodule b.so");
    assert!(error.starts_with("~/a.conf, line 1: loadmodule: this server"), "{error}");
}

#[test]
fn a_fault_in_access_rules_stops_start_up() {
    for (text, expected) in [
        ("user a\nuser a", "line 2: Duplicate user 'a' found"),
        ("user", "line 1: a user's line is the word 'user', a name, and rules"),
        ("user a on hunter2", "line 1: user: rule 2: Syntax error"),
        ("user a on # note", "line 1: user: rule 2: a comment needs a line of its own"),
        ("user a +replicaof +nope", "line 1: user: rule 2 (+nope): Unknown command"),
        ("user a\naclfile a.conf", "line 1: user: users are kept either in"),
        ("aclfile none.acl", "aclfile: cannot read \"~/none.acl\""),
        ("rename-command nope x", "line 1: rename-command: there is no such command"),
        ("rename-command config", "line 1: rename-command: it takes a command and its new name"),
    ] {
        assert!(file_error(text).contains(expected), "{}", file_error(text));
    }
}

#[test]
fn errors_say_where_and_why_and_hold_no_password() {
    for (line, expected) in [
        (
            "requirpass hunter2",
            "unknown directive 'requirpass'; the nearest known name is 'requirepass'",
        ),
        ("inclde x", "unknown directive 'inclde'; the nearest known name is 'include'"),
        (
            "requirepasshunter2",
            "unknown directive with no value; the nearest known name is 'requirepass'",
        ),
        (
            "requirepass=hunter2",
            "requirepass: put a space, and nothing else, between the name and its value",
        ),
        (
            "requirepass = hunter2",
            "requirepass: put a space, and nothing else, between the name and its value",
        ),
        (
            "requirepass hunter2 x",
            "requirepass: wrong number of arguments; it takes one (quote a value that has spaces)",
        ),
        ("port 1 # mine", "port: wrong number of arguments; a comment needs a line of its own"),
        ("requirepass \"hunter2", "unbalanced quotes"),
        ("port hunter2", "port: argument couldn't be parsed into an integer"),
        ("dir a.conf", "dir: cannot use \"~/a.conf\": not a directory"),
        ("dir ''", "dir: cannot use \"\": entity not found"),
        ("include b.conf", "cannot read \"~/b.conf\": No such file or directory (os error 2)"),
        ("include ./a.conf", "\"~/./a.conf\" includes itself"),
    ] {
        assert_eq!(file_error(&format!("#\r\n{line}")), format!("~/a.conf, line 2: {expected}"));
    }
    assert_eq!(
        invoke(&[], &["--requirepas=hunter2"]).unwrap_err(),
        "command line: unknown directive 'requirepas'; the nearest known name is 'requirepass'"
    );
    assert!(file_error("p\0o\0r\0t\0").ends_with("as UTF-16 text does; save it as UTF-8"));
}

#[test]
fn includes_apply_in_place_and_in_order_of_name() {
    let files = [
        ("a.conf", "port 1\nhz 1\ninclude d/*.conf\ninclude none/*\ntimeout 1"),
        ("d/2.conf", "port 3\ntimeout 3"),
        ("d/1.conf", "port 2\nhz 2"),
        ("d/.swap.conf", "junk"),
    ];
    assert_eq!(values(&load(&files, &["a.conf"]), "port hz timeout"), "3,2,1");
}

#[test]
fn paths_are_relative_to_the_latest_dir() {
    let files = [("a.conf", "dir d\ninclude b.conf"), ("d/b.conf", "dir e"), ("d/e/f", "")];
    let config = load(&files, &["a.conf"]);
    assert_eq!(config.settings.dir, config.file.unwrap().path().with_file_name("d/e"));
}

#[test]
fn includes_are_bounded() {
    let chain = |length: usize, fan_out: usize| {
        let link =
            |n: usize| format!("include {}\n", n + 1).repeat(fan_out * usize::from(n < length));
        let files: Vec<_> = (0..=length).map(|n| (n.to_string(), link(n))).collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (&name[..], &text[..])).collect();
        invoke(&files, &["0"]).map(drop)
    };
    assert_eq!(chain(16, 1), Ok(()));
    assert!(chain(17, 1).unwrap_err().ends_with("more than 16 levels of includes"));
    assert!(chain(16, 9).unwrap_err().ends_with("more than 10000 files"));
    assert!(file_error("include /dev/zero").ends_with("more than 16777216 bytes"));
}

#[test]
fn the_aof_is_on_unless_it_is_turned_off_or_no_persistence_is_asked_for() {
    for (text, expected) in [
        ("", "yes"),
        ("save 60 1", "yes"),
        ("appendonly no", "no"),
        ("save ''", "no"),
        ("appendonly yes\nsave ''", "yes"),
    ] {
        assert_eq!(
            values(&load(&[("a.conf", text)], &["a.conf"]), "appendonly"),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_sentinel_has_its_own_defaults_and_reads_its_lines_in_any_order() {
    let tidy = "sentinel resolve-hostnames yes\nsentinel monitor m db 1 2\nsentinel auth-pass m x";
    let untidy =
        "SENTINEL Auth-Pass m 'x'\r\nsentinel monitor m db 1 2\r\n\tsentinel resolve-hostnames YES";
    let expected = load(&[("a", tidy)], &["a", "--sentinel"]);
    assert_eq!(values(&expected, "port protected-mode"), "26379,no");
    assert_eq!(expected.sentinel.as_ref().unwrap().directives().len(), 6);
    let config =
        load(&[("a", untidy)], &["a", "--sentinel", "--port", "6379", "--protected-mode", "yes"]);
    assert_eq!(values(&config, "port protected-mode"), "6379,yes");
    assert_eq!(config.sentinel, expected.sentinel);
}

#[test]
fn a_sentinel_s_file_outranks_the_flags_and_includes_that_it_began_from() {
    let (began, learnt) = ("sentinel monitor m ::1 1 2", "sentinel monitor m ::1 9 2");
    let expected = load(&[("a", learnt)], &["a", "--sentinel"]).sentinel;
    let text = format!("{learnt}\ninclude b");
    assert_eq!(load(&[("a", &text), ("b", began)], &["a", "--sentinel"]).sentinel, expected);
    assert_eq!(
        load(&[("a", learnt)], &["a", &format!("--{began}"), "--sentinel"]).sentinel,
        expected
    );
}

#[test]
fn a_sentinel_s_replicas_outrank_included_ones_under_the_old_name() {
    let learnt = "sentinel monitor m ::1 1 2\nsentinel known-replica m ::1 2";
    let expected = load(&[("a", learnt)], &["a", "--sentinel"]).sentinel;
    let files = [("a", &*format!("{learnt}\ninclude b")), ("b", "sentinel known-slave m ::1 3")];
    assert_eq!(load(&files, &["a", "--sentinel"]).sentinel, expected);
}

#[test]
fn a_bad_sentinel_line_is_named_without_its_values() {
    for (line, expected) in [
        ("sentinel secret", "unknown directive"),
        ("sentinel auth-pass m secret too", "write 'sentinel auth-pass MASTER VALUE'"),
        ("sentinel auth-pass secret m", "no 'sentinel monitor' line"),
        ("sentinel monitor m ::1 2 2", "another 'sentinel monitor' line"),
        ("sentinel monitor n secret 1 1", "resolve-hostnames yes"),
        ("sentinel monitor n ::1 65536 1", "a host, and then a port"),
        ("sentinel monitor n ::1 1 0", "a quorum of 1 or more"),
        ("sentinel down-after-milliseconds m 5s", "whole number of milliseconds"),
        ("sentinel myid secret", "40 letters and digits"),
        ("sentinel notification-script m a", "not executable"),
    ] {
        let text = format!("sentinel monitor m ::1 1 2\n{line}");
        let error = invoke(&[("a", &text)], &["a", "--sentinel"]).unwrap_err();
        assert!(
            error.starts_with("~/a, line 2: sentinel: ") && error.contains(expected),
            "{error}"
        );
        assert!(!error.contains("secret"), "{error}");
    }
    assert!(file_error("sentinel monitor m ::1 1 2").contains("start the server with --sentinel"));
    assert!(invoke(&[], &["--sentinel"]).unwrap_err().contains("in a config file"));
}
