//! The file `recovery.jsonl`, to which each replicate is appended as it finishes.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use srkit_core::{Error, Result};
use srkit_files::OutputFile;
use srkit_fit::ReplicateResult;

use crate::format::recovery::{
    JournalContent, JournalHeader, decode_journal, encode_header, encode_replicate,
    trim_partial_line,
};

pub(super) const JOURNAL_FILE_NAME: &str = "recovery.jsonl";

/// The other versions of srkit whose replicates this version reproduces, so that it can resume
/// their journals.
const RESUMABLE_VERSIONS: [&str; 1] = ["0.1.0"];

/// An open journal, under an exclusive lock.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    /// The offset of a final line that a crash truncated. The next append removes that line.
    partial_line_offset: Option<u64>,
}

impl Journal {
    /// Opens and reads the journal in `directory`, if there is one, without changing it.
    pub fn open_existing(directory: &Path) -> Result<Option<(Self, JournalContent)>> {
        if !directory.join(JOURNAL_FILE_NAME).exists() {
            return Ok(None);
        }
        let (mut journal, mut bytes) = (Self::open(directory)?, Vec::new());
        let content = (journal.file.read_to_end(&mut bytes).map_err(Error::from))
            .and_then(|_| decode_journal(&bytes))
            .map_err(|error| error.with_location(journal.path.display()))?;
        let complete_length = trim_partial_line(&bytes).len();
        if complete_length < bytes.len() {
            journal.partial_line_offset = Some(complete_length as u64);
        }
        Ok(Some((journal, content)))
    }

    /// Creates `directory` if necessary, and in it a journal with this `header`.
    pub fn create(directory: &Path, header: &JournalHeader) -> Result<Self> {
        std::fs::create_dir_all(directory)
            .map_err(|error| Error::from(error).with_location(directory.display()))?;
        let mut file = OutputFile::create(&directory.join(JOURNAL_FILE_NAME), &[])?;
        file.write(|sink| Ok(sink.write_all(&encode_header(header)?)?))?;
        file.commit()?;
        Self::open(directory)
    }

    pub fn append_replicate(&mut self, replicate: &ReplicateResult) -> Result<()> {
        let line = encode_replicate(replicate)?;
        self.append_line(&line)
            .map_err(|error| Error::from(error).with_location(self.path.display()))
    }

    fn append_line(&mut self, line: &[u8]) -> std::io::Result<()> {
        if let Some(offset) = self.partial_line_offset.take() {
            self.file.set_len(offset)?;
        }
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(line)
    }

    fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(JOURNAL_FILE_NAME);
        // Windows rejects `set_len` on a handle in append mode.
        let file = File::options().read(true).write(true).open(&path);
        let file = file.map_err(|error| Error::from(error).with_location(path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                Err(Error::data("another recovery is running here")
                    .with_location(directory.display()))
            }
            // Some clusters' file systems do not support locks.
            _ => Ok(Self { path, file, partial_line_offset: None }),
        }
    }
}

/// Checks that this version reproduces the replicates of the journal in `directory`, which has this
/// `header`.
pub(super) fn check_version(directory: &Path, header: &JournalHeader) -> Result<()> {
    let version = header.srkit_version.as_str();
    if version == crate::VERSION || RESUMABLE_VERSIONS.contains(&version) {
        return Ok(());
    }
    let error = Error::usage(format!(
        "srkit version {version} started this recovery, and version {} may give different \
         replicates",
        crate::VERSION
    ));
    Err(error
        .with_hint(format!("resume it with srkit {version}, or give another directory"))
        .with_location(directory.display()))
}

/// Returns the error for a `directory` whose journal is of another recovery. `difference` is the
/// clause that distinguishes it.
pub(super) fn create_mismatch_error(directory: &Path, difference: &str) -> Error {
    Error::usage(format!("the directory holds a recovery {difference}"))
        .with_hint("give another directory, or remove this one")
        .with_location(directory.display())
}
