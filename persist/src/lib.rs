//! Redis's data files. It knows nothing of commands or sockets.
//!
//! ```
//! use persist::rdb::{Part, ReadOptions, Reader, Version, WriteOptions, Writer};
//! use store_core::{Entry, NewValue, Stamp};
//!
//! let entry = Entry::new(b"greeting", NewValue::string(b"hello"), None, Stamp::default());
//! let mut writer = Writer::new(Vec::new(), Version::needed_by(&entry), WriteOptions::default())?;
//! writer.entry(3, &entry, None)?;
//! let file = writer.finish()?;
//! assert!(file.starts_with(b"REDIS0011"));
//!
//! let mut records = Vec::new();
//! for part in Reader::new(&file[..], ReadOptions::default())? {
//!     if let Part::Keys(batch) = part? {
//!         // Any thread could decode the batch.
//!         records.extend(batch.into_iter().collect::<Result<Vec<_>, _>>()?);
//!     }
//! }
//! assert_eq!((records[0].db, records[0].entry.string()?.bytes()), (3, &b"hello"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod aof;
pub mod check;
pub mod disk;
pub mod rdb;
