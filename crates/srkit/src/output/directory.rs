//! A directory that holds the files of a result.
//!
//! Its manifest lists each file that srkit wrote, with a checksum. No other file is replaced or
//! removed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use srkit_core::message::format_quoted_list;
use srkit_core::table::Table;
use srkit_core::{Error, Result, Runner};
use srkit_files::{OutputFile, TableFormat};

use super::result_table::ResultTable;
use crate::format::manifest::{self, ManifestEntry};

const MANIFEST_FILE: &str = "srkit-manifest.json";
const LOCK_FILE: &str = ".srkit-lock";
/// The length of the start of a result's first file, by which it is identified.
const SIGNATURE_BYTES: u64 = 1 << 20;

/// A kind of result that consists of several files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ResultKind {
    Fit,
    Recovery,
    Run,
    #[cfg_attr(not(feature = "deep"), expect(dead_code, reason = "only training writes a network"))]
    Network,
    Reproduction,
}

impl ResultKind {
    /// Whether only some results of this kind have the file called `name`.
    fn is_optional(self, name: &str) -> bool {
        match self {
            Self::Fit | Self::Network | Self::Reproduction => false,
            Self::Recovery => !name.ends_with(".jsonl"),
            Self::Run => {
                ["successor.csv", "steps.csv", "values.png", "successor.png"].contains(&name)
            }
        }
    }

    /// Text that the first file of such a result contains.
    fn get_signature(self) -> &'static str {
        if self == Self::Reproduction { "claim,published,measured,holds" } else { "srkit_version" }
    }
}

/// The content of one file.
pub(crate) enum FileContent {
    /// A table, which is written as CSV.
    Table(Table),
    Bytes(Vec<u8>),
    /// A journal that was written during the computation, and is left unchanged.
    Journal,
}

/// An output directory that has been checked, and the names of the files that a result may have.
#[derive(Clone, Debug)]
pub(crate) struct OutputDirectory {
    path: PathBuf,
    kind: ResultKind,
    /// The first name identifies the result.
    names: Vec<String>,
    inputs: Vec<PathBuf>,
}

/// A complete file that still has its temporary name.
struct StagedFile {
    file: OutputFile,
    entry: ManifestEntry,
    /// The header, if it is a table.
    first_line: Option<Vec<u8>>,
}

impl OutputDirectory {
    /// Validates `path` before the result is computed.
    ///
    /// # Errors
    ///
    /// Fails if the directory cannot be written, or if one of `names` is among `inputs` or is a
    /// file that srkit did not write.
    pub(crate) fn new(
        path: &Path,
        kind: ResultKind,
        names: Vec<String>,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        if path.is_file()
            || (!path.exists()
                && TableFormat::from_extension(&srkit_files::get_extension(path)).is_some())
        {
            return Err(Error::usage(format!(
                "a {kind} is several files, so this must name a directory"
            ))
            .with_location(path.display()));
        }
        let directory = Self { path: path.into(), kind, names, inputs: inputs.to_vec() };
        let existing_ancestor =
            path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
        if existing_ancestor != path {
            return OutputFile::create(&existing_ancestor.join(MANIFEST_FILE), &[])
                .map(|_| directory);
        }
        for name in &directory.names {
            OutputFile::create(&path.join(name), inputs)?;
        }
        let _lock =
            if path.join(LOCK_FILE).exists() { Some(directory.acquire_lock()?) } else { None };
        let has_result = directory.has_signature();
        let checked_names =
            directory.names.iter().filter(|name| !(has_result && kind.is_optional(name)));
        directory.check_ownership(
            &directory.read_manifest()?,
            checked_names.map(|name| (name.as_str(), None)),
        )?;
        Ok(directory)
    }

