//! The subcommands that change settings. Each is answered once its change is durable.

use bytes::Bytes;
use resp_proto::{Frame, glob};

use super::{Answer, BAD_HOST, Reply, Subcommand, ok, quoted, text};
use crate::address::{Address, parse_host};
use crate::config::{GroupConfig, Options, Policy, Refused};
use crate::context::Context;
use crate::group::{Group, Who};
use crate::timing::parse_millis;
use crate::{Action, Level, Sentinel, lowercase, number, printable};

pub const FLUSHCONFIG: Subcommand = Subcommand {
    name: "flushconfig",
    arity: 2,
    since: "2.8.4",
    syntax: "",
    summary: "Rewrites the config file.",
    handler: |sentinel, _| Ok(Reply::after_saving(&mut sentinel.cx, ok())),
};

pub const MONITOR: Subcommand = Subcommand {
    name: "monitor",
    arity: 6,
    since: "2.8.4",
    syntax: "name ip port:int quorum:int",
    summary: "Starts to watch a master.",
    handler: monitor,
};

fn monitor(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    let quorum: i64 = number(&args[3]).ok_or("ERR Invalid quorum")?;
    let port: i64 = number(&args[2]).ok_or("ERR Invalid port")?;
    if quorum < 1 {
        return Err("ERR Quorum must be 1 or greater.".into());
    }
    let name = printable(&args[0]).ok_or("ERR Master name must not contain control characters")?;
    let host = parse_host(&args[1]).ok_or(BAD_HOST)?;
    let address = Address { host, port: port.try_into().or(Err("ERR Invalid port number."))? };
    if sentinel.group(&args[0]).is_ok() {
        return Err("ERR Duplicate master name.".into());
    }
    let cx = &mut sentinel.cx;
    let is_known = cx.options.resolve_hostnames && cx.ip_of(&address).is_some();
    if !address.is_numeric() && !is_known {
        return if cx.look_up(&address) {
            Ok(Reply::AfterLookup(address.host))
        } else {
            Err(BAD_HOST.into())
        };
    }
    let config = GroupConfig::new(name, address, Policy::new(quorum as usize, &cx.timing));
    sentinel.groups.push(Group::new(cx, config));
    Ok(Reply::after_saving(cx, ok()))
}

pub const REMOVE: Subcommand = Subcommand {
    name: "remove",
    arity: 3,
    since: "2.8.4",
    syntax: "master-name",
    summary: "Stops watching a master.",
    handler: |sentinel, args| {
        let mut group = sentinel.groups.remove(sentinel.index_of(&args[0])?);
        group.tell(&mut sentinel.cx, Level::Warning, "-monitor", Who::Master);
        group.close(&mut sentinel.cx);
        Ok(Reply::after_saving(&mut sentinel.cx, ok()))
    },
};

pub const SET: Subcommand = Subcommand {
    name: "set",
    arity: -5,
    since: "2.8.4",
    syntax: "master-name (option value)...",
    summary: "Changes the settings of a master.",
    handler: |sentinel, args| {
        let (group, cx) = sentinel.group_to_change(&args[0])?;
        let mut rest = &args[1..];
        // As in Redis, the options before a bad one stay changed.
        while !rest.is_empty() {
            rest = &rest[set_option(cx, group, rest)?..];
            cx.saves.note_change();
        }
        Ok(Reply::after_saving(cx, ok()))
    },
};

/// Sets the first option among `words`, and says how many it took.
fn set_option(cx: &mut Context, group: &mut Group, words: &[Bytes]) -> Result<usize, String> {
    let (name, option) = (lowercase(&words[0]), quoted(&words[0]));
    let unknown =
        || format!("ERR Unknown option or number of arguments for SENTINEL SET '{option}'");
    let invalid =
        |value| format!("ERR Invalid argument '{}' for SENTINEL SET '{option}'", quoted(value));
    let values = words.get(1..if name == "rename-command" { 3 } else { 2 }).ok_or_else(unknown)?;
    if let [command, new_name] = values {
        if command.is_empty() || new_name.is_empty() {
            return Err(invalid(b""));
        }
        group.policy.rename(command, new_name);
    } else {
        check_script(cx, &name, &values[0])?;
        group.policy.set(&name, &values[0]).map_err(|refused| match refused {
            Refused::UnknownName => unknown(),
            Refused::BadValue(_) => invalid(&values[0]),
        })?;
    }
    if name.starts_with("auth-") {
        group.restart_links(cx, |who| !matches!(who, Who::Peer(_)));
    }
    let shown = match &*name {
        "auth-pass" => "******".into(),
        _ => Vec::from_iter(values.iter().map(|value| quoted(value))).join(" "),
    };
    group.tell_more(cx, Level::Warning, "+set", Who::Master, &format!(" {option} {shown}"));
    Ok(1 + values.len())
}

