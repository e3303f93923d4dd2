//! `XTRIM`, and the trimming options that `XADD` shares with it.

use arrayvec::ArrayVec;
use store_core::stream::{References, StreamId, Threshold, Trim, Trimmed};

use super::ids;
use crate::EffectWord;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XTRIM];

const TWO_THRESHOLDS: CmdError =
    CmdError::new("ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
const NEGATIVE_MAXLEN: CmdError = CmdError::new("ERR The MAXLEN argument must be >= 0.");
const NEGATIVE_LIMIT: CmdError = CmdError::new("ERR The LIMIT argument must be >= 0.");
const LIMIT_ALONE: CmdError =
    CmdError::new("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
const LIMIT_ON_EXACT: CmdError =
    CmdError::new("ERR syntax error, LIMIT cannot be used without the special ~ option");
const NO_THRESHOLD: CmdError =
    CmdError::new("ERR syntax error, XTRIM must be called with a trimming strategy");

/// Takes the next argument if it says what to do about references, unless an earlier one did.
#[inline]
pub fn take_references(args: &mut Args<'_>, references: &mut Option<References>) -> bool {
    use References::{Acked, Delete, Keep};
    references.is_none() && {
        *references = args.one_of(&[("KEEPREF", Keep), ("DELREF", Delete), ("ACKED", Acked)]);
        references.is_some()
    }
}

/// The trimming options, as far as they have been read.
#[derive(Default)]
pub struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Takes the next option if it is one of these.
    #[inline]
    pub fn take(&mut self, args: &mut Args<'_>) -> Result<bool, CmdError> {
        if args.len() < 2 {
            return Ok(take_references(args, &mut self.references));
        }
        if let Some(is_by_len) = args.one_of(&[("MAXLEN", true), ("MINID", false)]) {
            if self.threshold.is_some() {
                return Err(TWO_THRESHOLDS);
            }
            self.is_approximate =
                args.len() >= 2 && args.one_of(&[("~", true), ("=", false)]).unwrap_or(false);
            self.threshold = Some(match is_by_len {
                true => Threshold::MaxLen(args.int()?.try_into().or(Err(NEGATIVE_MAXLEN))?),
                false => Threshold::MinId(ids::exact(args.bytes()?)?),
            });
        } else if args.flag("LIMIT") {
            self.limit = Some(args.int()?.try_into().or(Err(NEGATIVE_LIMIT))?);
        } else {
            return Ok(take_references(args, &mut self.references));
        }
        Ok(true)
    }

    /// The trim that was asked for, if any.
    #[inline]
    pub fn finish(self, cx: &Cx<'_>) -> Result<Option<Trim>, CmdError> {
        let Self { threshold, is_approximate, limit, references } = self;
        let limit = match limit {
            // Redis journals an approximate trim as the exact one that it came to, limit and all.
            _ if cx.is_replay() && !is_approximate => usize::MAX,
            Some(1..) if threshold.is_none() => return Err(LIMIT_ALONE),
            Some(_) if !is_approximate => return Err(LIMIT_ON_EXACT),
            None if is_approximate => match cx.settings().stream_node_max_entries {
                0 => 10_000,
                entries => entries.saturating_mul(100).min(1_000_000),
            },
            Some(0) | None => usize::MAX,
            Some(limit) => limit,
        };
        let references = references.unwrap_or_default();
        Ok(threshold.map(|threshold| Trim { threshold, is_approximate, limit, references }))
    }
}

/// Records a trim that left `len` entries. If it removed any, gives the options that remove just
/// those, wherever the blocks of another server's stream may end.
#[inline]
pub fn record(
    cx: &mut Cx<'_>,
    key: Key<'_>,
    references: References,
    trimmed: Trimmed,
    len: usize,
) -> Option<ArrayVec<EffectWord<'static>, 4>> {
    if trimmed.garbage.is_heavy() {
        cx.engine.keyspace.reclaimer().free(trimmed.garbage, 1);
    }
    if trimmed.count == 0 {
        return None;
    }
    cx.changed(key, Event::XTrim);
    Some(match (references, StreamId::next(trimmed.through)) {
        // Valkey and older versions of Redis do not know the word for the default.
        (References::Keep, _) => effect!["MAXLEN", "=", len as i64].into_iter().collect(),
        (References::Delete, _) => effect!["MAXLEN", "=", len as i64, "DELREF"].into(),
        (References::Acked, Some(first_kept)) => effect!["MINID", "=", first_kept, "ACKED"].into(),
        (References::Acked, None) => effect!["MAXLEN", "=", "0", "ACKED"].into(),
    })
}

/// Journals what [`record`] gave, as a command of its own.
pub fn journal(cx: &mut Cx<'_>, key: Key<'_>, options: Option<ArrayVec<EffectWord<'_>, 4>>) {
    if let Some(options) = options {
        cx.effect(effect!["XTRIM", key].into_iter().chain(options));
    }
}

const XTRIM: Spec = Spec::new("xtrim", xtrim)
    .arity(-4)
    .flags(&[Flag::Write])
    .key_at(1, KeyUse::REMOVE)
    .tips(tips::VARIES)
    .doc(
        "5.0.0",
        "key (MAXLEN | MINID) [= | ~] threshold [LIMIT count:int] [KEEPREF | DELREF | ACKED]",
        "Removes the oldest entries of a stream.",
    );

fn xtrim(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut options) = (args.key()?, TrimOptions::default());
    while options.take(&mut args)? {}
    args.end()?;
    if options.threshold.is_none() && matches!(options.limit, None | Some(0)) {
        return Err(NO_THRESHOLD);
    }
    let trim = options.finish(cx)?.ok_or(NO_THRESHOLD)?;
    let (trimmed, len) = match cx.slot(key).stream_mut()? {
        Some(stream) => (stream.trim(trim), stream.log.len()),
        None => Default::default(),
    };
    out.count(trimmed.count);
    let options = record(cx, key, trim.references, trimmed, len);
    journal(cx, key, options);
    Ok(())
}
