//! Keeps the pages of `docs/` that are written from declarations in step with them.

use std::path::Path;

/// Fails unless `docs/<name>` holds `page`. With `UPDATE_DOCS` set, writes it there first.
#[track_caller]
pub fn check(name: &str, page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap().lines().eq(page.lines());
    assert!(is_current, "docs/{name} is stale: run UPDATE_DOCS=1 cargo test -p engine reference");
}
