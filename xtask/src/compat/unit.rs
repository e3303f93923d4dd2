//! A file of tests, and the way it is run.

/// The parts of the suite that are counted separately.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// We start one server for the unit. The other groups start their own.
    External,
    Sentinel,
    Cluster,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::External => "external",
            Self::Sentinel => "sentinel",
            Self::Cluster => "cluster",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    pub group: Group,
    /// Such as `unit/type/list` or `sentinel/00-base`.
    pub name: String,
}

impl Unit {
    /// Its path in the checkout.
    pub fn file(&self) -> String {
        let (folder, name) = self.name.rsplit_once('/').expect("it is in a folder");
        format!("{}/{name}.tcl", folder_path(folder))
    }

    /// The script that runs it. See `driver/events.tcl` for its arguments and its output.
    pub fn driver(&self) -> String {
        let rest = if self.name.starts_with("unit") {
            include_str!("driver/unit.tcl")
        } else {
            include_str!("driver/instances.tcl")
        };
        [include_str!("driver/events.tcl"), rest].join("\n")
    }
}

/// Where the checkout has the units whose names start with `folder`.
pub fn folder_path(folder: &str) -> String {
    format!("tests/{folder}{}", if folder.starts_with("unit") { "" } else { "/tests" })
}
