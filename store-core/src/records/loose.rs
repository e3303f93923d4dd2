//! Records in the form that segments hold, before it is known which segments those are.

use super::page::{Page, write_body};
use super::record::{Record, SHORT_MAX_BYTES};
use super::segment::BUCKETS;

/// Up to 65,536 records that are in no page yet, by number.
#[derive(Debug)]
pub struct Loose {
    bodies: Vec<u8>,
    /// Where each body starts, and where the last one ends.
    starts: Vec<u32>,
    expiring: usize,
    /// Has no record, but the spills of these, and deadlines if they have any.
    holder: Page,
}

impl Default for Loose {
    fn default() -> Self {
        Self { bodies: Vec::new(), starts: vec![0], expiring: 0, holder: Page::empty() }
    }
}

impl Loose {
    #[inline(always)]
    pub fn push(&mut self, hash: u64, record: Record<'_>) {
        let ((stub, len), start) = (self.holder.prepare(hash, record), self.bytes_of_bodies());
        // Room is zeroed many bodies ahead, which spares each a call.
        if start + len > self.bodies.len() {
            self.bodies.resize(start + 4 * SHORT_MAX_BYTES, 0);
        }
        write_body(record, stub, &mut self.bodies[start..][..len]);
        self.starts.push((start + len) as u32);
        if let Some(deadline) = record.deadline {
            self.holder.note_deadline(0, deadline);
            self.expiring += 1;
        }
    }

    pub fn clear(&mut self) {
        self.starts.truncate(1);
        (self.expiring, self.holder) = (0, Page::empty());
    }

    /// What they take, with their spills.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes_of_bodies() + self.holder.spilled_bytes()
    }

    /// How many have a deadline.
    pub fn expiring(&self) -> usize {
        self.expiring
    }

    #[inline]
    pub fn record(&self, number: usize) -> Record<'_> {
        self.holder.read(self.body(number))
    }

    /// What one takes in a segment.
    #[inline]
    pub fn size_of(&self, number: usize) -> usize {
        1 + (self.starts[number + 1] - self.starts[number]) as usize
    }

    /// Copies some into that many `segments`, for the hashes that share their first `depth` bits
    /// with `start`. Each of `records` is a hash and a number.
    pub fn to_pages(
        &self,
        start: u64,
        depth: u32,
        segments: usize,
        records: impl Iterator<Item = (u64, usize)> + Clone,
    ) -> Vec<Page> {
        let shift = u64::BITS - depth - (segments * BUCKETS).ilog2();
        let records = records.map(|(hash, number)| (hash, self.body(number), &self.holder));
        Page::spread(start, shift, segments, records)
    }

    #[inline]
    fn body(&self, number: usize) -> &[u8] {
        &self.bodies[self.starts[number] as usize..self.starts[number + 1] as usize]
    }

    #[inline]
    fn bytes_of_bodies(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }
}