fn check_script(cx: &Context, option: &str, path: &[u8]) -> Result<(), String> {
    let kind = match option {
        "notification-script" => "Notification",
        "client-reconfig-script" => "Client reconfiguration",
        _ => return Ok(()),
    };
    if !cx.options.allows_script_changes {
        let error = "ERR Reconfiguration of scripts path is denied for security reasons. Check the \
                     deny-scripts-reconfig configuration directive in your Sentinel configuration";
        return Err(error.into());
    }
    if !path.is_empty() && !(cx.surroundings.is_executable)(&cx.surroundings.dir, path) {
        return Err(format!("ERR {kind} script seems non existing or non executable"));
    }
    Ok(())
}

pub const CONFIG: Subcommand = Subcommand {
    name: "config",
    arity: -4,
    since: "6.2.0",
    syntax: "(SET (parameter value)... | GET pattern:pattern...)",
    summary: "Reads or changes the settings of this Sentinel.",
    handler: |sentinel, args| match &*lowercase(&args[0]) {
        "get" => config_get(&sentinel.cx, &args[1..]),
        "set" if args.len() > 2 => config_set(sentinel, &args[1..]),
        _ => {
            Err("ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> <value> \
                  [<param> <value> ...] are supported."
                .into())
        }
    },
};

const LOG_LEVEL: &str = "loglevel";
const LOG_LEVELS: [&str; 5] = ["debug", "verbose", "notice", "warning", "nothing"];

fn parameters(cx: &Context) -> impl Iterator<Item = (&'static str, Bytes)> {
    let options =
        cx.options.values().into_iter().filter(|(name, _)| *name != Options::DENY_SCRIPTS);
    options.chain([(LOG_LEVEL, cx.surroundings.log_level.clone().into())])
}

fn config_get(cx: &Context, patterns: &[Bytes]) -> Answer {
    let mut found = Vec::new();
    for pattern in patterns {
        for (name, value) in parameters(cx) {
            let pair = (text(name), Frame::Bulk(value));
            if glob::matches_ignoring_case(pattern, name.as_bytes()) && !found.contains(&pair) {
                found.push(pair);
            }
        }
    }
    Ok(Reply::Now(Frame::Map(found)))
}

/// Changes all of the parameters, or none.
fn config_set(Sentinel { cx, groups, .. }: &mut Sentinel, words: &[Bytes]) -> Answer {
    let (mut options, mut log_level, mut seen) = (cx.options.clone(), None, Vec::new());
    for pair in words.chunks(2) {
        let (name, shown) = (lowercase(&pair[0]), quoted(&pair[0]));
        if !parameters(cx).any(|(known, _)| known == name) {
            return Err(format!("ERR Invalid argument '{shown}' to SENTINEL CONFIG SET"));
        }
        if seen.contains(&name) {
            return Err(format!("ERR Duplicate argument '{shown}' to SENTINEL CONFIG SET"));
        }
        let value = pair.get(1).ok_or_else(|| format!("ERR Missing argument '{shown}' value"))?;
        if name == "announce-ip" && value.iter().any(u8::is_ascii_control) {
            return Err("ERR 'announce-ip' must not contain control characters".into());
        }
        let is_valid = match &*name {
            LOG_LEVEL => LOG_LEVELS.contains(&log_level.insert(lowercase(value)).as_str()),
            _ => options.set(&name, value).is_ok(),
        };
        if !is_valid {
            let value = quoted(value);
            return Err(format!("ERR Invalid value '{value}' to SENTINEL CONFIG SET '{shown}'"));
        }
        seen.push(name);
    }
    let old = std::mem::replace(&mut cx.options, options);
    if (&old.user, &old.password) != (&cx.options.user, &cx.options.password) {
        for group in groups {
            group.restart_links(cx, |who| matches!(who, Who::Peer(_)));
            group.wake_at = 0;
        }
    }
    if let Some(level) = log_level {
        cx.surroundings.log_level.clone_from(&level);
        cx.actions.push_back(Action::SetLogLevel(level));
    }
    Ok(Reply::after_saving(cx, ok()))
}

pub const DEBUG: Subcommand = Subcommand {
    name: "debug",
    arity: -2,
    since: "7.0.0",
    syntax: "[(parameter milliseconds:int)...]",
    summary: "Lists this Sentinel's periods and timeouts, or changes them until it restarts.",
    handler: debug,
};

fn debug(sentinel: &mut Sentinel, args: &[Bytes]) -> Answer {
    sentinel.wake_all();
    let mut periods = sentinel.cx.timing.by_name();
    if args.is_empty() {
        return Ok(Reply::Now(Frame::Map(periods.map(|(name, ms)| (text(name), text(ms))).into())));
    }
    for pair in args.chunks(2) {
        let name = quoted(&pair[0]);
        let period = periods.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        let (Some((_, period)), Some(value)) = (period, pair.get(1)) else {
            return Err(format!(
                "ERR Unknown option or number of arguments for SENTINEL DEBUG '{name}'"
            ));
        };
        let invalid =
            || format!("ERR Invalid argument '{}' for SENTINEL DEBUG '{name}'", quoted(value));
        **period = parse_millis(value, 1).ok_or_else(invalid)?;
    }
    Ok(Reply::Now(ok()))
}
