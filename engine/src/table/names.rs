//! Finds a command by its name in any case, without a loop over the letters.

const SLOTS: usize = 2048;
/// Set in a letter, this bit makes it lower case.
const CASE_BITS: u64 = u64::from_ne_bytes([0x20; 8]);

/// An open-addressed table that stays mostly empty. Clients add no names, so its hash need not
/// resist collisions.
#[derive(Clone)]
pub struct Names {
    /// Indexes into `names`, and an index past its end where a slot is free.
    slots: Box<[u16; SLOTS]>,
    names: Vec<Name>,
}

#[derive(Clone)]
struct Name {
    text: Box<[u8]>,
    ends: u64,
    /// The case bits of those of `ends` that are letters.
    either_case: u64,
    id: usize,
}

impl Default for Names {
    fn default() -> Self {
        Self { slots: Box::new([u16::MAX; SLOTS]), names: Vec::new() }
    }
}

impl Names {
    /// Adds a name in lower case.
    pub fn insert(&mut self, text: &[u8], id: usize) {
        assert!(self.names.len() < SLOTS / 2, "there are too many commands");
        let ends = ends_of(text);
        let is_free = |&slot: &usize| self.slots[slot % SLOTS] == u16::MAX;
        let slot = (home(ends)..).find(is_free).expect("half the slots are free");
        self.slots[slot % SLOTS] = self.names.len() as u16;
        let either_case = ends ^ ends_of(&text.to_ascii_uppercase());
        self.names.push(Name { text: text.into(), ends, either_case, id });
    }

    #[inline(always)]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        let ends = ends_of(text);
        let mut slot = home(ends);
        loop {
            let name = self.names.get(usize::from(self.slots[slot % SLOTS]))?;
            let has_same_ends =
                ends | name.either_case == name.ends && text.len() == name.text.len();
            if has_same_ends && (text.len() <= 8 || text.eq_ignore_ascii_case(&name.text)) {
                return Some(name.id);
            }
            slot += 1;
        }
    }
}

/// The first and last four bytes, which is all there is to most names.
#[inline(always)]
fn ends_of(text: &[u8]) -> u64 {
    match (text.first_chunk(), text.last_chunk(), text) {
        (Some(&first), Some(&last), _) => {
            u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
        }
        (.., &[first, .., last]) => u32::from_le_bytes([first, text[1], last, 0]).into(),
        _ => text.first().copied().unwrap_or(0).into(),
    }
}

#[inline(always)]
fn home(ends: u64) -> usize {
    ((ends | CASE_BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_name_in_any_case_and_nothing_one_bit_away_from_it() {
        let (mut names, longest) = (Names::default(), b"z.a_0-command_ro");
        (1..=longest.len()).for_each(|len| names.insert(&longest[..len], len));
        for (len, bit) in
            (1..=longest.len()).flat_map(|len| (0..len * 8).map(move |bit| (len, bit)))
        {
            let mut text = longest[..len].to_vec();
            text[bit / 8] ^= 1 << (bit % 8);
            let expected = text.eq_ignore_ascii_case(&longest[..len]).then_some(len);
            assert_eq!(names.find(&text), expected, "{}", text.escape_ascii());
        }
        assert_eq!(names.find(b""), None);
    }
}
