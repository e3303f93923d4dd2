//! A value as bytes that any server can take back: `DUMP` and `RESTORE`.

use persist::rdb::{self, Payload};
use resp_proto::parse_int;
use store_core::Entry;

use crate::EffectWord;
use crate::commands::deadline::Lifetime;
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[DUMP, RESTORE, RESTORE_ASKING];

/// A payload of this size can take a millisecond to decode, which other clients do not wait for.
const DECODE_ASIDE_BYTES: usize = 128 * 1024;

const BUSY_KEY: CmdError = CmdError::new("BUSYKEY Target key name already exists.");
const BAD_TTL: CmdError = CmdError::new("ERR Invalid TTL value, must be >= 0");
const BAD_IDLE_TIME: CmdError = CmdError::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: CmdError = CmdError::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
pub const BAD_ENDING: CmdError = CmdError::new("ERR DUMP payload version or checksum are wrong");
const BAD_VALUE: CmdError = CmdError::new("ERR Bad data format");

const DUMP: Spec = Spec::new("dump", dump)
    .arity(2)
    .flags(&[Flag::ReadOnly])
    .key_at(1, KeyUse::READ)
    .tips(tips::VARIES)
    .doc("2.6.0", "key", "Gives a key's value as a payload for RESTORE.");

fn dump(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let compression = cx.settings().rdbcompression;
    match cx.read(args.key()?) {
        Some(entry) => out.bulk(rdb::dump(entry, compression)),
        None => out.null(),
    }
    Ok(())
}

const fn restoring(name: &'static str, since: &'static str, summary: &'static str) -> Spec {
    let syntax = "key ttl:int serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds:int] \
                  [FREQ frequency:int]";
    Spec::new(name, restore)
        .arity(-4)
        .flags(&[Flag::Write, Flag::DenyOom])
        .key_at(1, KeyUse::OVERWRITE)
        .categories(&["dangerous"])
        .doc(since, syntax, summary)
}

const RESTORE: Spec = restoring(
    "restore",
    "2.6.0",
    "Creates a key from a payload of DUMP, once that has been checked in full.",
);

const RESTORE_ASKING: Spec =
    restoring("restore-asking", "3.0.0", "Does `RESTORE`, also in a slot that is being imported.")
        .flags(&[Flag::Asking]);

fn restore(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let decoded = cx.take_errand();
    let (key, ttl, payload) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::read(args.clone())?;
    if !options.may_replace && cx.slot(key).exists() {
        return Err(BUSY_KEY);
    }
    let lifetime = match parse_int(ttl).ok_or(CmdError::NOT_INT)? {
        ..0 => return Err(BAD_TTL),
        0 => Lifetime::Endless,
        at if options.is_absolute => Lifetime::until(Millis(at), cx.present()),
        span => Lifetime::until(Millis(cx.now().0.saturating_add(span)), cx.present()),
    };
    let deadline = if let Lifetime::Until(deadline) = lifetime { Some(deadline) } else { None };
    let stamp = rdb::Usage::stamp(options.usage, cx.settings().tracking(), cx.now());
    let limits = cx.settings().load_limits();
    let decode = move |name: &[u8], payload: &[u8]| -> Result<Entry, CmdError> {
        let entry =
            Payload::open(payload).or(Err(BAD_ENDING))?.entry(name, deadline, stamp, limits);
        entry
            .inspect_err(|error| tracing::debug!("RESTORE refused a payload {error}"))
            .or(Err(BAD_VALUE))
    };
    let entry = match decoded {
        None if payload.len() >= DECODE_ASIDE_BYTES && cx.can_send_errand() => {
            let (name, payload) = (key.name().to_vec(), payload.to_vec());
            return Err(cx.send_errand(move || decode(&name, &payload)));
        }
        decoded => decoded.unwrap_or_else(|| decode(key.name(), payload))?,
    };

    if lifetime != Lifetime::Over {
        cx.engine.note_rdb_version(rdb::Version::needed_by(&entry));
        let mut slot = cx.slot(key);
        slot.restore(entry);
        // It may have been decoded a while ago.
        if slot.deadline() != deadline {
            slot.set_deadline(deadline);
        }
        cx.changed(key, Event::Restore);
        if let Some(deadline) = deadline.filter(|_| !options.is_absolute) {
            let rest = args.rest().iter().map(|&word| EffectWord::from(word));
            let start = effect!["RESTORE", key, deadline, payload];
            cx.effect(start.into_iter().chain(rest).chain(effect!["ABSTTL"]));
        }
    } else if cx.slot(key).delete() {
        cx.changed(key, Event::Del);
        cx.effect_removal(key);
    }
    out.ok();
    Ok(())
}

