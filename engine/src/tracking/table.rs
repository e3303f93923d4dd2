//! Which clients have read which keys. A name stands for that key in every database.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use ahash::RandomState;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

const STRIPES: usize = 256;
/// A name counts as one more key for so many bytes, so that a limit on keys bounds memory too.
const BYTES_PER_KEY: usize = 256;

pub struct Read {
    pub name: Box<[u8]>,
    /// Client ids, in order. Some may have stopped tracking.
    pub readers: SmallVec<[i64; 2]>,
}

#[derive(Default)]
struct Stripe {
    /// By the hash of the name. A tree grows without a pause, and lets one be picked at random.
    reads: BTreeMap<u64, Read>,
    /// The sums over those.
    readers: usize,
    weight: usize,
}

pub struct Table {
    hasher: RandomState,
    /// Take no other lock while holding one.
    stripes: Box<[Mutex<Stripe>]>,
    weight: AtomicUsize,
    /// How many stripes may still name a client that has stopped tracking.
    unswept: AtomicUsize,
    next_to_sweep: AtomicUsize,
}

impl Default for Table {
    fn default() -> Self {
        let (hasher, weight, unswept, next_to_sweep) = Default::default();
        let stripes = (0..STRIPES).map(|_| Mutex::default()).collect();
        Self { hasher, stripes, weight, unswept, next_to_sweep }
    }
}

impl Table {
    /// Notes that `reader` has read `name`. Gives the key that had to make way, if hashes collide.
    #[must_use]
    pub fn add(&self, name: &[u8], reader: i64) -> Option<Read> {
        let hash = self.hasher.hash_one(name);
        let stripe = &mut *self.stripe(hash).lock();
        if let Some(read) = stripe.reads.get_mut(&hash).filter(|read| *read.name == *name) {
            if let Err(place) = read.readers.binary_search(&reader) {
                read.readers.insert(place, reader);
                stripe.readers += 1;
            }
            return None;
        }
        let rival = self.remove(stripe, hash);
        stripe.reads.insert(hash, Read { name: name.into(), readers: smallvec![reader] });
        stripe.readers += 1;
        stripe.weight += weight(name);
        self.weight.fetch_add(weight(name), Ordering::Relaxed);
        rival
    }

    /// Forgets the key of that name or hash, and gives its readers.
    pub fn take(&self, name: &[u8]) -> Option<Read> {
        let hash = self.hasher.hash_one(name);
        self.remove(&mut self.stripe(hash).lock(), hash)
    }

    /// Takes a key at random, if there are more than `max_keys`.
    pub fn take_excess(&self, max_keys: usize) -> Option<Read> {
        if self.weight.load(Ordering::Relaxed) <= max_keys {
            return None;
        }
        let start = fastrand::u64(..);
        (0..STRIPES as u64).find_map(|step| {
            let mut stripe = self.stripe(start.wrapping_add(step)).lock();
            let (&hash, _) =
                stripe.reads.range(start..).next().or(stripe.reads.first_key_value())?;
            self.remove(&mut stripe, hash)
        })
    }

    /// Forgets every key, and gives what is to be freed.
    pub fn take_all(&self) -> Vec<impl Send + use<>> {
        let used = if self.weight.load(Ordering::Relaxed) > 0 { &self.stripes[..] } else { &[] };
        let stripes = used.iter().map(|stripe| std::mem::take(&mut *stripe.lock()));
        let all: Vec<_> = stripes.filter(|stripe| stripe.weight > 0).collect();
        self.weight.fetch_sub(all.iter().map(|stripe| stripe.weight).sum(), Ordering::Relaxed);
        all
    }

    /// Says that a client has stopped tracking.
    pub fn note_departure(&self) {
        self.unswept.store(STRIPES, Ordering::Relaxed);
    }

    /// Forgets the readers that have stopped tracking, in about so many `keys`.
    pub fn sweep(&self, mut keys: usize, is_tracking: impl Fn(i64) -> bool) {
        let count_down = |left: usize| left.checked_sub(1);
        while keys > 0
            && self.unswept.try_update(Ordering::Relaxed, Ordering::Relaxed, count_down).is_ok()
        {
            let index = self.next_to_sweep.fetch_add(1, Ordering::Relaxed);
            let stripe = &mut *self.stripe(index as u64).lock();
            keys = keys.saturating_sub(stripe.reads.len());
            let mut unread = Vec::new();
            for (&hash, Read { readers, .. }) in &mut stripe.reads {
                let before = readers.len();
                readers.retain(|&mut reader| is_tracking(reader));
                readers.shrink_to_fit();
                stripe.readers -= before - readers.len();
                unread.extend(readers.is_empty().then_some(hash));
            }
            unread.into_iter().for_each(|hash| _ = self.remove(stripe, hash));
        }
    }

    /// How many keys it has, and how many readers those have in all.
    pub fn count(&self) -> (usize, usize) {
        self.stripes.iter().map(Mutex::lock).fold((0, 0), |(keys, readers), stripe| {
            (keys + stripe.reads.len(), readers + stripe.readers)
        })
    }

    fn stripe(&self, hash: u64) -> &Mutex<Stripe> {
        &self.stripes[hash as usize % STRIPES]
    }

    fn remove(&self, stripe: &mut Stripe, hash: u64) -> Option<Read> {
        let read = stripe.reads.remove(&hash)?;
        stripe.readers -= read.readers.len();
        stripe.weight -= weight(&read.name);
        self.weight.fetch_sub(weight(&read.name), Ordering::Relaxed);
        Some(read)
    }
}

fn weight(name: &[u8]) -> usize {
    1 + name.len() / BYTES_PER_KEY
}
