//! The 16,384 slots that keys are spread over, sets of them, and who owns which.

mod map;
mod set;

pub use map::SlotMap;
pub use resp_proto::key_slot;
pub use set::SlotSet;

/// A number below [`SLOTS`].
pub type Slot = u16;

/// How many slots there are.
pub const SLOTS: Slot = resp_proto::SLOTS as Slot;
