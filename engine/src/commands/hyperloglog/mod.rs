//! HyperLogLog commands, which work on strings.

mod count;
mod debug;

use store_core::hyperloglog::SketchError;

use crate::{CmdError, Group, KeyUse, Spec};

pub const FILES: &[(Group, &[Spec])] =
    &[(Group::HyperLogLog, count::COMMANDS), (Group::HyperLogLog, debug::COMMANDS)];

/// Shows the value, and may store it in another form.
const READ_AND_REWRITE: KeyUse = KeyUse(&["RW", "access"]);

impl From<SketchError> for CmdError {
    fn from(error: SketchError) -> Self {
        match error {
            SketchError::WrongType(_) => Self::WRONG_TYPE,
            SketchError::NotASketch => {
                Self::new("WRONGTYPE Key is not a valid HyperLogLog string value.")
            }
            SketchError::Corrupt => Self::new("INVALIDOBJ Corrupted HLL object detected"),
        }
    }
}
