use std::path::Path;

use store_core::{Entry, Millis, NewValue, Stamp};

use super::*;
use crate::disk::{SimulatedDisk, read, replace};
use crate::rdb::{Version, WriteOptions, Writer};

const INCR: &[u8] = b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n";

/// An RDB of the string "a", then `middle`, then the string "z".
fn rdb(middle: &[u8]) -> Vec<u8> {
    let string = |key, value: &[u8], deadline| {
        Entry::new(key, NewValue::string(value), deadline, Stamp::default())
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..2000).map(|_| rng.u8(..)).collect();
    let mut writer = Writer::new(Vec::new(), Version::BASE, WriteOptions::default()).unwrap();
    writer.entry(0, &string(b"a", b"x", Some(Millis(5))), None).unwrap();
    writer.encoded(0, middle).unwrap();
    writer.entry(4, &string(b"z", &noise, None), None).unwrap();
    writer.finish().unwrap()
}

/// The report on a file, and its repaired copy.
fn check_and_repair(name: &str, contents: &[u8]) -> (String, Result<Vec<u8>, CheckError>) {
    let (disk, path, copy) = (SimulatedDisk::new(), Path::new(name), Path::new("copy"));
    replace(&disk, path, contents).unwrap();
    let report = Report::of(&disk, path).unwrap();
    assert_eq!(report.is_sound(), !report.to_string().contains("PROBLEM"));
    assert!(matches!(report.repair(&disk, path), Err(CheckError::CopyExists(_))));
    let repaired = report.repair(&disk, copy).map(|_| read(&disk, copy).unwrap());
    assert!(repaired.is_err() || Report::of(&disk, copy).unwrap().is_sound());
    assert_eq!(read(&disk, path).unwrap(), contents);
    (report.to_string(), repaired)
}

#[test]
fn a_sound_file_is_summarised_and_copied_as_it_is() {
    let file = [&rdb(b"\x02\x02s\n\x01\x01m")[..], INCR].concat();
    let (report, copy) = check_and_repair("mixed.aof", &file);
    let expected = r#""mixed.aof"
  RDB version 11. Keys: 3, with a deadline: 1, databases: 2, function libraries: 0
  Type      Under 1 KB   To 1 MB  Larger         Bytes  Largest key
  set                1         0       0             7  "s\n" (7 bytes)
  string             1         1       0          2019  "z" (2005 bytes)
  Commands: 1, in 21 bytes
"#;
    assert_eq!(report, expected);
    assert!(copy.unwrap().ends_with(INCR));
}

#[test]
fn keys_that_cannot_be_loaded_are_named_and_left_out() {
    let bad_keys = b"\x02\x01s\x02\x01m\x01m\x00\x01a\x01y\x1c\x02ar\x00\x00";
    let (report, copy) = check_and_repair("a.aof", &[&rdb(bad_keys)[..], INCR].concat());
    let problems: Vec<_> = report.lines().filter_map(|it| it.strip_prefix("  PROBLEM: ")).collect();
    let expected = [
        r#"at offset 25, key "s": damaged data: a member or field is repeated"#,
        r#"at offset 33, key "a": damaged data: the key is repeated"#,
        r#"at offset 38, key "ar": an array cannot be loaded by this server"#,
    ];
    assert_eq!(problems, expected);
    assert_eq!(copy.unwrap(), [&rdb(b"")[..], INCR].concat());
}

#[test]
fn a_copy_ends_where_the_file_breaks_off() {
    let (report, copy) = check_and_repair("dump.rdb", &rdb(b"")[..100]);
    assert!(report.contains(r#"key "z": the data ends too soon"#) && report.contains("Keys: 1,"));
    assert_eq!(copy.unwrap().len(), 34);

    let mut wrong_sum = [&rdb(b"")[..], INCR].concat();
    wrong_sum[100] ^= 1;
    let (report, copy) = check_and_repair("a.aof", &wrong_sum);
    assert!(report.contains("the checksum is wrong") && copy.unwrap().ends_with(INCR));

    let (report, copy) = check_and_repair("a.aof", &[INCR, b"junk", INCR].concat());
    assert!(report.contains("at offset 21: expected a command, got 'j'; the last 25 bytes"));
    assert_eq!(copy.unwrap(), INCR);

    for (name, contents) in [("dump.rdb", ""), ("notes.txt", "hello"), ("a.aof", "REDIS0099")] {
        let (_, copy) = check_and_repair(name, contents.as_bytes());
        assert!(matches!(copy, Err(CheckError::NothingSound(_))), "{name}");
    }
}

#[test]
fn a_manifests_copy_stops_at_the_first_gap() {
    let lines = ["file b seq 1 type b\n", "file i seq 1 type i\n", "file j seq 2 type i\n"];
    for (first, kept) in [(Some([INCR, b"*2\r\n"].concat()), 2), (None, 1)] {
        let (disk, manifest) = (SimulatedDisk::new(), Path::new("a.manifest"));
        replace(&disk, manifest, lines.concat().as_bytes()).unwrap();
        for (name, contents) in [("b", Some(rdb(b""))), ("i", first), ("j", Some(INCR.into()))] {
            contents.inspect(|contents| replace(&disk, name.as_ref(), contents).unwrap());
        }
        let report = Report::of(&disk, manifest).unwrap();
        let left_out = report.repair(&disk, "new".as_ref()).unwrap();
        assert!(!report.is_sound() && left_out == ["b", "i", "j"].map(Path::new)[kept..]);
        let copy = Path::new("new/a.manifest");
        assert_eq!(read(&disk, copy).unwrap(), lines[..kept].concat().as_bytes());
        assert!(Report::of(&disk, copy).unwrap().is_sound());
        assert!(report.repair(&disk, "new".as_ref()).is_err());
    }
}
