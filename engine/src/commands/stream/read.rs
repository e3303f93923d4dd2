//! Following streams: alone with `XREAD`, or as one of a group with `XREADGROUP`.

use std::ops::Range;

use resp_proto::{Protocol, parse_int};
use smallvec::SmallVec;
use store_core::stream::{Group, Log, Pending, StreamId};

use super::visit::{Visit, position};
use super::{group_of, ids, no_key_or_group, reply_entry, reply_id, stream_of};
use crate::client::{Need, Terms};
use crate::commands::prelude::*;
use crate::commands::timeout;
use crate::error::until_nul;

pub const COMMANDS: &[Spec] = &[XREAD, XREADGROUP];

/// What `>` stands for.
const UNDELIVERED: StreamId = StreamId::MAX;
/// The first word of `XREADGROUP` that can be `STREAMS`.
const AFTER_GROUP: usize = 4;

const XREAD: Spec = Spec::new("xread", |cx, args, out| read(cx, args, out, false))
    .arity(-4)
    .flags(&[Flag::ReadOnly, Flag::Blocking])
    .keys(KeySpec::share_after("STREAMS", 1, 2, KeyUse::READ))
    .doc(
        "5.0.0",
        "[COUNT count:int] [BLOCK milliseconds:int] STREAMS (key... id...)",
        "Gives the entries that follow an id, from each of several streams.",
    );

const XREADGROUP: Spec = Spec::new("xreadgroup", |cx, args, out| read(cx, args, out, true))
    .arity(-7)
    .flags(&[Flag::Write, Flag::Blocking])
    .keys(
        KeySpec::share_after("STREAMS", AFTER_GROUP, 2, KeyUse::READ).truly(streams_of_group_read),
    )
    .scope_by(scope_of_group_read)
    .doc(
        "5.0.0",
        "GROUP (group consumer) [COUNT count:int] [BLOCK milliseconds:int] \
         [CLAIM min-idle-time:int] [NOACK] STREAMS (key... id...)",
        "Gives a member of a group new entries, or those that it has not acknowledged.",
    );

/// After other options, a group or a consumer that is called "streams" misleads the key spec.
fn scope_of_group_read(words: &[&[u8]]) -> Scope {
    let is = |at: usize, word: &[u8]| words[at].eq_ignore_ascii_case(word);
    let keyword = (AFTER_GROUP..words.len()).find(|&at| is(at, b"STREAMS"));
    match keyword.is_some_and(|at| is(at - 1, b"GROUP") || is(at - 2, b"GROUP")) {
        true => Scope::All,
        false => Scope::Keys,
    }
}

fn streams_of_group_read(words: &[&[u8]]) -> Range<usize> {
    let mut at = 1;
    while let Some(word) = words.get(at) {
        if word.eq_ignore_ascii_case(b"STREAMS") {
            return at + 1..at + 1 + (words.len() - at - 1) / 2;
        }
        at += if word.eq_ignore_ascii_case(b"GROUP") { 3 } else { 1 };
    }
    0..0
}

struct Options<'a> {
    count: usize,
    /// `None` if it never waits.
    deadline: Option<Option<Millis>>,
    /// The names of the group and the consumer.
    member: Option<(&'a [u8], &'a [u8])>,
    needs_ack: bool,
    claim_after_ms: Option<i64>,
}

