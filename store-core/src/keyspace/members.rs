//! Overlapping the cache misses that a batch of commands will meet inside its collections.

use arrayvec::ArrayVec;

use super::{Access, DbIndex, Key};
use crate::stream::Group;
use crate::{LargeSortedSet, Object, Value, prefetch};

/// The lookups that wait for their index at one time: about as many misses as a core overlaps.
const IN_FLIGHT: usize = 16;
/// How much of a packed value is fetched. The processor follows a longer search by itself.
const PACKED_BYTES: usize = 1024;

impl Access<'_> {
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
