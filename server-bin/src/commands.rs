//! The commands that this program serves.

use engine::{CommandTable, Group};

use crate::{cluster, replication, sentinel};

pub fn table(is_sentinel: bool) -> CommandTable {
    if is_sentinel {
        return sentinel::table();
    }
    let mut commands = CommandTable::built_in();
    commands.add(Group::Server, replication::COMMANDS);
    commands.add(Group::Cluster, cluster::COMMANDS);
    commands
}
