//! What scripts see of the libraries. The expected results in tables of cases are Redis 8.8's.

mod bit;
mod guards;
mod json;
mod msgpack;
mod structs;
mod tables;

use fastrand::Rng;

use crate::lua::testing::{run, run_in, state};

/// Runs each `source => results` in a fresh state; the arrow may start a line of its own. A source
/// without `return` is an expression, and `! text` is an error at the script's line.
#[track_caller]
fn check(cases: &str) {
    for case in cases.trim().replace("\n            =>", " =>").lines() {
        let (source, expected) = case.split_once(" =>").expect("a case has an arrow");
        let prefix = if source.contains("return ") { "" } else { "return" };
        let expected = match expected.trim_start().strip_prefix("! ") {
            Some(text) => format!("error: user_script:1: {text}"),
            None => expected.trim_start().to_owned(),
        };
        assert_eq!(run(&format!("{prefix} {source}")), expected, "{source}");
    }
}

/// Checks that `source` ends for lack of memory, of which it is given a megabyte.
#[track_caller]
fn check_out_of_memory(source: &str) {
    let mut lua = state();
    lua.set_memory_limit(1 << 20);
    assert_eq!(run_in(&mut lua, source), "error: not enough memory", "{source}");
}

/// Checks that `copy`, an expression in `value`, equals `value` for many random ones.
#[track_caller]
fn check_round_trips(copy: &str) {
    const EQUAL: &str = "local function equal(a, b)
        if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
        for key, member in pairs(a) do if not equal(member, b[key]) then return false end end
        for key in pairs(b) do if a[key] == nil then return false end end
        return true end";
    let (mut lua, mut rng) = (state(), Rng::with_seed(1));
    for _ in 0..300 {
        let value = random_value(&mut rng, 70);
        let source = format!("{EQUAL} local value = {value} return equal(value, {copy})");
        assert_eq!(run_in(&mut lua, &source), "true", "{value}");
    }
}

/// Lua source for a value that JSON can hold, whose outer table has fewer than `width` members.
fn random_value(rng: &mut Rng, width: usize) -> String {
    let string = |rng: &mut Rng| -> String {
        let byte = |rng: &mut Rng| if rng.u8(..8) == 0 { rng.u8(..) } else { b'a' };
        format!("'{}'", (0..rng.u8(..50)).map(|_| format!("\\{}", byte(rng))).collect::<String>())
    };
    match rng.u8(..6) {
        0 => rng.bool().to_string(),
        1 => (rng.i64(-1 << 46..1 << 46) >> rng.u8(..46)).to_string(),
        2 => format!("{}e{}", rng.i32(..), rng.i8(-30..30)),
        3 => string(rng),
        kind => {
            let members = (0..rng.usize(..width.max(1))).map(|_| {
                let key = if kind == 4 { format!("[{}] = ", string(rng)) } else { String::new() };
                key + &random_value(rng, width / 8)
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
    }
}
