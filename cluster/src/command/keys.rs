//! The subcommands about the keys in slots.

use resp_proto::{ReplyBuf, parse_int};

use super::{Outcome, Refusal, Server, as_slot, integer, shown, slot};
use crate::{Cluster, SLOTS};

pub(super) fn count(slot: &[u8], server: &dyn Server, out: &mut ReplyBuf) -> Outcome {
    out.count(server.count_keys(as_slot(integer(slot)?).ok_or(Refusal::InvalidSlot)?));
    Ok(())
}

pub(super) fn list(slot: &[u8], limit: &[u8], server: &dyn Server, out: &mut ReplyBuf) -> Outcome {
    let (Some(slot), Ok(limit)) = (as_slot(integer(slot)?), integer(limit)?.try_into()) else {
        return Err(Refusal::InvalidSlotOrCount);
    };
    let keys = server.list_keys(slot, limit);
    out.array(keys.len());
    keys.iter().for_each(|key| out.bulk(key));
    Ok(())
}

impl Cluster {
    pub(super) fn write_slot_statistics(
        &self,
        name: &[u8],
        args: &[&[u8]],
        server: &dyn Server,
        out: &mut ReplyBuf,
    ) -> Outcome {
        let served = self.slots.of(self.leader_of(self.me()).id);
        let counted = |slot| (slot, server.count_keys(slot));
        let rows: Vec<_> = match (&args[0].to_ascii_lowercase()[..], &args[1..]) {
            (b"slotsrange", [first, last]) => match (slot(first)?, slot(last)?) {
                (first, last) if first > last => {
                    return Err(Refusal::BackwardStatistics(first, last));
                }
                (first, last) => (served & &(first..=last).into()).iter().map(counted).collect(),
            },
            (b"orderby", [metric, options @ ..]) if metric.eq_ignore_ascii_case(b"key-count") => {
                let (limit, is_rising) = order(options)?;
                let mut rows: Vec<_> = served.iter().map(counted).collect();
                rows.sort_by_key(|&(_, keys)| if is_rising { keys } else { usize::MAX - keys });
                rows.into_iter().take(limit).collect()
            }
            (b"orderby", _) => return Err(Refusal::UnknownMetric),
            _ => return Err(Refusal::Usage(shown(name))),
        };
        out.array(rows.len());
        for (slot, keys) in rows {
            out.array(2);
            out.int(slot.into());
            out.map(1);
            out.bulk("key-count");
            out.count(keys);
        }
        Ok(())
    }
}

/// Reads `[LIMIT count] [ASC | DESC]`.
fn order(options: &[&[u8]]) -> Outcome<(usize, bool)> {
    let (mut limit, mut is_rising, mut words) = (None, None, options.iter());
    while let Some(word) = words.next() {
        let is_repeated = match &word.to_ascii_lowercase()[..] {
            b"limit" => {
                let count = parse_int(words.next().ok_or(Refusal::Syntax)?);
                let count = count.filter(|count| (1..=SLOTS.into()).contains(count));
                limit.replace(count.ok_or(Refusal::LimitOutOfRange)? as usize).is_some()
            }
            direction @ (b"asc" | b"desc") => is_rising.replace(direction == b"asc").is_some(),
            _ => return Err(Refusal::Syntax),
        };
        if is_repeated {
            return Err(Refusal::RepeatedFilter);
        }
    }
    Ok((limit.unwrap_or(SLOTS.into()), is_rising.unwrap_or(false)))
}
