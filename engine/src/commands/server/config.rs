//! `CONFIG`: reads and changes settings while the server runs.

use std::collections::BTreeMap;

use crate::commands::prelude::*;
use crate::error::system_words;
use crate::glob;
use crate::settings::{Setting, Settings, Visibility};

pub const COMMANDS: &[Spec] = &[CONFIG];

const CONFIG: Spec = Spec::container("config", &[GET, SET, RESETSTAT, REWRITE, HELP]).doc(
    "2.0.0",
    "",
    "Reads and changes settings.",
);

const ADMIN: &[Flag] = &[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale];

fn find(name: &[u8]) -> Option<&'static Setting> {
    Setting::find(name).filter(|setting| setting.visibility != Visibility::FileOnly)
}

const GET: Spec = Spec::new("get", get).arity(-3).flags(ADMIN).doc(
    "2.0.0",
    "parameter...",
    "Gives the value of each setting that a name or a glob pattern matches.",
);

fn get(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    // By lower-case name. An exact name is answered in the client's own spelling, as in Redis.
    let mut found = BTreeMap::new();
    for &word in args.rest() {
        let pattern = word.to_ascii_lowercase();
        if let Some(setting) = find(word) {
            found.entry(pattern).or_insert((word, setting));
        } else if pattern.iter().any(|byte| b"*?[".contains(byte)) {
            for setting in Setting::all().filter(|s| s.visibility == Visibility::Listed) {
                let names = setting.names().map(str::as_bytes);
                for name in names.filter(|name| glob::matches(&pattern, name)) {
                    found.entry(name.to_vec()).or_insert((name, setting));
                }
            }
        }
    }
    out.map(found.len());
    for (name, setting) in found.into_values() {
        out.bulk(name);
        out.bulk(cx.settings().get(setting));
    }
    Ok(())
}

const SET: Spec = Spec::new("set", set)
    .arity(-4)
    .flags(ADMIN)
    .secrets(follows_secret_setting)
    .scope(Scope::All)
    .tips(tips::ON_ALL_NODES)
    .doc("2.0.0", "(parameter value)...", "Changes settings: all of them, or on an error none.");

fn follows_secret_setting(before: &[&[u8]]) -> bool {
    let names = [
        "requirepass",
        "masterauth",
        "masteruser",
        "tls-key-file-pass",
        "tls-client-key-file-pass",
    ];
    before
        .last()
        .is_some_and(|last| names.iter().any(|it| last.eq_ignore_ascii_case(it.as_bytes())))
}

fn set(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (pairs, []) = args.rest().as_chunks() else { return Err(CmdError::SYNTAX) };
    // Clients see this order: a fault in any name outranks a fault in any value.
    let mut targets = Vec::new();
    for (index, &[name, _]) in pairs.iter().enumerate() {
        targets.push(changeable(cx, name)?);
        if pairs[..index].iter().any(|[earlier, _]| earlier.eq_ignore_ascii_case(name)) {
            return Err(failure(name, "duplicate parameter"));
        }
    }
    let mut settings = cx.settings().clone();
    for (setting, [name, value]) in targets.iter().zip(pairs) {
        let outcome = settings.set(setting, value);
        outcome.map_err(|error| failure(&name.to_ascii_lowercase(), &error.to_string()))?;
    }
    for setting in &targets {
        if let Some(reason) = cx.engine.host.objection(setting, &settings) {
            return Err(failure(setting.name.as_bytes(), reason));
        }
    }
    if settings.requirepass != cx.settings().requirepass {
        settings.users.require_password(settings.requirepass.as_ref());
    }
    let capacity = cx.engine.host.client_capacity();
    if settings.maxclients > capacity {
        let reason = "The operating system is not able to handle the specified number of clients";
        return Err(failure(b"maxclients", &format!("{reason}, try with {capacity}")));
    }
    if let Some(first) = targets.iter().find(|setting| setting.name.starts_with("tls-")) {
        const UNUSABLE: &str = "Unable to update TLS configuration. Check server logs.";
        let load = || cx.engine.host.load_tls(&settings);
        let load = || load().ok_or_else(|| failure(first.name.as_bytes(), UNUSABLE));
        settings.tls = settings.uses_tls().then(load).transpose()?;
    }
    apply(cx, &settings)?;
    for setting in targets {
        if setting.is_without_effect() && !cx.settings().remembers(setting) {
            tracing::info!("CONFIG SET changed '{}', which has no effect here", setting.name);
        }
    }
    cx.replace_settings(settings);
    cx.engine.persistence.aof.settings_changed(cx.engine);
    cx.engine.host.cluster_node().inspect(|node| node.configure(cx));
    out.ok();
    Ok(())
}

