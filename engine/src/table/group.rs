//! How commands are classed: by group for people, and by ACL category for access rules.

use super::{Command, Flag};

/// The subject that a command is listed under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is only its name")]
pub enum Group {
    String,
    List,
    Hash,
    Set,
    SortedSet,
    Bitmap,
    HyperLogLog,
    Geo,
    Stream,
    Bloom,
    Cuckoo,
    Generic,
    PubSub,
    Transactions,
    Scripting,
    Connection,
    Server,
    Cluster,
}

/// How a group appears.
pub(crate) struct Subject {
    pub group: Group,
    /// In `COMMAND DOCS`.
    pub name: &'static str,
    /// The ACL category of its commands.
    category: Option<&'static str>,
}

pub(super) const SUBJECTS: &[Subject] = &[
    Subject { group: Group::String, name: "string", category: Some("string") },
    Subject { group: Group::List, name: "list", category: Some("list") },
    Subject { group: Group::Hash, name: "hash", category: Some("hash") },
    Subject { group: Group::Set, name: "set", category: Some("set") },
    Subject { group: Group::SortedSet, name: "sorted-set", category: Some("sortedset") },
    Subject { group: Group::Bitmap, name: "bitmap", category: Some("bitmap") },
    Subject { group: Group::HyperLogLog, name: "hyperloglog", category: Some("hyperloglog") },
    Subject { group: Group::Geo, name: "geo", category: Some("geo") },
    Subject { group: Group::Stream, name: "stream", category: Some("stream") },
    Subject { group: Group::Bloom, name: "bf", category: Some("bloom") },
    Subject { group: Group::Cuckoo, name: "cf", category: Some("cuckoo") },
    Subject { group: Group::Generic, name: "generic", category: Some("keyspace") },
    Subject { group: Group::PubSub, name: "pubsub", category: None },
    Subject { group: Group::Transactions, name: "transactions", category: Some("transaction") },
    Subject { group: Group::Scripting, name: "scripting", category: Some("scripting") },
    Subject { group: Group::Connection, name: "connection", category: Some("connection") },
    Subject { group: Group::Server, name: "server", category: None },
    Subject { group: Group::Cluster, name: "cluster", category: None },
];

/// Every ACL category, in the order in which Redis lists them.
#[rustfmt::skip]
pub(crate) const CATEGORIES: &[&str] = &[
    "keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "array", "bitmap",
    "hyperloglog", "geo", "stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection",
    "transaction", "scripting", "bloom", "cuckoo",
];

/// The category of that name, in any case.
pub(crate) fn category_named(name: &[u8]) -> Option<&'static str> {
    CATEGORIES.iter().copied().find(|category| name.eq_ignore_ascii_case(category.as_bytes()))
}

impl Group {
    pub(crate) fn subject(self) -> &'static Subject {
        SUBJECTS.iter().find(|subject| subject.group == self).expect("every group has a subject")
    }
}

impl Command {
    /// Its ACL categories, without their `@`.
    pub fn categories(&self) -> impl Iterator<Item = &'static str> {
        CATEGORIES.iter().copied().filter(|category| self.is_in(category))
    }

    pub fn is_in(&self, category: &str) -> bool {
        let spec = &self.spec;
        let is_subject = |name: &&str| SUBJECTS.iter().any(|it| it.category == Some(*name));
        // A container that cannot run by itself has no subject.
        let inherits = || spec.handler.is_some() && !spec.categories.iter().any(is_subject);
        let follows = match category {
            "read" => spec.has(Flag::ReadOnly) && !spec.has(Flag::RunsScript),
            "write" => spec.has(Flag::Write),
            "admin" | "dangerous" => spec.has(Flag::Admin),
            "pubsub" => spec.has(Flag::PubSub),
            "fast" => spec.has(Flag::Fast),
            "slow" => !spec.has(Flag::Fast),
            "blocking" => spec.has(Flag::Blocking),
            _ => self.group.subject().category == Some(category) && inherits(),
        };
        follows || spec.categories.contains(&category)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CommandTable, Spec};

    #[test]
    fn every_category_that_is_named_exists() {
        let table = CommandTable::built_in();
        let of_commands = table.all().iter().flat_map(|command| command.spec.categories).copied();
        for category in of_commands.chain(SUBJECTS.iter().filter_map(|subject| subject.category)) {
            assert!(CATEGORIES.contains(&category), "{category}");
        }
    }

    #[test]
    fn categories_follow_from_group_flags_and_extras() {
        let categories = |group, spec| {
            let mut table = CommandTable::default();
            table.add(group, &[spec]);
            table.all()[0].categories().collect::<Vec<_>>().join(" ")
        };
        let write = Spec::new("x", |_, _, _| Ok(())).flags(&[Flag::Write]);
        let blpop = write.flags(&[Flag::Blocking]);
        let sort = write.categories(&["list", "set", "sortedset", "dangerous"]);
        assert_eq!(categories(Group::List, blpop), "write list slow blocking");
        assert_eq!(categories(Group::Generic, write), "keyspace write slow");
        assert_eq!(categories(Group::Generic, sort), "write set sortedset list slow dangerous");
        assert_eq!(categories(Group::Generic, Spec::container("x", &[])), "slow");
    }
}
