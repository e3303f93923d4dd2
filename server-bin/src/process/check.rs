//! `server-bin check FILE [--repair COPY]`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use persist::check::Report;
use persist::disk::RealDisk;

const HELP: &str = "\
Usage: server-bin check FILE [--repair COPY]

Verifies an RDB, an AOF or the files of a .manifest, and summarises their keys.

  --repair COPY  Write what is sound to a new file, or for a manifest to a new folder
";

/// Takes the arguments of `redis-check-rdb` or `redis-check-aof`, as far as they mean the same here.
pub fn run_like_redis(args: &[OsString]) -> Result<()> {
    let is_in_place = args.iter().any(|arg| arg == "--fix" || arg == "--truncate-to-timestamp");
    ensure!(!is_in_place, "files are never changed in place; `--repair COPY` writes what is sound");
    run(args)
}

/// Runs the check that `args` ask for. Unless a copy is written, a problem in the file is an error.
pub fn run(args: &[OsString]) -> Result<()> {
    let mut out = io::stdout().lock();
    let (file, copy) = match args {
        [flag] if flag == "-h" || flag == "--help" => return Ok(out.write_all(HELP.as_bytes())?),
        [file] => (file, None),
        [file, flag, copy] | [flag, copy, file] if flag == "--repair" => {
            (file, Some(Path::new(copy)))
        }
        _ => bail!("these arguments make no sense\n\n{HELP}"),
    };
    let report = Report::of(&RealDisk, file.as_ref())?;
    write!(out, "{report}")?;
    let Some(copy) = copy else {
        ensure!(report.is_sound(), "there are problems; `--repair COPY` writes what is sound");
        return Ok(writeln!(out, "No problems.")?);
    };
    for path in report.repair(&RealDisk, copy)? {
        writeln!(out, "Left out {path:?}, which is at or after a gap.")?;
    }
    Ok(writeln!(out, "Wrote {copy:?}.")?)
}
