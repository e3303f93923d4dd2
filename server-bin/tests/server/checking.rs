//! `server-bin check`

use std::fs;
use std::process::Command;

#[test]
fn a_damaged_file_fails_the_check_and_its_repaired_copy_passes() {
    let dir = tempfile::tempdir().unwrap();
    let check = |args: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_server-bin"));
        let output = command.arg("check").args(args.split(' ')).current_dir(&dir).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    fs::write(dir.path().join("dump.rdb"), b"REDIS0011\0\x01a\x01x\0\x01b\x05cut").unwrap();
    fs::write(dir.path().join("a.manifest"), "file dump.rdb seq 1 type b\r\n").unwrap();
    for (args, passes, text) in [
        ("dump.rdb", false, r#"at offset 14, key "b": the data ends too soon"#),
        ("dump.rdb --repair dump.rdb", false, "exists already"),
        ("dump.rdb --repair new.rdb", true, r#"Wrote "new.rdb"."#),
        ("new.rdb", true, "Keys: 1,"),
        ("--repair folder a.manifest", true, r#"Wrote "folder"."#),
        ("folder/a.manifest", true, "No problems."),
        ("nothing.rdb", false, "No such file"),
        ("a b", false, "Usage"),
    ] {
        let (has_passed, output) = check(args);
        assert!(has_passed == passes && output.contains(text), "{args}: {output}");
    }
}
