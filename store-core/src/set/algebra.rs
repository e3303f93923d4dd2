//! Intersections, unions and differences, in time that is linear in the sets at worst.

use ahash::AHashSet;

use super::limits::as_int;
use super::{Form, NewSet, Set, SetEncoding, SetLimits};
use crate::{Element, Elements};

/// Members are looked up this many at a time, so that their cache misses overlap.
const BATCH: usize = 32;
/// From this many members and lookups on, indexing a packed set is quicker than searching it.
const INDEX_FROM_LEN: usize = 16;

/// The outcome of combining sets, whose members it borrows.
#[derive(Debug)]
pub struct Combination<'a> {
    members: Vec<Element<'a>>,
    encoding: SetEncoding,
}

impl<'a> Combination<'a> {
    /// The members that all `sets` have, in the order of the smallest.
    pub fn intersection(sets: &mut [Set<'a>], limits: SetLimits) -> Self {
        let mut members = Vec::new();
        intersect(sets, &mut members, |_| true);
        let is_intset =
            limits.allow_intset(members.len()) && members.iter().all(|m| as_int(m).is_some());
        let encoding = match sets.first().map(|smallest| smallest.encoding()) {
            _ if is_intset => SetEncoding::IntSet,
            Some(SetEncoding::IntSet) => SetEncoding::HashTable,
            _ => limits.without_intset(&members),
        };
        Self { members, encoding }
    }

    /// How many members all `sets` have, counting no further than `limit`.
    pub fn intersection_len(sets: &mut [Set<'a>], limit: usize) -> usize {
        let mut len = 0;
        intersect(sets, &mut Vec::new(), |found| {
            len += found.drain(..).len();
            len < limit
        });
        len.min(limit)
    }

    /// The members that any of `sets` has.
    pub fn union(sets: &[Set<'a>], limits: SetLimits) -> Self {
        // Twice the largest is room for any two, and is not absurd if one is named many times.
        let (sum, largest) =
            sets.iter().fold((0, 0), |(sum, most), set| (sum + set.len(), set.len().max(most)));
        let mut seen = AHashSet::with_capacity(sum.min(2 * largest));
        let mut members = Vec::with_capacity(seen.capacity());
        for set in sets {
            set.iter().filter(|&member| seen.insert(member)).for_each(|new| members.push(new));
        }
        Self::arranged(members, limits)
    }

    /// The members of `first` that none of `others` has.
    pub fn difference(first: Set<'a>, others: &[Set<'a>], limits: SetLimits) -> Self {
        let others = others.iter().filter(|set| !set.is_empty());
        let lookups = first.len() * (1 + others.clone().count()) / 2;
        if lookups <= first.len() + others.clone().map(|set| set.len()).sum::<usize>() {
            let mut members = Vec::new();
            sift(first, others, false, &mut members, |_| true);
            return Self::arranged(members, limits);
        }
        // Many small sets are quicker as one. Redis then takes them from a copy of the first,
        // which shows in the outcome's encoding.
        let unwanted: AHashSet<_> = others.flat_map(|set| set.iter()).collect();
        let mut rest = Self::arranged(first.iter().collect(), limits);
        rest.members.retain(|member| !unwanted.contains(member));
        rest
    }

    /// Its members.
    pub fn members(&self) -> &[Element<'a>] {
        &self.members
    }

    /// A copy that can be stored, unless it has no member.
    pub fn into_set(mut self) -> Option<NewSet> {
        if self.encoding == SetEncoding::IntSet {
            self.members.sort_unstable_by_key(as_int);
        }
        (!self.members.is_empty()).then(|| NewSet::of(&self.members, self.encoding))
    }

    fn arranged(mut members: Vec<Element<'a>>, limits: SetLimits) -> Self {
        Self { encoding: limits.arrange(&mut members), members }
    }
}

fn intersect<'a>(
    sets: &mut [Set<'a>],
    found: &mut Vec<Element<'a>>,
    goes_on: impl FnMut(&mut Vec<Element<'a>>) -> bool,
) {
    sets.sort_by_key(|set| set.len());
    if let [smallest, others @ ..] = sets {
        sift(*smallest, others.iter(), true, found, goes_on);
    }
}

/// Adds to `found` the members of `source` that are in all `others`, or in none if not `is_shared`.
/// After each batch, `goes_on` says whether to.
fn sift<'a: 's, 's>(
    source: Set<'a>,
    others: impl Iterator<Item = &'s Set<'a>>,
    is_shared: bool,
    found: &mut Vec<Element<'a>>,
    mut goes_on: impl FnMut(&mut Vec<Element<'a>>) -> bool,
) {
    let mut sieves: Vec<_> = others.map(|&set| Sieve { set, index: None, lookups: 0 }).collect();
    let mut sift_batch = |batch: &mut [Element<'a>]| {
        let mut left = batch.len();
        for sieve in &mut sieves {
            if left == 0 {
                break;
            }
            left = sieve.keep(&mut batch[..left], is_shared);
        }
        found.extend_from_slice(&batch[..left]);
        goes_on(found)
    };
    let (mut batch, mut drawn) = ([Element::Int(0); BATCH], 0);
    let is_whole = source.all(|candidate| {
        batch[drawn] = candidate;
        drawn = (drawn + 1) % BATCH;
        drawn > 0 || sift_batch(&mut batch)
    });
    if is_whole {
        sift_batch(&mut batch[..drawn]);
    }
}

/// A set in which many members are looked up.
struct Sieve<'a> {
    set: Set<'a>,
    index: Option<AHashSet<Element<'a>>>,
    lookups: usize,
}

impl<'a> Sieve<'a> {
    /// Moves to the front of `batch` those whose being members `is_shared`, and says how many.
    fn keep(&mut self, batch: &mut [Element<'a>], is_shared: bool) -> usize {
        let mut is_member = [false; BATCH];
        self.lookups += batch.len();
        match self.set.0 {
            Form::Integers(set) => set.contains_each(batch, &mut is_member),
            Form::Table(table) => table.contains_each(batch, &mut is_member),
            Form::Packed(set) if set.len.min(self.lookups) < INDEX_FROM_LEN => {
                batch.iter().zip(&mut is_member).for_each(|(&m, is)| *is = set.find(m).is_some());
            }
            Form::Packed(set) => {
                let index = self.index.get_or_insert_with(|| {
                    let mut index = AHashSet::with_capacity(set.len);
                    index.extend(Elements(set.run));
                    index
                });
                batch.iter().zip(&mut is_member).for_each(|(m, is)| *is = index.contains(m));
            }
        }
        let mut kept = 0;
        for at in 0..batch.len() {
            batch[kept] = batch[at];
            kept += usize::from(is_member[at] == is_shared);
        }
        kept
    }
}
