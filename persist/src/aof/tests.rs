use std::io::{Cursor, Write};
use std::sync::Arc;

use resp_proto::write_command;

use super::*;
use crate::disk::{Disk, Fault, SimulatedDisk};

fn resp(lines: &[&str]) -> Vec<u8> {
    let mut out = Vec::new();
    for line in lines {
        match line.starts_with('#') {
            true => write!(out, "{line}\r\n").unwrap(),
            false => write_command(&mut out, &line.split(' ').collect::<Vec<_>>()),
        }
    }
    out
}

fn read(bytes: &[u8]) -> (Vec<String>, Extent) {
    let (mut reader, mut lines) = (CommandReader::new(Cursor::new(bytes), 0).unwrap(), Vec::new());
    while let Some(chunk) = reader.next_chunk().unwrap() {
        for command in chunk.commands() {
            assert_eq!(bytes[command.offset as usize], b'*');
            lines.push(command.words().map(String::from_utf8_lossy).collect::<Vec<_>>().join(" "));
        }
    }
    (lines, reader.finish().unwrap())
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_commands_and_transactions_even_if_zeros_follow() {
    let units: [(&[&str], &[&str]); 5] = [
        (&["SET a 0123456789"], &["SET a 0123456789"]),
        (&["#TS:1700000000"], &[]),
        (&["multi", "INCR b", "#TS:1700000001", "INCR c", "EXEC"], &["INCR b", "INCR c"]),
        (&["SET z \0\0\0"], &["SET z \0\0\0"]),
        (&["SET e "], &["SET e "]),
    ];
    let (mut file, mut expected) = (Vec::new(), Vec::new());
    for (lines, commands) in units {
        let valid_len = file.len();
        file.extend(resp(lines));
        for cut in valid_len..file.len() {
            for zeros in [0, 1, file.len() - cut, 5000] {
                let (lines, extent) = read(&[&file[..cut], &vec![0; zeros]].concat());
                assert_eq!(lines, expected, "cut at {cut}, {zeros} zeros");
                let ending = if cut + zeros == valid_len { Ending::Whole } else { Ending::Cut };
                assert_eq!((extent.valid_len, extent.ending), (valid_len as u64, ending));
            }
        }
        expected.extend_from_slice(commands);
    }
    assert_eq!(read(&file).0, expected);
}

#[test]
fn damage_before_the_end_is_placed_and_is_never_taken_for_a_cut() {
    let (before, after) = (resp(&["SET a 1"]), resp(&["SET c 3", "SET d 4"]));
    let damage: [&[u8]; 9] = [
        b"\0\0\0\0",
        b"SET b 2\r\n",
        b"*0\r\n",
        b"*2\r\n$3\r\nDEL\r\n$1\r\nb\0\0",
        b"*3\r\n$3\r\nDEL\r\n$1\r\nb\r\n",
        b"*2\r\n$3\r\nDEL\r\n$9999\r\nb\r\n",
        b"*2\r\n$3\r\nDEL\r\n$9223372036854775807\r\nb\r\n",
        b"*1\r\n$4\r\nEXEC\r\n",
        b"#TS:17\0\0\0",
    ];
    for damage in damage {
        let (lines, extent) = read(&[&before, damage, &after].concat());
        assert_eq!((lines, extent.valid_len), (vec!["SET a 1".into()], before.len() as u64));
        let is_placed = matches!(extent.ending, Ending::Damaged { offset: 27, .. });
        assert!(is_placed, "{}: {extent:?}", damage.escape_ascii());
    }
}

#[test]
fn commands_and_transactions_may_be_longer_than_a_read() {
    let long = format!("SET k {}", "v".repeat(700_000));
    let lines = [&["MULTI"][..], &["INCR n"; 30_000], &["EXEC", &long, "DEL k"]].concat();
    let (commands, extent) = read(&resp(&lines));
    assert_eq!((commands.len(), &commands[30_000], extent.ending), (30_002, &long, Ending::Whole));
}

#[test]
fn a_manifest_reads_as_redis_writes_it_and_as_an_editor_saves_it() {
    let clean =
        "file \"a b\\n.2.base.rdb\" seq 2 type b\nfile h seq 1 type h\nfile i seq 3 type i\n";
    let saved = "\u{feff}# note\r\nFILE \"a b\\n.2.base.rdb\" seq 2 type b\r\n\r\n\
                 type i file i seq 3 startoffset 1 endoffset 2\r\nfile h seq 1 type h";
    assert_eq!(Manifest::parse(saved.as_bytes()).unwrap().to_string(), clean);
    for (text, fault) in [
        ("", "it lists no files"),
        ("file ../a seq 1 type b", "line 1 has a path in place of a file name"),
        ("file a seq 1 type b\nfile b seq 2 type b", "line 2 lists a second base"),
        ("file a seq 2 type i\nfile b seq 1 type i", "line 2 is out of sequence"),
        ("file a seq 1 type i\nfile a seq 1 type h", "line 2 lists a file again"),
        ("file a seq 0 type i", "line 1 has no valid `seq`"),
        ("file a seq 1 type", "line 1 has a key without a value"),
    ] {
        assert_eq!(Manifest::parse(text.as_bytes()).unwrap_err().to_string(), fault);
    }
}

fn open(disk: &SimulatedDisk) -> Result<Aof, AofError> {
    Aof::open(Arc::new(disk.clone()), Location::default())
}

#[test]
fn parts_without_a_manifest_and_a_manifest_without_its_parts_are_errors() {
    let disk = SimulatedDisk::new();
    disk.put("appendonlydir/appendonly.aof.other.1.incr.aof", "another server's");
    assert!(open(&disk).unwrap().files().is_empty());
    disk.put("appendonlydir/appendonly.aof.1.incr.aof", "");
    assert!(matches!(open(&disk), Err(AofError::MissingManifest(..))));
    disk.put("appendonlydir/appendonly.aof.manifest", "file gone seq 1 type b\n");
    assert!(matches!(open(&disk), Err(AofError::MissingPart(_))));
}

/// Reads every file, and sets a cut tail aside.
fn recover(disk: &SimulatedDisk) -> Result<(Aof, Vec<String>), AofError> {
    let (aof, mut commands) = (open(disk).unwrap(), Vec::new());
    for path in aof.files() {
        let (lines, extent) = read(&disk.get(&path).unwrap());
        commands.extend(lines);
        if extent.ending != Ending::Whole {
            assert_eq!((extent.ending, Some(&path)), (Ending::Cut, aof.files().last()));
            aof.set_aside(extent.valid_len)?;
        }
    }
    Ok((aof, commands))
}

/// Appends numbered commands, and notes how many of them were promised to be kept.
#[derive(Default)]
struct History {
    commands: Vec<String>,
    written: usize,
    synced: usize,
}

impl History {
    fn next(&mut self) -> Vec<u8> {
        self.commands.push(format!("RPUSH list {}", self.commands.len()));
        resp(&[self.commands.last().unwrap()])
    }

    fn append(&mut self, aof: &Aof) {
        for syncs in [true, false] {
            if aof.append(&self.next()).is_ok() {
                self.written = self.commands.len();
            }
            if syncs && aof.sync().is_ok() {
                self.synced = self.written;
            }
        }
    }

    fn rewrite(&mut self, aof: &Aof) -> std::io::Result<()> {
        let mut rewrite = aof.begin_rewrite()?;
        rewrite.cut(&self.next());
        let base = resp(&self.commands.iter().map(String::as_str).collect::<Vec<_>>());
        self.append(aof);
        rewrite.write_base(|file| file.write_all(&base))?;
        self.append(aof);
        rewrite.commit()
    }

    fn check(&self, disk: &SimulatedDisk, case: &str) {
        let power_cuts = (0..8).map(|seed| (disk.after_power_loss(seed), self.synced));
        for (disk, promised) in power_cuts.chain([(disk.after_kill(), self.written)]) {
            let found = recover(&disk).unwrap().1;
            assert!(
                found.len() >= promised && self.commands.starts_with(&found),
                "{case} {disk:?}"
            );
        }
    }
}

/// Starts from nothing or from an old single file with a cut tail, and appends and rewrites.
fn live(disk: &SimulatedDisk, has_single_file: bool, case: &str) {
    let mut history = History::default();
    if has_single_file {
        disk.put("appendonly.aof", [history.next(), b"*2\r\n$3".into()].concat());
        (history.written, history.synced) = (1, 1);
    }
    let started = recover(disk).and_then(|(aof, _)| match has_single_file {
        true => aof.resume().map(|()| aof),
        false => Ok(aof),
    });
    let Ok(aof) = started else { return history.check(disk, case) };
    for _ in 0..2 {
        history.append(&aof);
        _ = history.rewrite(&aof);
        history.append(&aof);
        history.check(disk, case);
    }
    disk.heal();
    history.rewrite(&aof).expect(case);
    history.append(&aof);
    assert_eq!(history.written, history.commands.len(), "{case}");
    history.check(disk, case);
}

#[test]
fn nothing_that_was_promised_is_lost_whatever_step_fails() {
    for has_single_file in [false, true] {
        let disk = SimulatedDisk::new();
        live(&disk, has_single_file, "no fault");
        assert_eq!(disk.list("appendonlydir".as_ref()).unwrap().len(), 3, "{disk:?}");
        let tail = disk.get("appendonly.aof.tail-1");
        assert_eq!(tail, has_single_file.then(|| b"*2\r\n$3".to_vec()));
        for fault in [Fault::Error, Fault::ShortWrite, Fault::Full, Fault::Crash] {
            for step in 0..disk.steps() {
                let disk = SimulatedDisk::new();
                disk.fail_at(step, fault);
                live(&disk, has_single_file, &format!("{fault:?} at step {step}"));
            }
        }
    }
}