    /// Writes one of `contents` for each name, and removes the other files of a previous result of
    /// this kind.
    ///
    /// No file is replaced until all are complete, and concurrent writers are serialised by a lock.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be written, or would replace one that srkit did not write.
    pub(crate) fn write(
        &self,
        contents: impl IntoIterator<Item = Option<FileContent>>,
        runner: &Runner,
    ) -> Result<()> {
        std::fs::create_dir_all(&self.path)
            .map_err(|error| Error::from(error).with_location(self.path.display()))?;
        let mut staged_files = Vec::new();
        for (name, content) in self.names.iter().zip(contents) {
            if let Some(content @ (FileContent::Table(_) | FileContent::Bytes(_))) = content {
                staged_files.push(self.stage_file(name, &content, runner)?);
            }
        }

        let _lock = self.acquire_lock()?;
        let old_entries = self.read_manifest()?;
        let new_files = staged_files.iter().map(|staged_file| {
            (staged_file.entry.name.as_str(), staged_file.first_line.as_deref())
        });
        self.check_ownership(&old_entries, new_files)?;
        let new_entries: Vec<_> =
            staged_files.iter().map(|staged_file| staged_file.entry.clone()).collect();
        let (replaced_entries, other_entries): (Vec<_>, Vec<_>) =
            old_entries.iter().cloned().partition(|entry| entry.result == self.kind.to_string());
        // If the process is killed from here on, the manifest lists both versions of each file.
        if !replaced_entries.is_empty() {
            self.write_manifest([&old_entries[..], &new_entries].concat())?;
        }
        for staged_file in staged_files {
            staged_file.file.commit()?;
        }
        for entry in replaced_entries.iter().filter(|old_entry| {
            new_entries.iter().all(|new_entry| new_entry.name != old_entry.name)
        }) {
            let path = self.path.join(&entry.name);
            if self.is_unchanged(entry) && OutputFile::create(&path, &self.inputs).is_ok() {
                std::fs::remove_file(&path)
                    .map_err(|error| Error::from(error).with_location(path.display()))?;
            }
        }
        self.write_manifest([other_entries, new_entries].concat())
    }

    fn stage_file(&self, name: &str, content: &FileContent, runner: &Runner) -> Result<StagedFile> {
        let mut file = OutputFile::create(&self.path.join(name), &self.inputs)?;
        let mut digest = Digest::default();
        match content {
            FileContent::Table(table) => {
                runner.run("Writing", 300.0 * table.row_count() as f64, |context| {
                    file.write(|sink| {
                        TableFormat::Csv.write(
                            DigestWriter { sink, digest: &mut digest },
                            &ResultTable::from(table),
                            context,
                        )
                    })
                })?
            }
            FileContent::Bytes(bytes) => {
                file.write(|sink| Ok(DigestWriter { sink, digest: &mut digest }.write_all(bytes)?))?
            }
            FileContent::Journal => {}
        }
        let entry = ManifestEntry {
            result: self.kind.to_string(),
            name: name.into(),
            crc32: digest.hasher.finalize(),
        };
        Ok(StagedFile {
            file,
            entry,
            first_line: matches!(content, FileContent::Table(_)).then_some(digest.first_line),
        })
    }

    /// Blocks until other writers finish. The lock is held until the returned file is dropped.
    fn acquire_lock(&self) -> Result<File> {
        let path = self.path.join(LOCK_FILE);
        let file = File::options().append(true).read(true).create(true).open(&path);
        let file = file.map_err(|error| Error::from(error).with_location(path.display()))?;
        // Some clusters' file systems have no locks.
        let _unsupported = file.lock();
        Ok(file)
    }

    fn read_manifest(&self) -> Result<Vec<ManifestEntry>> {
        let path = self.path.join(MANIFEST_FILE);
        if !path.exists() {
            return Ok(Vec::new());
        }
        std::fs::read(&path)
            .map_err(Error::from)
            .and_then(|bytes| manifest::decode(&bytes))
            .map_err(|error| error.with_location(path.display()))
    }

    fn write_manifest(&self, entries: Vec<ManifestEntry>) -> Result<()> {
        let mut file = OutputFile::create(&self.path.join(MANIFEST_FILE), &self.inputs)?;
        let bytes = manifest::encode(entries)?;
        file.write(|sink| Ok(sink.write_all(&bytes)?))?;
        file.commit()
    }

