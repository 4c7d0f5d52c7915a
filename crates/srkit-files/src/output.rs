//! Atomic replacement of output files.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use srkit_core::{Error, Result};

/// A file that is written under a temporary name, and renamed by [`OutputFile::commit`]. Until then
/// an existing file is unchanged.
pub struct OutputFile {
    path: PathBuf,
    file: AtomicWriteFile,
}

impl OutputFile {
    /// Creates the temporary file for `path`.
    ///
    /// # Errors
    ///
    /// Fails if it cannot be created, or if `path` is not a regular file or is one of `inputs`.
    pub fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let add_location = |error: Error| error.with_location(path.display());
        if let Ok(metadata) = path.metadata() {
            if !metadata.is_file() {
                return Err(add_location(Error::usage(
                    "this is not a regular file, so it cannot be replaced",
                )));
            }
            if inputs.iter().any(|input| is_same_file(input, path)) {
                return Err(add_location(
                    Error::usage("the output would replace an input")
                        .with_hint("give it another name"),
                ));
            }
        }
        // If `path` is a symbolic link, its target is replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let file = AtomicWriteFile::open(target).map_err(|error| add_location(error.into()))?;
        Ok(Self { path: path.into(), file })
    }

    /// Calls `write_content` with a buffered writer for the file.
    ///
    /// # Errors
    ///
    /// Fails, naming the path, if `write_content` or flushing does.
    pub fn write(
        &mut self,
        write_content: impl FnOnce(&mut BufWriter<&mut AtomicWriteFile>) -> Result<()>,
    ) -> Result<()> {
        let mut sink = BufWriter::with_capacity(1 << 16, &mut self.file);
        write_content(&mut sink)
            .and_then(|()| Ok(sink.flush()?))
            .map_err(|error| error.with_location(self.path.display()))
    }

    /// Renames the temporary file to its final path.
    ///
    /// # Errors
    ///
    /// Fails if syncing or renaming does.
    pub fn commit(self) -> Result<()> {
        self.file.commit().map_err(|error| Error::from(error).with_location(self.path.display()))
    }
}

fn is_same_file(input: &Path, output: &Path) -> bool {
    // Comparing opens both, which would block on a named pipe.
    let input_handle = if input == "-" {
        same_file::Handle::stdin().ok()
    } else if input.is_file() {
        same_file::Handle::from_path(input).ok()
    } else {
        None
    };
    input_handle.is_some() && input_handle == same_file::Handle::from_path(output).ok()
}
