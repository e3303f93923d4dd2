//! Random values, made the way commands make them.

use fastrand::Rng;
use persist::rdb::Limits;
use store_core::stream::{NodeLimits, Stream, StreamId, TokenLimits};
use store_core::{
    Bloom, Cuckoo, CuckooShape, End, Entry, FieldDeadline, Keyspace, Millis, NewValue, Stamp,
};

pub const TYPES: usize = 8;

/// A value of the `nth` type, with about `len` elements.
pub fn sample(rng: &mut Rng, nth: usize, len: usize) -> Entry {
    let (keyspace, limits) = (Keyspace::new(1), Limits::default());
    let (key, mut access) = (keyspace.key(b"k"), keyspace.access());
    access.lock(&[key]);
    let (mut slot, style) = (access.slot(0, key), rng.u8(..4));
    let texts: Vec<_> = (0..len).map(|_| text(rng, style)).collect();
    match nth % TYPES {
        0 => slot.set_string(&texts.concat(), None),
        1 => _ = slot.edit_list(limits.list).unwrap().push(End::Tail, &texts),
        2 => {
            let mut set = slot.edit_set(limits.set).unwrap();
            texts.iter().for_each(|member| _ = set.add(&[member]));
        }
        3 => {
            for member in &texts {
                let scores = [rng.f64() - 0.5, rng.i8(..).into(), 1.0, f64::INFINITY];
                let score = rng.choice(scores);
                let mut set = slot.edit_sorted_set().unwrap();
                set.update(member[..].into(), limits.sorted_set, |_| score);
            }
        }
        4 => {
            let (mut hash, is_timed) = (slot.into_hash(limits.hash).unwrap(), rng.bool());
            for (at, name) in texts.iter().enumerate() {
                let is_expiring = is_timed && (at == len - 1 || rng.bool());
                let deadline = is_expiring.then(|| Millis(rng.i64(1..1 << 46)));
                hash.set_all(&[[name, &texts[len - 1 - at]]], FieldDeadline::Set(deadline));
            }
        }
        5 => slot.put(Entry::new(
            b"k",
            NewValue::stream(stream(rng, &texts)),
            None,
            Stamp::default(),
        )),
        6 => {
            let mut filter = Bloom::new(rng.u64(1..50), 0.01, 2, true).unwrap();
            texts.iter().for_each(|item| _ = filter.add(item).unwrap());
            slot.set_filter(filter);
        }
        _ => {
            let shape = CuckooShape { bucket_size: rng.u16(2..5), max_moves: 20, expansion: 2 };
            let mut filter = Cuckoo::new(16, shape).unwrap();
            (0..len).for_each(|item| filter.add(&item.to_le_bytes()).unwrap());
            slot.set_filter(filter);
        }
    }
    access.slot(0, key).take().unwrap()
}

/// Higher styles add short text, then long text, then lengths at the edges of encodings.
fn text(rng: &mut Rng, style: u8) -> Vec<u8> {
    let len = match rng.u8(..=style) {
        0 => return (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
        1 => rng.usize(..20),
        2 => rng.usize(..140),
        _ if rng.u8(..20) > 0 => return b"same".repeat(rng.usize(..20)),
        _ => rng.choice([4095, 4096, 8000, 16_377, 16_378, 16_384]).unwrap(),
    };
    let letters = rng.choice([1, 3, 255]).unwrap();
    (0..len).map(|_| rng.u8(..=letters)).collect()
}

fn stream(rng: &mut Rng, texts: &[Vec<u8>]) -> Stream {
    let mut stream = Stream::new(Limits::default().tokens);
    let (mut id, mut ids) = (StreamId::MIN, Vec::new());
    for text in texts {
        id = match rng.bool() {
            true => id.next().unwrap(),
            false => {
                StreamId { ms: id.ms + (rng.u64(..) >> rng.u32(14..64)) + 1, seq: rng.u64(..) / 2 }
            }
        };
        let fields = [[if rng.u8(..4) == 0 { &text[..] } else { b"a" }, text], [b"7", b"-1"]];
        stream.log.add(id, &fields[..rng.usize(1..=2)], NodeLimits { entries: 10, bytes: 4096 });
        ids.push(id);
    }
    for name in &[b"g", b"1"][..rng.usize(..=2)] {
        let (group, hands_back) = (stream.groups.create(*name).unwrap(), rng.bool());
        group.read_new(&stream.log, rng.usize(..=ids.len()), |_, _| ());
        for _ in 0..ids.len() / 2 {
            let (id, time) = (ids[rng.usize(..ids.len())], Millis(rng.i64(0..1 << 42)));
            let (consumer, _) = group.consumers.greet(&[rng.u8(..3)], time);
            group.consumers[consumer].active = rng.bool().then_some(time);
            match hands_back && rng.bool() {
                true => group.hand_back(id, rng.choice([0, i64::MAX]).unwrap()),
                false => group.assign(id, consumer, time, rng.i64(1..5)),
            }
        }
    }
    if rng.u8(..3) == 0 {
        stream.producers.reset(TokenLimits { seconds: rng.u32(1..1000), tokens: 5 });
        stream.producers.count_repeat();
        for (token, &id) in ids.iter().enumerate() {
            stream.producers.record(&[rng.u8(..3)], token.to_string().as_bytes(), id);
        }
    }
    ids.iter().filter(|_| rng.u8(..5) == 0).for_each(|&id| _ = stream.log.delete(id));
    stream
}
