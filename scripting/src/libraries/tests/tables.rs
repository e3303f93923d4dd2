//! Decoded tables are laid out like those that grow a member at a time.

use fastrand::Rng;

use crate::lua::testing::{run_in, state};

/// Shows the order of a table's keys, and its length, before and after it is changed.
const LAYOUT: &str = "local function layout(t)
    local shown = {}
    for round = 1, 3 do
        for key, value in pairs(t) do shown[#shown + 1] = key .. '=' .. value end
        shown[#shown + 1] = #t
        t[#t + 3], t['new' .. round] = 1, 1
    end
    return table.concat(shown, ' ') end";

#[test]
fn decoded_tables_are_laid_out_like_grown_ones() {
    let (mut lua, mut rng) = (state(), Rng::with_seed(1));
    for round in 0..600 {
        let (len, is_array, has_holes) = (round % 75, rng.u8(..3) == 0, rng.u8(..3) == 0);
        let distinct_keys = rng.choice([50, u32::MAX, u32::MAX]).unwrap();
        let (mut grow, mut members) = (String::new(), String::new());
        for position in 1..=len {
            let value =
                if has_holes && rng.u8(..8) == 0 { "nil".into() } else { position.to_string() };
            if is_array {
                grow += &format!("t[{position}] = {value} ");
                members += &format!(".. cmsgpack.pack({value})");
            } else {
                let key = format!("'k{}'", rng.u32(..distinct_keys));
                grow += &format!("t[{key}] = {value} ");
                members += &format!(".. cmsgpack.pack({key}, {value})");
            }
        }
        let marker = if is_array { 0xdc } else { 0xde };
        let decode = format!("local t = cmsgpack.unpack('\\{marker}\\0\\{len}' {members})");
        let mut layout =
            |make: &str| run_in(&mut lua, &format!("{LAYOUT} {make} return layout(t)"));
        let expected = layout(&format!("local t = {{}} {grow}"));
        assert!(!expected.starts_with("error"), "{expected}");
        assert_eq!(layout(&decode), expected, "{grow}");
    }
}
