//! The extensions of paths, and their names in messages.

use std::path::Path;

/// Returns the lower-case extension of `path`, or an empty string if it has none.
pub fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Formats `path` for a message. `-` is standard input.
pub fn format_path(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}