    /// Checks that none of `new_files` would replace a file that srkit did not write. Each is a
    /// name, with the header if it is a table.
    fn check_ownership<'a>(
        &self,
        entries: &[ManifestEntry],
        new_files: impl Iterator<Item = (&'a str, Option<&'a [u8]>)>,
    ) -> Result<()> {
        let entries: Vec<_> =
            entries.iter().filter(|entry| entry.result == self.kind.to_string()).collect();
        let has_signature = self.has_signature();
        let is_owned = |name: &str, header: Option<&[u8]>| {
            if entries.is_empty() || name.ends_with(".jsonl") {
                has_signature && self.is_part_of_unlisted_result(name, header)
            } else {
                entries.iter().any(|entry| entry.name == name && self.is_unchanged(entry))
            }
        };
        let file_exists = |name: &str| self.path.join(name).symlink_metadata().is_ok();
        let foreign_names: Vec<_> = new_files
            .filter(|&(name, header)| file_exists(name) && !is_owned(name, header))
            .map(|(name, _)| name)
            .collect();
        if foreign_names.is_empty() {
            return Ok(());
        }
        let message = format!(
            "this would replace {}, which srkit did not write for an earlier {}, or which changed since",
            format_quoted_list(&foreign_names),
            self.kind
        );
        Err(Error::usage(message)
            .with_hint("give another directory, or move or delete what is there")
            .with_location(self.path.display()))
    }

    /// Whether the file called `name` belongs to a result without a manifest: one in format 1, or
    /// an unfinished one.
    fn is_part_of_unlisted_result(&self, name: &str, header: Option<&[u8]>) -> bool {
        let path = self.path.join(name);
        match header {
            // Every format that has draws also has a manifest.
            _ if self.kind == ResultKind::Fit && name.ends_with(".npz") => false,
            _ if !self.kind.is_optional(name) => true,
            Some(header) => File::open(path).is_ok_and(|file| {
                let mut line = Vec::new();
                BufReader::new(file.take(SIGNATURE_BYTES)).read_until(b'\n', &mut line).is_ok()
                    && list_key_columns(&line) == list_key_columns(header)
            }),
            // A figure is written with its table.
            None => path.with_extension("csv").exists(),
        }
    }

    /// Whether the result's first file exists, and was written by srkit.
    fn has_signature(&self) -> bool {
        let mut bytes = Vec::new();
        let read_result = File::open(self.path.join(&self.names[0]))
            .and_then(|file| file.take(SIGNATURE_BYTES).read_to_end(&mut bytes));
        read_result.is_ok() && String::from_utf8_lossy(&bytes).contains(self.kind.get_signature())
    }

    /// Whether the file of `entry` is in this directory, and has the checksum with which it was
    /// written.
    fn is_unchanged(&self, entry: &ManifestEntry) -> bool {
        let mut digest = Digest::default();
        let mut writer = DigestWriter { sink: io::sink(), digest: &mut digest };
        Path::new(&entry.name).file_name().is_some_and(|name| *name == *entry.name)
            && File::open(self.path.join(&entry.name))
                .and_then(|mut file| io::copy(&mut file, &mut writer))
                .is_ok()
            && digest.hasher.finalize() == entry.crc32
    }
}

/// Returns the first names of a CSV `header`, which are the same in every table of one kind.
fn list_key_columns(header: &[u8]) -> Vec<&[u8]> {
    header.trim_ascii_end().split(|&byte| byte == b',').take(3).collect()
}

/// The checksum and the first line of a byte stream.
#[derive(Default)]
struct Digest {
    hasher: crc32fast::Hasher,
    first_line: Vec<u8>,
}

/// Updates a [`Digest`] with what is written to `sink`.
struct DigestWriter<'a, W> {
    sink: W,
    digest: &'a mut Digest,
}

impl<W: Write> Write for DigestWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written_bytes = &bytes[..self.sink.write(bytes)?];
        let byte_count = written_bytes.len();
        self.digest.hasher.update(written_bytes);
        if !self.digest.first_line.ends_with(b"\n") {
            written_bytes.read_until(b'\n', &mut self.digest.first_line)?;
        }
        Ok(byte_count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
