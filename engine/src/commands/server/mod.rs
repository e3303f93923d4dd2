//! Commands about the server.

mod acl;
mod command;
mod config;
mod debug;
mod hotkeys;
pub(super) mod info;
mod latency;
mod memory;
mod memory_report;
mod module;
mod monitor;
mod rewrite;
mod save;
mod shutdown;
mod slowlog;
mod time;

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Server, acl::COMMANDS),
    (Group::Server, command::COMMANDS),
    (Group::Server, config::COMMANDS),
    (Group::Server, debug::COMMANDS),
    (Group::Server, hotkeys::COMMANDS),
    (Group::Server, info::COMMANDS),
    (Group::Server, latency::COMMANDS),
    (Group::Server, memory::COMMANDS),
    (Group::Server, module::COMMANDS),
    (Group::Server, rewrite::COMMANDS),
    (Group::Server, save::COMMANDS),
    (Group::Server, monitor::COMMANDS),
    (Group::Server, shutdown::COMMANDS),
    (Group::Server, slowlog::COMMANDS),
    (Group::Server, time::COMMANDS),
];
