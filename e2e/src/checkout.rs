//! A copy of the source, for builds that must not happen in the checkout.

use std::fs;
use std::path::Path;

use anyhow::Result;
use federation_tests::workspace;

/// Replaces `to` with a copy of the workspace, without its history and build products.
pub fn copy_checkout(to: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(to);
    let entries = walkdir::WalkDir::new(workspace())
        .follow_links(true)
        .into_iter();
    for entry in entries.filter_entry(|entry| {
        entry.depth() != 1
            || !["target", ".git"]
                .iter()
                .any(|name| entry.file_name() == *name)
    }) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(workspace())?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
