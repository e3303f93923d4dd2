//! Filling a table with very many entries at once.

use super::{Hash, Hasher, LengthClass, MEAN_LEN, POSITION_BITS, Place, Segment, Table};
use crate::{Entry, linear};

impl Table {
    /// Stores entries, and gives `replaced` each that another of its name displaces.
    pub fn put_all(
        &mut self,
        runs: Vec<Vec<(Hash, Entry)>>,
        hasher: &Hasher,
        mut replaced: impl FnMut(Entry),
    ) {
        let mut put = |table: &mut Self, (hash, entry): (Hash, Entry)| {
            let Some(place) = table.find(hash, entry.key()) else {
                table.insert(hash, entry, hasher);
                return;
            };
            table.recount(LengthClass::of(table.get(place)), LengthClass::of(&entry));
            replaced(table.update(place, |old| std::mem::replace(old, entry)));
        };
        if self.len > 0 {
            return runs.into_iter().flatten().for_each(|item| put(self, item));
        }
        let count = runs.iter().map(Vec::len).sum::<usize>().div_ceil(MEAN_LEN.0).max(1);
        let segment_of =
            |hash: Hash| linear::segment_of(hash.position() << (u64::BITS - POSITION_BITS), count);
        let mut lens = vec![0; count];
        runs.iter().flatten().for_each(|&(hash, _)| lens[segment_of(hash)] += 1);
        let mut by_segment: Vec<Vec<_>> = lens.iter().map(|&len| Vec::with_capacity(len)).collect();
        runs.into_iter().flatten().for_each(|item| by_segment[segment_of(item.0)].push(item));

        *self = Self { segments: Vec::with_capacity(count), ..Self::default() };
        let mut suspects = Vec::new();
        for (index, entries) in by_segment.into_iter().enumerate() {
            let mut segment = Segment::with_room_for(linear::depth_of(index, count), entries.len());
            let mut places = Vec::new();
            for (hash, entry) in entries {
                // Comparing keys would miss the cache, so the few that may be repeats go in last.
                if segment.has_tag_of(hash) {
                    suspects.push((hash, entry));
                    continue;
                }
                self.tally.add(LengthClass::of(&entry), 1);
                let deadlines = (entry.deadline(), entry.field_deadline());
                let place = Place::new(index, segment.insert(hash, entry));
                places.extend((deadlines != (None, None)).then_some((place, deadlines)));
            }
            self.len += segment.len();
            self.segments.push(segment);
            for (place, (deadline, field_deadline)) in places {
                self.note_deadline(place, None, deadline);
                self.note_field_deadline(place, None, field_deadline);
            }
        }
        suspects.into_iter().for_each(|item| put(self, item));
    }
}
