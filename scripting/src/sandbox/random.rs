//! `math.random` with Redis's numbers, which are those of POSIX's `lrand48` on every system.
//!
//! Scripts draw from one sequence, each going on where the last stopped. One that sets a seed gets
//! a sequence of its own, which ends with it.

use crate::lua::{LuaError, Stack};

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const INCREMENT: u64 = 0xB;
const FIRST_STATE: u64 = 0x1234_ABCD_330E;
const LARGEST: u64 = i32::MAX as u64;

struct Generator {
    common: u64,
    /// The state that follows from a seed, and the entry in which that was set.
    seeded: Option<(u64, u64)>,
}

impl Default for Generator {
    fn default() -> Self {
        Self { common: FIRST_STATE, seeded: None }
    }
}

pub fn open(stack: &mut Stack<'_>, globals: i32) -> Result<(), LuaError> {
    stack.raw_get_field(globals, "math");
    stack.set_functions(-1, &[("random", random), ("randomseed", randomseed)])?;
    stack.pop(1);
    Ok(())
}

fn random(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let fraction = stack.with_data(|stack, generator: &mut Generator| {
        let state = match &mut generator.seeded {
            Some((state, entry)) if *entry == stack.entry_number() => state,
            _ => &mut generator.common,
        };
        *state = state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT) & ((1 << 48) - 1);
        ((*state >> 17) % LARGEST) as f64 / LARGEST as f64
    });
    let bound = |position| stack.check_integer(position).map(|bound| f64::from(bound as i32));
    let (low, high) = match stack.top() {
        0 => {
            stack.push_number(fraction);
            return Ok(1);
        }
        1 => (1.0, bound(1)?),
        2 => (bound(1)?, bound(2)?),
        _ => return Err(LuaError::new("wrong number of arguments")),
    };
    if low > high {
        return Err(LuaError::argument(stack.top(), "interval is empty"));
    }
    stack.push_number((fraction * (high - low + 1.0)).floor() + low);
    Ok(1)
}

fn randomseed(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    let state = u64::from(stack.check_integer(1)? as u32) << 16 | FIRST_STATE & 0xFFFF;
    stack.with_data(|stack, generator: &mut Generator| {
        generator.seeded = Some((state, stack.entry_number()))
    });
    Ok(0)
}
