//! The settings of a `cjson` instance, and the functions that read and change them.
//!
//! They are kept in a table that only the instance's functions can reach: one number for each, and
//! then, if they last for one script, the stamp of that script.

use std::ops::{Index, RangeInclusive};

use crate::lua::{Function, LuaError, Stack, Value};

#[derive(Clone, Copy)]
pub enum Setting {
    /// Whether an array that is too sparse becomes an object, rather than an error.
    SparseConverts,
    /// An array is too sparse if it has over so many places for each item. 0 allows any.
    SparseRatio,
    /// An array no longer than this is never too sparse.
    SparseSafeLen,
    EncodeMaxDepth,
    DecodeMaxDepth,
    NumberPrecision,
    /// Has no effect: small buffers are always kept, and large ones never.
    KeepsBuffer,
    /// What becomes of NaN and the infinities: an error, their names, or null.
    EncodeInvalidNumbers,
    DecodeInvalidNumbers,
    MarksArrays,
}

pub const OFF: i32 = 0;
pub const ON: i32 = 1;

/// In the order of [`Setting`].
const DEFAULTS: Settings = Settings([OFF, 2, 10, 1000, 1000, 14, ON, OFF, ON, OFF]);
const STAMP_POSITION: i32 = DEFAULTS.0.len() as i32 + 1;

/// How long changes last.
pub enum Lifetime {
    /// For the global `cjson`, which all scripts share.
    OneScript,
    Instance,
}

/// What a setting may be.
enum Allowed {
    /// These words, each stored as its place in the list. A boolean stands for the first two.
    Words(&'static [&'static str]),
    Integers(RangeInclusive<i32>),
}

const SWITCH: Allowed = Allowed::Words(&["off", "on"]);
const SWITCH_OR_NULL: Allowed = Allowed::Words(&["off", "on", "null"]);
const COUNT: Allowed = Allowed::Integers(0..=i32::MAX);
const DEPTH: Allowed = Allowed::Integers(1..=i32::MAX);
const PRECISION: Allowed = Allowed::Integers(1..=14);

pub const FUNCTIONS: &[(&str, Function)] = {
    use Setting::*;
    &[
        ("encode_sparse_array", |stack| {
            configure(
                stack,
                &[(SparseConverts, SWITCH), (SparseRatio, COUNT), (SparseSafeLen, COUNT)],
            )
        }),
        ("encode_max_depth", |stack| configure(stack, &[(EncodeMaxDepth, DEPTH)])),
        ("decode_max_depth", |stack| configure(stack, &[(DecodeMaxDepth, DEPTH)])),
        ("encode_number_precision", |stack| configure(stack, &[(NumberPrecision, PRECISION)])),
        ("encode_keep_buffer", |stack| configure(stack, &[(KeepsBuffer, SWITCH)])),
        ("encode_invalid_numbers", |stack| {
            configure(stack, &[(EncodeInvalidNumbers, SWITCH_OR_NULL)])
        }),
        ("decode_invalid_numbers", |stack| configure(stack, &[(DecodeInvalidNumbers, SWITCH)])),
        ("decode_array_with_array_mt", |stack| configure(stack, &[(MarksArrays, SWITCH)])),
    ]
};

pub struct Settings([i32; 10]);

impl Index<Setting> for Settings {
    type Output = i32;

    fn index(&self, setting: Setting) -> &i32 {
        &self.0[setting as usize]
    }
}

/// Pushes the table for the settings of a new instance.
pub fn push_defaults(stack: &mut Stack<'_>, lifetime: Lifetime) -> Result<(), LuaError> {
    stack.push_table(STAMP_POSITION as usize, 0);
    DEFAULTS.store(stack, matches!(lifetime, Lifetime::OneScript))
}

impl Settings {
    /// Those of the instance whose function is running.
    #[inline]
    pub fn load(stack: &mut Stack<'_>) -> Self {
        let mut settings = DEFAULTS;
        stack.push_upvalue(1);
        if number_at(stack, STAMP_POSITION).is_none_or(|stamp| stamp == stack.entry_number() as f64)
        {
            for (position, value) in (1..).zip(&mut settings.0) {
                *value = number_at(stack, position).expect("all settings are stored") as i32;
            }
        }
        stack.pop(1);
        settings
    }

    /// Writes to the table on top.
    fn store(&self, stack: &mut Stack<'_>, is_stamped: bool) -> Result<(), LuaError> {
        let stamp = is_stamped.then_some(stack.entry_number() as f64);
        (1..).zip(self.0.map(f64::from).into_iter().chain(stamp)).try_for_each(
            |(position, number)| {
                stack.push_number(number);
                stack.raw_set_at(-2, position)
            },
        )
    }
}

/// Reads the table on top.
#[inline]
fn number_at(stack: &mut Stack<'_>, position: i32) -> Option<f64> {
    stack.raw_get_at(-1, position);
    let number = stack.to_number(-1);
    stack.pop(1);
    number
}

/// Sets each setting whose argument is not nil, and gives the values of all.
fn configure(stack: &mut Stack<'_>, parameters: &[(Setting, Allowed)]) -> Result<usize, LuaError> {
    let count = parameters.len() as i32;
    if stack.top() > count {
        return Err(LuaError::argument(count + 1, "found too many arguments"));
    }
    stack.set_top(count);
    let mut settings = Settings::load(stack);
    for (position, (setting, allowed)) in (1..).zip(parameters) {
        if stack.value(position) != Value::Nil {
            settings.0[*setting as usize] = allowed.read(stack, position)?;
            stack.push_upvalue(1);
            let is_stamped = number_at(stack, STAMP_POSITION).is_some();
            settings.store(stack, is_stamped)?;
            stack.pop(1);
        }
        allowed.push(stack, settings[*setting]);
    }
    Ok(parameters.len())
}

impl Allowed {
    fn read(&self, stack: &mut Stack<'_>, position: i32) -> Result<i32, LuaError> {
        match (self, stack.value(position)) {
            (Self::Words(_), Value::Bool(is_on)) => Ok(is_on.into()),
            (Self::Words(words), _) => {
                let given = stack.check_bytes(position)?;
                let place = words.iter().position(|word| word.as_bytes() == given);
                place.map(|place| place as i32).ok_or_else(|| {
                    LuaError::argument(position, [b"invalid option '", given, b"'"].concat())
                })
            }
            (Self::Integers(range), _) => {
                let value = stack.check_integer(position)? as i32;
                let (min, max) = (range.start(), range.end());
                // Redis names the first argument, whichever it was.
                range.contains(&value).then_some(value).ok_or_else(|| {
                    LuaError::argument(1, format!("expected integer between {min} and {max}"))
                })
            }
        }
    }

    fn push(&self, stack: &mut Stack<'_>, value: i32) {
        match self {
            Self::Words(_) if value <= ON => stack.push_bool(value == ON),
            Self::Words(words) => stack.push_bytes(words[value as usize]),
            Self::Integers(_) => stack.push_number(value.into()),
        }
    }
}
