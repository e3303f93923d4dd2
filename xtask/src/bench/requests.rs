//! Requests rendered ahead of a run, so that sending a batch is one `write` of a slice.

use anyhow::Result;
use fastrand::Rng;

use super::template::Template;
use super::zipf::{ZIPF_EXPONENT, Zipf};

/// A ring with few indexes still gets this many renderings, so that its random integers vary.
const MIN_RING_RENDERINGS: usize = 4096;
/// A ring of large values ends early.
const MAX_RING_BYTES: usize = 256 << 20;

pub struct Requests {
    bytes: Vec<u8>,
    /// Where each batch ends in `bytes`, and how many commands it has.
    batches: Vec<(usize, usize)>,
    /// Every other batch, from the first on, blocks until the one after it is sent.
    is_paired: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Batch<'a> {
    pub bytes: &'a [u8],
    pub commands: usize,
    pub needs_next: bool,
}

impl Requests {
    /// Every combination of the template's indexes, once and in order: what fills a dataset.
    pub fn each_once(template: &Template, depth: usize) -> Result<Self> {
        Self::render(template, depth, template.combinations(), usize::MAX, |mut number, indexes| {
            for (index, range) in indexes.iter_mut().zip(template.ranges()).rev() {
                *index = number % range;
                number /= range;
            }
        })
    }

    /// A ring to send over and over. Each index runs through its whole range in a shuffled order
    /// of its own, so no key is hotter than another.
    pub fn scattered(template: &Template, depth: usize) -> Result<Self> {
        let mut rng = Rng::with_seed(1);
        let mut decks: Vec<Vec<usize>> = vec![Vec::new(); template.ranges().len()];
        Self::ring(template, depth, |indexes| {
            for ((index, deck), &range) in indexes.iter_mut().zip(&mut decks).zip(template.ranges())
            {
                if deck.is_empty() {
                    deck.extend(0..range);
                }
                *index = deck.swap_remove(rng.usize(..deck.len()));
            }
        })
    }

    /// One batch of about `commands`.
    pub fn first(template: &Template, commands: usize) -> Result<Self> {
        Self::render(template, commands, commands, 0, |number, indexes| {
            indexes.iter_mut().zip(template.ranges()).for_each(|(it, range)| *it = number % range);
        })
    }

    /// Like [`Self::scattered`], with low indexes as much hotter as Zipf's law says.
    pub fn skewed(template: &Template, depth: usize) -> Result<Self> {
        let law = |&range: &usize| Zipf::new(range, ZIPF_EXPONENT);
        let mut laws: Vec<_> = template.ranges().iter().map(law).collect();
        Self::ring(template, depth, |indexes| {
            indexes.iter_mut().zip(&mut laws).for_each(|(index, law)| *index = law.draw());
        })
    }

    fn ring(
        template: &Template,
        depth: usize,
        mut choose: impl FnMut(&mut [usize]),
    ) -> Result<Self> {
        let renderings = template.ranges().iter().copied().fold(MIN_RING_RENDERINGS, usize::max);
        let renderings = renderings.next_multiple_of(depth);
        Self::render(template, depth, renderings, MAX_RING_BYTES, |_, indexes| choose(indexes))
    }

    /// Follows each batch with one of `feeders`, which ends its wait.
    pub fn fed_by(&self, feeders: &Self) -> Self {
        let mut pairs = Self { bytes: Vec::new(), batches: Vec::new(), is_paired: true };
        for batch in self.batches().zip(feeders.batches()).flat_map(<[_; 2]>::from) {
            pairs.bytes.extend_from_slice(batch.bytes);
            pairs.batches.push((pairs.bytes.len(), batch.commands));
        }
        pairs
    }

    fn render(
        template: &Template,
        depth: usize,
        renderings: usize,
        max_bytes: usize,
        mut choose: impl FnMut(usize, &mut [usize]),
    ) -> Result<Self> {
        let mut requests = Self { bytes: Vec::new(), batches: Vec::new(), is_paired: false };
        let mut rng = Rng::with_seed(2);
        let mut indexes = vec![0; template.ranges().len()];
        let mut commands = 0;
        for number in 0..renderings {
            choose(number, &mut indexes);
            template.render(&indexes, &mut rng, &mut requests.bytes)?;
            commands += template.commands();
            if commands >= depth || number + 1 == renderings {
                requests.batches.push((requests.bytes.len(), commands));
                commands = 0;
                if requests.bytes.len() > max_bytes {
                    break;
                }
            }
        }
        Ok(requests)
    }

    pub fn batches(&self) -> impl Iterator<Item = Batch<'_>> + Clone {
        self.batches.iter().enumerate().scan(0, |start, (number, &(end, commands))| {
            let bytes = &self.bytes[*start..end];
            *start = end;
            Some(Batch { bytes, commands, needs_next: self.is_paired && number % 2 == 0 })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indexes(requests: &Requests) -> Vec<usize> {
        let bytes: Vec<u8> = requests.batches().flat_map(|batch| batch.bytes).copied().collect();
        String::from_utf8(bytes).unwrap().lines().filter_map(|line| line.parse().ok()).collect()
    }

    #[test]
    fn a_fill_sends_every_combination_once() {
        let requests = Requests::each_once(&Template::parse("HSET {2} {3}").unwrap(), 4).unwrap();
        assert_eq!(indexes(&requests), [0, 0, 0, 1, 0, 2, 1, 0, 1, 1, 1, 2]);
        assert_eq!(requests.batches().map(|batch| batch.commands).collect::<Vec<_>>(), [4, 2]);
    }

    #[test]
    fn a_ring_visits_every_key_out_of_order() {
        let requests = Requests::scattered(&Template::parse("GET {8K}").unwrap(), 16).unwrap();
        assert!(requests.batches().all(|batch| batch.commands == 16));
        let mut keys = indexes(&requests);
        assert!(keys.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) == 1).count() < 20);
        keys.sort_unstable();
        assert!(keys.into_iter().eq(0..8000));
    }
}
