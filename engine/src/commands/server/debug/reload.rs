//! Sending all the data through the RDB file.

use scripting::Policy;

use super::Subcommand;
use crate::commands::prelude::*;
use crate::commands::server::save::SAVE_FAILED;
use crate::persistence::LoadOptions;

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
    if !no_save {
        cx.without_shards(|| engine.save_inside_gate()).or(Err(SAVE_FAILED))?;
    }
    let failed = |error: &dyn std::fmt::Display| {
        tracing::warn!("DEBUG RELOAD: {error}");
        FAILED
    };
    let (disk, path) = (engine.persistence.disk().ok_or(FAILED)?, engine.rdb_path());
    let loaded = engine.read_rdb_file(&**disk, &path, LoadOptions { merges, keeps_expired: false });
    let loaded = loaded.map_err(|error| failed(&error))?;
    let loaded = loaded.ok_or_else(|| failed(&format_args!("there is no {path:?}")))?;
    if !no_flush {
        cx.announce_databases(|_| true);
        drop(cx.everything().flush(None));
        engine.load_function_libraries(&[b""; 0], Policy::Flush)?;
    }
    let installed = cx.without_shards(|| loaded.install(engine));
    cx.announce_databases(|_| true);
    installed.map_err(|error| failed(&error))?;
    out.ok();
    Ok(())
}
