//! An AOF on a simulated disk is refused, or loads into data that can be saved. Its manifest reads
//! back, and what `server-bin check` salvages of it is sound.
//!
//! An input is the manifest, the base and two increments, between [`SEPARATOR`]s.

use std::sync::Arc;

use fastrand::Rng;
use persist::aof::{Manifest, Part};
use persist::disk::{Disk, SimulatedDisk};
use resp_proto::write_command;

use crate::commands::{self, grammar, server};
use crate::mutation::{insert_after, parts, replace_number};
use crate::{data, rdb, resp};

const SEPARATOR: &str = "\n===\n";
const FOLDER: &str = "appendonlydir";
const MANIFEST: &str = "appendonly.aof.manifest";
const PARTS: [&str; 3] = ["base", "one", "two"];

pub fn check(input: &[u8]) {
    let files: [_; 4] = parts(input, SEPARATOR);
    if let Ok(manifest) = Manifest::parse(files[0]) {
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }
    let (disk, mut settings) = (SimulatedDisk::new(), server::settings());
    disk.create_folder(FOLDER.as_ref()).unwrap();
    for (name, contents) in [MANIFEST].iter().chain(&PARTS).zip(files) {
        disk.put(format!("{FOLDER}/{name}"), contents);
    }
    rdb::check_repair(&disk, &format!("{FOLDER}/{MANIFEST}"), &format!("copy/{MANIFEST}"));

    // A replay has no `proto-max-bulk-len`, and a command may start anywhere.
    let mut starts = memchr::memchr_iter(b'*', input).map(|at| &input[at..]);
    if starts.any(|it| resp::first_command(it).is_some_and(|it| commands::asks_for_much(&it))) {
        return;
    }
    settings.dir = "".into();
    settings.appendonly = true;
    settings.aof_skip_failed_commands = true;
    let engine = server::engine(settings, Arc::default());
    if engine.attach_disk(Arc::new(disk)).and_then(|recovery| recovery.run()).is_ok() {
        data::of_own(&server::snapshot(&engine));
    }
}

pub fn sample(rng: &mut Rng) -> Vec<u8> {
    let part = |at: usize| Part { name: PARTS[at].into(), sequence: at as u64 + 1 };
    let (base, increments) = (Some(part(0)), vec![part(1), part(2)]);
    let manifest = Manifest { base, increments, history: Vec::new() }.to_string().into();
    let base = if rng.bool() { [rdb::sample(rng), vec![0; 8]].concat() } else { Vec::new() };
    let [one, two] = [1, 4].map(|count| (0..count).flat_map(|_| record(rng)).collect());
    [manifest, base, one, two].join(SEPARATOR.as_bytes())
}

pub fn edit(input: &mut Vec<u8>, rng: &mut Rng) -> bool {
    let record = record(rng);
    match rng.u8(..10) {
        0 => insert_after(input, rng, b'\n', &record),
        1..4 => input.extend(record),
        4 => return replace_number(input, rng),
        _ => return false,
    }
    true
}

/// Any command at all, since a file may hold those that are never journalled.
fn record(rng: &mut Rng) -> Vec<u8> {
    let mut wire = Vec::new();
    match rng.u8(..16) {
        0 => wire.extend(b"#TS:1700000000\r\n"),
        1 => write_command(&mut wire, &["MULTI"]),
        2 => write_command(&mut wire, &["EXEC"]),
        _ => write_command(&mut wire, &grammar::any_command(rng)),
    }
    wire
}
