//! Commands about the server.

mod shutdown;
mod time;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] =
    &[(Group::Server, shutdown::COMMANDS), (Group::Server, time::COMMANDS)];
