//! Overlapping the cache misses that a batch of commands will meet: in the locks, the tables and
//! the entries, and inside collections.

use arrayvec::ArrayVec;

use super::{Access, DbIndex, Key, Keyspace, Part};
use crate::stream::Group;
use crate::table::{Probe, Table};
use crate::{Entry, LargeSortedSet, Object, Value, prefetch};

/// The lookups that wait for their index at one time: about as many misses as a core overlaps.
const IN_FLIGHT: usize = 16;
/// How much of a packed value is fetched. The processor follows a longer search by itself.
const PACKED_BYTES: usize = 1024;

impl Keyspace {
    /// Starts to fetch the lock of `key`'s shard, which another core may have used last, and the
    /// table of its slot.
    #[inline]
    pub fn prefetch_lock(&self, key: Key<'_>) {
        let lock = self.lock_of(key);
        prefetch::for_write(&self.locks[lock]);
        if let Part::Slot(index) = self.part_of(self.shard_of(key)) {
            let first = std::ptr::without_provenance::<Table>(self.slot_addresses[lock]);
            prefetch::for_read(first.wrapping_add(index));
            // The fields that a search reads may lie across two lines.
            prefetch::for_read(first.wrapping_add(index).wrapping_byte_add(32));
        }
    }
}

impl Access<'_> {
    /// Starts to load the buckets of `keys`, and then their entries, so that the cache misses of
    /// many keys overlap. Each key remembers where it was seen. Keys whose shards are not held are passed over.
    pub fn prefetch(&self, db: DbIndex, keys: &mut [Key<'_>]) {
        const AT_ONCE: usize = 16;
        for keys in keys.chunks_mut(AT_ONCE) {
            if self.keyspace.slot_of.is_some() {
                self.prefetch_segments(keys);
            }
            // A prefetch that misses the TLB holds up what follows it. So first work out every
            // address, and then issue them back to back, where their page walks overlap.
            let mut probes = [Probe::default(); AT_ONCE];
            for (probe, &key) in probes.iter_mut().zip(&*keys) {
                let table = self.held_table(db, key).flatten();
                *probe = table.and_then(|table| table.probe(key.hash)).unwrap_or_default();
            }
            let probes = &probes[..keys.len()];
            probes.iter().for_each(|probe| probe.prefetch_buckets());
            let mut entries = [None; AT_ONCE];
            for ((entry, key), probe) in entries.iter_mut().zip(&mut *keys).zip(probes) {
                (*entry, key.guess) = probe.likely_entry().unzip();
            }
            let entries = entries[..keys.len()].iter().flatten().copied();
            let mut has_object = false;
            for entry in entries.clone() {
                entry.prefetch();
                has_object |= entry.is_object();
            }
            if has_object {
                prefetch_objects(entries);
            }
        }
    }

    /// The segments of slots are too many to stay in the cache.
    #[inline(never)]
    fn prefetch_segments(&self, keys: &[Key<'_>]) {
        for &key in keys {
            self.held_table(0, key).flatten().inspect(|table| table.prefetch_segment(key.hash));
        }
    }

    /// Starts to load what finding each key's members, fields or group will read. It reads the
    /// keys' entries, so it follows [`Self::prefetch`].
    pub fn prefetch_members<'a>(
        &self,
        db: DbIndex,
        wanted: impl Iterator<Item = (Key<'a>, impl Iterator<Item = &'a [u8]>)>,
    ) {
        let (mut in_flight, mut started) = ([None; IN_FLIGHT], 0);
        let mut sorted = ArrayVec::<_, IN_FLIGHT>::new();
        let mut streams = ArrayVec::<_, IN_FLIGHT>::new();
        let prefetch_leaf = |(set, hash): (&LargeSortedSet, u32)| set.prefetch_leaf(hash);
        for (key, mut members) in wanted {
            match self.peek(db, key).map(|entry| entry.value()) {
                Some(Value::Packed(_, bytes)) => {
                    prefetch::bytes(&bytes[..bytes.len().min(PACKED_BYTES)]);
                }
                Some(Value::Object(Object::Hash(table) | Object::Set(table))) => {
                    for member in members {
                        let lookup = table.start_lookup(member.into());
                        if let Some(oldest) = in_flight[started % IN_FLIGHT].replace(lookup) {
                            oldest.prefetch_bucket();
                        }
                        started += 1;
                    }
                }
                Some(Value::Object(Object::SortedSet(set))) => {
                    for member in members {
                        if sorted.is_full() {
                            sorted.drain(..).for_each(prefetch_leaf);
                        }
                        sorted.push((&**set, set.start_lookup(member.into())));
                    }
                }
                Some(Value::Object(Object::Stream(stream))) => {
                    streams.extend(
                        members.next().filter(|_| !streams.is_full()).map(|name| (stream, name)),
                    );
                }
                _ => {}
            }
        }
        in_flight.into_iter().flatten().for_each(|lookup| lookup.prefetch_bucket());
        sorted.into_iter().for_each(prefetch_leaf);
        if !streams.is_empty() {
            let groups = streams.iter().filter_map(|(stream, name)| stream.groups.likely(name));
            Group::prefetch_all(&groups.collect::<ArrayVec<_, IN_FLIGHT>>());
        }
    }
}

/// Follows the pointers from entries to their objects and on, each step for all of them at once.
#[inline(never)]
fn prefetch_objects<'e>(entries: impl Iterator<Item = &'e Entry> + Clone) {
    let objects = entries.filter_map(|entry| match entry.value() {
        Value::Object(object) => Some(object),
        Value::Packed(..) => None,
    });
    objects.clone().for_each(prefetch::all_of);
    // A stream is an object even when it is short, so there can be very many.
    let streams = objects.filter_map(|object| match object {
        Object::Stream(stream) => Some(&**stream),
        _ => None,
    });
    streams.clone().for_each(prefetch::all_of);
    streams.for_each(|stream| stream.log.prefetch());
}