/// Makes those changes that can fail: all of them, or none.
fn apply(cx: &Cx<'_>, new: &Settings) -> Result<(), CmdError> {
    let (engine, old) = (cx.engine, cx.settings());
    let moves = (new.port, new.tls_port, &new.bind) != (old.port, old.tls_port, &old.bind);
    let outcome = if moves && !engine.host.listen(new) {
        let port = if new.port == old.port { "tls-port" } else { "port" };
        Err(match new.bind == old.bind {
            true => failure(port.as_bytes(), "Unable to listen on this port. Check server logs."),
            false => failure(b"bind", "Failed to bind to specified addresses."),
        })
    } else if new.appendonly != old.appendonly {
        let switched = engine.persistence.aof.switch(engine, new.appendonly);
        switched.map_err(|why| failure(b"appendonly", &why))
    } else {
        Ok(())
    };
    if moves && outcome.is_err() {
        engine.host.listen(old);
    }
    outcome
}

/// The setting of this name, if this client may change it.
fn changeable(cx: &Cx<'_>, name: &[u8]) -> Result<&'static Setting, CmdError> {
    let setting = find(name).ok_or_else(|| {
        CmdError::quoting("ERR Unknown option or number of arguments for CONFIG SET - '", name, "'")
    })?;
    let is_trusted = cx.settings().enable_protected_configs.allows(&cx.client.handle.peer);
    if setting.protected && !is_trusted {
        Err(failure(name, "can't set protected config"))
    } else if setting.immutable {
        Err(failure(name, "can't set immutable config"))
    } else {
        Ok(setting)
    }
}

fn failure(name: &[u8], reason: &str) -> CmdError {
    let start = "ERR CONFIG SET failed (possibly related to argument '";
    CmdError::quoting(start, name, &format!("') - {reason}"))
}

const RESETSTAT: Spec = Spec::new("resetstat", resetstat)
    .arity(2)
    .flags(ADMIN)
    .scope(Scope::All)
    .tips(tips::ON_ALL_NODES)
    .doc("2.0.0", "", "Sets the counts in INFO back to zero.");

fn resetstat(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    cx.engine.stats.reset(cx.engine.keyspace.reclaimer());
    cx.engine.host.cluster_node().inspect(|node| node.reset_statistics());
    out.ok();
    Ok(())
}

// It holds the gate, so that of two rewrites the later has the newer settings.
const REWRITE: Spec = Spec::new("rewrite", rewrite)
    .arity(2)
    .flags(ADMIN)
    .scope(Scope::All)
    .tips(tips::ON_ALL_NODES)
    .doc("2.8.0", "", "Writes the settings in force to the config file.");

fn rewrite(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const NO_FILE: CmdError = CmdError::new("ERR The server is running without a config file");
    if let Err(error) = cx.engine.host.rewrite_config(cx.settings()).ok_or(NO_FILE)? {
        tracing::warn!("CONFIG REWRITE failed: {error}");
        let reason = system_words(&error);
        return Err(CmdError::quoting("ERR Rewriting config file: ", reason.as_bytes(), ""));
    }
    tracing::info!("CONFIG REWRITE executed with success.");
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::settings::{Permission, Settings};
    use crate::stats::Count;
    use crate::transcript::{Rig, check};
    use crate::{Engine, Peer};

    #[test]
    fn get_takes_names_aliases_and_patterns() {
        check(
            r"
            a> CONFIG GET TIMEOUT timeou?         | *2 $7 TIMEOUT $1 0
            a> CONFIG GET TIMEOU? TIMEOUT         | *2 $7 timeout $1 0
            a> CONFIG GET por[t] nothing save     | *4 $4 port $4 6379 $4 save $23 3600 1 300 100 60 10000
            a> CONFIG GET list-max-*              | *4 $22 list-max-listpack-size $2 -2 $21 list-max-ziplist-size $2 -2
            a> CONFIG GET lua-time-limit          | *2 $14 lua-time-limit $4 5000
            a> CONFIG GET key-load-delay          | *2 $14 key-load-delay $1 0
            a> CONFIG GET key-load-* user include | *0
            a> CONFIG GET time\out                | *0
            a> CONFIG GET                         | -ERR wrong number of arguments for 'config|get' command
            ",
        );
    }

    #[test]
    fn set_changes_everything_or_nothing() {
        check(
            "
            a> CONFIG SET maxmemory 1mb HZ 20       | +OK
            b> CONFIG GET hz maxmemory              | *4 $2 hz $2 20 $9 maxmemory $7 1048576
            a> CONFIG SET hz 30 MaxMemory x         | -ERR CONFIG SET failed (possibly related to argument 'maxmemory') - argument must be a memory value
            a> CONFIG SET hz 30 tls-replication yes   | -ERR CONFIG SET failed (possibly related to argument 'tls-replication') - Unable to update TLS configuration...
            b> CONFIG GET hz                        | *2 $2 hz $2 20
            a> CONFIG SET appendonly no save ''     | +OK
            journal                                 |
            ",
        );
    }

    #[test]
    fn set_judges_names_before_values() {
        check(
            "
            a> CONFIG SET hz 1 timeout          | -ERR syntax error
            a> CONFIG SET hz x nope 1           | -ERR Unknown option or number of arguments for CONFIG SET - 'nope'
            a> CONFIG SET user x                | -ERR Unknown option or number of arguments for CONFIG SET - 'user'
            a> CONFIG SET DataBases 1 nope 1    | -ERR CONFIG SET failed (possibly related to argument 'DataBases') - can't set immutable config
            a> CONFIG SET hz x HZ 2             | -ERR CONFIG SET failed (possibly related to argument 'HZ') - duplicate parameter
            a> CONFIG SET dir /                 | -ERR CONFIG SET failed (possibly related to argument 'dir') - can't set protected config
            ",
        );
    }

    #[test]
    fn a_change_holds_at_once_for_every_client() {
        check(
            "
            b> PING                                 | +PONG
            a> CONFIG SET requirepass p timeout 1   | +OK
            b> PING                                 | +PONG
            c> PING                                 | -NOAUTH ...
            clock +2000ms
            upkeep
            b> PING                                 | (closed)
            ",
        );
    }

    #[test]
    fn protected_settings_need_permission() {
        for (permission, address, is_allowed) in [
            (Permission::No, [127, 0, 0, 1], false),
            (Permission::Local, [127, 0, 0, 1], true),
            (Permission::Local, [192, 0, 2, 1], false),
            (Permission::Yes, [192, 0, 2, 1], true),
        ] {
            let mut settings = Settings::default();
            (settings.enable_protected_configs, settings.protected_mode) = (permission, false);
            let engine = Engine::new(settings);
            let peer = Peer::tcp((address, 1).into(), (address, 2).into(), 9);
            let _ = engine.connect(peer).unwrap().serve(b"CONFIG SET dbfilename x\r\n");
            let is_changed = engine.settings().dbfilename.as_os_str() == "x";
            assert_eq!(is_changed, is_allowed, "{permission:?} from {address:?}");
        }
    }

    #[test]
    fn resetstat_clears_counts() {
        let mut rig = Rig::new(Settings::default());
        rig.check("a> GET nothing | $-1");
        assert_eq!(rig.engine.stats.total().counts[Count::Misses], 1);
        rig.check("a> CONFIG RESETSTAT | +OK");
        assert_eq!(rig.engine.stats.total().counts[Count::Misses], 0);
    }

    #[test]
    fn rewrite_needs_a_file() {
        check("a> CONFIG REWRITE | -ERR The server is running without a config file");
    }

    #[test]
    fn help_lists_the_subcommands() {
        check(
            "a> CONFIG HELP | *11 +CONFIG ...+GET ...+SET ...+RESETSTAT ...+REWRITE ...+HELP ...",
        );
    }
}
