//! Redis's glob patterns: `*`, `?`, `[a-c]`, `[^a]` and `\` to escape.
//!
//! Only the last `*` is ever retried, so a match takes no recursion, and at worst time in
//! proportion to the pattern's length times the text's.

/// Whether `pattern` matches all of `text`.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    // Redis's matcher lets no star match an empty text; its callers test for a lone `*` first.
    if text.is_empty() {
        return matches!(pattern, b"" | b"*");
    }
    let (mut pattern, mut text) = (pattern, text);
    let mut last_star = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            (pattern, last_star) = (rest, Some((rest, text)));
            continue;
        }
        let [byte, later @ ..] = text else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, *byte) {
            (pattern, text) = (rest, later);
        } else if let Some((after_star, [_, retry @ ..])) = last_star {
            (pattern, text, last_star) = (after_star, retry, Some((after_star, retry)));
        } else {
            return false;
        }
    }
}

/// Like [`matches()`], for pub/sub, where not even a lone `*` matches an empty name.
pub fn matches_channel(pattern: &[u8], channel: &[u8]) -> bool {
    if channel.is_empty() { pattern.is_empty() } else { matches(pattern, channel) }
}

/// The bytes that start every text that `pattern` matches.
pub fn literal_start(pattern: &[u8]) -> &[u8] {
    pattern.split(|byte| br"*?[\".contains(byte)).next().unwrap_or_default()
}

/// Bytes that end every text that `pattern` matches.
pub fn literal_end(pattern: &[u8]) -> &[u8] {
    // Where a class ends cannot be told from behind.
    if pattern.contains(&b'[') {
        return &[];
    }
    pattern.rsplit(|byte| br"*?\".contains(byte)).next().unwrap_or_default()
}

/// Like [`matches()`], for the names of commands and settings.
pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    matches(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase())
}

/// If the pattern's first item accepts `byte`, gives the rest of the pattern.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (accepted, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    accepted.then_some(rest)
}

/// A class that is never closed runs to the end of the pattern.
fn search_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found, class),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [b']', rest @ ..] => return (found, rest),
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        // Redis compares C's `char`, which is signed, and takes a range's ends in either order.
        let [low, high, byte] = [*low, *high, byte].map(u8::cast_signed);
        found |= (low.min(high)..=low.max(high)).contains(&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn matches_as_redis_does() {
        let cases = [
            ("h?llo", "hello", true),
            ("h[^e]llo", "hello", false),
            ("h[z-a]llo", "hello", true),
            (r"h\*", "h*", true),
            (r"h\*", "hi", false),
            (r"[\]]", "]", true),
            ("a[bc", "ab", true),
            (r"a\", r"a\", true),
            ("[]", "]", false),
            ("a**", "a", true),
            ("*", "", true),
            ("**", "", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} {text}");
        }
        assert!(matches_ignoring_case(b"MAX*", b"maxclients"));
    }

    #[test]
    fn many_stars_take_neither_exponential_time_nor_stack() {
        assert!(!matches(("a*".repeat(50_000) + "b").as_bytes(), &[b'a'; 100_000]));
    }

    fn model(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| model(rest, &text[skip..])),
            ([item, rest @ ..], [byte, later @ ..]) => {
                [*byte, b'?'].contains(item) && model(rest, later)
            }
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    proptest! {
        #[test]
        fn agrees_with_trying_every_split(pattern in "[ab*?]{0,8}", text in "[ab]{1,8}") {
            let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
            prop_assert_eq!(matches(pattern, text), model(pattern, text));
        }
    }
}
