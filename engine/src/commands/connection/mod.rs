//! Commands about the connection itself.

mod ping;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[(Group::Connection, ping::COMMANDS)];
