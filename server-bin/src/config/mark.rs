//! The note by which a data node remembers that it is under arbiters, should its `dir` be emptied.

use std::fs::File;
use std::io::{self, Write};
use std::sync::PoisonError;

use super::lines::NOTE;
use super::replacing::{read_for_replacing, replace};
use super::{ConfigFile, Lines};

/// Servers may share a config file, so the port follows.
const MARK: &str = "under-sentinels-on-port";

fn mark_line(port: u16) -> String {
    format!("{NOTE} {MARK} {port}")
}

fn marking(port: u16) -> impl Fn(&[Vec<u8>]) -> bool {
    move |words| words.join(&b' ') == mark_line(port).as_bytes()
}

impl ConfigFile {
    /// The line that marks the server on `port`, if the file has it.
    pub(crate) fn find_mark(&self, port: u16) -> Option<String> {
        let (.., text) = read_for_replacing(self.path()).ok()?;
        Lines::parse(&text, |_| true).has(marking(port)).then(|| mark_line(port))
    }

    /// Adds or removes that line and changes no setting. It blocks until the result is durable.
    pub(crate) fn set_mark(&self, port: u16, is_wanted: bool) -> io::Result<()> {
        let _alone = self.rewriting.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, old, text) = read_for_replacing(self.path())?;
        let mut lines = Lines::parse(&text, |_| true);
        if lines.has(marking(port)) == is_wanted {
            return Ok(());
        } else if !is_wanted {
            lines.remove(marking(port));
            return replace(&path, old.as_ref(), &lines.to_bytes());
        }
        // Unlike a rewrite, this needs no right to the folder, and works on a file that is mounted
        // by itself or shared. Any part of the line is a comment.
        let end = lines.line_end();
        let start = if text.last().is_some_and(|&byte| byte != b'\n') { end } else { b"" };
        let mut file = File::options().append(true).open(path)?;
        file.write_all(&[start, mark_line(port).as_bytes(), end].concat())?;
        file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_mark_is_for_one_port_and_leaves_the_rest_of_the_file_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = ConfigFile::new(folder.path().join("a.conf"), folder.path());
        let text = || fs::read_to_string(file.path()).unwrap();
        for (before, end) in [("# it's\r\nPORT  1", "\r\n"), ("port 1", "\n")] {
            fs::write(file.path(), before).unwrap();
            (0..2).for_each(|_| file.set_mark(7, true).unwrap());
            assert_eq!(text(), format!("{before}{end}#@cinnabar under-sentinels-on-port 7{end}"));
            assert!(file.find_mark(7).is_some() && file.find_mark(70).is_none());
            file.set_mark(7, false).unwrap();
            assert_eq!(text(), format!("{before}{end}"));
        }
        fs::remove_file(file.path()).unwrap();
        assert!(file.set_mark(7, true).is_err() && !file.path().exists());
    }
}
