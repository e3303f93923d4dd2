//! All that a client could learn of a value, as lines of text.

use store_core::stream::{Stream, StreamId};
use store_core::{
    Bloom, Cuckoo, Element, Entry, Filter, HashStage, Millis, SetEncoding, Type, compare_scored,
};

fn text(element: Element<'_>) -> String {
    element.with_text(|text| match str::from_utf8(text) {
        Ok(text) => text.to_owned(),
        Err(_) => text.escape_ascii().to_string(),
    })
}

/// The contents, in their order where that is fixed. Also checks that lookups agree with them.
pub fn contents(entry: &Entry) -> Vec<String> {
    let sorted_if = |is_unordered: bool, mut lines: Vec<String>| {
        if is_unordered {
            lines.sort();
        }
        lines
    };
    match entry.value().value_type() {
        Type::String => vec![text(entry.string().unwrap().bytes().into())],
        Type::List => {
            let list = entry.list().unwrap();
            assert!(!list.is_empty() && list.iter_back().count() == list.len());
            list.iter().map(text).collect()
        }
        Type::Set => {
            let set = entry.set().unwrap();
            assert!(set.iter().all(|it| set.contains(it)) && set.iter().count() == set.len());
            sorted_if(set.encoding() == SetEncoding::HashTable, set.iter().map(text).collect())
        }
        Type::SortedSet => {
            let set = entry.sorted_set().unwrap();
            assert!(set.iter().is_sorted_by(|a, b| compare_scored(a, b).is_lt()));
            assert!(set.iter().enumerate().all(|(at, it)| set.rank(it.0) == Some((at, it.1))));
            set.iter().map(|(member, score)| format!("{}={}", text(member), score + 0.0)).collect()
        }
        Type::Hash => {
            let hash = entry.hash().unwrap();
            assert!(hash.iter().all(|it| hash.get(it.name) == Some(it)));
            let lines = hash.iter().map(|it| {
                let deadline = it.deadline.map_or(String::new(), |at| format!("@{}", at.0));
                format!("{}={}{deadline}", text(it.name), text(it.value))
            });
            sorted_if(hash.stage() == HashStage::Outgrown, lines.collect())
        }
        Type::Stream => stream(entry.stream().unwrap()),
        Type::Bloom => filter(entry.filter::<Bloom>().unwrap()),
        Type::Cuckoo => filter(entry.filter::<Cuckoo>().unwrap()),
    }
}

/// What `OBJECT ENCODING` goes by.
pub fn encoding(entry: &Entry) -> String {
    let (list, set) = (entry.list().map(|it| it.is_compact()), entry.set().map(|it| it.encoding()));
    let hash = entry.hash().map(|it| it.stage());
    format!("{list:?} {set:?} {hash:?} {:?}", entry.sorted_set().map(|it| it.is_packed()))
}

fn stream(Stream { log, groups, producers }: &Stream) -> Vec<String> {
    let (last, deleted, added) = (log.last_id(), log.max_deleted_id, log.entries_added);
    let mut lines = vec![format!("last {last:?}, deleted {deleted:?}, added {added}")];
    for entry in log.entries_from(StreamId::MIN) {
        assert!(log.get(entry.id).is_some());
        let fields = entry.fields().map(|(name, value)| format!(" {}={}", text(name), text(value)));
        lines.push(format!("{:?}{}", entry.id, fields.collect::<String>()));
    }
    for (name, group) in groups.iter() {
        let (name, at, read) = (name.escape_ascii(), group.last_delivered_id, group.entries_read);
        lines.push(format!("group {name} at {at:?}, read {read:?}, lag {:?}", group.lag(log)));
        for consumer in group.consumers.iter() {
            let (name, seen) = (consumer.name().escape_ascii(), consumer.seen.0);
            lines.push(format!("consumer {name} {seen} {:?}", consumer.active.map(|at| at.0)));
            let pending = group.pending_of(consumer, StreamId::MIN);
            lines.extend(
                pending.map(|it| format!("{:?} {} x{}", it.id, it.delivered.0, it.deliveries)),
            );
        }
        let handed_back = group.pending_oldest_first().filter(|it| it.owner.is_none());
        lines.extend(handed_back.map(|it| format!("handed back {:?} x{}", it.id, it.deliveries)));
    }
    if producers.is_used() {
        lines.push(format!("{:?} {:?}", producers.limits(), producers.counts(Millis(0))));
        for (name, tokens) in producers.iter() {
            lines.extend(tokens.map(|(token, id)| format!("{name:?} sent {token:?} for {id:?}")));
        }
    }
    lines
}

fn filter(filter: &impl Filter) -> Vec<String> {
    let (mut lines, mut offset) = (vec![format!("{:?}", filter.header())], 0);
    loop {
        let piece = filter.piece(offset);
        offset += piece.len();
        lines.push(piece.escape_ascii().to_string());
        if piece.is_empty() {
            lines.push(filter.contains(b"0").to_string());
            return lines;
        }
    }
}
