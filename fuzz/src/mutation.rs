//! How the next input is made from an earlier one.

use fastrand::Rng;

/// One input in this many is a new sample.
const SAMPLE_PERIOD: u8 = 40;

/// Integers at the edges of the usual types.
pub const EDGES: &[i64] = &[
    0,
    1,
    -1,
    127,
    255,
    0xffff,
    i32::MAX as i64,
    i32::MIN as i64,
    1 << 31,
    u32::MAX as i64,
    1 << 32,
    (1 << 46) - 1,
    (1 << 48) - 1,
    1 << 53,
    i64::MAX / 1000,
    i64::MAX / 2,
    i64::MAX / 2 + 1,
    -(i64::MAX / 2),
    i64::MAX - 1,
    i64::MAX,
    i64::MIN + 1,
    i64::MIN,
];

/// Changes the first `len` bytes of `buffer`, and gives their new number.
pub fn mutate(
    buffer: &mut [u8],
    len: usize,
    max_len: usize,
    seed: u32,
    sample: fn(&mut Rng) -> Vec<u8>,
    edit: fn(&mut Vec<u8>, &mut Rng) -> bool,
) -> usize {
    let (mut input, rng) = (buffer[..len].to_vec(), &mut Rng::with_seed(seed.into()));
    if len < 2 || rng.u8(..SAMPLE_PERIOD) == 0 {
        input = sample(rng);
    } else if !edit(&mut input, rng) {
        return libfuzzer_sys::fuzzer_mutate(buffer, len, max_len);
    }
    input.truncate(max_len);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// One of the words of `list`.
pub fn pick_word<'a>(rng: &mut Rng, list: &'a str) -> &'a str {
    pick(rng, &Vec::from_iter(list.split_ascii_whitespace()))
}

/// Puts `piece` somewhere, in place of up to `most` bytes.
pub fn splice(input: &mut Vec<u8>, rng: &mut Rng, piece: &[u8], most: usize) {
    let start = rng.usize(..=input.len());
    let end = input.len().min(start + rng.usize(..=most));
    input.splice(start..end, piece.iter().copied());
}

/// Puts `piece` at the start, or after some `separator`.
pub fn insert_after(input: &mut Vec<u8>, rng: &mut Rng, separator: u8, piece: &[u8]) {
    let starts = Vec::from_iter(memchr::memchr_iter(separator, input).map(|at| at + 1).chain([0]));
    let at = pick(rng, &starts);
    input.splice(at..at, piece.iter().copied());
}

/// Replaces some run of digits by an integer at an edge. Says whether there was one.
pub fn replace_number(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let is_digit = |at: usize| input.get(at).is_some_and(u8::is_ascii_digit);
    let starts = (0..input.len()).filter(|&at| is_digit(at) && !is_digit(at.wrapping_sub(1)));
    let Some(start) = rng.choice(Vec::from_iter(starts)) else { return false };
    let end = (start..).find(|&at| !is_digit(at)).expect("the input ends");
    let edge = pick(rng, EDGES);
    let text = if rng.bool() { edge.to_string() } else { (edge as u64).to_string() };
    input.splice(start..end, text.into_bytes());
    true
}

/// Up to `N` parts of `input`, between `separator`s. Those that it lacks are empty.
pub fn parts<'a, const N: usize>(mut input: &'a [u8], separator: &str) -> [&'a [u8]; N] {
    std::array::from_fn(|_| {
        let (part, rest) = match memchr::memmem::find(input, separator.as_bytes()) {
            Some(at) => (&input[..at], &input[at + separator.len()..]),
            None => (input, &[][..]),
        };
        input = rest;
        part
    })
}
