//! Looking inside a sketch, and checking the implementation on the machine that runs it.

use store_core::Keyspace;
use store_core::hyperloglog::{REGISTERS, Run, Union};

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[PFDEBUG, PFSELFTEST];

const MISSING: CmdError = CmdError::new("ERR The specified key does not exist");
const NOT_SPARSE: CmdError = CmdError::new("ERR HLL encoding is not sparse");

const PFDEBUG: Spec = Spec::new("pfdebug", pfdebug)
    .arity(3)
    .flags(&[Flag::Write, Flag::DenyOom, Flag::Admin])
    .key_at(2, super::READ_AND_REWRITE)
    .doc(
        "2.8.9",
        "(ENCODING | DECODE | TODENSE | GETREG) key",
        "Shows a HyperLogLog's encoding, runs or registers, or makes it dense.",
    );

fn pfdebug(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (subcommand, key) = (args.bytes()?, args.key()?);
    let mut slot = cx.slot(key);
    let sketch = slot.sketch()?.ok_or(MISSING)?;
    let mut was_converted = false;
    match &subcommand.to_ascii_uppercase()[..] {
        b"ENCODING" => out.status(if sketch.runs().is_some() { "sparse" } else { "dense" }),
        b"DECODE" => {
            // A corrupt string may hold any number of runs, and a sound one no more than this.
            let runs = sketch.runs().ok_or(NOT_SPARSE)?.take(REGISTERS);
            out.bulk(runs.map(describe).collect::<Vec<_>>().join(" "));
        }
        b"TODENSE" => {
            was_converted = slot.make_sketch_dense()?;
            out.int(was_converted.into());
        }
        b"GETREG" => {
            let mut union = Union::default();
            union.add(sketch)?;
            was_converted = slot.make_sketch_dense()?;
            out.array(REGISTERS);
            union.registers().for_each(|value| out.int(value.into()));
        }
        _ => return Err(CmdError::quoting("ERR Unknown PFDEBUG subcommand '", subcommand, "'")),
    }
    if was_converted {
        cx.changed(key, Event::Unannounced);
    }
    Ok(())
}

fn describe(Run { value, len, is_wide }: Run) -> String {
    match value {
        0 if is_wide => format!("Z:{len}"),
        0 => format!("z:{len}"),
        _ => format!("v:{value},{len}"),
    }
}

const PFSELFTEST: Spec = Spec::new("pfselftest", pfselftest).arity(1).flags(&[Flag::Admin]).doc(
    "2.8.9",
    "",
    "Checks that sparse and dense HyperLogLogs agree, and count within their error.",
);

fn pfselftest(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const ELEMENTS: u64 = 1 << 16;
    /// Six standard errors.
    const TOLERANCE: f64 = 0.05;

    let keyspace = Keyspace::new(1);
    let sketches = [(b"dense", 0), (b"mixed", cx.settings().hll_sparse_max_bytes)];
    let sketches = sketches.map(|(name, sparse_max_bytes)| (keyspace.key(name), sparse_max_bytes));
    let mut access = keyspace.access();
    access.lock(&sketches.map(|(key, _)| key));
    for added in 1..=ELEMENTS {
        let counts = sketches.map(|(key, sparse_max_bytes)| {
            let mut slot = access.slot(0, key);
            slot.add_to_sketch(&[&added.to_le_bytes()], sparse_max_bytes)?;
            slot.sketch()?.filter(|_| added.is_power_of_two()).map(|it| it.count()).transpose()
        });
        let [dense, mixed] = counts;
        if let (Some(dense), Some(mixed)) = (dense?, mixed?)
            && (dense != mixed || (dense as f64 / added as f64 - 1.0).abs() > TOLERANCE)
        {
            return Err(
                format!("TESTFAILED {added} elements counted as {dense} and {mixed}").into()
            );
        }
    }
    out.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn shows_runs_and_registers_and_journals_only_a_conversion() {
        check(
            r"
            a> PFDEBUG DECODE h   | -ERR The specified key does not exist
            a> PFADD h b          | :1
            a> PFDEBUG DECODE h   | $19 Z:15780 v:1,1 Z:603
            a> PFDEBUG ENCODING h | +sparse
            a> PFDEBUG GETREG h   | *16384 :0 ... :0 :1 :0 ...
            a> PFDEBUG TODENSE h  | :0
            a> PFDEBUG DECODE h   | -ERR HLL encoding is not sparse
            a> PFDEBUG what h     | -ERR Unknown PFDEBUG subcommand 'what'
            a> PFSELFTEST         | +OK
            journal               | SELECT 0; PFADD h b; PFDEBUG GETREG h
            ",
        );
    }
}
