//! Named values, each filed under a *stem*: the bytes that a text must start with to concern it.
//! Finding those for a text takes one lookup for each length of stem, however many values there are.

use std::collections::BTreeMap;

use ahash::AHashMap;

/// Longer stems are cut, which bounds the lookups for one text.
const MAX_STEM_BYTES: usize = 128;

pub struct PrefixIndex<V> {
    /// Gives the stem of a name.
    stem: fn(&[u8]) -> &[u8],
    by_stem: AHashMap<Box<[u8]>, ByName<V>>,
    /// How many names have a stem of each length.
    lengths: BTreeMap<usize, usize>,
}

type ByName<V> = BTreeMap<Box<[u8]>, V>;

impl<V: Default> PrefixIndex<V> {
    pub fn new(stem: fn(&[u8]) -> &[u8]) -> Self {
        Self { stem, by_stem: AHashMap::new(), lengths: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.lengths.values().sum()
    }

    /// The value of that name, which is added if it is missing.
    pub fn entry(&mut self, name: &[u8]) -> &mut V {
        let stem = self.stem_of(name);
        self.by_stem.entry(stem.into()).or_default().entry(name.into()).or_insert_with(|| {
            *self.lengths.entry(stem.len()).or_default() += 1;
            V::default()
        })
    }

    /// Lets `take` change the value of that name, and removes it if `take` says that it is spent.
    pub fn take_from(&mut self, name: &[u8], take: impl FnOnce(&mut V) -> bool) {
        let stem = self.stem_of(name);
        let Some(names) = self.by_stem.get_mut(stem) else { return };
        if !names.get_mut(name).is_some_and(take) {
            return;
        }
        names.remove(name);
        if names.is_empty() {
            remove_and_shrink(&mut self.by_stem, stem);
        }
        match self.lengths.get_mut(&stem.len()) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.lengths.remove(&stem.len()),
        }
    }

    /// Every name whose stem starts `text`, and perhaps some others whose stems were cut.
    #[inline]
    pub fn candidates(&self, text: &[u8]) -> impl Iterator<Item = (&[u8], &V)> {
        let stems = self.lengths.keys().map_while(|&len| text.get(..len));
        let named = stems.filter_map(|stem| self.by_stem.get(stem)).flatten();
        named.map(|(name, value)| (&**name, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.by_stem.values().flatten().map(|(name, value)| (&**name, value))
    }

    fn stem_of<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        (self.stem)(&name[..name.len().min(MAX_STEM_BYTES)])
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

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_scan_of_all_names_finds(
            edits in vec((any::<bool>(), "[ab]{0,3}"), 0..40),
            text in "[ab]{0,4}",
        ) {
            let (mut index, mut model) = (PrefixIndex::<()>::new(|name| name), BTreeSet::new());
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
    }
}
