//! Damaged input gives an error or a sound value, whatever its checksum says.

use fastrand::Rng;
use persist::rdb::{Fault, Payload, Version, WriteOptions, Writer, dump};

use crate::model::contents;
use crate::old_encodings::{fixtures, listpack, raw_id, string};
use crate::samples::{TYPES, sample};
use crate::{load, outcomes, restore, sealed};

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let (at, other) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
    match rng.u8(..7) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => bytes[at] = rng.choice([0, 1, 0x7f, 0x80, 0x81, 0xc3, 0xfe, 0xff]).unwrap(),
        2 => bytes[at] = bytes[at].wrapping_add_signed(rng.i8(-1..=1)),
        3 => _ = bytes.splice(at..=at, [0x81].into_iter().chain([rng.u8(0x7f..); 8])),
        4 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        5 => bytes.swap(at, other),
        _ => {
            let len = rng.usize(..20).min(bytes.len() - at.max(other));
            bytes.copy_within(at..at + len, other);
        }
    }
}

#[test]
fn whatever_loads_from_a_mutated_payload_is_usable_and_can_be_saved() {
    let rng = &mut Rng::with_seed(1);
    let own = (0..20 * TYPES).map(|nth| {
        let payload = dump(&sample(rng, nth, 1 + nth / TYPES % 6), nth % 3 == 0);
        (14, payload[..payload.len() - 10].to_vec())
    });
    let old = fixtures().into_iter().map(|(version, body, _)| (version, body));
    let bodies: Vec<_> = own.chain(old).filter(|(_, body)| body.len() < 2000).collect();
    let mut outcomes = [0, 0];
    for (version, body) in bodies.iter().cycle().take(15_000) {
        let mut body = body.clone();
        (0..rng.u8(1..3)).for_each(|_| mutate(&mut body, rng));
        let outcome = restore(&sealed(&body, *version));
        outcomes[usize::from(outcome.is_ok())] += 1;
        if let Ok(entry) = outcome {
            let again = restore(&dump(&entry, true)).unwrap_or_else(|it| panic!("{body:?}: {it}"));
            let [mut before, mut after] = [&entry, &again].map(contents);
            [&mut before, &mut after].into_iter().for_each(|lines| lines.sort());
            assert_eq!(before, after, "{body:?}");
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1500), "{outcomes:?}");
}

#[test]
fn a_cut_or_mutated_file_is_always_an_error_within_it() {
    let rng = &mut Rng::with_seed(2);
    let mut writer = Writer::new(Vec::new(), Version::NEWEST, WriteOptions::default()).unwrap();
    writer.aux("ctime", "1").unwrap();
    (0..2 * TYPES)
        .for_each(|nth| writer.entry(nth as u32 / 3, &sample(rng, nth, 2), None).unwrap());
    let file = writer.finish().unwrap();
    for len in 0..file.len() {
        let error = load(&file[..len]).unwrap_err();
        assert!(matches!(error.fault, Fault::Truncated) && error.offset <= len as u64, "{error}");
    }
    for _ in 0..1000 {
        let mut damaged = file.clone();
        mutate(&mut damaged, rng);
        let errors: Vec<_> = outcomes(&damaged).into_iter().filter_map(Result::err).collect();
        assert!(errors.iter().all(|error| error.offset < damaged.len() as u64));
        // Versions before 5 have no checksum, and bytes after the end are not the file's.
        let is_unchecked = damaged.starts_with(&file) || damaged[..9] != file[..9];
        assert!(!errors.is_empty() || is_unchecked, "{damaged:?}");
    }
}

#[test]
fn each_broken_rule_is_named() {
    let huge = b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff";
    let node = |words| [b"\x15\x01", &string(&raw_id(5))[..], &listpack(words)].concat();
    let group =
        [&node("1 0 1 f 0 2 0 0 a 4")[..], b"\x01\x05\0\x05\0\0\0\x01\x01\x01g\x05\0\x01"].concat();
    let (id, time) = (&raw_id(5)[..], &[0; 8][..]);
    let cases: [(&[&[u8]], &str); _] = [
        (&[b"\x00", huge], "ends too soon"),
        (&[b"\x02", huge], "ends too soon"),
        (&[b"\x00\xc3\x02", huge, b"\x00a"], "compressed string"),
        (&[b"\x00\xc3\x02\x03\x20\x00"], "compressed string"),
        (&[b"\x00\x01ab"], "follows the value"),
        (&[b"\x08\x01a"], "type of value is unknown"),
        (&[b"\x01\x00"], "is empty"),
        (&[b"\x02\x02\x011\xc0\x01"], "repeated"),
        (&[b"\x14", &listpack("a b a")], "repeated"),
        (&[b"\x10", &listpack("a 1 a 2")], "repeated"),
        (&[b"\x10", &listpack("a 1 b")], "lacks an element"),
        (&[b"\x11", &listpack("a 1 a 2")], "repeated"),
        (&[b"\x11", &listpack("a nan")], "not a number"),
        (&[b"\x05\x01\x01a", &f64::NAN.to_le_bytes()], "not a number"),
        (&[b"\x03\x01\x01a\xfd"], "not a number"),
        (&[b"\x0b", &string(b"\x03\0\0\0\x01\0\0\0abc")], "intset"),
        (&[b"\x14", &string(b"\x09\0\0\0\x01\0\x05\x02\xff")], "listpack"),
        (&[b"\x14", &string(b"\x09\0\0\0\x02\0\x05\x01\xff")], "listpack"),
        (&[b"\x18", time, b"\x01", huge, b"\x01a\x01b"], "deadline is out of range"),
        (&[&node("2 0 1 f 0 2 1 0 a 4 2 0 0 b 4")], "ids are out of order"),
        (&[&node("2 0 1 f 0 2 0 0 a 4")], "lacks an element"),
        (&[&node("1 0 1 f 0 2 0 0 a 4"), b"\x02"], "length is wrong"),
        (&[&node("1 0 1 f 0 2 0 0 a 4"), b"\x01\x04\x00"], "past its last id"),
        (&[&group, b"\x01", id, time, b"\x01\x00"], "has no consumer"),
        (&[&group, b"\x00\x01\x01c", time, time, b"\x01", id], "is not pending"),
        (&[&group, b"\x01", id, time, b"\x01\x01\x01c", time, time, b"\x02", id, id], "twice"),
    ];
    for (parts, problem) in cases {
        let error = restore(&sealed(&parts.concat(), 14)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error} is not about {problem}");
    }
}

#[test]
fn a_payload_needs_its_checksum_and_a_known_version() {
    let mut payload = sealed(b"\0\x01a", 11);
    assert!((0..payload.len()).all(|len| Payload::open(&payload[..len]).is_err()));
    payload[2] = b'b';
    assert!(matches!(Payload::open(&payload), Err(Fault::Checksum)));
    assert!(matches!(Payload::open(&sealed(b"\0\x01a", 15)), Err(Fault::Version(15))));
}
