//! Expected values and error texts are those of Redis 8.8, except where a test says that we differ.

use std::collections::HashSet;

use super::*;

fn setting(name: &str) -> &'static Setting {
    Setting::find(name.as_bytes()).unwrap_or_else(|| panic!("no setting {name}"))
}

/// What `CONFIG GET` shows after the value is set, or `!` and the error.
fn outcome(name: &str, value: &str) -> String {
    let (mut settings, setting) = (Settings::default(), setting(name));
    let result = settings.set(setting, value.as_bytes());
    if result.is_err() {
        assert_eq!(settings.get(setting), setting.default_value(), "an error changed {name}");
    }
    match result {
        Ok(()) => String::from_utf8(settings.get(setting)).unwrap(),
        Err(error) => format!("!{error}"),
    }
}

/// Checks lines of `name | value | outcome`.
fn check(cases: &str) {
    for case in cases.trim().lines() {
        let parts: Vec<_> = case.split('|').map(str::trim).collect();
        assert_eq!(outcome(parts[0], parts[1]), parts[2], "{case}");
    }
}

#[test]
fn names_are_unique_and_in_lower_case() {
    let mut seen = HashSet::new();
    for name in Setting::all().flat_map(Setting::names) {
        assert!(seen.insert(name), "{name} is declared twice");
        assert_eq!(name, name.to_lowercase());
    }
}

#[test]
fn defaults_are_valid_and_canonical() {
    for setting in Setting::all().filter(|setting| setting.visibility != Visibility::FileOnly) {
        let default = String::from_utf8(setting.default_value()).unwrap();
        assert_eq!(outcome(setting.name, &default), default, "{}", setting.name);
    }
}

#[test]
fn defaults_reach_the_fields() {
    let settings = Settings::default();
    assert_eq!((settings.port, settings.databases, settings.protected_mode), (6379, 16, true));
    assert!(settings.requirepass.is_none() && settings.unixsocket.is_none());
    assert_eq!(settings.threads, std::thread::available_parallelism().unwrap().get());
    let bind: Vec<_> = settings.bind.iter().map(|a| (a.host(), a.is_optional())).collect();
    assert_eq!(bind, [("0.0.0.0", false), ("::", true)]);
    let pubsub = OutputLimit { hard: 32 << 20, soft: 8 << 20, soft_seconds: 60 };
    assert_eq!(settings.client_output_buffer_limit.pubsub, pubsub);
}

#[test]
fn every_field_holds_the_whole_range_of_its_setting() {
    // As in Redis, a tiny backlog is raised to 16 KB.
    for setting in table::in_effect::SETTINGS.iter().filter(|it| it.name != "repl-backlog-size") {
        let ends = match setting.syntax {
            syntax::Syntax::Int { min, max } => [min.to_string(), max.to_string()],
            syntax::Syntax::Size { min, max } => [min.to_string(), max.to_string()],
            _ => continue,
        };
        for end in ends {
            assert_eq!(outcome(setting.name, &end), end, "{}", setting.name);
        }
    }
}

#[test]
fn plain_values() {
    check(
        "
        protected-mode     | NO      | no
        protected-mode     | true    | !argument must be 'yes' or 'no'
        timeout            | 01      | !argument couldn't be parsed into an integer
        timeout            | 1k      | !argument couldn't be parsed into an integer
        timeout            | -1      | !argument must be between 0 and 2147483647 inclusive
        maxmemory          | 1k      | 1000
        maxmemory          | 3GB     | 3221225472
        maxmemory          |         | 0
        maxmemory          | 1.5gb   | !argument must be a memory value
        maxmemory          | -1      | !argument must be a memory value
        proto-max-bulk-len | 1       | !argument must be between 1048576 and 9223372036854775807 inclusive
        loglevel           | WARNING | warning
        loglevel           | info    | !argument(s) must be one of the following: debug, verbose, notice, warning, nothing
        unixsocketperm     | 0770    | 770
        unixsocketperm     | 8       | !argument couldn't be parsed as an octal number
        unixsocketperm     | 1000    | !argument must be between 0 and 777 inclusive
        lua-time-limit     | 7       | 7
        ",
    );
}

#[test]
fn a_size_that_overflows_is_refused_though_redis_wraps_it() {
    check("maxmemory | 99999999999gb | !argument must be a memory value");
}

#[test]
fn values_with_a_form_of_their_own() {
    check(
        "
        hz                                | 1000            | 500
        array-slice-size                  | 300             | !array-slice-size must be a power of two
        dbfilename                        | a/b             | !dbfilename can't be a path, just a filename
        appenddirname                     |                 | !appenddirname can't be empty
        save                              | 0 1             | !Invalid save parameters
        save                              | 1               | !Invalid save parameters
        replicaof                         | NO ONE          |
        replicaof                         | host 70000      | !Invalid master port
        maxmemory-clients                 | 0%              | 0
        maxmemory-clients                 | 101%            | !percentage argument must be less or equal to 100
        oom-score-adj                     | relative        | yes
        oom-score-adj-values              | 1 2             | !wrong number of arguments
        latency-tracking-info-percentiles | 1e1 50.1234567  | 10 50.123457
        latency-tracking-info-percentiles | nan             | !Invalid latency-tracking-info-percentiles parameters
        shutdown-on-sigint                | force NOW now   | now force
        shutdown-on-sigint                | save nosave     | !shutdown options SAVE and NOSAVE can't be used simultaneously
        cluster-slot-stats-enabled        | net no cpu      | cpu net
        cluster-announce-ip               | ::1             | ::1
        cluster-announce-ip               | a_b             | !Hostnames may only contain alphanumeric characters, hyphens or dots
        proc-title-template               | {{a}} {port}    | {{a}} {port}
        proc-title-template               | {nope}          | !template format is invalid or contains unknown variables
        client-output-buffer-limit        | replica 1k 2 3  | normal 0 0 0 slave 1000 2 3 pubsub 33554432 8388608 60
        client-output-buffer-limit        | normal 1 2      | !Wrong number of arguments in buffer limit configuration.
        client-output-buffer-limit        | normal 1 2 3 master 1 2 3 | !Invalid client class specified in buffer limit configuration.
        ",
    );
}

#[test]
fn what_is_not_built_is_refused_with_a_reason_and_a_remedy() {
    check(
        r#"
        loadmodule | json.so | !this server cannot load modules; to run without that, leave out 'loadmodule'
        "#,
    );
}

#[test]
fn debug_output_holds_no_password() {
    let mut settings = Settings::default();
    for name in ["requirepass", "masterauth", "tls-key-file-pass"] {
        settings.set(setting(name), b"hunter2").unwrap();
    }
    let printed = format!("{settings:?}");
    assert!(!printed.contains("hunter2") && !printed.contains("104, 117"), "{printed}");
}

#[test]
fn the_reference_page_is_current() {
    crate::generated_docs::check("settings.md", &reference_page());
}