fn read(
    cx: &mut Cx<'_>,
    mut args: Args<'_>,
    out: &mut ReplyBuf,
    is_for_group: bool,
) -> Result<(), CmdError> {
    let all_args = args.clone();
    let options = Options::parse(&mut args, is_for_group, cx.now())?;
    let (first_key, key_count) = (all_args.len() - args.len(), args.len() / 2);
    let mut streams = SmallVec::<[(Key<'_>, StreamId); 2]>::new();
    for word in &args.rest()[key_count..] {
        let key = args.key()?;
        let is_passed_over = cx.is_retry() && !options.may_have_news(cx, key);
        if !is_passed_over {
            streams.push((key, options.start_in(cx, key, word)?));
        }
    }
    let (start, mut answered) = (out.mark(), 0);
    for &(key, after) in &streams {
        answered += usize::from(options.serve(cx, key, after, out)?);
        if out.overflowed() {
            return Ok(());
        }
    }
    match (answered, options.deadline, out.protocol()) {
        (0, None, _) => out.null_array(),
        (0, Some(_), _) if cx.is_retry() => {}
        (0, Some(deadline), _) => {
            let terms = Terms::new(options.need(), first_key..first_key + key_count, deadline);
            let group = options.member.map(|(group, _)| group.into());
            let terms = Terms { group, polls: options.claim_after_ms.is_some(), ..terms };
            // `$` means the last id as of now, and not of when the command runs again.
            let (before, ids) = all_args.rest().split_at(first_key + key_count);
            let ids = ids.iter().zip(&streams).map(|(&word, (_, after))| match until_nul(word) {
                b"$" => after.with_text(<[u8]>::to_vec),
                _ => word.to_vec(),
            });
            let ids: Vec<_> = ids.collect();
            let words = before.iter().copied().chain(ids.iter().map(Vec::as_slice));
            cx.block_as(&all_args, words, terms, out);
        }
        (_, _, Protocol::Resp2) => out.array_at(start, answered),
        (_, _, Protocol::Resp3) => out.map_at(start, answered),
    }
    Ok(())
}

impl<'a> Options<'a> {
    /// Reads up to the first key.
    fn parse(args: &mut Args<'a>, is_for_group: bool, now: Millis) -> Result<Self, CmdError> {
        let mut options = Self {
            count: usize::MAX,
            deadline: None,
            member: None,
            needs_ack: true,
            claim_after_ms: None,
        };
        let group_option = |args: &mut Args<'_>, name: &str, values: usize| {
            let is_given = args.len() > values && args.flag(name);
            if is_given && !is_for_group {
                let rest = "option is only supported by XREADGROUP. You called XREAD instead.";
                return Err(CmdError::from(format!("ERR The {name} {rest}")));
            }
            Ok(is_given)
        };
        while !(args.len() > 1 && args.flag("STREAMS")) {
            if args.flag("COUNT") {
                let count = usize::try_from(args.int()?).ok().filter(|&count| count > 0);
                options.count = count.unwrap_or(usize::MAX);
            } else if args.flag("BLOCK") {
                options.deadline = Some(timeout::after_milliseconds(args.bytes()?, now)?);
            } else if group_option(args, "GROUP", 2)? {
                options.member = Some((args.bytes()?, args.bytes()?));
            } else if group_option(args, "NOACK", 0)? {
                options.needs_ack = false;
            } else if group_option(args, "CLAIM", 1)? {
                options.claim_after_ms = Some(min_idle_time(args.bytes()?)?);
            } else {
                return Err(CmdError::SYNTAX);
            }
        }
        if args.len() % 2 == 1 {
            let (name, ids) =
                (args.command_name(), if is_for_group { " or '>'" } else { ", '+', or '$'" });
            let rule = format!("for each stream key an ID{ids} must be specified.");
            return Err(format!("ERR Unbalanced '{name}' list of streams: {rule}").into());
        } else if is_for_group && options.member.is_none() {
            return Err(CmdError::new("ERR Missing GROUP option for XREADGROUP"));
        }
        Ok(options)
    }

    fn need(&self) -> Need {
        if self.member.is_some() { Need::Group } else { Need::Stream }
    }

    /// Whether a command that has blocked should look at `key` again.
    fn may_have_news(&self, cx: &mut Cx<'_>, key: Key<'_>) -> bool {
        cx.can_reach(key) && self.need().may_be_met_by(cx.type_of(key))
    }

    /// Checks a stream, and gives the id after which `word` says to read it.
    fn start_in(&self, cx: &mut Cx<'_>, key: Key<'_>, word: &[u8]) -> Result<StreamId, CmdError> {
        let stream = stream_of(cx.read(key))?;
        if let Some((name, _)) = self.member
            && stream.and_then(|stream| stream.groups.get(name)).is_none()
        {
            return Err(no_key_or_group(key, name, " in XREADGROUP with GROUP option"));
        }
        let log = stream.map(|stream| &stream.log);
        match (until_nul(word), self.member) {
            (b">", Some(_)) => Ok(UNDELIVERED),
            (b">", None) => Err(CmdError::new(
                "ERR The > ID can be specified only when calling XREADGROUP using the GROUP \
                 <group> <consumer> option.",
            )),
            (&[id @ (b'$' | b'+')], Some(_)) => Err(meaningless_in_group(id.into())),
            (b"$", None) => Ok(log.map(Log::last_id).unwrap_or_default()),
            (b"+", None) => {
                Ok(log.and_then(Log::last).and_then(|last| last.id.previous()).unwrap_or_default())
            }
            _ => ids::exact(word),
        }
    }

    /// Replies with one stream's name and entries, unless it has nothing to say. Says which.
    fn serve(
        &self,
        cx: &mut Cx<'_>,
        key: Key<'_>,
        after: StreamId,
        out: &mut ReplyBuf,
    ) -> Result<bool, CmdError> {
        let start = out.mark();
        if out.protocol() == Protocol::Resp2 {
            out.array(2);
        }
        out.bulk(key.name());
        let (entries_start, now, mut count) = (out.mark(), cx.now(), 0);
        let mut slot = cx.slot_to_read(key);
        let is_history = self.member.is_some() && after != UNDELIVERED;
        if let Some((group_name, consumer)) = self.member {
            let (group, log) = group_of(&mut slot, group_name)?.expect("the group was checked");
            let mut visit = Visit::begin(group, consumer, now);
            count = match after.next() {
                Some(first) => self.reread(group, log, &mut visit, first, out),
                None => self.read_undelivered(group, log, &mut visit, out),
            };
            let position = position(group);
            visit.end(cx, key, group_name, position);
        } else if let (Some(stream), Some(first)) = (stream_of(slot.entry())?, after.next()) {
            stream.log.entries_from(first).take(self.count).for_each(|entry| {
                reply_entry(out, entry, 0);
                count += 1;
            });
        }
        let has_answer = count > 0 || is_history;
        if has_answer {
            out.array_at(entries_start, count)
        } else {
            out.truncate(start)
        }
        Ok(has_answer)
    }

    /// Replies with what the consumer has not acknowledged, and says how many entries that is.
    fn reread(
        &self,
        group: &mut Group,
        log: &Log,
        visit: &mut Visit<'_>,
        first: StreamId,
        out: &mut ReplyBuf,
    ) -> usize {
        let owned = group.pending_of(&group.consumers[visit.consumer], first);
        let owned: Vec<Pending> = owned.take(self.count).collect();
        for &Pending { id, deliveries, .. } in &owned {
            if let Some(entry) = log.get(id) {
                reply_entry(out, entry, 0);
                visit.deliver(group, id, deliveries.saturating_add(1));
            } else {
                out.array(2);
                reply_id(out, id);
                out.null_array();
            }
        }
        owned.len()
    }

    /// Replies with the entries that can be claimed and then with new ones, and counts them.
    fn read_undelivered(
        &self,
        group: &mut Group,
        log: &Log,
        visit: &mut Visit<'_>,
        out: &mut ReplyBuf,
    ) -> usize {
        let (now, mut count) = (visit.time, 0);
        // With `CLAIM`, each entry also says how long it had waited, and after how many deliveries.
        let mut reply = |entry, history: [i64; 2]| {
            let history = if self.claim_after_ms.is_some() { &history[..] } else { &[] };
            reply_entry(out, entry, history.len());
            history.iter().for_each(|&number| out.int(number));
            count += 1;
        };
        let mut room = self.count;
        if let Some(ms) = self.claim_after_ms {
            let idle = group.pending_oldest_first().take_while(|it| now.0 - it.delivered.0 >= ms);
            let idle: Vec<_> =
                idle.filter_map(|it| Some((it, log.get(it.id)?))).take(room).collect();
            room -= idle.len();
            for (Pending { id, delivered, deliveries, .. }, entry) in idle {
                reply(entry, [now.0 - delivered.0, deliveries]);
                visit.deliver(group, id, deliveries.saturating_add(1));
            }
        }
        group.read_new(log, room, |group, entry| {
            reply(entry, [0, 0]);
            if self.needs_ack {
                visit.deliver(group, entry.id, 1);
            }
        });
        visit.note_activity(group, now);
        count
    }
}

fn min_idle_time(word: &[u8]) -> Result<i64, CmdError> {
    match parse_int(word) {
        None => Err(CmdError::new("ERR min-idle-time is not an integer or out of range")),
        Some(..0) => Err(CmdError::new("ERR min-idle-time must be a positive integer")),
        Some(ms) => Ok(ms),
    }
}

fn meaningless_in_group(id: char) -> CmdError {
    CmdError::from(format!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the history \
         of this consumer by specifying a proper ID, or use the > ID to get new messages. The {id} \
         ID would just return an empty result set."
    ))
}
