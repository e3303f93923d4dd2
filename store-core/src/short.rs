//! Copying and comparing bytes that are most often few. A call to the C library costs more than the
//! work itself then, so up to 32 bytes are handled as two words that may overlap.

use std::cmp::Ordering;

/// Evaluates `$words` with `$n` as the size of two words that cover `$len` bytes, or else `$other`.
macro_rules! in_two_words {
    ($len:expr, |$n:ident| $words:expr, $other:expr) => {
        match $len {
            8..=16 => {
                const $n: usize = 8;
                $words
            }
            4..8 => {
                const $n: usize = 4;
                $words
            }
            17..=32 => {
                const $n: usize = 16;
                $words
            }
            2..4 => {
                const $n: usize = 2;
                $words
            }
            1 => {
                const $n: usize = 1;
                $words
            }
            _ => $other,
        }
    };
}

/// The first and the last `N` of at least so many `bytes`.
#[inline(always)]
fn ends<const N: usize>(bytes: &[u8]) -> ([u8; N], [u8; N]) {
    bytes.first_chunk().copied().zip(bytes.last_chunk().copied()).expect("there is a whole word")
}

/// `a == b`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && in_two_words!(
            a.len(),
            |N| {
                let (a, b) = (ends::<N>(a), ends::<N>(b));
                (a.0 == b.0) & (a.1 == b.1)
            },
            a.last() == b.last() && a == b
        )
}

/// `a.cmp(b)`.
#[inline(always)]
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let shared = a.len().min(b.len());
    let number = |bytes: &[u8]| {
        let (first, last) = ends::<8>(&bytes[..shared]);
        u128::from(u64::from_be_bytes(first)) << 64 | u128::from(u64::from_be_bytes(last))
    };
    match shared {
        8..=16 => number(a).cmp(&number(b)).then(a.len().cmp(&b.len())),
        _ => a.cmp(b),
    }
}

/// `to.copy_from_slice(from)`.
#[inline(always)]
pub fn copy(from: &[u8], to: &mut [u8]) {
    assert_eq!(from.len(), to.len());
    in_two_words!(
        from.len(),
        |N| {
            let (first, last) = ends::<N>(from);
            to[..N].copy_from_slice(&first);
            to[from.len() - N..].copy_from_slice(&last);
        },
        if !from.is_empty() {
            to.copy_from_slice(from);
        }
    );
}

/// `to.extend_from_slice(from)`.
#[inline(always)]
pub fn append(from: &[u8], to: &mut Vec<u8>) {
    in_two_words!(
        from.len(),
        |N| {
            let ((first, last), start) = (ends::<N>(from), to.len());
            to.extend_from_slice([first, last].as_flattened());
            to[start + from.len() - N..][..N].copy_from_slice(&last);
            to.truncate(start + from.len());
        },
        if !from.is_empty() {
            to.extend_from_slice(from);
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_does_what_the_standard_library_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let a: Vec<_> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
            let mut b = a.clone();
            if rng.bool() {
                b.resize(rng.usize(..40), 0);
            }
            if let Some(at) = rng.choice(0..b.len()).filter(|_| rng.bool()) {
                b[at] = rng.u8(..);
            }
            assert_eq!((same(&a, &b), compare(&a, &b)), (a == b, a.cmp(&b)));

            let (mut copied, mut joined) = (vec![0; a.len()], b.clone());
            copy(&a, &mut copied);
            append(&a, &mut joined);
            assert_eq!((joined, copied), ([&b[..], &a].concat(), a));
        }
    }
}
