use std::collections::BTreeSet;
use std::io::Write;

use super::*;

/// Every state in which a power cut can leave the file.
fn outcomes(disk: &SimulatedDisk, path: &str) -> BTreeSet<Option<Vec<u8>>> {
    (0..200).map(|seed| disk.after_power_loss(seed).get(path)).collect()
}

fn one_of(states: &[&[u8]]) -> BTreeSet<Option<Vec<u8>>> {
    states.iter().map(|bytes| Some(bytes.to_vec())).collect()
}

#[test]
fn both_disks_keep_the_same_contract() {
    let folder = tempfile::tempdir().unwrap();
    let disks: [(&dyn Disk, _); 2] =
        [(&RealDisk, folder.path()), (&SimulatedDisk::new(), Path::new("."))];
    for (disk, root) in disks {
        let (folder, path) = (root.join("d"), root.join("d/f"));
        assert!(disk.list(&folder).unwrap().is_empty());
        assert_eq!(disk.create(&path).unwrap_err().kind(), io::ErrorKind::NotFound);
        disk.create_folder(&folder).unwrap();
        replace(disk, &path, b"hello").unwrap();
        assert_eq!(disk.list(&folder).unwrap(), std::slice::from_ref(&path));

        let file = disk.append_to(&path).unwrap();
        file.truncate(4).unwrap();
        (&*file).write_all(b"!").unwrap();
        assert_eq!(io::read_to_string(disk.open(&path).unwrap()).unwrap(), "hell!");
        disk.create(&path).unwrap();
        assert_eq!(disk.size(&path).unwrap(), Some(0));
        disk.remove(&path).unwrap();
        assert_eq!(disk.size(&path).unwrap(), None);

        let lock = FileLock::take(disk, &path).unwrap();
        assert!(matches!(FileLock::take(disk, &path), Err(LockError::Held(_))));
        FileLock::take(disk, &root.join("d/other")).unwrap();
        drop(lock);
        FileLock::take(disk, &path).unwrap();
    }
}

#[test]
fn a_power_cut_may_take_whatever_was_not_synced() {
    let disk = SimulatedDisk::new();
    let file = disk.create(Path::new("f")).unwrap();
    file.append(b"a").unwrap();
    file.sync().unwrap();
    assert!(outcomes(&disk, "f").contains(&None));
    disk.sync_folder(Path::new(".")).unwrap();
    file.append(b"b").unwrap();
    assert_eq!(outcomes(&disk, "f"), one_of(&[b"a", b"a\0", b"ab"]));
    assert_eq!(disk.after_kill().get("f").unwrap(), b"ab");

    disk.fail_next(Fault::Error);
    file.sync().unwrap_err();
    file.sync().unwrap();
    assert_eq!(outcomes(&disk, "f"), one_of(&[b"a\0"]));
}

#[test]
fn a_replaced_file_is_old_or_new_whatever_step_fails() {
    for fault in [Fault::Error, Fault::ShortWrite, Fault::Full, Fault::Crash] {
        for step in 0..6 {
            let disk = SimulatedDisk::new();
            disk.put("d/f", "old");
            disk.fail_at(step, fault);
            let replaced = replace(&disk, Path::new("d/f"), b"new").is_ok();
            let allowed = if replaced { one_of(&[b"new"]) } else { one_of(&[b"old", b"new"]) };
            assert!(outcomes(&disk, "d/f").is_subset(&allowed), "{fault:?} at {step}");
            assert!(replaced || (step < 5 && fault != Fault::ShortWrite), "{fault:?} at {step}");
            assert!(fault == Fault::Crash || disk.files().len() == 1, "{disk:?}");
        }
    }
}

#[test]
fn a_large_replacement_fails_if_any_of_its_syncs_does() {
    use std::io::Write;

    let disk = SimulatedDisk::new();
    let mut file = Replacement::create(&disk, Path::new("large")).unwrap();
    file.write_all(&vec![1; 32 << 20]).unwrap();
    let steps = disk.steps();
    // The sync on its own thread, and this append, come in either order.
    (steps..steps + 2).for_each(|step| disk.fail_at(step, Fault::Error));
    assert!(file.write_all(b"more").is_err());
    assert!(file.commit().is_err());
    assert_eq!(disk.get("large"), None);
}
