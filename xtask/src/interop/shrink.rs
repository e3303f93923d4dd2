//! Cuts a failing input down to one from which nothing more can be removed.

use anyhow::Result;

/// Removes runs of `items`, long ones first, for as long as what is left `still_fails`.
pub fn shrink<T: Clone>(
    mut items: Vec<T>,
    mut still_fails: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<T>> {
    loop {
        let before = items.len();
        let mut run = items.len();
        while run > 0 {
            let mut start = 0;
            while start + run <= items.len() {
                let rest = [&items[..start], &items[start + run..]].concat();
                if still_fails(&rest)? {
                    items = rest;
                } else {
                    // Pairs are tried at every offset, since an option goes only with its value.
                    start += if run == 2 { 1 } else { run };
                }
            }
            run = if run == 3 { 2 } else { run / 2 };
        }
        if items.len() == before {
            return Ok(items);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let needed: Vec<u32> = (0..60).filter(|_| rng.u32(..15) == 0).collect();
            let fails = |items: &[u32]| Ok(needed.iter().all(|item| items.contains(item)));
            assert_eq!(shrink((0..60).collect(), fails).unwrap(), needed);
        }
    }

    #[test]
    fn an_option_goes_together_with_its_value() {
        let fails = |words: &[&str]| {
            Ok(words.starts_with(&["k"])
                && words.ends_with(&["GET"])
                && words.contains(&"EX") == words.contains(&"9"))
        };
        assert_eq!(shrink(vec!["k", "EX", "9", "GET"], fails).unwrap(), ["k", "GET"]);
    }
}
