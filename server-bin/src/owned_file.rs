//! A file that the server made, and removes when it stops.

use std::path::PathBuf;

pub struct OwnedFile(pub PathBuf);

impl Drop for OwnedFile {
    fn drop(&mut self) {
        if let Err(error) = std::fs::remove_file(&self.0) {
            tracing::warn!("cannot remove {:?}: {error}", self.0);
        }
    }
}
