//! Adding a message only once: the `IDMP` options of `XADD`, and the commands behind them.

use std::borrow::Cow;

use persist::rdb::{self, Version};
use store_core::stream::TokenLimits;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::{FAST_ADD, FAST_WRITE, ids};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[XCFGSET, XIDMPRECORD];

/// The limits of a new stream.
#[inline]
pub fn default_limits(cx: &Cx<'_>) -> TokenLimits {
    let limits = cx.settings().token_limits();
    if limits != rdb::Limits::default().tokens {
        cx.engine.note_rdb_version(Version::IDEMPOTENT_IDS);
    }
    limits
}

/// `IDMP producer token`, or `IDMPAUTO producer`.
pub struct MessageOption<'a> {
    producer: &'a [u8],
    token: Option<&'a [u8]>,
}

/// What tells a message from its repeats.
pub struct Message<'a> {
    pub producer: &'a [u8],
    pub token: Cow<'a, [u8]>,
}

impl<'a> MessageOption<'a> {
    /// Takes the next option into `option` if it is one of these.
    pub fn take(args: &mut Args<'a>, option: &mut Option<Self>) -> Result<bool, CmdError> {
        let mut is_named = |name, words| args.len() > words && args.flag(name);
        let forms = [("IDMP", 2), ("IDMPAUTO", 1)];
        let Some((name, words)) = forms.into_iter().find(|&(name, words)| is_named(name, words))
        else {
            return Ok(false);
        };
        if option.is_some() {
            return Err(CmdError::new("ERR syntax error, IDMP/IDMPAUTO specified multiple times"));
        }
        let mut word = |what: &str| match args.bytes()? {
            [] => Err(format!("ERR syntax error, {name} requires a non-empty {what} ID").into()),
            word => Ok::<_, CmdError>(word),
        };
        let producer = word("producer")?;
        let token = (words == 2).then(|| word("idempotent")).transpose()?;
        *option = Some(Self { producer, token });
        Ok(true)
    }

    /// Without a token of its own, a message is known by its fields, in whatever order.
    pub fn identify(self, fields: &[[&[u8]; 2]]) -> Message<'a> {
        let digest = || {
            let each = fields.iter().map(|[name, value]| xxh3_128_with_seed(value, xxh3_64(name)));
            each.fold(0, u128::wrapping_add).to_le_bytes().to_vec().into()
        };
        Message { producer: self.producer, token: self.token.map_or_else(digest, Cow::Borrowed) }
    }
}

const XCFGSET: Spec =
    Spec::new("xcfgset", xcfgset).arity(-2).flags(FAST_WRITE).key_at(1, KeyUse::UPDATE).doc(
        "8.6.0",
        "key [IDMP-DURATION seconds:int] [IDMP-MAXSIZE size:int]",
        "Sets how long and how many idempotent ids a stream remembers; a change forgets them all.",
    );

fn xcfgset(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, reclaimer) = (args.key()?, cx.engine.keyspace.reclaimer());
    let mut slot = cx.slot(key);
    let producers = &mut slot.stream_mut()?.ok_or(CmdError::NO_SUCH_KEY)?.producers;
    if args.is_empty() {
        return Err(CmdError::new("ERR At least one parameter must be specified"));
    }
    let (mut seconds, mut tokens) = (None, None);
    while args.len() >= 2 {
        let (value, name, max, unit) = if args.flag("IDMP-DURATION") {
            (&mut seconds, "IDMP-DURATION", 86_400, "seconds")
        } else if args.flag("IDMP-MAXSIZE") {
            (&mut tokens, "IDMP-MAXSIZE", 10_000, "entries")
        } else {
            break;
        };
        if value.is_some() {
            return Err(format!("ERR {name} specified multiple times").into());
        }
        let given = u32::try_from(args.int()?).ok().filter(|given| (1..=max).contains(given));
        *value =
            Some(given.ok_or_else(|| format!("ERR {name} must be between 1 and {max} {unit}"))?);
    }
    args.end()?;
    let old = producers.limits();
    let new = TokenLimits {
        seconds: seconds.unwrap_or(old.seconds),
        tokens: tokens.unwrap_or(old.tokens),
    };
    if new != old {
        let (is_heavy, forgotten) = (producers.is_heavy(), producers.reset(new));
        if is_heavy {
            reclaimer.free(forgotten, 1);
        }
        cx.engine.note_rdb_version(Version::IDEMPOTENT_IDS);
        cx.changed(key, Event::XBookkeeping);
    }
    out.ok();
    Ok(())
}

const XIDMPRECORD: Spec =
    Spec::new("xidmprecord", xidmprecord).arity(5).flags(FAST_ADD).key_at(1, KeyUse::UPDATE).doc(
        "8.6.2",
        "key pid iid stream-id",
        "Records that a producer added an entry under an idempotent id.",
    );

fn xidmprecord(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    const TAKEN: CmdError =
        CmdError::new("ERR IID already exists for this producer with a different stream ID");

    let (key, producer, token) = (args.key()?, args.bytes()?, args.bytes()?);
    let (id, now) = (ids::exact(args.bytes()?)?, cx.now());
    if producer.is_empty() {
        return Err(CmdError::new("ERR producer ID must be non-empty"));
    } else if token.is_empty() {
        return Err(CmdError::new("ERR idempotent ID must be non-empty"));
    }
    let is_replay = cx.is_replay();
    let mut slot = cx.slot(key);
    let stream = slot.stream_mut()?.ok_or(CmdError::NO_SUCH_KEY)?;
    stream.log.get(id).ok_or(CmdError::new("ERR No such message in stream"))?;
    match stream.producers.find(producer, token, now) {
        Some(recorded) if recorded == id => {}
        // The server that journalled it may have had a shorter memory.
        Some(_) if !is_replay => return Err(TAKEN),
        _ => {
            stream.producers.sweep(now);
            stream.producers.record(producer, token, id);
            cx.engine.note_rdb_version(Version::IDEMPOTENT_IDS);
            cx.changed(key, Event::XBookkeeping);
        }
    }
    out.ok();
    Ok(())
}
