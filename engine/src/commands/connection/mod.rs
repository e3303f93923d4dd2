//! Commands about the connection itself, and about other clients' connections.

mod client;
mod kill;
mod lifecycle;
mod listing;
mod login;
mod ping;
mod suspend;
mod tracking;

pub use listing::describe as describe_client;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Connection, client::COMMANDS),
    (Group::Connection, lifecycle::COMMANDS),
    (Group::Connection, login::COMMANDS),
    (Group::Connection, ping::COMMANDS),
];
