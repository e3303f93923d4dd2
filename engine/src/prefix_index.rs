//! Named values, each filed under the bytes that a text must start and end with to concern it.
//! Finding those for a text takes one lookup for each length of those, however many values there are.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use ahash::{AHashMap, RandomState};

/// Longer stems and endings are cut, which bounds the lookups for one text.
const MAX_PART_BYTES: usize = 128;

/// Gives a part of a name.
type Part = fn(&[u8]) -> &[u8];

pub struct PrefixIndex<V> {
    stem: Part,
    ending: Part,
    by_stem: AHashMap<Box<[u8]>, ByEnding<V>>,
    /// How many names have a stem of each length.
    lengths: BTreeMap<usize, usize>,
    hasher: RandomState,
}

/// By the length and the hash of the ending, and then by name.
type ByEnding<V> = BTreeMap<(u32, u32, Box<[u8]>), V>;

impl<V: Default> PrefixIndex<V> {
    pub fn new(stem: Part, ending: Part) -> Self {
        let (by_stem, lengths, hasher) = Default::default();
        Self { stem, ending, by_stem, lengths, hasher }
    }

    pub fn len(&self) -> usize {
        self.lengths.values().sum()
    }

    /// The value of that name, which is added if it is missing.
    pub fn entry(&mut self, name: &[u8]) -> &mut V {
        let (stem, place) = (self.stem_of(name), self.place_of(name));
        self.by_stem.entry(stem.into()).or_default().entry(place).or_insert_with(|| {
            *self.lengths.entry(stem.len()).or_default() += 1;
            V::default()
        })
    }

    /// Lets `take` change the value of that name, and removes it if `take` says that it is spent.
    pub fn take_from(&mut self, name: &[u8], take: impl FnOnce(&mut V) -> bool) {
        let (stem, place) = (self.stem_of(name), self.place_of(name));
        let Some(names) = self.by_stem.get_mut(stem) else { return };
        if !names.get_mut(&place).is_some_and(take) {
            return;
        }
        names.remove(&place);
        if names.is_empty() {
            remove_and_shrink(&mut self.by_stem, stem);
        }
        match self.lengths.get_mut(&stem.len()) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.lengths.remove(&stem.len()),
        }
    }

    /// Every name whose stem starts `text` and whose ending ends it, and perhaps a few others.
    #[inline]
    pub fn candidates(&self, text: &[u8]) -> impl Iterator<Item = (&[u8], &V)> {
        let stems = self.lengths.keys().map_while(|&len| text.get(..len));
        let named = stems.filter_map(|stem| self.by_stem.get(stem));
        named.flat_map(move |names| self.by_ending(names, text))
    }

    /// Walks `names`, and jumps over the endings that `text` does not have.
    #[inline]
    fn by_ending<'a>(
        &self,
        names: &'a ByEnding<V>,
        text: &[u8],
    ) -> impl Iterator<Item = (&'a [u8], &'a V)> {
        let mut rest = names.range(..);
        std::iter::from_fn(move || {
            loop {
                let ((len, hash, name), value) = rest.next()?;
                let wanted = self.hash(&text[text.len().checked_sub(*len as usize)?..]);
                rest = match hash.cmp(&wanted) {
                    Ordering::Equal => return Some((&**name, value)),
                    Ordering::Less => names.range((*len, wanted, Box::default())..),
                    Ordering::Greater => names.range((len + 1, 0, Box::default())..),
                };
            }
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.by_stem.values().flatten().map(|((.., name), value)| (&**name, value))
    }

    fn stem_of<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        (self.stem)(&name[..name.len().min(MAX_PART_BYTES)])
    }

    fn place_of(&self, name: &[u8]) -> (u32, u32, Box<[u8]>) {
        let ending = (self.ending)(name);
        let ending = &ending[ending.len().saturating_sub(MAX_PART_BYTES)..];
        (ending.len() as u32, self.hash(ending), name.into())
    }

    #[inline]
    fn hash(&self, ending: &[u8]) -> u32 {
        if ending.is_empty() { 0 } else { self.hasher.hash_one(ending) as u32 }
    }
}

/// Removes a name, and gives back the room of a map that has become sparse.
pub fn remove_and_shrink<V>(map: &mut AHashMap<Box<[u8]>, V>, name: &[u8]) {
    const SPARSE: usize = 8;

    map.remove(name);
    if map.capacity() > SPARSE * (map.len() + SPARSE) {
        map.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::glob;

    #[test]
    fn a_text_does_not_meet_the_patterns_that_end_otherwise() {
        let mut index = PrefixIndex::<()>::new(glob::literal_start, glob::literal_end);
        for user in 0..1000 {
            index.entry(format!("*:user:{user}").as_bytes());
            index.entry(format!("news:*:{user}").as_bytes());
        }
        let found: Vec<_> = index.candidates(b"news:user:42").map(|(name, ())| name).collect();
        assert_eq!(found, [b"*:user:42", b"news:*:42"]);
    }

    proptest! {
        #[test]
        fn finds_what_a_scan_of_all_names_finds(
            edits in vec((any::<bool>(), "[ab]{0,3}"), 0..40),
            text in "[ab]{0,4}",
        ) {
            let (mut index, mut model) = (PrefixIndex::<()>::new(|name| name, |_| &[]), BTreeSet::new());
            for (adds, name) in &edits {
                let name = name.as_bytes();
                if *adds {
                    index.entry(name);
                    model.insert(name);
                } else {
                    index.take_from(name, |()| true);
                    model.remove(name);
                }
                prop_assert_eq!(index.len(), model.len());
            }
            model.retain(|name| text.as_bytes().starts_with(name));
            prop_assert!(index.candidates(text.as_bytes()).map(|(name, ())| name).eq(model));
        }

        #[test]
        fn finds_each_pattern_that_matches_once(
            patterns in btree_set(r"[ab*?\[\]\\-]{0,5}", 0..60),
            text in r"[ab\]]{1,4}",
        ) {
            let mut index = PrefixIndex::<()>::new(glob::literal_start, glob::literal_end);
            patterns.iter().for_each(|pattern| *index.entry(pattern.as_bytes()) = ());
            let matches = |pattern: &&[u8]| glob::matches(pattern, text.as_bytes());
            let found = index.candidates(text.as_bytes()).map(|(pattern, ())| pattern);
            let mut found: Vec<_> = found.filter(matches).collect();
            found.sort_unstable();
            prop_assert!(patterns.iter().map(String::as_bytes).filter(matches).eq(found));
        }
    }
}
