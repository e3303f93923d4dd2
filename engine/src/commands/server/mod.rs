//! Commands about the server.

mod config;
mod shutdown;
mod time;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Server, config::COMMANDS),
    (Group::Server, shutdown::COMMANDS),
    (Group::Server, time::COMMANDS),
];
