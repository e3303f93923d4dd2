//! Unions, intersections and differences, with the same floating-point results as Redis: scores
//! are combined from the smallest input to the largest.

use std::collections::{HashMap, HashSet};

use ahash::RandomState;
use store_core::{Element, Entry, Scored, Set, SortedSet, WrongType, sort_scored};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

/// How the scores of one member in several inputs become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

/// A sorted set, or a plain one whose members all score 1. The other of the two is empty.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    sorted: SortedSet<'a>,
    plain: Set<'a>,
    pub weight: f64,
}

impl<'a> Input<'a> {
    /// A missing key is an empty input.
    pub fn new(entry: Option<&'a Entry>) -> Result<Self, WrongType> {
        let empty = Self { sorted: SortedSet::default(), plain: Set::default(), weight: 1.0 };
        let Some(entry) = entry else { return Ok(empty) };
        Ok(match entry.sorted_set() {
            Ok(sorted) => Self { sorted, ..empty },
            Err(WrongType) => Self { plain: entry.set()?, ..empty },
        })
    }

    fn len(&self) -> usize {
        self.sorted.len() + self.plain.len()
    }

    #[inline]
    fn score(&self, member: Element<'_>) -> Option<f64> {
        if self.sorted.is_empty() {
            return self.plain.contains(member).then_some(1.0);
        }
        self.sorted.score(member)
    }

    fn iter(&self) -> impl Iterator<Item = Scored<'a>> + use<'a> {
        self.sorted.iter().chain(self.plain.iter().map(|member| (member, 1.0)))
    }
}

impl Aggregate {
    #[inline]
    fn weigh(self, input: &Input<'_>, score: f64) -> f64 {
        if self == Self::Count { input.weight } else { input.weight * score }
    }

    /// `next` may be a NaN, which makes a sum 0 and loses every comparison.
    #[inline]
    fn join(self, so_far: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => nan_to_zero(so_far + next),
            Self::Min if next < so_far => next,
            Self::Max if next > so_far => next,
            Self::Min | Self::Max => so_far,
        }
    }
}

impl Operation {
    /// The result of one or more `inputs`, in order.
    pub fn apply<'a>(self, inputs: &mut [Input<'a>], aggregate: Aggregate) -> Vec<Scored<'a>> {
        let mut members = match self {
            Self::Union => union(inputs, aggregate),
            Self::Intersection => intersection(inputs, aggregate).collect(),
            Self::Difference => difference(&inputs[0], &inputs[1..]),
        };
        sort_scored(&mut members);
        members
    }
}

fn union<'a>(inputs: &mut [Input<'a>], aggregate: Aggregate) -> Vec<Scored<'a>> {
    inputs.sort_by_key(Input::len);
    let expected = inputs.iter().rev().take(2).map(Input::len).sum();
    let mut scores = HashMap::with_capacity_and_hasher(expected, RandomState::new());
    for input in &*inputs {
        for (member, score) in input.iter() {
            let score = nan_to_zero(aggregate.weigh(input, score));
            scores.entry(member).and_modify(|it| *it = aggregate.join(*it, score)).or_insert(score);
        }
    }
    scores.into_iter().collect()
}

/// The members that all of one or more `inputs` have, in no order.
pub fn intersection<'a>(
    inputs: &mut [Input<'a>],
    aggregate: Aggregate,
) -> impl Iterator<Item = Scored<'a>> {
    inputs.sort_by_key(Input::len);
    let (smallest, others) = (&inputs[0], &inputs[1..]);
    let mut others: Vec<_> = others.iter().map(|input| Searched::new(input, smallest)).collect();
    smallest.iter().filter_map(move |(member, score)| {
        let first = nan_to_zero(aggregate.weigh(smallest, score));
        let score = others.iter_mut().try_fold(first, |so_far, other| {
            Some(aggregate.join(so_far, aggregate.weigh(other.input, other.score(member)?)))
        });
        Some((member, score?))
    })
}

/// An input in which the members of another are looked up.
struct Searched<'i, 'a> {
    input: &'i Input<'a>,
    index: Option<HashMap<Element<'a>, f64, RandomState>>,
    /// The lookups that are left before the index is built.
    patience: usize,
}

impl<'i, 'a> Searched<'i, 'a> {
    /// Indexing a sorted set costs about as much as a search for one in so many of its members.
    const MEMBERS_PER_SEARCH: usize = 4;
    /// So few are searched quickly enough.
    const MIN_INDEXED_LEN: usize = 32;

    fn new(input: &'i Input<'a>, source: &Input<'_>) -> Self {
        let len = input.sorted.len();
        let may_pay = len >= Self::MIN_INDEXED_LEN && source.len() > len / Self::MEMBERS_PER_SEARCH;
        // A limit, or the inputs before this one, may leave it few lookups after all.
        Self { input, index: None, patience: if may_pay { len / 32 } else { usize::MAX } }
    }

    #[inline]
    fn score(&mut self, member: Element<'a>) -> Option<f64> {
        if let Some(left) = self.patience.checked_sub(1) {
            self.patience = left;
            return self.input.score(member);
        }
        self.index.get_or_insert_with(|| self.input.sorted.iter().collect()).get(&member).copied()
    }
}

/// Each of `others` costs no more than its own size or that of `first`, whichever is less.
fn difference<'a>(first: &Input<'a>, others: &[Input<'a>]) -> Vec<Scored<'a>> {
    let (small, large): (Vec<_>, Vec<_>) =
        others.iter().partition(|input| input.len() <= first.len());
    let unwanted: HashSet<_, RandomState> =
        small.into_iter().flat_map(Input::iter).map(|(member, _)| member).collect();
    let is_unwanted = |member| {
        unwanted.contains(&member) || large.iter().any(|input| input.score(member).is_some())
    };
    first.iter().filter(|&(member, _)| !is_unwanted(member)).collect()
}

#[inline]
fn nan_to_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}
