//! Sending all the data through the RDB file, or the AOF.

use persist::aof::Aof;
use scripting::Policy;

use super::Subcommand;
use crate::commands::prelude::*;
use crate::commands::server::save::SAVE_FAILED;
use crate::persistence::aof::Parts;
use crate::persistence::{LoadOptions, StartError};

pub const RELOAD: Subcommand = Subcommand {
    name: "RELOAD",
    syntax: "[MERGE] [NOFLUSH] [NOSAVE]",
    summary: "Saves, empties the server and loads the RDB file. MERGE lets keys replace others.",
    arguments: 0..=usize::MAX,
    handler: reload,
};

fn reload(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const BAD_OPTION: CmdError =
        CmdError::new("ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.");
    const FAILED: CmdError =
        CmdError::new("ERR Error trying to load the RDB dump, check server logs.");

    let mut given = [false; 3];
    while !args.is_empty() {
        given[args.one_of(&[("MERGE", 0), ("NOFLUSH", 1), ("NOSAVE", 2)]).ok_or(BAD_OPTION)?] =
            true;
    }
    let ([merges, no_flush, no_save], engine) = (given, cx.engine);
    engine.refuse_while_loading()?;
    cx.append_to_journal();
    if no_save {
        engine.forget_history();
    } else {
        cx.without_shards(|| engine.save_inside_gate()).or(Err(SAVE_FAILED))?;
    }
    let failed = |error: &dyn std::fmt::Display| {
        tracing::warn!("DEBUG RELOAD: {error}");
        FAILED
    };
    let (disk, path) = (engine.persistence.disk().ok_or(FAILED)?, engine.rdb_path());
    // A key that has been journalled may go only by way of the journal.
    let options = LoadOptions { merges, keeps_expired: engine.journal.is_on() };
    let loaded = engine.read_rdb_file(&**disk, &path, options);
    let loaded = loaded.map_err(|error| failed(&error))?;
    let loaded = loaded.ok_or_else(|| failed(&format_args!("there is no {path:?}")))?;
    if !no_flush {
        empty(cx)?;
    }
    let installed = cx.without_shards(|| loaded.install(engine));
    cx.announce_arrivals(|_| true);
    installed.map_err(|error| failed(&error))?;
    out.ok();
    Ok(())
}

pub const LOADAOF: Subcommand = Subcommand {
    name: "LOADAOF",
    syntax: "",
    summary: "Empties the server and loads the AOF.",
    arguments: 0..=0,
    handler: loadaof,
};

fn loadaof(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const FAILED: CmdError =
        CmdError::new("ERR Error trying to load the AOF files, check server logs.");
    let failed = |error: StartError| {
        tracing::warn!("DEBUG LOADAOF: {error}");
        FAILED
    };

    let engine = cx.engine;
    engine.refuse_while_loading()?;
    let disk = engine.persistence.disk().ok_or(FAILED)?;
    cx.append_to_journal();
    engine.persistence.aof.flush(engine).or(Err(FAILED))?;
    let files = Aof::open(disk.clone(), cx.settings().aof_location());
    let files = files.map_err(|error| failed(error.into()))?;
    if files.files().is_empty() || engine.persistence.aof.is_starting() {
        return Err(FAILED);
    }
    let parts = Parts::open(engine, &**disk, &files).map_err(failed)?;
    empty(cx)?;
    let loaded = cx.without_shards(|| parts.load(engine, true));
    cx.announce_arrivals(|_| true);
    loaded.map_err(failed)?;
    out.ok();
    Ok(())
}

/// Neither command is journalled.
fn empty(cx: &mut Cx<'_>) -> Result<(), CmdError> {
    cx.announce_departures(|_| true);
    drop(cx.everything().flush(None));
    cx.engine.load_function_libraries(&[b""; 0], Policy::Flush)?;
    Ok(())
}
