//! `LCS`: what two strings have in common.

use super::subsequence::{Table, common_len};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[LCS];

const NOT_STRINGS: CmdError = CmdError::new("ERR The specified keys must contain string values");
const LEN_AND_IDX: CmdError =
    CmdError::new("ERR If you want both the length and indexes, please just use IDX.");
const TOO_LARGE: CmdError =
    CmdError::new("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
const NO_MEMORY: CmdError =
    CmdError::new("ERR Insufficient memory, failed allocating transient memory for LCS");

/// Our table is far smaller than Redis's, but its limit also bounds the time that a call takes.
const REDIS_CELL_BYTES: u128 = 4;

const LCS: Spec = Spec::new("lcs", lcs)
    .arity(-3)
    .flags(&[Flag::ReadOnly])
    .keys(KeySpec::range(1, 1, KeyUse::READ))
    .doc(
        "7.0.0",
        "key1:key key2:key [LEN] [IDX] [MINMATCHLEN min-match-len:int] [WITHMATCHLEN]",
        "Gives the longest common subsequence of two strings, its length, or where it lies.",
    );

fn lcs(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let keys = [args.key()?, args.key()?];
    for key in keys {
        cx.read(key);
    }
    let [a, b] = keys.map(|key| cx.peek(key).map(|entry| entry.string()).transpose());
    let (Ok(a), Ok(b)) = (a, b) else { return Err(NOT_STRINGS) };
    let (a, b) = (a.as_deref().unwrap_or_default(), b.as_deref().unwrap_or_default());
    let options = Options::parse(args)?;
    let cells = (a.len() as u128 + 1) * (b.len() as u128 + 1);
    if cells * REDIS_CELL_BYTES > cx.settings().proto_max_bulk_len as u128 {
        return Err(TOO_LARGE);
    }
    if options.gives_len {
        out.count(common_len(a, b));
        return Ok(());
    }
    let table = Table::new(a, b).map_err(|_| NO_MEMORY)?;
    if options.gives_runs {
        reply_runs(out, &table, &options);
    } else {
        let backwards = table.runs().flat_map(|run| a[run.start_in_a..][..run.len].iter().rev());
        let mut common: Vec<u8> = backwards.copied().collect();
        common.reverse();
        out.bulk(common);
    }
    Ok(())
}

fn reply_runs(out: &mut ReplyBuf, table: &Table<'_>, options: &Options) {
    let runs: Vec<_> = table.runs().filter(|run| run.len as i64 >= options.min_run_len).collect();
    out.map(2);
    out.bulk("matches");
    out.array(runs.len());
    for run in runs {
        out.array(2 + usize::from(options.gives_run_lens));
        for start in [run.start_in_a, run.start_in_b] {
            out.array(2);
            out.count(start);
            out.count(start + run.len - 1);
        }
        if options.gives_run_lens {
            out.count(run.len);
        }
    }
    out.bulk("len");
    out.count(table.common_len);
}

#[derive(Default)]
struct Options {
    gives_len: bool,
    gives_runs: bool,
    gives_run_lens: bool,
    min_run_len: i64,
}

impl Options {
    fn parse(mut args: Args<'_>) -> Result<Self, CmdError> {
        let mut options = Self::default();
        while !args.is_empty() {
            if args.flag("LEN") {
                options.gives_len = true;
            } else if args.flag("IDX") {
                options.gives_runs = true;
            } else if args.flag("WITHMATCHLEN") {
                options.gives_run_lens = true;
            } else if args.flag("MINMATCHLEN") {
                options.min_run_len = args.int()?;
            } else {
                return Err(CmdError::SYNTAX);
            }
        }
        if options.gives_len && options.gives_runs { Err(LEN_AND_IDX) } else { Ok(options) }
    }
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn gives_the_bytes_their_count_or_their_places() {
        check(
            r"
            a> MSET x cinnabar y cinderbar            | +OK
            a> LCS x y                                | $6 cinbar
            a> LCS x y LEN                            | :6
            a> LCS x none IDX                         | *4 $7 matches *0 $3 len :0
            a> LCS x y IDX LEN | -ERR If you want both the length and indexes, please just use IDX.
            a> MSET x abcXde y abcde                  | +OK
            a> LCS x y IDX | *4 $7 matches *2 *2 *2 :4 :5 *2 :3 :4 *2 *2 :0 :2 *2 :0 :2 $3 len :5
            a> LCS x y IDX MINMATCHLEN 3 WITHMATCHLEN | ... *1 *3 *2 :0 :2 *2 :0 :2 :3 $3 len :5
            ",
        );
    }

    #[test]
    fn refuses_the_sizes_that_redis_refuses() {
        check(
            r"
            a> CONFIG SET proto-max-bulk-len 1mb | +OK
            a> SETRANGE x 510 x                  | :511
            a> SETRANGE y 510 y                  | :511
            a> LCS x y LEN                       | :510
            a> APPEND x x                        | :512
            a> LCS x y LEN | -ERR Insufficient memory, transient memory for LCS exceeds...
            ",
        );
    }
}
