//! Checking and repairing one file: an RDB, commands, or an RDB and then commands.

use std::collections::HashSet;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::summary::Summary;
use crate::aof::{CommandReader, Ending, starts_with_rdb};
use crate::disk::{Disk, Replacement, Source};
use crate::rdb::{Error, Fault, Part, ReadOptions, Reader, Record, WriteOptions, Writer};

/// Further problems are only counted.
const SHOWN_PROBLEMS: usize = 100;

#[derive(Debug, Default)]
pub struct FileReport {
    pub path: PathBuf,
    rdb: Option<Summary>,
    /// Where the sound commands lie, unless the RDB before them has no end.
    commands: Option<Range<u64>>,
    command_count: u64,
    problems: Vec<String>,
    problem_count: u64,
    /// Whether something follows that cannot be read.
    breaks_off: bool,
}

/// What a pass over an RDB meets.
enum Finding<'a> {
    Key(Record),
    /// Anything but keys.
    Other(&'a Part),
    Problem(Error),
}

impl FileReport {
    pub fn of(disk: &dyn Disk, path: &Path) -> io::Result<Self> {
        let mut report = Self { path: path.to_owned(), ..Self::default() };
        let (mut source, mut commands_at) = (disk.open(path)?, Some(0));
        if starts_with_rdb(&mut source)? || path.extension().is_some_and(|it| it == "rdb") {
            commands_at = report.check_rdb(&mut source)?;
        }
        match commands_at {
            Some(start) => report.check_commands(source, start)?,
            None => report.breaks_off = true,
        }
        Ok(report)
    }

    pub fn missing(path: PathBuf) -> Self {
        let mut report = Self { path, breaks_off: true, ..Self::default() };
        report.note("the manifest lists this file, but it is missing");
        report
    }

    pub fn is_sound(&self) -> bool {
        self.problem_count == 0
    }

    pub fn reaches_its_end(&self) -> bool {
        !self.breaks_off
    }

    pub fn has_anything(&self) -> bool {
        self.rdb.is_some() || self.command_count > 0
    }

    /// Writes what is sound to `target`.
    pub fn repair(&self, disk: &dyn Disk, target: &Path) -> io::Result<()> {
        let (mut source, mut copy) = (disk.open(&self.path)?, Replacement::create(disk, target)?);
        if let Some(summary) = &self.rdb {
            let mut writer = Writer::new(&mut copy, summary.needed, WriteOptions::default())?;
            let reader = open_rdb(&mut source).map_err(io::Error::other)?;
            walk(reader, |finding| match finding {
                Finding::Key(Record { db, entry, usage, .. }) => writer.entry(db, &entry, usage),
                Finding::Other(Part::Library(code)) => writer.library(code),
                // A place in a master's history must not vouch for data that may lack keys.
                Finding::Other(Part::Aux { name, value }) if !name.starts_with(b"repl-") => {
                    writer.aux(name, value)
                }
                Finding::Other(_) | Finding::Problem(_) => Ok(()),
            })?;
            writer.finish()?;
        }
        if let Some(Range { start, end }) = self.commands {
            source.seek(SeekFrom::Start(start))?;
            io::copy(&mut source.take(end - start), &mut copy)?;
        }
        copy.commit()
    }

    /// Gives where the RDB ends, if that can be told.
    fn check_rdb(&mut self, source: &mut dyn Source) -> io::Result<Option<u64>> {
        let reader = match open_rdb(source) {
            Ok(reader) => reader,
            Err(Error { fault: Fault::Io(error), .. }) => return Err(error),
            Err(error) => {
                self.note(error);
                return Ok(None);
            }
        };
        let mut summary = Summary::new(reader.version());
        let end = walk(reader, |finding| {
            match finding {
                Finding::Key(record) => summary.add_key(&record),
                Finding::Other(part) => {
                    summary.libraries += u64::from(matches!(part, Part::Library(_)))
                }
                Finding::Problem(error) => self.note(error),
            }
            Ok(())
        })?;
        self.rdb = Some(summary);
        Ok(end)
    }

    fn check_commands(&mut self, source: Box<dyn Source>, start: u64) -> io::Result<()> {
        let mut reader = CommandReader::new(source, start)?;
        while let Some(chunk) = reader.next_chunk()? {
            self.command_count += chunk.commands().len() as u64;
        }
        let extent = reader.finish()?;
        let (end, lost) = (extent.valid_len, extent.file_len - extent.valid_len);
        (self.commands, self.breaks_off) = (Some(start..end), extent.ending != Ending::Whole);
        match extent.ending {
            Ending::Whole => {}
            Ending::Cut => self.note(format_args!(
                "at offset {end}: the last {lost} bytes are unfinished, as after a crash"
            )),
            Ending::Damaged { offset, reason } => self.note(format_args!(
                "at offset {offset}: {reason}; the last {lost} bytes cannot be loaded"
            )),
        }
        Ok(())
    }

    fn note(&mut self, problem: impl fmt::Display) {
        self.problem_count += 1;
        if self.problems.len() < SHOWN_PROBLEMS {
            self.problems.push(problem.to_string());
        }
    }
}

fn open_rdb(source: &mut dyn Source) -> Result<Reader<impl io::BufRead>, Error> {
    Reader::new(BufReader::with_capacity(1 << 16, source), ReadOptions::default())
}

/// Shows `visit` all that can be read, and gives where the RDB ends, if that is reached.
fn walk(
    mut reader: Reader<impl io::BufRead>,
    mut visit: impl FnMut(Finding<'_>) -> io::Result<()>,
) -> io::Result<Option<u64>> {
    // Two hashes stand for a key, so that a file of long names need not fit in memory.
    let (hashers, mut seen) = ([RandomState::new(), RandomState::new()], HashSet::new());
    let mut unless_repeated = |record: Record| -> Finding<'static> {
        let key = record.entry.key();
        if seen.insert(hashers.each_ref().map(|hasher| hasher.hash_one((record.db, key)))) {
            return Finding::Key(record);
        }
        let fault = Fault::Damaged("the key is repeated");
        Finding::Problem(Error { offset: record.offset, key: Some(key.to_vec()), fault })
    };
    for part in &mut reader {
        match part {
            Ok(Part::Keys(batch)) => batch.into_iter().try_for_each(|record| {
                visit(record.map_or_else(Finding::Problem, &mut unless_repeated))
            })?,
            Ok(other) => visit(Finding::Other(&other))?,
            Err(Error { fault: Fault::Io(error), .. }) => return Err(error),
            Err(error) => visit(Finding::Problem(error))?,
        }
    }
    Ok(reader.has_reached_the_end().then(|| reader.offset()))
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.path)?;
        self.rdb.iter().try_for_each(|summary| summary.fmt(f))?;
        if let Some(Range { start, end }) = self.commands
            && (end > start || self.rdb.is_none())
        {
            writeln!(f, "  Commands: {}, in {} bytes", self.command_count, end - start)?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "  PROBLEM: {problem}"))?;
        match self.problem_count - self.problems.len() as u64 {
            0 if self.commands.is_none() && self.rdb.is_some() => {
                writeln!(f, "  Nothing after the last problem can be read.")
            }
            0 => Ok(()),
            more => writeln!(f, "  PROBLEMS: {more} more"),
        }
    }
}
