//! The types of the fields of [`Settings`](super::Settings), and their text in both directions.

use std::ffi::OsStr;
use std::fmt;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::SettingError;
use super::syntax::{join, parse_number, parse_size, words};

/// A type that can hold a setting.
pub(super) trait Field {
    /// Takes a value that has passed the setting's syntax. An error changes nothing.
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError>;
    /// The value as `CONFIG GET` shows it.
    fn show(&self) -> Vec<u8>;
}

macro_rules! integer_fields {
    ($($int:ty),*) => {$(
        impl Field for $int {
            fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
                *self = parse_number(value).ok_or("argument is too large for this platform")?;
                Ok(())
            }

            fn show(&self) -> Vec<u8> {
                self.to_string().into_bytes()
            }
        }
    )*};
}
integer_fields!(u64, u16, i32, i64, u32, usize);

impl Field for bool {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        *self = value == b"yes";
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        if *self { "yes" } else { "no" }.into()
    }
}

impl Field for PathBuf {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        *self = OsStr::from_bytes(value).into();
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.as_os_str().as_bytes().to_vec()
    }
}

impl Field for String {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        *self = str::from_utf8(value).map_err(|_| "argument must be UTF-8 text")?.to_owned();
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.clone().into_bytes()
    }
}

impl Field for Vec<f64> {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let numbers: Option<_> = words(value).into_iter().map(parse_number).collect();
        *self = numbers.ok_or("argument must be a list of numbers")?;
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        join(self)
    }
}

/// An amount of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SizeOrPercent {
    /// In bytes.
    Size(usize),
    /// Of `maxmemory`.
    Percent(u32),
}

impl Default for SizeOrPercent {
    fn default() -> Self {
        Self::Size(0)
    }
}

impl Field for SizeOrPercent {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let parsed = match value.strip_suffix(b"%") {
            Some(percent) => parse_number(percent).map(Self::Percent),
            None => parse_number(value).map(Self::Size),
        };
        *self = parsed.ok_or("argument is too large for this platform")?;
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        match self {
            Self::Size(bytes) => bytes.show(),
            Self::Percent(percent) => format!("{percent}%").into(),
        }
    }
}

/// Where to serve HTTP, if anywhere.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HttpAddress(pub Option<SocketAddr>);

impl Field for HttpAddress {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        const MALFORMED: &str =
            "argument must be an IP address and a port, such as 127.0.0.1:9121 or [::]:9121";
        let address = || str::from_utf8(value).ok()?.parse().ok();
        self.0 = if value.is_empty() { None } else { Some(address().ok_or(MALFORMED)?) };
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.0.map(|address| address.to_string()).unwrap_or_default().into()
    }
}

/// The empty string stands for `None`.
impl<T: Field + Default> Field for Option<T> {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let mut inner = T::default();
        inner.assign(value)?;
        *self = (!value.is_empty()).then_some(inner);
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.as_ref().map(T::show).unwrap_or_default()
    }
}

/// Bytes that `Debug` does not print.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(Vec<u8>);

impl Secret {
    /// The bytes themselves.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Secret {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(redacted)")
    }
}

impl Field for Secret {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        self.0 = value.to_vec();
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.0.clone()
    }
}

/// Unix permission bits, written in octal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FileMode(pub u32);

impl Field for FileMode {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let digits = if value.is_empty() { "0".into() } else { String::from_utf8_lossy(value) };
        self.0 = match i64::from_str_radix(&digits, 8) {
            Ok(mode @ 0..=0o777) => mode as u32,
            Ok(_) => return Err("argument must be between 0 and 777 inclusive".into()),
            Err(_) => return Err("argument couldn't be parsed as an octal number".into()),
        };
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        format!("{:o}", self.0).into_bytes()
    }
}

/// The share of absent items that a Bloom filter may claim to hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ErrorRate(f64);

impl ErrorRate {
    /// Takes a rate above 0 and below 1. As in Redis, one above a quarter counts as a quarter.
    pub fn new(rate: f64) -> Option<Self> {
        (rate > 0.0 && rate < 1.0).then(|| Self(rate.min(0.25)))
    }

    /// The rate, as a fraction.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Field for ErrorRate {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let rate = parse_number(value).and_then(Self::new);
        *self = rate.ok_or("argument must be a number above 0 and below 1")?;
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        self.0.to_string().into_bytes()
    }
}

/// One word of `bind`. It displays as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BindAddress(String);

impl BindAddress {
    const MAX_COUNT: usize = 16;

    /// Whether the server starts even if this machine has no such address (the `-` prefix).
    pub fn is_optional(&self) -> bool {
        self.0.starts_with('-')
    }

    /// An IP address or a host name; `*` and `::*` come out as the unspecified addresses.
    pub fn host(&self) -> &str {
        match self.0.strip_prefix('-').unwrap_or(&self.0) {
            "*" => "0.0.0.0",
            "::*" => "::",
            host => host,
        }
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Field for Vec<BindAddress> {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let words = words(value);
        if words.len() > BindAddress::MAX_COUNT {
            return Err("Too many bind addresses specified.".into());
        }
        // Backslashes stay as they are, so that what is shown reads back the same.
        let printable = |&byte: &u8| match byte {
            b'!'..=b'~' => char::from(byte).to_string(),
            _ => byte.escape_ascii().to_string(),
        };
        let words = words.iter().filter(|word| !word.is_empty());
        *self = words.map(|word| BindAddress(word.iter().map(printable).collect())).collect();
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        join(self)
    }
}

/// Where a replica's master listens.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MasterAddress {
    /// A name or an IP address.
    pub host: String,
    /// Its TCP port.
    pub port: u16,
}

impl Field for MasterAddress {
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        if let [host, port] = words(value)[..] {
            let port = parse_number(port).ok_or("Invalid master port")?;
            *self = Self { host: String::from_utf8_lossy(host).into_owned(), port };
        }
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        format!("{} {}", self.host, self.port).into_bytes()
    }
}

/// How much unsent output one class of client may have. A limit of 0 is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OutputLimit {
    /// Bytes at which the client is dropped at once.
    pub hard: usize,
    /// Bytes at which the client is dropped if it stays there for `soft_seconds`.
    pub soft: usize,
    /// How long the client may stay over `soft`.
    pub soft_seconds: u32,
}

impl OutputLimit {
    fn parse(hard: &[u8], soft: &[u8], soft_seconds: &[u8]) -> Option<Self> {
        Some(Self {
            hard: parse_size(hard)?.try_into().ok()?,
            soft: parse_size(soft)?.try_into().ok()?,
            soft_seconds: parse_number(soft_seconds)?,
        })
    }
}

/// The [`OutputLimit`] of each class of client.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OutputLimits {
    /// For clients of neither other class.
    pub normal: OutputLimit,
    /// For replicas.
    pub replica: OutputLimit,
    /// For subscribers.
    pub pubsub: OutputLimit,
}

impl Field for OutputLimits {
    /// Classes that the value does not name keep their limits.
    fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
        let words = words(value);
        let (groups, []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut limits = *self;
        for [class, hard, soft, soft_seconds] in groups {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => Err("Invalid client class specified in buffer limit configuration.")?,
            };
            *limit = OutputLimit::parse(hard, soft, soft_seconds).ok_or(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            )?;
        }
        *self = limits;
        Ok(())
    }

    fn show(&self) -> Vec<u8> {
        let classes = [("normal", self.normal), ("slave", self.replica), ("pubsub", self.pubsub)];
        join(classes.map(|(class, OutputLimit { hard, soft, soft_seconds })| {
            format!("{class} {hard} {soft} {soft_seconds}")
        }))
    }
}