#[derive(Default)]
struct Options {
    may_replace: bool,
    is_absolute: bool,
    usage: Option<rdb::Usage>,
}

impl Options {
    fn read(mut args: Args<'_>) -> Result<Self, CmdError> {
        use rdb::Usage::{Frequency, IdleSeconds};
        let mut options = Self::default();
        while !args.is_empty() {
            if args.flag("REPLACE") {
                options.may_replace = true;
            } else if args.flag("ABSTTL") {
                options.is_absolute = true;
            } else if !matches!(options.usage, Some(Frequency(_))) && args.flag("IDLETIME") {
                options.usage = Some(IdleSeconds(args.int()?.try_into().or(Err(BAD_IDLE_TIME))?));
            } else if !matches!(options.usage, Some(IdleSeconds(_))) && args.flag("FREQ") {
                options.usage = Some(Frequency(args.int()?.try_into().or(Err(BAD_FREQUENCY))?));
            } else {
                return Err(CmdError::SYNTAX);
            }
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    /// Checks a transcript in which `NEW` stands for the payload of the string "new".
    #[track_caller]
    fn check_with_payload(transcript: &str) {
        check(&transcript.replace("NEW", r#""\x00\x03new\x0b\x00Y\xab\xfcfa\xf7\xfe\xf5""#));
    }

    #[test]
    fn a_payload_is_restored_only_where_it_may_be() {
        check_with_payload(
            r"
            a> DUMP k                  | $-1
            a> RESTORE k 0 NEW         | +OK
            a> DUMP k                  | $15 \x00\x03new\x0b\x00Y\xab\xfcfa\xf7\xfe\xf5
            a> RPUSH l x               | :1
            a> PEXPIRE l 100           | :1
            a> RESTORE l 0 NEW         | -BUSYKEY Target key name already exists.
            a> RESTORE l 0 NEW REPLACE | +OK
            a> GET l                   | $3 new
            a> PTTL l                  | :-1
            ",
        );
    }

    #[test]
    fn the_journal_has_a_fixed_deadline_or_a_deletion() {
        check_with_payload(
            r"
            a> RESTORE k 100 NEW IDLETIME 70     | +OK
            a> PTTL k                            | :100
            a> OBJECT IDLETIME k                 | :70
            journal | SELECT 0; RESTORE k 1700000000100 \x00\x03new... IDLETIME 70 ABSTTL
            a> RESTORE k 5 NEW ABSTTL REPLACE    | +OK
            a> RESTORE k 5 NEW ABSTTL            | +OK
            a> EXISTS k                          | :0
            journal | DEL k
            a> RESTORE k 9223372036854775807 NEW | +OK
            a> EXISTS k                          | :1
            ",
        );
    }

    #[test]
    fn errors_come_in_the_order_of_redis_and_change_nothing() {
        check(
            r#"
            a> SET k v                             | +OK
            a> RESTORE k x y IDLETIME 1 FREQ 1     | -ERR syntax error
            a> RESTORE k x y IDLETIME -1           | -ERR Invalid IDLETIME value, must be >= 0
            a> RESTORE k x y FREQ 256              | -ERR Invalid FREQ value, must be >= 0 and <= 255
            a> RESTORE k x y                       | -BUSYKEY Target key name already exists.
            a> RESTORE k x y REPLACE               | -ERR value is not an integer or out of range
            a> RESTORE k -1 y REPLACE              | -ERR Invalid TTL value, must be >= 0
            a> RESTORE k 0 y REPLACE               | -ERR DUMP payload version or checksum are wrong
            a> RESTORE k 0 "\x02\x02\x01a\x01a\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00" REPLACE | -ERR Bad data format
            a> GET k                               | $1 v
            "#,
        );
    }
}
