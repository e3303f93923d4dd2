//! Commands on keys of any type, and on whole databases.

mod databases;
mod delete;
mod dump;
mod expire;
mod inspect;
mod migrate;
mod rename;
mod scan_options;
mod search;
mod wait;

pub use databases::read_db;
pub use dump::BAD_ENDING;
pub use inspect::encoding_name;
pub use scan_options::{ScanOptions, read_cursor};

use crate::{Group, Spec};

pub const FILES: &[(Group, &[Spec])] = &[
    (Group::Generic, delete::COMMANDS),
    (Group::Generic, dump::COMMANDS),
    (Group::Generic, expire::COMMANDS),
    (Group::Generic, inspect::COMMANDS),
    (Group::Generic, migrate::COMMANDS),
    (Group::Generic, rename::COMMANDS),
    (Group::Generic, search::COMMANDS),
    (Group::Generic, wait::COMMANDS),
    (Group::Server, databases::COMMANDS),
];
