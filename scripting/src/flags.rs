//! What a script declares about itself, and the `#!` line that does so.

use resp_proto::split_words;

use crate::ScriptError;

/// One declaration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// It only reads.
    NoWrites,
    /// It may run, and write, when memory is over its limit.
    AllowOom,
    /// It may run on a replica that has lost its master.
    AllowStale,
    /// It must not run in a cluster.
    NoCluster,
    /// It may use keys of several slots.
    AllowCrossSlotKeys,
}

const NAMES: [(Flag, &str); 5] = [
    (Flag::NoWrites, "no-writes"),
    (Flag::AllowOom, "allow-oom"),
    (Flag::AllowStale, "allow-stale"),
    (Flag::NoCluster, "no-cluster"),
    (Flag::AllowCrossSlotKeys, "allow-cross-slot-keys"),
];

/// A set of [`Flag`]s.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    /// Whether `flag` is among them.
    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u8 != 0
    }

    /// Their names, in Redis's order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().filter(move |(flag, _)| self.has(*flag)).map(|(_, name)| name)
    }

    /// These and the flag called `name`, if there is one.
    pub(crate) fn with(self, name: &[u8]) -> Option<Self> {
        let (flag, _) = NAMES.into_iter().find(|(_, known)| known.as_bytes() == name)?;
        Some(Self(self.0 | 1 << flag as u8))
    }

    /// Splits a script into its flags, if it has a `#!` line, and its code.
    pub fn of_script(body: &[u8]) -> Result<(Option<Self>, &[u8]), ScriptError> {
        if !body.starts_with(b"#!") {
            return Ok((None, body));
        }
        let (line, code) =
            split_first_line(body).ok_or_else(|| ScriptError::new("ERR Invalid script shebang"))?;
        let words = split_words(line)
            .map_err(|_| ScriptError::new("ERR Invalid engine in script shebang"))?;
        if words[0] != b"#!lua" {
            return Err(ScriptError::quoting(
                "ERR Unexpected engine in script shebang: ",
                &words[0],
                "",
            ));
        }
        let mut flags = Self::default();
        for option in &words[1..] {
            let Some(names) = option.strip_prefix(b"flags=") else {
                return Err(ScriptError::quoting("ERR Unknown lua shebang option: ", option, ""));
            };
            for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
                let unknown =
                    || ScriptError::quoting("ERR Unexpected flag in script shebang: ", name, "");
                flags = flags.with(name).ok_or_else(unknown)?;
            }
        }
        Ok((Some(flags), code))
    }
}

/// The line break stays with the second part, so that line numbers are right.
pub fn split_first_line(source: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', source).map(|end| source.split_at(end))
}
