//! Commands on keys of any type, and on whole databases.

mod databases;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[(Group::Server, databases::COMMANDS)];
