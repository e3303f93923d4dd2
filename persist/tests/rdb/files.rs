//! What a file has besides values, and how it is cut into batches.

use std::io::{BufReader, Read};

use fastrand::Rng;
use persist::rdb::{
    Encoder, Fault, Part, ReadOptions, Reader, Usage, Version, WriteOptions, Writer,
};
use store_core::{Entry, Millis, NewValue, Stamp};

use crate::model::contents;
use crate::old_encodings::fixtures;
use crate::samples::sample;
use crate::{file_of, load, outcomes, restore, sealed};

fn string(key: &[u8], value: &[u8], deadline: Option<Millis>) -> Entry {
    Entry::new(key, NewValue::string(value), deadline, Stamp::default())
}

#[test]
fn a_file_has_the_bytes_that_redis_would_write() {
    let mut writer = Writer::new(Vec::new(), Version::BASE, WriteOptions::default()).unwrap();
    writer.aux("redis-bits", "64").unwrap();
    writer.library(b"f").unwrap();
    writer.db_sizes(2, 2, 1).unwrap();
    writer.entry(2, &string(b"a", b"-300", Some(Millis(1))), Some(Usage::Frequency(9))).unwrap();
    let mut encoded = Vec::new();
    let usage = Some(Usage::IdleSeconds(5));
    Encoder::new(true).entry(&string(b"b", b"c", None), usage, &mut encoded).unwrap();
    writer.encoded(2, &encoded).unwrap();
    let records: [&[u8]; _] = [
        b"\xfa\x0aredis-bits\xc0\x40\xf5\x01f\xfe\x02\xfb\x02\x01",
        b"\xfc\x01\0\0\0\0\0\0\0\xf9\x09\0\x01a\xc1\xd4\xfe",
        b"\xf8\x05\0\x01b\x01c",
    ];
    let file = writer.finish().unwrap();
    assert_eq!(file, file_of("REDIS0011", &records));

    let now = Millis(100_000);
    let reader = Reader::new(&file[..], ReadOptions { now, ..Default::default() }).unwrap();
    let parts: [Part; 3] = reader.map(Result::unwrap).collect::<Vec<_>>().try_into().unwrap();
    let [Part::Aux { name, value }, Part::Library(code), Part::Keys(batch)] = parts else {
        panic!()
    };
    assert_eq!([name, value, code], [&b"redis-bits"[..], b"64", b"f"]);
    let facts = batch.into_iter().map(Result::unwrap).map(|it| {
        (
            it.db,
            it.entry.deadline(),
            it.usage,
            it.entry.stamp().idle_seconds(now),
            it.offset,
            it.len,
        )
    });
    let first = (2, Some(Millis(1)), Some(Usage::Frequency(9)), 0, 31, 17);
    assert_eq!(Vec::from_iter(facts), [first, (2, None, usage, 5, 48, 7)]);
}

#[test]
fn many_batches_and_a_huge_value_end_exactly_where_commands_follow() {
    let rng = &mut Rng::with_seed(1);
    let mut entries: Vec<_> = (0..400).map(|nth| (rng.u32(..3), sample(rng, nth, 20))).collect();
    entries.insert(200, (7, string(b"k", &vec![b'x'; 9 << 20], None)));
    let options = WriteOptions { compression: false, checksum: true };
    let mut writer = Writer::new(Vec::new(), Version::NEWEST, options).unwrap();
    entries.iter().for_each(|(db, entry)| writer.entry(*db, entry, None).unwrap());
    let file = [writer.finish().unwrap(), b"*1\r\n".into()].concat();

    for buffer_bytes in [61, 1 << 20] {
        let mut input = BufReader::with_capacity(buffer_bytes, &file[..]);
        let mut reader = Reader::new(&mut input, ReadOptions::default()).unwrap();
        let batches = reader.by_ref().map(|part| match part.unwrap() {
            Part::Keys(batch) => batch,
            other => panic!("{other:?}"),
        });
        let batches: Vec<_> = batches.collect();
        assert!(batches.len() > 3 && reader.offset() == file.len() as u64 - 4);
        assert!(input.bytes().map(Result::unwrap).eq(*b"*1\r\n"));
        let decode = || batches.into_iter().flatten().map(Result::unwrap).collect::<Vec<_>>();
        let records = std::thread::scope(|scope| scope.spawn(decode).join().unwrap());
        let loaded = records.iter().map(|it| (it.db, contents(&it.entry)));
        assert!(loaded.eq(entries.iter().map(|(db, entry)| (*db, contents(entry)))));
    }
}

