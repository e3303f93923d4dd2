//! An RDB file is refused or holds sound values, which are the same once written and read again.
//! What `server-bin check` salvages of it is sound.
//!
//! An input is a file without its checksum. Zeros stand for that, as with `rdbchecksum no`.

use std::path::Path;

use fastrand::Rng;
use persist::check::Report;
use persist::disk::SimulatedDisk;
use persist::rdb::{Version, WriteOptions, Writer};

use crate::mutation::{EDGES, pick, splice};
use crate::{commands, data, restore};

pub fn check(input: &[u8]) {
    let file = [input, &[0; 8]].concat();
    let disk = SimulatedDisk::new();
    disk.put("dump.rdb", &file[..]);
    check_repair(&disk, "dump.rdb", "copy");

    let Ok((records, _)) = data::read(&file) else { return };
    let needed = records.iter().map(|record| Version::needed_by(&record.entry));
    let version = needed.max().unwrap_or(Version::BASE);
    let mut writer = Writer::new(Vec::new(), version, WriteOptions::default()).unwrap();
    records.iter().for_each(|it| writer.entry(it.db, &it.entry, it.usage).unwrap());
    let (again, _) = data::read(&writer.finish().unwrap()).unwrap();
    let [before, after] = [&records, &again].map(|records| {
        let keys = records.iter().map(|it| (it.db, it.entry.key(), it.entry.deadline()));
        Vec::from_iter(keys.zip(records.iter().map(|it| data::contents(&it.entry))))
    });
    assert_eq!(before, after);
}

/// Repairs `path` into `copy`, where `repaired` must then be sound.
pub(crate) fn check_repair(disk: &SimulatedDisk, path: &str, repaired: &str) {
    let Ok(report) = Report::of(disk, Path::new(path)) else { return };
    assert!(!report.to_string().is_empty());
    if !report.is_sound() && report.repair(disk, Path::new("copy")).is_ok() {
        let report = Report::of(disk, Path::new(repaired)).unwrap();
        assert!(report.is_sound(), "{report}");
    }
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    if rng.bool() {
        let file = commands::sample_file(rng);
        return file[..file.len() - 8].to_vec();
    }
    let (version, body) = restore::sample_value(rng);
    let header = if version == 80 { "VALKEY080".into() } else { format!("REDIS{version:04}") };
    [header.as_bytes(), &body[..1], b"\x01k", &body[1..], b"\xff"].concat()
}

/// Puts in an integer at an edge, in one of the ways that the format has them.
pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let (edge, at) = (pick(rng, EDGES), rng.usize(..input.len()));
    match rng.u8(..10) {
        0 | 1 => splice(input, rng, &[&[0x81], &edge.to_be_bytes()[..]].concat(), 2),
        2 => {
            let bytes = if rng.bool() { edge.to_le_bytes() } else { edge.to_be_bytes() };
            input[at..].iter_mut().zip(bytes).for_each(|(old, new)| *old = new);
        }
        _ => return false,
    }
    true
}
