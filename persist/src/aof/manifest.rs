//! The manifest: one line for each file, such as `file appendonly.aof.1.base.rdb seq 1 type b`.

use std::fmt;
use std::path::Path;

use resp_proto::split_words;

/// The files of an AOF.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The file to load first.
    pub base: Option<Part>,
    /// The files to load after it, in order. The last is the one to append to.
    pub increments: Vec<Part>,
    /// Superseded files, which wait to be removed.
    pub history: Vec<Part>,
}

/// One file of an AOF.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    /// Its name, in the manifest's own folder.
    pub name: String,
    /// Its number among the bases, or among the increments.
    pub sequence: u64,
}

/// What is wrong with a manifest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    /// A line, counted from 1, and its fault.
    #[error("line {0} {1}")]
    Line(usize, &'static str),
    /// There is nothing to load.
    #[error("it lists no files")]
    Empty,
}

impl Manifest {
    /// Reads a manifest. Keys other than `file`, `seq` and `type` are passed over, as in Redis.
    pub fn parse(text: &[u8]) -> Result<Self, ManifestError> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut manifest = Self::default();
        for (line, number) in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(1..) {
            if !line.is_empty() && !line.starts_with(b"#") {
                manifest.add_line(line).map_err(|fault| ManifestError::Line(number, fault))?;
            }
        }
        let has_parts = manifest.parts().next().is_some();
        has_parts.then_some(manifest).ok_or(ManifestError::Empty)
    }

    /// The files to load, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    fn add_line(&mut self, line: &[u8]) -> Result<(), &'static str> {
        let words = split_words(line).map_err(|_| "has unbalanced quotes")?;
        let (pairs, []) = words.as_chunks() else { return Err("has a key without a value") };
        let value = |wanted: &str| {
            let [_, value] =
                pairs.iter().find(|[key, _]| key.eq_ignore_ascii_case(wanted.as_bytes()))?;
            str::from_utf8(value).ok()
        };
        let name = value("file").ok_or("names no file")?;
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err("has a path in place of a file name");
        }
        if self.parts().chain(&self.history).any(|part| part.name == name) {
            return Err("lists a file again");
        }
        let sequence = value("seq").and_then(|text| text.parse::<i64>().ok());
        let sequence = sequence.filter(|&number| number > 0).ok_or("has no valid `seq`")? as u64;
        let part = Part { name: name.to_owned(), sequence };
        match value("type") {
            Some("b") if self.base.is_some() => return Err("lists a second base"),
            Some("b") => self.base = Some(part),
            Some("i") if self.increments.last().is_some_and(|last| last.sequence >= sequence) => {
                return Err("is out of sequence");
            }
            Some("i") => self.increments.push(part),
            Some("h") => self.history.push(part),
            _ => return Err("has no valid `type`"),
        }
        Ok(())
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [(self.base.as_slice(), 'b'), (&self.history, 'h'), (&self.increments, 'i')];
        for (parts, kind) in kinds {
            for Part { name, sequence } in parts {
                let escaped = name.as_bytes().escape_ascii().to_string();
                let quote = if escaped == *name && !name.contains(' ') { "" } else { "\"" };
                writeln!(f, "file {quote}{escaped}{quote} seq {sequence} type {kind}")?;
            }
        }
        Ok(())
    }
}