#[test]
fn a_key_that_needs_a_newer_version_is_refused() {
    let rng = &mut Rng::with_seed(1);
    let mut samples = std::iter::repeat_with(|| sample(rng, 4, 3));
    let timed = samples.find(|entry| entry.field_deadline().is_some()).unwrap();
    let mut writer = Writer::new(Vec::new(), Version::BASE, WriteOptions::default()).unwrap();
    assert!(writer.entry(0, &timed, None).is_err());
}

#[test]
fn the_checksum_is_checked_unless_it_is_absent_or_unwanted() {
    let options = WriteOptions { checksum: false, ..Default::default() };
    let mut file = Writer::new(Vec::new(), Version::BASE, options).unwrap().finish().unwrap();
    assert!(file == b"REDIS0011\xff\0\0\0\0\0\0\0\0" && load(&file).is_ok());
    file[10] = 1;
    assert!(matches!(load(&file).unwrap_err().fault, Fault::Checksum));
    let options = ReadOptions { checksum: false, ..Default::default() };
    assert!(Reader::new(&file[..], options).unwrap().next().is_none());
}

#[test]
fn known_versions_load_and_others_are_named() {
    assert_eq!(load(b"REDIS0001\0\x01a\x01b\xff").unwrap().len(), 1);
    for header in ["REDIS0005", "REDIS0014", "VALKEY080"] {
        // A deadline in seconds, the sizes of a slot, and an empty set, which is no key.
        let file = file_of(header, &[b"\xf4\x01\x01\x00\xfd\x02\0\0\0\0\x01a\x01b\x02\x01e\x00"]);
        let deadlines = load(&file).unwrap().into_iter().map(|it| it.entry.deadline());
        assert!(deadlines.eq([Some(Millis(2000))]));
    }
    for (header, problem) in [
        ("REDIS0015", "RDB version 15 is not supported"),
        ("REDIS0000", "RDB version 0 is not supported"),
        ("VALKEY081", "RDB version 81 is not supported"),
        ("REDIS+011", "this is not an RDB file"),
    ] {
        assert_eq!(load(&file_of(header, &[])).unwrap_err().fault.to_string(), problem);
    }
}

#[test]
fn what_cannot_be_held_is_named_and_the_rest_still_follows() {
    let vector_set = b"\x81\xbd\xe7\x2d\xa2\xbb\x1e\xb4\x00\x02\x02\x05\x01e\x00";
    let records: [&[u8]; _] = [
        &[b"\x07\x02v\n", &vector_set[..]].concat(),
        b"\x1c\x01a\x02\x01\x01\x00\x03\x01x\x01\x01\x05\0\0\0\0\0\0\0",
        b"\xf3\x01meta\x02\x05\x00\x00\x01m\x01x",
        &[b"\xf7", &vector_set[..]].concat(),
        b"\x02\x01s\x02\x01x\x01x",
        b"\0\x01z\x01x",
    ];
    let show = |outcome: Result<persist::rdb::Record, persist::rdb::Error>| match outcome {
        Ok(record) => record.entry.key().escape_ascii().to_string(),
        Err(error) => error.to_string().replace(" cannot be loaded by this server", "!"),
    };
    assert_eq!(
        Vec::from_iter(outcomes(&file_of("REDIS0014", &records)).into_iter().map(show)),
        [
            r#"at offset 9, key "v\n": a value of the module type "vectorset" (version 0)!"#,
            r#"at offset 28, key "a": an array!"#,
            r#"at offset 48, key "m": a key with a module's metadata!"#,
            r#"at offset 62: data outside any key of the module type "vectorset" (version 0)!"#,
            r#"at offset 78, key "s": damaged data: a member or field is repeated"#,
            "z",
        ]
    );
}

#[test]
fn each_old_encoding_loads_from_a_payload_and_from_a_file() {
    for (version, body, expected) in fixtures() {
        let entry =
            restore(&sealed(&body, version)).unwrap_or_else(|it| panic!("{expected}: {it}"));
        assert_eq!(contents(&entry).join("|"), expected);

        let header = if version == 80 { "VALKEY080".into() } else { format!("REDIS{version:04}") };
        let record = [&body[..1], b"\x01k", &body[1..]].concat();
        let records = load(&file_of(&header, &[&record, b"\0\x01z\x01x"])).unwrap();
        let loaded = records.iter().map(|record| contents(&record.entry).join("|"));
        assert!(loaded.eq([expected, "x".into()]));
    }
}
